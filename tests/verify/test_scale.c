/* Graphs so large that work which grew with the square of their size would take billions of
 * steps. The simulated ones run on a stack too small for a frame for each actor. */
#include "shapes.h"
#include "support.h"

#include <pthread.h>

enum { SIZE = 100000, ITEMS = 3, STACK = 256 << 10 };

typedef struct stage {
    weir_in *in;
    weir_out *out;
} stage;

static weir_status relay(weir_actor *self, void *state) {
    stage *s = state;
    tracked item;
    if (!weir_take(s->in, &item)) return WEIR_DONE;
    weir_put(s->out, &item);
    return WEIR_OK;
}

static stage *add_relay(weir_graph *graph) {
    stage *s = weir_graph_alloc(graph, sizeof *s);
    assert_non_null(s);
    weir_actor *actor = weir_actor_new(graph, "relay", relay, s);
    *s = (stage){weir_in_new(actor, &tracked_type), weir_out_new(actor, &tracked_type)};
    return s;
}

static weir_out *add_chain(weir_graph *graph, weir_out *out, int length) {
    for (int i = 0; i < length; i++) {
        const stage *s = add_relay(graph);
        weir_link(out, s->in, 1);
        out = s->out;
    }
    return out;
}

typedef struct job {
    weir_status (*run)(weir_graph *graph, size_t size);
    weir_graph *graph;
    weir_error error;
} job;

static void *do_job(void *argument) {
    job *j = argument;
    weir_status status = j->run(j->graph, SHAPE_SIZE);
    if (status != WEIR_OK) weir_error_capture(&j->error, status);
    return NULL;
}

static weir_status on_a_small_stack(job j) {
    pthread_attr_t attributes;
    pthread_t thread;
    assert_int_equal(pthread_attr_init(&attributes), 0);
    assert_int_equal(pthread_attr_setstacksize(&attributes, STACK), 0);
    assert_int_equal(pthread_create(&thread, &attributes, do_job, &j), 0);
    assert_int_equal(pthread_join(thread, NULL), 0);
    pthread_attr_destroy(&attributes);
    return j.error.status == WEIR_OK ? WEIR_OK : weir_fail_with(&j.error);
}

static weir_status run_as_built(weir_graph *graph, size_t size) { return weir_graph_run(graph); }

static weir_status run_on_a_small_stack(weir_graph *graph) {
    return on_a_small_stack((job){.run = run_as_built, .graph = graph});
}

static test_sink *long_chain(weir_graph *graph, int items, weir_status ending) {
    return test_collect(add_chain(graph, test_source(graph, &tracked_type, items, ending), SIZE));
}

static void long_chain_completes(void **state) {
    const test_sink *sink = long_chain(*state, ITEMS, WEIR_DONE);
    assert_ok(run_on_a_small_stack(*state));
    assert_true(sink->count == ITEMS && sink->ordered);
}

static void error_goes_down_a_long_chain_behind_the_data(void **state) {
    const test_sink *sink = long_chain(*state, ITEMS, WEIR_EFAIL);
    assert_status(run_on_a_small_stack(*state), WEIR_EFAIL);
    assert_int_equal(sink->count, ITEMS);
    assert_status(sink->outcome, WEIR_EFAIL);
}

static void cancel_goes_up_a_long_chain(void **state) {
    long_chain(*state, ITEMS, WEIR_OK)->limit = 1;
    assert_ok(run_on_a_small_stack(*state));
}

static void long_chain_with_a_loose_end_is_refused(void **state) {
    add_chain(*state, test_source(*state, &tracked_type, ITEMS, WEIR_DONE), SIZE);
    assert_status(run_on_a_small_stack(*state), WEIR_EMISUSE);
}

static void deadlock_of_a_long_ring_is_reported(void **state) {
    const stage *first = add_relay(*state);
    weir_link(add_chain(*state, first->out, SIZE), first->in, 1);
    assert_status(run_on_a_small_stack(*state), WEIR_EDEADLOCK);
}

typedef struct gatherer {
    weir_port *group;
    weir_in *inputs[SIZE];
    int taken, caught;
} gatherer;

static weir_status gather(weir_actor *self, void *state) {
    gatherer *g = state;
    int pick = weir_group_pick(g->group), item;
    if (pick < 0) return WEIR_DONE;
    if (weir_take(g->inputs[pick], &item)) {
        g->taken++;
        return WEIR_OK;
    }
    if (weir_in_status(g->inputs[pick]) < 0) g->caught += weir_in_catch(g->inputs[pick]) != NULL;
    weir_port_switch(g->inputs[pick], false);
    return WEIR_OK;
}

/* A group of `size` inputs, each with one item, of which the last `failing` then fail. */
static gatherer *wide_group(weir_graph *graph, int size, int failing, bool catches) {
    gatherer *g = weir_graph_alloc(graph, sizeof *g);
    assert_non_null(g);
    weir_actor *actor = weir_actor_new(graph, "gather", gather, g);
    g->group = weir_group_new(actor, WEIR_FAIR);
    for (int i = 0; i < size; i++) {
        weir_status ending = i < size - failing ? WEIR_DONE : WEIR_EFAIL;
        g->inputs[i] = weir_in_from(actor, test_source(graph, WEIR_TYPE(int), 1, ending), 2);
        if (catches) weir_in_set_sees_errors(g->inputs[i]);
        weir_group_add(g->group, g->inputs[i]);
    }
    return g;
}

static void wide_group_completes(void **state) {
    const gatherer *g = wide_group(*state, SIZE, 0, false);
    assert_ok(run_on_a_small_stack(*state));
    assert_int_equal(g->taken, SIZE);
}

static void wide_group_fails_with_one_input(void **state) {
    wide_group(*state, SIZE, 1, false);
    assert_status(run_on_a_small_stack(*state), WEIR_EFAIL);
}

static void wide_group_catches_an_error_on_every_input(void **state) {
    const gatherer *g = wide_group(*state, SIZE / 2, SIZE / 2, true);
    assert_ok(run_on_a_small_stack(*state));
    assert_true(g->taken == SIZE / 2 && g->caught == SIZE / 2);
}

static int crowd_setup(void **state) {
    tracked_made = tracked_taken = tracked_dropped = 0;
    weir_runtime_options options = {.workers = 64, .allocator = test_heap_init(&test_memory)};
    *state = weir_graph_new(&(weir_graph_options){.runtime = weir_runtime_new(&options)});
    return *state ? 0 : -1;
}

static void many_more_workers_than_cores_finish(void **state) {
    enum { CHAINS = 100, LENGTH = 10, COUNT = 500 };
    const test_sink *sinks[CHAINS];
    for (int i = 0; i < CHAINS; i++) {
        weir_out *source = test_source(*state, &tracked_type, COUNT, WEIR_DONE);
        sinks[i] = test_collect(add_chain(*state, source, LENGTH));
    }
    assert_run(*state, WEIR_OK);
    for (int i = 0; i < CHAINS; i++) assert_true(sinks[i]->count == COUNT && sinks[i]->ordered);
}

/* Each size times 8 wraps round to 8, in 32 bits or in a size_t. */
static void capacities_that_would_wrap_round_are_refused(void **state) {
    static const size_t sizes[] = {((size_t)1 << 29) + 1, SIZE_MAX / 8 + 2, SIZE_MAX};
    const weir_type *type = WEIR_TYPE(uint64_t);
    weir_graph_options options = {.runtime = weir_graph_runtime(*state)};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        weir_sender *sender;
        weir_receiver *receiver;
        assert_status(weir_queue_new(&sender, &receiver, type, sizes[i], NULL), WEIR_ELIMIT);

        weir_graph *graph = weir_graph_new(&options);
        weir_actor *actor = weir_actor_new(graph, "loop", relay, NULL);
        weir_in_from(actor, weir_out_new(actor, type), sizes[i]);
        assert_run(graph, WEIR_ELIMIT);
        assert_ok(weir_graph_free(graph));
    }
}

/* The shapes of weir-bench-growth, each of which checks its own result. */
static void shape_ends_as_it_should(void **state) {
    const shape *s = *state;
    weir_runtime *runtime = test_simulation(test_seed(), NULL);
    job j = {.run = s->run, .graph = weir_graph_new(&(weir_graph_options){.runtime = runtime})};
    assert_ok(on_a_small_stack(j));
    assert_ok(weir_graph_free(j.graph));
    assert_ok(weir_runtime_free(runtime));
}

static int test_shapes(void) {
    int failed = 0;
    for (const shape *const *list = all_shapes; *list; list++)
        for (const shape *s = *list; s->name; s++) {
            const struct CMUnitTest test[] = {{.name = s->name,
                                               .test_func = shape_ends_as_it_should,
                                               .initial_state = (void *)s}};
            failed |= cmocka_run_group_tests(test, NULL, NULL);
        }
    return failed;
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        POOL_TEST(long_chain_completes),
        BOTH_TEST(error_goes_down_a_long_chain_behind_the_data),
        SIM_TEST(cancel_goes_up_a_long_chain),
        SIM_TEST(long_chain_with_a_loose_end_is_refused),
        SIM_TEST(deadlock_of_a_long_ring_is_reported),
        POOL_TEST(wide_group_completes),
        SIM_TEST(wide_group_fails_with_one_input),
        POOL_TEST(wide_group_catches_an_error_on_every_input),
        cmocka_unit_test_setup_teardown(many_more_workers_than_cores_finish, crowd_setup,
                                        test_teardown),
        SIM_TEST(capacities_that_would_wrap_round_are_refused),
    };
    if (argc > 1) cmocka_set_test_filter(argv[1]);
    return cmocka_run_group_tests(tests, NULL, NULL) | test_shapes();
}
