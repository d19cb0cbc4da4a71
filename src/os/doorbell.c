/* The doorbell, on a pipe. */
#include "os/os.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

int weir__doorbell_open(struct doorbell *bell) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK)) return errno;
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
    weir_time delay = MAX(deadline, 0) - weir__clock();
    if (delay <= 0) return;
    struct timespec timeout = {.tv_sec = delay / WEIR_SECOND, .tv_nsec = delay % WEIR_SECOND};
    ppoll(&(struct pollfd){.fd = bell->read, .events = POLLIN}, 1,
          deadline == WEIR_NEVER ? NULL : &timeout, NULL);
}
