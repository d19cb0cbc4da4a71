/* A thread's wait in a waitlist: what a port is to an actor. */
#ifndef WEIR_PORT_WAIT_H
#define WEIR_PORT_WAIT_H

#include "graph/actor.h"

/* The caller fills in the first five, and the waiter's `count` and `ahead`. */
struct thread_wait {
    struct waitlist *list;
    const void *subject; /* the shared object, and how snapshots show it */
    void (*describe)(const void *subject, weir_port_snapshot *view);
    weir_port_role role;
    void (*before_sleep)(struct waitlist *list); /* may be NULL */
    struct waiter waiter;
    struct wakeup wakeup;
    struct event event;
};

/* Returns what the thread was served, WEIR_ETIMEOUT, or WEIR_CANCELLED in a blocking actor that is
 * interrupted. It spins first if `spins`. */
weir_status weir__wait(struct thread_wait *wait, weir_time deadline, bool spins);

/* Ends a wait with WEIR_CANCELLED, unless it has been served. From another thread. */
void weir__wait_interrupt(struct thread_wait *wait);

/* WEIR_OK if this thread may wait until `deadline`, as any may until 0. If not, or if that is a
 * duration, WEIR_EMISUSE and a last error that names `call`. */
weir_status weir__may_wait(weir_time deadline, const char *call);

#endif
