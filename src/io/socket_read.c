/* The actor that reads a socket. */
#include "socket.h"

#include <sys/ioctl.h>

/* Whether the listener's grace time is over. What the kernel holds at that point is still read. */
static bool is_cut(weir_socket *socket) {
    weir_time cutoff = socket_cutoff(socket);
    if (cutoff == WEIR_NEVER || weir_now() < cutoff) return false;
    int unread;
    if (!atomic_exchange(&socket->cut, true) && !ioctl(socket->fd, FIONREAD, &unread))
        socket->unread = (size_t)unread;
    return true;
}

/* The stream is complete all the same if the peer had nothing more to say. */
static weir_status end_at_cut(half *self) {
    pthread_mutex_lock(&self->socket->lock);
    ssize_t result = recv(self->socket->fd, &(char){0}, 1, MSG_PEEK);
    weir_status status = weir__half_conclude(self, result, 0);
    return status == WEIR_EAGAIN || result > 0 ? WEIR_STOPPED : status < 0 ? status : WEIR_DONE;
}

static weir_status take_buffer(weir_socket *socket, weir_bytes *buffer) {
    if (!socket->pool) return weir__buffer_cache_take(weir__loop_buffers(socket->loop), buffer);
    return weir_pool_take(socket->buffer, buffer, weir_pool_buffer_size(socket->pool));
}

static weir_status receive(weir_actor *actor, void *state) {
    half *self = state;
    weir_socket *socket = self->socket;
    if (!weir__half_can_call(self)) return WEIR_OK;
    bool cut = is_cut(socket);
    if (cut && !socket->unread) return end_at_cut(self);
    weir_bytes buffer;
    weir_status status = take_buffer(socket, &buffer);
    if (status != WEIR_OK) return status;
    if (cut && buffer.size > socket->unread) buffer.size = socket->unread;

    pthread_mutex_lock(&socket->lock);
    ssize_t result = recv(socket->fd, buffer.data, buffer.size, 0);
    status = weir__half_conclude(self, result, buffer.size);
    if (result > 0) {
        buffer.size = (size_t)result;
        if (cut) socket->unread -= buffer.size;
        weir_put(socket->out, &buffer);
        return WEIR_OK;
    }
    weir_bytes_release(&buffer);
    if (status == WEIR_EAGAIN) return cut ? WEIR_STOPPED : WEIR_OK;
    return status == WEIR_OK ? WEIR_DONE : status;
}

weir_out *weir_read_socket(weir_socket *socket) {
    weir_actor *actor = socket ? weir__half_new(socket, WEIR_READABLE, receive) : NULL;
    if (!actor) return NULL;
    socket->list->readers++;
    socket->out = weir_out_new(actor, &weir_bytes_type);
    weir__half_add_port(&socket->reader);
    if (socket->pool) socket->buffer = weir_pool_port_new(actor, socket->pool);
    return socket->out;
}
