/* The port for the readiness of any descriptor.
 *
 * libuv would make the descriptor non-blocking, refuse a second port for it, and abort on a regular
 * file. So it is given an epoll instance that holds only this one. */
#include "loop.h"

#include <errno.h>
#include <poll.h>
#include <sys/epoll.h>
#include <unistd.h>
#include <weir/port.h>

typedef struct poll_port {
    struct pollfd target;
    watch *watch; /* NULL: it cannot be polled, and so is always ready */
} poll_port;

static weir_status ready(weir_port *port, void *state) {
    poll_port *self = state;
    weir_status status = WEIR_OK;
    while (status == WEIR_OK && self->watch && poll(&self->target, 1, 0) <= 0) {
        weir__watch_clear(self->watch, WEIR_READABLE);
        status = weir__watch_ready(self->watch, WEIR_READABLE, port);
    }
    return status;
}

static void detach(weir_port *port, void *state) {
    poll_port *self = state;
    if (!self->watch) return;
    weir__watch_detach(self->watch, WEIR_READABLE);
    weir__watch_free(self->watch);
}

static weir_status watch_target(poll_port *self, weir_loop *loop) {
    int fd = self->target.fd, set = epoll_create1(EPOLL_CLOEXEC);
    struct epoll_event event = {.events = self->target.events == POLLIN ? EPOLLIN : EPOLLOUT};
    if (set >= 0 && !epoll_ctl(set, EPOLL_CTL_ADD, fd, &event)) {
        self->watch = weir__watch_new(loop, set, false);
        return self->watch ? WEIR_OK : weir_last_error()->status;
    }
    int error = set == fd ? EBADF : errno;
    if (set >= 0) close(set);
    return error == EPERM ? WEIR_OK : weir_fail_errno(error, "poll descriptor %d", fd);
}

weir_port *weir_poll_new(weir_actor *actor, weir_loop *loop, int fd, weir_poll_event event) {
    static const weir_port_kind kind = {.name = "descriptor", .ready = ready, .detach = detach};
    weir_graph *graph = weir_actor_graph(actor);
    poll_port *self = weir_graph_alloc(graph, sizeof *self);
    if (!self) return NULL;
    self->target = (struct pollfd){.fd = fd, .events = event == WEIR_READABLE ? POLLIN : POLLOUT};
    weir_status status = watch_target(self, loop);
    if (status != WEIR_OK) weir_graph_fail(graph, status);
    return weir_port_new(actor, &kind, self);
}
