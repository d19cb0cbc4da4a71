/* The doorbell, on a pipe. */
#include "os/os.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#ifdef USES_LINUX_CALLS
static int open_pipe(int ends[2]) { return pipe2(ends, O_CLOEXEC | O_NONBLOCK); }

static void poll_for(struct pollfd *watch, weir_time timeout) {
    struct timespec span = {.tv_sec = timeout / WEIR_SECOND, .tv_nsec = timeout % WEIR_SECOND};
    ppoll(watch, 1, timeout == WEIR_NEVER ? NULL : &span, NULL);
}
#else
static int open_pipe(int ends[2]) {
    if (pipe(ends)) return -1;
    for (int i = 0; i < 2; i++) {
        fcntl(ends[i], F_SETFD, FD_CLOEXEC);
        fcntl(ends[i], F_SETFL, O_NONBLOCK);
    }
    return 0;
}

static void poll_for(struct pollfd *watch, weir_time timeout) {
    poll(watch, 1, timeout == WEIR_NEVER ? -1 : (int)((timeout + WEIR_MS - 1) / WEIR_MS));
}
#endif

int weir__doorbell_open(struct doorbell *bell) {
    int ends[2];
    if (open_pipe(ends)) return errno;
    *bell = (struct doorbell){ends[0], ends[1]};
    return 0;
}

void weir__doorbell_close(struct doorbell *bell) {
    close(bell->read);
    close(bell->write);
}

void weir__doorbell_ring(struct doorbell *bell) {
    int saved = errno;
    if (write(bell->write, "", 1) < 0) errno = saved; /* full, and so readable already */
}

bool weir__doorbell_answer(struct doorbell *bell) {
    char ring;
    return read(bell->read, &ring, 1) == 1;
}

void weir__doorbell_wait(struct doorbell *bell, weir_time deadline) {
    weir_time timeout = deadline == WEIR_NEVER ? WEIR_NEVER : timeout_for(deadline);
    if (timeout) poll_for(&(struct pollfd){.fd = bell->read, .events = POLLIN}, timeout);
}
