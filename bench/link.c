/* Workloads of actors and links alone. */
#include "stages.h"

#include <stdatomic.h>

static u64 chain_of_actors(u64 n) {
    weir_graph *graph = weir_graph_new(NULL);
    stage *last = add_stage(graph, "count", count_one, NULL, 0, true);
    last->end = n;
    for (int i = 0; i < STAGES; i++)
        last = add_stage(graph, "step", step_one, last->out, CAPACITY, true);
    last = add_stage(graph, "sum", sum_one, last->out, CAPACITY, false);
    must(weir_graph_run(graph));
    u64 total = last->value;
    weir_graph_free(graph);
    return total;
}
WORKLOAD("chain-actors", chain_of_actors, 10000000)

/* A node of a cycle, which makes `end` hops. The one with the last hop keeps the token. */
static weir_status hop(weir_actor *self, void *state) {
    (void)self;
    stage *s = state;
    u64 x;
    if (!weir_take(s->in, &x)) return WEIR_DONE;
    x = step(x);
    if (--s->end == 0) {
        s->value = x;
        return WEIR_DONE;
    }
    weir_put(s->out, &x);
    return WEIR_OK;
}

static u64 cycle(u64 hops, u64 size) {
    weir_graph *graph = weir_graph_new(NULL);
    stage *first = add_stage(graph, "hop", hop, NULL, 0, true), *last = first, *keeper = first;
    for (u64 i = 1; i < size; i++) {
        last = add_stage(graph, "hop", hop, last->out, 1, true);
        if (i == (hops - 1) % size) keeper = last;
    }
    keeper->end = (hops - 1) / size + 1;
    first->in = weir_in_from(weir_port_actor(first->out), last->out, 1);
    weir_preload(last->out, &(u64){0});
    must(weir_graph_run(graph));
    u64 token = keeper->value;
    weir_graph_free(graph);
    return token;
}

static u64 pingpong(u64 n) { return cycle(2 * n, 2); }
WORKLOAD("pingpong", pingpong, 5000000)

static u64 ring(u64 n) { return cycle(n, 1000); }
WORKLOAD("ring", ring, 10000000)

typedef struct {
    weir_in *in;
    weir_out *out;
} line;

typedef struct {
    line *lines;
    u64 count;
} dealer;

static _Atomic u64 spawn_total;

static weir_status deal(weir_actor *self, void *state) {
    (void)self;
    const dealer *d = state;
    for (u64 i = 0; i < d->count; i++) weir_put(d->lines[i].out, &i);
    return WEIR_DONE;
}

static weir_status add_once(weir_actor *self, void *state) {
    (void)self;
    u64 x;
    if (weir_take(((line *)state)->in, &x))
        atomic_fetch_add_explicit(&spawn_total, step(x), memory_order_relaxed);
    return WEIR_DONE;
}

/* All the nodes wait from the start of the graph, until one more sends each its item. */
static u64 spawn(u64 n) {
    weir_graph *graph = weir_graph_new(NULL);
    dealer d = {state_in(graph, n * sizeof(line)), n};
    weir_actor *sender = weir_actor_new(graph, "deal", deal, &d);
    for (line *l = d.lines; l < d.lines + n; l++) {
        l->out = weir_out_new(sender, WEIR_TYPE(uint64_t));
        l->in = weir_in_from(weir_actor_new(graph, "node", add_once, l), l->out, 1);
    }
    run_and_free(graph);
    return spawn_total;
}
WORKLOAD("spawn", spawn, 1000000)
