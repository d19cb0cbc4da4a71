/* What the actors that are linked to one actor are doing. A socket asks this to tell a peer that is
 * idle from a graph that is at work, and to learn when what it has read has been dealt with. */
#ifndef WEIR_IO_SURVEY_H
#define WEIR_IO_SURVEY_H

#include <weir/snapshot.h>

typedef struct survey {
    /* Items lie in the links, or an actor is ready, runs, or waits for something other than input,
     * such as a timer. Upstream, waiting to read a socket counts as waiting for input. */
    bool busy;
    bool reaches; /* the links lead to `boundary` */
    bool alive;   /* `start` has not ended */
    /* Changes while the actors that depend on `start` alone get on. Others could do so for ever. */
    uint64_t progress;
} survey;

/* Follows links from the ports of `start` that have the role `way`, up to but not into `boundary`,
 * which may be NULL. It is all zero for a NULL `start`, or if there is no memory. */
survey weir__survey(const weir_actor *start, weir_port_role way, const weir_actor *boundary);

#endif
