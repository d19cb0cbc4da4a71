/* A ready actor runs, one turn at a time, and an idle graph costs nothing. */
#include "probe.h"

static weir_graph *graph_of(size_t workers) {
    return weir_graph_new(&(weir_graph_options){.workers = workers});
}

/* Adds two actors that pass one item back and forth for ever. */
static void add_busy_pair(weir_graph *g) {
    probe *ping = producer_new(g, forward);
    ping->in = weir_in_from(ping->actor, relay_of(ping->out, 1)->out, 1);
    weir_preload(ping->out, &(int){0});
}

static void assert_others_run(weir_graph *g) {
    test_sink *sink = test_sink_new(g, INT);
    probe *third = probe_new(g, "third", forward);
    third->in = weir_in_new(third->actor, INT);
    weir_link(third->out = weir_out_new(third->actor, INT), sink->in, 1);
    weir_sender *sender = feed(third->in);
    probe *clock = probe_new(g, "clock", end_in_third_turn);
    weir_timer_every(weir_timer_new(clock->actor), WEIR_MS);
    assert_ok(weir_graph_start(g));
    assert_true(await(&clock->finished));
    for (int i = 0; i < 100; i++) assert_ok(weir_send(sender, &i, WEIR_NEVER));
    weir_sender_close(sender);
    assert_true(await(&third->finished));
    assert_int_equal(third->turns, 101);
    weir_graph_free(g);
}

static void busy_pair_starves_neither_an_actor_nor_a_timer(void **state) {
    weir_graph *g = graph_of(1);
    add_busy_pair(g);
    assert_others_run(g);
}

static void actor_that_is_always_ready_starves_nobody(void **state) {
    weir_graph *g = graph_of(1);
    probe_new(g, "spinner", do_nothing);
    assert_others_run(g);
}

/* Makes the other actor ready, yields, and notes how many turns that one has had since. */
static weir_status put_and_yield(probe *p) {
    note(p, ((probe *)p->context)->turns);
    put_numbers(p);
    return p->turns == 4 ? WEIR_DONE : WEIR_YIELD;
}

static void yield_lets_others_run_first(void **state) {
    weir_graph *g = graph_of(1);
    probe *producer = producer_new(g, put_and_yield);
    producer->context = consumer_of(producer->out, 100, note_items);
    assert_run(g, WEIR_OK);
    assert_notes(producer, 0, 1, 2, 3);
    weir_graph_free(g);
}

enum { CHEAP_TURNS = 5000 };

/* Enough cheap turns to be run in bursts, then a turn that lasts until the consumer has finished.
 */
static weir_status put_then_compute(probe *p) {
    if (p->turns <= CHEAP_TURNS) return put_numbers(p);
    note(p, await(&((probe *)p->context)->finished));
    return WEIR_DONE;
}

static weir_status take_the_cheap_items(probe *p) {
    int value = 0;
    return weir_take(p->in, &value) && value + 1 < CHEAP_TURNS ? WEIR_OK : WEIR_DONE;
}

static void item_of_a_finished_turn_moves_on_during_a_long_turn(void **state) {
    for (int round = 0; round < 10; round++) {
        weir_graph *g = graph_of(2);
        probe *producer = producer_new(g, put_then_compute);
        producer->context =
            consumer_of(producer->out, 2 * (size_t)CHEAP_TURNS, take_the_cheap_items);
        test_collect(weir_out_new(producer->actor, INT)); /* keeps it alive for its last turn */
        assert_run(g, WEIR_OK);
        assert_notes(producer, true);
        weir_graph_free(g);
    }
}

static weir_status release_then_compute(probe *p) {
    const probe *waiter = p->context;
    weir_semaphore_release(waiter->context, 1);
    note(p, await(&((probe *)p->context)->finished));
    return WEIR_DONE;
}

static void woken_actor_runs_while_its_waker_computes(void **state) {
    weir_semaphore *semaphore = weir_semaphore_new(0, NULL);
    weir_graph *g = graph_of(2);
    probe *waiter = probe_new(g, "waiter", end_at_once);
    weir_permit_new(waiter->actor, waiter->context = semaphore, 1);
    probe *waker = probe_new(g, "waker", release_then_compute);
    waker->context = waiter;
    weir_timer_after(weir_timer_new(waker->actor), 5 * WEIR_MS);
    assert_run(g, WEIR_OK);
    assert_notes(waker, true);
    weir_graph_free(g);
    weir_semaphore_free(semaphore);
}

static weir_status set_timer_then_pass_the_worker_on(probe *p) {
    if (p->turns == 2) return WEIR_DONE;
    weir_timer_after(p->port, 2 * WEIR_MS);
    return put_numbers(p);
}

static weir_status compute_until_the_other_ends(probe *p) {
    note(p, await(&((probe *)p->context)->finished));
    return WEIR_DONE;
}

static void timer_fires_while_the_worker_that_set_it_computes(void **state) {
    weir_graph *g = graph_of(2);
    probe *clock = producer_new(g, set_timer_then_pass_the_worker_on);
    weir_timer_after(clock->port = weir_timer_new(clock->actor), 0);
    probe *busy = consumer_of(clock->out, 2, compute_until_the_other_ends);
    busy->context = clock;
    assert_run(g, WEIR_OK);
    assert_notes(busy, true);
    weir_graph_free(g);
}

static void every_worker_takes_a_ready_actor(void **state) {
    probe *probes[6];
    weir_graph *g = graph_of(COUNT_OF(probes));
    for (size_t i = 0; i < COUNT_OF(probes); i++) probes[i] = probe_new(g, "long", linger_once);
    assert_ok(weir_graph_start(g));
    for (size_t i = 0; i < COUNT_OF(probes); i++) assert_true(await(&probes[i]->entered));
    for (size_t i = 0; i < COUNT_OF(probes); i++) sem_post(&probes[i]->proceed);
    assert_result(g, WEIR_OK);
    weir_graph_free(g);
}

enum { WAKERS = 4, WAKES = 5000 };

static weir_status release_often(void *semaphore) {
    for (int i = 0; i < WAKES; i++) weir_semaphore_release(semaphore, 1);
    return WEIR_OK;
}

static weir_status take_permit_alone(probe *p) {
    atomic_bool *inside = p->context;
    /* Relaxed: only weir may order these turns, or ThreadSanitizer could not check that it does. */
    if (atomic_exchange_explicit(inside, true, memory_order_relaxed)) return WEIR_EFAIL;
    weir_permit_take(p->port);
    atomic_store_explicit(inside, false, memory_order_relaxed);
    return p->turns == WAKERS * WAKES ? WEIR_DONE : WEIR_OK;
}

static void actor_woken_from_many_threads_never_runs_beside_itself(void **state) {
    weir_semaphore *semaphore = weir_semaphore_new(0, NULL);
    atomic_bool inside = false;
    probe *p = probe_new(*state, "probe", take_permit_alone);
    p->port = weir_permit_new(p->actor, semaphore, 1);
    p->context = &inside;
    caller wakers[WAKERS];
    assert_ok(weir_graph_start(*state));
    for (size_t i = 0; i < WAKERS; i++) caller_start(&wakers[i], release_often, semaphore);
    for (size_t i = 0; i < WAKERS; i++) caller_join(&wakers[i]);
    assert_result(*state, WEIR_OK);
    assert_int_equal(weir_semaphore_available(semaphore), 0);
    weir_semaphore_free(semaphore);
}

enum { WATCHED = 3 };

/* The CPU clocks of a pool's workers. Any wake-up moves one. */
typedef struct meters {
    clockid_t clocks[WATCHED];
    sem_t started;
} meters;

static void add_meter(void *context, size_t worker) {
    meters *m = context;
    pthread_getcpuclockid(pthread_self(), &m->clocks[worker]);
    sem_post(&m->started);
}

static weir_time cpu_time(const meters *m) {
    weir_time sum = 0;
    for (size_t i = 0; i < WATCHED; i++) {
        struct timespec time;
        assert_int_equal(clock_gettime(m->clocks[i], &time), 0);
        sum += time.tv_sec * WEIR_SECOND + time.tv_nsec;
    }
    return sum;
}

static void idle_graph_makes_no_wake_ups(void **state) {
    meters m;
    sem_init(&m.started, 0, 0);
    weir_runtime *runtime = weir_runtime_new(
        &(weir_runtime_options){.workers = WATCHED, .worker_start = add_meter, .context = &m});
    weir_graph *g = weir_graph_new(&(weir_graph_options){.runtime = runtime});
    weir_sender *sender = feed(test_sink_new(g, INT)->in);
    weir_timer_after(weir_timer_new(probe_new(g, "alarm", end_at_once)->actor), 3600 * WEIR_SECOND);
    assert_ok(weir_graph_start(g));
    for (int i = 0; i < 10000; i++) assert_ok(weir_send(sender, &i, WEIR_NEVER));
    for (size_t i = 0; i < WATCHED; i++) assert_true(await(&m.started));

    /* The workers finish that work at their own pace; then comes a stretch with none running. */
    weir_time give_up = weir_after(PATIENCE);
    for (weir_time before = -1, now; (now = cpu_time(&m)) != before; before = now) {
        assert_true(weir_now() < give_up);
        assert_status(weir_graph_wait(g, weir_after(300 * WEIR_MS)), WEIR_ETIMEOUT);
    }
    weir_sender_close(sender);
    weir_graph_free(g);
    weir_runtime_free(runtime);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(busy_pair_starves_neither_an_actor_nor_a_timer),
        cmocka_unit_test(actor_that_is_always_ready_starves_nobody),
        cmocka_unit_test(yield_lets_others_run_first),
        cmocka_unit_test(item_of_a_finished_turn_moves_on_during_a_long_turn),
        cmocka_unit_test(woken_actor_runs_while_its_waker_computes),
        cmocka_unit_test(timer_fires_while_the_worker_that_set_it_computes),
        cmocka_unit_test(every_worker_takes_a_ready_actor),
        POOL_TEST(actor_woken_from_many_threads_never_runs_beside_itself),
        cmocka_unit_test(idle_graph_makes_no_wake_ups),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
