/* How a listener's stop reaches the ports of its connections. */
#ifndef WEIR_IO_GRACE_H
#define WEIR_IO_GRACE_H

#include <pthread.h>
#include <stdatomic.h>
#include <weir/port.h>

/* A port that is woken when the grace time begins. */
typedef struct grace_waiter {
    weir_port *port; /* NULL: it has not joined */
    struct grace_waiter *next, **place;
} grace_waiter;

/* It belongs to the listener's graph, which outlasts the actors of every connection. */
typedef struct grace {
    atomic_bool begun;
    weir_time end; /* once it has begun. May be WEIR_NEVER */
    pthread_mutex_t lock;
    grace_waiter *waiters;
} grace;

/* Begins a grace time of `length`, and wakes the waiters. At most once. */
void weir__grace_begin(grace *self, weir_time length);

/* When the grace time ends, or WEIR_NEVER if it has not begun. */
static inline weir_time grace_end(const grace *self) {
    return atomic_load(&self->begun) ? self->end : WEIR_NEVER;
}

/* Adds a waiter for `port`, unless that is NULL. */
void weir__grace_join(grace *self, grace_waiter *waiter, weir_port *port);

/* Removes it, if it has joined. For the port's `detach`. */
void weir__grace_leave(grace *self, grace_waiter *waiter);

#endif
