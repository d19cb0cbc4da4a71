/* Programs of any size, whose cost for each part should not depend on how many parts there are.
 * weir-bench-growth times them, and test_scale runs them at a size that would show a square. */
#ifndef WEIR_BENCH_SHAPES_H
#define WEIR_BENCH_SHAPES_H

#include <weir/weir.h>

typedef struct shape {
    const char *name;
    /* Fills an empty graph with `n` parts, and runs it. It fails unless that ends as it should. */
    weir_status (*run)(weir_graph *graph, size_t n);
} shape;

/* In each of these lists, the last has no name. */
extern const shape queue_shapes[], group_shapes[], graph_shapes[];
/* Those lists in that order, and then NULL. */
extern const shape *const all_shapes[];

#endif
