/* Blocking actors. Each is the only actor of a worker of its own, which nobody steals from. */
#include "core/core.h"

struct blocking {
    struct worker worker;
    weir_actor *actor;
    void (*interrupt)(void *state);
    struct mutex mutex; /* for `sealed`, and held across the interrupt */
    bool sealed;
    bool hopeless; /* under the worker's lock: not counted among the graph's busy threads */
    bool lost_hope;
    bool attendant; /* and so never counted */
    bool started;
    bool threadless; /* it has ended while it was deferred */
    ATOMIC(bool) discarded;
    ATOMIC(bool) deferred;
    struct mail resumption, farewell;
};

static void destroy(void *context) {
    struct blocking *blocking = context;
    weir__event_destroy(&blocking->worker.event);
    weir__mutex_destroy(&blocking->mutex);
}

/* The thread is joined before the graph can end, so that none outlives it. */
static void join(struct mail *mail, struct worker *worker) {
    (void)worker;
    struct blocking *blocking = container_of(mail, struct blocking, farewell);
    const struct actor_info *info = blocking->actor->info;
    if (!blocking->threadless) weir__thread_join(blocking->worker.thread);
    if (!blocking->attendant && atomic_sub(&info->graph->busy_threads, 1, ACQ_REL) == 1)
        weir__suspect(info->graph);
    weir__graph_let_go(info->graph, info->background ? HOLD : FOREGROUND_HOLD);
}

bool weir__blocking_new(weir_actor *actor, void (*interrupt)(void *state)) {
    weir_graph *graph = graph_of(actor);
    struct blocking *blocking = weir__graph_alloc(graph, actor, sizeof *blocking, CACHE_LINE);
    if (!blocking) return false;
    blocking->worker.runtime = graph->runtime;
    blocking->worker.blocking = blocking;
    blocking->actor = actor;
    blocking->interrupt = interrupt;
    blocking->farewell.deliver = join;
    weir__event_init(&blocking->worker.event);
    weir__mutex_init(&blocking->mutex);
    if (!weir_graph_defer(graph, destroy, blocking)) return false;
    actor->info->blocking = blocking;
    atomic_set(&actor->home, &blocking->worker, RELAXED);
    actor_attend(actor, CAREFUL);
    return true;
}

void weir__blocking_parked(struct blocking *blocking) {
    const weir_actor *actor = blocking->actor;
    blocking->hopeless = !blocking->attendant && !weir__has_hope(actor, actor->parked_on);
    /* Release: pairs with the acquire in deadlock.c, which then sees whom this actor has woken. */
    blocking->lost_hope =
        blocking->hopeless && atomic_sub(&graph_of(actor)->busy_threads, 1, ACQ_REL) == 1;
}

void weir__blocking_queued(struct blocking *blocking) {
    if (blocking->hopeless) atomic_add(&graph_of(blocking->actor)->busy_threads, 1, RELAXED);
    blocking->hopeless = false;
}

static int schedule_of(struct blocking *blocking) {
    lock(&blocking->worker.lock);
    int schedule = blocking->actor->schedule;
    if (schedule == QUEUED && !blocking->worker.first) schedule = PARKED; /* not launched yet */
    unlock(&blocking->worker.lock);
    return schedule;
}

static void *work(void *argument) {
    struct blocking *blocking = argument;
    struct worker *worker = &blocking->worker;
    this_thread()->worker = worker;
    for (int schedule; (schedule = schedule_of(blocking)) != ENDED;) {
        if (atomic_get(&blocking->discarded, RELAXED)) return NULL;
        if (schedule == QUEUED) {
            weir__refuel(worker, weir__clock());
            weir__worker_run(worker);
            if (blocking->lost_hope) weir__suspect(graph_of(blocking->actor));
            blocking->lost_hope = false;
        } else {
            struct spin spin = spin_begin();
            spin_wait(&spin, &worker->event, WEIR_NEVER);
            spin_end(&spin);
        }
    }
    this_thread()->worker = NULL;
    weir__post(worker->runtime, &blocking->farewell);
    return NULL;
}

static int start_thread(struct blocking *blocking) {
    return weir__thread_start(&blocking->worker.thread, blocking->actor->info->name, work,
                              blocking);
}

int weir__blocking_start(weir_actor *actor) {
    struct blocking *blocking = actor->info->blocking;
    if (atomic_get(&blocking->deferred, RELAXED)) return 0;
    blocking->attendant = weir__is_attendant(actor);
    atomic_add(&graph_of(actor)->busy_threads, !blocking->attendant, RELAXED);
    int errnum = start_thread(blocking);
    blocking->started = !errnum;
    return errnum;
}

/* An actor that only has to end, having had no turn, does that on this worker's thread. */
static void resume(struct mail *mail, struct worker *worker) {
    struct blocking *blocking = container_of(mail, struct blocking, resumption);
    weir_actor *actor = blocking->actor;
    weir__wake(worker, actor, NULL);
    if (weir__actor_verdict(actor) == WEIR_OK) {
        /* The actor takes this before it ends, so whoever joins the thread sees its handle. */
        weir__mutex_lock(&blocking->mutex);
        int errnum = start_thread(blocking);
        weir__mutex_unlock(&blocking->mutex);
        if (!errnum) return;
        weir_fail_errno(errnum, "start a thread");
        weir__error_blame(&this_thread()->error, actor->info->name);
        weir_graph_fail(graph_of(actor), WEIR_ESYSTEM);
    }
    blocking->threadless = true;
    work(blocking);
    this_thread()->worker = worker;
}

void weir__blocking_defer(weir_actor *actor) {
    struct blocking *blocking = actor->info->blocking;
    blocking->hopeless = true;
    blocking->resumption.deliver = resume;
    atomic_set(&blocking->deferred, true, RELAXED);
}

void weir__blocking_resume(weir_actor *actor) {
    struct blocking *blocking = actor->info->blocking;
    if (atomic_swap(&blocking->deferred, false, RELAXED))
        weir__post(graph_of(actor)->runtime, &blocking->resumption);
}

void weir__blocking_discard(weir_actor *actor) {
    struct blocking *blocking = actor->info->blocking;
    if (!blocking->started) return;
    atomic_set(&blocking->discarded, true, RELAXED);
    weir__event_set(&blocking->worker.event);
    weir__thread_join(blocking->worker.thread);
}

void weir__blocking_review(weir_actor *actor) {
    struct blocking *blocking = actor->info->blocking;
    if (weir__actor_verdict(actor) == WEIR_OK) return;
    weir__blocking_resume(actor);
    weir__event_set(&blocking->worker.event); /* ends a wait of weir's own */
    if (!blocking->interrupt) return;
    weir__mutex_lock(&blocking->mutex);
    if (!blocking->sealed) blocking->interrupt(actor->state);
    blocking->sealed = true;
    weir__mutex_unlock(&blocking->mutex);
}

void weir__blocking_seal(weir_actor *actor) {
    struct blocking *blocking = actor->info->blocking;
    weir__mutex_lock(&blocking->mutex);
    blocking->sealed = true;
    weir__mutex_unlock(&blocking->mutex);
}
