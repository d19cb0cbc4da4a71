/* Item types. */
#include "probe.h"

static void types_are_compared_by_value(void **state) {
    char name[] = "tracked";
    weir_type same = tracked_type;
    same.name = name;
    assert_true(weir_type_equal(&same, &tracked_type));

    weir_type others[] = {same, same, same, same, same};
    others[0].name = "other";
    others[1].size *= 2;
    others[2].align /= 2;
    others[3].drop = NULL;
    others[4].clone = NULL;
    for (size_t i = 0; i < COUNT_OF(others); i++) assert_false(weir_type_equal(&others[i], &same));
}

static void drop_drops_adjacent_items(void **state) {
    tracked items[] = {tracked_make(1), tracked_make(2), tracked_make(3)};
    weir_type_drop(&tracked_type, items, COUNT_OF(items));
    weir_type_drop(INT, (int[]){1, 2}, 2);
    assert_int_equal(tracked_dropped, 3);
}

static void default_capacity_follows_the_size(void **state) {
    assert_int_equal(weir_type_capacity(WEIR_TYPE(char)), 4096);
    assert_int_equal(weir_type_capacity(WEIR_TYPE(char[256])), 128);
    assert_int_equal(weir_type_capacity(WEIR_TYPE(char[100000])), 2);
    assert_int_equal(weir_type_capacity(&tracked_type), 32);
    assert_int_equal(weir_type_capacity(&weir_bytes_type), 8192 / sizeof(weir_bytes));
}

static void port_keeps_a_copy_of_its_type(void **state) {
    weir_graph *g = *state;
    char name[] = "int";
    weir_type type = {name, sizeof(int), _Alignof(int), NULL, NULL, NULL};
    weir_out *out = test_source(g, &type, 3, WEIR_DONE);
    name[0] = 'x';
    type.size = 1;
    assert_true(weir_type_equal(weir_out_type(out), INT));
    test_sink *sink = test_collect(out);
    assert_run(g, WEIR_OK);
    assert_int_equal(sink->count, 3);
    assert_true(weir_type_equal(weir_in_type(sink->in), INT));
}

static void bad_type_is_a_construction_error(void **state) {
    const weir_type bad[] = {
        {"empty", 0, 1, NULL, NULL, NULL},        {"ragged", 6, 4, NULL, NULL, NULL},
        {"unaligned", 4, 0, NULL, NULL, NULL},    {"odd", 6, 3, NULL, NULL, NULL},
        {"sparse", 8192, 8192, NULL, NULL, NULL}, {"vast", WEIR_MAX_RING + 1, 1, NULL, NULL, NULL},
    };
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        weir_graph *g = sibling_of(*state);
        assert_null(weir_out_new(probe_new(g, "maker", end_at_once)->actor, &bad[i]));
        assert_true(weir_graph_run(g) < 0);
        assert_contains(weir_graph_message(g), "maker");
        assert_contains(weir_graph_message(g), bad[i].name);
        weir_graph_free(g);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(types_are_compared_by_value),
        cmocka_unit_test(drop_drops_adjacent_items),
        cmocka_unit_test(default_capacity_follows_the_size),
        SIM_TEST(port_keeps_a_copy_of_its_type),
        SIM_TEST(bad_type_is_a_construction_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
