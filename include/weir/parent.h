/* For those who add an operator that runs child graphs. */
#ifndef WEIR_PARENT_H
#define WEIR_PARENT_H

#include <weir/port.h>

WEIR_BEGIN

/* As weir_port_new(), for a port that only turns of the graph's parent make ready. Waiting for it
 * is no work in hand, so it does not hold up the parent's stop. Of `kind` it uses `name`, `ready`,
 * which must be set and cannot fail, and `can_help`. */
WEIR_API weir_port *weir_parent_port_new(weir_actor *actor, const weir_port_kind *kind,
                                         void *state);

/* Of a graph that has ended, an error that counts even if nobody wants the graph's items, or NULL:
 * a misuse, or one that a finish callback has raised or been told of, and that was not caught. It
 * may have come after a cancel. It lives as long as the graph. */
WEIR_API const weir_error *weir_graph_unforgettable_error(weir_graph *graph);

WEIR_END
#endif
