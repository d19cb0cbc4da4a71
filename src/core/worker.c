/* A worker's queue of ready actors: waking, parking, stealing, and the fast path of a turn.
 *
 * Each actor has a home, whose lock guards its schedule. A burst ends with one pass under that
 * lock, which wakes the neighbours, parks the actor and takes up the next: one locked instruction
 * for the whole hop. No wake is lost, because it either comes before that pass and marks the actor
 * NOTIFIED, or comes after it and finds the actor PARKED. */
#include "core/core.h"

enum { MOST_STOLEN = 128 };

/* With the lock held, as for the next two. */
static inline void append(struct worker *worker, weir_actor *first, weir_actor *last, size_t size) {
    last->next_ready = NULL;
    *(worker->first ? &worker->last->next_ready : &worker->first) = first;
    worker->last = last;
    tally(&worker->pushed, size);
}

static inline void enqueue(struct worker *worker, weir_actor *actor) {
    actor->schedule = QUEUED;
    append(worker, actor, actor, 1);
}

/* Makes the first ready actor the current one, if the slice is not over. */
static inline weir_actor *take_next(struct worker *worker) {
    weir_actor *actor = likely(worker->fuel > 0) ? worker->first : NULL;
    if (likely(actor)) {
        worker->first = actor->next_ready;
        actor->next_ready = NULL;
        actor->schedule = RUNNING;
        tally(&worker->popped, 1);
    }
    atomic_set(&worker->current, actor, RELAXED);
    return actor;
}

struct worker *weir__lock_home(const weir_actor *actor) {
    for (;;) {
        struct worker *home = atomic_get(&actor->home, RELAXED);
        lock(&home->lock);
        /* Acquire: pairs with the release in rehome(), for the schedule as the old home left it. */
        if (likely(atomic_get(&actor->home, ACQUIRE) == home)) return home;
        unlock(&home->lock);
    }
}

/* With the old home locked, for an actor that is QUEUED. Until the new home has appended it, it is
 * in no queue, and wakers leave it alone. */
static void rehome(weir_actor *actor, struct worker *home) {
    atomic_set(&actor->home, home, RELEASE);
}

static void adopt(struct worker *worker, weir_actor *first, weir_actor *last, size_t size) {
    lock(&worker->lock);
    append(worker, first, last, size);
    unlock(&worker->lock);
}

/* Queues an actor on its locked home, from another thread, and sees that somebody will run it. */
static void enqueue_from_afar(struct worker *home, weir_actor *actor) {
    enqueue(home, actor);
    if (home->blocking) weir__blocking_queued(home->blocking);
    const weir_actor *current = atomic_get(&home->current, RELAXED);
    bool held_up = current && atomic_get(&current->weight, RELAXED) >= WEIGHT_FULL;
    unlock(&home->lock);
    if (home->blocking) {
        weir__event_set(&home->event);
    } else if (home->runtime->kind != WEIR_POOL || (!weir__threads_call(home) && held_up)) {
        weir__notify(home->runtime);
    }
}

/* Queues an actor where it will run best, and unlocks its home. */
static void place(struct worker *waker, struct worker *home, weir_actor *actor) {
    if (unlikely(home->blocking || waker->blocking)) {
        enqueue_from_afar(home, actor);
    } else if (home == waker) {
        enqueue(home, actor);
        unlock(&home->lock);
    } else {
        /* What it will work on is in the waker's cache. */
        actor->schedule = QUEUED;
        actor->parked_on = NULL;
        rehome(actor, waker);
        unlock(&home->lock);
        adopt(waker, actor, actor, 1);
    }
}

void weir__wake(struct worker *waker, weir_actor *actor, const weir_port *port) {
    struct worker *home = weir__lock_home(actor);
    if (actor->schedule == PARKED && (!port || actor->parked_on == port)) {
        place(waker, home, actor);
        return;
    }
    if (actor->schedule == RUNNING) actor->schedule = NOTIFIED;
    unlock(&home->lock);
}

void weir__wake_peer(struct worker *waker, const weir_port *port) {
    weir_port *peer = port->peer;
    if (!link_is_ready(peer)) return;
    const weir_port *awaited = peer->kind & PORT_MEMBER ? weir__member_hint(peer) : peer;
    if (awaited) weir__wake(waker, peer->actor, awaited);
}

void weir__alert(weir_actor *actor) {
    actor_attend(actor, CAREFUL);
    if (atomic_get(&graph_of(actor)->phase, RELAXED) != STARTED) return;
    if (actor->info->blocking) weir__blocking_review(actor);
    weir__wake(this_thread()->worker, actor, NULL);
}

void weir__launch(struct worker *worker, weir_graph *graph) {
    for (weir_actor *actor = graph->first_ready, *next; actor; actor = next) {
        /* It is QUEUED in no queue, so nobody else touches this. */
        next = actor->next_ready;
        place(worker, weir__lock_home(actor), actor);
    }
}

bool weir__steal(struct worker *thief, struct worker *victim, size_t pushed) {
    lock(&victim->lock);
    ptrdiff_t stale = (ptrdiff_t)(pushed - atomic_get(&victim->popped, RELAXED));
    size_t size = MIN((worker_backlog(victim) + 1) / 2, MOST_STOLEN);
    size = stale > 0 ? MIN(size, (size_t)stale) : 0;
    weir_actor *first = victim->first, *last = NULL;
    for (size_t i = 0; i < size; i++) {
        last = victim->first;
        victim->first = last->next_ready;
        rehome(last, thief);
    }
    tally(&victim->popped, size);
    unlock(&victim->lock);
    if (last) adopt(thief, first, last, size);
    return last;
}

void weir__promote(struct worker *worker, size_t behind) {
    lock(&worker->lock);
    weir_actor *before = worker->first;
    while (--behind) before = before->next_ready;
    weir_actor *actor = before->next_ready;
    before->next_ready = actor->next_ready;
    if (worker->last == actor) worker->last = before;
    actor->next_ready = worker->first;
    worker->first = actor;
    unlock(&worker->lock);
}

/* With the lock held: parks the actor on `blocked`, or queues it again. */
static inline void put_down(struct worker *worker, weir_actor *actor, weir_port *blocked) {
    if (likely(blocked && actor->schedule == RUNNING)) {
        actor->schedule = PARKED;
        actor->parked_on = blocked;
    } else {
        enqueue(worker, actor);
    }
}

/* Ends a careful burst, which has woken its own neighbours, and returns the next actor. */
static inline weir_actor *hand_over(struct worker *worker, weir_actor *actor, struct burst burst) {
    weir_graph *graph = graph_of(actor);
    uint64_t hold = actor->info->background ? HOLD : FOREGROUND_HOLD;
    lock(&worker->lock);
    if (burst.ended) {
        actor->schedule = ENDED;
    } else {
        put_down(worker, actor, burst.blocked);
        if (worker->blocking && actor->schedule == PARKED) weir__blocking_parked(worker->blocking);
    }
    weir_actor *next = take_next(worker);
    unlock(&worker->lock);
    /* A blocking actor's hold goes when its thread has been joined. */
    if (burst.ended && !worker->blocking) worker->holds += hold;
    /* When actors end in droves, one operation on the graph does for many. The next, which keeps
     * the graph going anyway, is sure to come by here. */
    if (worker->holds && !(next && graph_of(next) == graph && !next->info->background &&
                           atomic_get(&next->attention, RELAXED) & CAREFUL)) {
        weir__graph_let_go(graph, worker->holds);
        worker->holds = 0;
    }
    return next;
}

static NOINLINE void wake_distant_peers(struct worker *worker, const weir_port *port) {
    unlock(&worker->lock);
    for (; port; port = port->next) weir__wake_peer(worker, port);
    lock(&worker->lock);
}

/* With the lock held: wakes the peer if it is at home here too, and returns whether it is. */
static inline bool wake_neighbour(struct worker *worker, const weir_port *port) {
    weir_port *peer = port->peer;
    weir_actor *neighbour = peer->actor;
    if (unlikely(atomic_get(&neighbour->home, ACQUIRE) != worker || peer->kind & PORT_MEMBER))
        return false;
    if (neighbour->parked_on == peer && likely(link_refresh(peer))) enqueue(worker, neighbour);
    return true;
}

/* hand_over() for a fast burst. */
static inline weir_actor *hand_over_fast(struct worker *worker, weir_actor *actor,
                                         weir_port *blocked) {
    bool all_near = true;
    lock(&worker->lock);
    for (const weir_port *port = actor->ports; port; port = port->next)
        all_near &= wake_neighbour(worker, port);
    if (unlikely(!all_near)) wake_distant_peers(worker, actor->ports);
    put_down(worker, actor, blocked);
    weir_actor *next = take_next(worker);
    unlock(&worker->lock);
    return next;
}

static inline bool needs_care(const weir_actor *actor, const weir_graph *graph) {
    /* Whoever sets either also wakes the actor, so reading a stale value is harmless. */
    return atomic_get(&actor->attention, RELAXED) |
           (atomic_get(&graph->signals, RELAXED) & SIGNALS_FOR_TURNS);
}

static inline bool link_is_open(weir_port *port) {
    return port->window.cursor != port->window.limit || link_refresh(port);
}

/* link_publish() and then link_is_open(), without the trips through memory between them. */
static inline bool link_advance(weir_port *port) {
    weir_window *window = &port->window;
    uint32_t cursor = window->cursor, lap = atomic_get(&port->mark, RELAXED) & LAP;
    /* Release: pairs with the acquire in link_bound(). */
    if (cursor != window->limit) {
        atomic_set(&port->mark, lap | cursor, RELEASE);
        return true;
    }
    if (cursor == window->length) {
        window->cursor = cursor = 0;
        lap ^= LAP;
        port_count(port, 1);
    }
    atomic_set(&port->mark, lap | cursor, RELEASE);
    window->limit = ring_limit(lap, link_bound(port), window->length);
    return cursor != window->limit;
}

/* Runs turns while the actor is ready and the slice lasts, and returns the next actor. */
static inline weir_actor *run_burst(struct worker *worker, weir_actor *actor) {
    const weir_graph *graph = graph_of(actor);
    if (unlikely(needs_care(actor, graph)))
        return hand_over(worker, actor, weir__careful_burst(worker, actor));

    weir_port *blocked = actor->ports;
    while (blocked && likely(link_is_open(blocked))) blocked = blocked->next;
    while (likely(!blocked)) {
        weir_status status = actor->turn(actor, actor->state);
        count_turn(actor, graph);
        if (unlikely(status != WEIR_OK || needs_care(actor, graph)))
            return hand_over(worker, actor, weir__leave_fast_path(worker, actor, status));
        for (weir_port *port = actor->ports; port; port = port->next)
            if (!link_advance(port) && !blocked) blocked = port;
        worker->fuel -= turn_cost(actor);
        if (unlikely(worker->fuel <= 0) && !weir__tick(worker, actor)) break;
    }
    return hand_over_fast(worker, actor, blocked);
}

void weir__worker_run(struct worker *worker) {
    lock(&worker->lock);
    weir_actor *actor = take_next(worker);
    unlock(&worker->lock);
    while (actor) {
        /* Those behind a long turn should not have to wait for the watcher to notice. */
        if (unlikely(atomic_get(&actor->weight, RELAXED) == WEIGHT_HEAVY) && worker_backlog(worker))
            weir__notify(worker->runtime);
        actor = run_burst(worker, actor);
    }
}

static void deliver_mail(struct worker *worker) {
    /* Acquire: pairs with the push. The inbox is a stack, so it is reversed. */
    struct mail *oldest = NULL, *next;
    for (struct mail *mail = atomic_swap(&worker->runtime->inbox, NULL, ACQUIRE); mail;
         mail = next) {
        next = mail->next;
        mail->next = oldest;
        oldest = mail;
    }
    for (struct mail *mail = oldest; mail; mail = next) {
        next = mail->next;
        mail->deliver(mail, worker);
    }
}

void weir__worker_prepare(struct worker *worker) {
    weir_runtime *runtime = worker->runtime;
    if (atomic_get(&runtime->inbox, RELAXED)) deliver_mail(worker);
    weir_time now = weir_runtime_now(runtime);
    if (atomic_get(&runtime->next_alarm, RELAXED) <= now) weir__alarms_fire(runtime, now);
    weir__refuel(worker, now);
}
