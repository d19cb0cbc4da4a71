/* What the library asks of the system: threads, waiting, the clock and the CPU count.
 *
 * WEIR_PORTABLE has Linux do without the calls that other systems lack, so that what stands in for
 * them can be tested there. */
#ifndef WEIR_OS_OS_H
#define WEIR_OS_OS_H

#include "os/atomic.h"

#include <pthread.h>
#include <semaphore.h>
#include <weir/clock.h>
#include <weir/error.h>

#if defined __linux__ && !defined WEIR_PORTABLE
#define USES_LINUX_CALLS
#endif

#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)
#define ALWAYS_INLINE inline __attribute__((always_inline))
#define NOINLINE __attribute__((noinline))
#define FLATTEN __attribute__((flatten)) /* inlines all that a hot function calls in its file */
#define container_of(pointer, type, member)                                                        \
    ((type *)(void *)((char *)(pointer)-offsetof(type, member)))

/* These evaluate each argument once, for it may read what another thread is changing. */
#define MIN(a, b) EXTREME(a, <, b, __COUNTER__)
#define MAX(a, b) EXTREME(a, >, b, __COUNTER__)
#define EXTREME(a, beats, b, serial) EXTREME_NUMBERED(a, beats, b, serial)
#define EXTREME_NUMBERED(a, beats, b, n)                                                           \
    __extension__({                                                                                \
        __typeof__((a) + (b)) left##n = (a), right##n = (b);                                       \
        left##n beats right##n ? left##n : right##n;                                               \
    })

enum { CACHE_LINE = 64 };

/* The least multiple of `align`, a power of two, that is at least `size`. */
static inline size_t round_up(size_t size, size_t align) { return (size + align - 1) & -align; }

static inline void prefetch_to_write(const unsigned char *address) {
#ifdef __x86_64__
    __asm__("prefetchw %0" : : "m"(*address)); /* which compilers use only when told the CPU */
#else
    __builtin_prefetch(address, 1);
#endif
}

/* Tells the CPU that this thread is spinning. */
static inline void cpu_pause(void) {
#if defined __x86_64__ || defined __i386__
    __builtin_ia32_pause();
#elif defined __aarch64__
    __asm__ volatile("yield");
#endif
}

/* The items within weir_type_discard() or weir_type_retire(). */
struct dropping {
    uintptr_t start, size;
    bool discarded, asked;
};

/* All that the library keeps per thread. */
struct local {
    struct worker *worker;    /* the one that this thread is, if any */
    weir_time spin_debt;      /* see spin.c */
    weir_time crowded_until;  /* likewise */
    bool shares_cpu;          /* with the thread that last woke it */
    uint64_t serial;          /* the next of weir__next_serial() */
    const void *error_author; /* who may still capture `error` */
    weir_error error;
    struct dropping dropping;
};

#ifdef WEIR_ATOMIC_HEADER
struct local *this_thread(void);
#else
extern _Thread_local struct local weir__local;
static inline struct local *this_thread(void) { return &weir__local; }
#endif

/* The monotonic clock. */
weir_time weir__clock(void);
/* The same to a few milliseconds, and cheaper. */
weir_time weir__coarse_clock(void);
/* What it showed when the library was loaded, and until then 0. */
extern weir_time weir__loaded_at;

/* The time left until `deadline`, from 0 up to an hour, which fits any system's timeout. */
static inline weir_time timeout_for(weir_time deadline) {
    weir_time now = weir__clock();
    return deadline > now ? MIN(deadline - now, 3600 * WEIR_SECOND) : 0;
}

/* The CPU time that a thread has used. From any thread, while that one lives. */
weir_time weir__cpu_time(pthread_t thread);

/* How many CPUs affinity and the cgroup quota allow, at least 1. */
size_t weir__cpu_count(void);

/* The CPU that this thread is on, or -1. Safe in a signal handler. */
int weir__cpu(void);

/* The C library's memory. */
void *weir__system_allocate(size_t size, size_t align);

/* Asks for the pages of a block that is about to be filled, in one call and not a fault each. */
void weir__prefault(void *block, size_t size);

/* Under AddressSanitizer, has any use of these bytes reported, and no longer. */
void weir__poison(const void *bytes, size_t size);
void weir__unpoison(const void *bytes, size_t size);

/* The text of an errno, in `buffer` or in static storage. */
const char *weir__errno_text(int errnum, char *buffer, size_t size);

/* getenv(), or NULL in a program that has more privileges than its user. */
const char *weir__getenv(const char *name);

/* Starts a thread with the caller's signal mask. Returns 0 or an errno. */
int weir__thread_start(pthread_t *thread, const char *name, void *(*body)(void *), void *argument);
pthread_t weir__thread_self(void);
void weir__thread_join(pthread_t thread);
/* For a thread that nobody will join. */
void weir__thread_detach(pthread_t thread);

/* A lock for slow paths, which may be held across a user's callback. */
struct mutex {
    pthread_mutex_t handle;
};
void weir__mutex_init(struct mutex *mutex);
void weir__mutex_destroy(struct mutex *mutex);
void weir__mutex_lock(struct mutex *mutex);
void weir__mutex_unlock(struct mutex *mutex);

/* One pass of a loop that waits for a thread which is only a few instructions from done, but may
 * have been preempted, in which case it sleeps. `*passes` starts at 0. */
void weir__relax(unsigned *passes);

/* Offers this CPU to another thread. */
void weir__yield(void);

/* A flag that one thread waits for. */
struct event {
    ATOMIC(uint32_t) state;
    ATOMIC(int) setter_cpu;
#if !defined USES_LINUX_CALLS && !defined __APPLE__
    sem_t semaphore;
#endif
};
void weir__event_init(struct event *event);
void weir__event_destroy(struct event *event);
/* Sets it. Safe in a signal handler. The waiter may destroy the event as soon as it sees it set. */
void weir__event_set(struct event *event);
/* Clears it, and returns whether it was set. */
bool weir__event_poll(struct event *event);
/* The same after sleeping until it is set or `deadline` passes. May return false early. */
bool weir__event_wait(struct event *event, weir_time deadline);

/* Prepares weir__heavy_fence(), and returns whether this system has it. */
bool weir__heavy_fence_init(void);
/* The same without preparing it, which may take milliseconds. */
bool weir__has_heavy_fence(void);
/* Makes every thread of the process pass a full fence: see light_fence(). If the system has since
 * forbidden that, it waits until their stores have long been visible, and returns false. */
bool weir__heavy_fence(void);

/* A descriptor that one thread makes readable for another. Opening returns 0 or an errno. */
struct doorbell {
    int read, write;
};
int weir__doorbell_open(struct doorbell *bell);
void weir__doorbell_close(struct doorbell *bell);
/* Safe in a signal handler. */
void weir__doorbell_ring(struct doorbell *bell);
/* Takes one ring, and returns whether there was one. */
bool weir__doorbell_answer(struct doorbell *bell);
/* Sleeps until it has been rung or `deadline` passes. May return early. */
void weir__doorbell_wait(struct doorbell *bell, weir_time deadline);

#endif
