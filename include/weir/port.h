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
     * whoever makes it ready calls weir_port_wake(). */
    weir_status (*ready)(weir_port *port, void *state);
    /* Called once when the actor ends, before its finish. By the time it returns, every call of
     * weir_port_wake() on the port must have returned, and no other may start: wake under a lock
     * that this takes too. `port` is NULL if the port could not be made. May be NULL. */
    void (*detach)(weir_port *port, void *state);
    WEIR_RESERVED;
} weir_port_kind;

/* Adds a port of `kind`. Before the start. After a construction error, or on making one, it calls
 * `detach` and returns NULL. */
WEIR_API weir_port *weir_port_new(weir_actor *actor, const weir_port_kind *kind, void *state);

/* The `state` of a port of `kind`, or NULL if it is of another kind. From any thread. */
WEIR_API void *weir_port_state(const weir_port *port, const weir_port_kind *kind);

/* Has `ready` asked again, and shows it what this thread wrote before. A wake that races with
 * `ready` is never lost, and one too many is harmless. From any thread until `detach`, before the
 * start too. Outside weir's own threads it does not lock, allocate or wait. */
WEIR_API void weir_port_wake(weir_port *port);

/* Has the port woken at `deadline` on the runtime's clock, in place of any earlier such request.
 * WEIR_NEVER withdraws it. In `ready` or in the actor's turn. */
WEIR_API void weir_port_wake_at(weir_port *port, weir_time deadline);

WEIR_END
#endif
