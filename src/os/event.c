/* The event: on the futex of Linux or of macOS, and elsewhere on a POSIX semaphore, which unlike a
 * condition variable can be posted from a signal handler. */
#include "os/os.h"

#include <errno.h>
#include <time.h>
#include <unistd.h>

enum { CLEAR, SET, SLEEPING };

static void reset(struct event *event) {
    atomic_set(&event->state, CLEAR, RELAXED);
    atomic_set(&event->setter_cpu, -1, RELAXED);
}

#ifdef USES_LINUX_CALLS
#include <sys/syscall.h>

/* From linux/futex.h, which musl lacks: the private forms of FUTEX_WAKE and FUTEX_WAIT_BITSET. */
enum { WAKE = 128 | 1, WAIT_UNTIL = 128 | 9 };

/* What SYS_futex takes. It is not struct timespec on a 32-bit system with a time_t of 64 bits. */
struct futex_time {
    __typeof__((struct timespec){0}.tv_nsec) seconds, nanoseconds; /* the kernel's long */
};

/* Defined only in a program that runs under ThreadSanitizer. */
__attribute__((weak)) void __tsan_acquire(void *address); /* NOLINT: it is that library's name */

void weir__event_init(struct event *event) { reset(event); }
void weir__event_destroy(struct event *event) { (void)event; }

/* The event may be gone by now. The kernel only uses its address, and waiters expect strays. */
static void wake(struct event *event) { syscall(SYS_futex, &event->state, WAKE, 1); }

static bool sleep_until(struct event *event, weir_time deadline) {
    deadline = MAX(deadline, 0);
    struct futex_time until = {MIN(deadline / WEIR_SECOND, INT32_MAX), deadline % WEIR_SECOND};
    /* A timed wait costs more, but returns after a signal, where an untimed one restarts in the
     * kernel. Without that, ThreadSanitizer never runs the program's handler. */
    bool timed = deadline != WEIR_NEVER || __tsan_acquire;
    syscall(SYS_futex, &event->state, WAIT_UNTIL, SLEEPING, timed ? &until : NULL, NULL,
            UINT32_MAX);
    return atomic_swap(&event->state, CLEAR, ACQUIRE) == SET;
}
#elif defined __APPLE__
#include <os/clock.h>

/* From os/os_sync_wait_on_address.h of macOS 14.4, which cross compilers lack. */
int os_sync_wait_on_address_with_timeout(void *address, uint64_t value, size_t size, uint32_t flags,
                                         os_clockid_t clock, uint64_t nanoseconds);
int os_sync_wake_by_address_any(void *address, size_t size, uint32_t flags);

void weir__event_init(struct event *event) { reset(event); }
void weir__event_destroy(struct event *event) { (void)event; }

/* The event may be gone by now. The kernel only uses its address, and waiters expect strays. */
static void wake(struct event *event) {
    os_sync_wake_by_address_any(&event->state, sizeof event->state, 0);
}

static bool sleep_until(struct event *event, weir_time deadline) {
    weir_time timeout = timeout_for(deadline);
    if (timeout)
        os_sync_wait_on_address_with_timeout(&event->state, SLEEPING, sizeof event->state, 0,
                                             OS_CLOCK_MACH_ABSOLUTE_TIME, (uint64_t)timeout);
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
        weir_time later = wall.tv_nsec + timeout_for(deadline);
        wall.tv_sec += later / WEIR_SECOND;
        wall.tv_nsec = later % WEIR_SECOND;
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
