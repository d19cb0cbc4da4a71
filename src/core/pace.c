/* Sizing bursts by time without reading the clock for each turn.
 *
 * An actor's weight is the logarithm of what one of its steps costs, in fuel. A worker's tank lasts
 * about one TICK. When it is empty the worker reads the clock, corrects the weight of the actor
 * that emptied it, and ends the slice if that is due or other work is waiting. A new actor starts
 * at a full tank per turn, so a slow one is never underrated from the start. */
#include "core/core.h"

#define TICK (8 * WEIR_US)
#define SLICE (50 * WEIR_US)

enum {
    MOST_STEPS = 512,  /* bounds the harm when cheap steps suddenly turn slow */
    ALWAYS_TIMED = 32, /* with this many steps in a turn, two clock readings cost little */
    MOST_LOSS = 3      /* of weight at one tick */
};

uint32_t weir__random(struct worker *worker, uint32_t bound) {
    worker->random = worker->random * 6364136223846793005U + 1442695040888963407U;
    uint64_t mixed = (worker->random ^ worker->random >> 32) * 0x9E3779B97F4A7C15U;
    return (uint32_t)((mixed >> 32) * bound >> 32);
}

static bool simulated(const struct worker *worker) {
    return worker->runtime->kind == WEIR_SIMULATION && !worker->blocking;
}

weir_time weir__rough_now(void) {
    const struct worker *worker = this_thread()->worker;
    const weir_actor *actor = current_actor();
    bool quick = actor && atomic_get(&actor->weight, RELAXED) < WEIGHT_FULL;
    return quick ? atomic_get(&worker->ticked_at, RELAXED) : weir__coarse_clock();
}

void weir__refuel(struct worker *worker, weir_time now) {
    worker->fuel = FUEL;
    worker->slice_ends = now + SLICE;
    atomic_set(&worker->ticked_at, now, RELAXED);
    /* Weights never change in a simulation, so this is a number of turns: mostly a few. */
    if (simulated(worker))
        worker->fuel *= 1 + (int32_t)weir__random(worker, weir__random(worker, 8) ? 3 : 64);
}

static int logarithm(weir_time value) {
    return 63 - __builtin_clzll((unsigned long long)MAX(value, 1));
}

static void reweigh(struct worker *worker, weir_actor *actor, weir_time elapsed) {
    int before = atomic_get(&actor->weight, RELAXED), weight = before;
    if (worker->timed_steps) {
        weight = logarithm(MIN(elapsed, WEIR_SECOND) * FUEL / TICK / worker->timed_steps);
    } else if (actor->flags & ACTOR_LOOPS) {
        return;
    } else if (elapsed > 2 * TICK) {
        weight += logarithm(elapsed / TICK);
    } else if (elapsed < TICK / 2) {
        weight -= logarithm(TICK) - logarithm(elapsed);
    }
    /* A second slow turn in a row is no accident. */
    bool heavy = before >= WEIGHT_FULL && weight > WEIGHT_FULL;
    weight = MAX(weight, MAX(before - MOST_LOSS, 0));
    atomic_set(&actor->weight, (uint8_t)(heavy ? WEIGHT_HEAVY : MIN(weight, WEIGHT_FULL)), RELAXED);
    worker->timed_steps = 0;
}

bool weir__tick(struct worker *worker, weir_actor *actor) {
    const weir_runtime *runtime = worker->runtime;
    if (simulated(worker)) return false;
    weir_time now = weir__clock();
    reweigh(worker, actor, now - atomic_get(&worker->ticked_at, RELAXED));
    atomic_set(&worker->ticked_at, now, RELAXED);
    if (now >= worker->slice_ends || now >= atomic_get(&runtime->next_alarm, RELAXED) ||
        atomic_get(&runtime->inbox, RELAXED))
        return false;
    worker->fuel = FUEL;
    return true;
}

size_t weir_actor_budget(weir_actor *self, size_t wanted) {
    if (!wanted || !actor_may_act(self, NULL, "weir_actor_budget")) return MIN(wanted, 1);
    struct worker *worker = worker_of(self);
    if (!worker || atomic_get(&worker->current, RELAXED) != self) return 1;
    if (simulated(worker)) return 1 + weir__random(worker, (uint32_t)MIN(wanted, MOST_STEPS));

    int weight = atomic_get(&self->weight, RELAXED);
    size_t steps = MIN(MAX((size_t)FUEL >> weight, 1), MOST_STEPS);
    steps = MIN(steps, wanted);
    self->flags |= ACTOR_LOOPS;
    /* A tick cannot tell whose time it was, so a turn that loops is timed alone. */
    if (steps >= ALWAYS_TIMED || weight >= WEIGHT_FULL - MOST_LOSS || !weir__random(worker, 16)) {
        atomic_set(&worker->ticked_at, weir__clock(), RELAXED);
        worker->timed_steps = (uint32_t)steps;
        worker->fuel = 0;
    } else {
        worker->fuel -= (int32_t)(steps - 1) << weight;
    }
    return steps;
}
