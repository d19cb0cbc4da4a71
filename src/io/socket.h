/* What the listener needs of addresses and sockets. */
#ifndef WEIR_IO_SOCKET_H
#define WEIR_IO_SOCKET_H

#include <sys/socket.h>
#include <weir/socket.h>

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
                                   const weir_address *peer, const weir_socket_options *options);

#endif
