#include "support.h"

#include <pthread.h>

typedef struct ends {
    weir_latch *latch;
    weir_future *open;
} ends;

static ends latch_of(size_t count) {
    ends e;
    weir_promise_options options = {.name = "ready", .allocator = &test_memory.allocator};
    assert_ok(weir_latch_new(&e.latch, &e.open, count, &options));
    return e;
}

static void assert_result(ends e, weir_status expected) {
    assert_status(weir_future_wait(e.open, 0), expected);
    weir_future_free(e.open);
}

static void opens_at_zero_and_no_sooner(void **state) {
    (void)state;
    ends e = latch_of(5);
    assert_ok(weir_latch_count_down(e.latch, 4));
    assert_ok(weir_latch_count_down(e.latch, 0));
    assert_status(weir_latch_count_down(e.latch, 2), WEIR_ELIMIT);
    assert_contains(weir_last_error()->message, "by 2, with 1 left");
    assert_status(weir_future_wait(e.open, 0), WEIR_EAGAIN);
    assert_ok(weir_latch_count_down(e.latch, 1));
    assert_ok(weir_latch_count_down(e.latch, 0));
    weir_latch_fail(e.latch, WEIR_EFAIL);
    assert_result(e, WEIR_OK);
}

static void count_of_zero_is_open(void **state) {
    (void)state;
    ends e = latch_of(0);
    assert_result(e, WEIR_OK);
    weir_latch_free(e.latch);
}

static void abandoned_latch_fails_its_waiters(void **state) {
    (void)state;
    ends e = latch_of(2);
    assert_ok(weir_latch_count_down(e.latch, 1));
    weir_latch_free(weir_latch_retain(e.latch));
    assert_status(weir_future_wait(e.open, 0), WEIR_EAGAIN);
    weir_latch_free(e.latch);
    assert_result(e, WEIR_ECLOSED);
}

static void one_failure_fails_the_waiters_for_good(void **state) {
    (void)state;
    ends e = latch_of(1);
    weir_latch_fail(weir_latch_retain(e.latch), weir_fail(WEIR_EINVAL, "bad address"));
    assert_ok(weir_latch_count_down(e.latch, 1));
    weir_latch_free(e.latch);
    assert_result(e, WEIR_EINVAL);
    assert_contains(weir_last_error()->message, "bad address");
}

static void lack_of_memory_leaves_nothing_behind(void **state) {
    (void)state;
    test_heap heap;
    ends e = {0};
    for (size_t call = 1; !e.latch; call++) {
        weir_promise_options options = {.allocator = test_heap_init(&heap)};
        heap.fail_at = call;
        weir_status status = weir_latch_new(&e.latch, &e.open, 1, &options);
        assert_status(status, e.latch || e.open ? WEIR_OK : WEIR_ENOMEM);
        weir_latch_free(e.latch);
        weir_future_free(e.open);
        assert_int_equal(heap.bytes, 0);
    }
}

enum { PARTS = 8 };

typedef struct part {
    pthread_t thread;
    weir_latch *latch;
    int written;
} part;

static void *write_thread(void *state) {
    part *p = state;
    p->written = 1;
    weir_latch_count_down(p->latch, 1);
    return NULL;
}

static weir_status write_turn(weir_actor *self, void *state) {
    (void)self;
    write_thread(state);
    return WEIR_DONE;
}

static weir_status check_parts(weir_actor *self, void *state) {
    (void)self;
    const part *parts = state;
    for (int i = 0; i < PARTS; i++) {
        if (!parts[i].written) return weir_fail(WEIR_EFAIL, "part %d is not written", i);
    }
    return WEIR_DONE;
}

static void waiters_see_what_threads_and_actors_wrote(void **state) {
    ends e = latch_of(PARTS);
    part parts[PARTS];
    for (int i = 0; i < PARTS; i++) parts[i] = (part){.latch = e.latch};
    weir_future_port_new(weir_actor_new(*state, "check", check_parts, parts), e.open);
    for (int i = 0; i < PARTS / 2; i++) weir_actor_new(*state, "write", write_turn, &parts[i]);
    assert_ok(weir_graph_start(*state));
    for (int i = PARTS / 2; i < PARTS; i++) {
        assert_int_equal(pthread_create(&parts[i].thread, NULL, write_thread, &parts[i]), 0);
    }
    assert_ok(weir_future_wait(e.open, WEIR_NEVER));
    assert_status(check_parts(NULL, parts), WEIR_DONE);
    assert_ok(weir_graph_wait(*state, WEIR_NEVER));
    for (int i = PARTS / 2; i < PARTS; i++) pthread_join(parts[i].thread, NULL);
    weir_latch_free(e.latch);
    weir_future_free(e.open);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SIM_TEST(opens_at_zero_and_no_sooner),
        SIM_TEST(count_of_zero_is_open),
        SIM_TEST(abandoned_latch_fails_its_waiters),
        SIM_TEST(one_failure_fails_the_waiters_for_good),
        cmocka_unit_test(lack_of_memory_leaves_nothing_behind),
        POOL_TEST(waiters_see_what_threads_and_actors_wrote),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
