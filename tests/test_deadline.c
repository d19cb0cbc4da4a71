/* A duration that is given as a deadline is an error, and a deadline that has passed is not. */
#include "probe.h"

/* Shorter than any machine takes to start a program. */
#define DURATION (5 * WEIR_MS)

static void assert_caught(weir_status status, const char *message, const char *call) {
    assert_status(status, WEIR_EMISUSE);
    assert_contains(message, call);
    assert_contains(message, "a duration, 0.005 s, for a deadline; use weir_after()");
}

#define assert_refused(call, ...)                                                                  \
    do {                                                                                           \
        weir_status status = call(__VA_ARGS__);                                                    \
        assert_caught(status, weir_last_error()->message, #call);                                  \
    } while (0)

static void every_wait_refuses_a_duration(void **state) {
    weir_semaphore *semaphore = weir_semaphore_new(1, NULL);
    assert_refused(weir_semaphore_acquire, semaphore, 1, DURATION);
    weir_semaphore_free(semaphore);

    weir_pool *pool = weir_pool_new(1, 64, NULL);
    assert_refused(weir_pool_acquire, pool, &(weir_bytes){0}, 1, DURATION);
    weir_pool_free(pool);

    queue q = queue_of(WEIR_REQUEST_TYPE(weir_request), 1);
    weir_request request = {0};
    assert_refused(weir_send, q.sender, &request, DURATION);
    assert_refused(weir_receive, q.receiver, &request, DURATION);
    weir_caller *asker = weir_caller_new(q.sender, INT, NULL);
    assert_refused(weir_call, asker, &request, &(int){0}, DURATION);
    assert_status(weir_try_receive(q.receiver, &request), WEIR_EAGAIN);
    weir_caller_free(asker);
    queue_close(q);

    weir_promise *promise;
    weir_future *future;
    assert_ok(weir_promise_new(&promise, &future, INT, NULL));
    assert_refused(weir_future_wait, future, DURATION);
    weir_promise_free(promise);
    weir_future_free(future);

    test_collect(silence(*state));
    assert_ok(weir_graph_start(*state));
    assert_refused(weir_graph_wait, *state, DURATION);
    assert_running(*state);
}

static void assert_fails_for(weir_graph *g, const char *call) {
    weir_status status = weir_graph_run(g);
    assert_caught(status, weir_graph_message(g), call);
}

static void timer_refuses_a_duration(void **state) {
    weir_timer_at(weir_timer_new(probe_new(*state, "probe", end_at_once)->actor), DURATION);
    assert_fails_for(*state, "weir_timer_at");
}

static weir_status ask_for_a_wake(weir_port *port, void *state) {
    weir_port_wake_at(port, DURATION);
    return WEIR_EAGAIN;
}

static void alarm_refuses_a_duration(void **state) {
    static const weir_port_kind kind = {.ready = ask_for_a_wake};
    weir_port_new(probe_new(*state, "probe", end_at_once)->actor, &kind, NULL);
    assert_fails_for(*state, "weir_port_wake_at");
}

static weir_status begin_call(probe *p) {
    return weir_call_begin(p->port, &(weir_request){0}, DURATION);
}

static void call_port_refuses_a_duration(void **state) {
    queue q = queue_of(WEIR_REQUEST_TYPE(weir_request), 1);
    probe *p = probe_new(*state, "probe", begin_call);
    p->port = weir_call_port_new(p->actor, q.sender, INT);
    assert_fails_for(*state, "weir_call_begin");
    queue_close(q);
}

static void deadline_that_has_passed_times_out(void **state) {
    weir_time now = weir_now();
    const weir_time passed[] = {now, (now - now / 4) | 1, weir_after(DURATION - now), 1, -DURATION};
    weir_semaphore *semaphore = weir_semaphore_new(0, NULL);
    for (size_t i = 0; i < COUNT_OF(passed); i++)
        assert_status(weir_semaphore_acquire(semaphore, 1, passed[i]), WEIR_ETIMEOUT);
    weir_semaphore_free(semaphore);
}

static weir_time cpu_time(void) {
    struct timespec now;
    assert_int_equal(clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now), 0);
    return now.tv_sec * WEIR_SECOND + now.tv_nsec;
}

/* A wait ends on time even if the kernel misreads its deadline, but then by asking over and over.
 */
static void wait_sleeps_until_its_deadline(void **state) {
    const weir_time delay = 200 * WEIR_MS;
    weir_semaphore *semaphore = weir_semaphore_new(0, NULL);
    weir_time deadline = weir_after(delay), before = cpu_time();
    assert_status(weir_semaphore_acquire(semaphore, 1, deadline), WEIR_ETIMEOUT);
    assert_true(weir_now() >= deadline);
    assert_true(cpu_time() - before < delay / 10);
    weir_semaphore_free(semaphore);
}

static void simulation_takes_a_small_number_for_a_moment(void **state) {
    weir_timer_at(weir_timer_new(probe_new(*state, "probe", end_at_once)->actor), 2 * DURATION);
    assert_ok(weir_graph_start(*state));
    assert_status(weir_graph_wait(*state, DURATION), WEIR_ETIMEOUT);
    assert_ok(weir_graph_wait(*state, 3 * DURATION));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        POOL_TEST(every_wait_refuses_a_duration),
        POOL_TEST(timer_refuses_a_duration),
        POOL_TEST(alarm_refuses_a_duration),
        POOL_TEST(call_port_refuses_a_duration),
        cmocka_unit_test(deadline_that_has_passed_times_out),
        cmocka_unit_test(wait_sleeps_until_its_deadline),
        SIM_TEST(simulation_takes_a_small_number_for_a_moment),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
