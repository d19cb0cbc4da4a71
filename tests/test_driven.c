/* The runtime that the caller's own loop drives. */
#include "probe.h"

#include <poll.h>

static int driven_setup(void **state) {
    weir_runtime_options options = {.kind = WEIR_DRIVEN, .allocator = test_heap_init(&test_memory)};
    *state = weir_graph_new(&(weir_graph_options){.runtime = weir_runtime_new(&options)});
    return *state ? 0 : -1;
}

#define DRIVEN_TEST(test) cmocka_unit_test_setup_teardown(test, driven_setup, test_teardown)

static bool readable(weir_runtime *runtime, int timeout) {
    return poll(&(struct pollfd){weir_runtime_fd(runtime), POLLIN, 0}, 1, timeout) == 1;
}

static weir_status note_thread(probe *p) {
    note(p, gettid());
    return WEIR_DONE;
}

static void turns_run_only_in_a_step_on_the_callers_thread(void **state) {
    weir_runtime *runtime = weir_graph_runtime(*state);
    probe *p = probe_new(*state, "probe", note_thread);
    assert_int_equal(weir_runtime_workers(runtime), 1);
    assert_ok(weir_graph_start(*state));
    assert_int_equal(p->turns, 0);
    assert_int_equal(weir_runtime_timeout(runtime), 0);
    assert_ok(weir_runtime_step(runtime, WEIR_NEVER));
    assert_notes(p, gettid());
    assert_ok(weir_graph_wait(*state, 0));
}

static void waiting_for_a_graph_does_the_stepping(void **state) {
    test_sink *sink = test_collect(test_source(*state, INT, 10000, WEIR_DONE));
    weir_timer_every(weir_timer_new(probe_new(*state, "clock", end_in_third_turn)->actor), WEIR_MS);
    assert_run(*state, WEIR_OK);
    assert_int_equal(sink->count, 10000);
}

static void step_returns_when_its_budget_is_spent(void **state) {
    weir_runtime *runtime = weir_graph_runtime(*state);
    probe *p = probe_new(*state, "spinner", do_nothing);
    assert_ok(weir_graph_start(*state));
    assert_status(weir_runtime_step(runtime, WEIR_MS), WEIR_YIELD);
    assert_int_equal(weir_runtime_timeout(runtime), 0);
    int turns = p->turns;
    assert_status(weir_runtime_step(runtime, 0), WEIR_YIELD);
    assert_true(p->turns > turns);
    assert_status(weir_graph_wait(*state, weir_after(WEIR_MS)), WEIR_ETIMEOUT);
}

static void timeout_is_that_of_the_next_timer(void **state) {
    weir_runtime *runtime = weir_graph_runtime(*state);
    weir_time due = weir_after(3600 * WEIR_SECOND);
    weir_timer_at(weir_timer_new(probe_new(*state, "alarm", end_at_once)->actor), due);
    start_and_settle(*state);
    int timeout = weir_runtime_timeout(runtime);
    assert_in_range(timeout * WEIR_MS, due - weir_now(), 3600 * WEIR_SECOND);
    weir_graph_cancel(*state);
    settle(*state);
    assert_int_equal(weir_runtime_timeout(runtime), -1);
}

static void distant_timer_gives_a_timeout_that_fits(void **state) {
    weir_timer_at(weir_timer_new(probe_new(*state, "alarm", end_at_once)->actor), WEIR_NEVER - 1);
    start_and_settle(*state);
    assert_true(weir_runtime_timeout(weir_graph_runtime(*state)) > 0);
}

static weir_status send_one(void *sender) { return weir_try_send(sender, &(int){0}); }

static void descriptor_is_readable_only_while_another_thread_has_brought_work(void **state) {
    weir_runtime *runtime = weir_graph_runtime(*state);
    test_sink *sink = test_sink_new(*state, INT);
    weir_sender *sender = feed(sink->in);
    start_and_settle(*state);
    for (int i = 0; i < 3; i++) {
        assert_int_equal(sink->count, i);
        assert_int_equal(weir_runtime_timeout(runtime), -1);
        assert_false(readable(runtime, 0));
        caller thread;
        caller_start(&thread, send_one, sender);
        assert_ok(caller_join(&thread));
        assert_true(readable(runtime, 0));
        settle(*state);
    }
    weir_sender_close(sender);
}

static void loop_misses_no_item_of_a_blocking_actor(void **state) {
    weir_runtime *runtime = weir_graph_runtime(*state);
    probe *p = blocking_probe_new(*state, "read", put_numbers);
    test_sink *sink = test_sink_new(*state, INT);
    weir_link(p->out = weir_out_new(p->actor, INT), sink->in, 2);
    sink->limit = 500;
    assert_ok(weir_graph_start(*state));
    while (weir_graph_wait(*state, 0) == WEIR_ETIMEOUT) {
        if (weir_runtime_timeout(runtime) < 0) assert_true(readable(runtime, PATIENCE / WEIR_MS));
        weir_runtime_step(runtime, WEIR_MS);
    }
    assert_int_equal(sink->count, 500);
    assert_true(sink->ordered);
}

static weir_status step_inside(probe *p) {
    weir_graph *g = weir_actor_graph(p->actor);
    note(p, weir_runtime_step(weir_graph_runtime(g), 0));
    note(p, weir_graph_wait(g, WEIR_NEVER));
    return WEIR_DONE;
}

static void turn_can_neither_step_nor_wait(void **state) {
    probe *p = probe_new(*state, "probe", step_inside);
    assert_run(*state, WEIR_OK);
    assert_notes(p, WEIR_EMISUSE, WEIR_EMISUSE);
}

static void step_finds_a_deadlock(void **state) {
    probe *p = producer_new(*state, forward);
    p->in = weir_in_from(p->actor, p->out, 1);
    start_and_settle(*state);
    assert_int_equal(p->finishes, 1);
    assert_result(*state, WEIR_EDEADLOCK);
}

static weir_status wait_for_graph(void *graph) { return weir_graph_wait(graph, WEIR_NEVER); }

static void wait_leaves_the_stepping_to_a_dedicated_thread(void **state) {
    weir_runtime *runtime =
        weir_runtime_new(&(weir_runtime_options){.kind = WEIR_DRIVEN, .dedicated = true});
    weir_graph *g = weir_graph_new(&(weir_graph_options){.runtime = runtime});
    probe *p = probe_new(g, "probe", note_thread);
    settle(g);
    assert_ok(weir_graph_start(g));
    caller waiter;
    caller_block(&waiter, wait_for_graph, g);
    settle(g);
    assert_ok(caller_join(&waiter));
    assert_notes(p, gettid());
    weir_graph_free(g);
    assert_ok(weir_runtime_free(runtime));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        DRIVEN_TEST(turns_run_only_in_a_step_on_the_callers_thread),
        DRIVEN_TEST(waiting_for_a_graph_does_the_stepping),
        DRIVEN_TEST(step_returns_when_its_budget_is_spent),
        DRIVEN_TEST(timeout_is_that_of_the_next_timer),
        DRIVEN_TEST(distant_timer_gives_a_timeout_that_fits),
        DRIVEN_TEST(descriptor_is_readable_only_while_another_thread_has_brought_work),
        DRIVEN_TEST(loop_misses_no_item_of_a_blocking_actor),
        DRIVEN_TEST(turn_can_neither_step_nor_wait),
        DRIVEN_TEST(step_finds_a_deadlock),
        cmocka_unit_test(wait_leaves_the_stepping_to_a_dedicated_thread),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
