#include "support.h"

#include <pthread.h>

typedef struct ends {
    weir_promise *promise;
    weir_future *future;
} ends;

static ends promise_of(const weir_type *type) {
    ends e;
    weir_promise_options options = {.name = "answer", .allocator = &test_memory.allocator};
    assert_ok(weir_promise_new(&e.promise, &e.future, type, &options));
    return e;
}

static weir_status fulfil(weir_promise *promise, int value) {
    tracked item = tracked_make(value);
    return weir_promise_fulfil(promise, &item);
}

/* The value, or the status if there is none. */
static int get(weir_future *future, weir_time deadline) {
    tracked item;
    weir_status status = weir_future_get(future, &item, deadline);
    return status == WEIR_OK ? tracked_take(item) : status;
}

/* A thread or an actor that gets the value. */
typedef struct waiter {
    pthread_t thread;
    weir_future *future;
    weir_port *port;
    weir_time deadline;
    int result;
} waiter;

static void *wait_thread(void *state) {
    waiter *w = state;
    w->result = get(w->future, w->deadline);
    return NULL;
}

static weir_status wait_turn(weir_actor *self, void *state) {
    (void)self;
    wait_thread(state);
    return WEIR_DONE;
}

static void start_thread(waiter *w, weir_future *future, weir_time deadline) {
    *w = (waiter){.future = future, .deadline = deadline};
    assert_int_equal(pthread_create(&w->thread, NULL, wait_thread, w), 0);
}

static int join(waiter *w) {
    pthread_join(w->thread, NULL);
    return w->result;
}

static void add_actor(weir_graph *graph, waiter *w, weir_future *future) {
    *w = (waiter){.future = future};
    w->port = weir_future_port_new(weir_actor_new(graph, "waiter", wait_turn, w), future);
}

static void every_thread_and_actor_gets_the_value(void **state) {
    ends e = promise_of(&tracked_type);
    waiter threads[4], actors[100];
    for (size_t i = 0; i < COUNT_OF(threads); i++) start_thread(&threads[i], e.future, WEIR_NEVER);
    for (size_t i = 0; i < COUNT_OF(actors); i++) add_actor(*state, &actors[i], e.future);
    assert_ok(weir_graph_start(*state));
    weir_time soon = weir_runtime_now(weir_graph_runtime(*state)) + WEIR_MS;
    assert_status(weir_graph_wait(*state, soon), WEIR_ETIMEOUT);
    assert_ok(fulfil(e.promise, 42));
    assert_ok(weir_graph_wait(*state, WEIR_NEVER));
    for (size_t i = 0; i < COUNT_OF(threads); i++) assert_int_equal(join(&threads[i]), 42);
    for (size_t i = 0; i < COUNT_OF(actors); i++) assert_int_equal(actors[i].result, 42);
    weir_future_free(e.future);
}

static void timeout_leaves_the_result_for_later(void **state) {
    (void)state;
    ends e = promise_of(&tracked_type);
    assert_status(get(e.future, 0), WEIR_EAGAIN);
    assert_status(get(e.future, weir_after(WEIR_MS)), WEIR_ETIMEOUT);
    assert_ok(fulfil(e.promise, 7));
    assert_int_equal(get(e.future, 1), 7);
    weir_future_free(e.future);
}

static void dropping_the_last_promise_handle_fails_the_waiters(void **state) {
    ends e = promise_of(&tracked_type);
    waiter thread, actor;
    start_thread(&thread, e.future, WEIR_NEVER);
    add_actor(*state, &actor, e.future);
    assert_ok(weir_graph_start(*state));
    weir_promise_free(weir_promise_retain(e.promise));
    assert_status(weir_future_wait(e.future, 0), WEIR_EAGAIN);
    weir_promise_free(e.promise);
    assert_status(join(&thread), WEIR_ECLOSED);
    assert_status(weir_graph_wait(*state, WEIR_NEVER), WEIR_ECLOSED);
    assert_contains(weir_graph_message(*state), "\"answer\"");
    assert_int_equal(actor.result, 0);
    weir_future_free(e.future);
}

static void failure_keeps_its_message_and_errno(void **state) {
    ends e = promise_of(&tracked_type);
    waiter actor;
    add_actor(*state, &actor, e.future);
    weir_future_port_set_sees_errors(actor.port);
    weir_promise_fail(e.promise, weir_fail_errno(5, "read the disk"));
    weir_fail(WEIR_EFAIL, "something else");
    assert_status(weir_future_wait(e.future, WEIR_NEVER), WEIR_ESYSTEM);
    assert_int_equal(weir_last_error()->errnum, 5);
    assert_contains(weir_last_error()->message, "read the disk");
    assert_run(*state, WEIR_OK);
    assert_status(actor.result, WEIR_ESYSTEM);
    weir_future_free(e.future);
}

static void failure_never_looks_like_success_or_a_wait(void **state) {
    (void)state;
    const weir_status statuses[][2] = {{WEIR_OK, WEIR_EMISUSE},
                                       {WEIR_STOPPED, WEIR_CANCELLED},
                                       {WEIR_ETIMEOUT, WEIR_EEXPIRED},
                                       {WEIR_EAGAIN, WEIR_EFAIL}};
    for (size_t i = 0; i < COUNT_OF(statuses); i++) {
        ends e = promise_of(NULL);
        weir_promise_fail(e.promise, statuses[i][0]);
        assert_status(weir_future_wait(e.future, 0), statuses[i][1]);
        weir_future_free(e.future);
    }
}

static void first_result_wins(void **state) {
    (void)state;
    ends e = promise_of(&tracked_type);
    assert_ok(fulfil(weir_promise_retain(e.promise), 1));
    assert_status(fulfil(weir_promise_retain(e.promise), 2), WEIR_ECLOSED);
    assert_int_equal(tracked_dropped, 1);
    weir_promise_fail(e.promise, WEIR_EFAIL);
    assert_int_equal(get(e.future, 0), 1);
    weir_future_free(e.future);
}

static void value_that_nobody_wants_is_dropped(void **state) {
    (void)state;
    ends e = promise_of(&tracked_type);
    weir_future_free(e.future);
    assert_ok(fulfil(e.promise, 1));
    assert_int_equal(tracked_dropped, 1);
}

static void value_that_cannot_be_copied_goes_to_one_waiter(void **state) {
    (void)state;
    ends e = promise_of(WEIR_OWNING_TYPE(tracked, tracked_type.drop, NULL));
    waiter a, b;
    start_thread(&a, e.future, WEIR_NEVER);
    start_thread(&b, e.future, WEIR_NEVER);
    assert_ok(fulfil(e.promise, 100));
    assert_int_equal(join(&a) + join(&b), 100 + WEIR_ECLOSED);
    assert_ok(weir_future_wait(e.future, 0));
    weir_future_free(e.future);
    assert_int_equal(tracked_dropped, 0);
}

static void value_is_aligned_and_its_type_is_copied(void **state) {
    (void)state;
    char name[] = "page";
    weir_type page = {name, 4096, 4096, NULL, NULL, NULL};
    ends e = promise_of(&page);
    name[0] = 'c';
    assert_string_equal(weir_future_type(e.future)->name, "page");
    assert_ptr_equal(weir_promise_type(e.promise), weir_future_type(e.future));
    char sent[4096] = {[4095] = 9}, received[4096];
    assert_ok(weir_promise_fulfil(e.promise, &sent));
    assert_ok(weir_future_get(e.future, &received, 0));
    assert_memory_equal(sent, received, sizeof sent);
    weir_future_free(e.future);
}

static void wrong_size_is_misuse(void **state) {
    (void)state;
    ends e = promise_of(WEIR_TYPE(int));
    char small = 0;
    assert_status(weir_future_get(e.future, &small, WEIR_NEVER), WEIR_EMISUSE);
    assert_status(weir_promise_fulfil(e.promise, &small), WEIR_EMISUSE);
    assert_status(weir_future_wait(e.future, WEIR_NEVER), WEIR_EMISUSE);
    weir_future_free(e.future);
}

static void failed_construction_gives_no_handles(void **state) {
    ends e;
    assert_status(
        weir_promise_new(&e.promise, &e.future, &(weir_type){"odd", 6, 4, NULL, NULL, NULL}, 0),
        WEIR_EINVAL);
    test_memory.fail_at = test_memory.calls + 1;
    weir_promise_options options = {.allocator = &test_memory.allocator};
    assert_status(weir_promise_new(&e.promise, &e.future, NULL, &options), WEIR_ENOMEM);
    assert_true(!e.promise && !e.future);
    waiter actor;
    add_actor(*state, &actor, e.future);
    weir_future_port_set_sees_errors(actor.port);
    assert_run(*state, WEIR_EINVAL);
}

static void wait_in_a_turn_is_misuse(void **state) {
    ends e = promise_of(&tracked_type);
    waiter w = {.future = e.future, .deadline = WEIR_NEVER};
    weir_actor_new(*state, "impatient", wait_turn, &w);
    weir_graph_run(*state);
    assert_status(w.result, WEIR_EMISUSE);
    weir_promise_free(e.promise);
    weir_future_free(e.future);
}

typedef struct sleeper {
    waiter waiter;
    weir_promise *started;
} sleeper;

static weir_status announce_and_wait(weir_actor *self, void *state) {
    sleeper *s = state;
    weir_promise_fulfil_sized(s->started, NULL, 0);
    return wait_turn(self, &s->waiter);
}

static void cancel_ends_every_wait_and_loses_nothing(void **state) {
    ends e = promise_of(&tracked_type), started = promise_of(NULL);
    sleeper s = {{.future = e.future, .deadline = WEIR_NEVER}, started.promise};
    weir_actor_new_with(
        *state, &(weir_actor_options){.turn = announce_and_wait, .state = &s, .blocking = true});
    waiter actor;
    add_actor(*state, &actor, e.future);
    assert_ok(weir_graph_start(*state));
    assert_ok(weir_future_wait(started.future, WEIR_NEVER));
    weir_graph_cancel(*state);
    assert_status(weir_graph_wait(*state, WEIR_NEVER), WEIR_CANCELLED);
    assert_status(s.waiter.result, WEIR_CANCELLED);
    assert_ok(fulfil(e.promise, 3));
    assert_int_equal(get(e.future, 0), 3);
    weir_future_free(e.future);
    weir_future_free(started.future);
}

static void *fulfil_thread(void *promise) {
    fulfil(promise, 5);
    return NULL;
}

static void result_races_with_timeouts_and_cancellation(void **state) {
    uint64_t random = test_seed();
    for (int round = 0; round < 300; round++) {
        ends e = promise_of(&tracked_type);
        weir_graph *graph =
            weir_graph_new(&(weir_graph_options){.runtime = weir_graph_runtime(*state)});
        waiter actor;
        add_actor(graph, &actor, e.future);
        assert_ok(weir_graph_start(graph));
        pthread_t thread;
        assert_int_equal(pthread_create(&thread, NULL, fulfil_thread, e.promise), 0);
        int result = get(e.future, weir_after((weir_time)(test_random(&random) % 50000)));
        assert_ok(weir_graph_free(graph));
        assert_int_equal(result == WEIR_ETIMEOUT ? get(e.future, WEIR_NEVER) : result, 5);
        assert_true(actor.result == 0 || actor.result == 5);
        weir_future_free(e.future);
        pthread_join(thread, NULL);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        BOTH_TEST(every_thread_and_actor_gets_the_value),
        POOL_TEST(timeout_leaves_the_result_for_later),
        BOTH_TEST(dropping_the_last_promise_handle_fails_the_waiters),
        BOTH_TEST(failure_keeps_its_message_and_errno),
        SIM_TEST(failure_never_looks_like_success_or_a_wait),
        SIM_TEST(first_result_wins),
        SIM_TEST(value_that_nobody_wants_is_dropped),
        POOL_TEST(value_that_cannot_be_copied_goes_to_one_waiter),
        SIM_TEST(value_is_aligned_and_its_type_is_copied),
        SIM_TEST(wrong_size_is_misuse),
        SIM_TEST(failed_construction_gives_no_handles),
        BOTH_TEST(wait_in_a_turn_is_misuse),
        POOL_TEST(cancel_ends_every_wait_and_loses_nothing),
        POOL_TEST(result_races_with_timeouts_and_cancellation),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
