/* The options `limit` and `retry_if`, in every operator with lanes. */
#include "probe.h"

#include <weir/keys.h>

#define OPTIONS(...) (&(weir_callback_options){__VA_ARGS__})

typedef struct gauge {
    atomic_int running, most, calls;
} gauge;

static weir_status visit(gauge *g) {
    int running = ++g->running;
    for (int most = g->most; most < running;)
        atomic_compare_exchange_weak(&g->most, &most, running);
    if (++g->calls % 64 == 0) sched_yield();
    g->running--;
    return WEIR_OK;
}

WEIR_MAP(copy, int, int, gauge)(const int *item, int *result, gauge *g) {
    *result = *item;
    return visit(g);
}

WEIR_FOLD(add, int, int, gauge)(const int *item, int *total, gauge *g) {
    *total += *item;
    return visit(g);
}

WEIR_EXPAND(once, int, int, gauge)(const int *item, size_t *cursor, int *result, gauge *g) {
    *result = *item;
    return (*cursor)++ ? WEIR_DONE : visit(g);
}

WEIR_EACH(use, int, gauge)(const int *item, gauge *g) { return visit(g); }

WEIR_KEY(itself, int, void)(const int *item, void *context) { return (uint64_t)*item; }

WEIR_MAP(fill, int, weir_bytes, gauge)(const int *item, weir_bytes *buffer, gauge *g) {
    return visit(g);
}

WEIR_UPDATE(update, int, int, int, gauge)(const int *item, int *state, int *result, gauge *g) {
    *result = *item;
    return visit(g);
}

enum { KINDS = 9 };

static weir_out *stage_of_kind(int kind, weir_out *stream, gauge *g, weir_callback_options o) {
    o.lanes = kind < 3 ? 3 : 0;
    switch (kind) {
    case 0: return weir_map_parallel(stream, copy(g), &o);
    case 1: return weir_map_unordered(stream, copy(g), &o);
    case 2: return weir_map_by_key(stream, itself(NULL), copy(g), &o);
    case 3: return weir_map(stream, copy(g), &o);
    case 4: return weir_expand(stream, once(g), &o);
    case 5: return weir_scan(stream, add(NULL, g), &o);
    case 6:
    case 7:
        o.lanes = kind == 6 ? 1 : 3;
        return weir_update_by_key(stream, itself(NULL), update(g), weir_no_close,
                                  &(weir_key_options){.callback = o});
    default: return weir_fold(stream, add(NULL, g), &o);
    }
}

static void one_permit_is_one_call_at_a_time_in_all(void **state) {
    gauge g = {0};
    weir_semaphore *limit = weir_semaphore_new(1, NULL);
    for (int kind = 0; kind < 2 * KINDS; kind++) {
        weir_callback_options o = {.limit = limit, .blocking = kind >= KINDS};
        weir_out *stream = test_source(*state, INT, 200, WEIR_DONE);
        weir_for_each(stage_of_kind(kind % KINDS, stream, &g, o), use(&g), &o);
    }
    assert_run(*state, WEIR_OK);
    assert_int_equal(g.calls, 2 * ((2 * KINDS - 1) * 200 + 1));
    assert_int_equal(g.most, 1);
    assert_int_equal(weir_semaphore_available(limit), 1);
    weir_semaphore_free(limit);
}

static void no_call_without_a_permit_and_no_permit_without_a_call(void **state) {
    gauge gauges[KINDS + 1] = {0};
    weir_semaphore *limit = weir_semaphore_new(0, NULL);
    weir_pool *pool = weir_pool_new(1, 8, NULL);
    for (int kind = 0; kind <= KINDS; kind++) {
        weir_callback_options o = {.limit = limit, .pool = kind == KINDS ? pool : NULL};
        weir_out *stream = test_source(*state, INT, kind == KINDS - 1 ? 9 : -1, WEIR_DONE);
        stream = kind == KINDS ? weir_map(stream, fill(&gauges[kind]), &o)
                               : stage_of_kind(kind, stream, &gauges[kind], o);
        stalled(consumer_of(stream, 2, do_nothing));
    }
    start_and_settle(*state);
    for (int kind = 0; kind <= KINDS; kind++) assert_int_equal(gauges[kind].calls, 0);
    weir_semaphore_release(limit, 1);
    settle(*state);
    for (int kind = 0; kind <= KINDS; kind++) assert_true(gauges[kind].calls > 0);
    assert_int_equal(weir_semaphore_available(limit), 1);
    weir_graph_cancel(*state);
    assert_result(*state, WEIR_CANCELLED);
    weir_semaphore_free(limit);
    weir_pool_free(pool);
}

static void ending_needs_no_permit(void **state) {
    weir_semaphore *limit = weir_semaphore_new(0, NULL);
    for (int kind = 0; kind < KINDS; kind++)
        test_collect(stage_of_kind(kind, test_source(*state, INT, 0, WEIR_DONE), NULL,
                                   *OPTIONS(.limit = limit)));
    weir_semaphore_free(limit);
    assert_ok(weir_graph_start(*state));
    assert_ok(weir_graph_wait(*state, weir_runtime_now(weir_graph_runtime(*state)) + PATIENCE));
}

WEIR_INIT(prepare, copy)(gauge *g) { return WEIR_OK; }

static void stop_needs_no_permit_after_the_last_call(void **state) {
    gauge g = {0};
    weir_semaphore *limit = weir_semaphore_new(1, NULL);
    weir_sender *senders[2 * KINDS];
    test_sink *sinks[2 * KINDS];
    for (int i = 0; i < 2 * KINDS; i++) {
        queue q = queue_of(INT, 0);
        senders[i] = q.sender;
        if (i < KINDS) assert_ok(weir_try_send(q.sender, &(int){7}));
        sinks[i] = test_collect(stage_of_kind(i % KINDS, weir_from_queue(*state, q.receiver, NULL),
                                              &g, *OPTIONS(.limit = limit, .init = prepare)));
    }
    start_and_settle(*state);
    assert_ok(weir_semaphore_try_acquire(limit, 1));
    weir_graph_stop(*state);
    assert_status(weir_graph_wait(*state, weir_runtime_now(weir_graph_runtime(*state)) + WEIR_MS),
                  WEIR_STOPPED);
    for (int i = 0; i < 2 * KINDS; i++) {
        assert_int_equal(sinks[i]->sum, i < KINDS ? 7 : 0);
        weir_sender_close(senders[i]);
    }
    weir_semaphore_free(limit);
}

WEIR_CLOSE(close_key, int, int, gauge)(const weir_key *key, int *sum, int *result, gauge *g) {
    *result = -1;
    return visit(g);
}

static void closing_a_key_is_a_call(void **state) {
    gauge g = {0};
    weir_semaphore *limit = weir_semaphore_new(1, NULL);
    queue q = queue_of(INT, 0);
    assert_ok(weir_try_send(q.sender, &(int){7}));
    test_collect(weir_update_by_key(weir_from_queue(*state, q.receiver, NULL), itself(NULL),
                                    update(&g), close_key(&g),
                                    &(weir_key_options){.callback.limit = limit}));
    start_and_settle(*state);
    assert_ok(weir_semaphore_try_acquire(limit, 1));
    weir_sender_close(q.sender);
    settle(*state);
    assert_int_equal(g.calls, 1);
    weir_semaphore_release(limit, 1);
    assert_result(*state, WEIR_OK);
    assert_int_equal(g.calls, 2);
    weir_semaphore_free(limit);
}

WEIR_MAP(refuse, int, int, gauge)(const int *item, int *result, gauge *g) {
    g->calls++;
    return weir_fail(*item % 2 ? WEIR_EINVAL : WEIR_EEXPIRED, "no");
}

WEIR_TEST(is_passing, weir_error, void)(const weir_error *error, void *context) {
    return error->status == WEIR_EEXPIRED;
}

WEIR_TEST(is_odd, int, void)(const int *item, void *context) { return *item % 2; }

static void only_errors_that_pass_the_test_are_retried(void **state) {
    gauge g = {0};
    weir_counter skipped = {0};
    weir_callback_options o = {
        .retries = 3, .backoff = WEIR_US, .retry_if = is_passing(NULL), .skip = &skipped};
    test_collect(weir_map(test_source(*state, INT, 10, WEIR_DONE), refuse(&g), &o));
    test_collect(weir_map_parallel(test_source(*state, INT, 10, WEIR_DONE), refuse(&g), &o));
    assert_run(*state, WEIR_OK);
    assert_int_equal(weir_counter_read(&skipped), 20);
    assert_int_equal(g.calls, 2 * (5 * 4 + 5));
}

static void permit_is_free_during_a_backoff(void **state) {
    gauge g = {0};
    weir_semaphore *limit = weir_semaphore_new(1, NULL);
    test_collect(weir_map(test_source(*state, INT, 1, WEIR_DONE), refuse(&g),
                          OPTIONS(.limit = limit, .retries = 1, .backoff = WEIR_SECOND)));
    assert_ok(weir_graph_start(*state));
    weir_time soon = weir_runtime_now(weir_graph_runtime(*state)) + WEIR_MS;
    assert_status(weir_graph_wait(*state, soon), WEIR_ETIMEOUT);
    assert_int_equal(g.calls, 1);
    assert_int_equal(weir_semaphore_available(limit), 1);
    weir_semaphore_free(limit);
    assert_result(*state, WEIR_EEXPIRED);
}

static void test_of_another_type_is_refused(void **state) {
    weir_map(silence(*state), copy(NULL), OPTIONS(.retries = 1, .retry_if = is_odd(NULL)));
    assert_contains(weir_graph_message(*state), "`retry_if` must be a test of a weir_error");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        POOL_TEST(one_permit_is_one_call_at_a_time_in_all),
        SIM_TEST(no_call_without_a_permit_and_no_permit_without_a_call),
        BOTH_TEST(ending_needs_no_permit),
        SIM_TEST(stop_needs_no_permit_after_the_last_call),
        SIM_TEST(closing_a_key_is_a_call),
        BOTH_TEST(only_errors_that_pass_the_test_are_retried),
        SIM_TEST(permit_is_free_during_a_backoff),
        SIM_TEST(test_of_another_type_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
