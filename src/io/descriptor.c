#include "descriptor.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <sys/stat.h>
#include <unistd.h>
#include <weir/thread.h>

static weir_status fail(const descriptor *self, int errnum) {
    return weir_fail_errno(errnum, "%s %s", self->writing ? "write to" : "read from", self->label);
}

static const char *make_label(weir_graph *graph, const char *path, int fd) {
    static const char *const standard[] = {"standard input", "standard output", "standard error"};
    char number[32];
    if (!path) {
        if (fd >= 0 && fd <= STDERR_FILENO) return standard[fd];
        snprintf(number, sizeof number, "descriptor %d", fd);
        path = number;
    }
    size_t size = strlen(path) + 1;
    char *copy = weir_graph_alloc(graph, size);
    return copy ? memcpy(copy, path, size) : NULL;
}

/* It avoids the number of a standard stream that is closed, which a later call may be given. */
static weir_status make_interrupt(descriptor *self) {
    self->interrupt = eventfd(0, EFD_CLOEXEC);
    if (self->interrupt >= 0 && self->interrupt <= STDERR_FILENO) {
        int low = self->interrupt;
        self->interrupt = fcntl(low, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
        close(low);
    }
    return self->interrupt < 0 ? fail(self, errno) : WEIR_OK;
}

weir_status weir__descriptor_adopt(descriptor *self, int fd) {
    if (fd < 0 && self->by_name) return weir_fail_errno(errno, "open %s", self->label);
    self->fd = fd;
    struct stat info;
    if (fstat(fd, &info)) return fail(self, errno);
    /* poll() would wait for ever on the wrong end of a pipe. */
    if ((fcntl(fd, F_GETFL) & O_ACCMODE) == (self->writing ? O_RDONLY : O_WRONLY))
        return fail(self, EBADF);
    if (S_ISFIFO(info.st_mode) || S_ISSOCK(info.st_mode))
        self->kind = STREAM_KIND;
    else
        self->kind = isatty(fd) ? TERMINAL_KIND : FILE_KIND;
    return WEIR_OK;
}

void *weir__descriptor_new(weir_graph *graph, size_t size, bool writing, bool by_name,
                           const char *path, int fd) {
    descriptor *self = weir_graph_alloc(graph, size);
    const char *label = make_label(graph, path, fd);
    if (!self || !label) return NULL;
    *self = (descriptor){.fd = -1, .writing = writing, .by_name = by_name, .label = label};
    weir_status status = WEIR_OK;
    if (!by_name)
        status = weir__descriptor_adopt(self, fd);
    else if (!path)
        status = weir_fail(WEIR_EINVAL, "the path of a file is NULL");
    if (status == WEIR_OK) status = make_interrupt(self);
    if (status == WEIR_OK) return self;
    weir_graph_fail(graph, status);
    return NULL;
}

static void interrupt(void *state) { eventfd_write(((descriptor *)state)->interrupt, 1); }

weir_actor *weir__descriptor_actor(weir_graph *graph, descriptor *self, const char *name,
                                   weir_turn_fn *turn, weir_finish_fn *finish) {
    if (!name) name = self->writing ? "write" : "read";
    return weir_actor_new_with(graph, &(weir_actor_options){.name = name,
                                                            .turn = turn,
                                                            .state = self,
                                                            .finish = finish,
                                                            .blocking = true,
                                                            .interrupt = interrupt});
}

weir_status weir__descriptor_wait(descriptor *self) {
    struct pollfd waits[] = {{self->fd, self->writing ? POLLOUT : POLLIN, 0},
                             {self->interrupt, POLLIN, 0}};
    while (poll(waits, 2, -1) < 0)
        if (errno != EINTR) return fail(self, errno);
    return waits[1].revents ? WEIR_CANCELLED : WEIR_OK;
}

static ssize_t run_helper(descriptor *self, void *data, size_t size) {
    if (!self->helper) self->helper = weir__helper_new(self->fd, self->writing);
    return self->helper ? weir__helper_run(self->helper, data, size, self->interrupt) : -1;
}

static ssize_t read_once(descriptor *self, void *data, size_t size) {
    ssize_t result = preadv2(self->fd, &(struct iovec){data, size}, 1, -1, RWF_NOWAIT);
    if (result > 0) return result;
    /* For a file, EAGAIN means that it is not in the page cache, and in Linux 5.10 so may 0. */
    bool undecided = result < 0 && errno == EOPNOTSUPP;
    if (self->kind == FILE_KIND && (result == 0 || errno == EAGAIN)) undecided = true;
    return undecided ? run_helper(self, data, size) : result;
}

static ssize_t write_once(descriptor *self, const gather *items) {
    if (self->kind == FILE_KIND) return writev(self->fd, items->parts, (int)items->count);
    ssize_t result = pwritev2(self->fd, items->parts, (int)items->count, -1, RWF_NOWAIT);
    if (result >= 0 || errno != EOPNOTSUPP) return result;

    /* A pipe that poll() finds writable has room for this much. A terminal promises nothing. */
    char piece[PIPE_BUF];
    size_t size = 0;
    for (size_t i = 0; i < items->count && size < sizeof piece; i++) {
        size_t part = items->parts[i].iov_len;
        if (part > sizeof piece - size) part = sizeof piece - size;
        if (part) memcpy(piece + size, items->parts[i].iov_base, part);
        size += part;
    }
    return self->kind == STREAM_KIND ? write(self->fd, piece, size) : run_helper(self, piece, size);
}

/* What a call came to, with WEIR_EAGAIN if it has to be made again. */
static weir_status conclude(descriptor *self, ssize_t result, size_t *count) {
    *count = result > 0 ? (size_t)result : 0;
    if (result > 0) return WEIR_OK;
    if (result == 0) return self->writing ? fail(self, ENOSPC) : WEIR_DONE;
    if (errno == EAGAIN || errno == EINTR) return WEIR_EAGAIN;
    return errno == ECANCELED ? WEIR_CANCELLED : fail(self, errno);
}

weir_status weir__descriptor_read(descriptor *self, void *data, size_t size, size_t *count) {
    weir_status status;
    do {
        status = weir__descriptor_wait(self);
        if (status == WEIR_OK) status = conclude(self, read_once(self, data, size), count);
    } while (status == WEIR_EAGAIN);
    return status;
}

weir_status weir__descriptor_write(descriptor *self, const gather *items, size_t *count) {
    sigset_t mask = weir_signals_block();
    weir_status status;
    do {
        status = weir__descriptor_wait(self);
        if (status == WEIR_OK) status = conclude(self, write_once(self, items), count);
    } while (status == WEIR_EAGAIN);
    weir_signals_restore(&mask);
    return status;
}

weir_status weir__descriptor_close(descriptor *self, weir_status outcome) {
    weir__helper_free(self->helper);
    close(self->interrupt);
    if (self->by_name && self->fd >= 0 && close(self->fd) && self->writing && outcome >= 0)
        return fail(self, errno);
    return outcome;
}
