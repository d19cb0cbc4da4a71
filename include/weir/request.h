/* Request and reply, between any threads and actors.
 *
 * A service receives from an ordinary queue, whose item is a struct that starts with a
 * weir_request. A caller sends such an item and waits for the reply, under one deadline that also
 * covers waiting for room in the queue. It has one promise, which it uses again for each call, so
 * a call allocates nothing. A reply that comes after its call has ended is dropped. */
#ifndef WEIR_REQUEST_H
#define WEIR_REQUEST_H

#include <weir/queue.h>

WEIR_BEGIN

/* Makes one call at a time, for one thread at a time. */
typedef struct weir_caller weir_caller;

/* The duty to answer one call, which fills it in. It moves by assignment, through any links and
 * queues, and any thread may answer. Answering, failing or dropping it leaves it all zero. */
typedef struct weir_request {
    weir_time deadline;         /* of the call, to pass on to the calls that serve it */
    struct weir_future *result; /* private */
    uint64_t round;             /* private */
} weir_request;

/* A pointer to the type of a T that starts with a weir_request and owns nothing else. */
#define WEIR_REQUEST_TYPE(T) WEIR_OWNING_TYPE(T, weir_request_drop, NULL)

/* Answers with `*item`, and takes ownership of it. If nobody waits for it any more, it drops the
 * item and returns WEIR_ECLOSED, which a service can ignore. An item of the wrong size stays with
 * the service, and both sides get WEIR_EMISUSE. It never waits, so a turn may call it. */
#define weir_reply(request, item) weir_reply_sized(request, item, sizeof *(item))

/* Answers with a failure, as in `weir_request_fail(r, weir_fail(WEIR_EINVAL, "no such key"))`. */
WEIR_API void weir_request_fail(weir_request *request, weir_status status);

/* Fails the call with WEIR_ECLOSED, unless the request has been answered. It is the `drop` of an
 * item that starts with a weir_request; the `drop` of one that owns more must call it. */
WEIR_API void weir_request_drop(void *request);

/* Whether the caller still waits, so that a service can skip work that nobody wants. */
WEIR_API bool weir_request_wanted(const weir_request *request);

/* Zero is the default for each member. */
typedef struct weir_caller_options {
    const char *name; /* of the service, for errors; copied. NULL: that of its queue */
    const weir_allocator *allocator;
    WEIR_RESERVED;
} weir_caller_options;

/* Makes a caller of `service` whose replies are items of `type`, or have no value if that is NULL.
 * It keeps a handle of its own to the queue. Returns NULL and sets the last error on failure.
 * `options` may be NULL. */
WEIR_API weir_caller *weir_caller_new(weir_sender *service, const weir_type *type,
                                      const weir_caller_options *options);

/* Frees a caller and closes its handle to the queue. Accepts NULL. */
WEIR_API void weir_caller_free(weir_caller *caller);

/* Sends `*item` and waits for the reply, which on WEIR_OK is the caller's, in `*reply`.
 *
 * From any thread except in a turn on the pool. It takes ownership of an item of the right size,
 * whatever it returns: the service's failure, WEIR_EEXPIRED once `deadline` has passed,
 * WEIR_ECLOSED if the service has gone or dropped the request, WEIR_CANCELLED in a blocking actor
 * that is interrupted, or WEIR_EMISUSE. A call that failed may still have been served. */
#define weir_call(caller, item, reply, deadline)                                                   \
    weir_call_sized(caller, item, sizeof *(item), reply, sizeof *(reply), deadline)

/* Adds a port that makes one call at a time to `service`, as weir_caller_new() describes. It
 * switches itself on while a call is open, and is ready when that call has an outcome. For several
 * calls at once, put several in a group. Before the start. NULL after a construction error, or on
 * making one. */
WEIR_API weir_port *weir_call_port_new(weir_actor *actor, weir_sender *service,
                                       const weir_type *type);

/* Opens a call, whose `deadline` is on the runtime's clock, and takes ownership of `*item`. In the
 * actor's turn. It fails only with WEIR_EMISUSE, if a call is open, the size is wrong or the
 * deadline is a duration, and then leaves the item with the actor. */
#define weir_call_begin(port, item, deadline)                                                      \
    weir_call_begin_sized(port, item, sizeof *(item), deadline)

/* Ends the open call and returns its outcome, as weir_call() does, or leaves it open and returns
 * WEIR_EAGAIN if it has none yet, as it does when none is open. Once the actor's graph has failed
 * or been cancelled, WEIR_CANCELLED stands in for WEIR_ECLOSED. In the actor's turn. */
#define weir_call_end(port, reply) weir_call_end_sized(port, reply, sizeof *(reply))

/* The calls behind the macros. A reply that has no value is NULL, of size 0. */

/* weir_reply() for an item of `size` bytes. */
WEIR_API weir_status weir_reply_sized(weir_request *request, const void *item, size_t size);

/* weir_call() for an item of `size` bytes and a reply of `reply_size`. */
WEIR_API weir_status weir_call_sized(weir_caller *caller, const void *item, size_t size,
                                     void *reply, size_t reply_size, weir_time deadline);

/* weir_call_begin() for an item of `size` bytes. */
WEIR_API weir_status weir_call_begin_sized(weir_port *port, const void *item, size_t size,
                                           weir_time deadline);

/* weir_call_end() for a reply of `size` bytes. */
WEIR_API weir_status weir_call_end_sized(weir_port *port, void *reply, size_t size);

WEIR_END
#endif
