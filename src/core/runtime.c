/* What the three kinds of runtime share: their making, their clock and their inbox. */
#include "core/core.h"

static size_t size_of_runtime(size_t workers) {
    return sizeof(weir_runtime) + workers * sizeof(struct worker);
}

void weir__runtime_unpin(weir_runtime *runtime) {
    /* Acq_rel: the last to let go sees all that the others did. */
    if (atomic_sub(&runtime->pins, 1, ACQ_REL) != 1) return;
    for (size_t i = 0; i < runtime->worker_count; i++)
        weir__event_destroy(&runtime->workers[i].event);
    weir__mutex_destroy(&runtime->mutex);
    weir_deallocate(&runtime->allocator, runtime, size_of_runtime(runtime->worker_count));
}

static weir_status check(const weir_runtime_options *options) {
    if ((unsigned)options->kind > WEIR_SIMULATION)
        return weir_fail(WEIR_EINVAL, "there is no runtime of kind %d", (int)options->kind);
    if (options->workers > WEIR_MAX_WORKERS)
        return weir_fail(WEIR_ELIMIT, "%zu workers are past the limit of %d", options->workers,
                         WEIR_MAX_WORKERS);
    return WEIR_OK;
}

static weir_status open_doorbell(weir_runtime *runtime) {
    int errnum = weir__doorbell_open(&runtime->doorbell);
    return errnum ? weir_fail_errno(errnum, "make the runtime's descriptor") : WEIR_OK;
}

weir_runtime *weir_runtime_new(const weir_runtime_options *options) {
    static const weir_runtime_options defaults;
    if (!options) options = &defaults;
    if (check(options) != WEIR_OK) return NULL;
    bool pool = options->kind == WEIR_POOL;
    size_t workers = !pool ? 1 : options->workers ? options->workers : weir__cpu_count();
    workers = MIN(workers, WEIR_MAX_WORKERS);

    weir_runtime *runtime = weir_allocate(options->allocator, size_of_runtime(workers), CACHE_LINE);
    if (!runtime) {
        weir_fail(WEIR_ENOMEM, "out of memory for a runtime");
        return NULL;
    }
    memset(runtime, 0, size_of_runtime(workers));
    runtime->kind = options->kind;
    runtime->worker_count = workers;
    runtime->options = *options;
    if (options->allocator) runtime->allocator = *options->allocator;
    atomic_set(&runtime->next_alarm, WEIR_NEVER, RELAXED);
    atomic_set(&runtime->pins, 1, RELAXED);
    weir__mutex_init(&runtime->mutex);
    for (size_t i = 0; i < workers; i++) {
        runtime->workers[i].runtime = runtime;
        runtime->workers[i].random = options->seed + i;
        weir__event_init(&runtime->workers[i].event);
    }
    if ((pool ? weir__threads_start(runtime) : open_doorbell(runtime)) == WEIR_OK) return runtime;
    weir__runtime_unpin(runtime);
    return NULL;
}

weir_status weir_runtime_free(weir_runtime *runtime) {
    if (!runtime) return WEIR_OK;
    const struct worker *worker = this_thread()->worker;
    if (worker && worker->runtime == runtime)
        return weir_fail(WEIR_EMISUSE, "weir_runtime_free was called on the runtime itself");
    /* Acquire: pairs with the release in report(). A worker may still be in it, but is joined
     * below. */
    size_t graphs = atomic_get(&runtime->graphs, ACQUIRE);
    if (graphs)
        return weir_fail(WEIR_EMISUSE, "weir_runtime_free: %zu of its graphs have not ended",
                         graphs);
    /* Acquire: pairs with the release in weir__post(). */
    for (unsigned passes = 0; atomic_get(&runtime->visitors, ACQUIRE);) weir__relax(&passes);
    if (runtime->kind == WEIR_POOL) {
        weir__threads_stop(runtime, runtime->worker_count);
    } else {
        weir__doorbell_close(&runtime->doorbell);
    }
    weir__runtime_unpin(runtime);
    return WEIR_OK;
}

size_t weir_runtime_workers(const weir_runtime *runtime) {
    return runtime ? runtime->worker_count : 0;
}

weir_time weir_runtime_now(const weir_runtime *runtime) {
    if (runtime && runtime->kind == WEIR_SIMULATION)
        return atomic_get(&runtime->virtual_now, RELAXED);
    return weir__clock();
}

weir_time weir_now(void) {
    const struct worker *worker = this_thread()->worker;
    return weir_runtime_now(worker && !worker->blocking ? worker->runtime : NULL);
}

weir_time weir_after(weir_time delay) { return time_after(weir_now(), delay); }

void weir__notify(weir_runtime *runtime) {
    /* Seq_cst: pairs with the decrement by which a worker stops searching, after which it looks at
     * the inbox once more. */
    if (atomic_get(&runtime->searching, SEQ_CST)) return;
    if (runtime->kind == WEIR_POOL) {
        weir__threads_notify(runtime);
    } else {
        weir__driven_notify(runtime);
    }
}

static void push(weir_runtime *runtime, struct mail *mail) {
    struct mail *first = atomic_get(&runtime->inbox, RELAXED);
    /* Seq_cst: pairs with the load by which a worker looks once more before it sleeps. */
    do mail->next = first;
    while (!atomic_cas(&runtime->inbox, &first, mail, SEQ_CST));
}

void weir__post(weir_runtime *runtime, struct mail *mail) {
    /* The mail may end the last graph, whose owner may then free the runtime. */
    atomic_add(&runtime->visitors, 1, RELAXED);
    push(runtime, mail);
    weir__notify(runtime);
    atomic_sub(&runtime->visitors, 1, RELEASE);
}

void weir__post_nearby(weir_runtime *runtime, struct mail *mail) {
    struct worker *worker = worker_in(runtime);
    if (worker) {
        push(runtime, mail);
        worker->fuel = 0;
    } else if (is_stepper(runtime)) {
        push(runtime, mail); /* it asks for the timeout before it sleeps */
    } else {
        weir__post(runtime, mail);
    }
}
