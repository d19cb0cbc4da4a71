/* Saying who waits for whom in a graph whose actors are all parked. */
#ifndef WEIR_ENDING_DEADLOCK_H
#define WEIR_ENDING_DEADLOCK_H

#include "graph/actor.h"

/* If the waits from `start` lead to one for an item that only the waiter's own ending could bring,
 * as in a cycle, ends that wait as stopped and returns true. */
bool weir__end_idle_cycle(weir_actor *start);

/* Fails the graph with a message that starts with the cycle of waits that `start` leads to. */
void weir__report_deadlock(weir_actor *start);

#endif
