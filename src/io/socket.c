/* Opening and closing a connection.
 *
 * A peer that has not been sent the end of a stream takes a clean close for word that all it sent
 * has been dealt with. Such a socket therefore stays open until its graph has a result. */
#include "socket.h"

#include <errno.h>
#include <linux/sockios.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <weir/snapshot.h>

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

static bool ended_cleanly(const weir_socket *self) {
    return self->writer.socket ? self->writer.clean : self->reader.clean;
}

static void close_socket(weir_socket *self, bool cleanly) {
    if (!self->watch) return;
    if (!cleanly) reset_on_close(self->fd);
    weir__watch_free(self->watch);
    self->watch = NULL;
}

/* A graph that reads several sockets may take them in turn, and a server may put off the next until
 * the last is closed. So of those, only the one that the graph was made to serve waits. */
static bool awaits_result(const weir_socket *self) {
    return ended_cleanly(self) && !self->shut && (self->grace || self->list->readers == 1);
}

static bool is_at_work(const half *self) { return self->socket && !self->ended; }

void weir__socket_release(half *ended) {
    weir_socket *self = ended->socket;
    pthread_mutex_lock(&self->lock);
    ended->ended = true;
    if (!is_at_work(&self->reader) && !is_at_work(&self->writer) && !awaits_result(self))
        close_socket(self, ended_cleanly(self));
    pthread_mutex_unlock(&self->lock);
}

static void graph_ended(void *context, weir_graph *graph, weir_status result) {
    const socket_list *list = context;
    if (graph != list->graph) return;
    for (weir_socket *self = list->first; self; self = self->next)
        close_socket(self, result >= 0 && ended_cleanly(self));
}

/* NULL after a construction error, or on making one. */
static socket_list *list_of(weir_graph *graph) {
    static const char key;
    socket_list *list = weir_graph_observer(graph, &key);
    if (list) return list;
    list = weir_graph_alloc(graph, sizeof *list);
    if (!list) return NULL;
    list->graph = graph;
    weir_observer observer = {
        .ended = graph_ended, .context = list, .key = &key, .uncounted = true};
    return weir_graph_observe(graph, &observer) ? list : NULL;
}

static void clean_up(void *state) {
    weir_socket *self = state;
    close_socket(self, false);
    weir_pool_free(self->pool);
    pthread_mutex_destroy(&self->lock);
}

/* `ready` is false for a descriptor that must be polled before it is used. */
static weir_socket *adopt(weir_graph *graph, weir_loop *loop, int fd, const weir_address *peer,
                          const weir_socket_options *given, bool ready) {
    weir_socket_options options = given ? *given : (weir_socket_options){0};
    if (options.idle < 0)
        weir_graph_fail(graph, weir_fail(WEIR_EINVAL, "a socket's idle limit is negative"));
    socket_list *list = list_of(graph);
    weir_socket *self = list ? weir_graph_alloc(graph, sizeof *self) : NULL;
    if (!self) {
        reset_on_close(fd);
        close(fd);
        return NULL;
    }
    self->watch = weir__watch_new(loop, fd, ready);
    if (!self->watch) {
        weir_graph_fail(graph, weir_last_error()->status);
        return NULL;
    }
    self->list = list;
    self->next = list->first;
    list->first = self;
    self->graph = graph;
    self->loop = loop;
    self->fd = fd;
    self->idle = options.idle;
    self->capacity = options.capacity ? options.capacity : 4;
    self->pool = options.pool ? weir_pool_retain(options.pool) : NULL;
    self->peer = *peer;
    pthread_mutex_init(&self->lock, NULL);
    return weir_graph_defer(graph, clean_up, self) ? self : NULL;
}

weir_socket *weir__socket_accepted(weir_graph *graph, weir_loop *loop, int fd,
                                   const weir_address *peer, const weir_socket_options *options,
                                   grace *listener) {
    weir_socket *self = adopt(graph, loop, fd, peer, options, true);
    if (!self) return NULL;
    self->connected = true;
    self->grace = listener;
    return self;
}

/* Returns 0 or an errno. A Unix socket does not wait in a full backlog, as TCP does: it gives
 * EAGAIN, and no event says when to try again. */
static int start_connecting(int fd, weir_address *peer) {
    return !connect(fd, address_raw(peer), peer->size) || errno == EINPROGRESS ? 0 : errno;
}

weir_socket *weir_connect(weir_graph *graph, weir_loop *loop, const weir_address *address,
                          const weir_socket_options *options) {
    if (!address) weir_graph_fail(graph, weir_fail(WEIR_EINVAL, "the address is NULL"));
    if (!graph || !address || weir_graph_error(graph)) return NULL;
    weir_address peer = *address;
    int fd = weir__socket_open(&peer), error = fd < 0 ? errno : start_connecting(fd, &peer);
    if (error && error != EAGAIN) {
        weir_graph_fail(graph, weir_fail_errno(error, "connect to %s", peer.text));
        if (fd >= 0) close(fd);
        return NULL;
    }
    weir_socket *self = adopt(graph, loop, fd, &peer, options, error == EAGAIN);
    if (self) atomic_store(&self->refused_for_now, error == EAGAIN);
    return self;
}

bool weir__socket_reconnect(weir_socket *self) {
    pthread_mutex_lock(&self->lock);
    int error = atomic_load(&self->refused_for_now) ? start_connecting(self->fd, &self->peer) : 0;
    if (error != EAGAIN) {
        if (error) weir__socket_note_error(self, error);
        atomic_store(&self->refused_for_now, false);
    }
    pthread_mutex_unlock(&self->lock);
    return error != EAGAIN;
}

void weir__socket_note_error(weir_socket *self, int error) {
    if (self->error) return;
    self->error = error;
    self->unreachable = !self->connected && error != ECONNRESET && error != EPIPE;
}

size_t weir__socket_queued(const weir_socket *self) {
    int queued;
    return ioctl(self->fd, SIOCOUTQ, &queued) ? 0 : (size_t)queued;
}

const weir_address *weir_socket_peer(const weir_socket *socket) {
    return socket ? &socket->peer : NULL;
}

weir_loop *weir_socket_loop(const weir_socket *socket) { return socket ? socket->loop : NULL; }

typedef struct stop_port {
    grace *grace;
    grace_waiter waiter;
} stop_port;

static weir_status stop_ready(weir_port *port, void *state) {
    return atomic_load(&((stop_port *)state)->grace->begun) ? WEIR_OK : WEIR_EAGAIN;
}

static void stop_detach(weir_port *port, void *state) {
    stop_port *self = state;
    weir__grace_leave(self->grace, &self->waiter);
}

weir_port *weir_socket_stop_port_new(weir_actor *actor, weir_socket *socket) {
    static const weir_port_kind kind = {
        .name = "listener's stop", .ready = stop_ready, .detach = stop_detach};
    weir_graph *graph = weir_actor_graph(actor);
    if (!socket || !socket->grace || socket->graph != graph) {
        weir_graph_fail(graph, weir_fail(WEIR_EMISUSE, "weir_socket_stop_port_new needs a socket "
                                                       "that a listener gave to this graph"));
        return NULL;
    }
    stop_port *self = weir_graph_alloc(graph, sizeof *self);
    if (!self) return NULL;
    self->grace = socket->grace;
    socket->sees_stop = true;
    weir_port *port = weir_port_new(actor, &kind, self);
    weir__grace_join(self->grace, &self->waiter, port);
    return port;
}
