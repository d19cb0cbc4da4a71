/* If every graph ran as soon as it was started, a tree of them would grow level by level, and be
 * alive all at once. So a worker makes the start of a nested graph only while it has few ready
 * tasks, and the deepest first; those of one depth keep their order. Only the branches beside one
 * path of the tree then wait. A thief takes the oldest, which is likely to bring the most work.
 *
 * However busy the worker is, it makes one start in each LONGEST_PAUSE, and the oldest in each
 * AGEING_PERIOD. Those rates are fixed, for one that rose with the load would feed on itself. */
#include "schedule/starts.h"

#define LONGEST_PAUSE (50 * WEIR_US)
#define AGEING_PERIOD (10 * WEIR_MS)
#define STEAL_AGE (20 * WEIR_US)
enum { FEW_TASKS = 8 };

/* With the worker's lock held, as for the next three. `deeper` is NULL at the top of the list. */
static void set_next_level(struct worker *worker, struct start *deeper, struct start *level) {
    if (deeper) {
        deeper->shallower = level;
    } else {
        atomic_set(&worker->starts, level, RELAXED);
    }
}

static void insert(struct worker *worker, struct start *start) {
    struct start *deeper = NULL, *level = atomic_get(&worker->starts, RELAXED);
    for (; level && level->depth > start->depth; level = level->shallower) deeper = level;
    start->next = NULL;
    if (level && level->depth == start->depth) {
        level->last = level->last->next = start;
        return;
    }
    start->last = start;
    start->shallower = level;
    set_next_level(worker, deeper, start);
}

/* Takes the first of the level after `deeper`, or returns NULL if there is none. */
static struct start *take_after(struct worker *worker, struct start *deeper) {
    struct start *start = deeper ? deeper->shallower : atomic_get(&worker->starts, RELAXED);
    if (!start) return NULL;
    if (start->next) {
        start->next->last = start->last;
        start->next->shallower = start->shallower;
    }
    set_next_level(worker, deeper, start->next ? start->next : start->shallower);
    return start;
}

/* Takes the oldest, if that has waited since `before`. */
static struct start *take_oldest(struct worker *worker, weir_time before) {
    struct start *oldest = atomic_get(&worker->starts, RELAXED), *deeper = NULL;
    for (struct start *level = oldest; level && level->shallower; level = level->shallower)
        if (level->shallower->since <= oldest->since) oldest = (deeper = level)->shallower;
    return oldest && oldest->since <= before ? take_after(worker, deeper) : NULL;
}

static void add(struct worker *worker, struct start *start) {
    lock(&worker->lock);
    insert(worker, start);
    unlock(&worker->lock);
}

void weir__starts_add(struct worker *worker, struct start *start) {
    start->since = atomic_get(&worker->ticked_at, RELAXED);
    add(worker, start);
    worker->fuel = 0;
}

void weir__starts_make(struct worker *worker, weir_time now) {
    while (has_starts(worker) &&
           (worker_backlog(worker) < FEW_TASKS || now - worker->started_at >= LONGEST_PAUSE)) {
        bool ages = now - worker->aged_at >= AGEING_PERIOD;
        lock(&worker->lock);
        struct start *start = ages ? take_oldest(worker, WEIR_NEVER) : take_after(worker, NULL);
        unlock(&worker->lock);
        worker->started_at = now;
        if (ages) worker->aged_at = now;
        if (start) start->mail->deliver(start->mail, worker);
        /* A graph with nothing to run ends here, and its done callback may start the next. */
        if (!worker_backlog(worker)) break;
    }
}

void weir__starts_steal(struct worker *worker, struct worker *victim, bool is_stuck,
                        weir_time now) {
    for (bool more = true; more && has_starts(victim); more = is_stuck) {
        lock(&victim->lock);
        struct start *start =
            is_stuck ? take_after(victim, NULL) : take_oldest(victim, now - STEAL_AGE);
        unlock(&victim->lock);
        if (!start) return;
        add(worker, start);
        worker->adopted++;
    }
}
