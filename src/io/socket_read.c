/* The actor that reads a socket. */
#include "socket.h"

/* What a capacity of 0 means for its stream, in buffers. */
enum { CAPACITY = 4 };

static weir_status take_buffer(weir_socket *socket, weir_bytes *buffer) {
    if (socket->pool) {
        size_t size = weir_pool_buffer_size(socket->pool); /* which for a budget is all of it */
        return weir_pool_take(socket->buffer, buffer,
                              size < LARGE_BUFFER_SIZE ? size : LARGE_BUFFER_SIZE);
    }
    if (!socket->account)
        return weir_bytes_new(buffer, bytes_in(socket->wants),
                              weir__loop_buffer_allocator(socket->loop, socket->wants));
    return weir_bytes_new(buffer, bytes_in(socket->gets),
                          weir__account_buffers(socket->account, socket->gets));
}

static weir_status receive(weir_actor *actor, void *state) {
    half *self = state;
    weir_socket *socket = self->socket;
    weir_bytes buffer;
    weir_status status = take_buffer(socket, &buffer);
    if (status != WEIR_OK) return status == WEIR_EAGAIN ? WEIR_OK : status;
    weir__half_begin_call(self);
    status = weir__half_end_call(self, weir__socket_read(socket, buffer.data, &buffer.size));
    if (buffer.size) {
        socket->wants = buffer.size < SMALL_BUFFER_SIZE ? SMALL_BUFFER : LARGE_BUFFER;
        atomic_store_explicit(&socket->owes_reply, true, memory_order_relaxed);
        weir_put(socket->out, &buffer);
    } else {
        weir_bytes_release(&buffer);
    }
    return status == WEIR_EAGAIN ? WEIR_OK : status;
}

/* A reader that has nothing to read must not wait for memory: it is its peer that it waits for. */
static weir_status claim(weir_port *port, void *state) {
    weir_socket *socket = ((half *)state)->socket;
    socket->gets = socket->wants;
    if (weir__account_may_read(socket->account, &socket->gets)) return WEIR_OK;
    if (weir__poll_now(socket->fd, WEIR_READABLE))
        return weir__account_claim(socket->account, port, &socket->gets) ? WEIR_OK : WEIR_EAGAIN;
    socket->gets = SMALL_BUFFER;
    return WEIR_OK;
}

static void give_back(weir_port *port, void *state) {
    weir__account_give_back(((half *)state)->socket->account);
}

weir_out *weir_read_socket(weir_socket *socket) {
    static const weir_port_kind plain = {
        .name = "socket", .ready = weir__half_ready, .detach = weir__half_detach};
    static const weir_port_kind metered = {.name = "socket",
                                           .ready = weir__half_ready,
                                           .detach = weir__half_detach,
                                           .claim = claim,
                                           .give_back = give_back};
    weir_actor *actor = socket ? weir__half_new(socket, WEIR_READABLE, receive) : NULL;
    if (!actor) return NULL;
    socket->list->readers++;
    socket->out = weir_out_new(actor, &weir_bytes_type);
    weir_out_set_capacity(socket->out, CAPACITY);
    weir__half_add_port(&socket->reader, socket->account ? &metered : &plain);
    if (socket->pool) socket->buffer = weir_pool_port_new(actor, socket->pool);
    return socket->out;
}
