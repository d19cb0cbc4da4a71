/* A deadlock is an error that names who waits for whom, and nothing else is called one. */
#include "probe.h"

/* Adds actors "left" and "right" in a cycle without an item, and returns the first. */
static probe *empty_cycle(weir_graph *g) {
    probe *left = probe_new(g, "left", forward);
    probe *right = probe_new(g, "right", forward);
    right->in = weir_in_from(right->actor, left->out = weir_out_new(left->actor, INT), 1);
    left->in = weir_in_from(left->actor, right->out = weir_out_new(right->actor, INT), 1);
    return left;
}

static void empty_cycle_is_a_deadlock(void **state) {
    probe *left = empty_cycle(*state);
    assert_run(*state, WEIR_EDEADLOCK);
    assert_contains(weir_graph_message(*state), "\"left\"");
    assert_contains(weir_graph_message(*state), "\"right\"");
    assert_int_equal(left->finishes, 1);
    assert_true(left->outcome < 0);
}

static weir_status put_on_both(probe *p) {
    weir_put(p->out2, &p->turns);
    return put_numbers(p);
}

static weir_status keep_one_in_ten(probe *p) { return p->turns % 10 ? note_items(p) : forward(p); }

static void uneven_diamond_is_a_deadlock_that_names_the_links(void **state) {
    probe *tee = probe_new(*state, "tee", put_on_both);
    weir_port_set_name(tee->out = weir_out_new(tee->actor, INT), "direct");
    tee->out2 = weir_out_new(tee->actor, INT);
    probe *batch = relay_of(tee->out2, 4);
    batch->turn = keep_one_in_ten;
    probe *zip = probe_new(*state, "zip", note_items);
    zip->in = weir_in_from(zip->actor, tee->out, 4);
    weir_port_set_name(weir_in_from(zip->actor, batch->out, 4), "batches");
    assert_run(*state, WEIR_EDEADLOCK);
    const char *names[] = {"tee", "relay", "zip", "direct", "batches"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        assert_contains(weir_graph_message(*state), names[i]);
    }
}

static weir_status wait_for_interrupt(probe *p) {
    return weir_semaphore_acquire(p->context, 1, WEIR_NEVER);
}

static void background_actors_without_streams_do_not_hide_it(void **state) {
    empty_cycle(*state);
    probe *ticker = probe_new_with(*state, do_nothing, (weir_actor_options){.background = true});
    weir_timer_every(weir_timer_new(ticker->actor), WEIR_SECOND);
    weir_semaphore *never = weir_semaphore_new(0, NULL);
    probe_new_with(*state, wait_for_interrupt,
                   (weir_actor_options){.background = true, .blocking = true})
        ->context = never;
    assert_run(*state, WEIR_EDEADLOCK);
    weir_semaphore_free(never);
}

static void waiting_for_the_stop_is_none(void **state) {
    weir_stop_port_new(probe_new(*state, "keeper", end_at_once)->actor);
    assert_ok(weir_graph_start(*state));
    assert_int_equal(weir_graph_wait(*state, WEIR_SECOND), WEIR_ETIMEOUT);
    weir_graph_stop(*state);
    assert_result(*state, WEIR_STOPPED);
}

static void deadlock_shows_when_the_last_free_actor_ends(void **state) {
    empty_cycle(*state);
    probe *alarm = probe_new(*state, "alarm", end_at_once);
    weir_timer_after(weir_timer_new(alarm->actor), 2 * WEIR_MS);
    assert_run(*state, WEIR_EDEADLOCK);
    assert_int_equal(alarm->turns, 1);
}

static void deadlock_is_found_beside_an_idle_graph(void **state) {
    weir_graph *idle = sibling_of(*state);
    test_collect(silence(idle));
    assert_ok(weir_graph_start(idle));
    empty_cycle(*state);
    assert_run(*state, WEIR_EDEADLOCK);
    assert_running(idle);
    weir_graph_free(idle);
}

static void deadlock_through_a_group_is_found(void **state) {
    probe *left = empty_cycle(*state);
    weir_group_add(weir_group_new(left->actor, WEIR_FAIR), left->in);
    assert_run(*state, WEIR_EDEADLOCK);
}

static void deadlock_through_a_blocking_actor_is_found(void **state) {
    probe *p = blocking_probe_new(*state, "blocking", forward);
    p->out = weir_out_new(p->actor, INT);
    p->in = weir_in_from(p->actor, relay_of(p->out, 1)->out, 1);
    assert_run(*state, WEIR_EDEADLOCK);
}

static void long_deadlock_still_fits_its_message(void **state) {
    probe *head = producer_new(*state, forward);
    weir_out *out = head->out;
    for (int i = 0; i < 1000; i++) out = relay_of(out, 1)->out;
    head->in = weir_in_from(head->actor, out, 1);
    assert_run(*state, WEIR_EDEADLOCK);
    assert_contains(weir_graph_message(*state), "relay");
}

/* The runtime goes idle, and the graph must wait on. */
static void assert_no_deadlock(weir_graph *g) {
    assert_ok(weir_graph_start(g));
    weir_time deadline = weir_runtime_now(weir_graph_runtime(g)) + 20 * WEIR_MS;
    assert_status(weir_graph_wait(g, deadline), WEIR_ETIMEOUT);
}

static void waiting_for_a_permit_is_no_deadlock(void **state) {
    weir_semaphore *semaphore = weir_semaphore_new(0, NULL);
    probe *p = producer_new(*state, end_at_once);
    weir_permit_new(p->actor, semaphore, 1);
    test_collect(p->out);
    assert_no_deadlock(*state);
    weir_semaphore_release(semaphore, 1);
    assert_result(*state, WEIR_OK);
    weir_semaphore_free(semaphore);
}

static void waiting_for_a_queue_is_no_deadlock(void **state) {
    weir_sender *sender = feed(test_sink_new(*state, INT)->in);
    assert_no_deadlock(*state);
    weir_sender_close(sender);
    assert_result(*state, WEIR_OK);
}

static void waiting_for_a_timer_in_a_group_is_no_deadlock(void **state) {
    probe *left = empty_cycle(*state);
    weir_port *group = weir_group_new(left->actor, WEIR_FAIR);
    weir_port *timer = weir_timer_new(left->actor);
    weir_timer_after(timer, 3600 * WEIR_SECOND);
    weir_group_add(group, left->in);
    weir_group_add(group, timer);
    assert_no_deadlock(*state);
}

static void waiting_for_a_custom_port_is_no_deadlock(void **state) {
    test_collect(silence(*state));
    assert_no_deadlock(*state);
}

static void waiting_for_a_blocking_call_is_no_deadlock(void **state) {
    probe *p = blocking_probe_new(*state, "read", linger_once);
    test_collect(weir_out_new(p->actor, INT));
    assert_no_deadlock(*state);
    sem_post(&p->proceed);
    assert_result(*state, WEIR_OK);
}

static void timer_that_nobody_can_set_is_a_deadlock(void **state) {
    weir_timer_new(probe_new(*state, "sleeper", do_nothing)->actor);
    assert_run(*state, WEIR_EDEADLOCK);
    assert_contains(weir_graph_message(*state), "sleeper");
}

static weir_status yield(probe *p) { return WEIR_YIELD; }

/* A simulation's clock stands still while anything is ready, so this takes real time. */
static void deadlock_is_found_beside_a_graph_that_keeps_every_worker_busy(void **state) {
    weir_graph *busy = sibling_of(*state);
    for (size_t i = 0; i <= weir_runtime_workers(weir_graph_runtime(busy)); i++)
        probe_new(busy, "spin", yield);
    assert_ok(weir_graph_start(busy));
    probe *first = producer_new(*state, forward);
    first->in = weir_in_from(first->actor, relay_of(first->out, 1)->out, 1);
    assert_ok(weir_graph_start(*state));
    weir_status result = weir_graph_wait(*state, weir_after(PATIENCE));
    weir_graph_free(busy);
    assert_status(result, WEIR_EDEADLOCK);
    assert_contains(weir_graph_message(*state), "\"relay\" waits on");
}

static void full_queue_whose_receiver_is_stuck_is_a_deadlock(void **state) {
    queue q = queue_of(INT, 1);
    weir_out *branches[2];
    weir_broadcast(test_source(*state, INT, -1, WEIR_DONE), branches, 2, NULL);
    weir_link_sender(branches[1], q.sender);
    weir_out *streams[] = {branches[0], weir_from_queue(*state, q.receiver, NULL)};
    test_collect(weir_concat(*state, streams, 2, NULL));
    assert_ok(weir_graph_start(*state));
    weir_time deadline = weir_runtime_now(weir_graph_runtime(*state)) + PATIENCE;
    assert_status(weir_graph_wait(*state, deadline), WEIR_EDEADLOCK);
}

static void list_of_work_that_has_run_empty_is_no_deadlock(void **state) {
    queue q = queue_of(INT, 1);
    weir_link_sender(weir_from_queue(*state, q.receiver, NULL), q.sender);
    start_and_settle(*state);
    assert_running(*state);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        BOTH_TEST(empty_cycle_is_a_deadlock),
        SIM_TEST(waiting_for_the_stop_is_none),
        BOTH_TEST(background_actors_without_streams_do_not_hide_it),
        BOTH_TEST(uneven_diamond_is_a_deadlock_that_names_the_links),
        BOTH_TEST(deadlock_shows_when_the_last_free_actor_ends),
        BOTH_TEST(deadlock_is_found_beside_an_idle_graph),
        BOTH_TEST(deadlock_through_a_group_is_found),
        BOTH_TEST(deadlock_through_a_blocking_actor_is_found),
        BOTH_TEST(long_deadlock_still_fits_its_message),
        BOTH_TEST(waiting_for_a_permit_is_no_deadlock),
        BOTH_TEST(waiting_for_a_queue_is_no_deadlock),
        BOTH_TEST(waiting_for_a_timer_in_a_group_is_no_deadlock),
        BOTH_TEST(waiting_for_a_custom_port_is_no_deadlock),
        POOL_TEST(waiting_for_a_blocking_call_is_no_deadlock),
        BOTH_TEST(timer_that_nobody_can_set_is_a_deadlock),
        POOL_TEST(deadlock_is_found_beside_a_graph_that_keeps_every_worker_busy),
        BOTH_TEST(full_queue_whose_receiver_is_stuck_is_a_deadlock),
        SIM_TEST(list_of_work_that_has_run_empty_is_no_deadlock),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
