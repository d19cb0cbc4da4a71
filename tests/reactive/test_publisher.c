#include "probes.h"

static weir_publisher numbers(weir_graph *graph, int count, weir_status ending,
                              const weir_publish_options *options) {
    return weir_publish(test_source(graph, &tracked_type, count, ending), options);
}

static void join(weir_publisher publisher, probe *p) {
    p->owning = true;
    assert_ok(weir_publisher_subscribe(publisher, probe_subscriber(p)));
}

/* Subscribes one probe, releases the publisher and starts the graph. */
static void start_with(weir_graph *graph, weir_publisher publisher, probe *p) {
    join(publisher, p);
    weir_publisher_release(publisher);
    assert_ok(weir_graph_start(graph));
}

static void ask(weir_graph *graph, probe *p, int64_t count) {
    weir_subscription_request(p->subscription, count);
    settle(graph);
}

static weir_status result(weir_graph *graph) { return weir_graph_wait(graph, WEIR_NEVER); }

static void sends_what_is_requested_and_completes_without_demand(void **state) {
    probe p = {0};
    start_with(*state, numbers(*state, 5, WEIR_DONE, NULL), &p);
    settle(*state);
    assert_int_equal(p.count, 0);
    ask(*state, &p, 2);
    assert_int_equal(p.count, 2);
    ask(*state, &p, 3);
    assert_ok(result(*state));
    assert_false(p.gaps);
    assert_probe(&p, 5, WEIR_DONE);
}

static void source_runs_no_further_ahead_than_the_buffers(void **state) {
    probe p = {.initial = 100};
    start_with(*state, numbers(*state, -1, WEIR_DONE, &(weir_publish_options){.capacity = 7}), &p);
    settle(*state);
    assert_in_range(tracked_made, 100 + 7, 100 + 2 * 7);
    weir_subscription_cancel(p.subscription);
    assert_ok(result(*state));
    assert_probe(&p, 100, WEIR_OK);
}

static void demand_saturates(void **state) {
    probe p = {.initial = WEIR_UNBOUNDED, .each = WEIR_UNBOUNDED};
    start_with(*state, numbers(*state, 1000, WEIR_DONE, NULL), &p);
    assert_ok(result(*state));
    assert_probe(&p, 1000, WEIR_DONE);
}

/* The probe counts a signal within a signal as a violation, so the stack cannot have grown. */
static void request_within_on_next_does_not_nest(void **state) {
    enum { COUNT = 200000 };
    probe p = {.initial = 1, .each = 1};
    weir_publisher publisher =
        weir_publish(test_source(*state, WEIR_TYPE(int), COUNT, WEIR_DONE), NULL);
    assert_ok(weir_publisher_subscribe(publisher, probe_subscriber(&p)));
    weir_publisher_release(publisher);
    size_t allocations = test_memory.calls;
    assert_run(*state, WEIR_OK);
    assert_in_range(test_memory.calls - allocations, 0, 20);
    assert_false(p.gaps);
    assert_probe(&p, COUNT, WEIR_DONE);
}

static void request_of_zero_or_less_fails_only_that_subscriber(void **state) {
    probe zero = {0};
    probe negative = {.initial = INT64_MIN};
    probe good = {.initial = WEIR_UNBOUNDED};
    weir_publisher publisher = numbers(*state, 100, WEIR_DONE, NULL);
    join(publisher, &zero);
    join(publisher, &negative);
    weir_subscription_request(zero.subscription, 0);
    start_with(*state, publisher, &good);
    assert_ok(result(*state));
    assert_contains(zero.error.message, "3.9");
    assert_probe(&zero, 0, WEIR_EINVAL);
    assert_probe(&negative, 0, WEIR_EINVAL);
    assert_probe(&good, 100, WEIR_DONE);
}

static void error_follows_requested_items_and_is_the_result(void **state) {
    probe p = {.initial = 1, .each = 1};
    start_with(*state, numbers(*state, 100, WEIR_EFAIL, NULL), &p);
    assert_status(result(*state), WEIR_EFAIL);
    assert_contains(p.error.message, "source broke");
    assert_string_equal(p.error.actor, "source");
    assert_probe(&p, 100, WEIR_EFAIL);
}

static void error_passes_a_full_buffer_unless_it_is_delayed(void **state) {
    probe idle = {0};
    probe patient = {.delay_error = true};
    weir_publisher publisher =
        numbers(*state, 4, WEIR_EFAIL, &(weir_publish_options){.capacity = 4});
    join(publisher, &idle);
    start_with(*state, publisher, &patient);
    settle(*state);
    assert_probe(&idle, 0, WEIR_EFAIL);
    assert_status(patient.ending, WEIR_OK);
    ask(*state, &patient, 4);
    assert_probe(&patient, 4, WEIR_EFAIL);
    assert_status(result(*state), WEIR_EFAIL);
}

static void cancelled_graph_is_an_error(void **state) {
    probe p = {.initial = 3};
    start_with(*state, numbers(*state, 10, WEIR_DONE, NULL), &p);
    settle(*state);
    weir_graph_cancel(*state);
    assert_status(result(*state), WEIR_CANCELLED);
    assert_probe(&p, 3, WEIR_CANCELLED);
}

static void stopped_graph_drains_and_completes(void **state) {
    probe p = {0};
    start_with(*state, numbers(*state, -1, WEIR_DONE, NULL), &p);
    settle(*state);
    weir_graph_stop(*state);
    settle(*state);
    ask(*state, &p, WEIR_UNBOUNDED);
    assert_status(result(*state), WEIR_STOPPED);
    assert_probe(&p, tracked_made, WEIR_DONE);
}

static void slowest_subscriber_sets_the_pace_until_it_leaves(void **state) {
    probe fast = {.initial = WEIR_UNBOUNDED};
    probe slow = {.initial = 2};
    probe late = {.initial = WEIR_UNBOUNDED};
    weir_publisher publisher =
        numbers(*state, 100, WEIR_DONE, &(weir_publish_options){.capacity = 5});
    join(publisher, &fast);
    join(publisher, &slow);
    assert_ok(weir_graph_start(*state));
    settle(*state);
    assert_int_equal(fast.count, 2 + 5);
    join(publisher, &late);
    weir_publisher_release(publisher);
    settle(*state);
    weir_subscription_cancel(slow.subscription);
    assert_ok(result(*state));
    assert_false(fast.gaps || late.gaps);
    assert_int_equal(late.first, 2);
    assert_probe(&fast, 100, WEIR_DONE);
    assert_probe(&slow, 2, WEIR_OK);
    assert_probe(&late, 98, WEIR_DONE);
}

static void items_are_dealt_to_those_with_demand(void **state) {
    probe p[] = {{.initial = WEIR_UNBOUNDED}, {0}, {.initial = WEIR_UNBOUNDED}, {.initial = 10}};
    weir_publisher publisher =
        numbers(*state, 1010, WEIR_DONE, &(weir_publish_options){.mode = WEIR_TO_ONE});
    for (size_t i = 0; i < COUNT_OF(p); i++) join(publisher, &p[i]);
    weir_publisher_release(publisher);
    assert_run(*state, WEIR_OK);
    assert_int_equal(p[0].sum + p[2].sum + p[3].sum, 1010 * 1009 / 2);
    assert_probe(&p[0], 500, WEIR_DONE);
    assert_probe(&p[1], 0, WEIR_DONE);
    assert_probe(&p[2], 500, WEIR_DONE);
    assert_probe(&p[3], 10, WEIR_DONE);
}

static void kept_alive_stream_waits_for_the_next_subscriber(void **state) {
    probe first = {.initial = 3};
    probe second = {.initial = 4};
    weir_publisher publisher =
        numbers(*state, -1, WEIR_DONE, &(weir_publish_options){.keep_alive = true});
    assert_ok(weir_graph_start(*state));
    probe *probes[] = {&first, &second};
    for (size_t i = 0; i < COUNT_OF(probes); i++) {
        settle(*state);
        join(publisher, probes[i]);
        settle(*state);
        weir_subscription_cancel(probes[i]->subscription);
    }
    settle(*state);
    assert_status(weir_graph_wait(*state, 0), WEIR_ETIMEOUT);
    weir_publisher_release(publisher);
    assert_ok(result(*state));
    assert_int_equal(second.first, 3);
    assert_probe(&first, 3, WEIR_OK);
    assert_probe(&second, 4, WEIR_OK);
}

static void latecomer_is_told_how_it_ended_even_after_the_graph_is_freed(void **state) {
    (void)state;
    const struct {
        int count;
        weir_status source, told;
    } cases[] = {{1, WEIR_DONE, WEIR_DONE}, {1, WEIR_EFAIL, WEIR_EFAIL}, {-1, 0, WEIR_ECLOSED}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        probe early = {.initial = 2, .limit = 1, .refusal = WEIR_CANCELLED};
        probe late = {.initial = 1};
        weir_graph *graph = weir_graph_new(NULL);
        weir_publisher publisher = numbers(graph, cases[i].count, cases[i].source, NULL);
        join(publisher, &early);
        assert_run(graph, cases[i].source == WEIR_EFAIL ? WEIR_EFAIL : WEIR_OK);
        assert_ok(weir_graph_free(graph));
        join(publisher, &late);
        weir_publisher_release(publisher);
        weir_subscription_request(early.subscription, -1);
        weir_subscription_cancel(early.subscription);
        assert_probe(&early, 1, cases[i].count < 0 ? WEIR_OK : cases[i].told);
        assert_probe(&late, 0, cases[i].told);
    }
}

static void subscribers_fault_is_the_result_once_the_others_are_served(void **state) {
    probe faulty = {.initial = 50, .limit = 5, .refusal = WEIR_ELIMIT};
    probe good = {.initial = WEIR_UNBOUNDED};
    weir_publisher publisher = numbers(*state, 100, WEIR_DONE, NULL);
    join(publisher, &faulty);
    start_with(*state, publisher, &good);
    assert_status(result(*state), WEIR_ELIMIT);
    assert_probe(&faulty, 5, WEIR_OK);
    assert_probe(&good, 100, WEIR_DONE);
}

static void failed_on_subscribe_is_a_fault_too(void **state) {
    probe p = {.initial = 1, .greeting = WEIR_ENOMEM};
    start_with(*state, numbers(*state, 100, WEIR_DONE, NULL), &p);
    assert_status(result(*state), WEIR_ENOMEM);
    assert_probe(&p, 0, WEIR_OK);
}

static weir_status fail_to_clone(void *copy, const void *item) {
    (void)copy, (void)item;
    return weir_fail(WEIR_ENOMEM, "no clone today");
}

static void failed_clone_reaches_every_subscriber(void **state) {
    weir_type type = tracked_type;
    type.clone = fail_to_clone;
    probe a = {.initial = 1};
    probe b = {.initial = 1};
    weir_publisher publisher = weir_publish(test_source(*state, &type, 9, WEIR_DONE), NULL);
    join(publisher, &a);
    start_with(*state, publisher, &b);
    assert_status(result(*state), WEIR_ENOMEM);
    assert_contains(b.error.message, "no clone today");
    assert_probe(&a, 0, WEIR_ENOMEM);
    assert_probe(&b, 0, WEIR_ENOMEM);
}

static void type_without_a_clone_cannot_go_to_each(void **state) {
    weir_type type = tracked_type;
    type.clone = NULL;
    weir_publisher publisher = weir_publish(test_source(*state, &type, 9, WEIR_DONE), NULL);
    probe p = {0};
    assert_status(weir_publisher_subscribe(publisher, probe_subscriber(&p)), WEIR_EINVAL);
    assert_int_equal(p.releases, 1);
    assert_run(*state, WEIR_EINVAL);
    assert_contains(weir_graph_message(*state), "WEIR_TO_ONE");
}

static void absurd_capacity_is_a_construction_error(void **state) {
    assert_null(numbers(*state, 1, WEIR_DONE, &(weir_publish_options){.capacity = SIZE_MAX}).ops);
    assert_null(weir_publish(NULL, NULL).ops);
    assert_run(*state, WEIR_ELIMIT);
}

static void later_construction_error_reaches_the_subscriber(void **state) {
    probe p = {.initial = 1};
    weir_publisher publisher = numbers(*state, 9, WEIR_DONE, NULL);
    assert_status(weir_publisher_subscribe(publisher, (weir_subscriber){0}), WEIR_EINVAL);
    join(publisher, &p);
    weir_publisher_release(publisher);
    weir_graph_fail(*state, weir_fail(WEIR_ELIMIT, "too big"));
    assert_run(*state, WEIR_ELIMIT);
    assert_contains(p.error.message, "too big");
    assert_probe(&p, 0, WEIR_ELIMIT);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SIM_TEST(sends_what_is_requested_and_completes_without_demand),
        SIM_TEST(source_runs_no_further_ahead_than_the_buffers),
        BOTH_TEST(demand_saturates),
        BOTH_TEST(request_within_on_next_does_not_nest),
        BOTH_TEST(request_of_zero_or_less_fails_only_that_subscriber),
        BOTH_TEST(error_follows_requested_items_and_is_the_result),
        SIM_TEST(error_passes_a_full_buffer_unless_it_is_delayed),
        SIM_TEST(cancelled_graph_is_an_error),
        SIM_TEST(stopped_graph_drains_and_completes),
        SIM_TEST(slowest_subscriber_sets_the_pace_until_it_leaves),
        BOTH_TEST(items_are_dealt_to_those_with_demand),
        SIM_TEST(kept_alive_stream_waits_for_the_next_subscriber),
        POOL_TEST(latecomer_is_told_how_it_ended_even_after_the_graph_is_freed),
        BOTH_TEST(subscribers_fault_is_the_result_once_the_others_are_served),
        BOTH_TEST(failed_on_subscribe_is_a_fault_too),
        BOTH_TEST(failed_clone_reaches_every_subscriber),
        SIM_TEST(type_without_a_clone_cannot_go_to_each),
        SIM_TEST(absurd_capacity_is_a_construction_error),
        SIM_TEST(later_construction_error_reaches_the_subscriber),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
