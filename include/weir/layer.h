/* For those who put a protocol such as TLS between a socket and its streams. In libweir-io. */
#ifndef WEIR_LAYER_H
#define WEIR_LAYER_H

#include <weir/socket.h>

WEIR_BEGIN

/* A kind of layer. It must outlive the graph. Its callbacks never run beside each other, and must
 * not wait. They reach the peer through weir_layer_receive() and weir_layer_send(), and when one of
 * those keeps them from going on, they return what it did. A failure of their own is final for both
 * directions, but for WEIR_ECLOSED from `read`, which says that the peer's stream was cut short. */
typedef struct weir_layer_kind {
    /* Called once the socket is connected, until it returns WEIR_OK, and before the next three. */
    weir_status (*handshake)(void *state);
    /* As weir_layer_receive(). WEIR_EAGAIN also says that it holds nothing more to hand on. */
    weir_status (*read)(void *state, void *data, size_t *size);
    /* As weir_layer_send(). The next call starts with all the bytes that this one did not take. */
    weir_status (*write)(void *state, const void *data, size_t *size);
    /* Tells the peer that the stream has ended cleanly. Called until it returns WEIR_OK. */
    weir_status (*end)(void *state);
    /* Called last, when the graph's memory goes. */
    void (*free)(void *state);
    WEIR_RESERVED;
} weir_layer_kind;

/* Gives a socket its one layer, whose handshake fails with WEIR_EEXPIRED after `limit`. Before the
 * start. After a construction error, or on making one, it calls `free` and returns false. */
WEIR_API bool weir_layer_add(weir_socket *socket, const weir_layer_kind *kind, void *state,
                             weir_time limit);

/* The `state` of a socket's layer of `kind`, or NULL if it has none. From any thread. */
WEIR_API void *weir_layer_state(const weir_socket *socket, const weir_layer_kind *kind);

/* Reads up to `*size` bytes from the peer, at least 1, and sets `*size` to how many came, whatever
 * it returns: WEIR_OK if there may be more, WEIR_EAGAIN if another call would have to wait,
 * WEIR_DONE or WEIR_STOPPED at the end of the stream, or a failure. In a callback of the layer. */
WEIR_API weir_status weir_layer_receive(weir_socket *socket, void *data, size_t *size);

/* Writes up to `*size` bytes to the peer, and sets `*size` to how many went. Returns WEIR_OK if all
 * did, WEIR_EAGAIN if the rest has to wait, or a failure. In a callback of the layer. */
WEIR_API weir_status weir_layer_send(weir_socket *socket, const void *data, size_t *size);

WEIR_END
#endif
