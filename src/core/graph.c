/* Making a graph, its memory, and its handles. start.c and lifecycle.c run it. */
#include "core/core.h"

enum { RUNNING_PIN = 1, HANDLE_PIN = 2 };

struct cleanup {
    struct cleanup *next;
    void (*call)(void *context);
    void *context;
};

static int phase_of(const weir_graph *graph) {
    /* Acquire: pairs with the stores in report(), which come after the result. */
    return atomic_get(&graph->phase, ACQUIRE);
}

static void serve_waiters(struct waitlist *list) {
    if (atomic_get(&container_of(list, weir_graph, waiters)->phase, SEQ_CST) != REPORTED) return;
    while (list->first) weir__waitlist_serve(list, list->first, WEIR_OK);
}

static weir_graph *make(const weir_graph_options *options, weir_runtime *runtime) {
    weir_graph *parent = options->parent;
    bool shares_runtime = parent && parent->runtime == runtime;
    struct arena arena = {.allocator = runtime->allocator};
    weir_graph *graph = weir__arena_take(&arena, sizeof *graph, CACHE_LINE);
    if (!graph) {
        weir_fail(WEIR_ENOMEM, "out of memory for a graph");
        return NULL;
    }
    memset(graph, 0, sizeof *graph);
    graph->runtime = runtime;
    atomic_add(&runtime->pins, 1, RELAXED);
    graph->parent = weir_graph_retain(parent);
    graph->counted_by_runtime = !shares_runtime;
    if (graph->counted_by_runtime) atomic_add(&runtime->graphs, 1, RELAXED);
    graph->arena = arena;
    graph->mail.deliver = weir__graph_deliver;
    graph->waiters.serve = serve_waiters;
    graph->done = options->done;
    graph->context = options->context;
    atomic_set(&graph->signals, SIGNAL_POSTED, RELAXED);
    atomic_set(&graph->pins, HANDLE_PIN, RELAXED);
    weir__mutex_init(&graph->mutex);
    graph->name = options->name ? weir__graph_copy(graph, NULL, options->name) : NULL;
    if (!graph->name) graph->name = "graph";
    return graph;
}

weir_graph *weir_graph_new(const weir_graph_options *options) {
    static const weir_graph_options defaults;
    if (!options) options = &defaults;
    weir_runtime *runtime =
        options->runtime ? options->runtime : weir_graph_runtime(options->parent);
    weir_runtime *own = NULL;
    if (!runtime)
        runtime = own = weir_runtime_new(&(weir_runtime_options){.workers = options->workers});
    weir_graph *graph = runtime ? make(options, runtime) : NULL;
    if (graph) {
        atomic_set(&graph->owns_runtime, own != NULL, RELAXED);
        if (!options->parent) weir__graph_meets_environment(graph);
        return graph;
    }
    weir_runtime_free(own);
    weir_error error = *weir_last_error();
    if (options->done) options->done(NULL, error.status, options->context);
    weir_fail_with(&error);
    return NULL;
}

bool weir__graph_building(weir_graph *graph, const weir_actor *actor, const weir_port *port,
                          const char *call) {
    if (likely(phase_of(graph) == BUILDING)) return !graph->error;
    if (actor) {
        weir__refuse(actor, port, WEIR_EMISUSE, "%s on a graph that has started", call);
    } else {
        weir_graph_fail(graph, weir_fail(WEIR_EMISUSE, "%s on a graph that has started", call));
    }
    return false;
}

void *weir__graph_alloc(weir_graph *graph, const weir_actor *owner, size_t size, size_t align) {
    void *memory = weir__arena_take(&graph->arena, MAX(size, 1), align);
    if (likely(memory)) return memset(memory, 0, size);
    if (owner) {
        weir__refuse(owner, NULL, WEIR_ENOMEM, "out of memory");
    } else {
        weir_graph_fail(graph, weir_fail(WEIR_ENOMEM, "out of memory for %zu bytes", size));
    }
    return NULL;
}

const char *weir__graph_copy(weir_graph *graph, const weir_actor *owner, const char *text) {
    size_t size = strlen(text) + 1;
    char *copy = weir__graph_alloc(graph, owner, size, 1);
    return copy ? memcpy(copy, text, size) : NULL;
}

void *weir_graph_alloc(weir_graph *graph, size_t size) {
    if (!graph || !weir__graph_building(graph, NULL, NULL, "weir_graph_alloc")) return NULL;
    /* This is mostly an actor's state, so it gets cache lines of its own. */
    size_t align = MIN(size & -size, 4096);
    graph->last_owner = NULL;
    return weir__graph_alloc(graph, NULL, size, MAX(align, CACHE_LINE));
}

bool weir_graph_defer(weir_graph *graph, void (*call)(void *context), void *context) {
    struct cleanup *cleanup = NULL;
    if (graph && weir__graph_building(graph, NULL, NULL, "weir_graph_defer"))
        cleanup = weir__graph_alloc(graph, NULL, sizeof *cleanup, _Alignof(struct cleanup));
    if (cleanup) {
        *cleanup = (struct cleanup){graph->cleanups, call, context};
        graph->cleanups = cleanup;
    } else {
        call(context);
    }
    return cleanup;
}

void weir_graph_fail(weir_graph *graph, weir_status status) {
    if (!graph) return;
    int phase = phase_of(graph);
    if (phase == STARTED) {
        weir__fault_raise(graph, NULL, status);
    } else if (phase == BUILDING && !graph->error) {
        graph->error = &weir__fault_raise(graph, NULL, status)->error;
    }
}

const weir_error *weir_graph_error(const weir_graph *graph) {
    if (graph) return phase_of(graph) == STARTED ? NULL : graph->error;
    /* It stands for a weir_graph_new() that failed. */
    if (weir_last_error()->status >= 0) weir_fail(WEIR_EMISUSE, "the graph is NULL");
    return weir_last_error();
}

const char *weir_graph_message(const weir_graph *graph) {
    const weir_error *error = weir_graph_error(graph);
    if (error) return error->message;
    int phase = phase_of(graph);
    return phase < STARTED            ? "not started"
           : phase == STARTED         ? "running"
           : graph->result == WEIR_OK ? "complete"
                                      : weir_status_text(graph->result);
}

weir_runtime *weir_graph_runtime(const weir_graph *graph) { return graph ? graph->runtime : NULL; }

const weir_allocator *weir_graph_allocator(const weir_graph *graph) {
    return graph ? &graph->arena.allocator : NULL;
}

/* Returns WEIR_OK once the graph has reported its result. */
static weir_status await(weir_graph *graph, weir_time deadline, const char *call) {
    if (phase_of(graph) == REPORTED) return WEIR_OK;
    weir_status status = weir__may_wait(call);
    if (status != WEIR_OK) return status;
    const struct worker *worker = this_thread()->worker;
    const weir_actor *self = current_actor();
    for (const weir_graph *own = self ? graph_of(self) : NULL; own; own = own->parent)
        if (own == graph) return weir_fail(WEIR_EMISUSE, "%s would wait for its own caller", call);
    /* A blocking actor's runtime is being stepped by somebody else. */
    const weir_runtime *runtime = graph->runtime;
    if (runtime->kind != WEIR_POOL && !(worker && worker->runtime == runtime) &&
        (!runtime->options.dedicated || is_stepper(runtime)))
        return weir__drive(graph, deadline);
    return weir__waitlist_wait(&graph->waiters, 0, deadline, NULL);
}

weir_status weir_graph_wait(weir_graph *graph, weir_time deadline) {
    if (!graph) return weir_graph_error(NULL)->status;
    if (phase_of(graph) == BUILDING)
        return weir_fail(WEIR_EMISUSE, "weir_graph_wait on a graph that has not started");
    weir_status status = await(graph, deadline, "weir_graph_wait");
    if (status != WEIR_OK) return status;
    return graph->error ? weir_fail_with(graph->error) : graph->result;
}

weir_status weir_graph_run(weir_graph *graph) {
    weir_status status = weir__may_wait("weir_graph_run");
    if (status == WEIR_OK) status = weir_graph_start(graph);
    return status == WEIR_OK ? weir_graph_wait(graph, WEIR_NEVER) : status;
}

weir_graph *weir_graph_retain(weir_graph *graph) {
    if (graph) atomic_add(&graph->pins, HANDLE_PIN, RELAXED);
    return graph;
}

/* Several threads may be freeing their handles, and only one of them frees the pool. */
static void free_own_runtime(weir_graph *graph) {
    if (atomic_get(&graph->owns_runtime, RELAXED) &&
        atomic_swap(&graph->owns_runtime, false, RELAXED) &&
        weir_runtime_free(graph->runtime) != WEIR_OK)
        atomic_set(&graph->owns_runtime, true, RELAXED);
}

static void unpin(weir_graph *graph, size_t pin) {
    /* Acq_rel: the last to let go sees all that the others did. */
    if (atomic_sub(&graph->pins, pin, ACQ_REL) != pin) return;
    if (phase_of(graph) == BUILDING) {
        /* Its callbacks may take and give up handles. */
        atomic_set(&graph->pins, HANDLE_PIN, RELAXED);
        weir__graph_abandon(graph);
        if (atomic_sub(&graph->pins, HANDLE_PIN, ACQ_REL) != HANDLE_PIN) return;
    }
    for (const struct cleanup *cleanup = graph->cleanups; cleanup; cleanup = cleanup->next)
        cleanup->call(cleanup->context);
    free_own_runtime(graph);
    weir__runtime_unpin(graph->runtime);
    weir__mutex_destroy(&graph->mutex);
    weir__arena_free(graph->arena);
}

void weir__graph_pin(weir_graph *graph) { atomic_add(&graph->pins, RUNNING_PIN, RELAXED); }

void weir__graph_unpin(weir_graph *graph) { unpin(graph, RUNNING_PIN); }

void weir_graph_release(weir_graph *graph) {
    if (graph) unpin(graph, HANDLE_PIN);
}

weir_status weir_graph_free(weir_graph *graph) {
    if (!graph) return WEIR_OK;
    int phase = phase_of(graph);
    const struct worker *worker = this_thread()->worker;
    /* From its own done callback there is nothing left to wait for. */
    bool reporting = phase >= DECIDED && graph->reporter == this_thread();
    if (atomic_get(&graph->owns_runtime, RELAXED) && worker && worker->runtime == graph->runtime)
        return weir_fail(WEIR_EMISUSE, "weir_graph_free on a thread of the graph's own pool");
    if (phase == BUILDING) {
        weir__graph_abandon(graph);
    } else if (!reporting) {
        weir_status status = phase == STARTED ? weir__may_wait("weir_graph_free") : WEIR_OK;
        if (status != WEIR_OK) return status;
        weir_graph_cancel(graph);
        /* A blocking actor waits on here even if it is interrupted. */
        while (phase_of(graph) == STARTED &&
               (status = await(graph, WEIR_NEVER, "weir_graph_free")) == WEIR_CANCELLED)
            weir__yield();
        if (status == WEIR_EMISUSE) return status;
        /* Acquire: pairs with the release in unpin(), the last that its worker does with it. */
        for (unsigned passes = 0; atomic_get(&graph->pins, ACQUIRE) & RUNNING_PIN;)
            weir__relax(&passes);
    }
    /* The pool goes now, for the last handle may be given up where it could not be joined. */
    free_own_runtime(graph);
    weir_graph_release(graph);
    return WEIR_OK;
}
