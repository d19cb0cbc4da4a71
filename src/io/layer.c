/* The calls that move a connection's bytes, and the layer that may lie on top of them. */
#include "opener.h"

#include <errno.h>
#include <sys/ioctl.h>

/* So that encrypting a large item does not make one long turn. */
enum { MOST_FOR_A_LAYER = 256 << 10 };

void weir__socket_note_error(weir_socket *self, int error) {
    if (self->error) return;
    self->error = error;
    self->unreachable = !self->connected && error != ECONNRESET && error != EPIPE;
}

weir_status weir__socket_fail(const weir_socket *self, weir_poll_event event) {
    if (self->failure) return weir_fail_with(self->failure);
    const char *verb = event == WEIR_READABLE ? "read from" : "write to";
    return weir_fail_errno(self->error, "%s %s", self->unreachable ? "connect to" : verb,
                           socket_name(self));
}

static void note_movement(weir_socket *self, size_t size) {
    self->moved = true;
    if (self->idle) atomic_store(&self->active, weir_now());
    if (self->evictee.evictor) weir__evictee_credit(self, size);
}

/* Concludes a system call that was to move `*size` bytes. One that moved less has found that the
 * next would wait. */
static weir_status conclude(weir_socket *self, weir_poll_event event, ssize_t result,
                            size_t *size) {
    size_t most = *size;
    *size = result > 0 ? (size_t)result : 0;
    if (result < 0 && errno != EAGAIN && errno != EINTR) weir__socket_note_error(self, errno);
    bool ended = result == 0 && event == WEIR_READABLE;
    /* EPIPE says that the peer had closed its half in good order before it reset the other. */
    if (result <= 0 && self->error && !(ended && self->error == EPIPE))
        return weir__socket_fail(self, event);
    self->connected |= result >= 0;
    if (ended) return WEIR_DONE;
    if (*size) note_movement(self, *size);
    if (result >= 0 && *size == most) return WEIR_OK;
    weir__watch_clear(self->watch, event);
    self->awaited = event;
    return WEIR_EAGAIN;
}

/* Whether the listener's grace time is over. What the kernel holds at that point is still read. */
static bool is_cut(weir_socket *self) {
    weir_time cutoff = socket_cutoff(self);
    if (cutoff == WEIR_NEVER || weir_now() < cutoff || !socket_is_open(self)) return false;
    int unread;
    if (!atomic_exchange(&self->cut, true) && !ioctl(self->fd, FIONREAD, &unread))
        self->unread = (size_t)unread;
    return true;
}

/* The stream is complete all the same if the peer had nothing more to say. */
static weir_status receive_at_cut(weir_socket *self, void *data, size_t *size) {
    bool peeks = !self->unread;
    if (*size > self->unread) *size = peeks ? 1 : self->unread;
    ssize_t result = recv(self->fd, data, *size, peeks ? MSG_PEEK : 0);
    weir_status status = conclude(self, WEIR_READABLE, result, size);
    if (peeks) *size = 0;
    self->unread -= *size;
    if (status != WEIR_OK && status != WEIR_EAGAIN) return status;
    return *size ? WEIR_OK : WEIR_STOPPED;
}

static weir_status receive(weir_socket *self, void *data, size_t *size) {
    if (is_cut(self)) return receive_at_cut(self, data, size);
    return conclude(self, WEIR_READABLE, recv(self->fd, data, *size, 0), size);
}

weir_status weir_layer_receive(weir_socket *socket, void *data, size_t *size) {
    atomic_store(&socket->layer_has_received, true);
    return receive(socket, data, size);
}

static weir_status conclude_send(weir_socket *self, ssize_t result, size_t *size) {
    weir_status status = conclude(self, WEIR_WRITABLE, result, size);
    self->sent += *size;
    return status;
}

weir_status weir_layer_send(weir_socket *socket, const void *data, size_t *size) {
    return conclude_send(socket, send(socket->fd, data, *size, MSG_NOSIGNAL), size);
}

/* Keeps a failure that is the layer's own, and tells the reader of what the layer may hold. */
static weir_status from_layer(weir_socket *self, weir_status status) {
    if (atomic_load(&self->layer_has_received)) weir_port_wake(self->reader.port);
    bool passed_on = status == WEIR_EAGAIN || (status == WEIR_ESYSTEM && self->error);
    if (status < 0 && !passed_on) weir__opener_keep_failure(self, status);
    return status;
}

static weir_status move_nothing(const weir_socket *self, size_t *size) {
    *size = 0;
    return weir_fail_with(self->failure);
}

weir_status weir__socket_read(weir_socket *self, void *data, size_t *size) {
    if (self->failure) return move_nothing(self, size);
    if (!self->layer) return receive(self, data, size);
    weir_status status = self->layer->read(self->layer_state, data, size);
    atomic_store(&self->layer_has_received, false);
    return status == WEIR_ECLOSED ? status : from_layer(self, status);
}

weir_status weir__socket_write(weir_socket *self, struct iovec *parts, size_t count, size_t *size) {
    if (self->failure) return move_nothing(self, size);
    if (self->layer) {
        *size = parts->iov_len < MOST_FOR_A_LAYER ? parts->iov_len : MOST_FOR_A_LAYER;
        return from_layer(self, self->layer->write(self->layer_state, parts->iov_base, size));
    }
    if (count == 1) return weir_layer_send(self, parts->iov_base, size);
    struct msghdr message = {.msg_iov = parts, .msg_iovlen = count};
    return conclude_send(self, sendmsg(self->fd, &message, MSG_NOSIGNAL), size);
}

weir_status weir__socket_end_layer(weir_socket *self) {
    if (self->failure) return weir_fail_with(self->failure);
    if (!self->layer) return WEIR_OK;
    uint64_t before = self->sent;
    weir_status status = from_layer(self, self->layer->end(self->layer_state));
    self->closing += (size_t)(self->sent - before);
    return status;
}

weir_status weir__socket_check(weir_socket *self) {
    if (self->failure) return weir_fail_with(self->failure);
    int error = 0;
    getsockopt(self->fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error});
    errno = error;
    return conclude(self, WEIR_WRITABLE, error ? -1 : 0, &(size_t){0});
}

static weir_status check_layer(const weir_socket *socket, const weir_layer_kind *kind,
                               weir_time limit) {
    if (!kind || !kind->handshake || !kind->read || !kind->write || !kind->end || !kind->free)
        return weir_fail(WEIR_EINVAL, "a kind of layer needs all five callbacks");
    if (limit <= 0) return weir_fail(WEIR_EINVAL, "a handshake's time limit is not positive");
    if (socket->layer)
        return weir_fail(WEIR_EMISUSE, "the socket to %s has a layer already", socket_name(socket));
    return WEIR_OK;
}

bool weir_layer_add(weir_socket *socket, const weir_layer_kind *kind, void *state,
                    weir_time limit) {
    WEIR_CHECK_RESERVED(weir_socket_graph(socket), kind);
    weir_status status = socket ? check_layer(socket, kind, limit) : WEIR_EINVAL;
    if (socket && status != WEIR_OK) weir_graph_fail(socket->graph, status);
    opener *self = status == WEIR_OK ? weir__opener_of(socket) : NULL;
    if (!self) {
        if (kind && kind->free) kind->free(state);
        return false;
    }
    if (!weir_graph_defer(socket->graph, kind->free, state)) return false;
    self->limit = limit;
    socket->layer = kind;
    socket->layer_state = state;
    if (socket_is_open(socket)) atomic_store(&socket->phase, SOCKET_HANDSHAKE);
    return true;
}

void *weir_layer_state(const weir_socket *socket, const weir_layer_kind *kind) {
    return socket && socket->layer == kind ? socket->layer_state : NULL;
}
