/* Building, running and freeing a graph. */
#include "probe.h"

#include <signal.h>

static void graph_without_a_runtime_makes_its_own(void **state) {
    weir_graph *g = weir_graph_new(&(weir_graph_options){.workers = 3});
    assert_int_equal(weir_runtime_workers(weir_graph_runtime(g)), 3);
    test_sink *sink = test_collect(test_source(g, INT, 1000, WEIR_DONE));
    assert_run(g, WEIR_OK);
    assert_int_equal(sink->sum, 499500);
    assert_ok(weir_graph_free(g));
}

static void empty_graph_is_complete(void **state) {
    assert_run(*state, WEIR_OK);
    assert_null(weir_graph_error(*state));
    assert_true(strlen(weir_graph_message(*state)) > 0);
}

static void wait_times_out_and_can_be_repeated(void **state) {
    weir_graph *g = *state;
    weir_runtime *runtime = weir_graph_runtime(g);
    weir_sender *sender = feed(test_sink_new(g, INT)->in);
    assert_ok(weir_graph_start(g));
    weir_time deadline = weir_runtime_now(runtime) + 2 * WEIR_MS;
    assert_status(weir_graph_wait(g, deadline), WEIR_ETIMEOUT);
    assert_true(weir_runtime_now(runtime) >= deadline);
    weir_sender_close(sender);
    assert_result(g, WEIR_OK);
    assert_ok(weir_graph_wait(g, 0));
}

static weir_status wait_for_graph(void *graph) { return weir_graph_wait(graph, WEIR_NEVER); }

static void every_waiting_thread_gets_the_result(void **state) {
    weir_graph *g = *state;
    test_collect(silence(g));
    assert_ok(weir_graph_start(g));
    caller waiters[3];
    for (size_t i = 0; i < COUNT_OF(waiters); i++) caller_block(&waiters[i], wait_for_graph, g);
    weir_graph_stop(g);
    for (size_t i = 0; i < COUNT_OF(waiters); i++) {
        assert_status(caller_join(&waiters[i]), WEIR_STOPPED);
    }
}

static void first_construction_error_sticks(void **state) {
    weir_graph *g = *state;
    weir_graph_fail(g, weir_fail(WEIR_EINVAL, "first"));
    weir_graph_fail(g, weir_fail(WEIR_ELIMIT, "second"));
    assert_int_equal(weir_graph_error(g)->status, WEIR_EINVAL);
    assert_null(weir_actor_new(g, "late", probe_run, NULL));
    assert_null(weir_graph_alloc(g, 1));
    assert_status(weir_graph_start(g), WEIR_EINVAL);
    assert_contains(weir_graph_message(g), "first");
}

static void building_calls_accept_null(void **state) {
    weir_semaphore *semaphore = weir_semaphore_new(1, NULL);
    assert_null(weir_actor_new(NULL, "actor", probe_run, NULL));
    assert_null(weir_in_new(NULL, INT));
    assert_null(weir_out_new(NULL, INT));
    assert_null(weir_timer_new(NULL));
    assert_null(weir_group_new(NULL, WEIR_FAIR));
    assert_null(weir_stop_port_new(NULL));
    assert_null(weir_permit_new(NULL, semaphore, 1));
    assert_null(weir_graph_alloc(NULL, 1));
    weir_port *none = NULL;
    assert_int_equal(weir_group_add(none, none), -1);
    assert_false(weir_preload(NULL, &(int){0}));
    assert_null(weir_in_from(NULL, NULL, 0));
    weir_link(NULL, NULL, 0);
    weir_out_set_capacity(NULL, 1);
    weir_in_set_ends_actor(NULL);
    weir_in_set_sees_errors(NULL);
    weir_port_switch(none, false);
    weir_port_set_name(none, "name");
    weir_port_set_background(none);
    weir_timer_at(none, 1);
    weir_timer_after(none, 1);
    weir_timer_every(none, 1);
    assert_null(weir_port_actor(none));
    assert_null(weir_actor_graph(NULL));
    assert_null(weir_in_type(NULL));
    assert_null(weir_out_type(NULL));
    assert_null(weir_graph_runtime(NULL));
    assert_true(weir_graph_run(NULL) < 0);
    assert_non_null(weir_graph_message(NULL));
    assert_ok(weir_graph_free(NULL));
    weir_semaphore_free(semaphore);
}

static void failed_construction_finishes_actors_and_drops_initial_items(void **state) {
    weir_graph *g = *state;
    weir_out *out = test_source(g, &tracked_type, 5, WEIR_DONE);
    probe *p = consumer_of(out, 2, do_nothing);
    tracked item = tracked_make(1);
    assert_true(weir_preload(out, &item));
    weir_graph_fail(g, weir_fail(WEIR_EINVAL, "bad option"));
    assert_run(g, WEIR_EINVAL);
    assert_int_equal(p->turns, 0);
    assert_int_equal(p->finishes, 1);
    assert_true(p->outcome < 0);
    assert_int_equal(tracked_dropped, 1);
}

static weir_status note_finish(weir_actor *self, void *state, weir_status outcome) {
    note(state, self != NULL);
    note(state, outcome);
    return WEIR_OK;
}

static void actor_that_cannot_be_made_is_finished_at_once(void **state) {
    probe log = {0};
    weir_graph_fail(*state, weir_fail(WEIR_EINVAL, "bad option"));
    weir_actor_options options = {.turn = probe_run, .state = &log, .finish = note_finish};
    assert_null(weir_actor_new_with(*state, &options));
    assert_notes(&log, false, WEIR_EINVAL);
    assert_run(*state, WEIR_EINVAL);
    assert_int_equal(log.noted, 2);
}

static void free_finishes_actors_whether_or_not_they_started(void **state) {
    for (int started = 0; started < 2; started++) {
        weir_graph *g = sibling_of(*state);
        probe log = {.turn = do_nothing};
        weir_actor_new_with(
            g, &(weir_actor_options){.turn = probe_run, .state = &log, .finish = note_finish});
        if (started) assert_ok(weir_graph_start(g));
        assert_ok(weir_graph_free(g));
        assert_notes(&log, true, WEIR_CANCELLED);
    }
}

static void note_done(weir_graph *graph, weir_status result, void *context) {
    note(context, graph != NULL);
    note(context, result);
}

static weir_graph *logged_graph(weir_graph *beside, probe *log) {
    return weir_graph_new(&(weir_graph_options){
        .runtime = weir_graph_runtime(beside), .done = note_done, .context = log});
}

static void done_comes_after_every_finish_and_before_the_wait_returns(void **state) {
    probe log = {.turn = fail_at_once};
    weir_graph *g = logged_graph(*state, &log);
    weir_actor_new_with(
        g, &(weir_actor_options){.turn = probe_run, .state = &log, .finish = note_finish});
    assert_run(g, WEIR_ESYSTEM);
    assert_notes(&log, true, WEIR_ESYSTEM, true, WEIR_ESYSTEM);
    weir_graph_free(g);
    assert_int_equal(log.noted, 4);
}

static void done_is_called_for_a_graph_that_never_runs(void **state) {
    probe log = {0};
    weir_graph_free(logged_graph(*state, &log));
    weir_graph *g = logged_graph(*state, &log);
    weir_graph_fail(g, weir_fail(WEIR_EINVAL, "bad option"));
    assert_status(weir_graph_start(g), WEIR_EINVAL);
    weir_graph_free(g);
    test_memory.fail_at = test_memory.calls + 1;
    assert_null(logged_graph(*state, &log));
    assert_notes(&log, true, WEIR_CANCELLED, true, WEIR_EINVAL, false, WEIR_ENOMEM);
}

static void alloc_gives_zeroed_aligned_memory(void **state) {
    for (size_t size = 1; size <= 1 << 20; size *= 2) {
        unsigned char *bytes = weir_graph_alloc(*state, size);
        assert_non_null(bytes);
        assert_int_equal((uintptr_t)bytes % (size < 4096 ? size : 4096), 0);
        assert_int_equal(bytes[0] | bytes[size / 2] | bytes[size - 1], 0);
        memset(bytes, 0xff, size);
    }
    assert_ptr_equal(weir_graph_allocator(*state)->context, &test_memory);
    assert_null(weir_graph_alloc(*state, SIZE_MAX));
    assert_run(*state, WEIR_ENOMEM);
}

static void note_one(void *log) { note(log, 1); }
static void note_two(void *log) { note(log, 2); }

static void cleanups_run_latest_first_when_the_last_handle_goes(void **state) {
    probe log = {0};
    weir_graph *g = sibling_of(*state);
    assert_true(weir_graph_defer(g, note_one, &log));
    assert_true(weir_graph_defer(g, note_two, &log));
    assert_ptr_equal(weir_graph_retain(g), g);
    assert_run(g, WEIR_OK);
    assert_ok(weir_graph_free(g));
    assert_int_equal(log.noted, 0);
    weir_graph_release(g);
    assert_notes(&log, 2, 1);
}

static void cleanup_runs_at_once_after_a_construction_error(void **state) {
    probe log = {0};
    weir_graph_fail(*state, weir_fail(WEIR_EINVAL, "bad option"));
    assert_false(weir_graph_defer(*state, note_one, &log));
    assert_notes(&log, 1);
}

static void released_graph_runs_on_and_frees_itself(void **state) {
    probe log = {0};
    weir_graph *g = logged_graph(*state, &log);
    weir_graph_defer(g, note_one, &log);
    test_collect(test_source(g, &tracked_type, 100, WEIR_DONE));
    assert_ok(weir_graph_start(g));
    weir_graph_release(g);
    settle(*state);
    assert_int_equal(tracked_taken, 100);
    assert_notes(&log, true, WEIR_OK, 1);
}

static void fail_from_outside_cancels_every_actor(void **state) {
    weir_graph *g = *state;
    test_sink *sink = test_collect(test_source(g, &tracked_type, -1, WEIR_DONE));
    assert_ok(weir_graph_start(g));
    weir_graph_fail(g, weir_fail_errno(EIO, "watchdog"));
    assert_result(g, WEIR_ESYSTEM);
    assert_int_equal(weir_graph_error(g)->errnum, EIO);
    assert_contains(weir_graph_message(g), "watchdog");
    assert_status(sink->outcome, WEIR_CANCELLED);
}

static void result_does_not_change_after_the_end(void **state) {
    weir_graph *g = *state;
    test_collect(test_source(g, INT, 1, WEIR_DONE));
    assert_run(g, WEIR_OK);
    weir_graph_stop(g);
    weir_graph_cancel(g);
    weir_graph_fail(g, weir_fail(WEIR_EFAIL, "too late"));
    assert_result(g, WEIR_OK);
    assert_null(weir_graph_error(g));
}

static weir_graph *_Atomic signalled;

static void on_signal(int number) {
    if (number == SIGUSR1) {
        weir_graph_stop(signalled);
    } else {
        weir_graph_cancel(signalled);
    }
}

/* The signal comes while another thread sleeps in a wait for the graph. */
static weir_status result_after_signal(weir_graph *g, int number) {
    test_collect(silence(g));
    signalled = g;
    sigaction(number, &(struct sigaction){.sa_handler = on_signal}, NULL);
    assert_ok(weir_graph_start(g));
    caller waiter;
    caller_block(&waiter, wait_for_graph, g);
    assert_int_equal(raise(number), 0);
    return caller_join(&waiter);
}

static void stop_works_from_a_signal_handler(void **state) {
    assert_status(result_after_signal(*state, SIGUSR1), WEIR_STOPPED);
}

static void cancel_works_from_a_signal_handler(void **state) {
    assert_status(result_after_signal(*state, SIGUSR2), WEIR_CANCELLED);
}

static void release_in_done(weir_graph *graph, weir_status result, void *context) {
    note(context, weir_graph_error(graph)->errnum);
    weir_graph_release(graph);
    linger(context);
}

static weir_status free_runtime(void *runtime) { return weir_runtime_free(runtime); }

static void runtime_can_be_freed_as_soon_as_done_has_told_of_the_end(void **state) {
    probe log = {0};
    sem_init(&log.entered, 0, 0);
    sem_init(&log.proceed, 0, 0);
    weir_runtime *runtime = test_pool(NULL);
    weir_graph *g = weir_graph_new(
        &(weir_graph_options){.runtime = runtime, .done = release_in_done, .context = &log});
    probe_new(g, "store", fail_at_once);
    assert_ok(weir_graph_start(g));
    assert_true(await(&log.entered));
    caller freer;
    caller_block(&freer, free_runtime, runtime);
    sem_post(&log.proceed);
    assert_ok(caller_join(&freer));
    assert_notes(&log, ENOSPC);
}

static weir_status raise_in_the_tenth_turn(probe *p) {
    if (p->turns == 10) raise(SIGUSR1);
    return put_numbers(p);
}

static void signal_handler_may_interrupt_a_turn(void **state) {
    probe *p = producer_new(*state, raise_in_the_tenth_turn);
    test_sink *sink = test_collect(p->out);
    signalled = *state;
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal}, NULL);
    assert_run(*state, WEIR_STOPPED);
    assert_int_equal(sink->count, 10);
}

static weir_status free_a_handle(void *graph) { return weir_graph_free(graph); }

static void threads_may_free_their_handles_at_once(void **state) {
    for (int round = 0; round < 20; round++) {
        weir_graph *g = weir_graph_new(&(weir_graph_options){.workers = 2});
        test_collect(silence(g));
        assert_ok(weir_graph_start(g));
        caller other;
        caller_start(&other, free_a_handle, weir_graph_retain(g));
        assert_ok(weir_graph_free(g));
        assert_ok(caller_join(&other));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(graph_without_a_runtime_makes_its_own),
        BOTH_TEST(empty_graph_is_complete),
        BOTH_TEST(wait_times_out_and_can_be_repeated),
        POOL_TEST(every_waiting_thread_gets_the_result),
        BOTH_TEST(first_construction_error_sticks),
        cmocka_unit_test(building_calls_accept_null),
        BOTH_TEST(failed_construction_finishes_actors_and_drops_initial_items),
        BOTH_TEST(actor_that_cannot_be_made_is_finished_at_once),
        BOTH_TEST(free_finishes_actors_whether_or_not_they_started),
        BOTH_TEST(done_comes_after_every_finish_and_before_the_wait_returns),
        BOTH_TEST(done_is_called_for_a_graph_that_never_runs),
        SIM_TEST(alloc_gives_zeroed_aligned_memory),
        SIM_TEST(cleanups_run_latest_first_when_the_last_handle_goes),
        BOTH_TEST(cleanup_runs_at_once_after_a_construction_error),
        SIM_TEST(released_graph_runs_on_and_frees_itself),
        BOTH_TEST(fail_from_outside_cancels_every_actor),
        BOTH_TEST(result_does_not_change_after_the_end),
        BOTH_TEST(stop_works_from_a_signal_handler),
        BOTH_TEST(cancel_works_from_a_signal_handler),
        cmocka_unit_test(runtime_can_be_freed_as_soon_as_done_has_told_of_the_end),
        SIM_TEST(signal_handler_may_interrupt_a_turn),
        cmocka_unit_test(threads_may_free_their_handles_at_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
