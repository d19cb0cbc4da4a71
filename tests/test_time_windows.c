/* Time windows. tests/programs compares them with a model, in whole programs. */
#include "lists.h"

#include <weir/keys.h>

#define OPTIONS(...) (&(weir_time_window_options){__VA_ARGS__})

/* An item is a time; its key is whether that is odd. */
WEIR_KEY(parity, int, void)(const int *item, void *context) { return *item % 2 != 0; }

WEIR_EVENT_TIME(when, int, void)(const int *item, void *context) {
    return *item == INT32_MAX ? INT64_MAX : *item;
}

WEIR_ACCUMULATE(count, int, int, void)(const int *item, int *sum, void *context) {
    ++*sum;
    return WEIR_OK;
}

/* A result's digits are the window's end, the key and the count. It is negative if stopped. */
WEIR_CLOSE(digits, int, int, void)(const weir_key *key, int *sum, int *result, void *context) {
    if (key->end - key->start != 10) return weir_fail(WEIR_EFAIL, "a window has the wrong length");
    *result = (int)key->end * 100 + (int)key->number * 10 + *sum;
    if (key->ending == WEIR_STOPPED) *result = -*result;
    return WEIR_OK;
}

static test_sink *counts_of(weir_out *stream, const weir_time_window_options *options) {
    return test_collect(weir_fold_by_time(stream, parity(NULL), when(NULL), 10, count(NULL),
                                          digits(NULL), options));
}

static void windows_come_in_order_and_keys_as_they_came(void **state) {
    test_sink *sink = counts_of(INTS(*state, -10, -1, 1, 0, 9, 10, 51, 59), NULL);
    assert_run(*state, WEIR_OK);
    assert_items(sink, 1, 11, 1012, 1001, 2001, 6012);
}

static void a_window_stays_open_for_the_lateness(void **state) {
    weir_out *late;
    test_sink *sink = counts_of(INTS(*state, 12, 2, 14, 4, 15, 6, 45, 29, 31, 9),
                                OPTIONS(.lateness = 5, .late = &late));
    test_sink *others = test_collect(late);
    assert_run(*state, WEIR_OK);
    assert_items(sink, 1002, 2002, 2011, 5011);
    assert_items(others, 6, 29, 31, 9);
}

static void a_late_item_fails_by_default_behind_the_closed_windows(void **state) {
    test_sink *sink = counts_of(INTS(*state, 2, 10, 8, 20), NULL);
    assert_run(*state, WEIR_EEXPIRED);
    assert_contains(weir_graph_message(*state), "time 8 is late: the window that ends at 10");
    assert_items(sink, 1001);
}

static void a_sliding_item_counts_in_all_its_windows_or_none(void **state) {
    weir_counter skipped = {0};
    test_sink *sink = counts_of(INTS(*state, 0, 4, 2, 8, 10, 6, INT32_MAX, 9),
                                OPTIONS(.slide = 4, .max_keys = 4, .callback.skip = &skipped));
    assert_run(*state, WEIR_OK);
    assert_items(sink, 201, 603, 1004, 1403, 1802);
    assert_int_equal(weir_counter_read(&skipped), 3);
}

static void the_limit_on_keys_is_checked_before_the_first_window(void **state) {
    weir_counter skipped = {0};
    test_sink *sink = counts_of(INTS(*state, 0, 1, 2),
                                OPTIONS(.slide = 5, .max_keys = 3, .callback.skip = &skipped));
    assert_run(*state, WEIR_OK);
    assert_items(sink, 502, 1002);
    assert_int_equal(weir_counter_read(&skipped), 1);
}

/* Fails in its second call. */
WEIR_ACCUMULATE(flaky, int, int, int)(const int *item, int *sum, int *calls) {
    if (++*calls == 2) return weir_fail(WEIR_EFAIL, "not now");
    ++*sum;
    return WEIR_OK;
}

static void an_item_in_some_of_its_windows_is_retried_but_not_skipped(void **state) {
    for (unsigned retries = 0; retries < 2; retries++) {
        weir_graph *g = sibling_of(*state);
        weir_counter skipped = {0};
        int calls = 0;
        test_sink *sink = test_collect(weir_fold_by_time(
            INTS(g, 0), parity(NULL), when(NULL), 10, flaky(&calls), digits(NULL),
            OPTIONS(.slide = 5, .callback = {.skip = &skipped, .retries = retries})));
        assert_run(g, retries ? WEIR_OK : WEIR_EFAIL);
        if (retries) assert_items(sink, 501, 1001);
        if (!retries) assert_contains(weir_graph_message(g), "not now");
        weir_graph_free(g);
    }
}

static void an_open_window_never_passes_for_a_whole_one(void **state) {
    for (int keeps = 0; keeps < 2; keeps++) {
        weir_graph *g = sibling_of(*state);
        queue q = queue_of(INT, 0);
        test_sink *sink =
            counts_of(weir_from_queue(g, q.receiver, NULL), OPTIONS(.keep_stopped = keeps));
        for (int time = 8; time <= 12; time += 2) assert_ok(weir_send(q.sender, &time, 0));
        start_and_settle(g);
        assert_items(sink, 1001);
        weir_graph_stop(g);
        assert_result(g, WEIR_STOPPED);
        if (keeps) assert_items(sink, 1001, -2002);
        if (!keeps) assert_items(sink, 1001);
        weir_sender_close(q.sender);
        weir_graph_free(g);
    }
    test_sink *sink =
        counts_of(test_source(*state, INT, 15, WEIR_EFAIL), OPTIONS(.keep_stopped = true));
    assert_run(*state, WEIR_EFAIL);
    assert_items(sink, 1005, 1015);
}

WEIR_ACCUMULATE(ends, int, int, weir_status)(const int *item, int *sum, weir_status *status) {
    return *status;
}

static void misuse_is_an_error(void **state) {
    static const struct {
        weir_time_window_options options;
        weir_status returns, result;
        const char *message;
    } cases[] = {
        {{.slide = 11}, WEIR_OK, WEIR_EINVAL, "the slide must be"},
        {{.lateness = -1}, WEIR_OK, WEIR_EINVAL, "the lateness must be"},
        {{.slide = 1, .max_keys = 9}, WEIR_OK, WEIR_EINVAL, "more windows than `max_keys`"},
        {{.callback.lanes = 2}, WEIR_OK, WEIR_EINVAL, "lanes"},
        {{.slide = 10}, WEIR_DONE, WEIR_EMISUSE, "cannot end a time window"},
        {{.slide = 5}, WEIR_KEPT, WEIR_EMISUSE, "keep an item that has further windows"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        weir_graph *g = sibling_of(*state);
        weir_status returns = cases[i].returns;
        test_collect(weir_fold_by_time(INTS(g, 1), parity(NULL), when(NULL), 10, ends(&returns),
                                       digits(NULL), &cases[i].options));
        assert_run(g, cases[i].result);
        assert_contains(weir_graph_message(g), cases[i].message);
        weir_graph_free(g);
    }
}

int main(int argc, char **argv) {
    if (argc > 1) cmocka_set_test_filter(argv[1]);
    const struct CMUnitTest tests[] = {
        BOTH_TEST(windows_come_in_order_and_keys_as_they_came),
        BOTH_TEST(a_window_stays_open_for_the_lateness),
        BOTH_TEST(a_late_item_fails_by_default_behind_the_closed_windows),
        BOTH_TEST(a_sliding_item_counts_in_all_its_windows_or_none),
        BOTH_TEST(the_limit_on_keys_is_checked_before_the_first_window),
        SIM_TEST(an_item_in_some_of_its_windows_is_retried_but_not_skipped),
        SIM_TEST(an_open_window_never_passes_for_a_whole_one),
        SIM_TEST(misuse_is_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
