#include "support.h"

static void shows_a_page_for_each_enter_and_quits_an_endless_pipe(void **state) {
    (void)state;
    test_output out =
        test_run("seq inf 2>&- | { printf '\\nq\\n' | weir-page /dev/fd/3 2 2>/dev/null; } 3<&0");
    assert_int_equal(out.status, 0);
    assert_string_equal(out.text, "1\n2\n3\n4\n");
}

static void ends_with_the_file(void **state) {
    (void)state;
    test_output out = test_run("seq 3 | weir-page /dev/fd/3 3<&0 </dev/null");
    assert_int_equal(out.status, 0);
    assert_string_equal(out.text, "1\n2\n3\n");
}

static void reports_a_failure_on_either_side(void **state) {
    (void)state;
    test_output out = test_run("weir-page /no/such/file 2>&1");
    assert_int_equal(out.status, 1);
    assert_contains(out.text, "No such file");
    out = test_run("seq 3 | weir-page /dev/stdin 2>&1 >/dev/full");
    assert_int_equal(out.status, 1);
    assert_contains(out.text, "No space left");
    assert_int_equal(test_run("weir-page file 0 2>&1").status, 2);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(shows_a_page_for_each_enter_and_quits_an_endless_pipe),
        cmocka_unit_test(ends_with_the_file),
        cmocka_unit_test(reports_a_failure_on_either_side),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
