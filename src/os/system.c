/* The clock, memory, errno texts, the environment and the heavy fence. */
#include "os/os.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#ifndef CLOCK_MONOTONIC_COARSE
#define CLOCK_MONOTONIC_COARSE CLOCK_MONOTONIC
#endif

static weir_time read_clock(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * WEIR_SECOND + now.tv_nsec;
}

weir_time weir__clock(void) { return read_clock(CLOCK_MONOTONIC); }

weir_time weir__coarse_clock(void) { return read_clock(CLOCK_MONOTONIC_COARSE); }

#ifdef __APPLE__
#include <mach/mach.h>

weir_time weir__cpu_time(pthread_t thread) {
    thread_basic_info_data_t info = {0};
    mach_msg_type_number_t count = THREAD_BASIC_INFO_COUNT;
    thread_info(pthread_mach_thread_np(thread), THREAD_BASIC_INFO, (thread_info_t)&info, &count);
    return (info.user_time.seconds + info.system_time.seconds) * WEIR_SECOND +
           (info.user_time.microseconds + info.system_time.microseconds) * WEIR_US;
}
#else
weir_time weir__cpu_time(pthread_t thread) {
    clockid_t clock;
    return pthread_getcpuclockid(thread, &clock) ? 0 : read_clock(clock);
}
#endif

weir_time weir__loaded_at;

__attribute__((constructor)) static void note_loading(void) { weir__loaded_at = weir__clock(); }

void *weir__system_allocate(size_t size, size_t align) {
    if (align <= _Alignof(max_align_t)) return malloc(size);
    void *block;
    return posix_memalign(&block, align, size) ? NULL : block;
}

void weir__prefault(void *block, size_t size) {
#ifdef MADV_POPULATE_WRITE
    size_t skip = -(uintptr_t)block & ((size_t)sysconf(_SC_PAGESIZE) - 1);
    if (skip < size) madvise((char *)block + skip, size - skip, MADV_POPULATE_WRITE);
#else
    (void)block;
    (void)size;
#endif
}

const char *weir__errno_text(int errnum, char *buffer, size_t size) {
#ifdef __GLIBC__
    return strerror_r(errnum, buffer, size);
#else
    return strerror_r(errnum, buffer, size) ? "unknown error" : buffer;
#endif
}

const char *weir__getenv(const char *name) {
#ifdef __linux__
    return secure_getenv(name);
#else
    return issetugid() ? NULL : getenv(name);
#endif
}

#ifdef USES_LINUX_CALLS
#include <sys/syscall.h>

/* From linux/membarrier.h, which musl lacks. */
enum { PRIVATE_EXPEDITED = 1 << 3, REGISTER_PRIVATE_EXPEDITED = 1 << 4 };

enum { UNTRIED, WORKS, FAILS };
static ATOMIC(int) membarrier_state;

bool weir__has_heavy_fence(void) { return atomic_get(&membarrier_state, RELAXED) == WORKS; }

bool weir__heavy_fence_init(void) {
    if (atomic_get(&membarrier_state, RELAXED) == UNTRIED) {
        bool works = syscall(SYS_membarrier, REGISTER_PRIVATE_EXPEDITED, 0, 0) == 0;
        atomic_set(&membarrier_state, works ? WORKS : FAILS, RELAXED);
    }
    return weir__has_heavy_fence();
}

bool weir__heavy_fence(void) {
    if (syscall(SYS_membarrier, PRIVATE_EXPEDITED, 0, 0) == 0) return true;
    atomic_set(&membarrier_state, FAILS, RELAXED);
    /* A core keeps a store to itself for nanoseconds, and not past an interrupt. */
    for (weir_time until = weir__clock() + 2 * WEIR_MS; weir__clock() < until;)
        nanosleep(&(struct timespec){.tv_nsec = WEIR_MS}, NULL);
    return false;
}
#else
bool weir__heavy_fence_init(void) { return false; }
bool weir__has_heavy_fence(void) { return false; }
bool weir__heavy_fence(void) { return false; }
#endif
