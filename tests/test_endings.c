/* The endings that are not failures: done, no longer wanted, stopped and cancelled. */
#include "probe.h"

static void done_ends_the_outputs_behind_their_items(void **state) {
    probe *relay = relay_of(test_source(*state, INT, 100, WEIR_DONE), 1);
    test_sink *sink = test_collect(relay->out);
    assert_run(*state, WEIR_OK);
    assert_int_equal(sink->count, 100);
    assert_status(sink->ending, WEIR_DONE);
    assert_ok(sink->outcome);
    assert_int_equal(sink->finishes, 1);
}

static weir_status put_one_and_end(probe *p) {
    put_numbers(p);
    return WEIR_DONE;
}

static void ending_needs_no_room(void **state) {
    probe *p = producer_new(*state, put_one_and_end);
    stalled(consumer_of(p->out, 1, do_nothing));
    start_and_settle(*state);
    assert_int_equal(p->finishes, 1);
}

static void consumer_that_ends_early_ends_the_graph_normally(void **state) {
    probe *producer = producer_new(*state, put_numbers);
    probe *relay = relay_of(producer->out, 4);
    test_collect(relay->out)->limit = 10;
    assert_run(*state, WEIR_OK);
    assert_status(relay->outcome, WEIR_CANCELLED);
    assert_status(producer->outcome, WEIR_CANCELLED);
}

static void items_behind_a_consumer_that_has_ended_are_dropped(void **state) {
    test_collect(test_source(*state, &tracked_type, -1, WEIR_DONE))->limit = 10;
    assert_run(*state, WEIR_OK);
    assert_int_equal(tracked_taken, 10);
    assert_int_equal(tracked_dropped, tracked_made - 10);
}

static void unwanted_actor_ends_wherever_it_waits(void **state) {
    probe *relay = relay_of(silence(*state), 1);
    consumer_of(relay->out, 1, end_at_once);
    weir_preload(relay->out, &(int){0});
    assert_run(*state, WEIR_OK);
    assert_int_equal(relay->turns, 0);
}

static weir_status put_on_both(probe *p) {
    tracked items[] = {tracked_make(p->turns - 1), tracked_make(p->turns - 1)};
    weir_put(p->out, &items[0]);
    weir_put(p->out2, &items[1]);
    return WEIR_OK;
}

static weir_status put_1000_on_both(probe *p) {
    put_on_both(p);
    if (p->turns < 1000) return WEIR_OK;
    note(p, weir_out_cancelled(p->out));
    note(p, weir_out_cancelled(p->out2));
    return WEIR_DONE;
}

static probe *tee_new(weir_graph *g) {
    probe *p = probe_new(g, "tee", put_on_both);
    p->out = weir_out_new(p->actor, &tracked_type);
    p->out2 = weir_out_new(p->actor, &tracked_type);
    return p;
}

static void cancelled_output_drops_while_the_other_goes_on(void **state) {
    probe *tee = tee_new(*state);
    tee->turn = put_1000_on_both;
    test_collect(tee->out)->limit = 5;
    test_sink *sink = test_collect(tee->out2);
    assert_run(*state, WEIR_OK);
    assert_notes(tee, true, false);
    assert_int_equal(sink->count, 1000);
    assert_int_equal(tracked_dropped, 995);
}

static void background_output_keeps_nothing_alive(void **state) {
    probe *tee = tee_new(*state);
    test_collect(tee->out)->limit = 5;
    test_collect(tee->out2);
    weir_port_set_background(tee->out2);
    assert_run(*state, WEIR_OK);
    assert_status(tee->outcome, WEIR_CANCELLED);
}

static void background_actor_ends_with_the_others(void **state) {
    probe *watchdog = probe_new_with(*state, do_nothing, (weir_actor_options){.background = true});
    weir_timer_every(weir_timer_new(watchdog->actor), WEIR_MS);
    test_collect(test_source(*state, INT, 100, WEIR_DONE));
    assert_run(*state, WEIR_OK);
    assert_status(watchdog->outcome, WEIR_CANCELLED);
}

static weir_status take_tracked(probe *p) {
    tracked item;
    if (!weir_take(p->in, &item)) return WEIR_DONE;
    tracked_take(item);
    return WEIR_OK;
}

static void link_to_a_background_actor_is_background(void **state) {
    probe *tee = tee_new(*state);
    test_collect(tee->out)->limit = 5;
    probe *tap = probe_new_with(*state, take_tracked, (weir_actor_options){.background = true});
    tap->in = weir_in_from(tap->actor, tee->out2, 0);
    assert_run(*state, WEIR_OK);
    assert_status(tee->outcome, WEIR_CANCELLED);
}

static void marked_input_ends_its_actor_while_the_other_is_silent(void **state) {
    probe *zip = producer_new(*state, do_nothing);
    weir_in_from(zip->actor, silence(*state), 1);
    weir_in_set_ends_actor(weir_in_from(zip->actor, test_source(*state, INT, 0, WEIR_DONE), 1));
    test_sink *sink = test_collect(zip->out);
    assert_run(*state, WEIR_OK);
    assert_int_equal(zip->turns, 0);
    assert_ok(zip->outcome);
    assert_status(sink->ending, WEIR_DONE);
}

static void marked_input_delivers_its_items_first(void **state) {
    probe *p = consumer_of(test_source(*state, INT, 3, WEIR_DONE), 8, note_items);
    weir_in_set_ends_actor(p->in);
    assert_run(*state, WEIR_OK);
    assert_notes(p, 0, 1, 2);
    assert_int_equal(p->turns, 3);
}

static weir_status cancel_the_other_input(probe *p) {
    if (p->turns == 1) weir_in_cancel(p->in2);
    return note_items(p);
}

static void cancelling_one_input_ends_its_producer_only(void **state) {
    probe *p = consumer_of(test_source(*state, INT, 3, WEIR_DONE), 1, cancel_the_other_input);
    p->in2 = weir_in_from(p->actor, test_source(*state, &tracked_type, -1, WEIR_DONE), 4);
    assert_run(*state, WEIR_OK);
    assert_notes(p, 0, 1, 2);
    assert_true(tracked_dropped > 0);
}

static weir_status end_the_output_and_stay(probe *p) {
    put_numbers(p);
    weir_out_end(p->out);
    weir_port_switch(p->port2, true);
    return WEIR_OK;
}

static void ending_one_output_leaves_its_actor_running(void **state) {
    probe *p = stalled(producer_new(*state, end_the_output_and_stay));
    weir_port_switch(p->port2, false);
    test_sink *ended = test_collect(p->out);
    test_sink *open = test_collect(weir_out_new(p->actor, INT));
    start_and_settle(*state);
    assert_int_equal(ended->count, 1);
    assert_status(ended->ending, WEIR_DONE);
    assert_int_equal(p->finishes + open->finishes, 0);
}

static weir_status stop_after_1000(probe *p) {
    if (p->turns == 1000) weir_graph_stop(weir_actor_graph(p->actor));
    return forward(p);
}

static void stop_ends_the_sources_and_drains_the_rest(void **state) {
    probe *producer = producer_new(*state, put_numbers);
    probe *relay = relay_of(producer->out, 16);
    relay->turn = stop_after_1000;
    test_sink *sink = test_collect(relay->out);
    assert_run(*state, WEIR_STOPPED);
    assert_status(producer->outcome, WEIR_STOPPED);
    assert_int_equal(sink->count, producer->turns);
    assert_true(sink->ordered);
    assert_status(sink->ending, WEIR_STOPPED);
    assert_status(sink->outcome, WEIR_STOPPED);
    assert_null(weir_graph_error(*state));
}

static void stop_before_the_start_drains_the_initial_items(void **state) {
    probe *producer = producer_new(*state, put_numbers);
    test_sink *sink = test_collect(producer->out);
    weir_preload(producer->out, &(int){7});
    weir_graph_stop(*state);
    assert_run(*state, WEIR_STOPPED);
    assert_int_equal(producer->turns, 0);
    assert_int_equal(sink->sum, 7);
}

static void stop_ends_a_cycle_at_its_background_input(void **state) {
    probe *head = producer_new(*state, stop_after_1000);
    head->in = weir_in_from(head->actor, relay_of(head->out, 1)->out, 1);
    weir_port_set_background(head->in);
    weir_preload(head->out, &(int){0});
    assert_run(*state, WEIR_STOPPED);
    assert_status(head->outcome, WEIR_STOPPED);
}

static weir_status flush_on_stop(probe *p) {
    note(p, weir_group_pick(p->group));
    weir_put(p->out, &(int){42});
    return WEIR_STOPPED;
}

static void source_with_a_stop_port_hands_on_what_it_holds(void **state) {
    probe *p = stalled(producer_new(*state, flush_on_stop));
    p->group = weir_group_new(p->actor, WEIR_FAIR);
    weir_group_add(p->group, p->port2);
    weir_group_add(p->group, weir_stop_port_new(p->actor));
    test_sink *sink = test_collect(p->out);
    start_and_settle(*state);
    assert_int_equal(p->turns, 0);
    weir_graph_stop(*state);
    assert_result(*state, WEIR_STOPPED);
    assert_notes(p, 1);
    assert_int_equal(sink->sum, 42);
    assert_status(sink->ending, WEIR_STOPPED);
}

static weir_status cancel_after_1000(probe *p) {
    if (p->turns == 1000) weir_graph_cancel(weir_actor_graph(p->actor));
    return forward(p);
}

static void cancel_ends_an_actor_after_the_turn_it_is_in(void **state) {
    probe *relay = relay_of(test_source(*state, INT, -1, WEIR_DONE), 0);
    relay->turn = cancel_after_1000;
    test_sink *sink = test_collect(relay->out);
    assert_run(*state, WEIR_CANCELLED);
    assert_int_equal(relay->turns, 1000);
    assert_status(relay->outcome, WEIR_CANCELLED);
    assert_status(sink->outcome, WEIR_CANCELLED);
    assert_true(sink->ending != WEIR_DONE && sink->ending != WEIR_STOPPED);
}

static void cancel_drops_each_waiting_item_once(void **state) {
    stalled(consumer_of(test_source(*state, &tracked_type, -1, WEIR_DONE), 10, do_nothing));
    stalled(consumer_of(test_source(*state, &tracked_type, 3, WEIR_DONE), 10, do_nothing));
    start_and_settle(*state);
    weir_graph_cancel(*state);
    assert_result(*state, WEIR_CANCELLED);
    assert_int_equal(tracked_dropped, 13);
}

static void cancel_before_the_start_runs_no_turn(void **state) {
    probe *p = probe_new(*state, "probe", end_at_once);
    weir_graph_cancel(*state);
    assert_run(*state, WEIR_CANCELLED);
    assert_int_equal(p->turns, 0);
    assert_int_equal(p->finishes, 1);
}

static void cancel_overrides_a_stop_that_cannot_drain(void **state) {
    stalled(consumer_of(test_source(*state, INT, -1, WEIR_DONE), 4, do_nothing));
    start_and_settle(*state);
    weir_graph_stop(*state);
    settle(*state);
    assert_running(*state);
    weir_graph_cancel(*state);
    assert_result(*state, WEIR_CANCELLED);
}

static void turn_that_returns_cancelled_is_no_success(void **state) {
    test_sink *sink = test_collect(test_source(*state, INT, 3, WEIR_CANCELLED));
    assert_run(*state, WEIR_CANCELLED);
    assert_status(sink->outcome, WEIR_CANCELLED);
}

static weir_status write_trailer(weir_actor *self, void *state) {
    weir_put(((probe *)state)->out, &(int){100});
    return WEIR_DONE;
}

static weir_status forward_then_become(probe *p) {
    if (forward(p) == WEIR_DONE) weir_actor_become(p->actor, write_trailer);
    return WEIR_OK;
}

static void changing_the_turn_is_a_reaction_to_an_ending(void **state) {
    probe *p = relay_of(test_source(*state, INT, 3, WEIR_DONE), 1);
    p->turn = forward_then_become;
    test_sink *sink = test_collect(p->out);
    assert_run(*state, WEIR_OK);
    assert_int_equal(sink->sum, 103);
}

static weir_status end_the_output_at_the_end(probe *p) {
    weir_status status = forward(p);
    if (status == WEIR_DONE) weir_out_end(p->out);
    return status;
}

static void stop_is_passed_on_however_a_stage_ends(void **state) {
    probe *marked = relay_of(silence(*state), 1);
    weir_in_set_ends_actor(marked->in);
    probe *early = relay_of(marked->out, 1);
    early->turn = end_the_output_at_the_end;
    test_sink *sink = test_collect(early->out);
    weir_graph_stop(*state);
    assert_run(*state, WEIR_STOPPED);
    assert_status(sink->ending, WEIR_STOPPED);
}

static weir_status cancel_and_end_cleanly(probe *p) {
    weir_graph_cancel(weir_actor_graph(p->actor));
    weir_out_end(p->out);
    return WEIR_DONE;
}

static void turn_that_gives_way_to_a_cancel_ends_nothing_cleanly(void **state) {
    queue q = queue_of(INT, 1);
    weir_link_sender(producer_new(*state, cancel_and_end_cleanly)->out, q.sender);
    assert_run(*state, WEIR_CANCELLED);
    int value;
    assert_status(weir_try_receive(q.receiver, &value), WEIR_CANCELLED);
    weir_receiver_close(q.receiver);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        BOTH_TEST(done_ends_the_outputs_behind_their_items),
        SIM_TEST(ending_needs_no_room),
        BOTH_TEST(consumer_that_ends_early_ends_the_graph_normally),
        BOTH_TEST(items_behind_a_consumer_that_has_ended_are_dropped),
        BOTH_TEST(unwanted_actor_ends_wherever_it_waits),
        BOTH_TEST(cancelled_output_drops_while_the_other_goes_on),
        BOTH_TEST(background_output_keeps_nothing_alive),
        BOTH_TEST(background_actor_ends_with_the_others),
        BOTH_TEST(link_to_a_background_actor_is_background),
        BOTH_TEST(marked_input_ends_its_actor_while_the_other_is_silent),
        BOTH_TEST(marked_input_delivers_its_items_first),
        BOTH_TEST(cancelling_one_input_ends_its_producer_only),
        SIM_TEST(ending_one_output_leaves_its_actor_running),
        BOTH_TEST(stop_ends_the_sources_and_drains_the_rest),
        BOTH_TEST(stop_before_the_start_drains_the_initial_items),
        BOTH_TEST(stop_ends_a_cycle_at_its_background_input),
        SIM_TEST(source_with_a_stop_port_hands_on_what_it_holds),
        BOTH_TEST(cancel_ends_an_actor_after_the_turn_it_is_in),
        SIM_TEST(cancel_drops_each_waiting_item_once),
        BOTH_TEST(cancel_before_the_start_runs_no_turn),
        SIM_TEST(cancel_overrides_a_stop_that_cannot_drain),
        BOTH_TEST(turn_that_returns_cancelled_is_no_success),
        BOTH_TEST(changing_the_turn_is_a_reaction_to_an_ending),
        BOTH_TEST(stop_is_passed_on_however_a_stage_ends),
        BOTH_TEST(turn_that_gives_way_to_a_cancel_ends_nothing_cleanly),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
