/* The queue as an actor's input or output. */
#include "probe.h"

static test_sink *sink_on(weir_graph *g, weir_receiver *receiver) {
    test_sink *sink = test_sink_new(g, weir_receiver_type(receiver));
    weir_link_receiver(receiver, sink->in);
    return sink;
}

static weir_status send_10000(void *sender) {
    weir_status status = WEIR_OK;
    for (int i = 0; i < 10000 && status == WEIR_OK; i++) status = weir_send(sender, &i, WEIR_NEVER);
    weir_sender_close(sender);
    return status;
}

/* Receives 0, 1, 2... and returns the ending. */
static weir_status receive_all(weir_receiver *receiver, int *count) {
    weir_status status;
    int value;
    for (*count = 0; (status = weir_receive(receiver, &value, WEIR_NEVER)) == WEIR_OK; ++*count) {
        assert_int_equal(value, *count);
    }
    weir_receiver_close(receiver);
    return status;
}

static void thread_to_actor_to_thread(void **state) {
    probe *relay = producer_new(*state, forward);
    weir_sender *sender = feed(relay->in = weir_in_new(relay->actor, INT));
    queue results = queue_of(INT, 7);
    weir_link_sender(relay->out, results.sender);
    assert_ok(weir_graph_start(*state));
    caller thread;
    caller_start(&thread, send_10000, sender);
    int count;
    assert_status(receive_all(results.receiver, &count), WEIR_DONE);
    assert_int_equal(count, 10000);
    assert_ok(caller_join(&thread));
    assert_result(*state, WEIR_OK);
}

static void many_actors_on_each_end_conserve_items(void **state) {
    queue q = queue_of(&tracked_type, 5);
    test_sink *sinks[4];
    for (size_t i = 0; i < 4; i++) {
        weir_link_sender(test_source(*state, &tracked_type, 2000, WEIR_DONE),
                         weir_sender_retain(q.sender));
        sinks[i] = sink_on(*state, weir_receiver_retain(q.receiver));
    }
    queue_close(q);
    assert_run(*state, WEIR_OK);
    long sum = 0;
    for (size_t i = 0; i < 4; i++) {
        assert_status(sinks[i]->ending, WEIR_DONE);
        sum += sinks[i]->sum;
    }
    assert_int_equal(tracked_taken, 8000);
    assert_int_equal(sum, 4L * 2000 * 1999 / 2);
}

static void threads_and_actors_share_the_sending_end(void **state) {
    queue q = queue_of(INT, 64);
    caller threads[2];
    for (size_t i = 0; i < 2; i++) {
        weir_link_sender(test_source(*state, INT, 10000, WEIR_DONE), weir_sender_retain(q.sender));
        caller_start(&threads[i], send_10000, weir_sender_retain(q.sender));
    }
    weir_sender_close(q.sender);
    test_sink *sink = sink_on(*state, q.receiver);
    assert_run(*state, WEIR_OK);
    for (size_t i = 0; i < 2; i++) assert_ok(caller_join(&threads[i]));
    assert_int_equal(sink->count, 40000);
    assert_int_equal(sink->sum, 4L * 10000 * 9999 / 2);
}

static void lone_sending_actor_keeps_within_the_capacity(void **state) {
    queue q = queue_of(INT, 10);
    probe *p = producer_new(*state, put_numbers);
    weir_link_sender(p->out, q.sender);
    start_and_settle(*state);
    assert_int_equal(p->turns, 10);
    weir_receiver_close(q.receiver);
    assert_result(*state, WEIR_OK);
    assert_status(p->outcome, WEIR_CANCELLED);
}

static void actors_error_reaches_a_thread_behind_the_data(void **state) {
    queue q = queue_of(INT, 8);
    weir_link_sender(test_source(*state, INT, 100, WEIR_EINVAL), q.sender);
    assert_ok(weir_graph_start(*state));
    int count;
    assert_status(receive_all(q.receiver, &count), WEIR_EINVAL);
    assert_int_equal(count, 100);
    assert_string_equal(weir_last_error()->message, "actor \"source\": source broke");
    assert_result(*state, WEIR_EINVAL);
}

static void threads_error_reaches_an_actor_behind_the_data(void **state) {
    test_sink *sink = test_sink_new(*state, INT);
    weir_sender *sender = feed(sink->in);
    assert_ok(weir_graph_start(*state));
    for (int i = 0; i < 100; i++) assert_ok(weir_try_send(sender, &i));
    weir_sender_fail(sender, weir_fail_errno(EIO, "read"));
    assert_result(*state, WEIR_ESYSTEM);
    assert_int_equal(weir_graph_error(*state)->errnum, EIO);
    assert_int_equal(sink->count, 100);
    assert_status(sink->outcome, WEIR_ESYSTEM);
}

static void error_crosses_to_every_receiving_graph(void **state) {
    queue q = queue_of(INT, 8);
    weir_link_sender(test_source(*state, INT, 100, WEIR_EINVAL), q.sender);
    weir_graph *others[] = {sibling_of(*state), sibling_of(*state)};
    test_sink *sinks[2];
    for (size_t i = 0; i < 2; i++) sinks[i] = sink_on(others[i], weir_receiver_retain(q.receiver));
    weir_receiver_close(q.receiver);
    for (size_t i = 0; i < 2; i++) assert_ok(weir_graph_start(others[i]));
    assert_run(*state, WEIR_EINVAL);
    int count = 0;
    for (size_t i = 0; i < 2; i++) {
        assert_result(others[i], WEIR_EINVAL);
        assert_string_equal(weir_graph_error(others[i])->actor, "source");
        count += sinks[i]->count;
        weir_graph_free(others[i]);
    }
    assert_int_equal(count, 100);
}

static void error_follows_the_data_through_a_queue_within_a_graph(void **state) {
    queue q = queue_of(INT, 200);
    weir_link_sender(test_source(*state, INT, 100, WEIR_EINVAL), q.sender);
    test_sink *sink = sink_on(*state, q.receiver);
    assert_run(*state, WEIR_EINVAL);
    assert_int_equal(sink->count, 100);
    assert_status(sink->outcome, WEIR_EINVAL);
}

static weir_status catch_at_the_end(probe *p) {
    if (note_items(p) == WEIR_OK) return WEIR_OK;
    const weir_error *error = weir_in_catch(p->in);
    note(p, error ? error->status : WEIR_OK);
    return WEIR_DONE;
}

static void error_from_a_queue_can_be_caught(void **state) {
    probe *p = probe_new(*state, "catch", catch_at_the_end);
    weir_sender *sender = feed(p->in = weir_in_new(p->actor, INT));
    weir_in_set_sees_errors(p->in);
    assert_ok(weir_try_send(sender, &(int){7}));
    weir_sender_fail(sender, WEIR_EINVAL);
    assert_run(*state, WEIR_OK);
    assert_notes(p, 7, WEIR_EINVAL);
}

static void receiver_learns_how_the_sending_graph_ended(void **state) {
    for (int stop = 0; stop < 2; stop++) {
        weir_graph *g = sibling_of(*state);
        queue q = queue_of(INT, 8);
        weir_link_sender(test_source(g, INT, -1, WEIR_DONE), q.sender);
        assert_ok(weir_graph_start(g));
        (stop ? weir_graph_stop : weir_graph_cancel)(g);
        int count;
        assert_status(receive_all(q.receiver, &count), stop ? WEIR_STOPPED : WEIR_CANCELLED);
        weir_graph_free(g);
    }
}

static void cancelled_sender_is_no_success_for_the_receiving_graph(void **state) {
    test_sink *sink = test_sink_new(*state, INT);
    weir_sender_fail(feed(sink->in), WEIR_CANCELLED);
    assert_run(*state, WEIR_CANCELLED);
    assert_status(sink->outcome, WEIR_CANCELLED);
}

static void receiving_actor_that_ends_releases_a_blocked_sender(void **state) {
    test_sink *sink = test_sink_new(*state, INT);
    sink->limit = 10;
    caller thread;
    caller_block(&thread, send_10000, feed(sink->in));
    assert_run(*state, WEIR_OK);
    assert_status(caller_join(&thread), WEIR_ECLOSED);
}

static void stop_takes_all_that_was_sent_and_refuses_more(void **state) {
    test_sink *sink = test_sink_new(*state, INT);
    weir_sender *sender = feed(sink->in);
    for (int i = 0; i < 100; i++) assert_ok(weir_try_send(sender, &i));
    weir_graph_stop(*state);
    assert_run(*state, WEIR_STOPPED);
    assert_int_equal(sink->count, 100);
    assert_status(sink->ending, WEIR_STOPPED);
    assert_status(weir_try_send(sender, &(int){0}), WEIR_ECLOSED);
    weir_sender_close(sender);
}

static weir_status stop_after_100(probe *p) {
    if (p->turns == 100) weir_graph_stop(weir_actor_graph(p->actor));
    return put_numbers(p);
}

static void stop_drains_a_queue_within_the_graph(void **state) {
    probe *producer = producer_new(*state, stop_after_100);
    queue q = queue_of(INT, 2);
    weir_link_sender(relay_of(producer->out, 64)->out, q.sender);
    test_sink *sink = sink_on(*state, q.receiver);
    assert_run(*state, WEIR_STOPPED);
    assert_int_equal(sink->count, producer->turns);
}

static void stop_leaves_the_queue_to_other_receivers(void **state) {
    queue q = queue_of(INT, 2);
    sink_on(*state, weir_receiver_retain(q.receiver));
    assert_ok(weir_graph_start(*state));
    weir_graph_stop(*state);
    assert_result(*state, WEIR_STOPPED);
    int value = 0;
    assert_ok(weir_try_send(q.sender, &value));
    assert_ok(weir_try_receive(q.receiver, &value));
    queue_close(q);
}

static weir_status take_one_slowly(probe *p) {
    return note_items(p) == WEIR_OK ? linger_once(p) : WEIR_EFAIL;
}

static void slow_turn_strands_no_items(void **state) {
    queue q = queue_of(INT, 16);
    for (int i = 0; i < 10; i++) assert_ok(weir_try_send(q.sender, &i));
    probe *slow = probe_new(*state, "slow", take_one_slowly);
    weir_link_receiver(weir_receiver_retain(q.receiver), slow->in = weir_in_new(slow->actor, INT));
    assert_ok(weir_graph_start(*state));
    assert_true(await(&slow->entered));
    for (int i = 1, value; i < 10; i++) {
        assert_ok(weir_try_receive(q.receiver, &value));
        assert_int_equal(value, i);
    }
    sem_post(&slow->proceed);
    assert_result(*state, WEIR_OK);
    queue_close(q);
}

static void receiver_that_waits_on_another_port_holds_no_item(void **state) {
    queue q = queue_of(INT, 4);
    probe *busy = probe_new(*state, "busy", note_items);
    weir_link_receiver(weir_receiver_retain(q.receiver), busy->in = weir_in_new(busy->actor, INT));
    stalled(busy);
    test_sink *sink = sink_on(*state, q.receiver);
    start_and_settle(*state);
    for (int i = 0; i < 10; i++) {
        assert_ok(weir_try_send(q.sender, &i));
        settle(*state);
        assert_int_equal(sink->count, i + 1);
    }
    weir_sender_close(q.sender);
}

static void item_that_a_competing_actor_leaves_is_not_lost(void **state) {
    queue q = queue_of(INT, 2);
    probe *p = probe_new(*state, "quitter", end_at_once);
    weir_link_receiver(weir_receiver_retain(q.receiver), weir_in_new(p->actor, INT));
    for (int i = 0; i < 2; i++) assert_ok(weir_try_send(q.sender, &i));
    weir_sender_close(q.sender);
    assert_run(*state, WEIR_OK);
    int count;
    assert_status(receive_all(q.receiver, &count), WEIR_DONE);
    assert_int_equal(count, 2);
}

static void linking_takes_the_handle_even_on_an_error(void **state) {
    queue q = queue_of(WEIR_TYPE(float), 1);
    weir_link_sender(test_source(*state, INT, 1, WEIR_DONE), q.sender);
    assert_run(*state, WEIR_EMISUSE);
    assert_contains(weir_graph_message(*state), "source");
    float value;
    weir_status ending = weir_try_receive(q.receiver, &value);
    assert_true(ending < 0 && ending != WEIR_EAGAIN);
    weir_receiver_close(q.receiver);

    q = queue_of(WEIR_TYPE(float), 1);
    weir_link_receiver(q.receiver, NULL);
    assert_status(weir_try_send(q.sender, &(float){0}), WEIR_ECLOSED);
    weir_sender_close(q.sender);
}

static void queue_joins_two_runtimes(void **state) {
    weir_graph *other = weir_graph_new(NULL);
    queue q = queue_of(&tracked_type, 16);
    weir_link_sender(test_source(other, &tracked_type, 5000, WEIR_DONE), q.sender);
    test_sink *sink = sink_on(*state, q.receiver);
    assert_ok(weir_graph_start(other));
    assert_run(*state, WEIR_OK);
    weir_graph_free(other);
    assert_int_equal(sink->count, 5000);
    assert_true(sink->ordered);
}

static weir_status send_until_refused(void *sender) {
    for (;;) {
        tracked item = tracked_make(0);
        weir_status status = weir_send(sender, &item, WEIR_NEVER);
        if (status == WEIR_OK) continue;
        tracked_take(item);
        return status;
    }
}

/* Ends a graph of `receivers` actors while two threads send to it. */
static void race_with_senders(weir_graph *beside, int receivers, bool stop) {
    weir_graph *g = sibling_of(beside);
    queue q = queue_of(&tracked_type, 8);
    for (int i = 0; i < receivers; i++) sink_on(g, weir_receiver_retain(q.receiver));
    weir_receiver_close(q.receiver);
    caller threads[2];
    for (size_t i = 0; i < 2; i++) caller_start(&threads[i], send_until_refused, q.sender);
    assert_ok(weir_graph_start(g));
    weir_graph_wait(g, weir_after(WEIR_MS));
    (stop ? weir_graph_stop : weir_graph_cancel)(g);
    assert_result(g, stop ? WEIR_STOPPED : WEIR_CANCELLED);
    for (size_t i = 0; i < 2; i++) assert_status(caller_join(&threads[i]), WEIR_ECLOSED);
    weir_sender_close(q.sender);
    weir_graph_free(g);
}

static void stop_that_races_with_senders_drops_nothing(void **state) {
    for (int round = 0; round < 60; round++) race_with_senders(*state, 1 + round % 3, true);
    assert_int_equal(tracked_dropped, 0);
}

static void cancel_that_races_with_senders_leaks_nothing(void **state) {
    for (int round = 0; round < 60; round++) race_with_senders(*state, 1 + round % 3, false);
    assert_int_equal(tracked_made, tracked_taken + tracked_dropped);
}

static weir_status put_all_that_fits(probe *p) {
    for (size_t room = weir_room(p->out); room > 0 && p->noted < 5000; room--) {
        int value = (int)p->noted++;
        weir_put(p->out, &value);
    }
    return p->noted == 5000 ? WEIR_DONE : WEIR_OK;
}

static void room_is_kept_for_a_turn_among_competing_senders(void **state) {
    queue q = queue_of(INT, 10);
    for (int i = 0; i < 4; i++) {
        weir_link_sender(producer_new(*state, put_all_that_fits)->out,
                         weir_sender_retain(q.sender));
    }
    weir_sender_close(q.sender);
    test_sink *sink = sink_on(*state, q.receiver);
    assert_run(*state, WEIR_OK);
    assert_int_equal(sink->sum, 4L * 5000 * 4999 / 2);
}

static void end_comes_behind_an_item_that_another_receiver_may_leave(void **state) {
    queue q = queue_of(INT, 2);
    assert_ok(weir_try_send(q.sender, &(int){0}));
    weir_sender_close(q.sender);
    probe *p = probe_new(*state, "quitter", linger_once);
    weir_link_receiver(weir_receiver_retain(q.receiver), weir_in_new(p->actor, INT));
    assert_ok(weir_graph_start(*state));
    assert_true(await(&p->entered));
    int count;
    weir_status meanwhile = weir_try_receive(q.receiver, &count);
    sem_post(&p->proceed);
    assert_status(receive_all(q.receiver, &count), WEIR_DONE);
    assert_status(meanwhile, WEIR_EAGAIN);
    assert_int_equal(count, 1);
    assert_result(*state, WEIR_OK);
}

static weir_status owe_and_then_be_cancelled(probe *p) {
    const queue *q = p->context;
    tracked owed = tracked_make(1), rival = tracked_make(2);
    weir_put(p->out, &owed);
    note(p, weir_try_send(q->sender, &rival));
    note(p, (int64_t)weir_room(p->out));
    weir_receiver_close(q->receiver);
    size_t count;
    tracked *span = weir_out_span(p->out, &count);
    *span = tracked_make(3);
    weir_out_advance(p->out, 1);
    return WEIR_DONE;
}

static void span_of_a_cancelled_output_spares_what_it_owes(void **state) {
    queue q = queue_of(&tracked_type, 1);
    probe *p = probe_new(*state, "sender", owe_and_then_be_cancelled);
    p->context = &q;
    weir_link_sender(p->out = weir_out_new(p->actor, &tracked_type), weir_sender_retain(q.sender));
    assert_run(*state, WEIR_OK);
    assert_notes(p, WEIR_OK, 0);
    assert_int_equal(tracked_dropped, 3);
    weir_sender_close(q.sender);
}

static weir_status put_own_number(probe *p) {
    weir_put(p->out, (int *)p->context);
    return WEIR_OK;
}

static void senders_to_a_full_queue_take_turns(void **state) {
    weir_runtime *runtime = weir_runtime_new(&(weir_runtime_options){.kind = WEIR_DRIVEN});
    weir_graph *g = weir_graph_new(&(weir_graph_options){.runtime = runtime});
    queue q = queue_of(INT, 1);
    int numbers[] = {0, 1, 2, 3}, received[COUNT_OF(numbers)] = {0};
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        probe *p = producer_new(g, put_own_number);
        p->context = &numbers[i];
        weir_link_sender(p->out, weir_sender_retain(q.sender));
    }
    assert_ok(weir_graph_start(g));
    for (int i = 0, number; i < 40; i++) {
        settle(g);
        assert_ok(weir_try_receive(q.receiver, &number));
        received[number]++;
    }
    for (size_t i = 0; i < COUNT_OF(numbers); i++) assert_int_equal(received[i], 10);
    assert_ok(weir_graph_free(g));
    assert_ok(weir_runtime_free(runtime));
    queue_close(q);
}

static weir_status send_minus_one(void *sender) {
    return weir_send(sender, &(int){-1}, WEIR_NEVER);
}

static void room_goes_to_the_thread_that_waits_for_it(void **state) {
    queue q = queue_of(INT, 1);
    int value = 0;
    assert_ok(weir_try_send(q.sender, &value));
    for (int round = 0; round < 100; round++) {
        caller thread;
        caller_block(&thread, send_minus_one, q.sender);
        assert_ok(weir_try_receive(q.receiver, &value));
        assert_status(weir_try_send(q.sender, &value), WEIR_EAGAIN);
        assert_ok(caller_join(&thread));
    }
    queue_close(q);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        POOL_TEST(thread_to_actor_to_thread),
        BOTH_TEST(many_actors_on_each_end_conserve_items),
        BOTH_TEST(threads_and_actors_share_the_sending_end),
        SIM_TEST(lone_sending_actor_keeps_within_the_capacity),
        POOL_TEST(actors_error_reaches_a_thread_behind_the_data),
        BOTH_TEST(threads_error_reaches_an_actor_behind_the_data),
        BOTH_TEST(error_crosses_to_every_receiving_graph),
        BOTH_TEST(error_follows_the_data_through_a_queue_within_a_graph),
        BOTH_TEST(error_from_a_queue_can_be_caught),
        POOL_TEST(receiver_learns_how_the_sending_graph_ended),
        BOTH_TEST(cancelled_sender_is_no_success_for_the_receiving_graph),
        BOTH_TEST(receiving_actor_that_ends_releases_a_blocked_sender),
        BOTH_TEST(stop_takes_all_that_was_sent_and_refuses_more),
        BOTH_TEST(stop_drains_a_queue_within_the_graph),
        BOTH_TEST(stop_leaves_the_queue_to_other_receivers),
        POOL_TEST(slow_turn_strands_no_items),
        SIM_TEST(receiver_that_waits_on_another_port_holds_no_item),
        BOTH_TEST(item_that_a_competing_actor_leaves_is_not_lost),
        BOTH_TEST(linking_takes_the_handle_even_on_an_error),
        BOTH_TEST(queue_joins_two_runtimes),
        POOL_TEST(stop_that_races_with_senders_drops_nothing),
        POOL_TEST(cancel_that_races_with_senders_leaks_nothing),
        BOTH_TEST(room_is_kept_for_a_turn_among_competing_senders),
        POOL_TEST(end_comes_behind_an_item_that_another_receiver_may_leave),
        BOTH_TEST(span_of_a_cancelled_output_spares_what_it_owes),
        cmocka_unit_test(senders_to_a_full_queue_take_turns),
        cmocka_unit_test(room_goes_to_the_thread_that_waits_for_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
