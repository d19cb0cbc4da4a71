/* Streams as Reactive Streams publishers, and subscribers as streams. An actor between the two is
 * a processor, and sees an ordinary input and output.
 *
 * All these calls come before the start. After a construction error, or on making one, they return
 * NULL or the null handle. A handle stays valid until it is released, after weir_graph_free() too,
 * and keeps the graph's memory that long. */
#ifndef WEIR_REACTIVE_PORTS_H
#define WEIR_REACTIVE_PORTS_H

#include <weir/link.h>
#include <weir/reactive.h>

WEIR_BEGIN

/* Who gets an item when there are several subscribers. */
typedef enum weir_publish_mode {
    /* All of them, none more than the capacity ahead of the slowest. A newcomer starts where the
     * slowest is. A type with a `drop` needs a `clone`. */
    WEIR_TO_EACH,
    /* One of them: those that have demand take turns. */
    WEIR_TO_ONE
} weir_publish_mode;

/* Zero is the default for each member. */
typedef struct weir_publish_options {
    const char *name; /* of the actor. NULL: "publish" */
    /* Of its buffer, and of the link to it. 0: weir_type_capacity(), but a buffer holds at most 32
     * items that own something. */
    size_t capacity;
    weir_publish_mode mode;
    /* When the last subscriber leaves, wait for another, until the publisher is released. */
    bool keep_alive;
    /* Signal from a thread of its own, so that subscribers may wait in `on_next`. */
    bool blocking;
    WEIR_RESERVED;
} weir_publish_options;

/* Makes a publisher of `stream`, which the caller releases. `options` may be NULL.
 *
 * Items wait for the first subscriber. When the last one leaves, or the publisher is released or
 * its graph stopped with none, the stream is cancelled. `on_subscribe` is called by the thread that
 * subscribes, and the other signals by an actor. Who comes after the end is told how it ended, at
 * once.
 *
 * A complete or stopped stream ends in `on_complete`. A cancelled or failed one ends in `on_error`:
 * behind the items that were requested, and in place of buffered ones that were not, unless the
 * subscriber has `delay_error`. The error is also the graph's result, unless all subscribers have
 * cancelled before it. So is a subscriber's fault, once the others have been served. */
WEIR_API weir_publisher weir_publish(weir_out *stream, const weir_publish_options *options);

/* Builds a stream in `graph` and returns it. To fail, call weir_graph_fail(). */
typedef weir_out *weir_build_fn(weir_graph *graph, void *context);

/* Makes a publisher, which the caller releases, that starts a child of `graph` for each subscriber
 * and publishes what `build` makes in it. A child's error goes to its subscriber alone.
 *
 * `build` and `on_subscribe` are called in turns of one actor, which keeps `graph` running until
 * the publisher is released or the graph is stopped. Later subscribers get an error. `options` may
 * be NULL; its `mode` and `keep_alive` must be zero. */
WEIR_API weir_publisher weir_publish_cold(weir_graph *graph, weir_build_fn *build, void *context,
                                          const weir_publish_options *options);

/* Zero is the default for each member. */
typedef struct weir_subscribe_options {
    const char *name; /* of the actor. NULL: "subscribe" */
    /* The most items that are buffered or requested at a time. 0: as for a publisher. */
    size_t capacity;
    /* Demand is renewed once this many have moved on. At most the capacity. 0: half of it */
    size_t batch;
    /* Request from a thread of its own, for a publisher that waits in `request`. */
    bool blocking;
    WEIR_RESERVED;
} weir_subscribe_options;

/* Makes `*subscriber`, which the caller gives to a publisher or releases, and returns the stream of
 * what it is sent. `options` may be NULL.
 *
 * It requests nothing before the start, and cancels when the stream or the graph is cancelled or
 * the graph is stopped. An error follows the items before it, and its `cause` lives as long as the
 * graph. The stream also fails if the publisher sends more than was requested or an item of the
 * wrong size, which `on_next` refuses with WEIR_EMISUSE, or lets go without a terminal signal. */
WEIR_API weir_out *weir_subscriber_new(weir_graph *graph, weir_subscriber *subscriber,
                                       const weir_type *type,
                                       const weir_subscribe_options *options);

/* Makes such a subscriber, subscribes it now, and returns its stream. The publisher stays the
 * caller's. */
WEIR_API weir_out *weir_subscribe(weir_graph *graph, weir_publisher publisher,
                                  const weir_type *type, const weir_subscribe_options *options);

WEIR_END
#endif
