/* The actors that some workloads are made of, each with one item per turn. */
#ifndef WEIR_BENCH_STAGES_H
#define WEIR_BENCH_STAGES_H

#include "bench.h"

typedef struct {
    weir_in *in;
    weir_out *out;
    u64 value, end;
} stage;

/* Adds an actor with an input from `stream`, unless that is NULL, and an output if it `emits`. */
static inline stage *add_stage(weir_graph *graph, const char *name, weir_turn_fn *turn,
                               weir_out *stream, size_t capacity, bool emits) {
    stage *s = state_in(graph, sizeof *s);
    weir_actor *actor = weir_actor_new(graph, name, turn, s);
    if (stream) s->in = weir_in_from(actor, stream, capacity);
    if (emits) s->out = weir_out_new(actor, WEIR_TYPE(uint64_t));
    return s;
}

static inline weir_status count_one(weir_actor *self, void *state) {
    (void)self;
    stage *s = state;
    if (s->value == s->end) return WEIR_DONE;
    weir_put(s->out, &s->value);
    s->value++;
    return WEIR_OK;
}

static inline weir_status step_one(weir_actor *self, void *state) {
    stage *s = state;
    u64 x;
    if (!weir_take(s->in, &x)) return WEIR_DONE;
    x = step(x);
    weir_put(s->out, &x);
    return WEIR_OK;
}

static inline weir_status sum_one(weir_actor *self, void *state) {
    (void)self;
    stage *s = state;
    u64 x;
    if (!weir_take(s->in, &x)) return WEIR_DONE;
    s->value += x;
    return WEIR_OK;
}

#endif
