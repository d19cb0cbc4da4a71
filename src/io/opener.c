#include "opener.h"
#include "dial.h"

#include <inttypes.h>

void weir__opener_keep_failure(weir_socket *socket, weir_status status) {
    weir_error *kept = &socket->opener->failure;
    if (weir_last_error()->status != status) weir_fail(status, "%s", weir_status_text(status));
    *kept = *weir_last_error();
    socket->failure = kept;
}

/* A listener's grace time ends a handshake even if the connection sees the stop. */
static weir_time handshake_deadline(const opener *self) {
    weir_time cutoff = self->socket->grace ? grace_end(self->socket->grace) : WEIR_NEVER;
    return cutoff < self->deadline ? cutoff : self->deadline;
}

static weir_status ready(weir_port *port, void *state) {
    opener *self = state;
    weir_socket *socket = self->socket;
    if (atomic_load(&self->unwanted)) return WEIR_OK;
    if (self->dial) return weir__dial_ready(self->dial, port);
    if (!self->deadline) self->deadline = weir_after(self->limit);
    weir_status status = weir__watch_ready(socket->watch, socket->awaited, port);
    if (status != WEIR_EAGAIN) return status;
    weir_time deadline = handshake_deadline(self);
    if (weir_now() >= deadline) return WEIR_OK;
    weir_port_wake_at(port, deadline);
    return WEIR_EAGAIN;
}

static weir_status shake_hands(opener *self) {
    weir_socket *socket = self->socket;
    weir_status status = socket->layer->handshake(socket->layer_state);
    if (status == WEIR_DONE)
        return weir_fail(WEIR_ECLOSED, "%s closed the connection during the handshake",
                         socket_name(socket));
    if (status != WEIR_EAGAIN || weir_now() < handshake_deadline(self)) return status;
    if (weir_now() < self->deadline)
        return weir_fail(WEIR_EEXPIRED, "the listener's grace time ended the handshake with %s",
                         socket_name(socket));
    return weir_fail(WEIR_EEXPIRED, "the handshake with %s took more than %" PRId64 " ms",
                     socket_name(socket), self->limit / WEIR_MS);
}

static void end_dial(opener *self) {
    weir__dial_end(self->dial);
    self->dial = NULL;
}

/* Returns WEIR_OK once the socket is open, WEIR_EAGAIN, or a failure. */
static weir_status advance(opener *self) {
    if (!self->dial) return shake_hands(self);
    weir_status status = weir__dial_advance(self->dial, self->socket);
    if (status != WEIR_OK || !self->socket->layer) return status;
    end_dial(self);
    atomic_store(&self->socket->phase, SOCKET_HANDSHAKE);
    return WEIR_EAGAIN;
}

/* The halves are about to take the watch's two places for ports. */
static void leave_watch(const weir_socket *socket) {
    if (!socket->watch || socket_is_open(socket)) return;
    weir__watch_detach(socket->watch, WEIR_READABLE);
    weir__watch_detach(socket->watch, WEIR_WRITABLE);
}

static weir_status turn(weir_actor *actor, void *state) {
    opener *self = state;
    weir_socket *socket = self->socket;
    if (atomic_load(&self->unwanted)) return WEIR_DONE;
    pthread_mutex_lock(&socket->lock);
    weir_status status = advance(self);
    if (status != WEIR_OK && status != WEIR_EAGAIN) weir__opener_keep_failure(socket, status);
    bool only_written = half_is_at_work(&socket->writer) && !half_is_at_work(&socket->reader);
    pthread_mutex_unlock(&socket->lock);
    if (status == WEIR_EAGAIN) return WEIR_OK;

    leave_watch(socket);
    self->failed = status != WEIR_OK;
    atomic_store(&socket->phase, SOCKET_OPEN);
    weir_port_wake(socket->reader.port);
    weir_port_wake(socket->writer.port);
    return self->failed && only_written ? weir_fail_with(&self->failure) : WEIR_DONE;
}

static void detach(weir_port *port, void *state) {
    opener *self = state;
    weir_socket *socket = self->socket;
    end_dial(self);
    leave_watch(socket);
    weir__grace_leave(socket->grace, &self->waiter);
    pthread_mutex_lock(&socket->lock);
    socket->opening = false;
    weir__socket_release(socket);
    pthread_mutex_unlock(&socket->lock);
}

opener *weir__opener_of(weir_socket *socket) {
    static const weir_port_kind kind = {.name = "socket", .ready = ready, .detach = detach};
    if (socket->opener) return socket->opener;
    opener *self = weir_graph_alloc(socket->graph, sizeof *self);
    if (!self) return NULL;
    self->socket = socket;
    weir_actor_options options = {
        .name = "open socket", .turn = turn, .state = self, .background = true};
    self->port = weir_port_new(weir_actor_new_with(socket->graph, &options), &kind, self);
    if (!self->port) return NULL;
    if (socket->grace) weir__grace_join(socket->grace, &self->waiter, self->port);
    socket->opening = true;
    socket->awaited = WEIR_WRITABLE;
    return socket->opener = self;
}
