/* Alarms are kept in a pairing heap, which needs no memory of its own: setting is O(1), and
 * unsetting O(log n) amortised. */
#include "schedule/alarm.h"

/* Joins two heaps, whose roots' `sibling` and `back` it does not read. */
static struct alarm *meld(struct alarm *a, struct alarm *b) {
    if (!a || !b) return a ? a : b;
    struct alarm *root = b->deadline < a->deadline ? b : a, *child = root == a ? b : a;
    child->sibling = root->child;
    child->back = root;
    if (root->child) root->child->back = child;
    root->child = child;
    return root;
}

/* Joins a list of siblings: in pairs from the front, and then all from the back. */
static struct alarm *meld_siblings(struct alarm *first) {
    struct alarm *pairs = NULL, *root = NULL;
    while (first) {
        struct alarm *second = first->sibling, *rest = second ? second->sibling : NULL;
        struct alarm *pair = meld(first, second);
        pair->sibling = pairs;
        pairs = pair;
        first = rest;
    }
    for (struct alarm *next; pairs; pairs = next) {
        next = pairs->sibling;
        root = meld(root, pairs);
    }
    return root;
}

static void set_root(struct alarms *heap, struct alarm *root) {
    heap->root = root;
    atomic_set(&heap->next, root ? root->deadline : WEIR_NEVER, RELAXED);
}

static void take_out(struct alarms *heap, struct alarm *alarm) {
    struct alarm *back = alarm->back, *rest = heap->root == alarm ? NULL : heap->root;
    if (rest) {
        *(back->child == alarm ? &back->child : &back->sibling) = alarm->sibling;
        if (alarm->sibling) alarm->sibling->back = back;
    }
    set_root(heap, meld(rest, meld_siblings(alarm->child)));
    atomic_set(&alarm->heap, NULL, RELAXED);
}

void weir__alarm_unset(struct alarm *alarm) {
    struct alarms *heap = alarm->last_heap;
    if (!heap) return;
    lock(&heap->lock);
    if (alarm_is_set(alarm)) take_out(heap, alarm);
    unlock(&heap->lock);
    alarm->last_heap = NULL;
}

void weir__alarm_set(struct alarm *alarm, struct alarms *heap, weir_time deadline) {
    if (alarm->last_heap != heap) weir__alarm_unset(alarm);
    alarm->last_heap = heap;
    lock(&heap->lock);
    if (alarm_is_set(alarm)) take_out(heap, alarm);
    alarm->deadline = MAX(deadline, 0);
    alarm->child = alarm->sibling = NULL;
    atomic_set(&alarm->heap, heap, RELAXED);
    set_root(heap, meld(heap->root, alarm));
    unlock(&heap->lock);
}

weir_time weir__alarm_deadline(const struct alarm *alarm) {
    struct alarms *heap = atomic_get(&alarm->heap, RELAXED);
    if (!heap) return WEIR_NEVER;
    lock(&heap->lock);
    weir_time deadline = atomic_get(&alarm->heap, RELAXED) == heap ? alarm->deadline : WEIR_NEVER;
    unlock(&heap->lock);
    return deadline;
}

void weir__alarms_fire(struct alarms *heap, weir_time now) {
    enum { MOST_AT_ONCE = 256 };
    if (alarms_next(heap) > now) return;
    lock(&heap->lock);
    for (int i = 0; i < MOST_AT_ONCE && heap->root && heap->root->deadline <= now; i++) {
        struct alarm *alarm = heap->root;
        take_out(heap, alarm);
        alarm->fire(alarm);
    }
    unlock(&heap->lock);
}
