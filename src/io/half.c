#include "half.h"
#include "opener.h"

#include <inttypes.h>
#include <weir/timer.h>

/* No event says that the peer has taken a few more bytes, so a limit is checked this often. */
enum { CHECKS_PER_LIMIT = 4 };

void weir__half_pause(half *self) {
    self->backoff = longer_pause(self->backoff);
    self->resume = weir_after(self->backoff);
}

weir_time weir__half_stalled_for(half *self, uint64_t progress) {
    weir_time now = weir_now();
    if (progress != self->progress || self->since == WEIR_NEVER) self->since = now;
    self->progress = progress;
    return now - self->since;
}

static bool is_idle(half *self, weir_time stalled, weir_time now) {
    weir_socket *socket = self->socket;
    if (stalled < socket->idle || now - atomic_load(&socket->active) < socket->idle) return false;
    if (self->event == WEIR_READABLE && weir__socket_graph_is_busy(socket)) {
        self->since = now;
        return false;
    }
    /* The graph may have come to rest by writing its reply just now. */
    return now - atomic_load(&socket->active) >= socket->idle;
}

static weir_status fail_idle(const weir_socket *socket) {
    return weir_fail(WEIR_EEXPIRED, "the connection to %s was idle for %" PRId64 " ms",
                     socket_name(socket), socket->idle / WEIR_MS);
}

/* A writer that waits for its input is not at its port, so the reader keeps the idle limit for
 * both. This actor takes that over when the reader has ended, with the reader's readings. */
static weir_status watch_writer(weir_actor *actor, void *state) {
    weir_socket *socket = state;
    pthread_mutex_lock(&socket->lock);
    bool writing = !socket->writer.ended, reading = !socket->reader.ended;
    size_t queued = writing && !reading ? weir__socket_queued(socket) : 0;
    pthread_mutex_unlock(&socket->lock);
    if (!writing) return WEIR_DONE;
    if (reading) return WEIR_OK;
    weir_time stalled = weir__half_stalled_for(&socket->reader, queued);
    return is_idle(&socket->reader, stalled, weir_now()) ? fail_idle(socket) : WEIR_OK;
}

static void add_writer_watch(weir_socket *socket) {
    weir_actor_options options = {
        .name = "idle limit", .turn = watch_writer, .state = socket, .background = true};
    weir_timer_every(weir_timer_new(weir_actor_new_with(socket->graph, &options)),
                     socket->idle / CHECKS_PER_LIMIT + 1);
}

/* Returns WEIR_EAGAIN, a failure, or WEIR_OK if it is only the loop's report that is late. */
static weir_status check_limits(half *self, weir_time now, weir_time cutoff) {
    weir_socket *socket = self->socket;
    if (!self->resume && socket_is_open(socket) && weir__poll_now(socket->fd, self->event))
        return WEIR_OK;
    self->checked = now;
    weir_time stalled = weir__half_stalled_for(self, weir__socket_queued(socket));
    if (socket->idle && is_idle(self, stalled, now)) return fail_idle(socket);
    if (now >= cutoff && stalled >= WRITE_PATIENCE)
        return weir_fail(WEIR_EEXPIRED, "the listener's grace time is over, and %s reads no more",
                         socket_name(socket));
    return WEIR_EAGAIN;
}

/* An alarm that is early does no harm, so one that is set stays, however much moves. */
static weir_status wake_by(half *self, weir_port *port, weir_time now, weir_time deadline) {
    if (deadline < self->alarm || self->alarm <= now)
        weir_port_wake_at(port, self->alarm = deadline);
    return WEIR_EAGAIN;
}

/* For a port that is not ready. The end of the grace time gives the reader its last turns. */
static weir_status wait_within_limits(half *self, weir_port *port) {
    weir_socket *socket = self->socket;
    weir_time cutoff = socket_is_open(socket) ? socket_cutoff(socket) : WEIR_NEVER;
    if (!socket->idle && cutoff == WEIR_NEVER && !self->resume && !self->recount)
        return WEIR_EAGAIN;

    weir_time now = weir_now(), due = self->resume ? self->resume : WEIR_NEVER;
    if (self->wait == WAIT_FOR_NOTHING) return wake_by(self, port, now, due);
    if (self->recount && now >= self->recount) return WEIR_OK;
    if (self->recount) due = earlier(due, self->recount);
    weir_time limit = socket->idle ? socket->idle : WEIR_NEVER;
    if (self->event == WEIR_READABLE) {
        if (now >= cutoff) return WEIR_OK;
        due = earlier(due, cutoff);
    } else if (cutoff != WEIR_NEVER) {
        limit = earlier(limit, WRITE_PATIENCE);
    }
    if (limit == WEIR_NEVER) return wake_by(self, port, now, due);

    if (self->since == WEIR_NEVER) self->since = now;
    weir_time period = limit / CHECKS_PER_LIMIT;
    weir_status status =
        now - self->checked >= period ? check_limits(self, now, cutoff) : WEIR_EAGAIN;
    if (status != WEIR_EAGAIN) return status;
    return wake_by(self, port, now, earlier(due, self->checked + period));
}

static weir_status poll_peer(const half *self, weir_port *port) {
    const weir_socket *socket = self->socket;
    if (self->wait == WAIT_FOR_NOTHING) return WEIR_OK;
    if (!socket_is_open(socket)) return WEIR_EAGAIN;
    if (socket->opener && socket->opener->failed) return WEIR_OK;
    if (self->event == WEIR_READABLE && atomic_load(&socket->layer_has_received)) return WEIR_OK;
    return weir__watch_ready(socket->watch, self->event, port);
}

weir_status weir__half_ready(weir_port *port, void *state) {
    half *self = state;
    if (self->resume && weir_now() >= self->resume) self->resume = 0;
    weir_status status = self->resume ? WEIR_EAGAIN : poll_peer(self, port);
    return status == WEIR_EAGAIN ? wait_within_limits(self, port) : status;
}

void weir__half_detach(weir_port *port, void *state) {
    half *self = state;
    weir_socket *socket = self->socket;
    if (socket_is_open(socket) && socket->watch) weir__watch_detach(socket->watch, self->event);
    weir__grace_leave(socket->grace, &self->waiter);
}

void weir__half_add_port(half *self, const weir_port_kind *kind) {
    self->port = weir_port_new(self->actor, kind, self);
    if (self->socket->grace) weir__grace_join(self->socket->grace, &self->waiter, self->port);
}

bool weir__half_can_call(half *self) {
    if (socket_is_open(self->socket)) return true;
    half_set_wait(self, WAIT_FOR_PEER);
    return false;
}

void weir__half_begin_call(half *self) {
    pthread_mutex_lock(&self->socket->lock);
    self->socket->awaited = self->event;
    self->socket->moved = false;
}

/* A layer may have to write before it can read on, or the reverse. That is rare, and the other half
 * has the watch's place for that event, so this one just tries again. */
weir_status weir__half_end_call(half *self, weir_status status) {
    weir_socket *socket = self->socket;
    bool crossed = socket->awaited != self->event;
    if (socket->moved) self->since = WEIR_NEVER;
    pthread_mutex_unlock(&socket->lock);
    half_set_wait(self, status == WEIR_EAGAIN && !crossed ? WAIT_FOR_PEER : WAIT_FOR_NOTHING);
    if (status == WEIR_EAGAIN && crossed) weir__half_pause(self);
    return status;
}

static weir_status finish(weir_actor *actor, void *state, weir_status outcome) {
    half *self = state;
    weir_socket *socket = self->socket;
    self->clean = outcome >= 0;
    self->since = WEIR_NEVER;
    if (self == &socket->writer) {
        weir_bytes_release(&socket->unsent);
        if (socket->account) weir__account_set_backlog(socket->account, 0);
    }
    pthread_mutex_lock(&socket->lock);
    self->ended = true;
    weir__socket_release(socket);
    pthread_mutex_unlock(&socket->lock);
    return outcome;
}

weir_actor *weir__half_new(weir_socket *socket, weir_poll_event event, weir_turn_fn *turn) {
    half *self = event == WEIR_READABLE ? &socket->reader : &socket->writer;
    const char *name = event == WEIR_READABLE ? "read socket" : "write socket";
    if (self->socket) {
        weir_graph_fail(socket->graph,
                        weir_fail(WEIR_EMISUSE, "the socket to %s has an actor \"%s\" already",
                                  socket_name(socket), name));
        return NULL;
    }
    *self = (half){.socket = socket, .event = event, .since = WEIR_NEVER};
    if (socket->idle && socket->reader.socket && socket->writer.socket) add_writer_watch(socket);
    weir_actor_options options = {
        .name = name, .turn = turn, .state = self, .finish = finish, .finish_only_frees = true};
    return self->actor = weir_actor_new_with(socket->graph, &options);
}
