#include "half.h"
#include "socket.h"
#include "survey.h"

#include <errno.h>
#include <inttypes.h>
#include <weir/timer.h>

/* No event says that the peer has taken a few more bytes, so a limit is checked this often. */
enum { CHECKS_PER_LIMIT = 4 };

#define SHORTEST_PAUSE WEIR_MS
#define LONGEST_PAUSE (128 * WEIR_MS)

static weir_time earlier(weir_time a, weir_time b) { return a < b ? a : b; }

void weir__half_pause(half *self) {
    self->backoff = self->backoff ? earlier(2 * self->backoff, LONGEST_PAUSE) : SHORTEST_PAUSE;
    self->resume = weir_after(self->backoff);
}

weir_time weir__half_stalled_for(half *self, uint64_t progress) {
    weir_time now = weir_now();
    if (progress != self->progress || self->since == WEIR_NEVER) self->since = now;
    self->progress = progress;
    return now - self->since;
}

/* Whether the graph is still dealing with what it has read, or is making something to write. */
static bool graph_is_busy(const weir_socket *socket) {
    const weir_actor *reader = socket->reader.actor, *writer = socket->writer.actor;
    return weir__survey(reader, WEIR_PORT_OUTPUT, writer).busy ||
           weir__survey(writer, WEIR_PORT_INPUT, reader).busy;
}

static bool is_idle(half *self, weir_time stalled, weir_time now) {
    weir_socket *socket = self->socket;
    if (stalled < socket->idle || now - atomic_load(&socket->active) < socket->idle) return false;
    if (self->event == WEIR_READABLE && graph_is_busy(socket)) {
        self->since = now;
        return false;
    }
    /* The graph may have come to rest by writing its reply just now. */
    return now - atomic_load(&socket->active) >= socket->idle;
}

static weir_status fail_idle(const weir_socket *socket) {
    return weir_fail(WEIR_EEXPIRED, "the connection to %s was idle for %" PRId64 " ms",
                     socket->peer.text, socket->idle / WEIR_MS);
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
    if (!self->resume && weir__poll_now(socket->fd, self->event)) return WEIR_OK;
    self->checked = now;
    weir_time stalled = weir__half_stalled_for(self, weir__socket_queued(socket));
    if (socket->idle && is_idle(self, stalled, now)) return fail_idle(socket);
    if (now >= cutoff && stalled >= WRITE_PATIENCE)
        return weir_fail(WEIR_EEXPIRED, "the listener's grace time is over, and %s reads no more",
                         socket->peer.text);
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
    weir_time cutoff = socket_cutoff(socket);
    if (!socket->idle && cutoff == WEIR_NEVER && !self->resume) return WEIR_EAGAIN;

    weir_time now = weir_now(), due = self->resume ? self->resume : WEIR_NEVER;
    if (self->wait == WAIT_FOR_NOTHING) return wake_by(self, port, now, due);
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

static weir_status ready(weir_port *port, void *state) {
    half *self = state;
    if (self->resume && weir_now() >= self->resume) self->resume = 0;
    weir_status status = WEIR_EAGAIN;
    if (!self->resume)
        status = self->wait == WAIT_FOR_NOTHING
                     ? WEIR_OK
                     : weir__watch_ready(self->socket->watch, self->event, port);
    return status == WEIR_EAGAIN ? wait_within_limits(self, port) : status;
}

static void detach(weir_port *port, void *state) {
    half *self = state;
    weir__watch_detach(self->socket->watch, self->event);
    weir__grace_leave(self->socket->grace, &self->waiter);
}

void weir__half_add_port(half *self) {
    static const weir_port_kind kind = {.name = "socket", .ready = ready, .detach = detach};
    weir_port *port = weir_port_new(self->actor, &kind, self);
    if (self->socket->grace) weir__grace_join(self->socket->grace, &self->waiter, port);
}

bool weir__half_can_call(half *self) {
    if (!atomic_load(&self->socket->refused_for_now)) return true;
    if (weir__socket_reconnect(self->socket)) return true;
    self->wait = WAIT_FOR_PEER;
    weir__half_pause(self);
    return false;
}

weir_status weir__half_fail(const half *self) {
    const weir_socket *socket = self->socket;
    const char *verb = self->event == WEIR_READABLE ? "read from" : "write to";
    return weir_fail_errno(socket->error, "%s %s", socket->unreachable ? "connect to" : verb,
                           socket->peer.text);
}

weir_status weir__half_conclude(half *self, ssize_t result, size_t most) {
    weir_socket *socket = self->socket;
    if (result < 0 && errno != EAGAIN && errno != EINTR) weir__socket_note_error(socket, errno);
    /* EPIPE says that the peer had closed its half in good order before it reset the other. */
    bool ended = result == 0 && self->event == WEIR_READABLE && socket->error == EPIPE;
    bool failed = result <= 0 && socket->error && !ended;
    socket->connected |= result >= 0 && !failed;
    pthread_mutex_unlock(&socket->lock);

    if (failed) return weir__half_fail(self);
    if (result < (ssize_t)most) weir__watch_clear(socket->watch, self->event);
    if (result > 0) {
        if (socket->idle) atomic_store(&socket->active, weir_now());
        self->since = WEIR_NEVER;
    }
    return result < 0 ? WEIR_EAGAIN : WEIR_OK;
}

static weir_status finish(weir_actor *actor, void *state, weir_status outcome) {
    half *self = state;
    self->clean = outcome >= 0;
    self->since = WEIR_NEVER;
    weir__socket_release(self);
    return outcome;
}

weir_actor *weir__half_new(weir_socket *socket, weir_poll_event event, weir_turn_fn *turn) {
    half *self = event == WEIR_READABLE ? &socket->reader : &socket->writer;
    const char *name = event == WEIR_READABLE ? "read socket" : "write socket";
    if (self->socket) {
        weir_graph_fail(socket->graph,
                        weir_fail(WEIR_EMISUSE, "the socket to %s has an actor \"%s\" already",
                                  socket->peer.text, name));
        return NULL;
    }
    *self = (half){.socket = socket, .event = event, .since = WEIR_NEVER};
    if (socket->idle && socket->reader.socket && socket->writer.socket) add_writer_watch(socket);
    weir_actor_options options = {
        .name = name, .turn = turn, .state = self, .finish = finish, .finish_only_frees = true};
    return self->actor = weir_actor_new_with(socket->graph, &options);
}
