/* For those who add a kind of port. */
#ifndef WEIR_PORT_H
#define WEIR_PORT_H

#include <weir/actor.h>

WEIR_BEGIN

/* A kind of port. It must outlive the graph. Its callbacks never run beside each other or beside a
 * turn of their actor, and must not block. */
typedef struct weir_port_kind {
    const char *name;
    /* Asked before a turn, any number of times, so it must consume nothing. Returns WEIR_OK if the
     * port is ready, WEIR_EAGAIN if not, or an error that fails the actor. After WEIR_EAGAIN,
     * whoever makes it ready calls weir_port_wake().
     *
     * NULL makes the port a flag, which any wake raises and the turn that it admits lowers. Several
     * wakes may share a turn, but a turn begins after each. */
    weir_status (*ready)(weir_port *port, void *state);
    /* Called once when the actor ends, before its finish. `port` is NULL if the port could not be
     * made. May be NULL, as may the rest. */
    void (*detach)(weir_port *port, void *state);
    /* Takes what others compete for. It is asked only when all the actor's ports are ready and its
     * permits are held, and answers as `ready` does. It may be asked again while it waits. */
    weir_status (*claim)(weir_port *port, void *state);
    /* Ends a claim, or the wait for one: after the turn, which may have used it up, or because no
     * turn follows after all. */
    void (*give_back)(weir_port *port, void *state);
    /* Whether anything outside the graph could still make the port ready. If not, a wait for it can
     * be part of a deadlock. Wake the port when the answer turns to no. NULL: always. */
    bool (*can_help)(weir_port *port, void *state);
    WEIR_RESERVED;
} weir_port_kind;

/* Adds a port of `kind`. Before the start. After a construction error, or on making one, it calls
 * `detach` and returns NULL. */
WEIR_API weir_port *weir_port_new(weir_actor *actor, const weir_port_kind *kind, void *state);

/* The `state` of a port of `kind`, or NULL if it is of another kind. From any thread. */
WEIR_API void *weir_port_state(const weir_port *port, const weir_port_kind *kind);

/* For the `can_help` of a port that turns of another graph make ready: whether `graph` counts as
 * outside. The port's own graph never does. Nor, when a stop asks whether any work is left, do the
 * stopped graph and its descendants. Something must keep the memory of `graph`, as a waker does. */
WEIR_API bool weir_port_is_outside(const weir_port *port, weir_graph *graph);

/* Has `ready` asked again, and shows it what this thread wrote before. A wake that races with
 * `ready` is never lost, and one too many is harmless. From any thread, from when the port is
 * made until its graph is freed. Outside weir's own threads it does not lock, allocate or wait. */
WEIR_API void weir_port_wake(weir_port *port);

/* A counted handle to a port, for those who may wake it after its graph has been freed. */
typedef struct weir_waker weir_waker;

/* Returns a handle for a port that weir_port_new() has made, or NULL for NULL. It cannot fail, and
 * keeps the graph's memory, though not the graph, until it is freed. */
WEIR_API weir_waker *weir_waker_new(weir_port *port);

/* Counts one more handle, and returns `waker`. From any thread. */
WEIR_API weir_waker *weir_waker_retain(weir_waker *waker);

/* Gives up a handle. From any thread. Accepts NULL. */
WEIR_API void weir_waker_free(weir_waker *waker);

/* As weir_port_wake(), and does nothing once the port's actor has ended. Accepts NULL. */
WEIR_API void weir_waker_wake(weir_waker *waker);

/* Has the port woken at `deadline` on the runtime's clock, in place of any earlier such request.
 * WEIR_NEVER withdraws it. In `ready` or in the actor's turn. */
WEIR_API void weir_port_wake_at(weir_port *port, weir_time deadline);

WEIR_END
#endif
