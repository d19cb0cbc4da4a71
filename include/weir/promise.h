/* The promise: one result, which threads wait for and actors have as a port.
 *
 * It has two kinds of counted handle, which any thread may use: the promise settles it, and the
 * future learns the result. The first to settle it wins. If the last promise handle goes first,
 * the result is WEIR_ECLOSED, so nobody waits for what cannot come. */
#ifndef WEIR_PROMISE_H
#define WEIR_PROMISE_H

#include <weir/actor.h>
#include <weir/type.h>

WEIR_BEGIN

/* The end that the result goes in. */
typedef struct weir_promise weir_promise;
/* The end that it comes out of. */
typedef struct weir_future weir_future;

/* Zero is the default for each member. */
typedef struct weir_promise_options {
    const char *name; /* copied. NULL: "promise" */
    const weir_allocator *allocator;
    WEIR_RESERVED;
} weir_promise_options;

/* Makes a promise of one item of `type`, or of no value if that is NULL, and one handle to each
 * end. On failure both are NULL. `options` may be NULL. */
WEIR_API weir_status weir_promise_new(weir_promise **promise, weir_future **future,
                                      const weir_type *type, const weir_promise_options *options);

/* Counts one more handle, and returns `promise`. */
WEIR_API weir_promise *weir_promise_retain(weir_promise *promise);

/* Gives up a handle without settling the promise. Accepts NULL. */
WEIR_API void weir_promise_free(weir_promise *promise);

/* Gives up a handle and makes `*item` the result. It takes ownership of the item, and drops it and
 * returns WEIR_ECLOSED if the promise was settled already. An item of the wrong size stays the
 * caller's, and WEIR_EMISUSE becomes the result. It never waits, so a turn may call it. */
#define weir_promise_fulfil(promise, item) weir_promise_fulfil_sized(promise, item, sizeof *(item))

/* The same for a value that stands for only a prefix of its stream, which was stopped. Whoever
 * waits gets the value with WEIR_STOPPED in place of WEIR_OK. */
#define weir_promise_stop(promise, item) weir_promise_stop_sized(promise, item, sizeof *(item))

/* Gives up a handle and makes a failure the result, unless there is one already, as in
 * `weir_promise_fail(p, weir_fail_errno(errno, "read"))`. Accepts NULL. */
WEIR_API void weir_promise_fail(weir_promise *promise, weir_status status);

/* The type of the value. NULL if there is no value, or for NULL. */
WEIR_API const weir_type *weir_promise_type(const weir_promise *promise);

/* Counts one more handle, and returns `future`. */
WEIR_API weir_future *weir_future_retain(weir_future *future);

/* Gives up a handle. The value is dropped with the last handle of either kind. Accepts NULL. */
WEIR_API void weir_future_free(weir_future *future);

/* The type of the value. NULL if there is no value, or for NULL. */
WEIR_API const weir_type *weir_future_type(const weir_future *future);

/* Waits for the result, and returns WEIR_OK, WEIR_STOPPED if the value stands for a stream that was
 * stopped, or the failure, which also becomes the last error.
 *
 * Returns WEIR_ETIMEOUT when `deadline` passes, WEIR_EMISUSE in a turn on the pool, and
 * WEIR_CANCELLED in a blocking actor that is interrupted; the result is still there for a later
 * call. A deadline of 0 makes it a try, which is allowed anywhere and returns WEIR_EAGAIN. */
WEIR_API weir_status weir_future_wait(weir_future *future, weir_time deadline);

/* The same, and on WEIR_OK or WEIR_STOPPED the caller owns a copy of the value in `*item`. A value
 * that cannot be copied moves to the first who asks, and the others get WEIR_ECLOSED. */
#define weir_future_get(future, item, deadline)                                                    \
    weir_future_get_sized(future, item, sizeof *(item), deadline)

/* Adds a port that is ready from when the promise is fulfilled, and keeps a handle of its own. The
 * turn gets the value with a deadline of 0, and then ends or switches the port off. A failure
 * fails the actor without a turn. Before the start. NULL after a construction error, or on making
 * one, as a NULL `future` does.
 *
 * Unless the port is in a group, a stop lets a source have the turn that it admits, if the result
 * comes before the graph has nothing left to work on. */
WEIR_API weir_port *weir_future_port_new(weir_actor *actor, weir_future *future);

/* Has a failure make that port ready too, in place of failing the actor. Before the start. */
WEIR_API void weir_future_port_set_sees_errors(weir_port *port);

/* weir_promise_fulfil() for an item of `size` bytes: NULL and 0 for a promise of no value. */
WEIR_API weir_status weir_promise_fulfil_sized(weir_promise *promise, const void *item,
                                               size_t size);

/* weir_promise_stop() likewise. */
WEIR_API weir_status weir_promise_stop_sized(weir_promise *promise, const void *item, size_t size);

/* weir_future_get() for an item of `size` bytes. */
WEIR_API weir_status weir_future_get_sized(weir_future *future, void *item, size_t size,
                                           weir_time deadline);

WEIR_END
#endif
