/* UDP and Unix datagram sockets, as streams of weir_datagram. In libweir-io.
 *
 * These calls belong before the graph's start. They return NULL after a construction error, or on
 * making one, and accept that NULL. */
#ifndef WEIR_DATAGRAM_H
#define WEIR_DATAGRAM_H

#include <weir/callback.h>
#include <weir/socket.h>

WEIR_BEGIN

/* A whole datagram, which may be empty, and the address that it came from or is to go to. */
typedef struct weir_datagram {
    weir_bytes bytes;
    weir_address peer; /* "unix:" for a Unix socket that has no name, and cannot be answered */
} weir_datagram;

/* The type of a weir_datagram. Dropping one releases its bytes, and a clone shares them. */
WEIR_API extern const weir_type weir_datagram_type;

/* A bound socket. It belongs to a graph, and closes when its reader and writer have ended. */
typedef struct weir_datagram_socket weir_datagram_socket;

/* Zero is the default for each member. */
typedef struct weir_datagram_options {
    weir_address *bound; /* is given the address, with the port that the kernel chose for 0 */
    /* The most bytes in a datagram that is read, up to 16 MiB. A longer one is WEIR_ELIMIT, and no
     * part of it is handed on. 0: 64 KiB, which any UDP datagram fits. */
    size_t limit;
    weir_counter *skip; /* counts longer ones instead, and the reader goes on */
    /* Counts what the kernel has dropped, mostly because the reader had no room for so long that
     * the socket's buffer filled. Unix sockets make their senders wait instead. */
    weir_counter *dropped;
    /* Counts the datagrams that the kernel refuses to send, and the writer goes on. A server needs
     * this, since a peer can give an address that cannot be answered. */
    weir_counter *unsent;
    WEIR_RESERVED;
} weir_datagram_options;

/* Makes a socket at `address`, where datagrams gather from now on. One that only sends can have
 * port 0. It removes a Unix socket's file when it closes, and replaces one that nobody has open.
 * `options` may be NULL. */
WEIR_API weir_datagram_socket *weir_bind(weir_graph *graph, weir_loop *loop,
                                         const weir_address *address,
                                         const weir_datagram_options *options);

/* The descriptor, for options such as multicast, or -1 for NULL. Use it before the start. */
WEIR_API int weir_datagram_fd(const weir_datagram_socket *self);

/* Adds the actor that reads the socket, only while the stream has room. The stream is never
 * complete. At a stop it refuses more, and hands on what the kernel holds. At most once for a
 * socket. */
WEIR_API weir_out *weir_read_datagrams(weir_datagram_socket *self);

/* Adds the actor that sends each item of `stream` to its peer, in order. It succeeds once the
 * kernel has taken all of them, which over UDP does not say that they arrive. It waits for a Unix
 * peer whose queue is full. At most once for a socket. */
WEIR_API void weir_write_datagrams(weir_out *stream, weir_datagram_socket *self);

WEIR_END

WEIR_DECLARE_TYPE(weir_datagram_type, weir_datagram);

#endif
