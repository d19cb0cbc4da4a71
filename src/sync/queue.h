/* The inside of the queue: a ring with one writer and one reader, and a lock for each of them.
 *
 * The first thread to use an end owns it, and then needs no locked instruction. The price is paid
 * by whoever has to be sure of what it has done: a second thread, which takes the end away for
 * good, and a sleeper at the other end. Both use the heavy fence. */
#ifndef WEIR_SYNC_QUEUE_H
#define WEIR_SYNC_QUEUE_H

#include "core/core.h"

#include <weir/queue.h>

struct end {
    _Alignas(CACHE_LINE) ATOMIC(uint32_t) mark; /* see ring.h */

    _Alignas(CACHE_LINE) struct queue *queue;
    struct end *other;
    unsigned char *items;
    uint32_t length, size;
    uint32_t flip;              /* turns the other end's mark into this one's bound */
    uint32_t at, bound;         /* the mark, and the bound as last seen, for whoever has entered */
    ATOMIC(const void *) owner; /* NULL, a thread, or while it is or has been taken away, not one */
    ATOMIC(bool) busy;          /* the owner has entered */
    ATOMIC(bool) held;          /* somebody else has */
    /* For the senders: NULL while they may send. Then the one graph that still may, or the queue.
     */
    ATOMIC(const void *) sealed_for;

    _Alignas(CACHE_LINE) struct waitlist waiters;
    ATOMIC(size_t) handles;
    struct queue_port *ports; /* under the queue's mutex */
};

/* An item that one of several receiving actors holds for a turn, or has given back. */
struct parcel {
    struct parcel *next;
    unsigned char *item;
};

struct queue {
    struct end send, receive;
    ATOMIC(unsigned) ending;          /* an END_ value, set behind the last item */
    ATOMIC(struct parcel *) returned; /* these three change only inside the receiving end */
    struct parcel *spare;
    ATOMIC(size_t) full_parcels;
    ATOMIC(size_t) references; /* one for each end that has handles, and one for each port */

    struct mutex mutex; /* for the ends' ports, for ending it, and for the next three */
    size_t parcels, receiving_ports, stopping_ports;
    bool stopped, has_heavy_fence;
    weir_error error;
    weir_type type;
    weir_allocator allocator;
    size_t bytes;
    const char *name;
};

/* An input, an output or a call port on one end. */
struct queue_port {
    struct custom custom;
    struct end *end;
    struct queue_port *next, **back; /* of the end's, once its graph has started */
    struct waiter waiter;
    size_t moved;          /* bytes, since it last had to wait */
    weir_time polls_until; /* 0 unless it is polling */
    bool won;              /* it has moved items since it was last in line; its waiter's `count` */

    /* An output puts into a stage of its own, which is sent after the turn. */
    uint32_t staged, flushed;
    /* An input that is the only receiver works in the ring itself, from this offset. */
    uint32_t opened_at;
    bool in_ring, stopping;
    struct parcel *parcel;
};

static inline struct end *end_of_sender(const weir_sender *sender) { return (struct end *)sender; }

static inline struct end *end_of_receiver(const weir_receiver *receiver) {
    return (struct end *)receiver;
}

static inline uint32_t end_bound(const struct end *end) {
    /* Seq_cst: pairs with the store in weir__end_publish(): see waitlist.h. */
    return atomic_get(&end->other->mark, SEQ_CST) ^ end->flip;
}

/* Whether there is an item or room, as far as one can tell without entering. */
static inline bool end_is_ready(const struct end *end) {
    return atomic_get(&end->mark, RELAXED) != end_bound(end) ||
           (!end->flip && atomic_get(&end->queue->returned, SEQ_CST));
}

/* The END_ value, once no item is left and none can come back. Otherwise 0. */
static inline unsigned queue_ending(const struct queue *queue) {
    unsigned ending = atomic_get(&queue->ending, SEQ_CST);
    /* In this order: an item is counted in its parcel before it is seen to have left the ring. */
    bool drained = ending &&
                   atomic_get(&queue->receive.mark, SEQ_CST) == end_bound(&queue->receive) &&
                   !atomic_get(&queue->full_parcels, SEQ_CST);
    return drained ? ending : 0;
}

/* Whether `graph`, or any thread if that is NULL, may no longer send. */
static inline bool queue_refuses(const struct queue *queue, const weir_graph *graph) {
    const void *sealed_for = atomic_get(&queue->send.sealed_for, SEQ_CST);
    return sealed_for && sealed_for != graph;
}

/* ---- end.c ---- */

/* Gets this thread the sole use of the end, and returns whether it is the owner. */
bool weir__end_enter(struct end *end, bool may_own);
void weir__end_leave(struct end *end, bool owner);
/* Shows the other end that this one has moved to `at`. Its waiters are still to be told. */
void weir__end_publish(struct end *end, bool owner);
/* Whether a thread uses the end without fences. */
bool weir__end_is_owned(const struct end *end);
/* Returns when whoever had entered the end has left, without keeping anybody out. */
void weir__end_quiesce(struct end *end);
/* The `before_sleep` of an end's waiters. */
void weir__end_before_sleep(struct waitlist *waiters);
/* Sends as many of `count` items as there is room for, and returns how many. `graph` is that of the
 * port which sends, or NULL. */
size_t weir__end_write(struct end *end, const void *items, size_t count, const weir_graph *graph);
/* Receives up to `count` items likewise. */
size_t weir__end_read(struct end *end, void *items, size_t count);
/* Receives one item into a parcel, or returns NULL. */
struct parcel *weir__end_borrow(struct end *end);
void weir__end_add_parcel(struct end *end, struct parcel *parcel);
/* Takes a parcel back, with or without its item. */
void weir__end_return(struct end *end, struct parcel *parcel, bool full);

/* ---- queue.c ---- */

void weir__queue_release(void *context);
size_t weir__parcel_size(const struct queue *queue);
/* With the mutex held: refuses all senders but the ports of `graph`, which may be NULL. */
void weir__queue_seal(struct queue *queue, const weir_graph *graph);
/* With the mutex held, and no more to be sent: ends the queue unless it has ended. */
void weir__queue_end(struct queue *queue, unsigned ending);

/* ---- queue_port.c ---- */

/* With the mutex held: tells the ports of an end that the queue has been sealed or has ended. */
void weir__queue_tell_ports(struct end *end);

/* The `start` of a port: it joins its end's, so a stopping graph waits for what it may send. */
void weir__queue_port_start(struct custom *custom);
/* Has the port woken when its end may be ready or over. */
void weir__queue_port_watch(struct queue_port *port);
/* Undoes both for a port that sends. Unless it leaves `cleanly`, it goes on to fail the queue. */
void weir__queue_port_leave(struct queue_port *port, bool cleanly);

#endif
