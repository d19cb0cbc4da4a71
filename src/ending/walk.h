/* Walking downstream through a graph's links and queues. All of it is for the graph's mail. */
#ifndef WEIR_ENDING_WALK_H
#define WEIR_ENDING_WALK_H

#include "port/port.h"

struct walk {
    weir_graph *graph;
    port_visitor *on_input; /* NULL, or called with `context` for each input that it comes by */
    void *context;
    uint64_t serial;
    weir_actor **actors; /* those that it has visited. NULL if there is no memory for a walk */
    size_t count;
    size_t followed; /* how many of them it has gone on from */
};

/* A graph has one walk at a time. */
struct walk weir__walk_begin(weir_graph *graph);
/* Visits an actor, which may be NULL. */
void weir__walk_visit(struct walk *walk, weir_actor *actor);
/* Visits all that is downstream, and ends the walk. Its list lasts until the next begins. */
void weir__walk_finish(struct walk *walk);

/* Ends a walk too, and leaves in its list one actor of each *first* cycle: one that is downstream
 * neither of what had been visited, nor of another actor for which `counts` holds. It holds for
 * that actor. */
void weir__walk_to_first_cycles(struct walk *walk, bool (*counts)(const weir_actor *));

/* Sets or clears VISITED on the actors of the list. Clearing it ends a walk where it is. */
void weir__walk_mark(const struct walk *walk, bool visited);

#endif
