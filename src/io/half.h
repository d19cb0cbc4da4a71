/* The reader or the writer of a socket: its actor, and the port at which that waits for the peer.
 *
 * The port is ready when the descriptor is, unless the last turn has asked for a pause because no
 * event will tell it what it waits for. While it is not ready, it enforces the time limits. */
#ifndef WEIR_IO_HALF_H
#define WEIR_IO_HALF_H

#include "grace.h"

#include <sys/types.h>
#include <weir/socket.h>

/* How long a writer that is being wound up waits for a peer that takes nothing. */
#define WRITE_PATIENCE WEIR_SECOND

/* What the next turn waits for, besides a pause. */
typedef enum half_wait { WAIT_FOR_PEER, WAIT_FOR_NOTHING } half_wait;

typedef struct half {
    weir_socket *socket; /* NULL: it has not been added */
    weir_actor *actor;
    weir_port *port;
    weir_poll_event event;
    _Atomic half_wait wait;
    bool ended; /* under the socket's lock */
    bool clean; /* how it ended */
    grace_waiter waiter;

    weir_time resume, backoff; /* the end of the pause, or 0, and its length */
    weir_time recount;         /* when a turn is due even if the peer is not ready, or 0 */
    uint64_t progress;         /* the last reading of a number that changes as it gets on */
    weir_time since;           /* when that changed or this wait began, or WEIR_NEVER */
    weir_time checked, alarm;  /* when the limits were last looked at, and the port will be woken */
} half;

static inline weir_time earlier(weir_time a, weir_time b) { return a < b ? a : b; }

/* The pause that follows one of `length`, which is 0 for none, when no event can be waited for. */
static inline weir_time longer_pause(weir_time length) {
    return length ? earlier(2 * length, 128 * WEIR_MS) : WEIR_MS;
}

/* Whether it has been added and has not ended. Under the socket's lock. */
static inline bool half_is_at_work(const half *self) { return self->socket && !self->ended; }

/* Relaxed: to other threads it is only a hint. */
static inline void half_set_wait(half *self, half_wait wait) {
    atomic_store_explicit(&self->wait, wait, memory_order_relaxed);
}

/* Adds the actor. NULL after a construction error, or on making one. */
weir_actor *weir__half_new(weir_socket *socket, weir_poll_event event, weir_turn_fn *turn);

/* Adds the port, after the actor's input or output, of a kind with the two callbacks below. */
void weir__half_add_port(half *self, const weir_port_kind *kind);
weir_status weir__half_ready(weir_port *port, void *state);
void weir__half_detach(weir_port *port, void *state);

/* Puts off the next turn, for longer each time until `backoff` is set to 0. */
void weir__half_pause(half *self);

/* Takes a reading of `progress`, and returns for how long it has been the same. */
weir_time weir__half_stalled_for(half *self, uint64_t progress);

/* Whether the socket is open. If not, the next turn waits for that. */
bool weir__half_can_call(half *self);

/* Takes the socket's lock for a call. */
void weir__half_begin_call(half *self);

/* Releases it, and has the next turn wait if the call came to WEIR_EAGAIN. Returns `status`. */
weir_status weir__half_end_call(half *self, weir_status status);

#endif
