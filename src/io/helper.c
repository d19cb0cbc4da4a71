#include "helper.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>
#include <weir/thread.h>

/* How long an interrupted call still has, so that a stop loses nothing that a working disk read. */
enum { GRACE_MS = 50 };

enum { OWNER, THREAD };

/* The owner sends a size and the thread answers with a result or a negated errno, which also passes
 * `buffer` to and fro. The thread ends once the owner has closed its end. */
struct helper {
    int fd, ends[2];
    bool writing, abandoned;
    atomic_bool half_gone; /* whichever of the two lets go last frees it */
    pthread_t thread;
    char buffer[128 << 10];
};

static void let_go(helper *self) {
    if (atomic_exchange(&self->half_gone, true)) free(self);
}

static void *serve(void *argument) {
    helper *self = argument;
    size_t size;
    while (recv(self->ends[THREAD], &size, sizeof size, 0) > 0) {
        ssize_t result = self->writing ? write(self->fd, self->buffer, size)
                                       : read(self->fd, self->buffer, size);
        if (result < 0) result = -errno;
        send(self->ends[THREAD], &result, sizeof result, MSG_NOSIGNAL);
    }
    close(self->fd);
    close(self->ends[THREAD]);
    let_go(self);
    return NULL;
}

helper *weir__helper_new(int fd, bool writing) {
    helper *self = malloc(sizeof *self);
    if (!self) return NULL;
    self->writing = writing;
    self->abandoned = false;
    atomic_init(&self->half_gone, false);
    self->fd = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    int error;
    if (self->fd < 0 || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, self->ends)) {
        error = errno;
    } else {
        error = weir_thread_start(&self->thread, "weir call", serve, self);
        if (!error) return self;
        close(self->ends[OWNER]);
        close(self->ends[THREAD]);
    }
    if (self->fd >= 0) close(self->fd);
    free(self);
    errno = error;
    return NULL;
}

ssize_t weir__helper_run(helper *self, void *data, size_t size, int interrupt) {
    if (size > sizeof self->buffer) size = sizeof self->buffer;
    if (self->writing) memcpy(self->buffer, data, size);
    if (send(self->ends[OWNER], &size, sizeof size, MSG_NOSIGNAL) < 0) return -1;

    struct pollfd waits[] = {{self->ends[OWNER], POLLIN, 0}, {interrupt, POLLIN, 0}};
    while (poll(waits, 2, -1) < 0 && errno == EINTR) continue;
    ssize_t result = -ECANCELED;
    self->abandoned = (!waits[0].revents && poll(waits, 1, GRACE_MS) <= 0) ||
                      recv(self->ends[OWNER], &result, sizeof result, 0) <= 0;
    if (result < 0) {
        errno = (int)-result;
        return -1;
    }
    if (!self->writing) memcpy(data, self->buffer, (size_t)result);
    return result;
}

void weir__helper_free(helper *self) {
    if (!self) return;
    close(self->ends[OWNER]);
    if (self->abandoned) {
        pthread_detach(self->thread);
    } else {
        pthread_join(self->thread, NULL);
    }
    let_go(self);
}
