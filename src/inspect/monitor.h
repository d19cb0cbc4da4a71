/* The sampler that keeps a graph's profile, and the way from a graph to each format. */
#ifndef WEIR_INSPECT_MONITOR_H
#define WEIR_INSPECT_MONITOR_H

#include "profile.h"

/* Is called about once a second while anything moves or is pending in the graph, and when it has
 * `ended`. Returns false to be called again even if nothing more moves. */
typedef bool weir__viewer(weir_graph *graph, bool ended);

/* weir_inspect(), which returns a failure to start the thread instead of failing the graph with it.
 * `viewer` may be NULL. */
weir_status weir__monitor_start(weir_graph *graph, bool trace, weir__viewer *viewer);

/* Turns a profile into text. `graph` is NULL if there are only samples of it. */
typedef void weir__format(weir__text *text, const weir__profile *profile, const weir_graph *graph);

weir__format weir__say_report, weir__say_dot, weir__say_metrics;

/* Adds the graph's profile. If it has none, makes one. */
weir_status weir__say_profile(weir__text *text, weir_graph *graph, weir__format *format);

/* The same to a file. */
weir_status weir__print_profile(weir_graph *graph, weir__format *format, FILE *file);

/* One graph's part of a file. */
typedef struct weir__section {
    const weir_graph *graph; /* NULL once it has ended */
    unsigned number;
    weir__text text;
} weir__section;

typedef WEIR__LIST(weir__section) weir__sections;

/* Adds the metrics of several graphs, with each family in one piece, as the format demands. */
void weir__merge_metrics(weir__text *text, const weir__sections *sections);

/* Prints `head`, the graph's trace as that of `process`, and the end of a trace. */
weir_status weir__print_trace(weir_graph *graph, const char *head, unsigned process, FILE *file);

#endif
