#include <weir/reactive.h>

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static void count(void *calls) { ++*(int *)calls; }

static void null_handles_do_nothing_but_release_a_subscriber(void **state) {
    (void)state;
    weir_subscription none = weir_subscription_retain((weir_subscription){0});
    weir_subscription_request(none, 1);
    weir_subscription_cancel(none);
    weir_subscription_release(none);
    weir_publisher_release((weir_publisher){0});

    int releases = 0;
    const weir_subscriber subscriber = {&(weir_subscriber_ops){.release = count}, &releases};
    assert_int_equal(weir_publisher_subscribe((weir_publisher){0}, subscriber), WEIR_EINVAL);
    assert_int_equal(releases, 1);
}

static void demand_adds_up_and_saturates(void **state) {
    (void)state;
    assert_int_equal(weir_demand_add(2, 3), 5);
    assert_int_equal(weir_demand_add(WEIR_UNBOUNDED - 2, 1), WEIR_UNBOUNDED - 1);
    assert_int_equal(weir_demand_add(WEIR_UNBOUNDED - 2, 3), WEIR_UNBOUNDED);
    assert_int_equal(weir_demand_add(WEIR_UNBOUNDED, WEIR_UNBOUNDED), WEIR_UNBOUNDED);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(null_handles_do_nothing_but_release_a_subscriber),
        cmocka_unit_test(demand_adds_up_and_saturates),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
