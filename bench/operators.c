/* The workloads that are written with operators. */
#include "stages.h"

static weir_status map_step(void *context, void *item, void *result) {
    (void)context;
    *(u64 *)result = step(*(u64 *)item);
    return WEIR_OK;
}

static weir_status map_heavy(void *context, void *item, void *result) {
    (void)context;
    *(u64 *)result = heavy(*(u64 *)item);
    return WEIR_OK;
}

static weir_status map_slow(void *context, void *item, void *result) {
    (void)context;
    *(u64 *)result = mix(*(u64 *)item, 3000);
    return WEIR_OK;
}

static weir_status hash(void *h, void *item) {
    *(u64 *)h = 31 * *(u64 *)h + *(u64 *)item;
    return WEIR_OK;
}

/* The default capacity for these items is the workloads' CAPACITY. */

static u64 chain_map(u64 n) {
    u64 sum = 0;
    weir_graph *graph = weir_graph_new(NULL);
    weir_out *s = weir_range(graph, 0, n, NULL);
    for (int i = 0; i < STAGES; i++) s = weir_map(s, WEIR_TYPE(uint64_t), map_step, NULL, NULL);
    weir_for_each(s, add, &sum, NULL);
    run_and_free(graph);
    return sum;
}
WORKLOAD("chain-map", chain_map, 50000000)

static u64 short_links(u64 n) {
    const weir_callback_options one = {.capacity = 1};
    u64 sum = 0;
    weir_graph *graph = weir_graph_new(NULL);
    weir_out *s = weir_range(graph, 0, n, NULL);
    for (int i = 0; i < STAGES; i++) s = weir_map(s, WEIR_TYPE(uint64_t), map_slow, NULL, &one);
    weir_for_each(s, add, &sum, &one);
    run_and_free(graph);
    return sum;
}
WORKLOAD("short", short_links, 30000)

static u64 parmap(u64 n) {
    u64 h = 0;
    weir_graph *graph = weir_graph_new(NULL);
    weir_out *s = weir_map_parallel(weir_range(graph, 0, n, NULL), WEIR_TYPE(uint64_t), map_heavy,
                                    NULL, &(weir_callback_options){.window = CAPACITY});
    weir_for_each(s, hash, &h, NULL);
    run_and_free(graph);
    return h;
}
WORKLOAD("parmap", parmap, 2000000)

static u64 broadcast(u64 n) {
    weir_graph *graph = weir_graph_new(NULL);
    stage *source = add_stage(graph, "count", count_many, NULL, 0, true), *sinks[FAN];
    source->end = n;
    weir_out *branches[FAN];
    weir_broadcast(source->out, branches, FAN, NULL);
    for (int i = 0; i < FAN; i++)
        sinks[i] = add_stage(graph, "sum", sum_many, branches[i], CAPACITY, false);
    must(weir_graph_run(graph));
    u64 sum = 0;
    for (int i = 0; i < FAN; i++) sum += sinks[i]->value;
    weir_graph_free(graph);
    return sum;
}
WORKLOAD("broadcast", broadcast, 20000000)
