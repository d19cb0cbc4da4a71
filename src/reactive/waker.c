#include "reactive/waker.h"

static void destroy(void *context) {
    weir__waker *waker = context;
    pthread_mutex_destroy(&waker->lock);
}

void *weir__waker_new(weir_graph *graph, size_t size) {
    weir__waker *waker = weir_graph_alloc(graph, size);
    if (!waker) return NULL;
    *waker = (weir__waker){.lock = PTHREAD_MUTEX_INITIALIZER};
    return weir_graph_defer(graph, destroy, waker) ? waker : NULL;
}

void weir__waker_wake(weir__waker *waker) {
    pthread_mutex_lock(&waker->lock);
    if (waker->port) weir_port_wake(waker->port);
    pthread_mutex_unlock(&waker->lock);
}

void weir__waker_detach(weir_port *port, void *waker) {
    (void)port;
    weir__waker *self = waker;
    pthread_mutex_lock(&self->lock);
    self->port = NULL;
    pthread_mutex_unlock(&self->lock);
}
