#include "grace.h"

void weir__grace_begin(grace *self, weir_time length) {
    self->end = length == WEIR_NEVER ? WEIR_NEVER : weir_after(length);
    atomic_store(&self->begun, true);
    pthread_mutex_lock(&self->lock);
    for (grace_waiter *waiter = self->waiters; waiter; waiter = waiter->next)
        weir_port_wake(waiter->port);
    pthread_mutex_unlock(&self->lock);
}

void weir__grace_join(grace *self, grace_waiter *waiter, weir_port *port) {
    if (!port) return;
    pthread_mutex_lock(&self->lock);
    *waiter = (grace_waiter){port, self->waiters, &self->waiters};
    if (waiter->next) waiter->next->place = &waiter->next;
    self->waiters = waiter;
    pthread_mutex_unlock(&self->lock);
}

void weir__grace_leave(grace *self, grace_waiter *waiter) {
    if (!waiter->port) return;
    pthread_mutex_lock(&self->lock);
    *waiter->place = waiter->next;
    if (waiter->next) waiter->next->place = waiter->place;
    pthread_mutex_unlock(&self->lock);
}
