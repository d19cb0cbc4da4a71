/* The pool's threads: what a worker does when its own queue is empty.
 *
 * It searches for a while, and steals only actors that have waited STEAL_AGE, for a fresh one is
 * about to run where its data is. Then it rests. One resting worker is the watcher, which minds the
 * alarms and, while any other worker is active, wakes every WATCH_PERIOD to rescue what is held up
 * behind a long turn. */
#include "core/core.h"

#define STEAL_AGE (5 * WEIR_US)
#define WATCH_PERIOD (700 * WEIR_US)
#define STUCK_AFTER (100 * WEIR_US)

bool weir__threads_call(struct worker *worker) {
    /* Seq_cst: pairs with the store in doze(), so that either this sees it or it sees the work. */
    if (!atomic_get(&worker->asleep, SEQ_CST) || !atomic_swap(&worker->asleep, false, SEQ_CST))
        return false;
    weir__event_set(&worker->event);
    return true;
}

void weir__threads_notify(weir_runtime *runtime) {
    /* The watcher goes last, for somebody would have to take its place. */
    struct worker *watcher = atomic_get(&runtime->watcher, RELAXED);
    for (size_t i = 0; i < runtime->worker_count; i++)
        if (&runtime->workers[i] != watcher && weir__threads_call(&runtime->workers[i])) return;
    if (watcher) weir__threads_call(watcher);
}

static bool has_work(const struct worker *worker, weir_time now) {
    const weir_runtime *runtime = worker->runtime;
    /* Seq_cst: pairs with the push in runtime.c. */
    return atomic_get(&runtime->inbox, SEQ_CST) || worker_backlog(worker) ||
           atomic_get(&runtime->next_alarm, RELAXED) <= now;
}

/* A look at another worker's queue, to be compared with a later one. */
struct sighting {
    struct worker *victim;
    size_t pushed;
    weir_time at;
};

static bool is_stuck(const struct worker *worker, weir_time now) {
    return now - atomic_get(&worker->ticked_at, RELAXED) >= STUCK_AFTER;
}

/* What waits behind a long turn counts as old already. */
static struct sighting sight(struct worker *victim, weir_time now) {
    return (struct sighting){victim, atomic_get(&victim->pushed, RELAXED),
                             is_stuck(victim, now) && atomic_get(&victim->current, RELAXED) ? 0
                                                                                            : now};
}

static bool steal_sighted(struct worker *thief, struct sighting sighting) {
    struct worker *victim = sighting.victim;
    return victim && (ptrdiff_t)(sighting.pushed - atomic_get(&victim->popped, RELAXED)) > 0 &&
           weir__steal(thief, victim, sighting.pushed);
}

static struct sighting find_backlog(struct worker *thief, weir_time now) {
    weir_runtime *runtime = thief->runtime;
    size_t count = runtime->worker_count, start = weir__random(thief, (uint32_t)count);
    for (size_t i = 0; i < count; i++) {
        struct worker *victim = &runtime->workers[(start + i) % count];
        if (victim != thief && worker_backlog(victim)) return sight(victim, now);
    }
    return (struct sighting){.at = now};
}

static bool search(struct worker *worker, struct spin *spin) {
    weir_runtime *runtime = worker->runtime;
    bool found = false;
    /* More searchers than this would only disturb those who work. */
    if (atomic_add(&runtime->searching, 1, RELAXED) <= runtime->worker_count / 8) {
        struct sighting sighting = find_backlog(worker, spin->now);
        while (!(found = has_work(worker, spin->now))) {
            if (spin->now - sighting.at >= STEAL_AGE) {
                if ((found = steal_sighted(worker, sighting))) break;
                sighting = find_backlog(worker, spin->now);
            }
            if (spin_again(spin)) continue;
            /* However impatient, it sees its first sighting through. */
            if (!sighting.victim || sighting.at > spin->began) break;
            spin->now = weir__clock();
        }
    }
    /* Seq_cst: pairs with the load in weir__notify(). */
    atomic_sub(&runtime->searching, 1, SEQ_CST);
    return found;
}

/* Delivers the wakes that a worker in a long turn owes for the turns before it. */
static void wake_for(struct worker *watcher, struct worker *stuck) {
    lock(&stuck->lock);
    const weir_actor *actor = atomic_get(&stuck->current, RELAXED);
    weir_graph *graph = actor ? graph_of(actor) : NULL;
    if (graph) {
        atomic_add(&graph->holds, HOLD, RELAXED);
        /* The watcher is not counted as active, and a wake that is half made is no deadlock. */
        atomic_add(&graph->busy_threads, 1, RELAXED);
    }
    unlock(&stuck->lock);
    if (!graph) return;
    for (const weir_port *port = actor->ports; port; port = port->next)
        if (port_is_link(port)) weir__wake_peer(watcher, port);
    /* Release: pairs with the acquire in deadlock.c. */
    if (atomic_sub(&graph->busy_threads, 1, ACQ_REL) == 1) weir__suspect(graph);
    weir__graph_let_go(graph, HOLD);
}

static bool patrol(struct worker *watcher, weir_time now) {
    weir_runtime *runtime = watcher->runtime;
    for (size_t i = 0; i < runtime->worker_count; i++) {
        struct worker *other = &runtime->workers[i];
        if (other == watcher || !is_stuck(other, now)) continue;
        if (worker_backlog(other) && steal_sighted(watcher, sight(other, now))) return true;
        if (atomic_get(&other->current, RELAXED)) wake_for(watcher, other);
    }
    return has_work(watcher, now);
}

/* With the mutex held: how long a resting worker may sleep. It becomes the watcher if none is. */
static weir_time take_post(struct worker *worker) {
    weir_runtime *runtime = worker->runtime;
    struct worker *watcher = atomic_get(&runtime->watcher, RELAXED);
    weir_time alarm = atomic_get(&runtime->next_alarm, RELAXED);
    if (watcher && watcher != worker) {
        if (alarm < runtime->watcher_wakes) weir__event_set(&watcher->event);
        return WEIR_NEVER;
    }
    atomic_set(&runtime->watcher, worker, RELAXED);
    runtime->watching = runtime->active > 0;
    weir_time next_watch = runtime->watching ? weir__clock() + WATCH_PERIOD : WEIR_NEVER;
    return runtime->watcher_wakes = MIN(alarm, next_watch);
}

/* With the mutex held, by a worker that is going back to work: returns a resting one that has to
 * be woken to keep watch, if any. */
static struct worker *leave_post(struct worker *worker) {
    weir_runtime *runtime = worker->runtime;
    struct worker *watcher = atomic_get(&runtime->watcher, RELAXED);
    if (watcher == worker) {
        atomic_set(&runtime->watcher, NULL, RELAXED);
    } else if (watcher) {
        return runtime->watching ? NULL : watcher;
    }
    for (size_t i = 0; i < runtime->worker_count; i++)
        if (runtime->workers[i].resting) return &runtime->workers[i];
    return NULL;
}

/* Sleeps once, and returns whether there is reason to go back to work. */
static bool doze(struct worker *worker, weir_time deadline, bool watches) {
    /* Seq_cst: pairs with the load in weir__threads_call(). The lock does the same for an actor
     * that is queued here from afar. */
    atomic_set(&worker->asleep, true, SEQ_CST);
    lock(&worker->lock);
    bool found = has_work(worker, 0);
    unlock(&worker->lock);
    if (!found) weir__event_wait(&worker->event, deadline);
    bool called = !atomic_swap(&worker->asleep, false, SEQ_CST);
    return found || called || (watches && patrol(worker, weir__clock()));
}

/* Returns when there may be work, or false when the runtime is closing. */
static bool rest(struct worker *worker) {
    weir_runtime *runtime = worker->runtime;
    weir__mutex_lock(&runtime->mutex);
    worker->resting = true;
    if (!--runtime->active) weir__check_suspects(runtime);
    bool found = false;
    while (!found && !runtime->closing) {
        weir_time deadline = take_post(worker);
        bool watches = atomic_get(&runtime->watcher, RELAXED) == worker;
        weir__mutex_unlock(&runtime->mutex);
        found = doze(worker, deadline, watches);
        weir__mutex_lock(&runtime->mutex);
        if (watches && !found && !runtime->active) weir__check_suspects(runtime);
    }
    worker->resting = false;
    runtime->active++;
    struct worker *relief = leave_post(worker);
    weir__mutex_unlock(&runtime->mutex);
    if (relief) weir__event_set(&relief->event);
    return found;
}

static bool find_work(struct worker *worker) {
    if (has_work(worker, 0)) return true;
    struct spin spin = spin_begin();
    bool found = search(worker, &spin) || rest(worker);
    spin_end(&spin);
    return found;
}

static void *work(void *argument) {
    struct worker *worker = argument;
    weir_runtime *runtime = worker->runtime;
    const weir_runtime_options *options = &runtime->options;
    size_t number = worker_number(worker);
    if (options->worker_start) options->worker_start(options->context, number);
    this_thread()->worker = worker;
    while (find_work(worker)) {
        size_t popped = atomic_get(&worker->popped, RELAXED);
        weir__worker_prepare(worker);
        weir__worker_run(worker);
        /* At the pace of this slice, would the last in the queue wait an eighth of another? */
        size_t backlog = worker_backlog(worker);
        if (backlog > 1 && 8 * (backlog - 1) >= atomic_get(&worker->popped, RELAXED) - popped)
            weir__notify(runtime);
    }
    this_thread()->worker = NULL;
    if (options->worker_stop) options->worker_stop(options->context, number);
    return NULL;
}

weir_status weir__threads_start(weir_runtime *runtime) {
    runtime->active = runtime->worker_count;
    for (size_t i = 0; i < runtime->worker_count; i++) {
        struct worker *worker = &runtime->workers[i];
        int errnum = weir__thread_start(&worker->thread, "weir", work, worker);
        if (!errnum) continue;
        weir__threads_stop(runtime, i);
        return weir_fail_errno(errnum, "start worker %zu of %zu", i + 1, runtime->worker_count);
    }
    return WEIR_OK;
}

void weir__threads_stop(weir_runtime *runtime, size_t count) {
    weir__mutex_lock(&runtime->mutex);
    runtime->closing = true;
    weir__mutex_unlock(&runtime->mutex);
    for (size_t i = 0; i < count; i++) weir__event_set(&runtime->workers[i].event);
    for (size_t i = 0; i < count; i++) weir__thread_join(runtime->workers[i].thread);
}
