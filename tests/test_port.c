/* A user's own kind of port. */
#include "probe.h"

/* Ready while its count is positive. */
typedef struct bell {
    pthread_mutex_t lock;
    weir_port *port; /* NULL once detached */
    atomic_int rings;
    int detaches;
    bool detached_null;
} bell;

static weir_status bell_ready(weir_port *port, void *state) {
    /* Relaxed: weir_port_wake() promises the ordering. */
    int rings = atomic_load_explicit(&((bell *)state)->rings, memory_order_relaxed);
    if (rings < 0) return weir_fail(WEIR_ECLOSED, "the bell cracked");
    return rings > 0 ? WEIR_OK : WEIR_EAGAIN;
}

static void bell_detach(weir_port *port, void *state) {
    bell *b = state;
    pthread_mutex_lock(&b->lock);
    b->port = NULL;
    b->detaches++;
    b->detached_null = !port;
    pthread_mutex_unlock(&b->lock);
}

static const weir_port_kind bell_kind = {
    .name = "bell", .ready = bell_ready, .detach = bell_detach};

/* False once the port is detached. */
static bool ring(bell *b, int count) {
    atomic_fetch_add_explicit(&b->rings, count, memory_order_relaxed);
    pthread_mutex_lock(&b->lock);
    bool attached = b->port;
    if (attached) weir_port_wake(b->port);
    pthread_mutex_unlock(&b->lock);
    return attached;
}

static probe *listener_new(weir_graph *g, probe_turn *turn) {
    probe *p = probe_new(g, "listener", turn);
    bell *b = p->context = weir_graph_alloc(g, sizeof *b);
    pthread_mutex_init(&b->lock, NULL);
    p->port = b->port = weir_port_new(p->actor, &bell_kind, b);
    return p;
}

static weir_status answer(probe *p) {
    ((bell *)p->context)->rings--;
    sem_post(&p->entered);
    return WEIR_OK;
}

static void turn_comes_only_when_the_port_says_so(void **state) {
    probe *p = listener_new(*state, answer);
    ring(p->context, 2);
    start_and_settle(*state);
    assert_int_equal(p->turns, 2);
    ring(p->context, 0);
    settle(*state);
    assert_int_equal(p->turns, 2);
    ring(p->context, 1);
    settle(*state);
    assert_int_equal(p->turns, 3);
}

static void wake_that_races_with_ready_is_not_lost(void **state) {
    probe *p = listener_new(*state, answer);
    assert_ok(weir_graph_start(*state));
    for (int i = 0; i < 3000; i++) {
        ring(p->context, 1);
        assert_true(await(&p->entered));
    }
}

static weir_status ring_until_detached(void *context) {
    while (ring(context, 1)) sched_yield();
    return WEIR_OK;
}

static void wakes_may_race_with_the_end_of_the_actor(void **state) {
    for (int round = 0; round < 30; round++) {
        weir_graph *g = sibling_of(*state);
        bell b = {.lock = PTHREAD_MUTEX_INITIALIZER};
        b.port = weir_port_new(probe_new(g, "listener", end_in_third_turn)->actor, &bell_kind, &b);
        caller ringer;
        caller_start(&ringer, ring_until_detached, &b);
        assert_run(g, WEIR_OK);
        weir_graph_free(g);
        caller_join(&ringer);
        assert_int_equal(b.detaches, 1);
    }
}

static void error_from_ready_fails_the_actor(void **state) {
    ring(listener_new(*state, answer)->context, -1);
    assert_run(*state, WEIR_ECLOSED);
    assert_contains(weir_graph_message(*state), "listener");
    assert_contains(weir_graph_message(*state), "the bell cracked");
}

static weir_status note_detaches(weir_actor *self, void *state, weir_status outcome) {
    probe *p = state;
    note(p, ((bell *)p->context)->detaches);
    return WEIR_OK;
}

static void detach_comes_once_before_finish_even_without_a_start(void **state) {
    for (int started = 0; started < 2; started++) {
        weir_graph *g = sibling_of(*state);
        bell b = {.lock = PTHREAD_MUTEX_INITIALIZER};
        probe log = {.context = &b};
        weir_actor_options options = {.turn = probe_run, .state = &log, .finish = note_detaches};
        weir_port_new(weir_actor_new_with(g, &options), &bell_kind, &b);
        if (started) assert_ok(weir_graph_start(g));
        weir_graph_free(g);
        assert_notes(&log, 1);
        assert_int_equal(b.detaches, 1);
        assert_false(b.detached_null);
    }
}

static void port_that_cannot_be_made_is_detached_at_once(void **state) {
    bell b = {.lock = PTHREAD_MUTEX_INITIALIZER};
    assert_null(weir_port_new(NULL, &bell_kind, &b));
    assert_int_equal(b.detaches, 1);
    assert_true(b.detached_null);
}

static void state_is_given_only_to_its_own_kind(void **state) {
    probe *p = stalled(listener_new(*state, answer));
    assert_ptr_equal(weir_port_state(p->port, &bell_kind), p->context);
    assert_null(weir_port_state(p->port2, &bell_kind));
    assert_null(weir_port_state(weir_timer_new(p->actor), &bell_kind));
}

static weir_status answer_in_a_group(probe *p) {
    note(p, weir_group_pick(p->group));
    return answer(p);
}

static void port_can_be_a_member_of_a_group(void **state) {
    probe *p = stalled(listener_new(*state, answer_in_a_group));
    p->group = weir_group_new(p->actor, WEIR_FAIR);
    weir_group_add(p->group, p->port2);
    weir_group_add(p->group, p->port);
    start_and_settle(*state);
    ring(p->context, 2);
    settle(*state);
    assert_notes(p, 1, 1);
}

/* Ready from the moment in `state`. */
static weir_status gate_ready(weir_port *port, void *state) {
    weir_time opens = *(weir_time *)state;
    if (weir_now() >= opens) return WEIR_OK;
    weir_port_wake_at(port, opens + WEIR_SECOND * 3600);
    weir_port_wake_at(port, opens);
    return WEIR_EAGAIN;
}

static weir_status note_time(probe *p) {
    note(p, weir_now());
    return WEIR_DONE;
}

static void wake_at_replaces_the_earlier_request(void **state) {
    static const weir_port_kind gate = {.name = "gate", .ready = gate_ready};
    weir_time opens = weir_runtime_now(weir_graph_runtime(*state)) + 3 * WEIR_MS;
    probe *p = probe_new(*state, "probe", note_time);
    weir_port_new(p->actor, &gate, &opens);
    assert_ok(weir_graph_start(*state));
    assert_ok(weir_graph_wait(*state, opens + PATIENCE));
    assert_true(p->notes[0] >= opens);
}

/* ---- Flags ---- */

static const weir_port_kind flag_kind = {.name = "flag"};

static weir_status wake_again_in_first_turn(probe *p) {
    if (p->turns == 1) weir_port_wake(p->port);
    return WEIR_OK;
}

static void flag_admits_one_turn_after_each_run_of_wakes(void **state) {
    probe *p = probe_new(*state, "probe", wake_again_in_first_turn);
    p->port = weir_port_new(p->actor, &flag_kind, NULL);
    weir_port_wake(p->port);
    weir_port_wake(p->port);
    start_and_settle(*state);
    assert_int_equal(p->turns, 2);
    weir_port_wake(p->port);
    settle(*state);
    assert_int_equal(p->turns, 3);
}

static void flag_stays_raised_until_a_turn_follows(void **state) {
    probe *p = probe_new(*state, "probe", note_items);
    p->port = weir_port_new(p->actor, &flag_kind, NULL);
    weir_sender *sender = feed(p->in = weir_in_new(p->actor, INT));
    start_and_settle(*state);
    weir_port_wake(p->port);
    settle(*state);
    for (int i = 0; i < 2; i++) assert_ok(weir_try_send(sender, &i));
    settle(*state);
    assert_notes(p, 0);
    weir_sender_close(sender);
}

static weir_status note_pick_and_time(probe *p) {
    note(p, weir_group_pick(p->group));
    note(p, weir_now());
    if (p->turns == 1) weir_port_wake_at(p->port, WEIR_SECOND);
    return WEIR_OK;
}

static void alarm_raises_a_flag_in_a_group(void **state) {
    probe *p = probe_new(*state, "probe", note_pick_and_time);
    p->group = weir_group_new(p->actor, WEIR_FAIR);
    weir_group_add(p->group, p->port = weir_port_new(p->actor, &flag_kind, NULL));
    weir_group_add(p->group, p->port2 = weir_port_new(p->actor, &flag_kind, NULL));
    weir_port_wake(p->port2);
    start_and_settle(*state);
    assert_notes(p, 1, 0, 0, WEIR_SECOND);
}

/* ---- The waker ---- */

static void waker_wakes_its_port_through_any_handle(void **state) {
    probe *p = listener_new(*state, answer);
    weir_waker *first = weir_waker_new(p->port), *second = weir_waker_retain(first);
    weir_waker_free(first);
    start_and_settle(*state);
    ((bell *)p->context)->rings = 1;
    settle(*state);
    assert_int_equal(p->turns, 0);
    weir_waker_wake(second);
    settle(*state);
    assert_int_equal(p->turns, 1);
    weir_waker_free(second);
}

static void waker_outlives_its_graph_and_runtime(void **state) {
    for (int started = 0; started < 2; started++) {
        test_heap heap;
        weir_runtime *runtime = test_pool(test_heap_init(&heap));
        weir_graph *g = weir_graph_new(&(weir_graph_options){.runtime = runtime});
        weir_waker *waker = weir_waker_new(stalled(probe_new(g, "probe", do_nothing))->port2);
        if (started) assert_ok(weir_graph_start(g));
        assert_ok(weir_graph_free(g));
        assert_ok(weir_runtime_free(runtime));
        weir_waker_wake(waker);
        assert_true(heap.bytes > 0);
        weir_waker_free(waker);
        assert_int_equal(heap.bytes, 0);
    }
}

static atomic_bool graph_is_freed;

static weir_status wake_until_freed(void *waker) {
    while (!graph_is_freed) weir_waker_wake(waker);
    weir_waker_wake(waker);
    weir_waker_free(waker);
    return WEIR_OK;
}

static void waker_may_race_with_the_freeing_of_its_graph(void **state) {
    for (int round = 0; round < 30; round++) {
        weir_graph *g = sibling_of(*state);
        const probe *p =
            stalled(probe_new_with(g, do_nothing, (weir_actor_options){.blocking = round % 2}));
        caller thread;
        graph_is_freed = false;
        caller_start(&thread, wake_until_freed, weir_waker_new(p->port2));
        assert_ok(weir_graph_start(g));
        while (!thread.id) sched_yield();
        assert_ok(weir_graph_free(g));
        graph_is_freed = true;
        caller_join(&thread);
    }
}

static void null_waker_is_accepted(void **state) {
    assert_null(weir_waker_new(NULL));
    weir_waker_wake(NULL);
    weir_waker_free(NULL);
}

/* ---- Claims ---- */

/* A token that one port at a time can hold. */
typedef struct token {
    weir_port *holder;
    weir_status refusal; /* what `claim` answers while this is not WEIR_OK */
    int claims;
    bool claiming, helpless;
} token;

static weir_status always_ready(weir_port *port, void *state) { return WEIR_OK; }

static weir_status claim_token(weir_port *port, void *state) {
    token *t = state;
    t->claims++;
    t->claiming = true;
    if (t->refusal == WEIR_OK) t->holder = port;
    return t->refusal == WEIR_ECLOSED ? weir_fail(t->refusal, "the token is lost") : t->refusal;
}

static void give_token_back(weir_port *port, void *state) {
    token *t = state;
    t->holder = NULL;
    t->claiming = false;
}

static bool token_can_come(weir_port *port, void *state) { return !((token *)state)->helpless; }

static const weir_port_kind token_kind = {.name = "token",
                                          .ready = always_ready,
                                          .claim = claim_token,
                                          .give_back = give_token_back,
                                          .can_help = token_can_come};

static weir_status note_holding(probe *p) {
    note(p, ((token *)p->context)->holder == p->port);
    return p->in ? note_items(p) : WEIR_DONE;
}

static token *add_token(probe *p, weir_status refusal) {
    token *t = p->context = weir_graph_alloc(weir_actor_graph(p->actor), sizeof *t);
    t->refusal = refusal;
    p->port = weir_port_new(p->actor, &token_kind, t);
    return t;
}

static void claim_is_made_last_and_held_only_for_the_turn(void **state) {
    probe *p = probe_new(*state, "probe", note_holding);
    const token *t = add_token(p, WEIR_OK);
    weir_sender *sender = feed(p->in = weir_in_new(p->actor, INT));
    start_and_settle(*state);
    assert_int_equal(t->claims, 0);
    assert_ok(weir_try_send(sender, &(int){7}));
    settle(*state);
    assert_notes(p, true, 7);
    assert_null(t->holder);
    weir_sender_close(sender);
}

static void claim_is_not_made_before_permits_are_held(void **state) {
    probe *p = probe_new(*state, "probe", note_holding);
    const token *t = add_token(p, WEIR_OK);
    weir_semaphore *semaphore = weir_semaphore_new(0, NULL);
    weir_permit_new(p->actor, semaphore, 1);
    start_and_settle(*state);
    assert_int_equal(t->claims, 0);
    assert_ok(weir_semaphore_release(semaphore, 1));
    assert_result(*state, WEIR_OK);
    assert_notes(p, true);
    weir_semaphore_free(semaphore);
}

static void claim_that_waits_is_asked_again_after_a_wake(void **state) {
    probe *p = probe_new(*state, "probe", note_holding);
    token *t = add_token(p, WEIR_EAGAIN);
    start_and_settle(*state);
    assert_true(t->claiming && !p->turns);
    t->refusal = WEIR_OK;
    weir_port_wake(p->port);
    assert_result(*state, WEIR_OK);
    assert_notes(p, true);
    assert_false(t->claiming);
}

static void claim_is_given_back_when_a_later_one_has_to_wait(void **state) {
    probe *p = probe_new(*state, "probe", note_holding);
    const token *first = add_token(p, WEIR_OK), *second = add_token(p, WEIR_EAGAIN);
    start_and_settle(*state);
    assert_true(first->claims && second->claiming);
    assert_null(first->holder);
}

static void cancel_ends_the_wait_for_a_claim(void **state) {
    const token *t = add_token(probe_new(*state, "probe", note_holding), WEIR_EAGAIN);
    start_and_settle(*state);
    assert_true(t->claiming);
    weir_graph_cancel(*state);
    assert_result(*state, WEIR_CANCELLED);
    assert_false(t->claiming);
}

static void error_from_a_claim_fails_the_actor(void **state) {
    const token *t = add_token(probe_new(*state, "probe", note_holding), WEIR_ECLOSED);
    assert_run(*state, WEIR_ECLOSED);
    assert_contains(weir_graph_message(*state), "the token is lost");
    assert_false(t->claiming);
}

static void member_claims_as_the_pick_of_its_group(void **state) {
    probe *p = probe_new(*state, "probe", note_holding);
    p->group = weir_group_new(p->actor, WEIR_PRIORITY);
    const token *refused = add_token(p, WEIR_EAGAIN);
    weir_group_add(p->group, p->port);
    const token *picked = add_token(p, WEIR_OK);
    weir_group_add(p->group, p->port);
    assert_run(*state, WEIR_OK);
    assert_notes(p, true);
    assert_true(refused->claims && !refused->claiming && !picked->claiming);
}

static void wait_is_a_deadlock_once_no_help_can_come(void **state) {
    probe *p = probe_new(*state, "waiter", note_holding);
    token *t = add_token(p, WEIR_EAGAIN);
    start_and_settle(*state);
    assert_running(*state);
    t->helpless = true;
    weir_port_wake(p->port);
    assert_result(*state, WEIR_EDEADLOCK);
    assert_contains(weir_graph_message(*state), "\"waiter\" waits on token");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SIM_TEST(turn_comes_only_when_the_port_says_so),
        POOL_TEST(wake_that_races_with_ready_is_not_lost),
        BOTH_TEST(wakes_may_race_with_the_end_of_the_actor),
        BOTH_TEST(error_from_ready_fails_the_actor),
        BOTH_TEST(detach_comes_once_before_finish_even_without_a_start),
        cmocka_unit_test(port_that_cannot_be_made_is_detached_at_once),
        SIM_TEST(state_is_given_only_to_its_own_kind),
        SIM_TEST(port_can_be_a_member_of_a_group),
        BOTH_TEST(wake_at_replaces_the_earlier_request),
        SIM_TEST(flag_admits_one_turn_after_each_run_of_wakes),
        SIM_TEST(flag_stays_raised_until_a_turn_follows),
        SIM_TEST(alarm_raises_a_flag_in_a_group),
        SIM_TEST(waker_wakes_its_port_through_any_handle),
        cmocka_unit_test(waker_outlives_its_graph_and_runtime),
        POOL_TEST(waker_may_race_with_the_freeing_of_its_graph),
        cmocka_unit_test(null_waker_is_accepted),
        SIM_TEST(claim_is_made_last_and_held_only_for_the_turn),
        SIM_TEST(claim_is_not_made_before_permits_are_held),
        SIM_TEST(claim_that_waits_is_asked_again_after_a_wake),
        SIM_TEST(claim_is_given_back_when_a_later_one_has_to_wait),
        SIM_TEST(cancel_ends_the_wait_for_a_claim),
        BOTH_TEST(error_from_a_claim_fails_the_actor),
        BOTH_TEST(member_claims_as_the_pick_of_its_group),
        SIM_TEST(wait_is_a_deadlock_once_no_help_can_come),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
