/* The examples that use the core alone. */
#include "support.h"

static void assert_prints(const char *command, const char *text) {
    test_output output = test_run("%s", command);
    assert_string_equal(output.text, text);
    assert_int_equal(output.status, 0);
}

static void each_has_help_and_refuses_bad_arguments(void **state) {
    const char *names[] = {"permit-loop", "from-threads", "philosophers",
                           "feedback",    "custom-port",  "epoll-loop"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        test_output output = test_run("weir-%s --help", names[i]);
        assert_int_equal(output.status, 0);
        assert_contains(output.text, names[i]);
        output = test_run("weir-%s 3x 2>&1", names[i]);
        assert_int_equal(output.status, 2);
        assert_contains(output.text, "\"3x\" is not a number");
        assert_int_equal(test_run("weir-%s -1 2>&1", names[i]).status, 2);
        assert_int_equal(test_run("weir-%s 2 2 2 2 2>&1", names[i]).status, 2);
    }
}

static void permit_loop_delivers_every_item_and_permit(void **state) {
    assert_prints("weir-permit-loop 0 1 100", "100 items with sum 5050; 1 permits came back\n");
    assert_prints("weir-permit-loop 1 8 100", "100 items with sum 5150; 8 permits came back\n");
    assert_prints("weir-permit-loop 100 8 100", "100 items with sum 15050; 8 permits came back\n");
}

static void every_step_from_threads_prints_what_factor_does(void **state) {
    test_output expected = test_run("seq 5000 | factor | cksum");
    for (int step = 1; step <= 4; step++) {
        test_output output =
            test_run("{ weir-from-threads %d 5000 || echo failed; } | cksum", step);
        assert_string_equal(output.text, expected.text);
    }
}

static void every_step_from_threads_gives_up_on_a_full_disk(void **state) {
    for (int step = 1; step <= 4; step++) {
        test_output output = test_run("weir-from-threads %d 1000000000 2>&1 >/dev/full", step);
        assert_int_equal(output.status, 1);
        assert_contains(output.text, "No space left");
    }
}

static void philosophers_all_eat_and_never_share_a_fork(void **state) {
    assert_prints("weir-philosophers 5 2000",
                  "actor 0 ate 2000 times; fork 0 was used 4000 times\n"
                  "thread 1 ate 2000 times; fork 1 was used 4000 times\n"
                  "actor 2 ate 2000 times; fork 2 was used 4000 times\n"
                  "thread 3 ate 2000 times; fork 3 was used 4000 times\n"
                  "actor 4 ate 2000 times; fork 4 was used 4000 times\n");
}

static void feedback_ends_when_the_last_job_has_left_the_loop(void **state) {
    assert_prints("weir-feedback 1", "1 takes 0 steps\n");
    assert_prints("weir-feedback 27", "27 takes 111 steps\n");
    assert_prints("weir-feedback 1000", "871 takes 178 steps\n");
}

static void custom_port_shows_the_last_value(void **state) {
    test_output output = test_run("weir-custom-port 100000 2>&1");
    assert_int_equal(output.status, 0);
    assert_contains(output.text, "100%\n9592 primes\n");
}

static void epoll_loop_runs_its_graph_to_the_end(void **state) {
    test_output output = test_run("weir-epoll-loop 3 1");
    assert_int_equal(output.status, 0);
    assert_contains(output.text, " of 3 samples\n");
}

static void epoll_loop_drains_on_a_signal(void **state) {
    test_output output = test_run("sh -c 'echo $$; exec weir-epoll-loop 1000000 5' |"
                                  "{ read pid; read sample; kill $pid; tail -n 1; }");
    assert_contains(output.text, "mean ");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_has_help_and_refuses_bad_arguments),
        cmocka_unit_test(permit_loop_delivers_every_item_and_permit),
        cmocka_unit_test(every_step_from_threads_prints_what_factor_does),
        cmocka_unit_test(every_step_from_threads_gives_up_on_a_full_disk),
        cmocka_unit_test(philosophers_all_eat_and_never_share_a_fork),
        cmocka_unit_test(feedback_ends_when_the_last_job_has_left_the_loop),
        cmocka_unit_test(custom_port_shows_the_last_value),
        cmocka_unit_test(epoll_loop_runs_its_graph_to_the_end),
        cmocka_unit_test(epoll_loop_drains_on_a_signal),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
