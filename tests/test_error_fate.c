/* The fate of an error in a whole program: forgotten, caught, or the result. And what becomes of
 * an actor that is no longer wanted. */
#include "probe.h"

#define OPTIONS(...) (&(weir_callback_options){__VA_ARGS__})

static weir_out *failing(weir_graph *g, int count) {
    return test_source(g, INT, count, WEIR_EINVAL);
}

static weir_status copy(void *context, void *item, void *result) {
    *(int *)result = *(int *)item;
    return WEIR_OK;
}

static weir_status copy_even(void *context, void *item, void *result) {
    return *(int *)item % 2 ? weir_fail(WEIR_EINVAL, "odd") : copy(context, item, result);
}

static weir_status minus_one(void *context, const weir_error *error, void *result) {
    *(int *)result = -1;
    return WEIR_OK;
}

static weir_status pass_outcome(void *state, weir_status outcome) { return outcome; }

static weir_status refuse_commit(void *state, weir_status outcome) {
    return weir_fail(WEIR_EFAIL, "commit refused");
}

static weir_status first_of(void *context, void *const *items, void *result) {
    return copy(context, items[0], result);
}

static weir_status forward_after_delay(probe *p) {
    weir_port_switch(p->port, false);
    return forward(p);
}

/* In a simulation, lets everything else go as far as it can before it hands `stream` on. */
static weir_out *delayed(weir_out *stream, weir_time delay) {
    probe *p = probe_new_with(weir_actor_graph(weir_port_actor(stream)), forward_after_delay,
                              (weir_actor_options){.finish_only_frees = true});
    p->in = weir_in_from(p->actor, stream, 0);
    p->out = weir_out_new(p->actor, INT);
    weir_timer_after(p->port = weir_timer_new(p->actor), delay);
    return p->out;
}

static weir_out *late(weir_out *stream) { return delayed(stream, WEIR_MS); }

static weir_time now(weir_graph *g) { return weir_runtime_now(weir_graph_runtime(g)); }

/* ---- An ending has a place in its stream ---- */

static void error_past_the_wanted_items_is_forgotten(void **state) {
    weir_out *stream = weir_map(failing(*state, 5), INT, copy, NULL, NULL);
    test_sink *sink = test_collect(weir_take_first(late(stream), 3, NULL));
    assert_run(*state, WEIR_OK);
    assert_int_equal(sink->count, 3);
    assert_ok(sink->outcome);
}

static void error_that_a_finish_was_told_of_is_not_forgotten(void **state) {
    weir_out *stream =
        weir_map(failing(*state, 5), INT, copy, NULL, OPTIONS(.finish = pass_outcome));
    test_collect(weir_take_first(late(stream), 3, NULL));
    assert_run(*state, WEIR_EINVAL);
}

static void error_that_a_finish_was_told_of_can_be_caught(void **state) {
    weir_out *stream =
        weir_map(failing(*state, 5), INT, copy, NULL, OPTIONS(.finish = pass_outcome));
    test_sink *sink = test_collect(weir_recover(stream, minus_one, NULL, NULL));
    assert_run(*state, WEIR_OK);
    assert_int_equal(sink->count, 6);
}

static weir_status refuse_to_begin(void *context, void *state) {
    return weir_fail(WEIR_EFAIL, "no connection");
}

static void failed_init_is_forgotten_since_its_finish_is_not_told(void **state) {
    weir_out *stream = weir_map(silence(*state), INT, copy, NULL,
                                OPTIONS(.init = refuse_to_begin, .finish = pass_outcome));
    weir_out *streams[] = {late(test_source(*state, INT, 0, WEIR_DONE)), stream};
    test_collect(weir_zip(*state, streams, 2, INT, first_of, NULL, NULL));
    assert_run(*state, WEIR_OK);
}

/* Cuts off what `p` comes to after its first item. */
static void cut_after_one(probe *p) {
    p->out = weir_out_new(p->actor, INT);
    test_collect(weir_take_first(late(p->out), 1, NULL));
}

static weir_status put_and_fail(probe *p) {
    return p->turns == 1 ? put_numbers(p) : fail_at_once(p);
}

static void finish_that_only_frees_lets_an_error_be_forgotten(void **state) {
    probe *p =
        probe_new_with(*state, put_and_fail, (weir_actor_options){.finish_only_frees = true});
    cut_after_one(p);
    assert_run(*state, WEIR_OK);
    assert_status(p->outcome, WEIR_ESYSTEM);
}

static weir_status put_and_misuse(probe *p) {
    if (p->turns == 1) return put_numbers(p);
    weir_put(p->out, &(char){0});
    return WEIR_OK;
}

static void misuse_is_not_forgotten(void **state) {
    cut_after_one(
        probe_new_with(*state, put_and_misuse, (weir_actor_options){.finish_only_frees = true}));
    assert_run(*state, WEIR_EMISUSE);
}

static void error_that_another_branch_carries_is_not_forgotten(void **state) {
    weir_out *branches[2];
    weir_broadcast(failing(*state, 5), branches, 2, NULL);
    test_collect(weir_take_first(late(branches[0]), 3, NULL));
    test_sink *sink = test_collect(delayed(branches[1], WEIR_SECOND));
    assert_run(*state, WEIR_EINVAL);
    assert_int_equal(sink->count, 5);
}

static test_sink *collect_zip(weir_graph *g, weir_out *lower, weir_out *higher) {
    return test_collect(weir_zip(g, (weir_out *[]){lower, higher}, 2, INT, first_of, NULL, NULL));
}

static void zip_meets_a_lower_end_before_a_higher_error(void **state) {
    weir_out *lower = test_source(*state, INT, 0, WEIR_DONE);
    collect_zip(*state, late(lower), failing(*state, 0));
    assert_run(*state, WEIR_OK);
}

static void zip_meets_a_lower_error_before_a_higher_end(void **state) {
    probe *lower = producer_new(*state, fail_at_once);
    weir_timer_after(weir_timer_new(lower->actor), WEIR_MS);
    collect_zip(*state, lower->out, test_source(*state, INT, 0, WEIR_DONE));
    assert_run(*state, WEIR_ESYSTEM);
}

static void zip_waits_a_second_for_a_silent_lower_input(void **state) {
    collect_zip(*state, silence(*state), test_source(*state, INT, 0, WEIR_DONE));
    assert_run(*state, WEIR_OK);
    assert_in_range(now(*state), WEIR_SECOND, 2 * WEIR_SECOND);
}

static weir_out *through_queue(weir_graph *g, weir_out *stream) {
    queue q = queue_of(INT, 0);
    weir_link_sender(stream, q.sender);
    return weir_from_queue(g, q.receiver, NULL);
}

static void error_in_the_graphs_own_queue_can_be_forgotten(void **state) {
    test_sink *sink =
        test_collect(weir_take_first(late(through_queue(*state, failing(*state, 5))), 3, NULL));
    assert_run(*state, WEIR_OK);
    assert_int_equal(sink->count, 3);
}

static void error_in_the_graphs_own_queue_can_be_caught(void **state) {
    weir_out *stream = through_queue(*state, failing(*state, 5));
    test_sink *sink = test_collect(weir_recover(stream, minus_one, NULL, NULL));
    assert_run(*state, WEIR_OK);
    assert_int_equal(sink->count, 6);
}

/* ---- Every other error is caught or is the result ---- */

static void queue_with_an_outside_receiver_is_a_sink(void **state) {
    queue q = queue_of(INT, 0);
    weir_link_sender(failing(*state, 0), q.sender);
    assert_run(*state, WEIR_EINVAL);
    assert_status(weir_try_receive(q.receiver, &(int){0}), WEIR_EINVAL);
    weir_receiver_close(q.receiver);
}

static void result_lets_its_other_branch_drain_and_cancels_the_rest(void **state) {
    weir_out *branches[2];
    weir_broadcast(failing(*state, 5), branches, 2, NULL);
    test_collect(branches[0]);
    test_sink *slow = test_collect(late(branches[1])), *idle = test_collect(silence(*state));
    assert_run(*state, WEIR_EINVAL);
    assert_int_equal(slow->count, 5);
    assert_status(slow->outcome, WEIR_EINVAL);
    assert_status(idle->outcome, WEIR_CANCELLED);
}

static void error_waits_a_second_behind_a_permit_that_does_not_come(void **state) {
    weir_semaphore *permits = weir_semaphore_new(0, NULL);
    queue q = queue_of(INT, 0);
    probe *relay = relay_of(failing(*state, 1), 0);
    weir_permit_new(relay->actor, permits, 1);
    weir_semaphore_free(permits);
    weir_link_sender(relay->out, q.sender);
    assert_ok(weir_graph_start(*state));
    assert_status(weir_graph_wait(*state, WEIR_SECOND / 2), WEIR_ETIMEOUT);
    assert_status(weir_graph_wait(*state, 3 * WEIR_SECOND), WEIR_EINVAL);
    assert_status(weir_try_receive(q.receiver, &(int){0}), WEIR_EINVAL);
    weir_receiver_close(q.receiver);
}

static void error_waits_behind_any_other_outside_wait(void **state) {
    test_sink *sink = test_collect(delayed(failing(*state, 5), 3600 * WEIR_SECOND));
    assert_run(*state, WEIR_EINVAL);
    assert_int_equal(sink->count, 5);
}

static void commit_that_fails_after_a_cut_is_the_result(void **state) {
    weir_out *stream = test_source(*state, INT, -1, WEIR_DONE);
    stream = weir_map(stream, INT, copy, NULL, OPTIONS(.finish = refuse_commit));
    test_collect(weir_take_first(stream, 3, NULL));
    assert_run(*state, WEIR_EFAIL);
    assert_contains(weir_graph_message(*state), "commit refused");
}

static void failed_commit_does_not_wait_for_ever_for_another_error(void **state) {
    probe *broken =
        probe_new_with(*state, fail_at_once, (weir_actor_options){.finish_only_frees = true});
    weir_out *streams[] = {silence(*state), weir_out_new(broken->actor, INT)};
    test_collect(weir_concat(*state, streams, 2, NULL));
    weir_out *stream = test_source(*state, INT, -1, WEIR_DONE);
    stream = weir_map(stream, INT, copy, NULL, OPTIONS(.finish = refuse_commit));
    test_collect(weir_take_first(late(stream), 3, NULL));
    assert_ok(weir_graph_start(*state));
    assert_status(weir_graph_wait(*state, PATIENCE), WEIR_EFAIL);
}

static void finish_that_returns_its_outcome_has_not_failed(void **state) {
    weir_out *stream = test_source(*state, INT, -1, WEIR_DONE);
    stream = weir_map(stream, INT, copy, NULL, OPTIONS(.finish = pass_outcome));
    test_collect(weir_take_first(stream, 3, NULL));
    assert_run(*state, WEIR_OK);
}

static void stream_that_the_result_has_broken_off_cannot_be_recovered(void **state) {
    probe *broken = producer_new(*state, put_and_fail);
    weir_out *streams[] = {silence(*state), weir_take_first(late(broken->out), 1, NULL)};
    weir_out *stream = weir_concat(*state, streams, 2, NULL);
    test_sink *sink = test_collect(weir_recover(stream, minus_one, NULL, NULL));
    assert_run(*state, WEIR_ESYSTEM);
    assert_int_equal(sink->count, 0);
    assert_status(sink->outcome, WEIR_ESYSTEM);
}

/* ---- An actor that is no longer wanted ---- */

static weir_status count_failure(void *context, void *failure) {
    ((test_sink *)context)->count++;
    weir_bundle_drop(failure);
    return WEIR_OK;
}

static weir_status note_outcome(void *context, weir_status outcome) {
    return ((test_sink *)context)->outcome = outcome;
}

static test_sink *collect_failures(weir_graph *g, weir_out *failures) {
    test_sink *sink = weir_graph_alloc(g, sizeof *sink);
    assert_non_null(sink);
    weir_for_each(failures, count_failure, sink, OPTIONS(.finish = note_outcome));
    return sink;
}

static void dead_letters_end_cleanly_after_a_cut(void **state) {
    test_sink stage = {0};
    weir_out *failures, *stream = test_source(*state, INT, -1, WEIR_DONE);
    stream = weir_map(stream, INT, copy_even, &stage,
                      OPTIONS(.divert = &failures, .finish = note_outcome));
    test_collect(weir_take_first(stream, 10, NULL));
    test_sink *dead = collect_failures(*state, failures);
    assert_run(*state, WEIR_OK);
    assert_status(stage.outcome, WEIR_CANCELLED);
    assert_true(dead->count >= 9);
    assert_ok(dead->outcome);
}

static weir_status fail_in_third_turn(probe *p) {
    return p->turns == 3 ? fail_at_once(p) : forward(p);
}

static void dead_letters_do_not_end_cleanly_while_an_error_is_on_its_way(void **state) {
    weir_out *failures, *stream = test_source(*state, INT, -1, WEIR_DONE);
    probe *relay =
        relay_of(weir_map(stream, INT, copy_even, NULL, OPTIONS(.divert = &failures)), 0);
    relay->turn = fail_in_third_turn;
    test_collect(delayed(relay->out, 10 * WEIR_SECOND));
    test_sink *dead = collect_failures(*state, failures);
    assert_run(*state, WEIR_ESYSTEM);
    assert_status(dead->outcome, WEIR_CANCELLED);
}

static weir_status unwrap(void *context, void *failure, void *result) {
    return copy(context, weir_bundle_items(failure), result);
}

static void dead_letters_do_not_wait_for_an_error_that_waits_for_them(void **state) {
    weir_out *failures, *stream = test_source(*state, INT, -1, WEIR_DONE);
    probe *relay =
        relay_of(weir_map(stream, INT, copy_even, NULL, OPTIONS(.divert = &failures)), 1);
    relay->turn = fail_in_third_turn;
    weir_out *streams[] = {weir_map(failures, INT, unwrap, NULL, NULL), relay->out};
    stream = weir_recover(weir_concat(*state, streams, 2, NULL), minus_one, NULL, NULL);
    /* With its timer, the graph never stalls. */
    test_sink *sink = test_collect(weir_timeout(stream, 3600 * WEIR_SECOND, NULL));
    assert_ok(weir_graph_start(*state));
    assert_ok(weir_graph_wait(*state, now(*state) + PATIENCE));
    assert_int_equal(sink->first[sink->count - 1], -1);
}

static void a_tap_does_not_wait_for_such_an_error_though_another_tap_has_gone(void **state) {
    probe *tapped = relay_of(test_source(*state, INT, -1, WEIR_DONE), 0);
    weir_out *taps[] = {weir_out_new(tapped->actor, INT), weir_out_new(tapped->actor, INT)};
    for (size_t i = 0; i < COUNT_OF(taps); i++) weir_port_set_background(taps[i]);
    test_collect(weir_take_first(taps[0], 0, NULL));
    probe *relay = relay_of(tapped->out, 1);
    relay->turn = fail_in_third_turn;
    weir_out *streams[] = {taps[1], relay->out};
    weir_out *stream = weir_recover(weir_concat(*state, streams, 2, NULL), minus_one, NULL, NULL);
    test_sink *sink = test_collect(weir_timeout(stream, 3600 * WEIR_SECOND, NULL));
    assert_ok(weir_graph_start(*state));
    assert_ok(weir_graph_wait(*state, now(*state) + PATIENCE));
    assert_int_equal(sink->first[sink->count - 1], -1);
}

static weir_status track_unless_one(void *context, void *item, void *result) {
    if (*(int *)item == 1) return weir_fail(WEIR_EINVAL, "one");
    *(tracked *)result = tracked_make(*(int *)item);
    return WEIR_OK;
}

static weir_status store_unless_two(void *context, void *item) {
    if (*((tracked *)item)->value == 2) return weir_fail(WEIR_EINVAL, "two");
    tracked_take(*(tracked *)item);
    return WEIR_OK;
}

/* Adds up the items that failed. */
static weir_status add_failure(void *total, void *item) {
    weir_bundle *bundle = item;
    void *failed = weir_bundle_items(bundle);
    *(int *)total += bundle->type.drop ? 10 * tracked_take(*(tracked *)failed) : *(int *)failed;
    return WEIR_OK;
}

static void failures_of_different_item_types_go_to_one_sink(void **state) {
    weir_out *failures[2], *stream = test_source(*state, INT, 5, WEIR_DONE);
    stream = weir_map(stream, &tracked_type, track_unless_one, NULL, OPTIONS(.divert = failures));
    weir_for_each(stream, store_unless_two, NULL, OPTIONS(.divert = failures + 1));
    int total = 0;
    weir_for_each(weir_merge(*state, failures, 2, NULL), add_failure, &total, NULL);
    assert_run(*state, WEIR_OK);
    assert_int_equal(total, 21);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        BOTH_TEST(error_past_the_wanted_items_is_forgotten),
        SIM_TEST(error_that_a_finish_was_told_of_is_not_forgotten),
        BOTH_TEST(error_that_a_finish_was_told_of_can_be_caught),
        SIM_TEST(failed_init_is_forgotten_since_its_finish_is_not_told),
        SIM_TEST(finish_that_only_frees_lets_an_error_be_forgotten),
        SIM_TEST(misuse_is_not_forgotten),
        SIM_TEST(error_that_another_branch_carries_is_not_forgotten),
        SIM_TEST(zip_meets_a_lower_end_before_a_higher_error),
        SIM_TEST(zip_meets_a_lower_error_before_a_higher_end),
        SIM_TEST(zip_waits_a_second_for_a_silent_lower_input),
        SIM_TEST(error_in_the_graphs_own_queue_can_be_forgotten),
        BOTH_TEST(error_in_the_graphs_own_queue_can_be_caught),
        BOTH_TEST(queue_with_an_outside_receiver_is_a_sink),
        SIM_TEST(result_lets_its_other_branch_drain_and_cancels_the_rest),
        SIM_TEST(error_waits_a_second_behind_a_permit_that_does_not_come),
        SIM_TEST(error_waits_behind_any_other_outside_wait),
        BOTH_TEST(commit_that_fails_after_a_cut_is_the_result),
        SIM_TEST(failed_commit_does_not_wait_for_ever_for_another_error),
        BOTH_TEST(finish_that_returns_its_outcome_has_not_failed),
        SIM_TEST(stream_that_the_result_has_broken_off_cannot_be_recovered),
        BOTH_TEST(dead_letters_end_cleanly_after_a_cut),
        SIM_TEST(dead_letters_do_not_end_cleanly_while_an_error_is_on_its_way),
        SIM_TEST(dead_letters_do_not_wait_for_an_error_that_waits_for_them),
        SIM_TEST(a_tap_does_not_wait_for_such_an_error_though_another_tap_has_gone),
        BOTH_TEST(failures_of_different_item_types_go_to_one_sink),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
