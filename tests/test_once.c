#include "support.h"

static weir_status constant(void *value, void *const *arguments, void *result) {
    (void)arguments;
    *(tracked *)result = tracked_make(*(const int *)value);
    return WEIR_OK;
}

static weir_status subtract(void *context, void *const *arguments, void *result) {
    (void)context;
    const tracked *a = arguments[0], *b = arguments[1];
    *(tracked *)result = tracked_make(*a->value - *b->value);
    return WEIR_OK;
}

static weir_status refuse(void *context, void *const *arguments, void *result) {
    (void)context, (void)arguments, (void)result;
    return weir_fail(WEIR_EINVAL, "not today");
}

static weir_future *add_constant(weir_graph *graph, int value) {
    int *kept = weir_graph_alloc(graph, sizeof *kept);
    if (kept) *kept = value;
    return weir_once(graph, NULL, 0, &tracked_type, constant, kept, NULL);
}

static weir_future *add_difference(weir_graph *graph, weir_future *a, weir_future *b) {
    return weir_once(graph, (weir_future *[]){a, b}, 2, &tracked_type, subtract, NULL, NULL);
}

static int value_of(weir_future *future) {
    tracked item;
    assert_ok(weir_future_get(future, &item, 0));
    return tracked_take(item);
}

static weir_future *add_unknown(weir_promise **promise) {
    weir_future *future;
    assert_ok(weir_promise_new(promise, &future, &tracked_type, NULL));
    return future;
}

static void runs_when_the_last_argument_arrives(void **state) {
    weir_promise *promise;
    weir_future *x = add_unknown(&promise), *ten = add_constant(*state, 10);
    weir_future *result =
        add_difference(*state, add_difference(*state, x, ten), add_difference(*state, ten, ten));
    weir_future_free(x);
    assert_ok(weir_graph_start(*state));
    weir_time soon = weir_runtime_now(weir_graph_runtime(*state)) + WEIR_MS;
    assert_status(weir_graph_wait(*state, soon), WEIR_ETIMEOUT);
    assert_status(weir_future_wait(result, 0), WEIR_EAGAIN);
    tracked item = tracked_make(52);
    assert_ok(weir_promise_fulfil(promise, &item));
    assert_ok(weir_graph_wait(*state, WEIR_NEVER));
    assert_int_equal(value_of(result), 42);
}

static void long_chain_needs_no_stack(void **state) {
    weir_future *one = add_constant(*state, 1), *result = one;
    for (int i = 0; i < 20000; i++) result = add_difference(*state, result, one);
    assert_run(*state, WEIR_OK);
    assert_int_equal(value_of(result), 1 - 20000);
}

static void failure_reaches_every_future_that_depends_on_it(void **state) {
    weir_future *one = add_constant(*state, 1);
    weir_future *result =
        weir_once(*state, &one, 1, &tracked_type, refuse, NULL, &(weir_once_options){.name = "no"});
    for (int i = 0; i < 10; i++) result = add_difference(*state, one, result);
    assert_run(*state, WEIR_EINVAL);
    assert_status(weir_future_wait(result, 0), WEIR_EINVAL);
    assert_string_equal(weir_last_error()->message, "actor \"no\": not today");
}

static void failed_argument_does_not_wait_for_the_others(void **state) {
    weir_promise *silent, *failing;
    weir_future *a = add_unknown(&silent), *b = add_unknown(&failing);
    weir_future *result = add_difference(*state, a, b);
    assert_ok(weir_graph_start(*state));
    weir_promise_fail(failing, weir_fail(WEIR_ELIMIT, "too big"));
    assert_status(weir_graph_wait(*state, WEIR_NEVER), WEIR_ELIMIT);
    assert_status(weir_future_wait(result, 0), WEIR_ELIMIT);
    weir_promise_free(silent);
    weir_future_free(a);
    weir_future_free(b);
}

static void end_early(weir_graph *graph, void (*end)(weir_graph *), weir_status expected) {
    weir_promise *promise;
    weir_future *x = add_unknown(&promise);
    weir_future *result = add_difference(graph, x, x);
    for (int i = 0; i < 10; i++) result = add_difference(graph, result, result);
    assert_ok(weir_graph_start(graph));
    end(graph);
    assert_status(weir_graph_wait(graph, WEIR_NEVER), expected);
    assert_status(weir_future_wait(result, 0), WEIR_CANCELLED);
    weir_promise_free(promise);
    weir_future_free(x);
}

static void cancel_fails_the_future(void **state) {
    end_early(*state, weir_graph_cancel, WEIR_CANCELLED);
}

static void stop_fails_the_future(void **state) {
    end_early(*state, weir_graph_stop, WEIR_STOPPED);
}

static weir_status wait_for(void *future, void *const *arguments, void *result) {
    if (arguments[0] || result) return weir_fail(WEIR_EFAIL, "there should be no values");
    return weir_future_wait(future, WEIR_NEVER);
}

static void blocking_function_may_wait_and_values_are_optional(void **state) {
    weir_latch *latch;
    weir_future *open;
    assert_ok(weir_latch_new(&latch, &open, 0, NULL));
    weir_future *done = weir_once(*state, &open, 1, NULL, wait_for, add_constant(*state, 1),
                                  &(weir_once_options){.blocking = true});
    assert_run(*state, WEIR_OK);
    assert_ok(weir_future_wait(done, 0));
    weir_latch_free(latch);
    weir_future_free(open);
}

static void missing_argument_is_a_construction_error(void **state) {
    weir_future *one = add_constant(*state, 1);
    assert_null(add_difference(*state, one, NULL));
    assert_run(*state, WEIR_EINVAL);
    assert_true(weir_future_wait(one, 0) < 0);
}

static void result_outlives_its_graph_or_memory_runs_out_cleanly(void **state) {
    weir_graph_options options = {.runtime = weir_graph_runtime(*state)};
    weir_status status = WEIR_ENOMEM;
    for (size_t call = 1; status == WEIR_ENOMEM; call++) {
        test_memory.fail_at = test_memory.calls + call;
        weir_graph *graph = weir_graph_new(&options);
        if (!graph) continue;
        weir_future *result = add_difference(graph, add_constant(graph, 5), add_constant(graph, 3));
        status = weir_graph_run(graph);
        if (status == WEIR_OK) weir_future_retain(result);
        assert_ok(weir_graph_free(graph));
        if (status != WEIR_OK) continue;
        assert_int_equal(value_of(result), 2);
        weir_future_free(result);
    }
    assert_ok(status);
}

static weir_status receive_result(void *receiver, void *const *arguments, void *result) {
    (void)arguments;
    return weir_try_receive(receiver, (int *)result);
}

static void ending_of_a_queue_is_not_taken_for_a_result(void **state) {
    weir_sender *sender;
    weir_receiver *receiver;
    assert_ok(weir_queue_new(&sender, &receiver, WEIR_TYPE(int), 1, NULL));
    weir_sender_close(sender);
    weir_future *result =
        weir_once(*state, NULL, 0, WEIR_TYPE(int), receive_result, receiver, NULL);
    assert_run(*state, WEIR_EMISUSE);
    assert_status(weir_future_wait(result, 0), WEIR_EMISUSE);
    assert_contains(weir_last_error()->message, "returned \"done\"");
    weir_receiver_close(receiver);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        BOTH_TEST(runs_when_the_last_argument_arrives),
        BOTH_TEST(long_chain_needs_no_stack),
        BOTH_TEST(failure_reaches_every_future_that_depends_on_it),
        BOTH_TEST(failed_argument_does_not_wait_for_the_others),
        BOTH_TEST(cancel_fails_the_future),
        BOTH_TEST(stop_fails_the_future),
        POOL_TEST(blocking_function_may_wait_and_values_are_optional),
        SIM_TEST(missing_argument_is_a_construction_error),
        BOTH_TEST(result_outlives_its_graph_or_memory_runs_out_cleanly),
        SIM_TEST(ending_of_a_queue_is_not_taken_for_a_result),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
