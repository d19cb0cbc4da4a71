/* A worker's queue of ready tasks: waking, placing and stealing. */
#include "schedule/runtime.h"

enum { MOST_STOLEN = 128 };

void weir__worker_init(struct worker *worker, weir_runtime *runtime, uint64_t seed) {
    worker->runtime = runtime;
    worker->random = seed;
    atomic_set(&worker->active, true, RELAXED);
    atomic_set(&worker->timers.next, WEIR_NEVER, RELAXED);
    atomic_set(&worker->checks.next, WEIR_NEVER, RELAXED);
    weir__event_init(&worker->event);
}

struct worker *weir__lock_home(const struct task *task) {
    for (;;) {
        struct worker *home = home_of(task);
        lock(&home->lock);
        /* Acquire: pairs with the release in rehome(), for the schedule as the old home left it. */
        if (likely(atomic_get(&task->home, ACQUIRE) == home)) return home;
        unlock(&home->lock);
    }
}

/* With the old home locked, for a task that is QUEUED. Until the new home has appended it, it is
 * in no queue, and wakers leave it alone. */
static void rehome(struct task *task, struct worker *home) {
    atomic_set(&task->home, home, RELEASE);
}

static void adopt(struct worker *worker, struct task *first, struct task *last, size_t count) {
    lock(&worker->lock);
    append(worker, first, last, count);
    unlock(&worker->lock);
    worker->adopted += count;
}

void weir__place(struct worker *waker, struct task *task) {
    struct worker *home = home_of(task);
    if (likely(home == waker)) {
        enqueue(home, task);
        unlock(&home->lock);
    } else if (home->solo || waker->solo) {
        enqueue(home, task);
        unlock(&home->lock);
        weir__notify(home);
    } else {
        /* What it will work on is in the waker's cache. */
        task->schedule = QUEUED;
        task->parked_on = NULL;
        rehome(task, waker);
        unlock(&home->lock);
        adopt(waker, task, task, 1);
    }
}

bool weir__wake_locked(struct worker *waker, struct task *task, const weir_port *port) {
    int schedule = task->schedule;
    if (schedule >= PARKED && (!port || task->parked_on == port)) {
        weir__place(waker, task);
        return true;
    }
    if (schedule == RUNNING) task->schedule = NOTIFIED;
    unlock(&home_of(task)->lock);
    return schedule != RUNNING && schedule != NOTIFIED;
}

FLATTEN bool weir__wake(struct worker *waker, struct task *task, const weir_port *port) {
    weir__lock_home(task);
    return weir__wake_locked(waker, task, port);
}

bool weir__steal(struct worker *thief, struct worker *victim, size_t pushed) {
    lock(&victim->lock);
    ptrdiff_t stale = (ptrdiff_t)(pushed - atomic_get(&victim->popped, RELAXED));
    size_t count = MIN((worker_backlog(victim) + 1) / 2, MOST_STOLEN);
    if (pushed != SIZE_MAX) count = stale > 0 ? MIN(count, (size_t)stale) : 0;
    struct task *first = victim->first, *last = NULL;
    for (size_t i = 0; i < count; i++) {
        last = victim->first;
        victim->first = last->next_ready;
        rehome(last, thief);
    }
    tally(&victim->popped, count);
    unlock(&victim->lock);
    if (last) adopt(thief, first, last, count);
    return last;
}

void weir__promote(struct worker *worker, size_t behind) {
    lock(&worker->lock);
    struct task *before = worker->first;
    while (--behind) before = before->next_ready;
    struct task *task = before->next_ready;
    before->next_ready = task->next_ready;
    if (worker->last == task) worker->last = before;
    task->next_ready = worker->first;
    worker->first = task;
    unlock(&worker->lock);
}

void weir__worker_attend(struct worker *worker, struct worker *owner, weir_time now) {
    weir__alarms_fire(&owner->timers, now);
    weir__alarms_fire(&owner->checks, now);
    for (struct stack_node *node = stack_take_all(&owner->inbox), *next; node; node = next) {
        next = node->next;
        struct mail *mail = container_of(node, struct mail, node);
        mail->deliver(mail, worker);
    }
}

void weir__worker_prepare(struct worker *worker) {
    weir_time now = weir_runtime_now(worker->solo ? NULL : worker->runtime);
    atomic_set(&worker->ticked_at, now, RELAXED);
    weir__worker_attend(worker, worker, now);
    if (has_starts(worker)) weir__starts_make(worker, now);
    weir__refuel(worker, now);
}
