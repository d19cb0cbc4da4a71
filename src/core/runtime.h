/* The inside of a runtime and its workers. */
#ifndef WEIR_CORE_RUNTIME_H
#define WEIR_CORE_RUNTIME_H

#include "os/lock.h"

#include <weir/snapshot.h>

/* Work that any thread can hand to a runtime without a lock. */
struct mail {
    struct mail *next;
    void (*deliver)(struct mail *mail, struct worker *worker);
};

/* What has happened in the turn that a worker is running. */
struct turn {
    weir_port *ended;  /* an input or group that admitted it by having ended */
    weir_port *failed; /* an input on which it could see an error or a cancel */
    bool progress;
    bool others_failed; /* `failed` is not the only such input */
};

/* A queue of ready actors, and the thread that runs them. */
struct worker {
    _Alignas(CACHE_LINE) struct lock lock; /* for the next five, and its actors' schedules */
    weir_actor *first, *last;
    ATOMIC(weir_actor *) current;
    ATOMIC(size_t) pushed, popped;
    ATOMIC(weir_time) ticked_at;
    int32_t fuel;
    uint32_t timed_steps;

    _Alignas(CACHE_LINE) weir_runtime *runtime;
    struct blocking *blocking; /* set if it runs one blocking actor and nothing else */
    weir_time slice_ends;
    uint64_t random;
    uint64_t holds; /* of ended actors, which it has yet to let go of */
    struct turn turn;

    _Alignas(CACHE_LINE) ATOMIC(bool) asleep; /* cleared by whoever calls it back to work */
    bool resting;                             /* under the runtime's mutex */
    struct event event;
    pthread_t thread;
};

struct weir_runtime {
    /* Read at every tick. */
    _Alignas(CACHE_LINE) ATOMIC(struct mail *) inbox;
    ATOMIC(weir_time) next_alarm;
    ATOMIC(weir_time) virtual_now;
    weir_runtime_kind kind;
    size_t worker_count;

    _Alignas(CACHE_LINE) ATOMIC(size_t) searching; /* workers sure to look at the inbox soon */
    ATOMIC(size_t) visitors;                       /* threads that are still posting */
    ATOMIC(size_t) graphs;
    ATOMIC(size_t) pins; /* on its memory: its handle, and each graph */
    ATOMIC(struct worker *) watcher;
    ATOMIC(const struct local *) stepper; /* the thread of a dedicated runtime */
    ATOMIC(bool) listened_to, rung;
    struct doorbell doorbell;

    struct lock alarm_lock;
    struct alarm *alarms;

    struct mutex mutex; /* for the next five */
    size_t active;      /* workers that may be running turns */
    struct graph_node *suspects;
    weir_time watcher_wakes;
    bool watching, closing;

    unsigned busy_rounds; /* of a simulation, since its clock moved */
    weir_allocator allocator;
    weir_runtime_options options;
    struct worker workers[];
};

/* `delay` after `now`, which is not negative, without overflow. */
static inline weir_time time_after(weir_time now, weir_time delay) {
    return delay < WEIR_NEVER - now ? now + delay : WEIR_NEVER;
}

/* Adds to a counter that only one thread at a time writes. */
#define tally(counter, more) atomic_set(counter, atomic_get(counter, RELAXED) + (more), RELAXED)

static inline size_t worker_number(const struct worker *worker) {
    return worker->blocking ? WEIR_NONE : (size_t)(worker - worker->runtime->workers);
}

/* This thread's worker, if it is one of the runtime's own. */
static inline struct worker *worker_in(const weir_runtime *runtime) {
    struct worker *worker = this_thread()->worker;
    return worker && worker->runtime == runtime && !worker->blocking ? worker : NULL;
}

static inline bool is_stepper(const weir_runtime *runtime) {
    return atomic_get(&runtime->stepper, RELAXED) == this_thread();
}

/* The actor whose turn or finish this thread is in, if any. */
static inline weir_actor *current_actor(void) {
    struct worker *worker = this_thread()->worker;
    return worker ? atomic_get(&worker->current, RELAXED) : NULL;
}

static inline void turn_sees_failure(struct turn *turn, weir_port *in) {
    turn->others_failed |= turn->failed && turn->failed != in;
    turn->failed = in;
}

/* ---- alarm.c ---- */

void weir__alarms_fire(weir_runtime *runtime, weir_time now);

/* ---- driven.c ---- */

/* Steps the runtime until the graph has ended: WEIR_OK, WEIR_ETIMEOUT or WEIR_EMISUSE. */
weir_status weir__drive(weir_graph *graph, weir_time deadline);
void weir__driven_notify(weir_runtime *runtime);

/* ---- runtime.c ---- */

/* A graph may look at its runtime after that has been freed, so the memory goes with the last. */
void weir__runtime_unpin(weir_runtime *runtime);
/* Posts mail. Safe in a signal handler. */
void weir__post(weir_runtime *runtime, struct mail *mail);
/* The same, leaving it to this thread if that is one of the runtime's workers. */
void weir__post_nearby(weir_runtime *runtime, struct mail *mail);
/* Makes sure that some worker soon looks for work, if any is idle. Safe in a signal handler. */
void weir__notify(weir_runtime *runtime);

/* ---- threads.c ---- */

weir_status weir__threads_start(weir_runtime *runtime);
void weir__threads_stop(weir_runtime *runtime, size_t count);
void weir__threads_notify(weir_runtime *runtime);
/* Calls one worker back to work, and returns whether it was asleep. */
bool weir__threads_call(struct worker *worker);

/* ---- worker.c ---- */

/* Locks the home of `actor`, and returns it. */
struct worker *weir__lock_home(const weir_actor *actor);
/* Queues the actor if it is parked on `port`, or on any if that is NULL. `waker` is this thread's
 * worker, of the same runtime. */
void weir__wake(struct worker *waker, weir_actor *actor, const weir_port *port);
/* Wakes the other end of a link, if there is something for it. */
void weir__wake_peer(struct worker *waker, const weir_port *port);
/* Has the actor take a careful look, wherever it is parked, and interrupts it if need be. */
void weir__alert(weir_actor *actor);
/* Queues the actors of a graph that has just started. */
void weir__launch(struct worker *worker, weir_graph *graph);
/* Delivers mail and alarms, and starts a slice. */
void weir__worker_prepare(struct worker *worker);
/* Runs bursts until the slice is over or no actor is ready. */
void weir__worker_run(struct worker *worker);
/* Moves to `thief` some of the first `pushed` actors ever queued on `victim`, if any are left. */
bool weir__steal(struct worker *thief, struct worker *victim, size_t pushed);
/* Moves the actor that is `behind` others in the queue to the front. */
void weir__promote(struct worker *worker, size_t behind);

/* Exact under the worker's lock, and otherwise only a hint. */
static inline size_t worker_backlog(const struct worker *worker) {
    return atomic_get(&worker->pushed, RELAXED) - atomic_get(&worker->popped, RELAXED);
}

#endif
