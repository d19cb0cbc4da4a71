/* `rung` needs no ordering of its own. It is set with the client's lock held and cleared before a
 * turn takes that lock, so either the turn sees the news or the bell stays rung. */
#include "bell.h"

static weir_status ready(weir_port *port, void *state) {
    bell *b = state;
    if (atomic_load_explicit(&b->rung, memory_order_relaxed)) return WEIR_OK;
    if (b->alarm <= weir_now()) return WEIR_OK;
    if (b->armed != b->alarm) weir_port_wake_at(port, b->armed = b->alarm);
    return WEIR_EAGAIN;
}

static const weir_port_kind kind = {.name = "NATS server", .ready = ready};

weir_port *weir__bell_new(bell *b, weir_actor *actor) {
    b->alarm = b->armed = WEIR_NEVER;
    atomic_init(&b->rung, true);
    return b->port = weir_port_new(actor, &kind, b);
}

void weir__bell_ring(bell *b) {
    if (atomic_load_explicit(&b->rung, memory_order_relaxed)) return;
    atomic_store_explicit(&b->rung, true, memory_order_relaxed);
    weir_port_wake(b->port);
}

void weir__bell_clear(bell *b) {
    atomic_store_explicit(&b->rung, false, memory_order_relaxed);
    b->alarm = WEIR_NEVER;
}

void weir__bell_alarm(bell *b, weir_time deadline) {
    if (deadline < b->alarm) b->alarm = deadline;
    /* If another member of its group began this turn, ready() is not asked until the next wake. */
    if (deadline < b->armed) weir_port_wake_at(b->port, b->armed = deadline);
}
