/* The sampler that keeps a graph's profile, and the way from a graph to each format. */
#ifndef WEIR_INSPECT_MONITOR_H
#define WEIR_INSPECT_MONITOR_H

#include "profile.h"

/* weir_inspect(), which returns a failure to start the thread instead of failing the graph with it.
 * `ended`, unless it is NULL, is called when the graph has ended, with signals blocked. */
weir_status weir__monitor_start(weir_graph *graph, bool trace, void (*ended)(weir_graph *graph));

/* Turns a profile into text. */
typedef void weir__format(weir__text *text, const weir__profile *profile, const weir_graph *graph);

/* Prints the graph's profile. If it has none, makes one: by sampling for a moment if `sample`. */
weir_status weir__print_profile(weir_graph *graph, weir__format *format, bool sample, FILE *file);

/* Prints `head`, the graph's trace as that of `process`, and the end of a trace. */
weir_status weir__print_trace(weir_graph *graph, const char *head, unsigned process, FILE *file);

#endif
