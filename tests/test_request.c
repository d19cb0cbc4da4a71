#include "service.h"

static void calls_allocate_nothing(void **state) {
    service s = service_of(1);
    add_server(*state, &s);
    client actor = {.count = 1000, .timeout = 1000 * WEIR_SECOND}, thread = actor;
    add_client(*state, s, &actor);
    assert_ok(weir_graph_start(*state));
    size_t calls = test_memory.calls;
    thread.caller = s.caller;
    ask_thread(&thread);
    service_free(s);
    assert_ok(weir_graph_wait(*state, WEIR_NEVER));
    assert_int_equal(test_memory.calls, calls);
    assert_int_equal(thread.answered, 1000);
    assert_int_equal(actor.answered, 1000);
}

static void many_actors_wait_for_room_in_a_small_queue(void **state) {
    service s = service_of(1);
    add_server(*state, &s);
    client clients[50];
    for (size_t i = 0; i < COUNT_OF(clients); i++) {
        clients[i] = (client){.count = 40, .timeout = WEIR_NEVER};
        add_client(*state, s, &clients[i]);
    }
    service_free(s);
    assert_run(*state, WEIR_OK);
    for (size_t i = 0; i < COUNT_OF(clients); i++) assert_int_equal(clients[i].answered, 40);
}

static void callers_get_room_in_the_order_in_which_they_came(void **state) {
    service s = service_of(1);
    client clients[8];
    weir_graph *graphs[COUNT_OF(clients)];
    for (int i = 0; i < 8; i++) {
        graphs[i] = weir_graph_new(&(weir_graph_options){.runtime = weir_graph_runtime(*state)});
        clients[i] = (client){.asked = i, .count = i + 1, .timeout = WEIR_NEVER};
        add_client(graphs[i], s, &clients[i]);
        assert_ok(weir_graph_start(graphs[i]));
        step(*state, WEIR_SECOND);
    }
    for (int i = 0; i < 8; i++) { /* with no step between: a request does not need its actor */
        question q;
        assert_ok(weir_try_receive(s.receiver, &q));
        assert_int_equal(*q.number.value, i + 1);
        assert_ok(answer(&q));
    }
    step(*state, WEIR_SECOND);
    for (int i = 0; i < 8; i++) {
        assert_ok(weir_graph_free(graphs[i]));
        assert_int_equal(clients[i].answered, 1);
    }
    service_free(s);
}

static void late_reply_is_dropped_and_never_answers_the_next_call(void **state) {
    (void)state;
    service s = service_of(2);
    weir_time deadline = weir_after(WEIR_MS);
    assert_status(call(s.caller, 100, deadline), WEIR_EEXPIRED);
    assert_contains(weir_last_error()->message, "\"twice\"");
    question late = receive(s);
    assert_int_equal(late.request.deadline, deadline);
    assert_false(weir_request_wanted(&late.request));

    client c = {.count = 1, .timeout = WEIR_NEVER};
    start_client(s.caller, &c);
    question current = receive(s);
    assert_status(answer(&late), WEIR_ECLOSED);
    assert_int_equal(tracked_dropped, 1);
    assert_true(weir_request_wanted(&current.request));
    assert_ok(answer(&current));
    assert_false(weir_request_wanted(&current.request));
    weir_request_drop(&current.request);
    pthread_join(c.thread, NULL);
    assert_int_equal(c.last, 2);
    service_free(s);
}

static void request_outlives_its_caller(void **state) {
    (void)state;
    service s = service_of(2);
    assert_status(call(s.caller, 1, weir_after(WEIR_US)), WEIR_EEXPIRED);
    weir_caller_free(s.caller);
    s.caller = NULL;
    question late = receive(s);
    assert_status(answer(&late), WEIR_ECLOSED);
    service_free(s);
}

static void thread_gives_up_on_a_full_queue(void **state) {
    (void)state;
    service s = service_of(1);
    assert_status(call(s.caller, 1, 0), WEIR_EEXPIRED);
    assert_status(call(s.caller, 2, 0), WEIR_EEXPIRED);
    assert_status(call(s.caller, 3, weir_after(WEIR_MS)), WEIR_EEXPIRED);
    assert_contains(weir_last_error()->message, "no room");
    assert_int_equal(tracked_dropped, 2);
    service_free(s);
}

static void one_deadline_covers_the_queue_and_the_reply(void **state) {
    service s = service_of(1);
    client c = {.count = 3, .timeout = 10 * WEIR_SECOND};
    add_client(*state, s, &c);
    assert_ok(weir_graph_start(*state));
    step(*state, 15 * WEIR_SECOND); /* the first has expired, and the second waits for room */
    question first = receive(s);
    drop_question(&first);
    assert_ok(weir_graph_wait(*state, WEIR_NEVER));
    assert_int_equal(c.expired, 3);
    assert_int_equal(c.ended, 30 * WEIR_SECOND);
    question second = receive(s);
    assert_int_equal(*second.number.value, 2);
    assert_status(answer(&second), WEIR_ECLOSED);
    assert_status(weir_try_receive(s.receiver, &second), WEIR_EAGAIN);
    service_free(s);
}

static void each_call_has_its_own_deadline_and_leaves_no_alarm(void **state) {
    service s = service_of(4);
    weir_runtime *runtime = weir_graph_runtime(*state);
    const weir_time timeouts[] = {50, 10, 100, 1000};
    client c = {.count = 4, .timeout = timeouts[0]};
    add_client(*state, s, &c);
    c.timer = weir_timer_new(weir_port_actor(c.port));
    weir_port_switch(c.timer, false);
    assert_ok(weir_graph_start(*state));
    for (int i = 0; i < 4; i++) {
        step(*state, 1);
        question q = receive(s);
        c.timeout = timeouts[(i + 1) % 4];
        if (i == 1) { /* which is due before the alarm of the first */
            step(*state, 20);
            assert_int_equal(c.ended, q.request.deadline);
        }
        assert_status(answer(&q), i == 1 ? WEIR_ECLOSED : WEIR_OK);
    }
    step(*state, WEIR_NEVER);
    assert_int_equal(c.answered, 3);
    assert_int_equal(weir_runtime_now(runtime), c.ended);
    weir_graph_cancel(*state);
    assert_true(weir_graph_wait(*state, WEIR_NEVER) < 0);
    service_free(s);
}

static void call_expires_after_an_earlier_calls_alarm(void **state) {
    service s = service_of(4);
    client c = {.count = 2, .timeout = 100};
    add_client(*state, s, &c);
    assert_ok(weir_graph_start(*state));
    step(*state, 1);
    question q = receive(s);
    c.timeout = 500;
    assert_ok(answer(&q));
    assert_ok(weir_graph_wait(*state, WEIR_NEVER));
    q = receive(s);
    assert_int_equal(c.ended, q.request.deadline);
    assert_int_equal(c.expired, 1);
    drop_question(&q);
    service_free(s);
}

static void failure_or_drop_reaches_the_caller(void **state) {
    service s = service_of(2);
    client actor = {.count = 1, .timeout = WEIR_NEVER}, thread = actor;
    add_client(*state, s, &actor);
    assert_ok(weir_graph_start(*state));
    question q = receive(s);
    weir_request_fail(&q.request, weir_fail(WEIR_EINVAL, "odd"));
    drop_question(&q);
    assert_ok(weir_graph_wait(*state, WEIR_NEVER));
    assert_status(actor.last, WEIR_EINVAL);

    start_client(s.caller, &thread);
    q = receive(s);
    drop_question(&q);
    pthread_join(thread.thread, NULL);
    assert_status(thread.last, WEIR_ECLOSED);
    service_free(s);
}

static void service_that_goes_fails_queued_waiting_and_later_calls(void **state) {
    service s = service_of(1);
    client a = {.count = 1, .timeout = WEIR_NEVER}, b = a;
    add_client(*state, s, &a);
    add_client(*state, s, &b);
    assert_ok(weir_graph_start(*state));
    step(*state, WEIR_SECOND);
    weir_receiver_close(s.receiver);
    s.receiver = NULL;
    assert_ok(weir_graph_wait(*state, WEIR_NEVER));
    assert_status(a.last, WEIR_ECLOSED);
    assert_status(b.last, WEIR_ECLOSED);
    assert_status(call(s.caller, 1, WEIR_NEVER), WEIR_ECLOSED);
    service_free(s);
}

static void cancelled_callers_drop_what_they_hold(void **state) {
    service s = service_of(1);
    client a = {.count = 1, .timeout = WEIR_NEVER}, b = a;
    add_client(*state, s, &a);
    add_client(*state, s, &b);
    assert_ok(weir_graph_start(*state));
    step(*state, WEIR_SECOND);
    weir_graph_cancel(*state);
    assert_status(weir_graph_wait(*state, WEIR_NEVER), WEIR_CANCELLED);
    assert_int_equal(tracked_dropped, 1);
    question q = receive(s);
    assert_false(weir_request_wanted(&q.request));
    assert_status(answer(&q), WEIR_ECLOSED);
    service_free(s);
}

/* Calls the service for each number on its input. */
typedef struct stage {
    weir_in *in;
    weir_port *port;
    int taken, answered;
} stage;

static weir_status call_for_each(weir_actor *self, void *state) {
    stage *s = state;
    tracked reply;
    question q;
    weir_status status = weir_call_end(s->port, &reply);
    weir_port_switch(s->in, status == WEIR_OK);
    if (status == WEIR_OK) s->answered += tracked_take(reply) == 2 * s->answered;
    if (status != WEIR_EAGAIN) return status;
    if (!weir_take(s->in, &q.number)) return WEIR_DONE;
    if (++s->taken == 100) weir_graph_stop(weir_actor_graph(self));
    return weir_call_begin(s->port, &q, WEIR_NEVER);
}

static void stopped_graph_drains_through_its_own_service(void **state) {
    service s = service_of(1);
    add_server(*state, &s);
    stage caller = {0};
    weir_actor *actor = weir_actor_new(*state, "stage", call_for_each, &caller);
    caller.in = weir_in_from(actor, test_source(*state, &tracked_type, -1, WEIR_DONE), 32);
    caller.port = weir_call_port_new(actor, s.sender, &tracked_type);
    assert_run(*state, WEIR_STOPPED);
    assert_true(caller.taken >= 100);
    assert_int_equal(caller.answered, caller.taken);
    assert_status(call(s.caller, 1, WEIR_NEVER), WEIR_ECLOSED);
    service_free(s);
}

static weir_status call_in_turn(weir_actor *self, void *state) {
    (void)self;
    ask_thread(state);
    return WEIR_DONE;
}

static void cancel_interrupts_a_blocking_actors_call(void **state) {
    service s = service_of(1);
    client c = {.count = 1, .timeout = WEIR_NEVER, .caller = s.caller};
    weir_actor_new_with(*state,
                        &(weir_actor_options){.turn = call_in_turn, .state = &c, .blocking = true});
    assert_ok(weir_graph_start(*state));
    question q = receive(s);
    weir_graph_cancel(*state);
    weir_graph_wait(*state, WEIR_NEVER);
    assert_status(c.last, WEIR_CANCELLED);
    assert_status(answer(&q), WEIR_ECLOSED);
    service_free(s);
}

static void blocking_call_in_a_turn_is_misuse_and_sends_nothing(void **state) {
    service s = service_of(1);
    client c = {.count = 1, .timeout = WEIR_NEVER, .caller = s.caller};
    weir_actor_new(*state, "impatient", call_in_turn, &c);
    weir_graph_run(*state);
    assert_status(c.last, WEIR_EMISUSE);
    assert_int_equal(tracked_dropped, 1);
    service_free(s);
}

static weir_status begin_twice(weir_actor *self, void *state) {
    client *c = state;
    ask_turn(self, c);
    return weir_call_begin(c->port, &(question){0}, WEIR_NEVER);
}

static void misuse_is_an_error(void **state) {
    service s = service_of(1);
    int small = 0;
    tracked reply;
    assert_status(weir_call(s.caller, &small, &reply, WEIR_NEVER), WEIR_EMISUSE);
    question q = {.number = tracked_make(1)};
    assert_status(weir_call(s.caller, &q, &small, WEIR_NEVER), WEIR_EMISUSE);

    client c = {.count = 1, .timeout = WEIR_NEVER};
    start_client(s.caller, &c);
    q = receive(s);
    assert_status(weir_reply(&q.request, &small), WEIR_EMISUSE);
    assert_status(weir_reply(&q.request, &small), WEIR_EMISUSE);
    drop_question(&q);
    pthread_join(c.thread, NULL);
    assert_status(c.last, WEIR_EMISUSE);

    c = (client){.count = 1, .timeout = WEIR_NEVER};
    c.port =
        weir_call_port_new(weir_actor_new(*state, "ask", begin_twice, &c), s.sender, &tracked_type);
    assert_run(*state, WEIR_EMISUSE);
    assert_contains(weir_graph_message(*state), "is open");
    service_free(s);
}

static void queue_of_anything_else_is_no_service(void **state) {
    service s = {0};
    assert_ok(weir_queue_new(&s.sender, &s.receiver, WEIR_TYPE(question), 1, NULL));
    assert_null(weir_caller_new(s.sender, NULL, NULL));
    assert_contains(weir_last_error()->message, "WEIR_REQUEST_TYPE");
    assert_null(weir_caller_new(NULL, NULL, NULL));
    client c = {0};
    add_client(*state, s, &c);
    assert_run(*state, WEIR_EINVAL);
    service_free(s);
}

static void replies_race_with_deadlines(void **state) {
    service s = service_of(2);
    add_server(*state, &s);
    client clients[6];
    for (size_t i = 0; i < 6; i++) {
        clients[i] = (client){.count = 2000, .timeout = 60 * WEIR_US, .random = test_seed() + i};
    }
    for (size_t i = 0; i < 3; i++) add_client(*state, s, &clients[i]);
    assert_ok(weir_graph_start(*state));
    for (size_t i = 3; i < 6; i++) start_client(caller_of(s.sender), &clients[i]);
    for (size_t i = 3; i < 6; i++) {
        pthread_join(clients[i].thread, NULL);
        weir_caller_free(clients[i].caller);
    }
    service_free(s);
    assert_ok(weir_graph_wait(*state, WEIR_NEVER));
    for (size_t i = 0; i < 6; i++) assert_int_equal(clients[i].answered + clients[i].expired, 2000);
}

static void crowd_of_callers_does_not_starve_a_plain_sender(void **state) {
    service s = service_of(1);
    add_server(*state, &s);
    client clients[8];
    for (size_t i = 0; i < COUNT_OF(clients); i++) {
        clients[i] = (client){.count = INT32_MAX / 2, .timeout = WEIR_NEVER};
        add_client(*state, s, &clients[i]);
    }
    assert_ok(weir_graph_start(*state));
    for (int i = 0; i < 20; i++) {
        assert_int_equal(call(s.caller, i, WEIR_NEVER), 2 * i);
        question q = {.number = tracked_make(i)};
        assert_ok(weir_send(s.sender, &q, WEIR_NEVER));
    }
    weir_graph_cancel(*state);
    assert_status(weir_graph_wait(*state, WEIR_NEVER), WEIR_CANCELLED);
    service_free(s);
}

static void cache_example_answers_a_thread_and_an_actor(void **state) {
    (void)state;
    test_output run = test_run("weir-cache 100000 91 97 91 | sort");
    assert_string_equal(run.text, "actor: 91: 7\nactor: 91: 7\nactor: 97: 97\n"
                                  "thread: 91: 7\nthread: 91: 7\nthread: 97: 97\n");
    run = test_run("weir-cache 20 18446744073709551557 2>&1");
    assert_int_equal(run.status, 1);
    assert_contains(run.text, "thread: 18446744073709551557: ");
    assert_contains(run.text, "deadline");
    assert_contains(test_run("weir-cache 100000 1 2>&1").text, "no prime factors");
    assert_int_equal(test_run("weir-cache 5 x 2>&1").status, 2);
    assert_contains(test_run("weir-cache --help").text, "usage");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        POOL_TEST(calls_allocate_nothing),
        BOTH_TEST(many_actors_wait_for_room_in_a_small_queue),
        SIM_TEST(callers_get_room_in_the_order_in_which_they_came),
        POOL_TEST(late_reply_is_dropped_and_never_answers_the_next_call),
        POOL_TEST(request_outlives_its_caller),
        POOL_TEST(thread_gives_up_on_a_full_queue),
        SIM_TEST(one_deadline_covers_the_queue_and_the_reply),
        SIM_TEST(each_call_has_its_own_deadline_and_leaves_no_alarm),
        SIM_TEST(call_expires_after_an_earlier_calls_alarm),
        POOL_TEST(failure_or_drop_reaches_the_caller),
        SIM_TEST(service_that_goes_fails_queued_waiting_and_later_calls),
        SIM_TEST(cancelled_callers_drop_what_they_hold),
        BOTH_TEST(stopped_graph_drains_through_its_own_service),
        POOL_TEST(cancel_interrupts_a_blocking_actors_call),
        BOTH_TEST(blocking_call_in_a_turn_is_misuse_and_sends_nothing),
        POOL_TEST(misuse_is_an_error),
        SIM_TEST(queue_of_anything_else_is_no_service),
        POOL_TEST(replies_race_with_deadlines),
        POOL_TEST(crowd_of_callers_does_not_starve_a_plain_sender),
        cmocka_unit_test(cache_example_answers_a_thread_and_an_actor),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
