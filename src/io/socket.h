/* A connection, as its two halves and the listener see it. */
#ifndef WEIR_IO_SOCKET_H
#define WEIR_IO_SOCKET_H

#include "half.h"
#include "loop.h"

#include <sys/socket.h>

/* The sockets of one graph. */
typedef struct socket_list {
    weir_graph *graph;
    weir_socket *first;
    size_t readers;
} socket_list;

struct weir_socket {
    socket_list *list;
    weir_socket *next;
    weir_graph *graph;
    weir_loop *loop;
    watch *watch; /* NULL: closed */
    int fd;
    weir_time idle;
    _Atomic weir_time active;    /* when a call last moved a byte, if there is an `idle` */
    atomic_bool refused_for_now; /* by a Unix listener whose backlog is full */
    grace *grace;                /* of the listener that accepted it, or NULL */
    bool sees_stop;              /* so that the grace time does not apply */
    weir_address peer;

    half reader;
    weir_out *out;
    weir_pool *pool;
    weir_port *buffer;
    atomic_bool cut; /* the grace time has put an end to what it will read */
    size_t unread;   /* before that end */

    half writer;
    weir_in *in;
    size_t capacity;
    bool shut;        /* it has closed its half */
    size_t discarded; /* since its write failed */

    /* The kernel reports an error once, and to the reader what follows looks like a clean end. So
     * calls are made under this lock, and the first error is kept for both halves. */
    pthread_mutex_t lock;
    int error;
    bool connected, unreachable;
};

/* When the listener's grace time ends for this socket, or WEIR_NEVER as far as is known. */
static inline weir_time socket_cutoff(const weir_socket *self) {
    return self->grace && !self->sees_stop ? grace_end(self->grace) : WEIR_NEVER;
}

/* The address as the system calls take it. */
static inline struct sockaddr *address_raw(weir_address *address) {
    return (struct sockaddr *)address->storage;
}

/* Fills in `port` and `text` from `storage` and `size`. */
void weir__address_describe(weir_address *address);

/* Returns a non-blocking socket for `address`, or -1 with errno set. */
int weir__socket_open(weir_address *address);

/* Takes over `fd`, a connection that has been accepted, even on a construction error. */
weir_socket *weir__socket_accepted(weir_graph *graph, weir_loop *loop, int fd,
                                   const weir_address *peer, const weir_socket_options *options,
                                   grace *listener);

/* Tries again to connect. False if the backlog is still full. */
bool weir__socket_reconnect(weir_socket *self);

/* Keeps `error`, unless there is one already. Under the lock. */
void weir__socket_note_error(weir_socket *self, int error);

/* How much of what was written the peer has not acknowledged, or on a Unix socket, read. */
size_t weir__socket_queued(const weir_socket *self);

/* For a half that has ended. The last one closes the socket, or leaves that to the graph's end. */
void weir__socket_release(half *ended);

#endif
