/* Statuses and the last error. */
#include "probe.h"

static void each_status_has_its_own_text(void **state) {
    for (int a = WEIR_EAGAIN; a <= WEIR_STOPPED; a++) {
        for (int b = WEIR_EAGAIN; b < a; b++) {
            assert_string_not_equal(weir_status_text(a), weir_status_text(b));
        }
    }
    assert_non_null(weir_status_text(-1000));
}

static void fail_sets_the_last_error(void **state) {
    weir_fail_errno(EIO, "earlier");
    assert_status(weir_fail(WEIR_EINVAL, "line %d", 7), WEIR_EINVAL);
    assert_int_equal(weir_last_error()->status, WEIR_EINVAL);
    assert_int_equal(weir_last_error()->errnum, 0);
    assert_string_equal(weir_last_error()->message, "line 7");
    assert_string_equal(weir_last_error()->actor, "");
}

static void fail_errno_keeps_the_number_and_appends_its_text(void **state) {
    assert_status(weir_fail_errno(EACCES, "open %s", "in.log"), WEIR_ESYSTEM);
    assert_int_equal(weir_last_error()->errnum, EACCES);
    assert_string_equal(weir_last_error()->message, "open in.log: Permission denied");
}

static void message_may_quote_the_last_one(void **state) {
    weir_fail(WEIR_EFAIL, "inner");
    weir_fail(WEIR_EFAIL, "outer: %s", weir_last_error()->message);
    assert_string_equal(weir_last_error()->message, "outer: inner");
}

static void long_message_is_cut(void **state) {
    size_t most = sizeof weir_last_error()->message - 1;
    weir_fail(WEIR_EFAIL, "%05000d", 1);
    assert_int_equal(strlen(weir_last_error()->message), most);
    weir_fail_errno(EIO, "%05000d", 1);
    assert_contains(weir_last_error()->message, strerror(EIO));
}

static void fail_with_passes_an_error_on_unchanged(void **state) {
    weir_error error = {WEIR_ESYSTEM, EIO, state, "disk", "100% broken"};
    assert_status(weir_fail_with(&error), WEIR_ESYSTEM);
    assert_status(weir_fail_with(weir_last_error()), WEIR_ESYSTEM);
    assert_int_equal(weir_last_error()->errnum, EIO);
    assert_ptr_equal(weir_last_error()->cause, state);
    assert_string_equal(weir_last_error()->actor, "disk");
    assert_string_equal(weir_last_error()->message, "100% broken");
}

static void capture_uses_a_matching_last_error_once(void **state) {
    weir_error error;
    weir_error_capture(&error, weir_fail(WEIR_EINVAL, "bad row"));
    assert_string_equal(error.message, "bad row");
    weir_error_capture(&error, WEIR_EINVAL);
    assert_string_equal(error.message, weir_status_text(WEIR_EINVAL));
    weir_fail(WEIR_EINVAL, "bad row");
    weir_error_capture(&error, WEIR_ELIMIT);
    assert_int_equal(error.status, WEIR_ELIMIT);
    assert_string_equal(error.message, weir_status_text(WEIR_ELIMIT));
}

static void capture_turns_a_try_again_into_a_failure(void **state) {
    weir_error error;
    weir_error_capture(&error, WEIR_ETIMEOUT);
    assert_int_equal(error.status, WEIR_EEXPIRED);
    weir_error_capture(&error, WEIR_EAGAIN);
    assert_int_equal(error.status, WEIR_EFAIL);
}

static weir_status fail_elsewhere(void *context) { return weir_fail(WEIR_ELIMIT, "theirs"); }

static void each_thread_has_its_own_last_error(void **state) {
    weir_fail(WEIR_EFAIL, "mine");
    caller other;
    caller_start(&other, fail_elsewhere, NULL);
    assert_status(caller_join(&other), WEIR_ELIMIT);
    assert_string_equal(weir_last_error()->message, "mine");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_status_has_its_own_text),
        cmocka_unit_test(fail_sets_the_last_error),
        cmocka_unit_test(fail_errno_keeps_the_number_and_appends_its_text),
        cmocka_unit_test(message_may_quote_the_last_one),
        cmocka_unit_test(long_message_is_cut),
        cmocka_unit_test(fail_with_passes_an_error_on_unchanged),
        cmocka_unit_test(capture_uses_a_matching_last_error_once),
        cmocka_unit_test(capture_turns_a_try_again_into_a_failure),
        cmocka_unit_test(each_thread_has_its_own_last_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
