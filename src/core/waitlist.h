/* The threads and ports that wait on a shared object, in the order in which they came.
 *
 * The object keeps its state in atomics, and supplies `serve`, which looks at that state and lets
 * waiters go. Whoever changes the state does so with a seq_cst operation and then calls
 * waitlist_changed(); `serve` reads it with seq_cst. That never waits: if the list is locked, the
 * holder serves once more on the caller's behalf. So a real-time thread can do it. */
#ifndef WEIR_CORE_WAITLIST_H
#define WEIR_CORE_WAITLIST_H

#include "os/spin.h"

#include <weir/actor.h>

struct waiter {
    struct waiter *next, *previous;
    weir_port *port;     /* what to wake: a port, */
    struct event *event; /* or else a thread */
    size_t count;        /* for `serve`, */
    const void *item;    /* as is this */
    ATOMIC(int) status;  /* WEIR_EAGAIN while it is listed, and then what it was served */
};

struct waitlist {
    ATOMIC(unsigned) lock;
    ATOMIC(bool) wanted; /* somebody is listed */
    struct waiter *first, *last;
    /* Called with the list locked, after every change to it or to the state. */
    void (*serve)(struct waitlist *list);
    /* If set, called by a thread that has listed itself, before it sleeps. */
    void (*before_sleep)(struct waitlist *list);
};

/* Has `serve` called, now or by the holder of the lock. */
void weir__waitlist_kick(struct waitlist *list);

static inline bool waitlist_wanted(const struct waitlist *list) {
    /* Seq_cst: pairs with the store in weir__waitlist_add(), so that either this sees the waiter or
     * its `serve` sees the change. */
    return atomic_get(&list->wanted, SEQ_CST);
}

static inline void waitlist_changed(struct waitlist *list) {
    if (unlikely(waitlist_wanted(list))) weir__waitlist_kick(list);
}

/* For `serve`: unlists a waiter and wakes it with `status`. The waiter may be gone afterwards. */
void weir__waitlist_serve(struct waitlist *list, struct waiter *waiter, weir_status status);

/* Lists a waiter that is not listed, with its `port` and `count` set. It may be served at once. */
void weir__waitlist_add(struct waitlist *list, struct waiter *waiter);

/* Unlists a waiter if it is listed, and returns what it was served, or else WEIR_ETIMEOUT.
 * Afterwards nobody is still waking it, so a port calls this before it goes. */
weir_status weir__waitlist_remove(struct waitlist *list, struct waiter *waiter);

/* WEIR_EAGAIN while the waiter is listed, and then what it was served. */
static inline weir_status waiter_status(struct waiter *waiter) {
    /* Acquire: pairs with the release in weir__waitlist_serve(). */
    return (weir_status)atomic_get(&waiter->status, ACQUIRE);
}

/* Waits on this thread, and returns what it was served, WEIR_ETIMEOUT, or WEIR_CANCELLED in a
 * blocking actor that is interrupted. `spin` is the wait so far, or NULL. */
weir_status weir__waitlist_wait(struct waitlist *list, size_t count, weir_time deadline,
                                struct spin *spin);

/* The same for a waiter that has an `item`, and whose `count` is `insists`. */
weir_status weir__waitlist_offer(struct waitlist *list, const void *item, bool insists,
                                 weir_time deadline);

/* WEIR_OK if this thread may wait. If not, WEIR_EMISUSE and a last error that names `call`. */
weir_status weir__may_wait(const char *call);

#endif
