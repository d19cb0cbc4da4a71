/* The hub: one running stream, which subscribers in any graphs join and leave.
 *
 * It has one buffer for all of them, from which each takes clones at its own pace. A subscriber
 * gets the items that enter the hub after it has joined, in order, and then the stream's ending or
 * error. Its own end or failure only makes it leave. */
#ifndef WEIR_HUB_H
#define WEIR_HUB_H

#include <weir/callback.h>

WEIR_BEGIN

/* A counted handle, with which to subscribe. Any thread may use it, after weir_graph_free() too: it
 * keeps the memory of the hub's graph, as each subscriber does. */
typedef struct weir_hub weir_hub;

/* Zero is the default for each member. */
typedef struct weir_hub_options {
    const char *name; /* copied. NULL: "hub" */
    size_t capacity;  /* of its buffer, and of the link into it. 0: weir_type_capacity() */
    /* The buffer is also full while it has two items or more that weigh so many bytes. SIZE_MAX:
     * never. 0: WEIR_DEFAULT_WEIGHT if `capacity` is 0 too, and otherwise never. */
    size_t max_weight;
    /* Holds the first item back until it has so many subscribers, or no more can come. */
    size_t subscribers;
    /* With no subscriber it discards what arrives. Otherwise the stream waits for the next. */
    bool discards;
    WEIR_RESERVED;
} weir_hub_options;

/* Adds a sink that feeds a new hub with `stream`, and returns a handle. A type with a `drop` needs
 * a `clone`. Before the start. NULL after a construction error, or on making one. `options` may be
 * NULL.
 *
 * An item is dropped when every subscriber has had it or has left. The sink cancels the stream once
 * there is neither a subscriber nor a handle, and ends as stopped if a stop finds it waiting with
 * no subscriber. An error of the stream is its graph's result, as at any sink. */
WEIR_API weir_hub *weir_hub_new(weir_out *stream, const weir_hub_options *options);

/* Counts one more handle, and returns `hub`. */
WEIR_API weir_hub *weir_hub_retain(weir_hub *hub);

/* Gives up a handle. Those who have subscribed are still served. Accepts NULL. */
WEIR_API void weir_hub_free(weir_hub *hub);

/* What happens when the hub has no room for an item because of a subscriber whose link is full. */
typedef enum weir_lag {
    WEIR_LAG_WAITS, /* the stream waits, and with it the other subscribers */
    WEIR_LAG_DROPS, /* the subscriber loses the older half of the items in the hub's buffer */
    /* It is cut off: its whole graph fails at once with WEIR_ELIMIT, since an error in its stream
     * would wait behind the items that nobody takes. */
    WEIR_LAG_FAILS
} weir_lag;

/* Zero is the default for each member. */
typedef struct weir_from_hub_options {
    const char *name; /* copied. NULL: "subscriber" */
    weir_lag lag;
    weir_counter *dropped; /* counts the items that WEIR_LAG_DROPS loses */
    WEIR_RESERVED;
} weir_from_hub_options;

/* Joins the hub now, and returns the subscriber's stream in `graph`, whose link is by default no
 * longer than the hub's buffer. The handle stays the caller's. Before the start, which should
 * follow soon: until then the subscriber holds the stream back as WEIR_LAG_WAITS does. NULL after a
 * construction error, or on making one, as a NULL `hub` does. `options` may be NULL.
 *
 * Who joins after the end gets only the ending. If the hub's graph is cancelled, the stream fails
 * with WEIR_CANCELLED. A stop of `graph` ends it as stopped: behind all that was taken in if that
 * is the hub's own graph, and otherwise at once. */
WEIR_API weir_out *weir_from_hub(weir_graph *graph, weir_hub *hub,
                                 const weir_from_hub_options *options);

WEIR_END
#endif
