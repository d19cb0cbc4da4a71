/* Waking an actor for one of its ports. */
#ifndef WEIR_PORT_WAKE_H
#define WEIR_PORT_WAKE_H

#include "port/group.h"
#include "port/link.h"

/* Wakes the other end of a link, if there is something for it. */
static inline void wake_peer(struct worker *waker, const weir_port *port) {
    weir_port *peer = port->peer;
    if (!link_is_ready(peer)) return;
    const weir_port *awaited = peer->kind & PORT_MEMBER ? weir__member_hint(peer) : peer;
    if (awaited) weir__wake(waker, &peer->actor->task, awaited);
}

/* Sets up a custom port's means of being woken. */
void weir__wake_init(struct custom *custom);

/* weir_port_wake() by way of a worker's inbox, and so with no callback and no lock here. */
void weir__port_post(weir_port *port);

/* Fails the port's actor if `call` has been given a duration for a deadline. */
static inline void port_check_deadline(const weir_port *port, weir_time deadline,
                                       const char *call) {
    weir_status status = check_deadline(graph_of_port(port)->runtime, deadline, call);
    if (unlikely(status != WEIR_OK)) weir__actor_refuse(port->actor, status);
}

/* Whether such a wake is on its way. */
static inline bool port_is_posted(const weir_port *port) {
    return !port_is_link(port) && atomic_get(&port->custom->posted, ACQUIRE);
}

/* A port's place in a waitlist. Being served wakes its actor wherever that is parked. */
struct port_waiter {
    struct waiter waiter;
    struct custom *custom;
};

void weir__port_waiter_init(struct port_waiter *waiter, struct custom *custom);

#endif
