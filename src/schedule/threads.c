/* The pool's threads: what a worker does when its own queue is empty.
 *
 * It searches for a while, and steals tasks that have waited STEAL_AGE or are behind a slow turn,
 * for a fresh one is about to run where its data is. Then it sleeps until its own next timer.
 *
 * Light tasks that share an object are slower on two cores than on one. That shows when a worker
 * has taken many tasks for little work, and it then turns shy: for a while it does not search, and
 * takes only what has waited a whole WATCH_PERIOD.
 *
 * While any worker is active, one sleeper is the watcher. It wakes every WATCH_PERIOD to patrol the
 * others, and takes over whatever is held up behind a long turn. So that this also happens when no
 * worker is idle, a busy one looks at one other in each period. */
#include "os/spin.h"
#include "schedule/runtime.h"

#define STEAL_AGE (5 * WEIR_US)
#define WATCH_PERIOD (700 * WEIR_US)
#define STUCK_AFTER (50 * WEIR_US)
/* Of work for each task taken. Between cores that share no cache, the move alone can take half. */
#define WORTH_A_MOVE (2 * WEIR_US)
#define LONGEST_SHYNESS (32 * WATCH_PERIOD)

/* A look at another worker's queue, to be compared with a later one. */
struct sighting {
    struct worker *victim;
    size_t pushed;
    weir_time at;
};

/* What a worker keeps between its searches. */
struct search {
    struct worker *worker;
    struct sighting fresh, old; /* the second is of its last patrol */
    weir_time busy_since, shyness, offered_at, patrolled_at;
    weir_time rescued_in, rescues_at; /* the time of the last patrol that did, and of the next */
};

static bool is_stuck(const struct worker *worker, weir_time now) {
    return now - atomic_get(&worker->ticked_at, RELAXED) >= STUCK_AFTER &&
           !atomic_get(&worker->asleep, RELAXED);
}

static bool is_shy(const struct worker *worker, weir_time now) {
    return now < atomic_get(&worker->shy_until, RELAXED);
}

static const struct worker *end_of(const weir_runtime *runtime) {
    return runtime->workers + runtime->worker_count;
}

/* ---- Calling for help ---- */

/* A worker that is asleep, and is not `except`, or NULL. */
static struct worker *find_sleeper(weir_runtime *runtime, const struct worker *except) {
    /* Seq_cst: pairs with the store in doze(). */
    for (struct worker *other = runtime->workers; other < end_of(runtime); other++)
        if (other != except && atomic_get(&other->asleep, SEQ_CST)) return other;
    return NULL;
}

struct worker *weir__threads_addressee(struct worker *worker) {
    /* The watcher would first have to wake another to take its place. */
    bool watches = atomic_get(&worker->asleep, RELAXED) &&
                   atomic_get(&worker->runtime->watcher, RELAXED) == worker;
    struct worker *other = watches ? find_sleeper(worker->runtime, worker) : NULL;
    return other ? other : worker;
}

/* Calls a worker back to work, and returns whether it was asleep. */
static bool call(struct worker *worker) {
    /* Seq_cst: pairs with the store in doze(), so that either this sees it or it sees the work. */
    if (!atomic_get(&worker->asleep, SEQ_CST) || !atomic_swap(&worker->asleep, false, SEQ_CST))
        return false;
    weir__event_set(&worker->event);
    return true;
}

/* Has a sleeper search, unless somebody does. This is only for speed: the watcher would come. */
static void call_any(weir_runtime *runtime, weir_time now) {
    if (atomic_get(&runtime->searching, RELAXED) || !atomic_get(&runtime->some_asleep, RELAXED))
        return;
    /* The watcher goes last, for somebody would have to take its place. */
    struct worker *watcher = atomic_get(&runtime->watcher, RELAXED);
    if (watcher && is_shy(watcher, now)) return;
    for (struct worker *other = runtime->workers; other < end_of(runtime); other++)
        if (other != watcher && !is_shy(other, now) && call(other)) return;
    if (watcher) call(watcher);
    if (!find_sleeper(runtime, NULL)) atomic_set(&runtime->some_asleep, false, RELAXED);
}

void weir__threads_notify(struct worker *worker) {
    if (call(worker) || !atomic_get(&worker->current, RELAXED)) return;
    weir_time now = weir__clock();
    if (is_stuck(worker, now)) call_any(worker->runtime, WEIR_NEVER);
}

void weir__threads_offer(struct worker *worker) {
    weir_runtime *runtime = worker->runtime;
    if (!atomic_get(&runtime->some_asleep, RELAXED) && !atomic_get(&runtime->searching, RELAXED))
        return;
    /* Every slow turn comes by here, so this line is written only as often as offers are taken. */
    if (!atomic_get(&runtime->offer, RELAXED)) atomic_set(&runtime->offer, worker, RELAXED);
    call_any(runtime, atomic_get(&worker->ticked_at, RELAXED));
}

/* ---- Searching ---- */

static bool has_work(const struct worker *worker, weir_time now) {
    return !stack_is_empty(&worker->inbox) || worker_backlog(worker) || has_starts(worker) ||
           alarms_next(&worker->timers) <= now || worker->closes_runtime;
}

static bool steal_sighted(struct worker *thief, struct sighting sighting) {
    struct worker *victim = sighting.victim;
    return victim && (ptrdiff_t)(sighting.pushed - atomic_get(&victim->popped, RELAXED)) > 0 &&
           weir__steal(thief, victim, sighting.pushed);
}

static struct sighting sight(struct worker *victim, weir_time now) {
    return (struct sighting){victim, atomic_get(&victim->pushed, RELAXED), now};
}

/* Takes over from a worker that is in a long turn. */
static void relieve(struct search *self, struct worker *stuck, weir_time now) {
    struct worker *worker = self->worker;
    steal_sighted(worker, sight(stuck, now));
    weir__worker_attend(worker, stuck, now);
    weir__starts_steal(worker, stuck, true, now);
    /* This takes a look at each of an actor's ports, so it is not for every search. */
    if (now < self->rescues_at && now != self->rescued_in) return;
    weir__worker_rescue(worker, stuck);
    self->rescued_in = now;
    self->rescues_at = now + WATCH_PERIOD / 2 + 4 * (weir__clock() - now);
}

/* Relieves the workers that are stuck, and returns a sighting of one that has a backlog. */
static struct sighting patrol(struct search *self, weir_time now) {
    struct worker *worker = self->worker;
    weir_runtime *runtime = worker->runtime;
    struct sighting sighting = {.at = now};
    size_t count = runtime->worker_count, start = weir__random(worker, (uint32_t)count);
    for (size_t i = 0; i < count && !worker_backlog(worker); i++) {
        struct worker *other = &runtime->workers[(start + i) % count];
        if (other == worker) continue;
        if (is_stuck(other, now)) relieve(self, other, now);
        if (!has_starts(worker)) weir__starts_steal(worker, other, false, now);
        if (!sighting.victim && worker_backlog(other)) sighting = sight(other, now);
    }
    return sighting;
}

static bool take_offer(struct search *self, weir_time now) {
    ATOMIC(struct worker *) *offer = &self->worker->runtime->offer;
    struct worker *victim = atomic_get(offer, RELAXED) ? atomic_swap(offer, NULL, RELAXED) : NULL;
    if (!victim || victim == self->worker) return false;
    self->offered_at = now;
    return weir__steal(self->worker, victim, SIZE_MAX);
}

static bool search(struct search *self, weir_time now) {
    struct worker *worker = self->worker;
    weir_runtime *runtime = worker->runtime;
    /* More searchers than this would only disturb those who work. */
    if (atomic_get(&runtime->searching, RELAXED) > runtime->worker_count / 8) return false;
    struct spin spin = weir__spin_begin();
    if (spin.began) {
        atomic_add(&runtime->searching, 1, RELAXED);
        atomic_set(&runtime->recent, worker, RELAXED);
    }
    /* Between slow turns, a yield would be much of the cost of each hand-off. */
    weir_time began = now, keep_cpu = now - self->offered_at < WATCH_PERIOD ? 2 * STEAL_AGE : 0;
    struct sighting sighting = {0};
    bool found;
    while (!(found = take_offer(self, now) || has_work(worker, now))) {
        if (now - sighting.at >= STEAL_AGE) {
            if ((found = steal_sighted(worker, sighting))) break;
            sighting = patrol(self, now);
        }
        /* However impatient, it sees its first sighting through. */
        bool spins = weir__spin_again(&spin, keep_cpu);
        if (!spins && (!sighting.victim || sighting.at > began)) break;
        now = spins ? spin.now : weir__clock();
    }
    if (found) weir__spin_succeeded();
    if (spin.began) atomic_sub(&runtime->searching, 1, RELAXED);
    return found;
}

/* ---- Sleeping ---- */

/* The watcher stays on through short pauses, which costs less than being woken after each. */
static bool needs_watching(const struct worker *watcher, weir_time now) {
    const weir_runtime *runtime = watcher->runtime;
    for (const struct worker *other = runtime->workers; other < end_of(runtime); other++)
        if (other != watcher && (atomic_get(&other->active, SEQ_CST) ||
                                 atomic_get(&other->ticked_at, RELAXED) > now - 2 * WATCH_PERIOD))
            return true;
    return false;
}

/* Whether this sleeper is to wake for a patrol. */
static bool keep_watch(struct worker *worker, weir_time now) {
    weir_runtime *runtime = worker->runtime;
    struct worker *watcher = atomic_get(&runtime->watcher, SEQ_CST);
    if (watcher && watcher != worker) return false;
    if (watcher && needs_watching(worker, now)) return true;
    if (watcher) atomic_set(&runtime->watcher, watcher = NULL, SEQ_CST);
    /* Seq_cst, here and above: pairs with go_back_to_work(), which sees the post vacant unless this
     * sees that worker active. */
    return needs_watching(worker, now) && atomic_cas(&runtime->watcher, &watcher, worker, SEQ_CST);
}

/* Sleeps once, and returns whether there is reason to go back to work. If not, it renews `*now`. */
static bool doze(struct search *self, weir_time *now) {
    struct worker *worker = self->worker;
    /* Seq_cst: pairs with the loads in call() and go_back_to_work(). The lock does the same for a
     * task that is queued here by a blocking actor. */
    atomic_set(&worker->asleep, true, SEQ_CST);
    ATOMIC(bool) *some_asleep = &worker->runtime->some_asleep;
    if (!atomic_get(some_asleep, RELAXED)) atomic_set(some_asleep, true, RELAXED);
    lock(&worker->lock);
    bool found = has_work(worker, 0);
    unlock(&worker->lock);
    bool watches = !found && keep_watch(worker, *now);
    weir_time deadline =
        MIN(alarms_next(&worker->timers), watches ? *now + WATCH_PERIOD : WEIR_NEVER);
    if (!found) weir__event_wait(&worker->event, deadline);
    if (!atomic_swap(&worker->asleep, false, SEQ_CST) || found) return true;
    *now = weir__clock();
    if (watches && *now - self->fresh.at >= WATCH_PERIOD / 2) {
        self->old = self->fresh;
        self->fresh = patrol(self, *now);
        if (steal_sighted(worker, self->old)) return true;
    }
    return has_work(worker, *now) || alarms_next(&worker->checks) != WEIR_NEVER;
}

static void go_back_to_work(struct worker *worker) {
    weir_runtime *runtime = worker->runtime;
    /* Seq_cst: pairs with keep_watch(). */
    atomic_set(&worker->active, true, SEQ_CST);
    struct worker *watcher = atomic_get(&runtime->watcher, SEQ_CST);
    if (watcher && watcher != worker) return;
    if (watcher) atomic_set(&runtime->watcher, NULL, SEQ_CST);
    /* A sleeper that is woken without being called takes up the post. One that is awake does so
     * when it sleeps again, or comes by here itself. */
    struct worker *sleeper = find_sleeper(runtime, worker);
    if (sleeper) weir__event_set(&sleeper->event);
}

/* Judges the work that it has done since it was last idle. */
static void judge_moves(struct search *self, weir_time now) {
    struct worker *worker = self->worker;
    if (!worker->adopted) return;
    bool paid = now - self->busy_since >= (weir_time)worker->adopted * WORTH_A_MOVE;
    self->shyness = paid ? self->shyness / 2 : MIN(2 * self->shyness + STEAL_AGE, LONGEST_SHYNESS);
    if (!paid && self->shyness >= WATCH_PERIOD / 8)
        atomic_set(&worker->shy_until, now + self->shyness, RELAXED);
    worker->adopted = 0;
}

/* Returns when there may be work, or false when the runtime is closing. */
static bool find_work(struct search *self) {
    struct worker *worker = self->worker;
    weir_runtime *runtime = worker->runtime;
    if (has_work(worker, 0)) return true;
    weir_time now = weir__clock();
    judge_moves(self, now);
    const struct worker *recent = atomic_get(&runtime->recent, RELAXED);
    if (recent != worker && atomic_get(&recent->current, RELAXED))
        atomic_set(&runtime->recent, worker, RELAXED);
    bool found = steal_sighted(worker, self->old) || (!is_shy(worker, now) && search(self, now));
    if (!found) weir__alarms_fire(&worker->checks, WEIR_NEVER - 1);
    if (!found && !has_work(worker, 0)) {
        atomic_set(&worker->active, false, RELAXED);
        /* Acquire: pairs with the release in weir__threads_stop(). */
        do
            if (atomic_get(&runtime->closing, ACQUIRE)) return false;
        while (!doze(self, &now));
        go_back_to_work(worker);
    }
    self->busy_since = 0;
    return true;
}

/* Between two slices of a worker that has run `done` bursts in the first, which `began` then. */
static void share_work(struct search *self, weir_time began, size_t done) {
    struct worker *worker = self->worker;
    weir_runtime *runtime = worker->runtime;
    weir_time now = atomic_get(&worker->ticked_at, RELAXED);
    size_t backlog = worker_backlog(worker);
    /* At the pace of that slice, would the last in the queue wait long enough to be stolen? */
    if (backlog > 1 && (weir_time)(backlog - 1) * (now - began) >= (weir_time)done * STEAL_AGE)
        call_any(runtime, now);
    if (!backlog || now - self->patrolled_at < WATCH_PERIOD) return;
    self->patrolled_at = now;
    struct worker *other = &runtime->workers[weir__random(worker, (uint32_t)runtime->worker_count)];
    if (is_stuck(other, now - WATCH_PERIOD) && !atomic_get(&runtime->watcher, RELAXED))
        relieve(self, other, now);
}

static void *work(void *argument) {
    struct worker *worker = argument;
    weir_runtime *runtime = worker->runtime;
    const weir_runtime_options *options = &runtime->options;
    size_t number = (size_t)(worker - runtime->workers);
    if (options->worker_start) options->worker_start(options->context, number);
    this_thread()->worker = worker;
    for (struct search self = {.worker = worker}; !worker->closes_runtime && find_work(&self);) {
        size_t popped = atomic_get(&worker->popped, RELAXED);
        weir__worker_prepare(worker);
        weir_time began = atomic_get(&worker->ticked_at, RELAXED);
        if (!self.busy_since) self.busy_since = began;
        weir__worker_run(worker);
        share_work(&self, began, atomic_get(&worker->popped, RELAXED) - popped);
    }
    if (options->worker_stop) {
        this_thread()->worker = NULL;
        options->worker_stop(options->context, number);
    }
    this_thread()->worker = worker;
    if (worker->closes_runtime) weir__runtime_close(runtime);
    this_thread()->worker = NULL;
    return NULL;
}

weir_status weir__threads_start(weir_runtime *runtime) {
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
    atomic_set(&runtime->closing, true, RELEASE);
    for (size_t i = 0; i < count; i++) weir__event_set(&runtime->workers[i].event);
    for (struct worker *worker = runtime->workers; worker < runtime->workers + count; worker++)
        (worker == this_thread()->worker ? weir__thread_detach : weir__thread_join)(worker->thread);
}
