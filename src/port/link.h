/* The link: a ring between two ports, each of which publishes how far it has come. */
#ifndef WEIR_PORT_LINK_H
#define WEIR_PORT_LINK_H

#include "port/port.h"

/* How far a link's end may go: see ring.h. */
static inline uint32_t link_bound(const weir_port *port) {
    /* Acquire: pairs with the release in link_publish(), so the items or the room are there. */
    return atomic_get(&port->peer->mark, ACQUIRE) ^ (uint32_t)port->kind << 31;
}

/* Shows the peer what has been put or taken, and returns whether anything has. */
static inline bool link_publish(weir_port *port) {
    weir_window *window = &port->window;
    uint32_t before = atomic_get(&port->mark, RELAXED);
    uint32_t mark = ring_move(before, window->cursor, window->length);
    if (window->cursor == window->length) {
        window->cursor = window->limit = 0;
        port_count(port, 1);
    }
    atomic_set(&port->mark, mark, RELEASE);
    return mark != before;
}

/* Opens the window of a link's end that is published, and returns whether anything is in it. */
static inline bool link_refresh(weir_port *port) {
    weir_window *window = &port->window;
    window->limit = ring_limit(atomic_get(&port->mark, RELAXED), link_bound(port), window->length);
    return window->cursor != window->limit;
}

/* Whether a link's end has an item or room, by what both ends have published. From any thread. */
static inline bool link_is_ready(const weir_port *port) {
    return atomic_get(&port->mark, RELAXED) != link_bound(port);
}

/* Whether the port can be linked to an end of `type`, which belongs to what is named `other`. If
 * not, that is a construction error. */
bool weir__port_linkable(weir_port *port, const weir_type *type, const char *other,
                         const char *call);

/* Drops what a link holds, for an output whose consumer has closed it. */
void weir__link_sweep(weir_port *out);

#endif
