/* Items that are discarded on purpose, and those that are only dropped. */
#include "probe.h"

/* An item whose `drop` counts how it ended. */
static atomic_int discarded, dropped;

static void count_drop(void *item) { ++*(weir_is_discarded(item) ? &discarded : &dropped); }

#define LOAN WEIR_OWNING_TYPE(int, count_drop, NULL)

static weir_out *ten_loans(weir_graph *g) {
    static const int numbers[10];
    discarded = dropped = 0;
    return weir_array(g, LOAN, numbers, COUNT_OF(numbers), NULL);
}

static weir_status take(void *context, void *item) { return WEIR_OK; }

static weir_status refuse(void *context, void *item) { return weir_fail(WEIR_EFAIL, "refused"); }

static bool reject(void *context, const void *item) { return false; }

static void assert_discards(weir_graph *g, weir_out *stream, int count) {
    weir_for_each(stream, take, NULL, NULL);
    assert_run(g, WEIR_OK);
    assert_int_equal(discarded, count);
    assert_int_equal(dropped, 0);
}

static void a_filter_discards(void **state) {
    assert_discards(*state, weir_filter(ten_loans(*state), reject, NULL, NULL), 10);
}

static void skip_first_discards(void **state) {
    assert_discards(*state, weir_skip_first(ten_loans(*state), 3, NULL), 3);
}

static void debounce_discards(void **state) {
    assert_discards(*state, weir_debounce(ten_loans(*state), WEIR_SECOND, NULL), 9);
}

static void a_discarded_batch_discards_its_items(void **state) {
    weir_out *batches = weir_batch(ten_loans(*state), 4, WEIR_NEVER, NULL);
    assert_discards(*state, weir_filter(batches, reject, NULL, NULL), 10);
}

static void skipping_a_failure_discards(void **state) {
    weir_counter skipped = {0};
    weir_for_each(ten_loans(*state), refuse, NULL, &(weir_callback_options){.skip = &skipped});
    assert_run(*state, WEIR_OK);
    assert_int_equal(discarded, 10);
}

static void a_failure_only_drops(void **state) {
    weir_for_each(ten_loans(*state), refuse, NULL, NULL);
    assert_run(*state, WEIR_EFAIL);
    assert_int_equal(discarded, 0);
    assert_int_equal(dropped, 10);
}

static void a_lossy_buffer_discards_the_excess_and_only_drops_what_it_holds(void **state) {
    for (int oldest = 0; oldest < 2; oldest++) {
        weir_graph *g = sibling_of(*state);
        weir_out *kept =
            (oldest ? weir_drop_oldest : weir_drop_newest)(ten_loans(g), 3, NULL, NULL);
        weir_link(kept, weir_in_new(stalled(probe_new(g, "idle", do_nothing))->actor, LOAN), 1);
        start_and_settle(g);
        weir_graph_free(g);
        assert_int_equal(discarded, 6);
        assert_int_equal(dropped, 3 + 1);
    }
}

typedef struct holder {
    int member, *other;
} holder;

static void drop_holder(void *item) {
    holder *h = item;
    weir_type_discard(LOAN, &(int){0}, 1);
    count_drop(&h->member);
    count_drop(h->other);
}

static void a_discard_reaches_members_and_nothing_else(void **state) {
    holder h = {.other = &(int){0}};
    discarded = dropped = 0;
    weir_type_discard(WEIR_OWNING_TYPE(holder, drop_holder, NULL), &h, 1);
    assert_int_equal(discarded, 2);
    assert_int_equal(dropped, 1);
    assert_false(weir_is_discarded(&h));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        BOTH_TEST(a_filter_discards),
        BOTH_TEST(skip_first_discards),
        SIM_TEST(debounce_discards),
        BOTH_TEST(a_discarded_batch_discards_its_items),
        BOTH_TEST(skipping_a_failure_discards),
        BOTH_TEST(a_failure_only_drops),
        SIM_TEST(a_lossy_buffer_discards_the_excess_and_only_drops_what_it_holds),
        cmocka_unit_test(a_discard_reaches_members_and_nothing_else),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
