/* The event: on a futex, or elsewhere on a POSIX semaphore, which unlike a condition variable can
 * be posted from a signal handler. */
#include "os/os.h"

#include <errno.h>
#include <time.h>
#include <unistd.h>

enum { CLEAR, SET, SLEEPING };

static void reset(struct event *event) {
    atomic_set(&event->state, CLEAR, RELAXED);
    atomic_set(&event->setter_cpu, -1, RELAXED);
}

static struct timespec to_timespec(weir_time time) {
    return (struct timespec){.tv_sec = time / WEIR_SECOND, .tv_nsec = time % WEIR_SECOND};
}

#if defined __linux__ && !defined WEIR_PORTABLE_WAIT
#include <sys/syscall.h>

/* From linux/futex.h, which musl lacks: the private forms of FUTEX_WAKE and FUTEX_WAIT_BITSET. */
enum { WAKE = 128 | 1, WAIT_UNTIL = 128 | 9 };

/* Defined only in a program that runs under ThreadSanitizer. */
__attribute__((weak)) void __tsan_acquire(void *address); /* NOLINT: it is that library's name */

void weir__event_init(struct event *event) { reset(event); }
void weir__event_destroy(struct event *event) { (void)event; }

/* The event may be gone by now. The kernel only uses its address, and waiters expect strays. */
static void wake(struct event *event) { syscall(SYS_futex, &event->state, WAKE, 1); }

static bool sleep_until(struct event *event, weir_time deadline) {
    struct timespec until = to_timespec(MAX(deadline, 0));
    /* A timed wait costs more, but returns after a signal, where an untimed one restarts in the
     * kernel. Without that, ThreadSanitizer never runs the program's handler. */
    bool timed = deadline != WEIR_NEVER || __tsan_acquire;
    syscall(SYS_futex, &event->state, WAIT_UNTIL, SLEEPING, timed ? &until : NULL, NULL,
            UINT32_MAX);
    return atomic_swap(&event->state, CLEAR, ACQUIRE) == SET;
}
#else
void weir__event_init(struct event *event) {
    reset(event);
    sem_init(&event->semaphore, 0, 0);
}

void weir__event_destroy(struct event *event) { sem_destroy(&event->semaphore); }

static void wake(struct event *event) { sem_post(&event->semaphore); }

static bool sleep_until(struct event *event, weir_time deadline) {
    int failed;
    if (deadline == WEIR_NEVER) {
        failed = sem_wait(&event->semaphore);
    } else {
        struct timespec wall;
        clock_gettime(CLOCK_REALTIME, &wall);
        weir_time delay = MAX(deadline, 0) - weir__clock();
        delay = MIN(delay, 3600 * WEIR_SECOND);
        wall = to_timespec(wall.tv_sec * WEIR_SECOND + wall.tv_nsec + delay);
        failed = sem_timedwait(&event->semaphore, &wall);
    }
    if (atomic_swap(&event->state, CLEAR, ACQUIRE) != SET) return false;
    /* The setter saw a sleeper, so its post is coming, and must come before the event may go. */
    while (failed) failed = sem_wait(&event->semaphore);
    return true;
}
#endif

void weir__event_set(struct event *event) {
    int saved = errno;
    atomic_set(&event->setter_cpu, weir__cpu(), RELAXED);
    /* Release: pairs with the acquire by which the waiter clears it. */
    if (atomic_swap(&event->state, SET, RELEASE) == SLEEPING) wake(event);
    errno = saved;
}

bool weir__event_poll(struct event *event) {
    return atomic_get(&event->state, RELAXED) == SET &&
           atomic_swap(&event->state, CLEAR, ACQUIRE) == SET;
}

bool weir__event_wait(struct event *event, weir_time deadline) {
    uint32_t clear = CLEAR;
    bool set = atomic_cas(&event->state, &clear, SLEEPING, RELAXED) ? sleep_until(event, deadline)
                                                                    : weir__event_poll(event);
    int cpu = set ? atomic_get(&event->setter_cpu, RELAXED) : -1;
    this_thread()->shares_cpu = cpu >= 0 && cpu == weir__cpu();
    return set;
}
