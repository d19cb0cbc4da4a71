/* The example weir-primes. */
#include "support.h"

static void prints_primes_in_order(void **state) {
    (void)state;
    assert_string_equal(test_run("weir-primes 0 5").text, "2\n3\n5\n7\n11\n");
    assert_string_equal(test_run("weir-primes 0 10000 | tail -n 1").text, "104729\n");
}

static void reports_a_failed_write(void **state) {
    (void)state;
    test_output output = test_run("weir-primes 0 5 2>&1 >/dev/full");
    assert_int_equal(output.status, 1);
    assert_contains(output.text, "actor \"print\": write: No space left");
}

static void explains_its_arguments(void **state) {
    (void)state;
    assert_contains(test_run("weir-primes --help").text, "usage");
    assert_int_equal(test_run("weir-primes -1 5 2>&1").status, 2);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(prints_primes_in_order),
        cmocka_unit_test(reports_a_failed_write),
        cmocka_unit_test(explains_its_arguments),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
