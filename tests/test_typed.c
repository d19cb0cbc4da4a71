/* Typed callbacks: each kind, what they borrow and keep, and streams of the wrong type. */
#include "support.h"

#define OPTIONS(...) (&(weir_callback_options){__VA_ARGS__})

WEIR_DECLARE_TYPE(tracked_type, tracked);

static weir_out *numbers(void **state, int count) {
    return test_source(*state, WEIR_TYPE(int), count, WEIR_DONE);
}

static weir_out *owned_numbers(void **state, int count) {
    return test_source(*state, &tracked_type, count, WEIR_DONE);
}

WEIR_GENERATE(count_to, int, const int, int)(int *result, const int *end, int *next) {
    *result = (*next)++;
    return *result < *end ? WEIR_OK : WEIR_DONE;
}

WEIR_MAP(halve_even, int, double, void)(const int *n, double *half, void *context) {
    *half = *n / 2.0;
    return *n % 2 ? WEIR_SKIP : WEIR_OK;
}

WEIR_TEST(is_below, double, const double)(const double *x, const double *limit) {
    return *x < *limit;
}

WEIR_FOLD(add, double, double, void)(const double *x, double *total, void *context) {
    *total += *x;
    return WEIR_OK;
}

WEIR_EACH(keep_last, double, double)(const double *x, double *last) {
    *last = *x;
    return WEIR_OK;
}

static void a_chain_of_typed_callbacks_computes(void **state) {
    const int end = 5000;
    const double limit = 2000, start = 0.5;
    double total = 0;
    weir_out *s = weir_map(weir_generate(*state, count_to(&end), NULL), halve_even(NULL), NULL);
    s = weir_fold(weir_filter(s, is_below(&limit), NULL), add(&start, NULL), NULL);
    weir_for_each(s, keep_last(&total), NULL);
    assert_run(*state, WEIR_OK);
    assert_true(total == 0.5 + 2000.0 * 1999 / 2);
}

static void scan_and_take_while_take_typed_callbacks(void **state) {
    const double limit = 50;
    double last = 0;
    weir_out *s =
        weir_scan(weir_map(numbers(state, -1), halve_even(NULL), NULL), add(NULL, NULL), NULL);
    weir_for_each(weir_take_while(s, is_below(&limit), NULL), keep_last(&last), NULL);
    assert_run(*state, WEIR_OK);
    assert_true(last == 45);
}

/* Of every five numbers it keeps one, copies one, skips one, uses one up, and fails at one. */
WEIR_MAP(do_all, tracked, tracked, void)(const tracked *item, tracked *result, void *context) {
    switch (*item->value % 5) {
    case 0: *result = *item; return weir_kept(WEIR_OK);
    case 1: *result = tracked_make(*item->value); return WEIR_OK;
    case 2: return WEIR_SKIP;
    case 3: tracked_take(*item); return weir_kept(WEIR_SKIP);
    default: return weir_kept(weir_fail(WEIR_EINVAL, "number %d", *item->value));
    }
}

WEIR_EACH(add_failed, weir_failure, long)(const weir_failure *failure, long *sum) {
    const tracked *item = WEIR_ITEMS(&failure->bundle, tracked);
    if (!item || WEIR_ITEMS(&failure->bundle, uint64_t)) return WEIR_EFAIL;
    *sum += *item->value;
    return WEIR_OK;
}

WEIR_KEY(third, tracked, void)(const tracked *item, void *context) {
    return (uint64_t)*item->value % 3;
}

/* The teardown finds any item that was leaked or dropped twice. */
static void an_item_is_borrowed_whatever_the_callback_returns(void **state) {
    long failed[4] = {0};
    test_sink *sinks[4];
    for (size_t i = 0; i < COUNT_OF(sinks); i++) {
        weir_out *failures, *s = owned_numbers(state, 5000);
        weir_callback_options options = {.divert = &failures, .lanes = i ? 3 : 1};
        s = i == 0   ? weir_map(s, do_all(NULL), &options)
            : i == 1 ? weir_map_parallel(s, do_all(NULL), &options)
            : i == 2 ? weir_map_unordered(s, do_all(NULL), &options)
                     : weir_map_by_key(s, third(NULL), do_all(NULL), &options);
        sinks[i] = test_collect(s);
        weir_for_each(failures, add_failed(&failed[i]), NULL);
    }
    assert_run(*state, WEIR_OK);
    const long fives = 5L * 1000 * 999 / 2;
    for (size_t i = 0; i < COUNT_OF(sinks); i++) {
        assert_int_equal(sinks[i]->count, 2000);
        assert_int_equal(sinks[i]->sum, 2 * fives + 1000);
        assert_int_equal(failed[i], fives + 4000);
    }
    assert_int_equal(sinks[1]->first[3], 6);
}

WEIR_EXPAND(letters, weir_bytes, weir_bytes, void)
(const weir_bytes *word, size_t *cursor, weir_bytes *letter, void *context) {
    if (*cursor == word->size) return WEIR_DONE;
    if (word->data[*cursor] == '!') {
        *letter = *word;
        return weir_kept(WEIR_OK);
    }
    *letter = weir_bytes_slice(word, (*cursor)++, 1);
    return WEIR_OK;
}

WEIR_MAP(first_letters, weir_bytes, int, void)(const weir_bytes *text, int *letter, void *context) {
    *letter = text->data[0];
    return *letter == '.' ? WEIR_DONE : *letter == ' ' ? WEIR_SKIP : WEIR_OK;
}

static void borrowed_slices_are_released(void **state) {
    const char *texts[] = {"a b", "", "c!d", "e.f"};
    weir_bytes words[COUNT_OF(texts)];
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        assert_ok(weir_bytes_new(&words[i], strlen(texts[i]), &test_memory.allocator));
        memcpy(words[i].data, texts[i], words[i].size);
    }
    weir_out *s = weir_array(*state, WEIR_TYPE(weir_bytes), words, COUNT_OF(words), NULL);
    test_sink *sink =
        test_collect(weir_map(weir_expand(s, letters(NULL), NULL), first_letters(NULL), NULL));
    assert_run(*state, WEIR_OK);
    const int expected[] = {'a', 'b', 'c', 'c', 'e'};
    assert_int_equal(sink->count, COUNT_OF(expected));
    assert_memory_equal(sink->first, expected, sizeof expected);
}

WEIR_MAP_BATCH(add_batch, tracked, int, void)
(const tracked *items, size_t count, int *sum, void *context) {
    for (*sum = 0; count--;) *sum += *items[count].value;
    return WEIR_OK;
}

WEIR_EACH_BATCH(copy_batch, int, int)(const int *items, size_t count, int *copy) {
    memcpy(copy, items, count * sizeof *items);
    return WEIR_OK;
}

static void a_batch_is_an_array_of_its_items(void **state) {
    int sums[3] = {0};
    weir_out *s =
        weir_map(weir_batch(owned_numbers(state, 10), 4, WEIR_NEVER, NULL), add_batch(NULL), NULL);
    weir_for_each(weir_batch(s, 3, WEIR_NEVER, NULL), copy_batch(sums), NULL);
    assert_run(*state, WEIR_OK);
    assert_memory_equal(sums, ((int[]){6, 22, 17}), sizeof sums);
}

typedef struct tally {
    atomic_int begun, total;
} tally;

WEIR_MAP(count_in_lane, int, int, tally, int)(const int *n, int *result, tally *all, int *own) {
    ++*own;
    *result = *n;
    return all->begun ? WEIR_OK : WEIR_EFAIL;
}

WEIR_INIT(begin_lane, count_in_lane)(tally *all, int *own) {
    all->begun++;
    *own += 1000;
    return WEIR_OK;
}

WEIR_FINISH(end_lane, count_in_lane)(weir_status outcome, tally *all, int *own) {
    all->total += *own;
    return outcome;
}

WEIR_LAST(put_count, count_in_lane)(weir_status ending, int *result, tally *all, int *own) {
    *result = *own;
    return WEIR_OK;
}

static void a_lane_has_both_the_context_and_its_state(void **state) {
    tally parallel = {0}, serial = {1, 0};
    weir_out *s = weir_map_parallel(numbers(state, 200), count_in_lane(&parallel),
                                    OPTIONS(.lanes = 3, .init = begin_lane, .finish = end_lane));
    test_sink *sink = test_collect(weir_map(s, count_in_lane(&serial), OPTIONS(.last = put_count)));
    assert_run(*state, WEIR_OK);
    assert_int_equal(parallel.total, 3200);
    assert_int_equal(sink->count, 201);
    assert_true(sink->ordered);
}

WEIR_ZIP(multiply, tracked, int, int, void)(const tracked *a, const int *b, int *product, void *c) {
    *product = *a->value * *b;
    return *b == 2 ? WEIR_SKIP : WEIR_OK;
}

WEIR_COMPARE(ascending, int, int, void)(const int *a, const int *b, void *c) { return *a - *b; }

WEIR_KEY(parity, int, void)(const int *n, void *context) { return (uint64_t)*n % 2; }

WEIR_RECOVER(status_of, int, void)(const weir_error *error, int *result, void *context) {
    *result = error->status;
    return WEIR_OK;
}

static void joins_and_splits_take_typed_callbacks(void **state) {
    weir_out *halves[2], *broken = test_source(*state, WEIR_TYPE(int), 5, WEIR_EINVAL);
    weir_route(weir_zip_two(owned_numbers(state, 9), numbers(state, 5), multiply(NULL), NULL),
               halves, 2, parity(NULL), NULL);
    weir_out *s = weir_merge_sorted_by(*state, halves, 2, ascending(NULL), NULL);
    s = weir_throttle(s, 1000000, WEIR_SECOND,
                      &(weir_throttle_options){.typed_cost = parity(NULL)});
    test_sink *squares = test_collect(s);
    test_sink *recovered = test_collect(weir_recover(broken, status_of(NULL), NULL));
    assert_run(*state, WEIR_OK);
    assert_int_equal(squares->count, 4);
    assert_memory_equal(squares->first, ((int[]){0, 1, 9, 16}), 4 * sizeof(int));
    assert_int_equal(recovered->first[5], WEIR_EINVAL);
}

static void a_stream_of_another_type_is_refused_with_both_names(void **state) {
    double last;
    weir_for_each(weir_range(*state, 0, 3, NULL), keep_last(&last), NULL);
    assert_run(*state, WEIR_EMISUSE);
    assert_contains(
        weir_graph_error(*state)->message,
        "callback \"keep_last\" takes \"double\" (8 bytes), but the stream of \"range\" "
        "has \"uint64_t\" (8 bytes)");
}

WEIR_MAP(length_of, const char *, unsigned long long, void)
(const char *const *text, unsigned long long *length, void *context) {
    *length = strlen(*text);
    return WEIR_OK;
}

static void a_body_can_be_called_directly(void **state) {
    unsigned long long length;
    assert_ok(WEIR_BODY(length_of)(&(const char *){"four"}, &length, NULL));
    assert_int_equal(length, 4);
}

static void a_plain_stream_of_a_type_that_owns_something_is_refused(void **state) {
    test_collect(
        weir_map(weir_array(*state, WEIR_TYPE(tracked), NULL, 0, NULL), do_all(NULL), NULL));
    assert_run(*state, WEIR_EMISUSE);
    assert_contains(weir_graph_error(*state)->message, "a plain type that would leak");
}

static void so_are_batches_of_such_a_stream(void **state) {
    weir_out *s = weir_array(*state, WEIR_TYPE(tracked), NULL, 0, NULL);
    test_collect(weir_map(weir_batch(s, 2, WEIR_NEVER, NULL), add_batch(NULL), NULL));
    assert_run(*state, WEIR_EMISUSE);
    assert_contains(weir_graph_error(*state)->message, "a plain type that would leak");
}

WEIR_ZIP(count_pairs, int, int, int, void, int)
(const int *a, const int *b, int *result, void *context, int *count) {
    *result = ++*count;
    return WEIR_OK;
}

static void a_zip_has_no_lane_for_a_state(void **state) {
    test_collect(weir_zip_two(numbers(state, 0), numbers(state, 0), count_pairs(NULL), NULL));
    assert_run(*state, WEIR_EINVAL);
    assert_contains(weir_graph_error(*state)->message, "\"count_pairs\" has a state");
}

WEIR_MAP_BATCH(count_rows, int, int, void, int)
(const int *row, size_t size, int *result, void *context, int *count) {
    *result = ++*count;
    return WEIR_OK;
}

static void nor_has_the_latest_of_several(void **state) {
    test_collect(weir_latest(*state, (weir_out *[]){numbers(state, 0)}, 1, count_rows(NULL), NULL));
    assert_run(*state, WEIR_EINVAL);
    assert_contains(weir_graph_error(*state)->message, "\"count_rows\" has a state");
}

WEIR_MAP(hold_back, tracked, tracked, void, tracked)
(const tracked *item, tracked *result, void *context, tracked *held) {
    *result = *held;
    *held = *item;
    return weir_kept(result->value ? WEIR_OK : WEIR_SKIP);
}

WEIR_LAST(let_go, hold_back)(weir_status ending, tracked *result, void *context, tracked *held) {
    *result = *held;
    return weir_kept(WEIR_OK);
}

WEIR_RECOVER(stand_in, tracked, tracked)(const weir_error *error, tracked *result, tracked *spare) {
    *result = *spare;
    return weir_kept(WEIR_OK);
}

static void a_result_is_not_lost_for_saying_kept_where_there_is_no_item(void **state) {
    tracked spare = tracked_make(3);
    weir_out *s =
        weir_recover(test_source(*state, &tracked_type, 3, WEIR_EINVAL), stand_in(&spare), NULL);
    test_sink *sink = test_collect(weir_map(s, hold_back(NULL), OPTIONS(.last = let_go)));
    assert_run(*state, WEIR_OK);
    assert_int_equal(sink->count, 4);
}

static void a_batch_is_not_one_item(void **state) {
    test_collect(
        weir_map(weir_batch(numbers(state, 3), 2, WEIR_NEVER, NULL), count_in_lane(NULL), NULL));
    assert_run(*state, WEIR_EMISUSE);
    assert_contains(weir_graph_error(*state)->message, "has \"bundle of int\"");
}

static void an_item_is_not_a_batch(void **state) {
    weir_for_each(numbers(state, 3), copy_batch(NULL), NULL);
    assert_run(*state, WEIR_EMISUSE);
    assert_contains(weir_graph_error(*state)->message, "takes batches of \"int\"");
}

static void the_type_of_weir_bytes_is_the_one_that_releases_them(void **state) {
    typedef weir_bytes line;
    assert_ptr_equal(WEIR_TYPE(weir_bytes), &weir_bytes_type);
    assert_ptr_equal(WEIR_TYPE(line), &weir_bytes_type);
}

/* As a message that is acknowledged, or else delivered again. */
struct message {
    int *settled; /* by acknowledging, and otherwise */
};

static void settle_message(struct message *m) { m->settled[!weir_is_discarded(m)]++; }

WEIR_DEFINE_TYPE(message_type, struct message, settle_message, NULL, NULL);

WEIR_MAP(deliver, int, struct message, int)(const int *n, struct message *m, int *settled) {
    m->settled = settled;
    return WEIR_OK;
}

WEIR_MAP(pass_on, struct message, struct message, const bool)
(const struct message *m, struct message *result, const bool *says_so) {
    *result = *m;
    return *says_so ? weir_kept(WEIR_OK) : WEIR_OK;
}

WEIR_EACH(store, struct message, int)(const struct message *m, int *stored) {
    return m->settled[0] <= (*stored)++ && *stored < 8 ? WEIR_OK : WEIR_EINVAL;
}

static void an_acknowledgement_passes_to_the_result_and_follows_the_sink(void **state) {
    int settled[2] = {0}, stored = 0;
    weir_out *s = weir_map(numbers(state, 8), deliver(settled), NULL);
    weir_for_each(weir_map(s, pass_on(&(bool){true}), NULL), store(&stored), NULL);
    assert_run(*state, WEIR_EINVAL);
    assert_int_equal(stored, 8);
    assert_int_equal(settled[0], 7);
    assert_int_equal(settled[1], 1);
}

WEIR_MAP(skip_all, struct message, int, void)(const struct message *m, int *n, void *context) {
    return WEIR_SKIP;
}

static void a_message_that_is_skipped_is_acknowledged(void **state) {
    int settled[2] = {0};
    test_collect(
        weir_map(weir_map(numbers(state, 50), deliver(settled), NULL), skip_all(NULL), NULL));
    assert_run(*state, WEIR_OK);
    assert_int_equal(settled[0], 50);
}

WEIR_MAP(leave_behind, struct message, int, void)(const struct message *m, int *n, void *context) {
    *n = 0;
    return WEIR_OK;
}

static void a_result_that_leaves_its_acknowledgement_behind_is_misuse(void **state) {
    int settled[2] = {0};
    test_collect(
        weir_map(weir_map(numbers(state, 1), deliver(settled), NULL), leave_behind(NULL), NULL));
    assert_run(*state, WEIR_EMISUSE);
    assert_contains(weir_graph_error(*state)->message, "keep it in the result");
    assert_int_equal(settled[0], 0);
    assert_int_equal(settled[1], 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        BOTH_TEST(a_chain_of_typed_callbacks_computes),
        BOTH_TEST(scan_and_take_while_take_typed_callbacks),
        BOTH_TEST(an_item_is_borrowed_whatever_the_callback_returns),
        BOTH_TEST(borrowed_slices_are_released),
        BOTH_TEST(a_batch_is_an_array_of_its_items),
        BOTH_TEST(a_lane_has_both_the_context_and_its_state),
        BOTH_TEST(joins_and_splits_take_typed_callbacks),
        SIM_TEST(a_stream_of_another_type_is_refused_with_both_names),
        cmocka_unit_test(a_body_can_be_called_directly),
        SIM_TEST(a_plain_stream_of_a_type_that_owns_something_is_refused),
        SIM_TEST(so_are_batches_of_such_a_stream),
        SIM_TEST(a_zip_has_no_lane_for_a_state),
        SIM_TEST(nor_has_the_latest_of_several),
        SIM_TEST(a_result_is_not_lost_for_saying_kept_where_there_is_no_item),
        SIM_TEST(a_batch_is_not_one_item),
        SIM_TEST(an_item_is_not_a_batch),
        cmocka_unit_test(the_type_of_weir_bytes_is_the_one_that_releases_them),
        SIM_TEST(an_acknowledgement_passes_to_the_result_and_follows_the_sink),
        SIM_TEST(a_message_that_is_skipped_is_acknowledged),
        SIM_TEST(a_result_that_leaves_its_acknowledgement_behind_is_misuse),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
