/* What becomes of an error. */
#ifndef WEIR_ENDING_FAULT_H
#define WEIR_ENDING_FAULT_H

#include "port/port.h"

/* Records `status`, captured from the last error, and returns the record with one copy of it. */
struct fault *weir__fault_raise(weir_graph *graph, weir_actor *origin, weir_status status);
/* Counts one more copy, for a link, a queue or an actor, and returns `fault`. */
struct fault *weir__fault_copy(weir_graph *graph, struct fault *fault);
/* Gives a copy up. */
void weir__fault_drop(weir_graph *graph, struct fault *fault);

void weir__fault_make_unforgettable(weir_graph *graph, struct fault *fault);
/* In a graph that has failed, the actor is no longer spared. */
void weir__fault_catch(weir_actor *actor, struct fault *fault);
/* Makes it the result, unless there is one. */
void weir__fault_reaches_sink(weir_graph *graph, struct fault *fault);
/* Makes the oldest error that is on its way the result, for it will never arrive. */
void weir__faults_give_up(weir_graph *graph);
/* Fails a running graph with an error that a child has ended with. From any thread. */
void weir__fault_inherit(weir_graph *graph, const weir_error *error);

/* Whether an error is on its way, or is the result and has yet to take effect. If so, the graph's
 * actors are alerted when that is over. */
bool weir__faults_pending(weir_graph *graph);
/* Ends those waits until an error next moves, and returns whether there were any. */
bool weir__faults_release_actors(weir_graph *graph);
/* Whether such an actor, or an overdue error, waits for the errors that are on their way. */
bool weir__faults_awaited(weir_graph *graph);
/* Releases the actors, or if there are none, makes the overdue error the result. */
void weir__faults_stop_waiting(weir_graph *graph);

/* For a link that has been closed with an error in it. */
void weir__fault_cut_off(weir_port *in);

/* The rest is for the graph's mail. */

/* Marks the actors that the result spares, and has the others cancelled. */
void weir__failure_spread(weir_graph *graph);
/* Lists in the graph's `scratch` the actors that the errors on their way can reach, and returns how
 * many they are. */
size_t weir__faults_downstream(weir_graph *graph);

#endif
