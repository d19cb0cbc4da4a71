/* Random graphs in the simulation and on the pool. WEIR_TEST_SEEDS is how many each test runs. */
#include "random.h"
#include "support.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static _Atomic(uint64_t) current_seed;

_Noreturn void broken(const char *promise, const char *file, int line) {
    fprintf(stderr, "%s:%d: expected %s\nagain: WEIR_TEST_SEED=%" PRIu64 " WEIR_TEST_SEEDS=1\n",
            file, line, promise, current_seed);
    random_print();
    _Exit(EXIT_FAILURE);
}

static void run_seeds(weir_runtime_kind kind, bool threads, uint64_t count) {
    const char *setting = getenv("WEIR_TEST_SEEDS");
    if (setting) count = strtoull(setting, NULL, 10);
    bool simulated = kind == WEIR_SIMULATION;
    random_options options = {
        .nodes = MOST_NODES, .turns = 200, .threads = threads, .patience = 20 * WEIR_SECOND};
    if (!threads) options.patience = 2 * WEIR_SECOND;
    int results[WEIR_STOPPED - WEIR_EDEADLOCK + 1] = {0}, *seen = results - WEIR_EDEADLOCK;
    test_heap heap;
    const weir_allocator *allocator = test_heap_init(&heap);
    weir_runtime *pool = simulated ? NULL : test_pool(allocator);
    for (uint64_t i = 0; i < count; i++) {
        current_seed = test_seed() + i;
        options.runtime = simulated ? test_simulation(current_seed, allocator) : pool;
        seen[random_run(current_seed, &options)]++;
        if (simulated) assert_ok(weir_runtime_free(options.runtime));
    }
    assert_ok(weir_runtime_free(pool));
    assert_int_equal(heap.bytes, 0);
    print_message("%d complete, %d stopped, %d cancelled, %d failed, %d deadlocked\n",
                  seen[WEIR_OK], seen[WEIR_STOPPED], seen[WEIR_CANCELLED], seen[WEIR_EFAIL],
                  seen[WEIR_EDEADLOCK]);
    /* The graphs are worth little if they all end the same way. */
    assert_true(count < 1000 || (seen[WEIR_OK] && seen[WEIR_STOPPED] && seen[WEIR_CANCELLED] &&
                                 seen[WEIR_EFAIL] && seen[WEIR_EDEADLOCK]));
}

static void random_graphs_in_the_simulation(void **state) {
    run_seeds(WEIR_SIMULATION, false, 3000);
}

static void random_graphs_on_the_pool(void **state) { run_seeds(WEIR_POOL, true, 1000); }

static void random_graphs_with_threads_beside_the_simulation(void **state) {
    run_seeds(WEIR_SIMULATION, true, 100);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_graphs_in_the_simulation),
        cmocka_unit_test(random_graphs_on_the_pool),
        cmocka_unit_test(random_graphs_with_threads_beside_the_simulation),
    };
    if (argc > 1) cmocka_set_test_filter(argv[1]);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
