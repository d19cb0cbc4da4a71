/* The one-shot actor: a function that runs when all its arguments have arrived. */
#ifndef WEIR_ONCE_H
#define WEIR_ONCE_H

#include <weir/promise.h>

WEIR_BEGIN

/* Writes the value to `*result` and returns WEIR_OK, or leaves nothing there and returns a
 * failure; any other status becomes WEIR_EMISUSE. `arguments[i]` points to its own copy of the
 * value of argument `i`, or is NULL if that has none. The copies are dropped afterwards, so to keep
 * what one owns, move that out of it. */
typedef weir_status weir_once_fn(void *context, void *const *arguments, void *result);

/* Zero is the default for each member. */
typedef struct weir_once_options {
    const char *name; /* copied. NULL: "once" */
    bool blocking;    /* gives the function a thread of its own, so that it may wait */
    WEIR_RESERVED;
} weir_once_options;

/* Adds an actor that calls `function` once, when all `count` futures have been fulfilled, and
 * returns the future of its result: an item of `type`, or no value if that is NULL. It keeps
 * handles of its own to the arguments. The handle that it returns is the graph's, so retain it to
 * use it after the graph is freed. Before the start. NULL after a construction error, or on making
 * one. `options` may be NULL.
 *
 * The first argument to fail, or a failure of the function, fails the future and the graph. An
 * argument that stands for a stopped stream makes the result one too. A stop waits for the
 * arguments as long as the graph has anything to work on. If they do not come, or there are none,
 * or the graph is cancelled before the function runs, the result is WEIR_CANCELLED. */
WEIR_API weir_future *weir_once(weir_graph *graph, weir_future *const *arguments, size_t count,
                                const weir_type *type, weir_once_fn *function, void *context,
                                const weir_once_options *options);

WEIR_END
#endif
