#include "probes.h"

typedef struct recipe {
    int count;
    weir_status ending;
} recipe;

static weir_out *build(weir_graph *graph, void *context) {
    const recipe *r = context;
    return test_source(graph, &tracked_type, r->count, r->ending);
}

static void join(weir_publisher publisher, probe *p, int64_t demand) {
    *p = (probe){.owning = true, .initial = demand};
    assert_ok(weir_publisher_subscribe(publisher, probe_subscriber(p)));
}

static void each_subscriber_gets_a_stream_and_an_error_of_its_own(void **state) {
    static probe p[200];
    weir_publisher publisher = weir_publish_cold(*state, build, &(recipe){50, WEIR_EFAIL}, NULL);
    for (size_t i = 0; i < COUNT_OF(p); i++) {
        if (i == COUNT_OF(p) / 2) assert_ok(weir_graph_start(*state));
        join(publisher, &p[i], WEIR_UNBOUNDED);
    }
    weir_publisher_release(publisher);
    assert_ok(weir_graph_wait(*state, WEIR_NEVER));
    for (size_t i = 0; i < COUNT_OF(p); i++) assert_probe(&p[i], 50, WEIR_EFAIL);
}

static void cancel_gives_the_childs_memory_back(void **state) {
    weir_publisher publisher = weir_publish_cold(*state, build, &(recipe){-1, WEIR_DONE}, NULL);
    assert_ok(weir_graph_start(*state));
    size_t bytes = 0;
    for (int round = 0; round < 20; round++) {
        probe p;
        join(publisher, &p, 5);
        settle(*state);
        weir_subscription_cancel(p.subscription);
        settle(*state);
        assert_probe(&p, 5, WEIR_OK);
        if (round == 0) bytes = test_memory.bytes;
        assert_int_equal(test_memory.bytes, bytes);
    }
    weir_publisher_release(publisher);
}

static void stop_turns_newcomers_away_and_cancel_ends_the_rest(void **state) {
    probe early;
    probe late;
    weir_publisher publisher = weir_publish_cold(*state, build, &(recipe){-1, WEIR_DONE}, NULL);
    join(publisher, &early, 1);
    assert_ok(weir_graph_start(*state));
    settle(*state);
    weir_graph_stop(*state);
    settle(*state);
    join(publisher, &late, 1);
    assert_probe(&late, 0, WEIR_ECLOSED);
    weir_subscription_request(early.subscription, 500);
    settle(*state);
    weir_graph_cancel(*state);
    assert_status(weir_graph_wait(*state, WEIR_NEVER), WEIR_CANCELLED);
    assert_probe(&early, 501, WEIR_CANCELLED);
    weir_publisher_release(publisher);
}

static weir_out *build_nothing(weir_graph *graph, void *reason) {
    if (reason) weir_graph_fail(graph, weir_fail(WEIR_ELIMIT, "%s", (const char *)reason));
    return NULL;
}

static void builders_failure_goes_to_the_subscriber(void **state) {
    char reason[] = "too many";
    probe told;
    probe untold;
    weir_publisher loud = weir_publish_cold(*state, build_nothing, reason, NULL);
    weir_publisher silent = weir_publish_cold(*state, build_nothing, NULL, NULL);
    join(loud, &told, 1);
    join(silent, &untold, 1);
    weir_publisher_release(loud);
    weir_publisher_release(silent);
    assert_run(*state, WEIR_OK);
    assert_contains(told.error.message, reason);
    assert_contains(untold.error.message, "no stream");
    assert_probe(&told, 0, WEIR_ELIMIT);
    assert_probe(&untold, 0, WEIR_EINVAL);
}

/* Returns whether all the items arrived. */
static bool run_cold_into_sink(weir_runtime *runtime) {
    weir_graph *graph = weir_graph_new(&(weir_graph_options){.runtime = runtime});
    if (!graph) return false;
    weir_publisher publisher = weir_publish_cold(graph, build, &(recipe){50, WEIR_DONE},
                                                 &(weir_publish_options){.capacity = 4096});
    test_sink *sink = test_collect(weir_subscribe(graph, publisher, &tracked_type,
                                                  &(weir_subscribe_options){.capacity = 4096}));
    weir_publisher_release(publisher);
    weir_status status = weir_graph_run(graph);
    if (status == WEIR_OK)
        assert_int_equal(sink->count, 50);
    else
        assert_status(status, WEIR_ENOMEM);
    assert_ok(weir_graph_free(graph));
    return status == WEIR_OK;
}

static void any_failed_allocation_is_reported_and_leaks_nothing(void **state) {
    size_t nth = 0;
    do test_memory.fail_at = test_memory.calls + ++nth;
    while (!run_cold_into_sink(weir_graph_runtime(*state)));
    assert_true(test_memory.calls < test_memory.fail_at);
    assert_true(nth > 4);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        BOTH_TEST(each_subscriber_gets_a_stream_and_an_error_of_its_own),
        SIM_TEST(cancel_gives_the_childs_memory_back),
        SIM_TEST(stop_turns_newcomers_away_and_cancel_ends_the_rest),
        BOTH_TEST(builders_failure_goes_to_the_subscriber),
        SIM_TEST(any_failed_allocation_is_reported_and_leaks_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
