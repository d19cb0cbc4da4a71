/* Seeing inside a graph: why it is stuck, and what makes it slow.
 *
 * With no change to a program, WEIR_REPORT=FILE, WEIR_DOT=FILE and WEIR_METRICS=FILE in its
 * environment keep the report, the picture and the metrics of each graph that has no parent up to
 * date, about once a second. WEIR_TRACE=FILE writes its trace when it ends. */
#ifndef WEIR_INSPECT_H
#define WEIR_INSPECT_H

#include <stdio.h>
#include <weir/snapshot.h>

WEIR_BEGIN

/* Zero is the default for each member. */
typedef struct weir_inspect_options {
    bool trace; /* records the latest bursts and fills in 8 MiB, which slows every turn */
    WEIR_RESERVED;
} weir_inspect_options;

/* The next three each give the graph a thread, from its start to its end, that takes snapshots and
 * keeps real time. Before the start; a failure is a construction error. */

/* Has the graph and its descendants counted and sampled for the whole run. Its snapshots are
 * abridged, and if over 2,000 children end in a second, their counts are estimated. */
WEIR_API void weir_inspect(weir_graph *graph, const weir_inspect_options *options);

/* Hears of a stall. `explanation` is valid during the call. It may print, stop, cancel or fail the
 * graph, but not wait for it or free it: the graph ends only after this has returned. */
typedef void weir_stall_fn(void *context, weir_graph *graph, const char *explanation);

/* Calls `stalled`, once for each stall, when work is pending and no item has moved for `limit` in
 * the graph and its descendants, or in any one of those and its own; or when one turn has held a
 * worker so long. Work is pending if a link holds an item, or an actor is ready, waits for a permit
 * or a buffer, or is in a turn that an input admitted. If `stalled` is NULL, the explanation goes
 * to standard error. */
WEIR_API void weir_watchdog(weir_graph *graph, weir_time limit, weir_stall_fn *stalled,
                            void *context);

/* If standard error is a terminal, keeps a line there, from the first second to the end, with the
 * count and the rate of the items of `stream`, or of the graph's descendants if that is NULL.
 * `unit` is copied, and says what they are. Otherwise it does nothing at all. */
WEIR_API void weir_show_progress(weir_graph *graph, weir_out *stream, const char *unit);

/* The rest describe a graph that has been started, and its descendants, whether it runs or has
 * ended. From any thread. Each writes to `file` and flushes it, and returns WEIR_OK, WEIR_ESYSTEM,
 * WEIR_ENOMEM, or WEIR_EMISUSE if the graph is still being built. */

/* A sentence for each actor: what it is doing, or whom it waits for, down to the cause. It needs
 * no set-up. */
WEIR_API weir_status weir_explain(weir_graph *graph, FILE *file);

/* Tables of the actors, links and semaphores, and then the bottleneck and what to change. Without
 * weir_inspect() there are no counts, and this call spends 100 ms on sampling. With it, the shares
 * and the verdict of a graph that is still running cover the last 10 to 20 seconds, or more if
 * those had too few samples. */
WEIR_API weir_status weir_print_report(weir_graph *graph, FILE *file);

/* The report for a stretch of time of your choice, from `count` snapshots of one graph, oldest
 * first. Take some dozens, at uneven intervals. WEIR_EINVAL if they are not that. */
WEIR_API weir_status weir_print_samples(weir_snapshot *const *samples, size_t count, FILE *file);

/* The report as a picture, in Graphviz's DOT language. */
WEIR_API weir_status weir_print_dot(weir_graph *graph, FILE *file);

/* Prometheus's text format. Without weir_inspect() it has the gauges and no counters. */
WEIR_API weir_status weir_print_metrics(weir_graph *graph, FILE *file);

/* The trace, in Chrome's JSON format. WEIR_EMISUSE unless weir_inspect() was asked for one. */
WEIR_API weir_status weir_print_trace(weir_graph *graph, FILE *file);

WEIR_END
#endif
