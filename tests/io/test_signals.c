#include "support.h"

#include <signal.h>

static void former(int number) {}

static int install_former(void **state) {
    sigaction(SIGINT, &(struct sigaction){.sa_handler = former}, NULL);
    sigaction(SIGTERM, &(struct sigaction){.sa_handler = SIG_IGN}, NULL);
    return 0;
}

static void assert_former_handlers(void) {
    struct sigaction now;
    sigaction(SIGINT, NULL, &now);
    assert_true(now.sa_handler == former);
    sigaction(SIGTERM, NULL, &now);
    assert_true(now.sa_handler == SIG_IGN);
}

static void signal_stops_the_graph_even_before_its_start(void **state) {
    weir_stop_on_signals(*state);
    test_sink *sink = test_collect(test_source(*state, WEIR_TYPE(int), -1, WEIR_DONE));
    raise(SIGTERM);
    assert_run(*state, WEIR_STOPPED);
    assert_status(sink->outcome, WEIR_STOPPED);
    assert_former_handlers();
}

static void second_signal_cancels_a_graph_that_cannot_drain(void **state) {
    weir_stop_on_signals(*state);
    receive_nothing(pattern_source(*state, SIZE_MAX, WEIR_DONE));
    assert_ok(weir_graph_start(*state));
    raise(SIGINT);
    assert_comes_to_rest(getpid());
    assert_status(weir_graph_wait(*state, 0), WEIR_ETIMEOUT);
    raise(SIGINT);
    assert_status(weir_graph_wait(*state, WEIR_NEVER), WEIR_CANCELLED);
    assert_former_handlers();
}

static void graph_still_ends_by_itself(void **state) {
    weir_stop_on_signals(*state);
    test_collect(test_source(*state, WEIR_TYPE(int), 10, WEIR_DONE));
    assert_run(*state, WEIR_OK);
    assert_former_handlers();
}

static void graph_that_never_starts_restores_the_handlers(void **state) {
    weir_graph *graph = weir_graph_new(NULL);
    weir_stop_on_signals(graph);
    weir_graph_free(graph);
    assert_former_handlers();
}

int main(void) {
    const struct CMUnitTest tests[] = {
        POOL_TEST(signal_stops_the_graph_even_before_its_start),
        POOL_TEST(second_signal_cancels_a_graph_that_cannot_drain),
        POOL_TEST(graph_still_ends_by_itself),
        cmocka_unit_test(graph_that_never_starts_restores_the_handlers),
    };
    return cmocka_run_group_tests(tests, install_former, NULL);
}
