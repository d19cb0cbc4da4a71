/* What the tests of a stop share. */
#ifndef WEIR_TESTS_STOP_H
#define WEIR_TESTS_STOP_H

#include "probe.h"

static inline weir_time now(weir_graph *g) { return weir_runtime_now(weir_graph_runtime(g)); }

/* Stops a simulation that has come to rest, and asserts that it ends as stopped. */
static inline void stop_at_rest(weir_graph *g) {
    start_and_settle(g);
    assert_running(g);
    weir_graph_stop(g);
    assert_status(weir_graph_wait(g, now(g) + PATIENCE), WEIR_STOPPED);
}

/* A stream of 0 to `count` - 1 that then stays open. */
static inline weir_out *open_ended(weir_graph *g, int count) {
    probe *p = stalled(producer_new(g, do_nothing));
    probe *relay = relay_of(p->out, (size_t)count + 1);
    for (int i = 0; i < count; i++) weir_preload(p->out, &i);
    return relay->out;
}

/* Has a queue, whose sender is returned, feed a sink. */
static inline weir_sender *inbox_of(weir_graph *g, test_sink **sink) {
    queue q = queue_of(INT, 4);
    *sink = test_collect(weir_from_queue(g, q.receiver, NULL));
    return q.sender;
}

static inline weir_status send_on(void *sender, void *item) {
    return weir_try_send(sender, (int *)item);
}

static inline weir_status size_of(void *context, void *bundle, void *result) {
    *(int *)result = (int)((weir_bundle *)bundle)->count;
    return WEIR_OK;
}

static inline weir_status add(void *context, void *total, void *item) {
    *(int *)total += *(int *)item;
    return WEIR_OK;
}

static inline weir_future *total_of(weir_out *stream) {
    weir_promise *promise;
    weir_future *future;
    assert_ok(weir_promise_new(&promise, &future, INT, NULL));
    weir_into_promise(weir_fold(stream, INT, NULL, add, NULL, NULL), promise, NULL);
    return future;
}

static inline void assert_stopped_at(weir_future *future, int expected) {
    int value;
    assert_status(weir_future_get(future, &value, 0), WEIR_STOPPED);
    assert_int_equal(value, expected);
}

static inline weir_status twice(void *context, void *const *arguments, void *result) {
    *(int *)result = 2 * *(int *)arguments[0];
    return WEIR_OK;
}

#endif
