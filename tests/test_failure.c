/* How an error travels, and who can catch it. */
#include "probe.h"

static void error_travels_behind_the_data(void **state) {
    probe *relay = relay_of(test_source(*state, INT, 100, WEIR_EINVAL), 200);
    test_sink *sink = test_sink_new(*state, INT);
    weir_link(relay->out, sink->in, 1);
    assert_run(*state, WEIR_EINVAL);
    assert_int_equal(sink->count, 100);
    assert_int_equal(relay->turns, 100);
    assert_status(relay->outcome, WEIR_EINVAL);
    assert_string_equal(relay->error.message, "actor \"source\": source broke");
    assert_status(sink->outcome, WEIR_EINVAL);
    assert_ok(sink->ending);
    assert_string_equal(weir_graph_error(*state)->actor, "source");
}

static void result_has_the_actor_and_the_errno(void **state) {
    probe_new(*state, "store", fail_at_once);
    assert_run(*state, WEIR_ESYSTEM);
    const weir_error *error = weir_graph_error(*state);
    assert_int_equal(error->errnum, ENOSPC);
    assert_string_equal(error->actor, "store");
    assert_string_equal(error->message, "actor \"store\": write: No space left on device");
    assert_string_equal(weir_last_error()->message, error->message);
}

static weir_status return_context(probe *p) { return *(weir_status *)p->context; }

static void bare_status_becomes_an_error_of_its_actor(void **state) {
    weir_status cases[][2] = {
        {WEIR_ELIMIT, WEIR_ELIMIT}, {WEIR_ETIMEOUT, WEIR_EEXPIRED}, {WEIR_EAGAIN, WEIR_EFAIL}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        weir_graph *g = sibling_of(*state);
        probe_new(g, "terse", return_context)->context = &cases[i][0];
        assert_run(g, cases[i][1]);
        assert_contains(weir_graph_message(g), "actor \"terse\": ");
        weir_graph_free(g);
    }
}

static void actors_that_the_error_will_not_reach_are_cancelled(void **state) {
    test_sink *bystander = test_collect(test_source(*state, &tracked_type, -1, WEIR_DONE));
    probe *producer = producer_new(*state, put_numbers);
    consumer_of(producer->out, 1, fail_at_once);
    assert_run(*state, WEIR_ESYSTEM);
    assert_status(bystander->outcome, WEIR_CANCELLED);
    assert_status(producer->outcome, WEIR_CANCELLED);
}

static void error_reaches_every_output(void **state) {
    probe *p = producer_new(*state, fail_at_once);
    test_sink *left = test_collect(p->out);
    test_sink *right = test_collect(weir_out_new(p->actor, INT));
    assert_run(*state, WEIR_ESYSTEM);
    assert_status(left->outcome, WEIR_ESYSTEM);
    assert_status(right->outcome, WEIR_ESYSTEM);
}

static void error_reaches_an_actor_that_waits_on_another_port(void **state) {
    probe *p = consumer_of(silence(*state), 1, do_nothing);
    weir_in_from(p->actor, test_source(*state, INT, 0, WEIR_EINVAL), 1);
    assert_run(*state, WEIR_EINVAL);
    assert_int_equal(p->turns, 0);
}

static void error_that_a_cancel_keeps_from_arriving_is_the_result(void **state) {
    probe *p = stalled(consumer_of(test_source(*state, INT, 3, WEIR_EINVAL), 8, do_nothing));
    start_and_settle(*state);
    assert_running(*state);
    weir_graph_cancel(*state);
    assert_result(*state, WEIR_EINVAL);
    assert_int_equal(p->turns, 0);
}

static weir_status put_one_and_fail(probe *p) {
    put_numbers(p);
    return fail_at_once(p);
}

static void error_that_a_finish_was_told_of_outlasts_its_consumer(void **state) {
    test_collect(producer_new(*state, put_one_and_fail)->out)->limit = 1;
    assert_run(*state, WEIR_ESYSTEM);
}

static void error_is_forgotten_on_an_input_that_stays_off(void **state) {
    probe *p = consumer_of(test_source(*state, INT, 0, WEIR_EINVAL), 1, end_at_once);
    weir_port_switch(p->in, false);
    weir_timer_after(weir_timer_new(p->actor), WEIR_SECOND);
    assert_ok(weir_graph_run(*state));
}

static void result_is_the_first_error_to_reach_a_sink(void **state) {
    weir_graph *g = *state;
    probe *late = probe_new(g, "late", return_context);
    late->context = &(weir_status){WEIR_ELIMIT};
    weir_timer_after(weir_timer_new(late->actor), 2 * WEIR_SECOND);
    probe *early = producer_new(g, put_one_and_fail);
    weir_timer_after(weir_timer_new(early->actor), WEIR_SECOND);
    weir_in_from(late->actor, early->out, 1);
    assert_run(g, WEIR_ELIMIT);
}

static void failure_outranks_a_stop(void **state) {
    probe *p = consumer_of(silence(*state), 1, fail_at_once);
    weir_graph_stop(*state);
    assert_run(*state, WEIR_ESYSTEM);
    assert_int_equal(p->turns, 1);
}

static void failing_background_actor_fails_the_graph(void **state) {
    test_collect(silence(*state));
    probe_new_with(*state, fail_at_once, (weir_actor_options){.background = true});
    assert_run(*state, WEIR_ESYSTEM);
}

static weir_status recover(probe *p) {
    int value = -1;
    if (!weir_take(p->in, &value)) {
        note(p, weir_in_status(p->in));
        p->context = (void *)weir_in_catch(p->in);
        note(p, weir_in_status(p->in));
        note(p, weir_in_catch(p->in) == NULL);
    }
    weir_put(p->out, &value);
    return value < 0 ? WEIR_DONE : WEIR_OK;
}

static probe *catcher_of(weir_out *from, probe_turn *turn) {
    probe *p = relay_of(from, 4);
    p->turn = turn;
    weir_in_set_sees_errors(p->in);
    return p;
}

static void caught_error_does_not_fail_the_graph(void **state) {
    probe *relay = relay_of(test_source(*state, INT, 3, WEIR_EINVAL), 1);
    probe *p = catcher_of(relay->out, recover);
    test_sink *sink = test_collect(p->out);
    test_sink *bystander = test_collect(test_source(*state, INT, 20000, WEIR_DONE));
    assert_run(*state, WEIR_OK);
    assert_status(relay->outcome, WEIR_EINVAL);
    assert_notes(p, WEIR_EINVAL, WEIR_DONE, true);
    assert_string_equal(((const weir_error *)p->context)->actor, "source");
    assert_int_equal(sink->count, 4);
    assert_ok(sink->outcome);
    assert_int_equal(bystander->count, 20000);
}

static void error_caught_on_one_branch_still_fails_the_other(void **state) {
    probe *p = producer_new(*state, fail_at_once);
    test_collect(catcher_of(p->out, recover)->out);
    test_collect(weir_out_new(p->actor, INT));
    assert_run(*state, WEIR_ESYSTEM);
}

static void error_mistaken_for_a_clean_end_still_fails(void **state) {
    test_sink *sink =
        test_collect(catcher_of(test_source(*state, INT, 3, WEIR_EINVAL), forward)->out);
    assert_run(*state, WEIR_EINVAL);
    assert_int_equal(sink->count, 3);
    assert_status(sink->outcome, WEIR_EINVAL);
}

static weir_status flush_two_first(probe *p) { return p->turns <= 2 ? put_numbers(p) : WEIR_OK; }

static void actor_can_hand_on_what_it_holds_before_the_error(void **state) {
    probe *p = catcher_of(test_source(*state, INT, 0, WEIR_EINVAL), flush_two_first);
    test_sink *sink = test_collect(p->out);
    assert_run(*state, WEIR_EINVAL);
    assert_int_equal(p->turns, 3);
    assert_int_equal(sink->count, 2);
    assert_status(sink->outcome, WEIR_EINVAL);
}

static weir_status rethrow(probe *p) { return weir_fail_with(weir_in_catch(p->in)); }

static void caught_error_can_be_passed_on_unchanged(void **state) {
    test_collect(catcher_of(test_source(*state, INT, 0, WEIR_EINVAL), rethrow)->out);
    assert_run(*state, WEIR_EINVAL);
    assert_string_equal(weir_graph_message(*state), "actor \"source\": source broke");
}

static weir_status fail_on_the_tenth(probe *p) {
    return p->turns == 10 ? fail_at_once(p) : forward(p);
}

static void error_in_a_cycle_ends_it(void **state) {
    probe *head = producer_new(*state, fail_on_the_tenth);
    head->in = weir_in_from(head->actor, relay_of(head->out, 2)->out, 2);
    weir_preload(head->out, &(int){0});
    assert_run(*state, WEIR_ESYSTEM);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        BOTH_TEST(error_travels_behind_the_data),
        BOTH_TEST(result_has_the_actor_and_the_errno),
        BOTH_TEST(bare_status_becomes_an_error_of_its_actor),
        BOTH_TEST(actors_that_the_error_will_not_reach_are_cancelled),
        BOTH_TEST(error_reaches_every_output),
        BOTH_TEST(error_reaches_an_actor_that_waits_on_another_port),
        SIM_TEST(error_that_a_cancel_keeps_from_arriving_is_the_result),
        BOTH_TEST(error_that_a_finish_was_told_of_outlasts_its_consumer),
        SIM_TEST(error_is_forgotten_on_an_input_that_stays_off),
        SIM_TEST(result_is_the_first_error_to_reach_a_sink),
        BOTH_TEST(failure_outranks_a_stop),
        BOTH_TEST(failing_background_actor_fails_the_graph),
        BOTH_TEST(caught_error_does_not_fail_the_graph),
        BOTH_TEST(error_caught_on_one_branch_still_fails_the_other),
        BOTH_TEST(error_mistaken_for_a_clean_end_still_fails),
        BOTH_TEST(actor_can_hand_on_what_it_holds_before_the_error),
        BOTH_TEST(caught_error_can_be_passed_on_unchanged),
        BOTH_TEST(error_in_a_cycle_ends_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
