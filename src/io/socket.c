/* A connection, and the actors that read and write it. */
#include "socket.h"
#include "loop.h"
#include "stream.h"

#include <errno.h>
#include <inttypes.h>
#include <linux/sockios.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <weir/port.h>

/* The reader or the writer. */
typedef struct half {
    weir_socket *socket; /* NULL: it has not been added */
    weir_poll_event event;
    bool clean;      /* how it ended */
    weir_time since; /* when this wait for the peer began, or WEIR_NEVER */
    weir_time alarm; /* when the port will be woken to look at that */
} half;

struct weir_socket {
    weir_graph *graph;
    weir_loop *loop;
    watch *watch; /* NULL: closed */
    int fd;
    weir_time idle;
    _Atomic weir_time active; /* when a byte last moved, if there is an `idle` */
    size_t capacity;
    weir_pool *pool;
    weir_port *buffer;
    weir_out *out;
    weir_in *in;
    half halves[2];
    weir_address peer;

    /* The kernel reports an error once, and to the reader what follows looks like a clean end. So
     * calls are made under this lock, and the first error is kept for both halves. */
    pthread_mutex_t lock;
    int error, users;
    bool connected;
};

static void set_option(int fd, int level, int name) {
    setsockopt(fd, level, name, &(int){1}, sizeof(int));
}

int weir__socket_open(weir_address *address) {
    sa_family_t family;
    memcpy(&family, address->storage, sizeof family);
    int fd = socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd >= 0 && family != AF_UNIX) { /* those that it accepts inherit these */
        set_option(fd, IPPROTO_TCP, TCP_NODELAY);
        set_option(fd, SOL_SOCKET, SO_KEEPALIVE);
    }
    return fd;
}

static void reset_on_close(int fd) {
    setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1}, sizeof(struct linger));
}

static void close_socket(weir_socket *self) {
    if (!self->watch) return;
    half *writer = &self->halves[WEIR_WRITABLE];
    if (!(writer->socket ? writer : &self->halves[WEIR_READABLE])->clean) reset_on_close(self->fd);
    weir__watch_free(self->watch);
    self->watch = NULL;
}

static void clean_up(void *state) {
    weir_socket *self = state;
    close_socket(self);
    weir_pool_free(self->pool);
    pthread_mutex_destroy(&self->lock);
}

static weir_socket *adopt(weir_graph *graph, weir_loop *loop, int fd, const weir_address *peer,
                          const weir_socket_options *given, bool connected) {
    weir_socket_options options = given ? *given : (weir_socket_options){0};
    if (options.idle < 0)
        weir_graph_fail(graph, weir_fail(WEIR_EINVAL, "a socket's idle limit is negative"));
    weir_socket *self = weir_graph_alloc(graph, sizeof *self);
    if (!self) {
        reset_on_close(fd);
        close(fd);
        return NULL;
    }
    self->watch = weir__watch_new(loop, fd, connected);
    if (!self->watch) {
        weir_graph_fail(graph, weir_last_error()->status);
        return NULL;
    }
    self->graph = graph;
    self->loop = loop;
    self->fd = fd;
    self->idle = options.idle;
    self->capacity = options.capacity ? options.capacity : 4;
    self->pool = options.pool ? weir_pool_retain(options.pool) : NULL;
    self->peer = *peer;
    self->connected = connected;
    pthread_mutex_init(&self->lock, NULL);
    return weir_graph_defer(graph, clean_up, self) ? self : NULL;
}

weir_socket *weir__socket_accepted(weir_graph *graph, weir_loop *loop, int fd,
                                   const weir_address *peer, const weir_socket_options *options) {
    return adopt(graph, loop, fd, peer, options, true);
}

weir_socket *weir_connect(weir_graph *graph, weir_loop *loop, const weir_address *address,
                          const weir_socket_options *options) {
    if (!address) weir_graph_fail(graph, weir_fail(WEIR_EINVAL, "the address is NULL"));
    if (!graph || !address || weir_graph_error(graph)) return NULL;
    weir_address peer = *address;
    int fd = weir__socket_open(&peer);
    if (fd >= 0 && (!connect(fd, address_raw(&peer), peer.size) || errno == EINPROGRESS))
        return adopt(graph, loop, fd, &peer, options, false);
    weir_graph_fail(graph, weir_fail_errno(errno, "connect to %s", peer.text));
    if (fd >= 0) close(fd);
    return NULL;
}

const weir_address *weir_socket_peer(const weir_socket *socket) {
    return socket ? &socket->peer : NULL;
}

weir_loop *weir_socket_loop(const weir_socket *socket) { return socket ? socket->loop : NULL; }

/* The port is woken at most once in each `idle`, however much moves. */
static weir_status check_idle(half *self, weir_port *port) {
    weir_socket *socket = self->socket;
    weir_time now = weir_now(), active = atomic_load(&socket->active);
    if (self->since == WEIR_NEVER) self->since = now;
    weir_time quiet = now - (active > self->since ? active : self->since);
    if (quiet >= socket->idle)
        return weir_fail(WEIR_EEXPIRED, "the connection to %s was idle for %" PRId64 " ms",
                         socket->peer.text, socket->idle / WEIR_MS);
    if (self->alarm <= now) {
        self->alarm = weir_after(quiet > 0 ? socket->idle - quiet : socket->idle);
        weir_port_wake_at(port, self->alarm);
    }
    return WEIR_EAGAIN;
}

static weir_status ready(weir_port *port, void *state) {
    half *self = state;
    weir_status status = weir__watch_ready(self->socket->watch, self->event, port);
    return status == WEIR_EAGAIN && self->socket->idle ? check_idle(self, port) : status;
}

static void detach(weir_port *port, void *state) {
    half *self = state;
    weir__watch_detach(self->socket->watch, self->event);
}

/* Concludes a call that was made under the lock, which this releases. Returns WEIR_OK, WEIR_EAGAIN
 * or a failure. A call that moved less than it could has also found that the next would wait. */
static weir_status conclude(half *self, ssize_t result, size_t most) {
    weir_socket *socket = self->socket;
    if (result < 0 && errno != EAGAIN && errno != EINTR && !socket->error) socket->error = errno;
    int error = result > 0 ? 0 : socket->error;
    bool connected = socket->connected |= result >= 0 && !error;
    pthread_mutex_unlock(&socket->lock);

    if (error) {
        const char *verb = self->event == WEIR_READABLE ? "read from" : "write to";
        bool refused = !connected && error != ECONNRESET && error != EPIPE;
        return weir_fail_errno(error, "%s %s", refused ? "connect to" : verb, socket->peer.text);
    }
    if (result < (ssize_t)most) weir__watch_clear(socket->watch, self->event);
    if (result > 0 && socket->idle) {
        atomic_store(&socket->active, weir_now());
        self->since = WEIR_NEVER;
    }
    return result < 0 ? WEIR_EAGAIN : WEIR_OK;
}

static weir_status receive(weir_actor *actor, void *state) {
    half *self = state;
    weir_socket *socket = self->socket;
    weir_bytes buffer;
    weir_status status =
        socket->pool ? weir_pool_take(socket->buffer, &buffer, weir_pool_buffer_size(socket->pool))
                     : weir__buffer_cache_take(weir__loop_buffers(socket->loop), &buffer);
    if (status != WEIR_OK) return status;
    pthread_mutex_lock(&socket->lock);
    ssize_t result = recv(socket->fd, buffer.data, buffer.size, 0);
    status = conclude(self, result, buffer.size);
    if (result > 0) {
        buffer.size = (size_t)result;
        weir_put(socket->out, &buffer);
        return WEIR_OK;
    }
    weir_bytes_release(&buffer);
    return status == WEIR_EAGAIN ? WEIR_OK : status == WEIR_OK ? WEIR_DONE : status;
}

/* Closing a socket that has unread input discards what it has not sent yet, so the writer ends only
 * when all is on the wire. TCP_NOTSENT_LOWAT makes that the meaning of writable. */
static weir_status flush(weir_actor *actor, void *state) {
    half *self = state;
    weir_socket *socket = self->socket;
    int error = 0, unsent = 0;
    pthread_mutex_lock(&socket->lock);
    getsockopt(socket->fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error});
    if (!error && socket->peer.port && !ioctl(socket->fd, SIOCOUTQNSD, &unsent) && unsent) {
        set_option(socket->fd, IPPROTO_TCP, TCP_NOTSENT_LOWAT);
        error = EAGAIN;
    }
    errno = error;
    weir_status status = conclude(self, error ? -1 : shutdown(socket->fd, SHUT_WR), 0);
    return status == WEIR_EAGAIN ? WEIR_OK
           : status == WEIR_OK   ? weir_in_status(socket->in)
                                 : status;
}

static weir_status transmit(weir_actor *actor, void *state) {
    half *self = state;
    weir_socket *socket = self->socket;
    gather items;
    weir__stream_gather(&items, socket->in);
    if (!items.count) {
        weir_port_switch(socket->in, false);
        weir_actor_become(actor, flush);
        return WEIR_OK;
    }
    struct msghdr message = {.msg_iov = items.parts, .msg_iovlen = items.count};
    pthread_mutex_lock(&socket->lock);
    ssize_t result = items.count == 1
                         ? send(socket->fd, items.items->data, items.size, MSG_NOSIGNAL)
                         : sendmsg(socket->fd, &message, MSG_NOSIGNAL);
    weir_status status = conclude(self, result, items.size);
    if (status == WEIR_OK) weir__stream_advance(&items, socket->in, (size_t)result);
    return status == WEIR_EAGAIN ? WEIR_OK : status;
}

static weir_status finish(weir_actor *actor, void *state, weir_status outcome) {
    half *self = state;
    weir_socket *socket = self->socket;
    pthread_mutex_lock(&socket->lock);
    self->clean = outcome >= 0;
    if (!--socket->users) close_socket(socket);
    pthread_mutex_unlock(&socket->lock);
    return outcome;
}

static weir_actor *add_half(weir_socket *socket, weir_poll_event event, weir_turn_fn *turn) {
    half *self = &socket->halves[event];
    const char *name = event == WEIR_READABLE ? "read socket" : "write socket";
    if (self->socket) {
        weir_graph_fail(socket->graph,
                        weir_fail(WEIR_EMISUSE, "the socket to %s has an actor \"%s\" already",
                                  socket->peer.text, name));
        return NULL;
    }
    *self = (half){.socket = socket, .event = event, .since = WEIR_NEVER};
    socket->users++;
    weir_actor_options options = {.name = name, .turn = turn, .state = self, .finish = finish};
    return weir_actor_new_with(socket->graph, &options);
}

static const weir_port_kind socket_port = {.name = "socket", .ready = ready, .detach = detach};

weir_out *weir_read_socket(weir_socket *socket) {
    weir_actor *actor = socket ? add_half(socket, WEIR_READABLE, receive) : NULL;
    if (!actor) return NULL;
    socket->out = weir_out_new(actor, &weir_bytes_type);
    weir_port_new(actor, &socket_port, &socket->halves[WEIR_READABLE]);
    if (socket->pool) socket->buffer = weir_pool_port_new(actor, socket->pool);
    return socket->out;
}

void weir_write_socket(weir_out *stream, weir_socket *socket) {
    weir_actor *actor = socket ? add_half(socket, WEIR_WRITABLE, transmit) : NULL;
    if (!actor) return;
    socket->in = stream_consume(stream, actor, socket->capacity);
    weir_port_new(actor, &socket_port, &socket->halves[WEIR_WRITABLE]);
}
