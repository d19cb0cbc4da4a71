/* Asking a port of any kind whether it is ready, and settling it after a turn. */
#ifndef WEIR_PORT_POLL_H
#define WEIR_PORT_POLL_H

#include "port/link.h"

/* The ending that has reached an input, as an END_ value, or 0. */
unsigned weir__in_ending(weir_port *in);
/* The error that has reached it. */
struct fault *weir__in_fault(const weir_port *in);
/* For an input that has nothing: WEIR_OK if it admits a turn by having ended, WEIR_EAGAIN, or the
 * outcome with which it ends its actor. */
weir_status weir__poll_ending(weir_port *in);
/* Call up: the outcome for the actor of an input that was cancelled or has failed. */
weir_status weir__in_failure(weir_port *in);
/* Has an output that has been cancelled drop what is put from now on. */
void weir__start_dropping(weir_port *out);

/* Whether this thread is in a turn of the port's actor. If not, that is an error. */
bool weir__in_turn(weir_port *port, const char *call);
/* The ending of an input, for a turn, which cannot then pass a failure off as a clean end. */
unsigned weir__see_ending(weir_port *in);

static inline struct turn *turn_of(const weir_port *port) { return &worker_of(port->actor)->turn; }

/* Whether an output is cancelled. */
static inline bool out_is_dropping(weir_port *out) {
    if (port_has(out, PORT_DROPPING | PORT_CLOSED)) return port_has(out, PORT_DROPPING);
    /* Acquire: pairs with close_link_input(), after which the ring is this side's. */
    if (likely(!(atomic_get(&(port_is_link(out) ? out->peer : out)->ending, ACQUIRE) & END_CLOSED)))
        return false;
    weir__start_dropping(out);
    return true;
}

static inline weir_status poll_stream(weir_port *port) {
    if (port->window.cursor != port->window.limit) return WEIR_OK;
    if (unlikely(port_has(port, PORT_CLOSED))) return WEIR_EAGAIN;
    if (!port_is_link(port)) return port->custom->ops->ready(port->custom);
    return link_refresh(port) ? WEIR_OK : WEIR_EAGAIN;
}

/* WEIR_OK, WEIR_EAGAIN, or the outcome with which the port ends its actor. */
static inline weir_status poll_port(weir_port *port) {
    if (port->kind & PORT_OUT) return out_is_dropping(port) ? WEIR_OK : poll_stream(port);
    if (!(port->kind & PORT_IN)) return port->custom->ops->ready(port->custom);
    weir_status status = poll_stream(port);
    /* If the last items or the ending have come just now, so will an alert. */
    return status == WEIR_EAGAIN && atomic_get(&port->ending, RELAXED) ? weir__poll_ending(port)
                                                                       : status;
}

/* Makes the port's claim, if it has one, with the same results. */
static inline weir_status claim_port(weir_port *port) {
    if (port_is_link(port) || !port->custom->ops->claim || port_has(port, PORT_CLOSED))
        return WEIR_OK;
    return port->custom->ops->claim(port->custom);
}

static inline void release_port(weir_port *port) {
    if (!port_is_link(port) && port->custom->ops->release && !port_has(port, PORT_CLOSED))
        port->custom->ops->release(port->custom);
}

/* Returns whether the turn has made progress by the port. */
static inline bool settle_port(weir_port *port, bool admitted) {
    if (port_has(port, PORT_CLOSED)) return false;
    if (port_is_link(port)) return link_publish(port);
    return port->custom->ops->settle && port->custom->ops->settle(port->custom, admitted);
}

#endif
