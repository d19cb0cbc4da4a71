/* The interfaces of Reactive Streams (reactive-streams.org), whose rules are cited by number.
 *
 * Each is a table of functions and a context, passed by value; all zero is the null handle. Nothing
 * here needs libweir, so any library can implement or call them. weir's own implementations are in
 * weir/reactive_ports.h. */
#ifndef WEIR_REACTIVE_H
#define WEIR_REACTIVE_H

#include <weir/error.h>

WEIR_BEGIN

/* The most demand there can be, which stands for no limit (3.17). */
#define WEIR_UNBOUNDED INT64_MAX

/* What a subscription does. All from any thread, and from within a signal. After a terminal signal
 * or a cancel, `request` and `cancel` do nothing. */
typedef struct weir_subscription_ops {
    /* Adds `count` to the demand, which saturates. Zero or less ends the stream with an error of
     * status WEIR_EINVAL (3.9). */
    void (*request)(void *context, int64_t count);
    /* Has the signals stop, and the subscriber released. Some may still be on their way. */
    void (*cancel)(void *context);
    /* Counts one more handle. */
    void (*retain)(void *context);
    /* Gives up a handle that `retain` counted. This is not a cancel. */
    void (*release)(void *context);
} weir_subscription_ops;

/* One subscriber's hold on one publisher. It is lent to the subscriber until that is released;
 * whoever may use it later, as another thread may, retains it. */
typedef struct weir_subscription {
    const weir_subscription_ops *ops;
    void *context;
} weir_subscription;

/* What keeps the `cause` of an error, its foreign payload, alive. From any thread. */
typedef struct weir_keeper {
    void (*retain)(void *context);
    void (*release)(void *context);
    void *context;
} weir_keeper;

/* What a subscriber does. The calls come one at a time (1.3), from any threads: `on_subscribe`,
 * as many `on_next` as were requested or fewer, at most one terminal signal, and `release`.
 *
 * A signal returns WEIR_OK, or WEIR_EINVAL for a null argument (2.13). Any failure of
 * `on_subscribe` or `on_next` counts as a cancel, and unless it is WEIR_CANCELLED also as a fault,
 * which the publisher reports in its own way. */
typedef struct weir_subscriber_ops {
    weir_status (*on_subscribe)(void *context, weir_subscription subscription);
    /* Lends the `size` bytes of an item for the call. What the item owns becomes the subscriber's
     * if this returns WEIR_OK, and otherwise stays the publisher's. */
    weir_status (*on_next)(void *context, const void *item, size_t size);
    /* Lends both for the call. To use `error->cause` afterwards, copy `*keeper` and retain it.
     * `keeper` is NULL if there is nothing to keep alive. */
    weir_status (*on_error)(void *context, const weir_error *error, const weir_keeper *keeper);
    weir_status (*on_complete)(void *context);
    /* The last call, made exactly once, after the stream has ended or been cancelled (3.13). May be
     * NULL. */
    void (*release)(void *context);
    /* Says that it goes on requesting until the stream ends, so that an error should wait behind
     * the items before it even while there is no demand. A publisher may ignore this. */
    bool delay_error;
} weir_subscriber_ops;

/* A consumer of one stream. It has one owner, who gives it to a publisher or releases it. */
typedef struct weir_subscriber {
    const weir_subscriber_ops *ops;
    void *context;
} weir_subscriber;

/* What a publisher does. */
typedef struct weir_publisher_ops {
    /* Takes over a subscriber and returns WEIR_OK, or WEIR_EINVAL for the null one. Any other
     * failure is signalled, after `on_subscribe` (1.9). From any threads at once. */
    weir_status (*subscribe)(void *context, weir_subscriber subscriber);
    /* The last call: nobody else will subscribe. Those who have are still served. May be NULL. */
    void (*release)(void *context);
} weir_publisher_ops;

/* A source of items. It has one owner, who releases it. */
typedef struct weir_publisher {
    const weir_publisher_ops *ops;
    void *context;
} weir_publisher;

/* A stage that is both, and obeys the rules of both (4.1). Each half has its own owner. */
typedef struct weir_processor {
    weir_subscriber subscriber;
    weir_publisher publisher;
} weir_processor;

/* Calls `request`, unless the handle is null. */
static inline void weir_subscription_request(weir_subscription subscription, int64_t count) {
    if (subscription.ops) subscription.ops->request(subscription.context, count);
}

/* Calls `cancel`, unless the handle is null. */
static inline void weir_subscription_cancel(weir_subscription subscription) {
    if (subscription.ops) subscription.ops->cancel(subscription.context);
}

/* Calls `retain`, unless the handle is null, and returns the handle. */
static inline weir_subscription weir_subscription_retain(weir_subscription subscription) {
    if (subscription.ops) subscription.ops->retain(subscription.context);
    return subscription;
}

/* Calls `release`, unless the handle is null. */
static inline void weir_subscription_release(weir_subscription subscription) {
    if (subscription.ops) subscription.ops->release(subscription.context);
}

/* Calls `release`, if there is one. */
static inline void weir_subscriber_release(weir_subscriber subscriber) {
    if (subscriber.ops && subscriber.ops->release) subscriber.ops->release(subscriber.context);
}

/* Calls `subscribe`. For the null publisher, releases the subscriber and returns WEIR_EINVAL. */
static inline weir_status weir_publisher_subscribe(weir_publisher publisher,
                                                   weir_subscriber subscriber) {
    if (publisher.ops) return publisher.ops->subscribe(publisher.context, subscriber);
    weir_subscriber_release(subscriber);
    return WEIR_EINVAL;
}

/* Calls `release`, if there is one. */
static inline void weir_publisher_release(weir_publisher publisher) {
    if (publisher.ops && publisher.ops->release) publisher.ops->release(publisher.context);
}

/* The sum of two demands that are not negative, or WEIR_UNBOUNDED if that is less. */
static inline int64_t weir_demand_add(int64_t demand, int64_t more) {
    return more > WEIR_UNBOUNDED - demand ? WEIR_UNBOUNDED : demand + more;
}

WEIR_END
#endif
