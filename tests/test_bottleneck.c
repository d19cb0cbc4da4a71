/* Pipelines whose slow part is known. It is a thousand times slower than the rest, so that a busy
 * machine does not change the answer. */
#include "printed.h"

enum { ITEMS = 100 };
#define STEP (3 * WEIR_MS)

static weir_status compute(void *context, void *item, void *result) {
    for (weir_time end = weir_after(STEP); weir_now() < end;) continue;
    return copy_int(context, item, result);
}

static weir_status call(void *context, void *item, void *result) {
    nanosleep(&(struct timespec){.tv_nsec = STEP}, NULL);
    return copy_int(context, item, result);
}

static weir_status produce(void *context, void *result) {
    int *next = context;
    return ++*next > ITEMS ? WEIR_DONE : compute(NULL, next, result);
}

static weir_status consume(void *context, void *item) { return compute(context, item, &(int){0}); }

static weir_out *quick(weir_out *stream) { return gate_new(stream, "quick", NULL); }

static weir_out *numbers(weir_graph *graph, int count) {
    weir_inspect(graph, NULL);
    return quick(ints(graph, count));
}

static const char *expect(weir_graph *graph, const char *line) {
    assert_run(graph, WEIR_OK);
    const char *report = printed(weir_print_report, graph);
    assert_contains(report, line);
    assert_int_equal(occurrences(strstr(report, "bottleneck: "), "\n"), 1);
    return report;
}

static void first_stage(void **state) {
    int next = 0;
    weir_inspect(*state, NULL);
    test_collect(quick(weir_generate(*state, WEIR_TYPE(int), produce, &next, NULL)));
    expect(*state, "\nbottleneck: generate (");
}

static void middle_stage_among_namesakes(void **state) {
    weir_out *stream = weir_map(numbers(*state, ITEMS), WEIR_TYPE(int), copy_int, NULL, NULL);
    stream = weir_map(stream, WEIR_TYPE(int), compute, NULL, NULL);
    test_collect(weir_map(stream, WEIR_TYPE(int), copy_int, NULL, NULL));
    expect(*state, "\nbottleneck: map #2 (");
}

static void last_stage(void **state) {
    weir_for_each(numbers(*state, ITEMS), consume, NULL, &(weir_callback_options){.name = "store"});
    expect(*state, "\nbottleneck: store (");
}

static void parallel_stage(void **state) {
    test_collect(quick(weir_map_parallel(numbers(*state, 2 * ITEMS), WEIR_TYPE(int), compute, NULL,
                                         &(weir_callback_options){.name = "hash", .lanes = 4})));
    assert_contains(expect(*state, "\nbottleneck: hash ("), "\nhash ×4 ");
}

static void blocking_stage(void **state) {
    test_collect(quick(weir_map(numbers(*state, ITEMS), WEIR_TYPE(int), call, NULL,
                                &(weir_callback_options){.name = "query", .blocking = true})));
    expect(*state, "\nbottleneck: query (");
}

static void throttle(void **state) {
    test_collect(quick(weir_throttle(numbers(*state, ITEMS), 1, STEP, NULL)));
    assert_contains(expect(*state, "\nbottleneck: throttle ("), "waits for its timer");
}

static weir_status give_back(void *semaphore, void *item) {
    (void)item;
    return weir_semaphore_release(semaphore, 1);
}

static void build_permit_loop(weir_graph *graph, size_t permits, size_t lanes) {
    weir_semaphore *credit =
        weir_semaphore_new(permits, &(weir_semaphore_options){.name = "credit"});
    weir_out *admitted = gate_new(numbers(graph, 2 * ITEMS), "admit", credit);
    weir_callback_options options = {.name = "query", .lanes = lanes, .blocking = true};
    weir_for_each(weir_map_parallel(admitted, WEIR_TYPE(int), call, NULL, &options), give_back,
                  credit, NULL);
    weir_semaphore_free(credit);
}

static void permit_loop_that_is_too_small(void **state) {
    build_permit_loop(*state, 2, 8);
    expect(*state, "\nbottleneck: credit (too few permits: admit waits ");
    assert_contains(printed(weir_print_dot, *state), "free\", color=\"#c0392b\"");
}

static void permit_loop_that_is_large_enough(void **state) {
    build_permit_loop(*state, 16, 1);
    expect(*state, "\nbottleneck: query (");
}

static void graph_that_nobody_observed(void **state) {
    test_collect(weir_map(ints(*state, -1), WEIR_TYPE(int), call, NULL,
                          &(weir_callback_options){.name = "query", .blocking = true}));
    assert_ok(weir_graph_start(*state));
    assert_contains(printed_once(weir_print_report, *state, "\nbottleneck: query ("),
                    "query                         -       -       - ");
    weir_graph_cancel(*state);
    assert_status(weir_graph_wait(*state, WEIR_NEVER), WEIR_CANCELLED);
    assert_contains(printed(weir_print_report, *state),
                    "\nbottleneck: unknown (too few samples)\n");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        POOL_TEST(first_stage),
        POOL_TEST(middle_stage_among_namesakes),
        POOL_TEST(last_stage),
        POOL_TEST(parallel_stage),
        POOL_TEST(blocking_stage),
        POOL_TEST(throttle),
        POOL_TEST(permit_loop_that_is_too_small),
        POOL_TEST(permit_loop_that_is_large_enough),
        POOL_TEST(graph_that_nobody_observed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
