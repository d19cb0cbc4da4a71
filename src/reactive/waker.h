/* A port that foreign threads can wake at any time, even after its actor has ended. */
#ifndef WEIR_REACTIVE_WAKER_H
#define WEIR_REACTIVE_WAKER_H

#include <pthread.h>
#include <weir/port.h>

/* It is the first member of its port's state, and lives in the graph's memory. */
typedef struct weir__waker {
    pthread_mutex_t lock;
    weir_port *port; /* NULL once detached */
} weir__waker;

/* Returns `size` zeroed bytes of `graph` that start with a waker, or NULL after a construction
 * error or on making one. */
void *weir__waker_new(weir_graph *graph, size_t size);

/* Wakes the port if it is still there. From any thread. */
void weir__waker_wake(weir__waker *waker);

/* The `detach` of the port's kind. */
void weir__waker_detach(weir_port *port, void *waker);

#endif
