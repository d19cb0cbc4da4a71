/* TCP and Unix stream sockets, as streams of weir_bytes. In libweir-io.
 *
 * Calls that take a graph or a socket belong before that graph's start, and their failures are
 * construction errors. */
#ifndef WEIR_SOCKET_H
#define WEIR_SOCKET_H

#include <weir/link.h>
#include <weir/loop.h>
#include <weir/pool.h>
#include <weir/semaphore.h>

WEIR_BEGIN

/* An IPv4, IPv6 or Unix address. It owns nothing, so copy it by assignment. */
typedef struct weir_address {
    uint64_t storage[16]; /* a struct sockaddr of any family */
    uint32_t size;        /* how much of that is used */
    uint16_t port;        /* 0 for a Unix address */
    char text[114];       /* in the form that weir_address_parse() takes, with no host name */
} weir_address;

/* Fills `address` from "127.0.0.1:80", "[::1]:80", "example.org:80" or "unix:/run/app.sock". A name
 * stands for its first IPv4 address, or else its first IPv6 one; looking it up waits, so do that
 * outside a turn on the pool. On failure, WEIR_EINVAL or a failure of the look-up. */
WEIR_API weir_status weir_address_parse(weir_address *address, const char *text);

/* One connection. It belongs to a graph, and closes when its reader and writer have ended: with a
 * reset if the writer failed or was cancelled, so that a TCP peer cannot take that for the end.
 * One that is only read stays open until its graph ends, and is reset if that fails or is
 * cancelled, unless no listener accepted it and the graph reads other sockets too. */
typedef struct weir_socket weir_socket;

/* Zero is the default for each member. */
typedef struct weir_socket_options {
    /* Fails the reader or writer with WEIR_EEXPIRED once it has waited this long for the peer, with
     * no byte moving on the wire. Connecting counts too. Time in which the actors linked to the two
     * are at work does not. 0: no limit. */
    weir_time idle;
    /* Where the reader's buffers come from; it waits while all are out, so peers that stall can
     * hold up others. NULL: the loop recycles buffers of 4 and 64 KiB, and the links and actors
     * downstream bound how many a connection holds. Either way an idle one holds none. */
    weir_pool *pool;
    size_t capacity; /* of the link to the writer, the only queue that there is. 0: the stream's */
    /* Sets options of each descriptor before it connects, or before a listener binds it. It must
     * not wait. Returns 0, or -1 with errno set, as setsockopt() does. */
    int (*prepare)(int fd, void *context);
    void *context;
    WEIR_RESERVED;
} weir_socket_options;

/* Starts connecting, without waiting: a refusal fails the reader or the writer, or is a
 * construction error if it is known at once. A full backlog is waited for. NULL after a
 * construction error. `options` may be NULL. */
WEIR_API weir_socket *weir_connect(weir_graph *graph, weir_loop *loop, const weir_address *address,
                                   const weir_socket_options *options);

/* The same for an address as weir_address_parse() takes it. A name is looked up without holding up
 * any turn, and all its addresses are tried, overlapping, until one answers. Only bad syntax is a
 * construction error: if the look-up or every attempt fails, so does the reader or the writer. */
WEIR_API weir_socket *weir_connect_by_name(weir_graph *graph, weir_loop *loop, const char *address,
                                           const weir_socket_options *options);

/* Makes a socket of `fd`, a connected stream socket. It takes that over, even on a construction
 * error, makes it non-blocking, and closes it. NULL after a construction error, or on making one.
 */
WEIR_API weir_socket *weir_socket_adopt(weir_graph *graph, weir_loop *loop, int fd,
                                        const weir_socket_options *options);

/* Adds the actor that reads the socket, only while the stream has room. The stream is complete when
 * the peer has closed its half, and fails on a reset. At most once for a socket. */
WEIR_API weir_out *weir_read_socket(weir_socket *socket);

/* Adds the actor that writes `stream` to the socket, and closes this half when the stream has ended
 * cleanly. It succeeds once the peer has acknowledged every byte. If a write fails, what has
 * arrived from the peer is delivered first. At most once for a socket. */
WEIR_API void weir_write_socket(weir_out *stream, weir_socket *socket);

/* The address of the other end, or NULL for NULL. Until a socket has connected by name, only its
 * `text` and `port` are filled in. It lives as long as the graph. From any thread. */
WEIR_API const weir_address *weir_socket_peer(const weir_socket *socket);

/* The name or IP address that the socket was to connect to, or NULL if there is none. Likewise. */
WEIR_API const char *weir_socket_host(const weir_socket *socket);

/* The descriptor, for options and for questions such as getsockname(); do not read, write or close
 * it. Before the start, or while the reader or the writer has not ended. -1 for NULL, and while the
 * socket is still finding a peer by name or waits for a Unix backlog: `prepare` serves for those.
 */
WEIR_API int weir_socket_fd(const weir_socket *socket);

/* The graph that the socket belongs to, or NULL for NULL. */
WEIR_API weir_graph *weir_socket_graph(const weir_socket *socket);

/* The loop that the socket uses, or NULL for NULL. */
WEIR_API weir_loop *weir_socket_loop(const weir_socket *socket);

/* Adds a port that is ready once the listener that accepted `socket` has been stopped. The
 * connection then chooses its own moment to end: the grace time does not apply to it. `actor` is of
 * the socket's graph. NULL after a construction error, or on making one, as a socket from
 * elsewhere does. */
WEIR_API weir_port *weir_socket_stop_port_new(weir_actor *actor, weir_socket *socket);

/* Builds the child graph for one connection, which the listener then starts. It runs in the
 * listener's turn, so it must not wait. To refuse the connection, call weir_graph_fail(). */
typedef void weir_serve_fn(weir_graph *child, weir_socket *socket, void *context);

/* Zero is the default for each member. */
typedef struct weir_listen_options {
    const char *name; /* of the actor. NULL: "listen" */
    /* Each connection holds one permit until its graph has ended, and without one the listener
     * leaves clients in the kernel's backlog. NULL: it has `connections` permits of its own. */
    weir_semaphore *permits;
    size_t connections;         /* 0: 10,000 */
    weir_socket_options socket; /* for each connection */
    /* Deals the connections out to `loop_count` loops, each to run on its loop's own thread. The
     * array is copied. NULL: to the threads of the listener's loop if that has several, or else
     * they run where the listener does. */
    weir_loop *const *loops;
    size_t loop_count;
    /* Called once with the result of each connection's graph, as a graph's `done` is. `child` is
     * NULL if there was no memory for it. */
    void (*done)(weir_graph *child, weir_status result, void *context);
    weir_address *bound; /* is given the address, with the port that the kernel chose for 0 */
    /* How long connections go on as they are after a stop. Then each reads what the kernel holds
     * and ends that stream as stopped, and a write that gets nowhere for a second is WEIR_EEXPIRED.
     * 0: one second. WEIR_NEVER: they end only when their peers do. */
    weir_time grace;
    int backlog; /* of clients that the kernel holds. 0: SOMAXCONN, or as an adopted socket has it
                  */
    /* A budget in bytes for what the connections hold: their buffers, what waits to be written, and
     * what their graphs allocate once they are built, as framers do. While it is spent, those that
     * hold more than 12 KiB wait to read, but for one at a time. 0: 256 MiB. SIZE_MAX: none. */
    size_t memory;
    /* A listener is full while that budget is spent, or a client waits for a permit or a
     * descriptor. It then fails connections with WEIR_EEXPIRED, as many as it must, the longest
     * stalled first, but none whose peer has stalled for less than this. 0: one second. WEIR_NEVER:
     * none. */
    weir_time patience;
    /* From a stop on, it so fails every connection whose peer has stalled for this long, even one
     * that sees the stop. 0: none. */
    weir_time stop_patience;
    WEIR_RESERVED;
} weir_listen_options;

/* Listens at `address` from now on, and adds an actor that calls `serve` for each connection. A
 * connection's failure is its own. A stop ends the listener and begins the grace time. Out of
 * descriptors, it tries again every 100 ms. It removes a Unix socket's file when it ends, and
 * replaces one that nobody listens at. `options` may be NULL. */
WEIR_API void weir_listen(weir_graph *graph, weir_loop *loop, const weir_address *address,
                          weir_serve_fn *serve, void *context, const weir_listen_options *options);

/* The same for `fd`, a stream socket that listens already, as one from socket activation does. It
 * takes that over, even on a construction error, makes it non-blocking, and closes it. Other copies
 * of it go on listening, and a Unix socket's file stays. */
WEIR_API void weir_listen_fd(weir_graph *graph, weir_loop *loop, int fd, weir_serve_fn *serve,
                             void *context, const weir_listen_options *options);

WEIR_END
#endif
