/* The latest bursts and fills of a graph, in rings of a fixed size. */
#ifndef WEIR_INSPECT_TRACE_H
#define WEIR_INSPECT_TRACE_H

#include "profile.h"

typedef struct weir__trace weir__trace;

/* Starts to record bursts. Before the start. NULL after a construction error, or on making one. */
weir__trace *weir__trace_new(weir_graph *graph);

/* Records the fills that have changed, from a profile that has just had a sample. From one thread
 * at a time, while the graph runs. */
void weir__trace_fills(weir__trace *trace, weir__profile *profile);

/* Adds the events, separated by commas, as those of `process`. From any thread. */
void weir__say_trace(weir__text *text, weir__trace *trace, const char *name, unsigned process);

/* What goes around them. */
#define WEIR__TRACE_HEAD "[\n"
#define WEIR__TRACE_TAIL "\n]\n"

#endif
