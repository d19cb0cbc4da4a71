/* The list of waiters. */
#include "core/core.h"

enum { LOCKED = 1, AGAIN = 2 };

static bool try_lock(struct waitlist *list) {
    unsigned free = 0;
    /* Acquire: pairs with the release in serve_and_unlock(). */
    return atomic_cas(&list->lock, &free, LOCKED, ACQUIRE);
}

static void lock_list(struct waitlist *list) {
    for (unsigned passes = 0; !try_lock(list);) weir__relax(&passes);
}

static void serve_and_unlock(struct waitlist *list) {
    for (;;) {
        if (list->first) list->serve(list);
        unsigned locked = LOCKED;
        if (atomic_cas(&list->lock, &locked, 0, RELEASE)) return;
        /* Acquire: pairs with the release in weir__waitlist_kick(), to see what it was for. */
        atomic_swap(&list->lock, LOCKED, ACQUIRE);
    }
}

void weir__waitlist_kick(struct waitlist *list) {
    if (try_lock(list) || !(atomic_or(&list->lock, LOCKED | AGAIN, ACQ_REL) & LOCKED))
        serve_and_unlock(list);
}

static void unlist(struct waitlist *list, struct waiter *waiter, weir_status status) {
    *(waiter->previous ? &waiter->previous->next : &list->first) = waiter->next;
    *(waiter->next ? &waiter->next->previous : &list->last) = waiter->previous;
    if (!list->first) atomic_set(&list->wanted, false, RELAXED);
    /* Release: pairs with the acquire in waiter_status(). */
    atomic_set(&waiter->status, status, RELEASE);
}

void weir__waitlist_serve(struct waitlist *list, struct waiter *waiter, weir_status status) {
    weir_port *port = waiter->port;
    struct event *event = waiter->event;
    unlist(list, waiter, status);
    if (port) {
        weir_port_wake(port);
    } else {
        weir__event_set(event);
    }
}

void weir__waitlist_add(struct waitlist *list, struct waiter *waiter) {
    lock_list(list);
    atomic_set(&waiter->status, WEIR_EAGAIN, RELAXED);
    waiter->next = NULL;
    waiter->previous = list->last;
    *(list->last ? &list->last->next : &list->first) = waiter;
    list->last = waiter;
    /* Seq_cst: pairs with the load in waitlist_wanted(). */
    if (!waiter->previous) atomic_set(&list->wanted, true, SEQ_CST);
    serve_and_unlock(list);
}

weir_status weir__waitlist_remove(struct waitlist *list, struct waiter *waiter) {
    lock_list(list);
    if (waiter_status(waiter) == WEIR_EAGAIN) unlist(list, waiter, WEIR_ETIMEOUT);
    serve_and_unlock(list);
    return waiter_status(waiter);
}

static bool interrupted(void) {
    const weir_actor *actor = current_actor();
    /* A finish is past interrupting: it may well need to wait, to clean up. */
    return actor && !(actor->flags & ACTOR_ENDING) && weir__actor_verdict(actor) != WEIR_OK;
}

static weir_status wait_in_line(struct waitlist *list, size_t count, const void *item,
                                weir_time deadline, struct spin *spin) {
    /* A blocking actor sleeps on its worker's event, which is how an interrupt reaches it. */
    struct worker *worker = this_thread()->worker;
    struct event own;
    struct waiter waiter = {.event = worker ? &worker->event : &own, .count = count, .item = item};
    struct spin fresh = spin_begin();
    if (!spin) spin = &fresh;
    weir__event_init(&own);
    weir__waitlist_add(list, &waiter);
    if (list->before_sleep && waiter_status(&waiter) == WEIR_EAGAIN) list->before_sleep(list);

    bool woken = false;
    while (!woken && waiter_status(&waiter) == WEIR_EAGAIN && !interrupted() &&
           (deadline == WEIR_NEVER || weir__clock() < deadline))
        woken = spin_wait(spin, waiter.event, deadline) && !worker;

    /* Setting the event is the last that a server does with a waiter. */
    weir_status status = woken ? waiter_status(&waiter) : weir__waitlist_remove(list, &waiter);
    weir__event_destroy(&own);
    spin_end(spin);
    if (status == WEIR_ETIMEOUT && interrupted()) return weir_fail(WEIR_CANCELLED, "interrupted");
    return status;
}

weir_status weir__waitlist_wait(struct waitlist *list, size_t count, weir_time deadline,
                                struct spin *spin) {
    return wait_in_line(list, count, NULL, deadline, spin);
}

weir_status weir__waitlist_offer(struct waitlist *list, const void *item, bool insists,
                                 weir_time deadline) {
    return wait_in_line(list, insists, item, deadline, NULL);
}

weir_status weir__may_wait(const char *call) {
    const struct worker *worker = this_thread()->worker;
    if (likely(!worker || worker->blocking)) return WEIR_OK;
    weir_error error;
    weir_error_capture(&error, weir_fail(WEIR_EMISUSE,
                                         "%s would block a worker; wait with a port, or make the "
                                         "actor blocking",
                                         call));
    return weir_fail_with(&error);
}
