/* The queue: bounded, first in and first out, with any threads and actors on either end.
 *
 * Each end is a counted handle, which several threads may use at once. The last sender's close
 * ends the queue behind the data, a sender's failure reaches every receiver behind the data, and
 * the last receiver's close drops the data and cancels the senders.
 *
 * A call that takes a deadline returns WEIR_ETIMEOUT when it passes, WEIR_EMISUSE in a turn on the
 * pool, and WEIR_CANCELLED in a blocking actor that is interrupted. A deadline of 0 makes it a try,
 * which is allowed anywhere and returns WEIR_EAGAIN where it would have to wait. */
#ifndef WEIR_QUEUE_H
#define WEIR_QUEUE_H

#include <weir/link.h>

WEIR_BEGIN

/* The end that items go in. */
typedef struct weir_sender weir_sender;
/* The end that they come out of. */
typedef struct weir_receiver weir_receiver;

/* Zero is the default for each member. */
typedef struct weir_queue_options {
    const char *name; /* copied. NULL: "queue" */
    const weir_allocator *allocator;
    /* For a type with `weigh`: the queue is also full while it has two items or more and they weigh
     * this much. SIZE_MAX: no such bound. 0: WEIR_DEFAULT_WEIGHT if the capacity is 0 too, and
     * otherwise none. Each sender may pass it by what it sends at once: one item, or from a span or
     * weir_send_many() at most 32, and fewer once they have turned out to be heavy. */
    size_t max_weight;
    WEIR_RESERVED;
} weir_queue_options;

/* Makes a queue of `capacity` items, where 0 means weir_type_capacity(), and one handle to each
 * end. On failure both are NULL. `options` may be NULL. */
WEIR_API weir_status weir_queue_new(weir_sender **sender, weir_receiver **receiver,
                                    const weir_type *type, size_t capacity,
                                    const weir_queue_options *options);

/* Counts one more handle to the end, and returns it. */
WEIR_API weir_sender *weir_sender_retain(weir_sender *sender);

/* Gives up a handle. Accepts NULL. */
WEIR_API void weir_sender_close(weir_sender *sender);

/* Gives up a handle and ends the queue with a failure, as in
 * `weir_sender_fail(s, weir_fail_errno(errno, "read"))`. Other senders then find it closed.
 * WEIR_STOPPED is a close after which the queue ends as stopped, and WEIR_OK or WEIR_DONE a plain
 * close. */
WEIR_API void weir_sender_fail(weir_sender *sender, weir_status status);

/* The type of the queue's items, or NULL for NULL. */
WEIR_API const weir_type *weir_sender_type(const weir_sender *sender);

/* Counts one more handle to the end, and returns it. */
WEIR_API weir_receiver *weir_receiver_retain(weir_receiver *receiver);

/* Gives up a handle. Accepts NULL. */
WEIR_API void weir_receiver_close(weir_receiver *receiver);

/* The type of the queue's items, or NULL for NULL. */
WEIR_API const weir_type *weir_receiver_type(const weir_receiver *receiver);

/* Moves `*item` into the queue. Unless it returns WEIR_OK the item stays the caller's;
 * WEIR_ECLOSED means that nobody will receive any more. */
#define weir_send(sender, item, deadline) weir_send_sized(sender, item, sizeof *(item), deadline)

/* weir_send() with a deadline of 0. If only one thread ever sends, and it is not one of weir's,
 * this does not lock, allocate or wait. */
#define weir_try_send(sender, item) weir_send(sender, item, 0)

/* Sends all `count` items in order, with other senders' items perhaps between them. `*sent` is how
 * many went, which is fewer only on failure; the rest stay the caller's. */
#define weir_send_many(sender, items, count, sent, deadline)                                       \
    weir_send_many_sized(sender, items, sizeof *(items), count, sent, deadline)

/* Moves the next item to `*item` and returns WEIR_OK. At the end it returns WEIR_DONE,
 * WEIR_STOPPED, or a sender's failure, which also becomes the last error. */
#define weir_receive(receiver, item, deadline)                                                     \
    weir_receive_sized(receiver, item, sizeof *(item), deadline)

/* weir_receive() with a deadline of 0. */
#define weir_try_receive(receiver, item) weir_receive(receiver, item, 0)

/* Waits for one item, and receives what is there, up to `count`. `*received` is how many. */
#define weir_receive_many(receiver, items, count, received, deadline)                              \
    weir_receive_many_sized(receiver, items, sizeof *(items), count, received, deadline)

/* Links an output to a queue of its type, and takes over the handle, even on a construction error.
 * The output closes it as the actor ends, with the actor's failure if there is one, unless its
 * graph `fails_alone`. Before the start. If other senders fill the queue during a turn, the actor
 * waits with what the turn put, at most 8 KiB or one item, before it goes on or ends. */
WEIR_API void weir_link_sender(weir_out *out, weir_sender *sender);

/* Links a queue to an input of its type, and takes over the handle, even on a construction error.
 * Before the start. Among competing receivers, the input holds one item, and only during a turn.
 *
 * When the graph is stopped the input ends as stopped. If it is the last receiver, it first closes
 * the queue to all but the ports and turns of the graph and its descendants, and takes all that has
 * been sent, and all that they send until they have nothing left to work on. */
WEIR_API void weir_link_receiver(weir_receiver *receiver, weir_in *in);

/* weir_send() for an item of `size` bytes. */
WEIR_API weir_status weir_send_sized(weir_sender *sender, const void *item, size_t size,
                                     weir_time deadline);

/* weir_send_many() for items of `size` bytes. */
WEIR_API weir_status weir_send_many_sized(weir_sender *sender, const void *items, size_t size,
                                          size_t count, size_t *sent, weir_time deadline);

/* weir_receive() for an item of `size` bytes. */
WEIR_API weir_status weir_receive_sized(weir_receiver *receiver, void *item, size_t size,
                                        weir_time deadline);

/* weir_receive_many() for items of `size` bytes. */
WEIR_API weir_status weir_receive_many_sized(weir_receiver *receiver, void *items, size_t size,
                                             size_t count, size_t *received, weir_time deadline);

WEIR_END
#endif
