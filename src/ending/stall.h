/* Finding out that a graph cannot go on by itself. */
#ifndef WEIR_ENDING_STALL_H
#define WEIR_ENDING_STALL_H

#include "port/port.h"

void weir__stall_init(weir_graph *graph);

/* For a witness that is about to park on `port`: whether it still shows that its graph has not
 * stalled. If not, the caller clears WITNESS and signals SIGNAL_SUSPECT. */
bool weir__witness_stands(weir_actor *actor, const weir_port *port);

/* The rest is for the graph's mail, on `worker`. */

/* Has SIGNAL_CHECK raised soon. */
void weir__stall_suspect(weir_graph *graph, struct worker *worker);
/* Looks for a stall, and if there is one, does what ends it. */
void weir__stall_check(weir_graph *graph, struct worker *worker);
/* For a graph whose actors have all ended. */
void weir__stall_forget(weir_graph *graph);

#endif
