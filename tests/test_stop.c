/* A stop in a whole program: it delivers all that was taken in, ends, and says that it was one. */
#include "stop.h"

/* ---- A stop delivers all that was taken in, and ends ---- */

static weir_status put_every_second(probe *p) {
    if (p->turns > 10) return WEIR_DONE;
    weir_timer_after(p->port, WEIR_SECOND);
    return put_numbers(p);
}

/* Starts a child that takes ten seconds over ten items, and stops the parent halfway. */
static test_sink *stop_beside_child(weir_graph *g, bool stops_with_parent) {
    test_sink *sink;
    weir_sender *inbox = inbox_of(g, &sink);
    assert_ok(weir_graph_start(g));
    weir_graph *child =
        weir_graph_new(&(weir_graph_options){.parent = g, .stops_with_parent = stops_with_parent});
    probe *p = producer_new(child, put_every_second);
    weir_timer_after(p->port = weir_timer_new(p->actor), WEIR_SECOND);
    weir_link_sender(p->out, weir_sender_retain(inbox));
    assert_ok(weir_graph_start(child));
    weir_graph_release(child);
    assert_status(weir_graph_wait(g, 5500 * WEIR_MS), WEIR_ETIMEOUT);
    weir_graph_stop(g);
    weir_runtime_step(weir_graph_runtime(g), WEIR_MS);
    assert_status(weir_try_send(inbox, &(int){0}), WEIR_ECLOSED);
    assert_status(weir_graph_wait(g, now(g) + PATIENCE), WEIR_STOPPED);
    weir_sender_close(inbox);
    assert_true(sink->ordered);
    return sink;
}

static void queue_stays_open_to_a_child_and_refuses_outsiders(void **state) {
    assert_int_equal(stop_beside_child(*state, false)->count, 10);
}

static void child_may_ask_to_stop_with_its_parent(void **state) {
    assert_int_equal(stop_beside_child(*state, true)->count, 5);
}

static void queue_stays_open_to_the_graphs_own_turns(void **state) {
    test_sink *sink;
    weir_sender *inbox = inbox_of(*state, &sink);
    weir_out *slow = weir_throttle(open_ended(*state, 10), 1, 2 * WEIR_SECOND, NULL);
    weir_for_each(slow, send_on, inbox, NULL);
    weir_graph_stop(*state);
    assert_run(*state, WEIR_STOPPED);
    weir_sender_close(inbox);
    assert_int_equal(sink->count, 10);
}

static weir_status count_down(void *calls, void *item, void *result) {
    ++*(int *)calls;
    *(int *)result = *(int *)item - 1;
    return *(int *)result ? WEIR_OK : WEIR_SKIP;
}

static void list_of_work_ends_when_it_has_run_empty(void **state) {
    queue q = queue_of(INT, 4);
    assert_ok(weir_try_send(q.sender, &(int){100}));
    int calls = 0;
    weir_out *work = weir_from_queue(*state, q.receiver, NULL);
    weir_link_sender(weir_map(work, INT, count_down, &calls, NULL), q.sender);
    weir_graph_stop(*state);
    assert_run(*state, WEIR_STOPPED);
    assert_int_equal(calls, 100);
}

/* The sizes of the batches of a queue that has five items. */
static weir_out *batches_of(weir_graph *g, queue q, weir_time age) {
    for (int i = 0; i < 5; i++) assert_ok(weir_try_send(q.sender, &i));
    weir_out *batches = weir_batch(weir_from_queue(g, q.receiver, NULL), 100, age, NULL);
    return weir_map(batches, INT, size_of, NULL, NULL);
}

static void queues_end_from_upstream_down_however_they_were_built(void **state) {
    queue first = queue_of(INT, 8), second = queue_of(INT, 8);
    test_sink *sink = test_collect(weir_from_queue(*state, second.receiver, NULL));
    weir_link_sender(batches_of(*state, first, WEIR_NEVER), second.sender);
    weir_graph_stop(*state);
    assert_run(*state, WEIR_STOPPED);
    weir_sender_close(first.sender);
    assert_int_equal(sink->sum, 5);
}

static weir_status send_if_several(void *sender, void *size) {
    return *(int *)size > 1 ? send_on(sender, size) : WEIR_OK;
}

static void batch_goes_early_while_its_queue_is_still_open(void **state) {
    queue q = queue_of(INT, 8);
    weir_for_each(batches_of(*state, q, 100 * PATIENCE), send_if_several, q.sender, NULL);
    weir_graph_stop(*state);
    assert_ok(weir_graph_start(*state));
    assert_status(weir_graph_wait(*state, now(*state) + PATIENCE), WEIR_STOPPED);
    weir_sender_close(q.sender);
}

static void items_that_only_the_ending_lets_into_their_queue_are_a_deadlock(void **state) {
    queue q = queue_of(INT, 8);
    weir_link_sender(batches_of(*state, q, WEIR_NEVER), q.sender);
    weir_graph_stop(*state);
    assert_run(*state, WEIR_EDEADLOCK);
    assert_contains(weir_graph_message(*state), "held back until the stop");
}

static void receiver_that_is_only_kept_does_not_strand_the_graphs_own_items(void **state) {
    queue q = queue_of(INT, 4);
    weir_link_sender(open_ended(*state, 20), q.sender);
    test_sink *sink = test_collect(weir_from_queue(*state, weir_receiver_retain(q.receiver), NULL));
    weir_graph_stop(*state);
    assert_ok(weir_graph_start(*state));
    assert_status(weir_graph_wait(*state, now(*state) + PATIENCE), WEIR_STOPPED);
    weir_receiver_close(q.receiver);
    assert_int_equal(sink->count, 20);
}

static void queue_that_only_an_idle_child_could_feed_ends_after_a_second(void **state) {
    queue requests = queue_of(INT, 4);
    test_sink *sink;
    weir_sender *replies = inbox_of(*state, &sink);
    assert_ok(weir_graph_start(*state));
    weir_graph *child = weir_graph_new(&(weir_graph_options){.parent = *state});
    weir_for_each(weir_from_queue(child, requests.receiver, NULL), send_on, replies, NULL);
    assert_ok(weir_graph_start(child));
    weir_graph_release(child);
    weir_graph_stop(*state);
    assert_status(weir_graph_wait(*state, WEIR_SECOND / 2), WEIR_ETIMEOUT);
    assert_int_equal(sink->finishes, 0);
    assert_status(weir_graph_wait(*state, 3 * WEIR_SECOND), WEIR_ETIMEOUT);
    assert_status(sink->outcome, WEIR_STOPPED);
    weir_sender_close(requests.sender);
    assert_result(*state, WEIR_STOPPED);
    weir_sender_close(replies);
}

static void idle_cycle_of_links_ends_as_stopped(void **state) {
    probe *back = producer_new(*state, forward);
    weir_out *streams[] = {open_ended(*state, 3), back->out};
    int calls = 0;
    weir_out *stream = weir_skip_first(weir_merge(*state, streams, 2, NULL), 1, NULL);
    back->in = weir_in_from(back->actor, weir_map(stream, INT, count_down, &calls, NULL), 0);
    stop_at_rest(*state);
    assert_int_equal(calls, 3);
    assert_status(back->outcome, WEIR_STOPPED);
}

static void publisher_with_no_subscriber_ends(void **state) {
    weir_publisher publisher =
        weir_publish(open_ended(*state, 1), &(weir_publish_options){.keep_alive = true});
    stop_at_rest(*state);
    weir_publisher_release(publisher);
}

static void subscriber_that_holds_items_does_not_keep_a_queue_open(void **state) {
    queue q = queue_of(INT, 4);
    weir_publisher publisher = weir_publish(open_ended(*state, 10), NULL);
    weir_out *streams[] = {weir_from_queue(*state, q.receiver, NULL),
                           weir_subscribe(*state, publisher, INT, NULL)};
    weir_publisher_release(publisher);
    test_collect(weir_concat(*state, streams, 2, &(weir_operator_options){.capacity = 1}));
    stop_at_rest(*state);
    weir_sender_close(q.sender);
}

/* ---- A stopped stream is a prefix, and says so ---- */

static void future_says_that_its_total_is_of_a_prefix(void **state) {
    weir_future *future = total_of(open_ended(*state, 5));
    stop_at_rest(*state);
    assert_stopped_at(future, 10);
    weir_future_free(future);
}

static void value_that_is_made_from_a_stopped_one_says_so_too(void **state) {
    weir_promise *promise;
    weir_future *argument;
    assert_ok(weir_promise_new(&promise, &argument, INT, NULL));
    assert_ok(weir_promise_stop(promise, &(int){4}));
    weir_future *result = weir_once(*state, &argument, 1, INT, twice, NULL, NULL);
    weir_future_free(argument);
    assert_true(weir_graph_run(*state) >= WEIR_OK);
    assert_stopped_at(result, 8);
}

static void assert_prefix(weir_graph *g, weir_out *stream, int count) {
    test_sink *sink = test_collect(stream);
    stop_at_rest(g);
    assert_int_equal(sink->count, count);
    assert_status(sink->outcome, WEIR_STOPPED);
}

static void concat_leaves_no_gap(void **state) {
    weir_out *streams[] = {open_ended(*state, 3), test_source(*state, INT, 5, WEIR_DONE)};
    assert_prefix(*state, weir_concat(*state, streams, 2, NULL), 3);
}

static int compare(void *context, const void *a, const void *b) {
    return *(const int *)a - *(const int *)b;
}

static void merge_sorted_leaves_no_gap(void **state) {
    weir_out *streams[] = {open_ended(*state, 3), test_source(*state, INT, 9, WEIR_DONE)};
    assert_prefix(*state, weir_merge_sorted(*state, streams, 2, compare, NULL, NULL), 5);
}

static weir_status first_of(void *context, void *const *items, void *result) {
    *(int *)result = *(int *)items[0];
    return WEIR_OK;
}

static void zip_ends_with_the_input_that_was_stopped(void **state) {
    weir_out *streams[] = {test_source(*state, INT, 9, WEIR_DONE), open_ended(*state, 3)};
    assert_prefix(*state, weir_zip(*state, streams, 2, INT, first_of, NULL, NULL), 3);
}

static void merge_delivers_everything_and_says_that_it_was_stopped(void **state) {
    weir_out *streams[] = {open_ended(*state, 3), test_source(*state, INT, 9, WEIR_DONE)};
    assert_prefix(*state, weir_merge(*state, streams, 2, NULL), 12);
}

static void subscriber_in_another_graph_learns_of_the_stop(void **state) {
    weir_publisher publisher = weir_publish(open_ended(*state, 3), NULL);
    weir_graph *other = sibling_of(*state);
    test_sink *sink = test_collect(weir_subscribe(other, publisher, INT, NULL));
    weir_publisher_release(publisher);
    assert_ok(weir_graph_start(other));
    stop_at_rest(*state);
    assert_result(other, WEIR_STOPPED);
    assert_int_equal(sink->count, 3);
    weir_graph_free(other);
}

static weir_out *through_publisher(weir_graph *g, weir_out *stream) {
    weir_publisher publisher = weir_publish(stream, &(weir_publish_options){.capacity = 2});
    stream = weir_subscribe(g, publisher, INT, &(weir_subscribe_options){.capacity = 2});
    weir_publisher_release(publisher);
    return stream;
}

static void subscriber_in_the_same_graph_gets_all_that_was_taken_in(void **state) {
    test_sink *sink = test_collect(through_publisher(*state, open_ended(*state, 100)));
    weir_graph_stop(*state);
    assert_run(*state, WEIR_STOPPED);
    assert_int_equal(sink->count, 100);
}

static void subscriber_in_the_same_graph_waits_for_a_slow_receiver(void **state) {
    queue q = queue_of(INT, 1);
    weir_link_sender(through_publisher(*state, open_ended(*state, 100)), q.sender);
    weir_graph_stop(*state);
    assert_ok(weir_graph_start(*state));
    for (int i = 0, item; i < 100; i++) {
        weir_graph_wait(*state, now(*state) + 2 * WEIR_SECOND);
        assert_ok(weir_try_receive(q.receiver, &item));
    }
    assert_result(*state, WEIR_STOPPED);
    weir_receiver_close(q.receiver);
}

static void subscribers_in_the_same_graph_outlast_the_queues_that_feed_them(void **state) {
    queue queues[20];
    test_sink *sinks[20];
    for (int i = 0; i < 20; i++) {
        weir_out *sizes = batches_of(*state, queues[i] = queue_of(INT, 8), WEIR_NEVER);
        sinks[i] = test_collect(through_publisher(*state, sizes));
    }
    weir_graph_stop(*state);
    assert_run(*state, WEIR_STOPPED);
    for (int i = 0; i < 20; i++) {
        weir_sender_close(queues[i].sender);
        assert_int_equal(sinks[i]->sum, 5);
    }
}

static void cycle_through_a_publisher_ends_when_it_has_run_empty(void **state) {
    queue q = queue_of(INT, 4);
    assert_ok(weir_try_send(q.sender, &(int){100}));
    int calls = 0;
    weir_out *work = through_publisher(*state, weir_from_queue(*state, q.receiver, NULL));
    weir_link_sender(weir_map(work, INT, count_down, &calls, NULL), q.sender);
    weir_graph_stop(*state);
    assert_run(*state, WEIR_STOPPED);
    assert_int_equal(calls, 100);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SIM_TEST(queue_stays_open_to_a_child_and_refuses_outsiders),
        SIM_TEST(child_may_ask_to_stop_with_its_parent),
        SIM_TEST(queue_stays_open_to_the_graphs_own_turns),
        BOTH_TEST(list_of_work_ends_when_it_has_run_empty),
        BOTH_TEST(queues_end_from_upstream_down_however_they_were_built),
        BOTH_TEST(batch_goes_early_while_its_queue_is_still_open),
        BOTH_TEST(items_that_only_the_ending_lets_into_their_queue_are_a_deadlock),
        BOTH_TEST(receiver_that_is_only_kept_does_not_strand_the_graphs_own_items),
        SIM_TEST(queue_that_only_an_idle_child_could_feed_ends_after_a_second),
        SIM_TEST(idle_cycle_of_links_ends_as_stopped),
        SIM_TEST(publisher_with_no_subscriber_ends),
        SIM_TEST(subscriber_that_holds_items_does_not_keep_a_queue_open),
        SIM_TEST(future_says_that_its_total_is_of_a_prefix),
        BOTH_TEST(value_that_is_made_from_a_stopped_one_says_so_too),
        SIM_TEST(concat_leaves_no_gap),
        SIM_TEST(merge_sorted_leaves_no_gap),
        SIM_TEST(zip_ends_with_the_input_that_was_stopped),
        SIM_TEST(merge_delivers_everything_and_says_that_it_was_stopped),
        SIM_TEST(subscriber_in_another_graph_learns_of_the_stop),
        BOTH_TEST(subscriber_in_the_same_graph_gets_all_that_was_taken_in),
        SIM_TEST(subscriber_in_the_same_graph_waits_for_a_slow_receiver),
        BOTH_TEST(subscribers_in_the_same_graph_outlast_the_queues_that_feed_them),
        BOTH_TEST(cycle_through_a_publisher_ends_when_it_has_run_empty),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
