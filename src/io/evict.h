/* How a listener that is full makes room: it ends the connections that have stalled for longest.
 *
 * A peer that sends a byte now and then must count as stalled too. So bytes that move pay for time,
 * at a price that rises with the memory that the connection holds, and a peer has stalled for as
 * long as it is in arrears. Time in which the connection's own actors were at work is forgiven when
 * it comes to be looked at. Nothing is looked at while the listener has room. */
#ifndef WEIR_IO_EVICT_H
#define WEIR_IO_EVICT_H

#include "budget.h"
#include "grace.h"

#include <weir/socket.h>

/* It belongs to the listener's graph, which outlasts every connection. */
typedef struct evictor {
    weir_time patience, stop_patience; /* either may be WEIR_NEVER */
    const weir_allocator *allocator;
    budget *budget;
    grace *grace;
    grace_waiter waiter;
    weir_port *grace_over;
    weir_time memory_due, stop_due; /* when its actor may next look for each reason */

    pthread_mutex_t lock; /* for what follows, and for the links between evictees */
    weir_socket *first;
    size_t count;
} evictor;

/* A socket's part. */
typedef struct evictee {
    evictor *evictor; /* NULL: no listener accepted it */
    weir_socket *next, **place;
    bool ended;
    _Atomic weir_time paid_until;
    int64_t taken; /* by the peer, when that was last looked at. Under the socket's lock */
    atomic_bool evicted;
} evictee;

/* Adds the actors that end connections for the budget's sake and after a stop. The members above
 * `waiter` and the lock must have been set up. */
void weir__evictor_start(evictor *self, weir_graph *graph);

/* Evicts up to `count` connections for the sake of clients that wait, and returns how many. `*due`
 * is when it is worth looking again. */
size_t weir__evict_for_clients(evictor *self, size_t count, weir_time *due);

/* For a socket whose graph has been started, and for one whose graph has ended, in either order. */
void weir__evictee_join(weir_socket *socket);
void weir__evictee_leave(weir_socket *socket);

/* Notes that so many bytes have moved. Under the socket's lock. */
void weir__evictee_credit(weir_socket *socket, size_t size);

#endif
