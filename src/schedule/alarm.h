/* Calls that are to be made at a time. Each worker has heaps of its own. */
#ifndef WEIR_SCHEDULE_ALARM_H
#define WEIR_SCHEDULE_ALARM_H

#include "os/lock.h"

struct alarms {
    struct lock lock;
    struct alarm *root;
    ATOMIC(weir_time) next; /* the earliest deadline, or WEIR_NEVER */
};

/* One thread at a time sets and unsets it. */
struct alarm {
    ATOMIC(struct alarms *) heap; /* NULL unless it is set */
    weir_time deadline;
    struct alarm *child, *sibling;
    struct alarm *back;                /* the parent, or the sibling before */
    void (*fire)(struct alarm *alarm); /* called with the heap locked */
    struct alarms *last_heap;
};

static inline bool alarm_is_set(const struct alarm *alarm) {
    return atomic_get(&alarm->heap, RELAXED);
}

/* Whether it has yet to fire, and will by `deadline`. For whoever sets it. */
static inline bool alarm_comes_by(const struct alarm *alarm, weir_time deadline) {
    return alarm_is_set(alarm) && alarm->deadline <= deadline;
}

static inline weir_time alarms_next(const struct alarms *heap) {
    return atomic_get(&heap->next, RELAXED);
}

/* Sets an alarm, in place of what it was set to. */
void weir__alarm_set(struct alarm *alarm, struct alarms *heap, weir_time deadline);

/* Afterwards it is not firing either, and so may go. */
void weir__alarm_unset(struct alarm *alarm);

/* When it will fire, or WEIR_NEVER. From any thread. */
weir_time weir__alarm_deadline(const struct alarm *alarm);

/* Fires some or all of those that are due at `now`. */
void weir__alarms_fire(struct alarms *heap, weir_time now);

#endif
