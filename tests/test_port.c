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
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
