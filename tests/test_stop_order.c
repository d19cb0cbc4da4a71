/* The order in which a stop ends queues, cycles and waits for futures: each only after those that
 * can still bring it an item. */
#include "stop.h"

/* A list of work that gives five items and stays open. */
static weir_out *work_list(weir_graph *g) {
    queue q = queue_of(INT, 8);
    for (int i = 0; i < 5; i++) assert_ok(weir_try_send(q.sender, &i));
    weir_out *branches[2];
    weir_broadcast(weir_from_queue(g, q.receiver, NULL), branches, 2, NULL);
    weir_link_sender(weir_skip_first(branches[1], 5, NULL), q.sender);
    return branches[0];
}

/* One item, at the end of the stream. */
static weir_out *count_of(weir_out *stream) {
    return weir_map(weir_batch(stream, 100, WEIR_NEVER, NULL), INT, size_of, NULL, NULL);
}

static void assert_stop_delivers(weir_graph *g, const test_sink *sink, long sum) {
    weir_graph_stop(g);
    assert_ok(weir_graph_start(g));
    assert_status(weir_graph_wait(g, now(g) + PATIENCE), WEIR_STOPPED);
    assert_int_equal(sink->sum, sum);
}

static void cycle_ends_before_the_queue_that_its_total_needs(void **state) {
    test_sink *sink;
    weir_sender *inbox = inbox_of(*state, &sink);
    weir_link_sender(count_of(work_list(*state)), inbox);
    assert_stop_delivers(*state, sink, 5);
}

static void cycle_ends_before_the_cycle_that_its_total_needs(void **state) {
    queue q = queue_of(INT, 4);
    weir_out *branches[2];
    weir_broadcast(weir_from_queue(*state, q.receiver, NULL), branches, 2, NULL);
    weir_link_sender(weir_skip_first(branches[1], 1, NULL), weir_sender_retain(q.sender));
    weir_link_sender(count_of(work_list(*state)), q.sender);
    assert_stop_delivers(*state, test_collect(branches[0]), 5);
}

static void cycle_of_links_ends_before_the_queue_that_its_total_needs(void **state) {
    test_sink *sink;
    weir_sender *inbox = inbox_of(*state, &sink);
    probe *back = producer_new(*state, forward);
    weir_out *streams[] = {open_ended(*state, 5), back->out}, *branches[2];
    weir_broadcast(weir_merge(*state, streams, 2, NULL), branches, 2, NULL);
    back->in = weir_in_from(back->actor, weir_skip_first(branches[1], 5, NULL), 0);
    weir_link_sender(count_of(branches[0]), inbox);
    assert_stop_delivers(*state, sink, 5);
}

static void cycle_that_waits_for_room_has_not_run_empty(void **state) {
    queue work = queue_of(INT, 8), other = queue_of(INT, 8);
    for (int i = 0; i < 5; i++) assert_ok(weir_try_send(work.sender, &i));
    weir_out *branches[2];
    weir_broadcast(weir_from_queue(*state, work.receiver, NULL), branches, 2, NULL);
    weir_link_sender(weir_take_first(weir_skip_first(branches[1], 4, NULL), 1, NULL), work.sender);
    weir_out *streams[] = {weir_from_queue(*state, other.receiver, NULL), branches[0]};
    weir_out *joined = weir_concat(*state, streams, 2, &(weir_operator_options){.capacity = 1});
    assert_stop_delivers(*state, test_collect(joined), 0);
    weir_sender_close(other.sender);
}

static void cycle_does_not_wait_for_a_timeout_downstream(void **state) {
    weir_out *stream = weir_timeout(work_list(*state), 100 * PATIENCE, NULL);
    assert_stop_delivers(*state, test_collect(stream), 10);
}

static weir_status refuse(void *context, void *item, void *result) {
    return weir_fail(WEIR_EINVAL, "refused");
}

static weir_status ignore_outcome(void *context, weir_status outcome) { return WEIR_OK; }

static void error_that_passes_a_cycle_by_does_not_wait_for_a_timeout(void **state) {
    queue q = queue_of(INT, 4);
    weir_out *streams[] = {silence(*state),
                           weir_map(test_source(*state, INT, 1, WEIR_DONE), INT, refuse, NULL,
                                    &(weir_callback_options){.finish = ignore_outcome})};
    weir_link_sender(weir_concat(*state, streams, 2, NULL), weir_sender_retain(q.sender));
    weir_out *branches[2];
    weir_broadcast(weir_from_queue(*state, q.receiver, NULL), branches, 2, NULL);
    weir_link_sender(branches[1], q.sender);
    test_collect(weir_timeout(branches[0], 100 * PATIENCE, NULL));
    assert_ok(weir_graph_start(*state));
    assert_status(weir_graph_wait(*state, WEIR_MS), WEIR_ETIMEOUT);
    weir_graph_stop(*state);
    assert_status(weir_graph_wait(*state, now(*state) + PATIENCE), WEIR_EINVAL);
}

static void totals_that_turns_send_pass_down_queues_in_the_order_of_building(void **state) {
    queue queues[40];
    for (int i = 0; i < 40; i++) queues[i] = queue_of(INT, 4);
    assert_ok(weir_try_send(queues[0].sender, &(int){7}));
    for (int i = 0; i < 39; i++)
        weir_for_each(count_of(weir_from_queue(*state, queues[i].receiver, NULL)), send_on,
                      queues[i + 1].sender, NULL);
    assert_stop_delivers(*state, test_collect(weir_from_queue(*state, queues[39].receiver, NULL)),
                         1);
    for (int i = 0; i < 40; i++) weir_sender_close(queues[i].sender);
}

static void queue_far_down_a_chain_stays_open_to_the_graphs_own_turns(void **state) {
    weir_sender *senders[200];
    weir_out *stream = open_ended(*state, 5), *branches[2];
    for (int i = 0; i < 200; i++) {
        queue q = queue_of(INT, 8);
        if (i == 199) {
            weir_broadcast(stream, branches, 2, NULL);
            weir_for_each(count_of(branches[1]), send_on, q.sender, NULL);
            stream = branches[0];
        }
        weir_link_sender(stream, weir_sender_retain(senders[i] = q.sender));
        stream = weir_from_queue(*state, q.receiver, NULL);
    }
    assert_stop_delivers(*state, test_collect(stream), 10 + 5);
    for (int i = 0; i < 200; i++) weir_sender_close(senders[i]);
}

static weir_status lend_buffer(void *context, void *item, void *result) { return WEIR_OK; }

static weir_status return_buffer(void *context, void *item, void *result) {
    weir_bytes_release(item);
    *(int *)result = 1;
    return WEIR_OK;
}

static void queue_ends_though_buffers_wait_behind_it(void **state) {
    weir_pool *pool = weir_pool_new(1, 1, NULL);
    queue q = queue_of(&weir_bytes_type, 4);
    weir_out *streams[] = {weir_from_queue(*state, q.receiver, NULL),
                           weir_map(open_ended(*state, 5), &weir_bytes_type, lend_buffer, NULL,
                                    &(weir_callback_options){.pool = pool})};
    weir_pool_free(pool);
    test_collect(weir_map(weir_concat(*state, streams, 2, NULL), INT, return_buffer, NULL, NULL));
    stop_at_rest(*state);
    weir_sender_close(q.sender);
}

static weir_status forward_with_permit(probe *p) {
    weir_permit_take(p->port);
    return forward(p);
}

static void queue_stays_open_while_permits_come_slowly(void **state) {
    test_sink *sink;
    weir_sender *inbox = inbox_of(*state, &sink);
    weir_semaphore *permits = weir_semaphore_new(0, NULL);
    probe *gate = consumer_of(open_ended(*state, 3), 1, forward_with_permit);
    gate->port = weir_permit_new(gate->actor, permits, 1);
    weir_for_each(gate->out = weir_out_new(gate->actor, INT), send_on, inbox, NULL);
    weir_graph_stop(*state);
    assert_ok(weir_graph_start(*state));
    for (int i = 0; i < 4; i++) {
        assert_status(weir_graph_wait(*state, now(*state) + 3 * WEIR_SECOND), WEIR_ETIMEOUT);
        assert_ok(weir_semaphore_release(permits, 1));
    }
    assert_result(*state, WEIR_STOPPED);
    assert_int_equal(sink->count, 3);
    weir_semaphore_free(permits);
    weir_sender_close(inbox);
}

static void once_gets_the_total_of_its_own_graph(void **state) {
    queue q = queue_of(INT, 4);
    assert_ok(weir_try_send(q.sender, &(int){21}));
    weir_future *totals[] = {total_of(weir_from_queue(*state, q.receiver, NULL)),
                             total_of(work_list(*state))};
    weir_future *result = weir_once(*state, totals, 2, INT, twice, NULL, NULL);
    weir_graph_stop(*state);
    assert_run(*state, WEIR_STOPPED);
    assert_stopped_at(result, 42);
    weir_future_free(totals[0]);
    weir_future_free(totals[1]);
    weir_sender_close(q.sender);
}

/* A source without end, whose every turn needs `future`. Takes over the handle. */
static weir_out *gated_by(weir_graph *g, weir_future *future) {
    probe *p = producer_new(g, put_numbers);
    weir_future_port_new(p->actor, future);
    weir_future_free(future);
    return p->out;
}

static void future_gives_a_source_one_turn_after_a_stop(void **state) {
    weir_out *stream = gated_by(*state, total_of(open_ended(*state, 5)));
    assert_stop_delivers(*state, test_collect(count_of(stream)), 1);
}

static void wait_for_a_future_from_outside_ends_before_the_queue_that_it_feeds(void **state) {
    test_sink *sink;
    weir_sender *inbox = inbox_of(*state, &sink);
    weir_promise *promise;
    weir_future *future;
    assert_ok(weir_promise_new(&promise, &future, INT, NULL));
    weir_link_sender(weir_fold(gated_by(*state, future), INT, &(int){7}, add, NULL, NULL), inbox);
    assert_stop_delivers(*state, sink, 7);
    weir_promise_free(promise);
}

static void wait_for_a_future_ends_before_a_newer_queue_that_its_turns_send_to(void **state) {
    queue q = queue_of(INT, 4);
    weir_promise *promise;
    weir_future *future;
    assert_ok(weir_promise_new(&promise, &future, INT, NULL));
    weir_out *total = weir_fold(gated_by(*state, future), INT, &(int){7}, add, NULL, NULL);
    weir_for_each(total, send_on, q.sender, NULL);
    assert_stop_delivers(*state, test_collect(weir_from_queue(*state, q.receiver, NULL)), 7);
    weir_sender_close(q.sender);
    weir_promise_free(promise);
}

static void source_gets_the_total_of_an_older_queue(void **state) {
    weir_out *stream = gated_by(*state, total_of(work_list(*state)));
    assert_stop_delivers(*state, test_collect(count_of(stream)), 1);
}

static weir_status await_future_then_put(probe *p) {
    if (p->turns > 1) return put_numbers(p);
    weir_port_switch(p->port, true);
    return WEIR_OK;
}

static void future_that_a_turn_has_switched_on_outlasts_a_stop(void **state) {
    weir_future *total = total_of(open_ended(*state, 5));
    probe *p = producer_new(*state, await_future_then_put);
    weir_port_switch(p->port = weir_future_port_new(p->actor, total), false);
    weir_future_free(total);
    test_sink *sink = test_collect(p->out);
    stop_at_rest(*state);
    assert_int_equal(sink->count, 1);
}

static void future_that_the_stop_leaves_without_a_value_is_no_failure(void **state) {
    weir_promise *promise;
    weir_future *future;
    assert_ok(weir_promise_new(&promise, &future, INT, NULL));
    weir_into_promise(silence(*state), promise, NULL);
    weir_future *result = weir_once(*state, &future, 1, INT, twice, NULL, NULL);
    assert_stop_delivers(*state, test_collect(gated_by(*state, future)), 0);
    assert_status(weir_future_wait(result, 0), WEIR_CANCELLED);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        BOTH_TEST(cycle_ends_before_the_queue_that_its_total_needs),
        BOTH_TEST(cycle_ends_before_the_cycle_that_its_total_needs),
        BOTH_TEST(cycle_of_links_ends_before_the_queue_that_its_total_needs),
        BOTH_TEST(cycle_that_waits_for_room_has_not_run_empty),
        BOTH_TEST(cycle_does_not_wait_for_a_timeout_downstream),
        SIM_TEST(error_that_passes_a_cycle_by_does_not_wait_for_a_timeout),
        BOTH_TEST(totals_that_turns_send_pass_down_queues_in_the_order_of_building),
        SIM_TEST(queue_far_down_a_chain_stays_open_to_the_graphs_own_turns),
        SIM_TEST(queue_ends_though_buffers_wait_behind_it),
        SIM_TEST(queue_stays_open_while_permits_come_slowly),
        BOTH_TEST(once_gets_the_total_of_its_own_graph),
        BOTH_TEST(future_gives_a_source_one_turn_after_a_stop),
        BOTH_TEST(wait_for_a_future_from_outside_ends_before_the_queue_that_it_feeds),
        BOTH_TEST(wait_for_a_future_ends_before_a_newer_queue_that_its_turns_send_to),
        BOTH_TEST(source_gets_the_total_of_an_older_queue),
        SIM_TEST(future_that_a_turn_has_switched_on_outlasts_a_stop),
        BOTH_TEST(future_that_the_stop_leaves_without_a_value_is_no_failure),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
