/* What those who write operators use: a stream's graph, and names in scopes. */
#include "support.h"

static const char *name_of(weir_out *stream) { return weir_actor_name(weir_port_actor(stream)); }

static void stream_leads_to_its_graph(void **state) {
    assert_ptr_equal(weir_out_graph(weir_range(*state, 0, 1, NULL)), *state);
    assert_null(weir_out_graph(NULL));
}

static void scopes_nest_and_end(void **state) {
    weir_graph *graph = *state;
    char outer[] = "csv";
    weir_out *before = weir_range(graph, 0, 1, NULL);
    weir_graph_begin_scope(graph, outer);
    outer[0] = 'x';
    weir_out *first = weir_range(graph, 0, 1, NULL), *second = weir_range(graph, 0, 1, NULL);
    weir_graph_begin_scope(graph, "header");
    weir_out *inner = weir_range(graph, 0, 1, NULL);
    weir_graph_end_scope(graph);
    weir_out *again = weir_range(graph, 0, 1, NULL);
    weir_graph_end_scope(graph);
    assert_string_equal(name_of(weir_range(graph, 0, 1, NULL)), "range");
    assert_string_equal(name_of(before), "range");
    assert_string_equal(name_of(first), "csv/range");
    assert_string_equal(name_of(second), "csv/range");
    assert_string_equal(name_of(inner), "csv/header/range");
    assert_string_equal(name_of(again), "csv/range");
}

static void error_names_the_scope(void **state) {
    weir_graph_begin_scope(*state, "orders");
    weir_out *stream = test_source(*state, WEIR_TYPE(int), 3, WEIR_EFAIL);
    weir_graph_end_scope(*state);
    test_collect(stream);
    assert_run(*state, WEIR_EFAIL);
    assert_string_equal(weir_graph_error(*state)->actor, "orders/source");
}

static void ending_no_scope_is_an_error(void **state) {
    weir_graph_end_scope(*state);
    assert_run(*state, WEIR_EMISUSE);
    assert_contains(weir_graph_message(*state), "no scope has begun");
}

static void scope_needs_a_name(void **state) {
    weir_graph_begin_scope(*state, NULL);
    weir_graph_end_scope(*state);
    assert_run(*state, WEIR_EINVAL);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SIM_TEST(stream_leads_to_its_graph), SIM_TEST(scopes_nest_and_end),
        SIM_TEST(error_names_the_scope), SIM_TEST(ending_no_scope_is_an_error),
        SIM_TEST(scope_needs_a_name)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
