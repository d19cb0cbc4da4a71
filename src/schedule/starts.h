/* The starts of nested graphs, which wait so that what has begun is finished first. */
#ifndef WEIR_SCHEDULE_STARTS_H
#define WEIR_SCHEDULE_STARTS_H

#include "schedule/worker.h"

struct start {
    struct mail *mail; /* whose delivery is the start */
    size_t depth;      /* of its graph: how many ancestors that has */
    weir_time since;
    struct start *next; /* of the same depth */
    /* Only the first of a depth has these. */
    struct start *last, *shallower;
};

/* Whether any waits. Exact for the worker's own thread if false, and otherwise a hint. */
static inline bool has_starts(const struct worker *worker) {
    return atomic_get(&worker->starts, RELAXED);
}

/* The rest is for the thread of `worker`. */

/* Adds a start whose `mail` and `depth` are set, and ends the slice. */
void weir__starts_add(struct worker *worker, struct start *start);

/* Between slices: makes the starts that are due. */
void weir__starts_make(struct worker *worker, weir_time now);

/* Takes over the oldest start of `victim` if that has waited, or all of them if it `is_stuck`. */
void weir__starts_steal(struct worker *worker, struct worker *victim, bool is_stuck, weir_time now);

#endif
