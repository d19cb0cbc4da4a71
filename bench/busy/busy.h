/* What the two halves of the benchmark of a loaded machine share. */
#ifndef WEIR_BENCH_BUSY_H
#define WEIR_BENCH_BUSY_H

#include "../bench.h"

#include <pthread.h>

/* A way to hand items over, one at a time. `run` does so until `end`, and returns how many. */
typedef struct {
    const char *name;
    u64 (*run)(weir_time end);
} handoff;

/* The first is the yardstick, and the last has no name. */
extern const handoff handoffs[];

static inline pthread_t start_thread(void *(*body)(void *), void *argument) {
    pthread_t thread;
    int errnum = pthread_create(&thread, NULL, body, argument);
    if (errnum) must(weir_fail_errno(errnum, "start a thread"));
    return thread;
}

#endif
