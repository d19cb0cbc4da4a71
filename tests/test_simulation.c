/* The simulation: a seeded order, and virtual time. */
#include "probe.h"

/* Folds who ran, and when, into the hash in `context`. */
static weir_status sign(probe *p) {
    uint64_t *hash = p->context;
    *hash += (uint64_t)(p->notes[0] + weir_now());
    *hash = test_random(hash);
    if (p->in) return p->out ? forward(p) : note_items(p);
    return p->turns > 200 ? WEIR_DONE : put_numbers(p);
}

static uint64_t hash_of_run(uint64_t seed) {
    weir_runtime *runtime = test_simulation(seed, NULL);
    weir_graph *g = weir_graph_new(&(weir_graph_options){.runtime = runtime});
    uint64_t hash = 0;
    queue q = queue_of(INT, 8);
    for (int i = 0; i < 3; i++) {
        probe *producer = producer_new(g, sign);
        probe *relay = relay_of(producer->out, 16);
        probe *consumer = probe_new(g, "consumer", sign);
        if (i == 0) weir_timer_every(weir_timer_new(producer->actor), WEIR_MS);
        weir_link_sender(relay->out, weir_sender_retain(q.sender));
        consumer->in = weir_in_new(consumer->actor, INT);
        weir_link_receiver(weir_receiver_retain(q.receiver), consumer->in);
        probe *all[] = {producer, relay, consumer};
        for (int j = 0; j < 3; j++) {
            all[j]->turn = sign;
            all[j]->context = &hash;
            note(all[j], i * 3 + j);
        }
    }
    queue_close(q);
    assert_run(g, WEIR_OK);
    weir_graph_free(g);
    weir_runtime_free(runtime);
    return hash;
}

static void same_seed_gives_the_same_run(void **state) {
    for (uint64_t i = 0; i < 10; i++) {
        assert_int_equal(hash_of_run(test_seed() + i), hash_of_run(test_seed() + i));
    }
}

static void other_seeds_give_other_runs(void **state) {
    for (uint64_t seed = 0; seed < 10; seed++) {
        assert_int_not_equal(hash_of_run(seed), hash_of_run(seed + 1));
    }
}

static weir_status tick_for_an_hour(probe *p) {
    if (weir_now() != 100 * WEIR_MS * p->turns) return weir_fail(WEIR_EFAIL, "off the beat");
    return weir_now() == 3600 * WEIR_SECOND ? WEIR_DONE : WEIR_OK;
}

static void hour_passes_without_being_waited_for(void **state) {
    weir_runtime *runtime = weir_graph_runtime(*state);
    assert_int_equal(weir_runtime_now(runtime), 0);
    probe *p = probe_new(*state, "clock", tick_for_an_hour);
    weir_timer_every(weir_timer_new(p->actor), 100 * WEIR_MS);
    assert_run(*state, WEIR_OK);
    assert_int_equal(p->turns, 36000);
    assert_int_equal(weir_runtime_now(runtime), 3600 * WEIR_SECOND);
}

static void step_and_wait_move_the_clock_by_what_they_are_given(void **state) {
    weir_runtime *runtime = weir_graph_runtime(*state);
    probe *p = probe_new(*state, "clock", do_nothing);
    weir_timer_every(weir_timer_new(p->actor), 10 * WEIR_SECOND);
    assert_ok(weir_graph_start(*state));
    assert_ok(weir_runtime_step(runtime, 35 * WEIR_SECOND));
    assert_int_equal(weir_runtime_now(runtime), 35 * WEIR_SECOND);
    assert_int_equal(p->turns, 3);
    assert_status(weir_graph_wait(*state, 62 * WEIR_SECOND), WEIR_ETIMEOUT);
    assert_int_equal(weir_runtime_now(runtime), 62 * WEIR_SECOND);
    assert_int_equal(p->turns, 6);
}

static void clock_is_real_again_outside_a_step(void **state) {
    weir_time before = weir_now();
    probe_new(*state, "probe", end_at_once);
    assert_run(*state, WEIR_OK);
    assert_true(weir_now() >= before);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(same_seed_gives_the_same_run),
        cmocka_unit_test(other_seeds_give_other_runs),
        SIM_TEST(hour_passes_without_being_waited_for),
        SIM_TEST(step_and_wait_move_the_clock_by_what_they_are_given),
        SIM_TEST(clock_is_real_again_outside_a_step),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
