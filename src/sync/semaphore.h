/* The inside of the semaphore, for what is built on it. */
#ifndef WEIR_SYNC_SEMAPHORE_H
#define WEIR_SYNC_SEMAPHORE_H

#include "port/wake.h"

#include <weir/semaphore.h>

struct weir_semaphore {
    ATOMIC(size_t) permits;
    ATOMIC(bool) closed;
    struct waitlist waiters;
    ATOMIC(weir_time) released_at;
    ATOMIC(const void *) releaser; /* NULL, the one graph that has released, or else itself */
    ATOMIC(size_t) handles;
    size_t limit;
    uint64_t rank; /* its place in the order of making, which is that of claims */
    void *owner;   /* what it is part of, if anything */
    weir_allocator allocator;
    char name[];
};

struct permit {
    struct custom custom;
    weir_semaphore *semaphore;
    size_t count;
    struct port_waiter place; /* whose count is that of the present claim */
    enum { PERMIT_IDLE, PERMIT_WAITING, PERMIT_HELD, PERMIT_TAKEN } state;
    weir_time gives_up_at; /* on this wait, if that holds up an error or a stop, or 0 */
};

/* The state of a permit port. NULL, after failing the actor, for any other. */
struct permit *weir__permit_of(weir_port *port, const char *call);

/* weir_permit_take(), returning whether the port held its permits. */
bool weir__permit_take(struct permit *permit, const char *call);

#endif
