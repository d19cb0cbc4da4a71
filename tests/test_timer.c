/* Timers, mostly in virtual time. */
#include "probe.h"

static probe *clock_new(weir_graph *g, probe_turn *turn) {
    probe *p = probe_new(g, "clock", turn);
    p->port = weir_timer_new(p->actor);
    return p;
}

static weir_status note_time(probe *p) {
    note(p, weir_now());
    return WEIR_OK;
}

static void delay_and_deadline_are_due_once(void **state) {
    probe *delay = clock_new(*state, note_time);
    probe *deadline = clock_new(*state, note_time);
    stalled(probe_new(*state, "idle", do_nothing));
    weir_timer_after(delay->port, 5 * WEIR_SECOND);
    weir_timer_at(deadline->port, 3 * WEIR_SECOND + 1);
    start_and_settle(*state);
    assert_notes(delay, 5 * WEIR_SECOND);
    assert_notes(deadline, 3 * WEIR_SECOND + 1);
}

static weir_status note_time_and_end(probe *p) {
    note_time(p);
    return WEIR_DONE;
}

static void timer_is_never_early(void **state) {
    weir_time start = weir_runtime_now(weir_graph_runtime(*state));
    probe *clocks[20];
    for (int i = 0; i < 20; i++) {
        clocks[i] = clock_new(*state, note_time_and_end);
        weir_timer_at(clocks[i]->port, start + 700 * WEIR_US * i);
    }
    assert_run(*state, WEIR_OK);
    for (int i = 0; i < 20; i++) assert_true(clocks[i]->notes[0] >= start + 700 * WEIR_US * i);
}

static void time_that_has_passed_is_due_at_once(void **state) {
    weir_timer_at(clock_new(*state, end_at_once)->port, INT64_MIN);
    weir_timer_after(clock_new(*state, end_at_once)->port, -WEIR_SECOND);
    weir_timer_after(clock_new(*state, end_at_once)->port, 0);
    assert_run(*state, WEIR_OK);
}

static void unset_timer_is_never_due(void **state) {
    probe *clocks[4];
    for (size_t i = 0; i < 4; i++) clocks[i] = clock_new(*state, end_at_once);
    stalled(probe_new(*state, "idle", do_nothing));
    assert_ok(weir_runtime_step(weir_graph_runtime(*state), WEIR_SECOND));
    weir_timer_every(clocks[1]->port, 1);
    weir_timer_at(clocks[1]->port, WEIR_NEVER);
    weir_timer_after(clocks[2]->port, WEIR_NEVER);
    weir_timer_every(clocks[3]->port, WEIR_NEVER);
    start_and_settle(*state);
    for (size_t i = 0; i < 4; i++) assert_int_equal(clocks[i]->turns, 0);
}

static weir_status renew_for_a_minute(probe *p) {
    note_time(p);
    weir_timer_after(p->port, 60 * WEIR_SECOND);
    return WEIR_OK;
}

static void long_timeout_that_is_renewed_is_not_early_and_hardly_late(void **state) {
    static const weir_port_kind flag = {.name = "flag"};
    weir_runtime *runtime = weir_runtime_new(&(weir_runtime_options){.kind = WEIR_DRIVEN});
    weir_graph *g = weir_graph_new(&(weir_graph_options){.runtime = runtime});
    probe *p = clock_new(g, renew_for_a_minute);
    p->group = weir_group_new(p->actor, WEIR_FAIR);
    weir_group_add(p->group, p->port);
    weir_group_add(p->group, p->port2 = weir_port_new(p->actor, &flag, NULL));
    weir_timer_after(p->port, 3600 * WEIR_SECOND);
    start_and_settle(g);
    weir_port_wake(p->port2);
    settle(g);
    assert_int_equal(p->turns, 1);
    weir_time left = weir_runtime_timeout(runtime) * WEIR_MS;
    assert_in_range(left, p->notes[0] + 60 * WEIR_SECOND - weir_now(), 60020 * WEIR_MS);
    weir_graph_free(g);
    assert_ok(weir_runtime_free(runtime));
}

/* Pushes a timeout back with each item, and notes when it finally comes. */
static weir_status watch(probe *p) {
    if (weir_group_pick(p->group) == 1) return note_time_and_end(p);
    int value;
    if (weir_take(p->in, &value)) {
        weir_timer_after(p->port, 15 * WEIR_SECOND);
    } else {
        weir_port_switch(p->in, false);
    }
    return WEIR_OK;
}

static weir_status put_three(probe *p) {
    put_numbers(p);
    return end_in_third_turn(p);
}

static void setting_replaces_what_was_set(void **state) {
    probe *beat = clock_new(*state, put_three);
    weir_timer_every(beat->port, 10 * WEIR_SECOND);
    probe *p = clock_new(*state, watch);
    weir_timer_every(p->port, 12 * WEIR_SECOND);
    p->in = weir_in_from(p->actor, beat->out = weir_out_new(beat->actor, INT), 1);
    p->group = weir_group_new(p->actor, WEIR_FAIR);
    weir_group_add(p->group, p->in);
    weir_group_add(p->group, p->port);
    assert_run(*state, WEIR_OK);
    assert_notes(p, 45 * WEIR_SECOND);
}

static weir_status tick_and_put(probe *p) {
    note(p, weir_now() / WEIR_MS);
    note(p, (int64_t)weir_timer_ticks(p->port));
    return put_three(p);
}

static weir_status wake_up_and_take(probe *p) {
    weir_port_switch(p->port, false);
    return note_items(p);
}

static void ticks_behind_a_full_output_merge_and_do_not_drift(void **state) {
    probe *p = clock_new(*state, tick_and_put);
    weir_timer_every(p->port, 10 * WEIR_MS);
    probe *sleeper = clock_new(*state, wake_up_and_take);
    weir_timer_at(sleeper->port, 55 * WEIR_MS);
    sleeper->in = weir_in_from(sleeper->actor, p->out = weir_out_new(p->actor, INT), 1);
    assert_run(*state, WEIR_OK);
    assert_notes(p, 10, 1, 55, 4, 60, 1);
}

static weir_status count_ticks(probe *p) {
    p->notes[0] += (int64_t)weir_timer_ticks(p->port);
    p->notes[1] = weir_now();
    return p->notes[0] >= 20 ? WEIR_DONE : WEIR_OK;
}

static void period_makes_no_more_ticks_than_time_has_passed(void **state) {
    weir_time start = weir_runtime_now(weir_graph_runtime(*state));
    probe *p = clock_new(*state, count_ticks);
    weir_timer_every(p->port, 500 * WEIR_US);
    assert_run(*state, WEIR_OK);
    assert_in_range(p->notes[0], 20, (p->notes[1] - start) / (500 * WEIR_US));
}

static weir_status note_ticks_and_switch_on(probe *p) {
    note(p, (int64_t)weir_timer_ticks(p->port));
    weir_port_switch(p->port, true);
    weir_port_switch(p->port2, false);
    return p->turns == 2 ? WEIR_DONE : WEIR_OK;
}

static void timer_that_is_off_keeps_its_expiry(void **state) {
    probe *p = clock_new(*state, note_ticks_and_switch_on);
    weir_timer_after(p->port, WEIR_SECOND);
    weir_port_switch(p->port, false);
    weir_timer_after(p->port2 = weir_timer_new(p->actor), 2 * WEIR_SECOND);
    assert_run(*state, WEIR_OK);
    assert_notes(p, 0, 1);
}

static void period_must_be_positive(void **state) {
    weir_timer_every(clock_new(*state, end_at_once)->port, 0);
    assert_run(*state, WEIR_EINVAL);
    assert_contains(weir_graph_message(*state), "clock");
}

enum { MANY = 100000 };

typedef struct alarms {
    weir_port *timers[MANY];
    weir_time due[MANY];
} alarms;

/* The first turn unsets every other timer; the rest must come at their times. */
static weir_status check_alarm(probe *p) {
    alarms *a = p->context;
    int member = weir_group_pick(p->group);
    if (p->turns == 1) {
        for (size_t i = 1; i < MANY; i += 2) weir_timer_at(a->timers[i], WEIR_NEVER);
    }
    if (member < 0 || member % 2 || a->due[member] != weir_now()) return WEIR_EFAIL;
    a->due[member] = -1;
    return p->turns == MANY / 2 ? WEIR_DONE : WEIR_OK;
}

static void hundred_thousand_timers_are_set_unset_and_due_on_time(void **state) {
    probe *p = probe_new(*state, "alarms", check_alarm);
    alarms *a = p->context = weir_graph_alloc(*state, sizeof *a);
    p->group = weir_group_new(p->actor, WEIR_FAIR);
    uint64_t random = test_seed();
    for (size_t i = 0; i < MANY; i++) {
        a->due[i] = i == 0 ? 1 : 2 + (weir_time)(test_random(&random) % (3600 * WEIR_SECOND));
        weir_timer_at(a->timers[i] = weir_timer_new(p->actor), a->due[i]);
        weir_group_add(p->group, a->timers[i]);
    }
    assert_run(*state, WEIR_OK);
}

static weir_status end_now(weir_actor *self, void *state) { return WEIR_DONE; }

static weir_status cancel_the_graph(probe *p) {
    weir_graph_cancel(weir_actor_graph(p->actor));
    return WEIR_OK;
}

static void cancel_does_not_wait_for_hundred_thousand_timers(void **state) {
    for (int i = 0; i < MANY; i++) {
        weir_port *timer = weir_timer_new(weir_actor_new(*state, "alarm", end_now, NULL));
        weir_timer_after(timer, (3600 + i) * WEIR_SECOND);
    }
    weir_timer_after(clock_new(*state, cancel_the_graph)->port, 50 * WEIR_MS);
    assert_run(*state, WEIR_CANCELLED);
}

static weir_status pause_for_one_turn(probe *p) {
    weir_port_switch(p->port, p->turns != 1);
    return WEIR_OK;
}

static void turn_that_switches_its_timer_off_still_uses_up_the_expiry(void **state) {
    probe *p = clock_new(*state, pause_for_one_turn);
    stalled(probe_new(*state, "idle", do_nothing));
    weir_timer_after(p->port, WEIR_SECOND);
    start_and_settle(*state);
    assert_int_equal(p->turns, 2);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SIM_TEST(delay_and_deadline_are_due_once),
        BOTH_TEST(timer_is_never_early),
        BOTH_TEST(time_that_has_passed_is_due_at_once),
        SIM_TEST(unset_timer_is_never_due),
        cmocka_unit_test(long_timeout_that_is_renewed_is_not_early_and_hardly_late),
        SIM_TEST(setting_replaces_what_was_set),
        SIM_TEST(ticks_behind_a_full_output_merge_and_do_not_drift),
        BOTH_TEST(period_makes_no_more_ticks_than_time_has_passed),
        SIM_TEST(timer_that_is_off_keeps_its_expiry),
        SIM_TEST(period_must_be_positive),
        SIM_TEST(hundred_thousand_timers_are_set_unset_and_due_on_time),
        BOTH_TEST(cancel_does_not_wait_for_hundred_thousand_timers),
        SIM_TEST(turn_that_switches_its_timer_off_still_uses_up_the_expiry),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
