/* Workloads of actors and links alone. */
#include "stages.h"

#include <stdatomic.h>

static u64 pipeline(u64 n, size_t capacity, weir_turn_fn *count, weir_turn_fn *relay,
                    weir_turn_fn *sum) {
    weir_graph *graph = weir_graph_new(NULL);
    stage *last = add_stage(graph, "count", count, NULL, 0, true);
    last->end = n;
    for (int i = 0; i < STAGES; i++)
        last = add_stage(graph, "step", relay, last->out, capacity, true);
    last = add_stage(graph, "sum", sum, last->out, capacity, false);
    must(weir_graph_run(graph));
    u64 total = last->value;
    weir_graph_free(graph);
    return total;
}

static weir_status heavy_one(weir_actor *self, void *state) {
    (void)self;
    return relay_one(state, heavy);
}

static u64 chain(u64 n) { return pipeline(n, CAPACITY, count_many, step_many, sum_many); }
WORKLOAD("chain", chain, 50000000)

static u64 chain_simple(u64 n) { return pipeline(n, CAPACITY, count_one, step_one, sum_one); }
WORKLOAD("chain-simple", chain_simple, 10000000)

static u64 tight(u64 n) { return pipeline(n, 1, count_one, step_one, sum_one); }
WORKLOAD("tight", tight, 2000000)

static u64 work(u64 n) { return pipeline(n, CAPACITY, count_one, heavy_one, sum_one); }
WORKLOAD("work", work, 500000)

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
    weir_port *group;
    weir_in *inputs[FAN];
    u64 sum;
} merger;

static weir_status sum_any(weir_actor *self, void *state) {
    (void)self;
    merger *m = state;
    int pick = weir_group_pick(m->group);
    if (pick < 0) return WEIR_DONE;
    if (!sum_span(m->inputs[pick], &m->sum)) weir_port_switch(m->inputs[pick], false);
    return WEIR_OK;
}

static u64 fanin(u64 n) {
    merger m = {0};
    weir_graph *graph = weir_graph_new(NULL);
    weir_actor *sink = weir_actor_new(graph, "sum", sum_any, &m);
    m.group = weir_group_new(sink, WEIR_FAIR);
    for (int i = 0; i < FAN; i++) {
        stage *source = add_stage(graph, "count", count_many, NULL, 0, true);
        source->end = n / FAN;
        m.inputs[i] = weir_in_from(sink, source->out, CAPACITY / FAN);
        weir_group_add(m.group, m.inputs[i]);
    }
    run_and_free(graph);
    return m.sum;
}
WORKLOAD("fanin", fanin, 50000000)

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
