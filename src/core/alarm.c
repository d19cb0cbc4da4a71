/* Ports that are to be woken at a time. The runtime keeps them in a pairing heap, which needs no
 * memory of its own: setting is O(1), and removing O(log n) amortised. */
#include "core/core.h"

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

static void set_root(weir_runtime *runtime, struct alarm *root) {
    runtime->alarms = root;
    if (root) root->back = root;
    weir_time next = root ? root->deadline : WEIR_NEVER;
    /* Every worker reads this line, so it is left alone unless the answer changes. */
    if (atomic_get(&runtime->next_alarm, RELAXED) != next)
        atomic_set(&runtime->next_alarm, next, RELAXED);
}

static void unset(weir_runtime *runtime, struct alarm *alarm) {
    struct alarm *back = alarm->back, *rest = back == alarm ? NULL : runtime->alarms;
    if (rest) {
        *(back->child == alarm ? &back->child : &back->sibling) = alarm->sibling;
        if (alarm->sibling) alarm->sibling->back = back;
    }
    set_root(runtime, meld(rest, meld_siblings(alarm->child)));
    *alarm = (struct alarm){0};
}

void weir_port_wake_at(weir_port *port, weir_time deadline) {
    if (!port || port_is_link(port)) return;
    struct custom *custom = port->custom;
    bool set = deadline != WEIR_NEVER && !port_has(port, PORT_CLOSED);
    if (!set && !custom->alarmed) return;
    custom->alarmed = set;

    weir_runtime *runtime = graph_of(port->actor)->runtime;
    lock(&runtime->alarm_lock);
    if (custom->alarm.back) unset(runtime, &custom->alarm);
    if (set) {
        custom->alarm.deadline = MAX(deadline, 0);
        set_root(runtime, meld(runtime->alarms, &custom->alarm));
    }
    bool earliest = runtime->alarms == &custom->alarm;
    unlock(&runtime->alarm_lock);
    /* A worker sees to the alarms before it rests; a blocking actor has to get one to. */
    if (earliest && port->actor->info->blocking) weir__graph_signal(graph_of(port->actor), 0);
}

void weir__alarms_fire(weir_runtime *runtime, weir_time now) {
    /* The wakes are made under the lock, so that a port which has unset its alarm may go. */
    enum { MOST_AT_ONCE = 256 };
    lock(&runtime->alarm_lock);
    for (int i = 0; i < MOST_AT_ONCE && runtime->alarms && runtime->alarms->deadline <= now; i++) {
        struct custom *custom = container_of(runtime->alarms, struct custom, alarm);
        unset(runtime, &custom->alarm);
        weir_port_wake(custom->port);
    }
    unlock(&runtime->alarm_lock);
}
