/* What goes with a graph's last handle. */
#include "probe.h"

/* A sanitizer multiplies the memory, and fewer levels would still overflow the stack. */
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
enum { DEPTH = 40000 };
#else
enum { DEPTH = 400000 };
#endif

static void *free_graph(void *graph) {
    weir_graph_free(graph);
    return NULL;
}

static void count_end(weir_graph *graph, weir_status result, void *ended) { ++*(int *)ended; }

static void freeing_deeply_nested_graphs_needs_no_stack(void **state) {
    int ended = 0;
    weir_graph *innermost = weir_graph_retain(*state);
    for (int i = 0; i < DEPTH; i++) {
        weir_graph *parent = innermost;
        innermost = weir_graph_new(
            &(weir_graph_options){.parent = parent, .done = count_end, .context = &ended});
        weir_graph_release(parent);
    }
    pthread_attr_t small;
    pthread_t thread;
    pthread_attr_init(&small);
    assert_int_equal(pthread_attr_setstacksize(&small, 256 * 1024), 0);
    assert_int_equal(pthread_create(&thread, &small, free_graph, innermost), 0);
    pthread_join(thread, NULL);
    pthread_attr_destroy(&small);
    assert_int_equal(ended, DEPTH);
}

static pthread_key_t exit_key;

static void post_at_exit(void *event) { sem_post(event); }

static weir_status watch_worker(probe *p) {
    pthread_setspecific(exit_key, p->context);
    return WEIR_DONE;
}

static void released_graph_takes_the_threads_of_its_own_pool_with_it(void **state) {
    static sem_t exited;
    sem_init(&exited, 0, 0);
    assert_int_equal(pthread_key_create(&exit_key, post_at_exit), 0);
    weir_graph *g = weir_graph_new(&(weir_graph_options){.workers = 1});
    probe *p = probe_new(g, "watch", watch_worker);
    p->context = &exited;
    assert_ok(weir_graph_start(g));
    weir_graph_release(g);
    assert_true(await(&exited));
    pthread_key_delete(exit_key);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SIM_TEST(freeing_deeply_nested_graphs_needs_no_stack),
        cmocka_unit_test(released_graph_takes_the_threads_of_its_own_pool_with_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
