/* Saying who waits for whom among the parked actors of a graph. */
#ifndef WEIR_ENDING_DEADLOCK_H
#define WEIR_ENDING_DEADLOCK_H

#include "graph/actor.h"

/* Whether a link into a parked actor has an item. */
bool weir__has_items(const weir_actor *actor);

/* If the waits from `start` lead to one for an item that only the waiter's own ending could bring,
 * as in a cycle, ends that wait as stopped and returns true. */
bool weir__end_idle_cycle(weir_actor *start);

/* Does that for all the cycles that no item can enter, so that the order of their endings does not
 * matter, and returns whether there were any. After a survey that has found the graph stalled. */
bool weir__end_closed_cycles(const weir_graph *graph);

/* Whether an error lies at an input and cannot go on until some other stream has an item. The graph
 * may be running, in which case the answer is only likely. */
bool weir__error_awaits_item(const weir_graph *graph);

/* Fails the graph with a message that starts with the cycle of waits that `start` leads to. */
void weir__report_deadlock(weir_actor *start);

#endif
