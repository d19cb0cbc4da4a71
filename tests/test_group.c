/* Groups. */
#include "probe.h"

/* Notes the member that each item came from, until none is left. `context` is the inputs. */
static weir_status merge(probe *p) {
    int member = weir_group_pick(p->group);
    if (member < 0) return WEIR_DONE;
    weir_in *in = ((weir_in **)p->context)[member];
    int value;
    if (weir_take(in, &value)) {
        note(p, member);
    } else {
        weir_port_switch(in, false);
    }
    return WEIR_OK;
}

static probe *merge_new(weir_graph *g, weir_group_order order, weir_out **outs, size_t count) {
    probe *p = probe_new(g, "merge", merge);
    weir_in **ins = p->context = weir_graph_alloc(g, count * sizeof(weir_in *));
    p->group = weir_group_new(p->actor, order);
    for (size_t i = 0; i < count; i++) {
        ins[i] = weir_in_from(p->actor, outs[i], 16);
        assert_int_equal(weir_group_add(p->group, ins[i]), i);
    }
    return p;
}

/* Merges three inputs that hold three items each from the start. */
static probe *run_full_merge(weir_graph *g, weir_group_order order) {
    weir_out *outs[] = {silence(g), silence(g), silence(g)};
    probe *p = merge_new(g, order, outs, 3);
    for (int i = 0; i < 9; i++) weir_preload(outs[i % 3], &i);
    start_and_settle(g);
    return p;
}

static void fair_group_gives_each_member_its_turn(void **state) {
    probe *p = run_full_merge(*state, WEIR_FAIR);
    assert_int_equal(p->noted, 9);
    for (size_t i = 0; i + 2 < 9; i++) {
        assert_int_equal(1 << p->notes[i] | 1 << p->notes[i + 1] | 1 << p->notes[i + 2], 7);
    }
}

static void priority_group_prefers_the_first_added(void **state) {
    probe *p = run_full_merge(*state, WEIR_PRIORITY);
    assert_notes(p, 0, 0, 0, 1, 1, 1, 2, 2, 2);
}

static void merge_delivers_everything_and_ends_with_its_last_member(void **state) {
    weir_out *outs[100];
    for (int i = 0; i < 100; i++) outs[i] = test_source(*state, INT, i * 3, WEIR_DONE);
    probe *p = merge_new(*state, WEIR_FAIR, outs, 100);
    assert_run(*state, WEIR_OK);
    assert_int_equal(p->noted, 3 * 4950);
}

static weir_status merge_until_the_second_ends(probe *p) {
    weir_in *second = ((weir_in **)p->context)[1];
    return weir_in_status(second) == WEIR_DONE ? WEIR_DONE : merge(p);
}

static void member_that_is_always_full_starves_no_other(void **state) {
    weir_out *outs[] = {test_source(*state, INT, -1, WEIR_DONE),
                        test_source(*state, INT, 500, WEIR_DONE)};
    merge_new(*state, WEIR_FAIR, outs, 2)->turn = merge_until_the_second_ends;
    assert_run(*state, WEIR_OK);
}

static void error_on_one_member_fails_the_actor_behind_its_items(void **state) {
    weir_out *outs[] = {silence(*state), test_source(*state, INT, 3, WEIR_EINVAL)};
    probe *p = merge_new(*state, WEIR_FAIR, outs, 2);
    assert_run(*state, WEIR_EINVAL);
    assert_notes(p, 1, 1, 1);
    assert_status(p->outcome, WEIR_EINVAL);
}

static weir_status pick_and_do_nothing(probe *p) {
    note(p, weir_group_pick(p->group));
    return WEIR_OK;
}

static void ignoring_an_ended_member_fails(void **state) {
    weir_out *outs[] = {silence(*state), test_source(*state, INT, 0, WEIR_DONE)};
    merge_new(*state, WEIR_FAIR, outs, 2)->turn = pick_and_do_nothing;
    assert_run(*state, WEIR_EMISUSE);
}

static void ignoring_an_empty_group_fails(void **state) {
    probe *p = merge_new(*state, WEIR_FAIR, NULL, 0);
    p->turn = pick_and_do_nothing;
    assert_run(*state, WEIR_EMISUSE);
    assert_notes(p, -1);
}

static weir_status deal(probe *p) {
    int value;
    if (!weir_take(p->in, &value)) return WEIR_DONE;
    weir_put(weir_group_pick(p->group) == 0 ? p->out : p->out2, &value);
    return WEIR_OK;
}

static probe *dealer_new(weir_graph *g, probe_turn *turn) {
    probe *p = consumer_of(test_source(g, INT, 1000, WEIR_DONE), 8, turn);
    p->group = weir_group_new(p->actor, WEIR_PRIORITY);
    weir_group_add(p->group, p->out = weir_out_new(p->actor, INT));
    weir_group_add(p->group, p->out2 = weir_out_new(p->actor, INT));
    return p;
}

static void group_of_outputs_passes_a_full_one_by(void **state) {
    probe *p = dealer_new(*state, deal);
    stalled(consumer_of(p->out, 4, do_nothing));
    test_sink *sink = test_collect(p->out2);
    start_and_settle(*state);
    assert_int_equal(sink->count, 996);
}

static void cancelled_output_is_never_picked(void **state) {
    probe *p = dealer_new(*state, deal);
    consumer_of(p->out, 4, end_at_once);
    test_sink *sink = test_collect(p->out2);
    assert_run(*state, WEIR_OK);
    assert_in_range(sink->count, 996, 999);
}

static weir_status offer_to_the_second(probe *p) {
    const int *next = weir_peek(p->in);
    if (!next || weir_group_pick(p->group) != -1) return WEIR_DONE;
    return weir_try_put(p->out2, next) ? note_items(p) : WEIR_YIELD;
}

static void members_of_a_group_that_is_off_can_be_tried(void **state) {
    probe *p = dealer_new(*state, offer_to_the_second);
    weir_port_switch(p->group, false);
    test_sink *idle = test_collect(p->out);
    test_sink *used = test_collect(p->out2);
    assert_run(*state, WEIR_OK);
    assert_status(idle->ending, WEIR_DONE);
    assert_int_equal(used->count, 1000);
    assert_true(used->ordered);
}

static weir_status note_pick_and_ticks(probe *p) {
    int member = weir_group_pick(p->group);
    if (member == 0) weir_permit_take(p->port);
    note(p, member);
    note(p, (int64_t)weir_timer_ticks(p->port2));
    return member == 0 ? WEIR_OK : WEIR_DONE;
}

static void permit_and_timer_make_an_acquire_with_a_timeout(void **state) {
    weir_semaphore *semaphore = weir_semaphore_new(2, NULL);
    probe *p = probe_new(*state, "probe", note_pick_and_ticks);
    p->group = weir_group_new(p->actor, WEIR_PRIORITY);
    weir_group_add(p->group, p->port = weir_permit_new(p->actor, semaphore, 1));
    weir_group_add(p->group, p->port2 = weir_timer_new(p->actor));
    weir_timer_after(p->port2, WEIR_SECOND);
    assert_run(*state, WEIR_OK);
    assert_notes(p, 0, 0, 0, 0, 1, 1);
    weir_semaphore_release(semaphore, 1);
    assert_ok(weir_semaphore_try_acquire(semaphore, 1));
    weir_semaphore_free(semaphore);
}

static void timer_that_is_not_picked_keeps_its_expiry(void **state) {
    probe *p = probe_new(*state, "probe", pick_and_do_nothing);
    stalled(probe_new(*state, "idle", do_nothing));
    p->group = weir_group_new(p->actor, WEIR_PRIORITY);
    for (int i = 0; i < 3; i++) {
        weir_port *timer = weir_timer_new(p->actor);
        weir_timer_at(timer, WEIR_SECOND);
        weir_group_add(p->group, timer);
    }
    start_and_settle(*state);
    assert_int_equal(p->noted, 3);
    assert_int_equal(1 << p->notes[0] | 1 << p->notes[1] | 1 << p->notes[2], 7);
}

static void member_must_be_a_free_port_of_the_same_actor(void **state) {
    for (int fault = 0; fault < 3; fault++) {
        weir_graph *g = sibling_of(*state);
        weir_actor *actor = probe_new(g, "merge", end_at_once)->actor;
        weir_port *group = weir_group_new(actor, WEIR_FAIR);
        weir_port *member = weir_timer_new(actor);
        assert_int_equal(weir_group_add(group, member), 0);
        if (fault == 1) member = weir_group_new(actor, WEIR_FAIR);
        if (fault == 2) member = weir_timer_new(probe_new(g, "other", end_at_once)->actor);
        assert_int_equal(weir_group_add(group, member), -1);
        assert_run(g, WEIR_EMISUSE);
        weir_graph_free(g);
    }
}

static void error_on_a_member_reaches_an_actor_that_waits_on_another_port(void **state) {
    weir_out *out = test_source(*state, INT, 0, WEIR_EINVAL);
    probe *p = stalled(merge_new(*state, WEIR_FAIR, &out, 1));
    start_and_settle(*state);
    assert_status(p->outcome, WEIR_EINVAL);
}

static void marked_member_ends_an_actor_that_waits_on_another_port(void **state) {
    weir_out *out = test_source(*state, INT, 0, WEIR_DONE);
    probe *p = stalled(merge_new(*state, WEIR_FAIR, &out, 1));
    weir_in_set_ends_actor(*(weir_in **)p->context);
    start_and_settle(*state);
    assert_int_equal(p->finishes, 1);
}

static weir_status yield(probe *p) { return WEIR_YIELD; }

static void permit_that_is_never_picked_is_not_kept_from_others(void **state) {
    weir_runtime *runtime = weir_graph_runtime(*state);
    weir_semaphore *semaphore = weir_semaphore_new(0, NULL);
    probe *p = probe_new(*state, "busy", yield);
    p->group = weir_group_new(p->actor, WEIR_PRIORITY);
    weir_group_add(p->group, p->in = weir_in_new(p->actor, INT));
    weir_group_add(p->group, weir_permit_new(p->actor, semaphore, 1));
    weir_sender *sender = feed(p->in);
    start_and_settle(*state);
    weir_try_send(sender, &(int){0});
    weir_semaphore_release(semaphore, 1);
    weir_runtime_step(runtime, WEIR_MS);
    weir_status status = weir_semaphore_try_acquire(semaphore, 1);
    weir_sender_close(sender);
    weir_semaphore_free(semaphore);
    assert_true(p->turns > 1);
    assert_ok(status);
}

static weir_status take_items_until_a_permit(probe *p) {
    int item;
    return weir_group_pick(p->group) && weir_take(p->in, &item) ? WEIR_OK : WEIR_DONE;
}

static void permit_that_was_picked_in_vain_is_asked_again(void **state) {
    weir_semaphore *semaphore = weir_semaphore_new(1, NULL), *gate = weir_semaphore_new(0, NULL);
    probe *p = probe_new(*state, "picker", take_items_until_a_permit);
    p->group = weir_group_new(p->actor, WEIR_PRIORITY);
    weir_group_add(p->group, weir_permit_new(p->actor, semaphore, 1));
    weir_group_add(p->group, p->in = weir_in_new(p->actor, INT));
    weir_permit_new(p->actor, gate, 1);
    weir_sender *sender = feed(p->in);
    start_and_settle(*state);
    assert_ok(weir_semaphore_try_acquire(semaphore, 1));
    assert_ok(weir_try_send(sender, &(int){0}));
    weir_semaphore_release(gate, 1);
    weir_runtime_step(weir_graph_runtime(*state), WEIR_MS);
    weir_semaphore_release(semaphore, 1);
    weir_runtime_step(weir_graph_runtime(*state), WEIR_MS);
    weir_sender_close(sender);
    weir_semaphore_free(semaphore);
    weir_semaphore_free(gate);
    assert_int_equal(p->turns, 2);
}

static weir_status merge_with_a_queue(probe *p) {
    return weir_group_pick(p->group) == 0 ? note_items(p) : WEIR_EFAIL;
}

static void error_does_not_wait_for_a_silent_queue_in_the_same_group(void **state) {
    probe *p = consumer_of(test_source(*state, INT, 3, WEIR_EINVAL), 8, merge_with_a_queue);
    p->group = weir_group_new(p->actor, WEIR_FAIR);
    weir_group_add(p->group, p->in);
    weir_group_add(p->group, p->in2 = weir_in_new(p->actor, INT));
    weir_sender *sender = feed(p->in2);
    assert_run(*state, WEIR_EINVAL);
    assert_notes(p, 0, 1, 2);
    weir_sender_close(sender);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SIM_TEST(fair_group_gives_each_member_its_turn),
        SIM_TEST(priority_group_prefers_the_first_added),
        BOTH_TEST(merge_delivers_everything_and_ends_with_its_last_member),
        BOTH_TEST(member_that_is_always_full_starves_no_other),
        BOTH_TEST(error_on_one_member_fails_the_actor_behind_its_items),
        BOTH_TEST(ignoring_an_ended_member_fails),
        BOTH_TEST(ignoring_an_empty_group_fails),
        SIM_TEST(group_of_outputs_passes_a_full_one_by),
        BOTH_TEST(cancelled_output_is_never_picked),
        BOTH_TEST(members_of_a_group_that_is_off_can_be_tried),
        SIM_TEST(permit_and_timer_make_an_acquire_with_a_timeout),
        SIM_TEST(timer_that_is_not_picked_keeps_its_expiry),
        BOTH_TEST(member_must_be_a_free_port_of_the_same_actor),
        SIM_TEST(error_on_a_member_reaches_an_actor_that_waits_on_another_port),
        SIM_TEST(marked_member_ends_an_actor_that_waits_on_another_port),
        SIM_TEST(permit_that_is_never_picked_is_not_kept_from_others),
        SIM_TEST(permit_that_was_picked_in_vain_is_asked_again),
        BOTH_TEST(error_does_not_wait_for_a_silent_queue_in_the_same_group),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
