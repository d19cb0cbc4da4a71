/* The listener: an actor that turns a permit and a connection into a child graph. */
#include "socket.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>
#include <weir/port.h>
#include <weir/timer.h>

enum { CONNECTIONS = 10000 };

#define PAUSE (100 * WEIR_MS)
#define GRACE WEIR_SECOND

typedef struct listener {
    weir_loop *loop;
    watch *watch;
    int fd;
    weir_address address;
    weir_serve_fn *serve;
    void *context;
    weir_listen_options options; /* with handles of its own */
    weir_port *permit, *pause;
    size_t accepted;
    grace grace;
} listener;

/* The path of a Unix address, or NULL. */
static const char *path_of(const weir_address *address) {
    return strncmp(address->text, "unix:", 5) ? NULL : address->text + 5;
}

/* Removes the file of a Unix socket that nobody listens at, and says whether it has. */
static bool remove_stale(weir_address *address) {
    const char *path = path_of(address);
    struct stat info;
    bool stale = false;
    int probe =
        path && !lstat(path, &info) && S_ISSOCK(info.st_mode) ? weir__socket_open(address) : -1;
    if (probe >= 0) {
        stale = connect(probe, address_raw(address), address->size) && errno == ECONNREFUSED;
        close(probe);
    }
    return stale && !unlink(path);
}

static bool bind_to(int fd, weir_address *address) {
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    if (!bind(fd, address_raw(address), address->size)) return true;
    int error = errno;
    if (error == EADDRINUSE && remove_stale(address))
        return !bind(fd, address_raw(address), address->size);
    errno = error;
    return false;
}

static weir_status open_listener(listener *self) {
    weir_address *address = &self->address;
    int fd = self->fd = weir__socket_open(address);
    if (fd < 0 || !bind_to(fd, address) || listen(fd, SOMAXCONN) ||
        getsockname(fd, address_raw(address), &(socklen_t){address->size})) {
        weir_status status = weir_fail_errno(errno, "listen at %s", address->text);
        if (fd >= 0) close(fd);
        return status;
    }
    weir__address_describe(address);
    self->watch = weir__watch_new(self->loop, fd, false);
    if (self->watch) return WEIR_OK;
    if (path_of(address)) unlink(path_of(address));
    return weir_last_error()->status;
}

static void connection_done(weir_graph *child, weir_status result, void *context) {
    listener *self = context;
    if (self->options.done) self->options.done(child, result, self->context);
    weir_semaphore_release(self->options.permits, 1);
}

static void start_connection(listener *self, weir_graph *parent, int fd, const weir_address *peer) {
    weir_graph_options options = {.name = "connection",
                                  .parent = parent,
                                  .done = connection_done,
                                  .context = self,
                                  .fails_alone = true};
    weir_loop *loop = self->loop;
    if (self->options.loop_count) {
        loop = self->options.loops[self->accepted++ % self->options.loop_count];
        options.runtime = weir_loop_runtime(loop);
    }
    weir_graph *child = weir_graph_new(&options);
    weir_socket *socket =
        weir__socket_accepted(child, loop, fd, peer, &self->options.socket, &self->grace);
    if (socket) self->serve(child, socket, self->context);
    if (!child) return;
    weir_graph_start(child);
    weir_graph_release(child);
}

static weir_status accept_failed(listener *self, int error) {
    switch (error) {
    case EAGAIN: weir__watch_clear(self->watch, WEIR_READABLE); return WEIR_OK;
    case EBADF:
    case EINVAL:
    case ENOTSOCK: return weir_fail_errno(error, "accept at %s", self->address.text);
    case ECONNABORTED:
    case EINTR: return WEIR_OK;
    default: /* Out of descriptors or memory, most likely, and no event says when that is over. */
        weir_timer_after(self->pause, PAUSE);
        weir_port_switch(self->pause, true);
        return WEIR_OK;
    }
}

static weir_status accept_one(weir_actor *actor, void *state) {
    listener *self = state;
    weir_port_switch(self->pause, false);
    weir_address peer = {0};
    socklen_t size = sizeof peer.storage;
    int fd = accept4(self->fd, address_raw(&peer), &size, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (fd < 0) return accept_failed(self, errno);
    peer.size = size;
    weir__address_describe(&peer);

    weir_permit_take(self->permit);
    start_connection(self, weir_actor_graph(actor), fd, &peer);
    return WEIR_OK;
}

static weir_status ready(weir_port *port, void *state) {
    return weir__watch_ready(((listener *)state)->watch, WEIR_READABLE, port);
}

static void detach(weir_port *port, void *state) {
    weir__watch_detach(((listener *)state)->watch, WEIR_READABLE);
}

/* The loop closes the descriptor a moment later, but the address is free as this returns. */
static weir_status finish(weir_actor *actor, void *state, weir_status outcome) {
    listener *self = state;
    if (path_of(&self->address)) unlink(path_of(&self->address));
    shutdown(self->fd, SHUT_RDWR);
    weir__watch_free(self->watch);
    if (outcome == WEIR_STOPPED)
        weir__grace_begin(&self->grace, self->options.grace ? self->options.grace : GRACE);
    return outcome;
}

static void clean_up(void *state) {
    listener *self = state;
    weir_semaphore_free(self->options.permits);
    weir_pool_free(self->options.socket.pool);
    pthread_mutex_destroy(&self->grace.lock);
}

static weir_status hold_handles(weir_graph *graph, weir_listen_options *options) {
    if (options->socket.pool) weir_pool_retain(options->socket.pool);
    weir_semaphore_options own = {.name = "connections", .allocator = weir_graph_allocator(graph)};
    size_t count = options->connections ? options->connections : CONNECTIONS;
    options->permits = options->permits ? weir_semaphore_retain(options->permits)
                                        : weir_semaphore_new(count, &own);
    return options->permits ? WEIR_OK : weir_last_error()->status;
}

static weir_status copy_loops(weir_graph *graph, weir_listen_options *options) {
    if (!options->loop_count) return WEIR_OK;
    for (size_t i = 0; i < options->loop_count; i++)
        if (!options->loops || !options->loops[i])
            return weir_fail(WEIR_EINVAL, "loop %zu of the listener is NULL", i);
    size_t size = options->loop_count * sizeof *options->loops;
    weir_loop **copy = weir_graph_alloc(graph, size);
    if (!copy) return WEIR_ENOMEM;
    options->loops = memcpy(copy, options->loops, size);
    return WEIR_OK;
}

void weir_listen(weir_graph *graph, weir_loop *loop, const weir_address *address,
                 weir_serve_fn *serve, void *context, const weir_listen_options *options) {
    static const weir_port_kind kind = {.name = "listener", .ready = ready, .detach = detach};
    if (!address || !serve) {
        weir_graph_fail(graph,
                        weir_fail(WEIR_EINVAL, "a listener needs an address and a function"));
        return;
    }
    listener *self = weir_graph_alloc(graph, sizeof *self);
    if (!self) return;
    *self = (listener){.loop = loop, .address = *address, .serve = serve, .context = context};
    pthread_mutex_init(&self->grace.lock, NULL);
    if (!weir_graph_defer(graph, clean_up, self)) return;
    if (options) self->options = *options;
    weir_status status = hold_handles(graph, &self->options);
    if (self->options.grace < 0)
        status = weir_fail(WEIR_EINVAL, "a listener's grace time is negative");
    if (status == WEIR_OK) status = copy_loops(graph, &self->options);
    if (status == WEIR_OK) status = open_listener(self);
    if (status != WEIR_OK) {
        weir_graph_fail(graph, status);
        return;
    }
    if (self->options.bound) *self->options.bound = self->address;

    const char *name = self->options.name ? self->options.name : "listen";
    weir_actor *actor = weir_actor_new_with(
        graph,
        &(weir_actor_options){.name = name, .turn = accept_one, .state = self, .finish = finish});
    if (!actor) return;
    self->pause = weir_timer_new(actor);
    weir_port_switch(self->pause, false);
    weir_port_new(actor, &kind, self);
    self->permit = weir_permit_new(actor, self->options.permits, 1);
}
