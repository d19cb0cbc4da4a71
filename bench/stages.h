/* The actors that most workloads are made of, each with one item per turn and with a loop. */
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

static inline weir_status count_many(weir_actor *self, void *state) {
    (void)self;
    stage *s = state;
    weir_out *out = s->out;
    u64 room = weir_room(out), end = room < s->end - s->value ? s->value + room : s->end;
    for (u64 x = s->value; x < end; x++) weir_put(out, &x);
    s->value = end;
    return end == s->end ? WEIR_DONE : WEIR_OK;
}

static inline weir_status relay_one(stage *s, u64 (*function)(u64)) {
    u64 x;
    if (!weir_take(s->in, &x)) return WEIR_DONE;
    x = function(x);
    weir_put(s->out, &x);
    return WEIR_OK;
}

static inline weir_status step_one(weir_actor *self, void *state) {
    (void)self;
    return relay_one(state, step);
}

/* Receives a batch, and sends one item per call. */
static inline weir_status step_many(weir_actor *self, void *state) {
    (void)self;
    const stage *s = state;
    weir_out *out = s->out;
    size_t available, room = weir_room(out);
    const u64 *items = weir_in_span(s->in, &available);
    if (!available) return WEIR_DONE;
    size_t count = available < room ? available : room;
    for (size_t i = 0; i < count; i++) {
        u64 x = step(items[i]);
        weir_put(out, &x);
    }
    weir_in_advance(s->in, count);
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

/* Adds a batch to `*sum`, and returns false if the input has ended. */
static inline bool sum_span(weir_in *in, u64 *sum) {
    size_t count;
    const u64 *items = weir_in_span(in, &count);
    u64 total = *sum;
    for (size_t i = 0; i < count; i++) total += items[i];
    *sum = total;
    weir_in_advance(in, count);
    return count;
}

static inline weir_status sum_many(weir_actor *self, void *state) {
    (void)self;
    stage *s = state;
    return sum_span(s->in, &s->value) ? WEIR_OK : WEIR_DONE;
}

#endif
