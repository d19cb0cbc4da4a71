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
    weir_poll_event event;
    half_wait wait;
    bool ended; /* under the socket's lock */
    bool clean; /* how it ended */
    grace_waiter waiter;

    weir_time resume, backoff; /* the end of the pause, or 0, and its length */
    uint64_t progress;         /* the last reading of a number that changes as it gets on */
    weir_time since;           /* when that changed or this wait began, or WEIR_NEVER */
    weir_time checked, alarm;  /* when the limits were last looked at, and the port will be woken */
} half;

/* Adds the actor. NULL after a construction error, or on making one. */
weir_actor *weir__half_new(weir_socket *socket, weir_poll_event event, weir_turn_fn *turn);

/* Adds the port, after the actor's input or output. */
void weir__half_add_port(half *self);

/* Puts off the next turn, for longer each time until `backoff` is set to 0. */
void weir__half_pause(half *self);

/* Takes a reading of `progress`, and returns for how long it has been the same. */
weir_time weir__half_stalled_for(half *self, uint64_t progress);

/* Whether calls can be made. If a full backlog still holds up the connection, it pauses. */
bool weir__half_can_call(half *self);

/* Concludes a call that was made under the socket's lock, which this releases. Returns WEIR_OK,
 * WEIR_EAGAIN or a failure. One that moved less than `most` has found that the next would wait. */
weir_status weir__half_conclude(half *self, ssize_t result, size_t most);

/* Fails with the socket's error. */
weir_status weir__half_fail(const half *self);

#endif
