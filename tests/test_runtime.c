/* The pool as a guest in the process: its size, threads and memory. */
#include "probe.h"

#include <stdlib.h>
#include <sys/wait.h>

static void pool_has_the_workers_asked_for(void **state) {
    weir_runtime *runtime = weir_runtime_new(&(weir_runtime_options){.workers = 3});
    assert_int_equal(weir_runtime_workers(runtime), 3);
    assert_ok(weir_runtime_free(runtime));
    assert_ok(weir_runtime_free(NULL));
}

static void default_pool_follows_affinity(void **state) {
    cpu_set_t all;
    cpu_set_t one;
    assert_int_equal(sched_getaffinity(0, sizeof all, &all), 0);
    CPU_ZERO(&one);
    CPU_SET((size_t)sched_getcpu(), &one);
    assert_int_equal(sched_setaffinity(0, sizeof one, &one), 0);
    weir_runtime *confined = weir_runtime_new(NULL);
    assert_int_equal(sched_setaffinity(0, sizeof all, &all), 0);
    weir_runtime *unconfined = weir_runtime_new(NULL);
    assert_int_equal(weir_runtime_workers(confined), 1);
    assert_in_range(weir_runtime_workers(unconfined), 1, CPU_COUNT(&all));
    weir_runtime_free(confined);
    weir_runtime_free(unconfined);
}

static void absurd_options_are_refused(void **state) {
    assert_null(weir_runtime_new(&(weir_runtime_options){.workers = WEIR_MAX_WORKERS + 1}));
    assert_contains(weir_last_error()->message, "1025");
    assert_null(weir_graph_new(&(weir_graph_options){.workers = SIZE_MAX}));
    assert_null(weir_runtime_new(&(weir_runtime_options){.kind = 99}));
    assert_int_equal(weir_last_error()->status, WEIR_EINVAL);
}

static void lack_of_memory_is_an_error(void **state) {
    test_heap heap;
    const weir_allocator *allocator = test_heap_init(&heap);
    heap.fail_at = 1;
    assert_null(test_pool(allocator));
    assert_int_equal(weir_last_error()->status, WEIR_ENOMEM);
}

enum { HOOKED = 4 };
static _Thread_local bool hooked;

static void on_start(void *context, size_t worker) {
    hooked = true;
    ((int *)context)[worker] += 1;
}

static void on_stop(void *context, size_t worker) {
    if (hooked) ((int *)context)[worker] += 10;
}

static weir_status note_hooked(probe *p) {
    note(p, hooked);
    return WEIR_DONE;
}

static void hooks_surround_each_workers_turns(void **state) {
    int calls[HOOKED] = {0};
    weir_runtime *runtime = weir_runtime_new(&(weir_runtime_options){
        .workers = HOOKED, .worker_start = on_start, .worker_stop = on_stop, .context = calls});
    weir_graph *g = weir_graph_new(&(weir_graph_options){.runtime = runtime});
    probe *p = probe_new(g, "probe", note_hooked);
    assert_run(g, WEIR_OK);
    assert_notes(p, true);
    weir_graph_free(g);
    assert_ok(weir_runtime_free(runtime));
    for (size_t i = 0; i < HOOKED; i++) assert_int_equal(calls[i], 11);
}

static void runtime_outlasts_a_running_graph(void **state) {
    weir_graph *g = *state;
    stalled(probe_new(g, "idle", do_nothing));
    assert_ok(weir_graph_start(g));
    assert_status(weir_runtime_free(weir_graph_runtime(g)), WEIR_EMISUSE);
    weir_graph_cancel(g);
    assert_result(g, WEIR_CANCELLED);
}

static weir_status free_own_runtime(probe *p) {
    note(p, weir_runtime_free(weir_graph_runtime(weir_actor_graph(p->actor))));
    return WEIR_DONE;
}

static void turn_cannot_free_its_runtime(void **state) {
    probe *p = probe_new(*state, "probe", free_own_runtime);
    assert_run(*state, WEIR_OK);
    assert_notes(p, WEIR_EMISUSE);
}

static void pool_cannot_be_stepped(void **state) {
    weir_runtime *runtime = weir_graph_runtime(*state);
    assert_status(weir_runtime_step(runtime, 0), WEIR_EMISUSE);
    assert_int_equal(weir_runtime_fd(runtime), -1);
}

static void pool_keeps_the_monotonic_clock(void **state) {
    weir_time before = weir_now();
    weir_time now = weir_runtime_now(weir_graph_runtime(*state));
    assert_in_range(now, before, weir_now());
    assert_true(weir_after(WEIR_SECOND) >= now + WEIR_SECOND);
    assert_int_equal(weir_after(WEIR_NEVER - 1), WEIR_NEVER);
}

static void graphs_share_a_runtime_and_not_their_fate(void **state) {
    weir_graph *g = *state;
    weir_graph *other = sibling_of(g);
    test_sink *sink = test_collect(test_source(g, INT, 10000, WEIR_DONE));
    test_collect(test_source(other, INT, 10, WEIR_EFAIL));
    assert_ok(weir_graph_start(g));
    assert_run(other, WEIR_EFAIL);
    assert_result(g, WEIR_OK);
    assert_int_equal(sink->count, 10000);
    weir_graph_free(other);
}

static void allocate_honours_alignment(void **state) {
    for (size_t align = 1; align <= 4096; align *= 2) {
        void *block = weir_allocate(&(weir_allocator){0}, 3, align);
        assert_non_null(block);
        assert_int_equal((uintptr_t)block % align, 0);
        weir_deallocate(NULL, block, 3);
    }
    weir_deallocate(NULL, NULL, 0);
}

static bool count_to_a_thousand(void) {
    weir_graph *g = weir_graph_new(NULL);
    test_sink *sink = test_collect(test_source(g, INT, 1000, WEIR_DONE));
    bool right = weir_graph_run(g) == WEIR_OK && sink->count == 1000;
    weir_graph_free(g);
    return right;
}

static void forked_child_can_use_a_new_runtime(void **state) {
    assert_true(count_to_a_thousand());
    pid_t child = fork();
    if (child == 0) _exit(count_to_a_thousand() ? EXIT_SUCCESS : EXIT_FAILURE);
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pool_has_the_workers_asked_for),
        cmocka_unit_test(default_pool_follows_affinity),
        cmocka_unit_test(absurd_options_are_refused),
        cmocka_unit_test(lack_of_memory_is_an_error),
        cmocka_unit_test(hooks_surround_each_workers_turns),
        BOTH_TEST(runtime_outlasts_a_running_graph),
        BOTH_TEST(turn_cannot_free_its_runtime),
        POOL_TEST(pool_cannot_be_stepped),
        POOL_TEST(pool_keeps_the_monotonic_clock),
        BOTH_TEST(graphs_share_a_runtime_and_not_their_fate),
        cmocka_unit_test(allocate_honours_alignment),
        cmocka_unit_test(forked_child_can_use_a_new_runtime),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
