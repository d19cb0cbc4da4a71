/* The runtimes that the caller drives: the plain one, and the simulation. */
#include "schedule/runtime.h"

#include <limits.h>

/* Turns take no virtual time, but actors that never rest must not stop the clock for good. */
enum { ROUNDS_PER_MILLISECOND = 10000, PLACES_TO_PICK_FROM = 32 };

void weir__driven_notify(weir_runtime *runtime) {
    /* Seq_cst: pairs with the stores in leave() and start_listening(), after each of which the
     * stepper looks for work itself. */
    if (atomic_get(&runtime->searching, SEQ_CST) || !atomic_get(&runtime->listened_to, SEQ_CST))
        return;
    /* Release: pairs with the swap in enter(), so that the step sees what this is for. */
    if (!atomic_swap(&runtime->rung, true, ACQ_REL)) weir__doorbell_ring(&runtime->doorbell);
}

static bool has_work(weir_runtime *runtime) {
    struct worker *worker = runtime->workers;
    lock(&worker->lock);
    bool queued = worker->first || has_starts(worker);
    unlock(&worker->lock);
    return queued || !stack_is_empty(&worker->inbox);
}

/* Until somebody may sleep on the doorbell, ringing it would be two wasted system calls. */
static void start_listening(weir_runtime *runtime) {
    if (!atomic_swap(&runtime->listened_to, true, SEQ_CST) && has_work(runtime))
        weir__driven_notify(runtime);
}

static bool enter(weir_runtime *runtime) {
    /* Acquire: pairs with the store in leave(), for the step before may be another thread's. */
    if (atomic_swap(&runtime->searching, 1, ACQUIRE)) return false;
    if (runtime->options.dedicated) atomic_set(&runtime->stepper, this_thread(), RELAXED);
    /* A ring that is announced but has yet to sound stays announced, for the next step. */
    if (atomic_get(&runtime->rung, RELAXED) && weir__doorbell_answer(&runtime->doorbell))
        atomic_swap(&runtime->rung, false, ACQ_REL);
    return true;
}

static void leave(weir_runtime *runtime) {
    /* Seq_cst: pairs with the load in weir__driven_notify(). */
    atomic_set(&runtime->searching, 0, SEQ_CST);
}

/* Whether there is work, counting the checks that were put off until there was none. */
static bool find_work(weir_runtime *runtime) {
    if (has_work(runtime)) return true;
    weir__alarms_fire(&runtime->workers->checks, WEIR_NEVER - 1);
    return has_work(runtime);
}

static weir_time next_alarm(const weir_runtime *runtime) {
    return alarms_next(&runtime->workers->timers);
}

/* Moves a simulation's clock after a round, and returns whether to go on. */
static bool pass_time(weir_runtime *runtime, bool busy, weir_time until) {
    if (busy && ++runtime->busy_rounds < ROUNDS_PER_MILLISECOND) return true;
    runtime->busy_rounds = 0;
    weir_time now = weir_runtime_now(runtime), alarm = next_alarm(runtime);
    weir_time next = MIN(busy ? time_after(now, WEIR_MS) : alarm, until);
    if (next == WEIR_NEVER) return false;
    next = MAX(MIN(next, alarm), now);
    atomic_set(&runtime->virtual_now, next, RELAXED);
    return next < until || (!busy && alarm <= next);
}

static bool has_reached(const ATOMIC(int) *phase, int last) {
    /* Acquire: pairs with the store that sets it. */
    return phase && atomic_get(phase, ACQUIRE) == last;
}

/* Runs rounds until there is nothing to do, the clock shows `until`, or `*phase` is `last`. */
static weir_status step(weir_runtime *runtime, weir_time until, const ATOMIC(int) *phase,
                        int last) {
    if (!enter(runtime)) return weir_fail(WEIR_EMISUSE, "the runtime is being stepped already");
    struct worker *worker = runtime->workers, *outer = this_thread()->worker;
    bool simulation = runtime->kind == WEIR_SIMULATION;
    this_thread()->worker = worker;
    for (bool more = true; more;) {
        weir__worker_prepare(worker);
        size_t places = simulation ? MIN(worker_backlog(worker), PLACES_TO_PICK_FROM) : 0;
        size_t place = places ? weir__random(worker, (uint32_t)places) : 0;
        if (place) weir__promote(worker, place);
        weir__worker_run(worker);
        bool busy = find_work(runtime);
        more = !has_reached(phase, last) &&
               (simulation ? pass_time(runtime, busy, until) : busy && weir__clock() < until);
    }
    this_thread()->worker = outer;
    leave(runtime);
    return has_work(runtime) ? WEIR_YIELD : WEIR_OK;
}

weir_status weir_runtime_step(weir_runtime *runtime, weir_time budget) {
    if (!runtime || runtime->kind == WEIR_POOL)
        return weir_fail(WEIR_EMISUSE, "only a driven runtime or a simulation can be stepped");
    return step(runtime, time_after(weir_runtime_now(runtime), MAX(budget, 0)), NULL, 0);
}

int weir_runtime_fd(weir_runtime *runtime) {
    if (!runtime || runtime->kind == WEIR_POOL) return -1;
    start_listening(runtime);
    return runtime->doorbell.read;
}

int weir_runtime_timeout(weir_runtime *runtime) {
    if (!runtime || runtime->kind == WEIR_POOL) return -1;
    if (has_work(runtime)) return 0;
    weir_time alarm = next_alarm(runtime);
    if (alarm == WEIR_NEVER) return -1;
    weir_time delay = runtime->kind == WEIR_SIMULATION ? 0 : alarm - weir__clock();
    return delay <= 0 ? 0 : (int)MIN((delay - 1) / WEIR_MS + 1, INT_MAX);
}

weir_status weir__drive(weir_runtime *runtime, const ATOMIC(int) *phase, int last,
                        weir_time deadline) {
    for (;;) {
        weir_status status = step(runtime, deadline, phase, last);
        if (status < 0) return status;
        if (has_reached(phase, last)) return WEIR_OK;
        if (weir_runtime_now(runtime) >= deadline) return WEIR_ETIMEOUT;
        weir_time alarm = next_alarm(runtime);
        start_listening(runtime);
        if (weir_runtime_timeout(runtime))
            weir__doorbell_wait(&runtime->doorbell, MIN(alarm, deadline));
    }
}
