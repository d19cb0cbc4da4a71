/* Stopping on SIGINT and SIGTERM. In libweir-io. */
#ifndef WEIR_SIGNALS_H
#define WEIR_SIGNALS_H

#include <weir/graph.h>

WEIR_BEGIN

/* Has the first SIGINT or SIGTERM stop the graph, and the second cancel it. The same signal from
 * outside the process within 100 ms of the first is no second one. Before the start; a failure is a
 * construction error.
 *
 * This is the only call in weir that installs signal handlers. The former ones come back when every
 * graph that asked has ended, and at once in a forked child. An ignored SIGINT stays ignored. */
WEIR_API void weir_stop_on_signals(weir_graph *graph);

WEIR_END
#endif
