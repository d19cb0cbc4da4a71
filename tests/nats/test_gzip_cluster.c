/* The example, as its users run it. */
#include "support_server.h"

#include <signal.h>
#include <sys/wait.h>

static pid_t start_worker(void) {
    static const char program[] = WEIR_BIN_DIR "/weir-gzip-cluster";
    return child_start((const char *[]){program, "--server", shared.url, "--worker", NULL});
}

/* First, while there has been no worker. */
static void it_says_that_it_waits_and_goes_on_when_a_worker_comes(void **state) {
    char command[1024];
    snprintf(command, sizeof command,
             "cd '%s' && echo hello | '" WEIR_BIN_DIR "/weir-gzip-cluster' --server %s >out 2>err",
             shared.folder, shared.url);
    pid_t job = child_start((const char *[]){"/bin/sh", "-c", command, NULL});
    await(test_run("grep -qs 'waiting for a worker' '%s/err'", shared.folder).status == 0);
    pid_t worker = start_worker();
    assert_int_equal(child_end(job, 0), 0);
    assert_string_equal(test_run("gunzip <'%s/out'", shared.folder).text, "hello\n");
    assert_int_equal(child_end(worker, SIGTERM), 0);
}

static void its_output_is_that_of_weir_gzip(void **state) {
    static const char *const inputs[] = {"true", "seq 300000", "head -c 262144 /dev/urandom"};
    pid_t workers[] = {start_worker(), start_worker()};
    for (size_t i = 0; i < COUNT_OF(inputs); i++)
        assert_int_equal(
            test_run("cd '%s' && %s >in && weir-gzip-cluster -%zu --server %s <in >out "
                     "&& gunzip <out | cmp - in && weir-gzip -%zu <in | cmp - out",
                     shared.folder, inputs[i], i + 1, shared.url, i + 1)
                .status,
            0);
    assert_int_equal(stream_size(&shared, "weir-map-gzip"), 0);
    for (size_t i = 0; i < COUNT_OF(workers); i++) child_end(workers[i], SIGKILL);
}

static void failures_are_reported(void **state) {
    test_port port = port_reserve();
    test_output output =
        test_run("echo x | weir-gzip-cluster --server nats://127.0.0.1:%d 2>&1", port.number);
    assert_int_equal(output.status, 1);
    assert_contains(output.text, "the server is unreachable");

    output = test_run("weir-gzip-cluster 2>&1");
    assert_int_equal(output.status, 2);
    assert_contains(output.text, "--server is needed");
    assert_contains(test_run("weir-gzip-cluster --help").text, "--worker");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_says_that_it_waits_and_goes_on_when_a_worker_comes),
        cmocka_unit_test(its_output_is_that_of_weir_gzip),
        cmocka_unit_test(failures_are_reported),
    };
    return cmocka_run_group_tests(tests, shared_setup, shared_teardown);
}
