/* The workloads that are written with operators. */
#include "bench.h"

/* The links that most workloads call for. */
static const weir_callback_options as_defined = {.capacity = CAPACITY};

WEIR_MAP(heavy_stage, uint64_t, uint64_t, void)(const u64 *x, u64 *result, void *context) {
    *result = heavy(*x);
    return WEIR_OK;
}

WEIR_MAP(slow_stage, uint64_t, uint64_t, void)(const u64 *x, u64 *result, void *context) {
    *result = mix(*x, 3000);
    return WEIR_OK;
}

static u64 pipeline(u64 n, weir_typed_map stage, size_t capacity) {
    const weir_callback_options options = {.capacity = capacity};
    u64 sum = 0;
    weir_graph *graph = weir_graph_new(NULL);
    weir_out *s = weir_range(graph, 0, n, NULL);
    for (int i = 0; i < STAGES; i++) s = weir_map(s, stage, &options);
    weir_for_each(s, sum_into(&sum), &options);
    run_and_free(graph);
    return sum;
}

static u64 chain(u64 n) { return pipeline(n, light_stage(NULL), CAPACITY); }
WORKLOAD("chain", chain, 50000000)

static u64 tight(u64 n) { return pipeline(n, light_stage(NULL), 1); }
WORKLOAD("tight", tight, 2000000)

static u64 work(u64 n) { return pipeline(n, heavy_stage(NULL), CAPACITY); }
WORKLOAD("work", work, 500000)

static u64 short_links(u64 n) { return pipeline(n, slow_stage(NULL), 1); }
WORKLOAD("short", short_links, 30000)

static weir_status untyped_stage(void *context, void *item, void *result) {
    *(u64 *)result = step(*(u64 *)item);
    return WEIR_OK;
}

static u64 chain_untyped(u64 n) {
    u64 sum = 0;
    weir_graph *graph = weir_graph_new(NULL);
    weir_out *s = weir_range(graph, 0, n, NULL);
    for (int i = 0; i < STAGES; i++)
        s = weir_map(s, WEIR_TYPE(uint64_t), untyped_stage, NULL, &as_defined);
    weir_for_each(s, sum_into(&sum), &as_defined);
    run_and_free(graph);
    return sum;
}
WORKLOAD("chain-untyped", chain_untyped, 50000000)

WEIR_EACH(hash_into, uint64_t, u64)(const u64 *x, u64 *hash) {
    *hash = 31 * *hash + *x;
    return WEIR_OK;
}

static u64 parmap(u64 n) {
    u64 hash = 0;
    weir_graph *graph = weir_graph_new(NULL);
    weir_out *s =
        weir_map_parallel(weir_range(graph, 0, n, NULL), heavy_stage(NULL),
                          &(weir_callback_options){.capacity = CAPACITY, .window = CAPACITY});
    weir_for_each(s, hash_into(&hash), &as_defined);
    run_and_free(graph);
    return hash;
}
WORKLOAD("parmap", parmap, 2000000)

static u64 fanin(u64 n) {
    u64 sum = 0;
    weir_graph *graph = weir_graph_new(NULL);
    weir_out *sources[FAN];
    for (int i = 0; i < FAN; i++) sources[i] = weir_range(graph, 0, n / FAN, NULL);
    weir_operator_options shares = {.capacity = CAPACITY / FAN};
    weir_for_each(weir_merge(graph, sources, FAN, &shares), sum_into(&sum),
                  &(weir_callback_options){.capacity = shares.capacity});
    run_and_free(graph);
    return sum;
}
WORKLOAD("fanin", fanin, 50000000)

static u64 broadcast(u64 n) {
    weir_graph *graph = weir_graph_new(NULL);
    weir_out *branches[FAN];
    u64 *sums[FAN], sum = 0;
    weir_broadcast(weir_range(graph, 0, n, NULL), branches, FAN,
                   &(weir_operator_options){.capacity = CAPACITY});
    for (int i = 0; i < FAN; i++)
        weir_for_each(branches[i], sum_into(sums[i] = state_in(graph, sizeof(u64))), &as_defined);
    must(weir_graph_run(graph));
    for (int i = 0; i < FAN; i++) sum += *sums[i];
    weir_graph_free(graph);
    return sum;
}
WORKLOAD("broadcast", broadcast, 20000000)
