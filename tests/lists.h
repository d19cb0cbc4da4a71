/* Short lists of int, as a test's input and as what it expects. */
#ifndef WEIR_TESTS_LISTS_H
#define WEIR_TESTS_LISTS_H

#include "probe.h"

static inline weir_out *ints_of(weir_graph *g, const int *items, size_t count) {
    int *copy = weir_graph_alloc(g, count * sizeof *items);
    assert_non_null(copy);
    return weir_array(g, INT, memcpy(copy, items, count * sizeof *items), count, NULL);
}

/* A stream of the arguments after the graph. */
#define INTS(g, ...) ints_of(g, (const int[]){__VA_ARGS__}, COUNT_OF(((int[]){__VA_ARGS__})))

/* Asserts all that a test_sink has got. */
#define assert_items(sink, ...)                                                                    \
    do {                                                                                           \
        const int expected[] = {__VA_ARGS__};                                                      \
        assert_int_equal((sink)->count, COUNT_OF(expected));                                       \
        assert_memory_equal((sink)->first, expected, sizeof expected);                             \
    } while (0)

#endif
