/* Turns, finish callbacks, and what all ports share. */
#include "probe.h"

static void handles_lead_to_their_owners(void **state) {
    weir_graph *g = *state;
    char name[] = "parse";
    probe *p = probe_new(g, name, end_at_once);
    name[0] = 'x';
    assert_string_equal(weir_actor_name(p->actor), "parse");
    assert_string_equal(weir_actor_name(probe_new(g, NULL, end_at_once)->actor), "actor");
    assert_ptr_equal(weir_actor_graph(p->actor), g);
    assert_ptr_equal(weir_port_actor(weir_timer_new(p->actor)), p->actor);
    assert_ptr_equal(weir_port_actor(weir_in_new(p->actor, INT)), p->actor);
}

static weir_status end_after_100(probe *p) { return p->turns == 100 ? WEIR_DONE : WEIR_OK; }

static void actor_without_ports_runs_until_it_ends(void **state) {
    probe *p = probe_new(*state, "probe", end_after_100);
    assert_run(*state, WEIR_OK);
    assert_int_equal(p->turns, 100);
    assert_int_equal(p->finishes, 1);
    assert_ok(p->outcome);
}

static weir_status add_pair(probe *p) {
    int a;
    int b;
    if (!weir_take(p->in, &a) || !weir_take(p->in2, &b)) return WEIR_DONE;
    weir_put(p->out, &(int){a + b});
    return WEIR_OK;
}

static void turn_waits_for_all_its_ports(void **state) {
    weir_graph *g = *state;
    probe *p = producer_new(g, add_pair);
    p->in = weir_in_from(p->actor, test_source(g, INT, 5000, WEIR_DONE), 7);
    p->in2 = weir_in_from(p->actor, test_source(g, INT, 5000, WEIR_DONE), 1);
    test_sink *sink = test_sink_new(g, INT);
    weir_link(p->out, sink->in, 3);
    assert_run(g, WEIR_OK);
    assert_int_equal(p->turns, 5001);
    assert_int_equal(sink->sum, 5000L * 4999);
}

static weir_status second_act(weir_actor *self, void *state) {
    note(state, 2);
    return WEIR_DONE;
}

static weir_status first_act(probe *p) {
    note(p, 1);
    if (p->turns == 3) weir_actor_become(p->actor, second_act);
    return WEIR_OK;
}

static void become_changes_the_very_next_turn(void **state) {
    probe *p = probe_new(*state, "probe", first_act);
    assert_run(*state, WEIR_OK);
    assert_notes(p, 1, 1, 1, 2);
}

static weir_status concatenate(probe *p) {
    int value;
    if (weir_take(p->in, &value)) {
        note(p, value);
        return WEIR_OK;
    }
    if (p->in == p->in2) return WEIR_DONE;
    weir_port_switch(p->in, false);
    weir_port_switch(p->in = p->in2, true);
    return WEIR_OK;
}

static void switching_ports_makes_a_state_machine(void **state) {
    probe *p = consumer_of(test_source(*state, INT, 3, WEIR_DONE), 1, concatenate);
    p->in2 = weir_in_from(p->actor, test_source(*state, INT, 2, WEIR_DONE), 1);
    weir_port_switch(p->in2, false);
    assert_run(*state, WEIR_OK);
    assert_notes(p, 0, 1, 2, 0, 1);
}

/* A state machine that reads a number, waits a millisecond, and writes it. */
typedef struct delay {
    weir_in *in;
    weir_port *timer;
    weir_out *out;
    int number;
} delay;

static weir_turn_fn reading, pausing, writing;

static weir_status reading(weir_actor *self, void *state) {
    delay *d = state;
    if (!weir_take(d->in, &d->number)) return WEIR_DONE;
    weir_timer_after(d->timer, WEIR_MS);
    weir_actor_await(self, pausing, d->timer);
    return WEIR_OK;
}

static weir_status pausing(weir_actor *self, void *state) {
    delay *d = state;
    if (weir_timer_ticks(d->timer) != 1) return weir_fail(WEIR_EFAIL, "the timer is not due");
    weir_actor_await(self, writing, d->out);
    return WEIR_OK;
}

static weir_status writing(weir_actor *self, void *state) {
    delay *d = state;
    weir_put(d->out, &d->number);
    weir_actor_await(self, reading, d->in);
    return WEIR_OK;
}

static void await_names_the_next_turn_and_all_that_it_waits_for(void **state) {
    delay d;
    weir_actor *actor = weir_actor_new(*state, "delay", writing, &d);
    d.in = weir_in_from(actor, test_source(*state, INT, 5, WEIR_DONE), 1);
    d.timer = weir_timer_new(actor);
    d.out = weir_out_new(actor, INT);
    weir_actor_await(actor, reading, d.in);
    test_sink *sink = test_collect(d.out);
    assert_run(*state, WEIR_OK);
    assert_int_equal(sink->count, 5);
    assert_true(sink->ordered);
}

static weir_status await_both(probe *p) {
    if (p->turns == 1) weir_actor_await(p->actor, probe_run, p->port, p->port2);
    return WEIR_OK;
}

static void await_waits_for_none_or_each_of_several_ports(void **state) {
    probe *p = stalled(probe_new(*state, "probe", await_both));
    p->port = weir_timer_new(p->actor);
    weir_timer_after(p->port, 0);
    weir_actor_await(p->actor, probe_run);
    start_and_settle(*state);
    assert_int_equal(p->turns, 1);
}

static weir_status await_the_group(probe *p) {
    int value;
    weir_actor_await(p->actor, probe_run, p->group);
    if (p->turns == 1) return WEIR_OK;
    if (!weir_take(p->in, &value)) return WEIR_DONE;
    note(p, value);
    return WEIR_OK;
}

static void await_leaves_the_members_of_a_group_on(void **state) {
    probe *p = consumer_of(test_source(*state, INT, 3, WEIR_DONE), 1, await_the_group);
    weir_group_add(p->group = weir_group_new(p->actor, WEIR_FAIR), p->in);
    weir_actor_await(p->actor, probe_run);
    assert_run(*state, WEIR_OK);
    assert_notes(p, 0, 1, 2);
}

static weir_status await_a_stranger(probe *p) {
    weir_actor_await(p->actor, probe_run, p->out);
    return WEIR_OK;
}

static void await_refuses_the_port_of_another_actor(void **state) {
    probe *p = probe_new(*state, "probe", await_a_stranger);
    test_collect(p->out = test_source(*state, INT, -1, WEIR_DONE));
    assert_run(*state, WEIR_EMISUSE);
    assert_contains(weir_graph_message(*state), "a port is another actor's");
}

static weir_status wait_for_more_after_two(probe *p) {
    if (p->turns == 2) weir_port_switch(p->port2, true);
    return WEIR_OK;
}

static void port_switched_on_holds_back_the_very_next_turn(void **state) {
    probe *p = stalled(probe_new(*state, "probe", wait_for_more_after_two));
    weir_port_switch(p->port2, false);
    start_and_settle(*state);
    assert_int_equal(p->turns, 2);
}

static weir_status try_the_side_input(probe *p) {
    int value;
    if (!weir_try_take(p->in, &value)) return WEIR_YIELD;
    note(p, value);
    return value == 2 ? WEIR_DONE : WEIR_OK;
}

static void try_take_works_on_a_port_that_is_off(void **state) {
    probe *p = consumer_of(test_source(*state, INT, -1, WEIR_DONE), 1, try_the_side_input);
    weir_port_switch(p->in, false);
    assert_run(*state, WEIR_OK);
    assert_notes(p, 0, 1, 2);
}

static weir_status watch_for_interruption(probe *p) {
    note(p, weir_actor_interrupted(p->actor));
    if (!linger(p)) return WEIR_EFAIL;
    for (weir_time give_up = weir_after(PATIENCE); weir_now() < give_up; sched_yield()) {
        if (weir_actor_interrupted(p->actor)) break;
    }
    note(p, weir_actor_interrupted(p->actor));
    return WEIR_OK;
}

static void long_turn_can_see_that_it_is_cancelled(void **state) {
    probe *p = probe_new(*state, "probe", watch_for_interruption);
    assert_ok(weir_graph_start(*state));
    assert_true(await(&p->entered));
    weir_graph_cancel(*state);
    sem_post(&p->proceed);
    assert_result(*state, WEIR_CANCELLED);
    assert_notes(p, false, true);
}

static weir_status check_budget(probe *p) {
    size_t wanted = (size_t)p->turns % 100;
    size_t budget = weir_actor_budget(p->actor, wanted);
    if (budget > wanted || (wanted > 0 && budget == 0)) return WEIR_EFAIL;
    return p->turns == 10000 ? WEIR_DONE : WEIR_OK;
}

static void budget_is_between_one_and_what_is_wanted(void **state) {
    probe_new(*state, "probe", check_budget);
    assert_run(*state, WEIR_OK);
}

static weir_status take_slow_steps(probe *p) {
    size_t steps = weir_actor_budget(p->actor, 1000);
    note(p, (int64_t)steps);
    for (weir_time end = weir_after(WEIR_MS); weir_now() < end;) continue;
    return p->turns == 5 ? WEIR_DONE : WEIR_OK;
}

static void budget_for_slow_steps_is_one(void **state) {
    probe *p = probe_new(*state, "probe", take_slow_steps);
    assert_run(*state, WEIR_OK);
    assert_notes(p, 1, 1, 1, 1, 1);
}

static weir_status note_producers_finishes(probe *p) {
    note(p, ((probe *)p->context)->finishes);
    return WEIR_DONE;
}

static void finish_comes_before_the_outputs_end(void **state) {
    probe *producer = producer_new(*state, end_at_once);
    probe *consumer = consumer_of(producer->out, 1, note_producers_finishes);
    consumer->context = producer;
    assert_run(*state, WEIR_OK);
    assert_notes(consumer, 1);
}

static void failing_finish_fails_the_graph_and_the_stream(void **state) {
    probe *p = relay_of(test_source(*state, INT, 10, WEIR_DONE), 4);
    p->verdict = WEIR_EINVAL;
    test_sink *sink = test_collect(p->out);
    assert_run(*state, WEIR_EINVAL);
    assert_string_equal(weir_graph_message(*state), "actor \"relay\": commit refused");
    assert_ok(p->outcome);
    assert_int_equal(sink->count, 10);
    assert_status(sink->outcome, WEIR_EINVAL);
}

static void failing_finish_does_not_hide_an_earlier_error(void **state) {
    probe *p = probe_new(*state, "probe", fail_at_once);
    p->verdict = WEIR_EINVAL;
    assert_run(*state, WEIR_ESYSTEM);
    assert_int_equal(p->error.errnum, ENOSPC);
    assert_int_equal(weir_graph_error(*state)->errnum, ENOSPC);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SIM_TEST(handles_lead_to_their_owners),
        BOTH_TEST(actor_without_ports_runs_until_it_ends),
        BOTH_TEST(turn_waits_for_all_its_ports),
        BOTH_TEST(become_changes_the_very_next_turn),
        BOTH_TEST(switching_ports_makes_a_state_machine),
        BOTH_TEST(await_names_the_next_turn_and_all_that_it_waits_for),
        SIM_TEST(await_waits_for_none_or_each_of_several_ports),
        BOTH_TEST(await_leaves_the_members_of_a_group_on),
        BOTH_TEST(await_refuses_the_port_of_another_actor),
        SIM_TEST(port_switched_on_holds_back_the_very_next_turn),
        BOTH_TEST(try_take_works_on_a_port_that_is_off),
        POOL_TEST(long_turn_can_see_that_it_is_cancelled),
        BOTH_TEST(budget_is_between_one_and_what_is_wanted),
        POOL_TEST(budget_for_slow_steps_is_one),
        BOTH_TEST(finish_comes_before_the_outputs_end),
        BOTH_TEST(failing_finish_fails_the_graph_and_the_stream),
        BOTH_TEST(failing_finish_does_not_hide_an_earlier_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
