/* The actor that writes a socket.
 *
 * It transmits until its input ends. Closing a socket can discard whatever the peer has not yet
 * acknowledged, so the actor does not end there: after a clean ending it flushes, closes its half
 * and confirms, and after an error it lets the bytes go ahead of the reset. If a call fails, it
 * holds that failure back, since the graph would end with it, until what has arrived is delivered.
 */
#include "socket.h"
#include "stream.h"
#include "survey.h"

#include <errno.h>
#include <linux/sockios.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>

/* How long a failure is held back for a delivery that has stalled. It may be waiting, by way of
 * another peer, for this very writer. */
#define DELIVERY_PATIENCE (5 * WEIR_SECOND)

/* As much as Linux's largest default send buffer would have taken, had the reset come later. */
enum { MOST_DISCARDED = 4 << 20 };

/* The input is left alone from here on, and `turn` is next as soon as `wait` allows. */
static weir_status become(half *self, weir_turn_fn *turn, half_wait wait) {
    weir_port_switch(self->socket->in, false);
    weir_actor_become(self->actor, turn);
    self->wait = wait;
    self->backoff = 0;
    self->since = WEIR_NEVER;
    return WEIR_OK;
}

static bool discard_input(weir_socket *socket) {
    size_t count;
    weir_bytes *items = weir_in_span(socket->in, &count);
    for (size_t i = 0; i < count; i++) socket->discarded += items[i].size + 1;
    weir_bytes_release_many(items, count);
    weir_in_advance(socket->in, count);
    return count;
}

/* Replies to what is being delivered are discarded, or they would hold the rest of it up. */
static weir_status hold_failure(weir_actor *actor, void *state) {
    half *self = state;
    weir_socket *socket = self->socket;
    if (socket->discarded > MOST_DISCARDED) return weir__half_fail(self);
    if (socket->discarded && discard_input(socket)) {
        self->backoff = 0;
        return WEIR_YIELD;
    }
    survey delivery = weir__survey(socket->reader.actor, WEIR_PORT_OUTPUT, actor);
    if (delivery.reaches && discard_input(socket)) return WEIR_YIELD;
    if (!delivery.alive && !delivery.busy) return weir__half_fail(self);
    if (weir__half_stalled_for(self, delivery.progress + socket->discarded) >= DELIVERY_PATIENCE)
        return weir__half_fail(self);
    weir__half_pause(self);
    return WEIR_OK;
}

/* What a turn returns for a call that did not succeed. */
static weir_status wait_or_hold(half *self, weir_status status) {
    return status == WEIR_EAGAIN ? WEIR_OK : become(self, hold_failure, WAIT_FOR_NOTHING);
}

/* Returns WEIR_OK, or the failure of a connection that has broken. */
static weir_status check_connection(half *self) {
    int error = 0;
    pthread_mutex_lock(&self->socket->lock);
    getsockopt(self->socket->fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error});
    errno = error;
    return weir__half_conclude(self, error ? -1 : 0, 0);
}

/* A Unix socket hands bytes straight to the peer. TCP counts the closing of a half as one more. */
static size_t unacknowledged(const weir_socket *socket) {
    size_t queued = socket->peer.port ? weir__socket_queued(socket) : 0;
    return queued ? queued - socket->shut : 0;
}

/* The error that the input ended with is passed on, and the socket then closes with a reset. */
static weir_status precede_reset(weir_actor *actor, void *state) {
    half *self = state;
    size_t left = unacknowledged(self->socket);
    if (!left || check_connection(self) != WEIR_OK ||
        weir__half_stalled_for(self, left) >= WRITE_PATIENCE)
        return weir_in_status(self->socket->in);
    weir__half_pause(self);
    return WEIR_OK;
}

/* No event tells of an acknowledgement. */
static weir_status confirm(weir_actor *actor, void *state) {
    half *self = state;
    weir_status status = check_connection(self);
    if (!unacknowledged(self->socket)) return weir_in_status(self->socket->in);
    if (status != WEIR_OK) return wait_or_hold(self, status);
    weir__half_pause(self);
    return WEIR_OK;
}

/* Whether all has been sent. If not, TCP_NOTSENT_LOWAT makes that the meaning of writable. */
static bool is_sent(const weir_socket *socket) {
    int unsent = 0;
    if (!socket->peer.port || ioctl(socket->fd, SIOCOUTQNSD, &unsent) || !unsent) return true;
    setsockopt(socket->fd, IPPROTO_TCP, TCP_NOTSENT_LOWAT, &(int){1}, sizeof(int));
    weir__watch_clear(socket->watch, WEIR_WRITABLE);
    return false;
}

static weir_status flush(weir_actor *actor, void *state) {
    half *self = state;
    weir_socket *socket = self->socket;
    if (!weir__half_can_call(self)) return WEIR_OK;
    weir_status status = check_connection(self);
    if (status == WEIR_OK && !is_sent(socket)) return WEIR_OK;
    /* A peer that may have been cut short must not see a clean end first. The close will give it
     * one, or a reset if any of its bytes are unread. */
    if (status == WEIR_OK && !atomic_load(&socket->cut)) {
        pthread_mutex_lock(&socket->lock);
        status = weir__half_conclude(self, shutdown(socket->fd, SHUT_WR), 0);
        socket->shut = true;
    }
    if (status != WEIR_OK) return wait_or_hold(self, status);
    become(self, confirm, WAIT_FOR_PEER);
    return confirm(actor, self);
}

static weir_status transmit(weir_actor *actor, void *state) {
    half *self = state;
    weir_socket *socket = self->socket;
    gather items;
    weir__stream_gather(&items, socket->in);
    if (!items.count)
        return weir_in_status(socket->in) < 0 ? become(self, precede_reset, WAIT_FOR_NOTHING)
                                              : become(self, flush, WAIT_FOR_PEER);
    if (!weir__half_can_call(self)) return WEIR_OK;
    struct msghdr message = {.msg_iov = items.parts, .msg_iovlen = items.count};
    pthread_mutex_lock(&socket->lock);
    ssize_t result = items.count == 1
                         ? send(socket->fd, items.items->data, items.size, MSG_NOSIGNAL)
                         : sendmsg(socket->fd, &message, MSG_NOSIGNAL);
    weir_status status = weir__half_conclude(self, result, items.size);
    self->wait = result < (ssize_t)items.size ? WAIT_FOR_PEER : WAIT_FOR_NOTHING;
    if (status != WEIR_OK) return wait_or_hold(self, status);
    weir__stream_advance(&items, socket->in, (size_t)result);
    return WEIR_OK;
}

void weir_write_socket(weir_out *stream, weir_socket *socket) {
    weir_actor *actor = socket ? weir__half_new(socket, WEIR_WRITABLE, transmit) : NULL;
    if (!actor) return;
    socket->in = stream_consume(stream, actor, socket->capacity);
    weir_in_set_sees_errors(socket->in);
    socket->writer.wait = WAIT_FOR_NOTHING;
    weir__half_add_port(&socket->writer);
}
