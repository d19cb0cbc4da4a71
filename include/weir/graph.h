/* The graph, which owns actors, ports and links, and runs them to one result.
 *
 * One thread builds a graph and then starts it. The first construction error sticks: later calls
 * accept the NULL that a failed one returned, and starting reports the error. */
#ifndef WEIR_GRAPH_H
#define WEIR_GRAPH_H

#include <weir/runtime.h>

WEIR_BEGIN

/* A graph. The handles of its parts stay valid as long as it does. */
typedef struct weir_graph weir_graph;

/* Zero is the default for each member. */
typedef struct weir_graph_options {
    const char *name;      /* copied. NULL: "graph" */
    weir_runtime *runtime; /* NULL: the parent's, or a pool of its own */
    size_t workers;        /* of that pool of its own */
    /* Makes this a child, which can start only while its parent runs. It is cancelled when the
     * parent is cancelled or fails, and the parent ends only after it. If it fails, and its last
     * handle goes before `done`, a wait or the start has told anybody, the parent fails with it. */
    weir_graph *parent;
    /* Called once with the result, after every finish callback and before any wait returns. It
     * runs where turns do and must not block. If the graph never runs, the call that found that
     * out makes it; `graph` is NULL if that was weir_graph_new(). */
    void (*done)(weir_graph *graph, weir_status result, void *context);
    void *context;
    /* Stopping the parent stops it too, as it must if it has an endless source. Otherwise it is
     * work that has been accepted, and runs on. */
    bool stops_with_parent;
    /* If it or a descendant fails or is cancelled, an output into a queue only leaves that queue,
     * provided that the sender handle has ever been retained and the receivers are elsewhere. */
    bool fails_alone;
    /* For an actor's child, which that actor cancels when it ends: an error at a sink of the parent
     * leaves it running, so that the actor can drain. Not if it stops with its parent. */
    bool outlasts_error;
    /* For the graph's own memory, and whatever its parts allocate. NULL: that of a parent on the
     * same runtime, or else the runtime's. */
    const weir_allocator *allocator;
    WEIR_RESERVED;
} weir_graph_options;

/* Makes an empty graph, or returns NULL and sets the last error. `options` may be NULL. */
WEIR_API weir_graph *weir_graph_new(const weir_graph_options *options);

/* Sets `stops_with_parent` for a child that somebody else has made. Before the start. */
WEIR_API void weir_graph_set_stops_with_parent(weir_graph *graph);

/* Starts the graph and returns WEIR_OK, from a turn too. After a construction error it instead
 * runs the finish callbacks, drops the initial items, and returns that error. */
WEIR_API weir_status weir_graph_start(weir_graph *graph);

/* Waits for a started graph to end, and returns its result: WEIR_OK if it was complete,
 * WEIR_STOPPED, WEIR_CANCELLED, or its error. Returns WEIR_ETIMEOUT if
 * it still runs at `deadline`, which is on the runtime's clock. A deadline of 0 makes it a try,
 * which is allowed anywhere, and returns WEIR_ETIMEOUT too.
 *
 * From any thread except in a turn on the pool, where it returns WEIR_EMISUSE. On a
 * driven runtime or a simulation, this call does the stepping, unless the runtime is dedicated. */
WEIR_API weir_status weir_graph_wait(weir_graph *graph, weir_time deadline);

/* Starts the graph and waits for its result. */
WEIR_API weir_status weir_graph_run(weir_graph *graph);

/* Ends the sources, which are the actors with no foreground input, closes the graph's queues to
 * outside senders, and lets the rest drain. It does not wait. From any thread or a signal handler,
 * before or after the start. */
WEIR_API void weir_graph_stop(weir_graph *graph);

/* Whether the graph has been told to stop, perhaps by its parent. From any thread. */
WEIR_API bool weir_graph_is_stopping(const weir_graph *graph);

/* Ends every actor after the turn it is in, and drops what the links hold. It does not wait. From
 * any thread or a signal handler, before or after the start. */
WEIR_API void weir_graph_cancel(weir_graph *graph);

/* Fails the graph from outside a turn, as in `weir_graph_fail(g, weir_fail(WEIR_EINVAL, "..."))`.
 * Before the start this is a construction error; after it, from any thread, it cancels every
 * actor and becomes the result. */
WEIR_API void weir_graph_fail(weir_graph *graph, weir_status status);

/* The failure of weir_check_reserved(). Not for direct use. */
WEIR_API void weir_refuse_reserved(weir_graph *graph, const char *call);

/* Whether the WEIR_RESERVED part of a struct, `reserved`, is zero or NULL. If not, the last error
 * is WEIR_EINVAL and names `call`, and `graph` fails with it unless that is NULL. */
WEIR_API inline bool weir_check_reserved(weir_graph *graph, void *const *reserved,
                                         const char *call) {
    bool zero = !reserved || !((uintptr_t)reserved[0] | (uintptr_t)reserved[1] |
                               (uintptr_t)reserved[2] | (uintptr_t)reserved[3]);
    if (__builtin_expect(!zero, 0)) weir_refuse_reserved(graph, call);
    return zero;
}

/* The same for `options`, which may be NULL, in the function that was given them. */
#define WEIR_CHECK_RESERVED(graph, options)                                                        \
    weir_check_reserved(graph, (options) != NULL ? (options)->reserved : NULL, __func__)

/* The error that is the result of a graph that has ended, or the construction error of one that
 * has not started. NULL if there is none. It lives as long as the graph. */
WEIR_API const weir_error *weir_graph_error(const weir_graph *graph);

/* That error's message, or else a word for the graph's state. Never NULL. */
WEIR_API const char *weir_graph_message(const weir_graph *graph);

/* For an operator that no longer wants the items of a child that has ended: an error of the child
 * that counts all the same, or NULL. That is a misuse, or one that a finish callback has raised or
 * been told of, perhaps after a cancel, and that was not caught. It lives as long as the graph. */
WEIR_API const weir_error *weir_graph_unforgettable_error(weir_graph *graph);

/* Cancels the graph, waits for it, and gives up the caller's handle. No callback runs after this.
 * Accepts NULL. Where weir_graph_wait() is not allowed and would have to wait, it returns
 * WEIR_EMISUSE and the handle stays the caller's. */
WEIR_API weir_status weir_graph_free(weir_graph *graph);

/* Counts one more handle, and returns `graph`. From any thread. */
WEIR_API weir_graph *weir_graph_retain(weir_graph *graph);

/* Gives up a handle without cancelling or waiting, from any thread or turn: the memory comes back
 * when the graph has ended and its last handle has gone. So does a pool of its own. */
WEIR_API void weir_graph_release(weir_graph *graph);

/* The runtime that the graph runs on, or NULL for NULL. */
WEIR_API weir_runtime *weir_graph_runtime(const weir_graph *graph);

/* The graph's allocator, for memory that does not live exactly as long as the graph. */
WEIR_API const weir_allocator *weir_graph_allocator(const weir_graph *graph);

/* Names the actors that are added from here to the matching end "SCOPE/NAME", so that the parts of
 * an operator say whose they are. Scopes nest. `scope` is copied. Before the start. */
WEIR_API void weir_graph_begin_scope(weir_graph *graph, const char *scope);

/* Ends the latest scope. If there is none, that is a construction error. */
WEIR_API void weir_graph_end_scope(weir_graph *graph);

/* Returns `size` zeroed bytes that live as long as the graph, aligned for any type whose size
 * divides `size`. Before the start. NULL after a construction error, or on making one. */
WEIR_API void *weir_graph_alloc(weir_graph *graph, size_t size);

/* Has `cleanup(context)` called just before the graph's memory goes, latest first. Before the
 * start. After a construction error, or on making one, it calls it now and returns false. */
WEIR_API bool weir_graph_defer(weir_graph *graph, void (*cleanup)(void *context), void *context);

WEIR_END
#endif
