/* The runtime, which runs the turns of any number of graphs. */
#ifndef WEIR_RUNTIME_H
#define WEIR_RUNTIME_H

#include <weir/clock.h>
#include <weir/error.h>

WEIR_BEGIN

/* A runtime of any kind. */
typedef struct weir_runtime weir_runtime;

/* Who runs the turns. Blocking actors have their own threads under every kind. */
typedef enum weir_runtime_kind {
    WEIR_POOL,      /* worker threads */
    WEIR_DRIVEN,    /* the caller, through weir_runtime_step() or by waiting for a graph */
    WEIR_SIMULATION /* as WEIR_DRIVEN, in an order chosen by a seed and in virtual time */
} weir_runtime_kind;

/* The most workers in a pool. */
#define WEIR_MAX_WORKERS 1024

/* Zero is the default for each member. */
typedef struct weir_runtime_options {
    weir_runtime_kind kind;
    size_t workers; /* of a pool. 0: the CPUs that affinity and the cgroup quota allow */
    uint64_t seed;  /* of a simulation */
    /* One thread does all the stepping of this driven runtime, so a wait for one of its graphs on
     * another thread sleeps, as for a pool. */
    bool dedicated;
    const weir_allocator *allocator; /* for the runtime and its graphs */
    /* Called on each worker of a pool, numbered from 0, before its first turn. */
    void (*worker_start)(void *context, size_t worker);
    /* Called on each worker after its last turn. */
    void (*worker_stop)(void *context, size_t worker);
    void *context;
    WEIR_RESERVED;
} weir_runtime_options;

/* Makes a runtime, or returns NULL and sets the last error. `options` may be NULL. */
WEIR_API weir_runtime *weir_runtime_new(const weir_runtime_options *options);

/* Joins the workers and frees the runtime. Accepts NULL.
 *
 * Returns WEIR_EMISUSE and frees nothing while a graph on it has not ended, or when called from
 * one of its own turns or callbacks. No other thread may be stepping it. */
WEIR_API weir_status weir_runtime_free(weir_runtime *runtime);

/* How many turns can run at once, not counting blocking actors. From any thread. */
WEIR_API size_t weir_runtime_workers(const weir_runtime *runtime);

/* The runtime's clock: virtual in a simulation, where it starts at 0. From any thread. */
WEIR_API weir_time weir_runtime_now(const weir_runtime *runtime);

/* Runs the turns of a driven runtime or a simulation on this thread, until none is ready or
 * `budget` has passed. It never sleeps, and a budget of 0 still makes progress. A simulation
 * skips ahead to its timers, and returns when its clock has moved by `budget`; with WEIR_NEVER,
 * when nothing is ready and no timer is set.
 *
 * From one thread at a time. Returns WEIR_OK, WEIR_YIELD if turns are still ready, or
 * WEIR_EMISUSE for a pool, or inside another step. */
WEIR_API weir_status weir_runtime_step(weir_runtime *runtime, weir_time budget);

/* A descriptor that becomes readable when another thread gives a driven runtime work. Poll it,
 * but do not read or close it. -1 for a pool. */
WEIR_API int weir_runtime_fd(weir_runtime *runtime);

/* How long the caller's loop may sleep before its next step, in milliseconds rounded up, as poll()
 * takes it: 0 if turns are ready, and -1 if only the descriptor can bring work. Ask before each
 * sleep, on the thread that steps. */
WEIR_API int weir_runtime_timeout(weir_runtime *runtime);

WEIR_END
#endif
