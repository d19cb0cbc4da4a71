/* Random programs in the simulation and on the pool. WEIR_TEST_SEEDS is how many each test draws,
 * and each of those runs under several schedules. */
#include "program.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { SCHEDULES = 4 };

static void run_seeds(bool threaded, uint64_t count) {
    static program p;
    const char *setting = getenv("WEIR_TEST_SEEDS");
    if (setting) count = strtoull(setting, NULL, 10);
    test_heap heap;
    const weir_allocator *allocator = test_heap_init(&heap);
    weir_runtime *pool = threaded ? test_pool(allocator) : NULL;
    size_t complete = 0, stopped = 0, cancelled = 0, failed = 0, exact_runs = 0;
    for (uint64_t i = 0; i < count * SCHEDULES; i++) {
        uint64_t seed = test_seed() + i / SCHEDULES;
        weir_runtime *runtime =
            pool ? pool : test_simulation(seed * SCHEDULES + i % SCHEDULES, allocator);
        plan_draw(&p, seed);
        bool exact = false;
        const char *broken = run(&p, runtime, threaded);
        if (!broken) broken = judge(&p, &exact);
        if (!pool) assert_ok(weir_runtime_free(runtime));
        if (broken) {
            plan_print(&p);
            fail_msg("expected that %s\nagain: WEIR_TEST_SEED=%" PRIu64 " WEIR_TEST_SEEDS=1",
                     broken, seed);
        }
        exact_runs += exact;
        ++*(p.result == WEIR_OK          ? &complete
            : p.result == WEIR_STOPPED   ? &stopped
            : p.result == WEIR_CANCELLED ? &cancelled
                                         : &failed);
    }
    assert_ok(weir_runtime_free(pool));
    assert_int_equal(heap.bytes, 0);
    print_message(
        "%zu complete, %zu stopped, %zu cancelled, %zu failed; %zu with no room for doubt\n",
        complete, stopped, cancelled, failed, exact_runs);
    /* The programs are worth little if they all end the same way, or if anything would pass. */
    assert_true(count < 1000 ||
                (complete && stopped && cancelled && failed && exact_runs > count / 2));
}

static void random_programs_in_the_simulation(void **state) { run_seeds(false, 4000); }

static void random_programs_on_the_pool(void **state) { run_seeds(true, 400); }

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_programs_in_the_simulation),
        cmocka_unit_test(random_programs_on_the_pool),
    };
    setvbuf(stdout, NULL, _IOLBF, 0);
    if (argc > 1) cmocka_set_test_filter(argv[1]);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
