/* A log of which worker has touched which cache line, on behalf of which job. */
#ifndef WEIR_SHARING_LOG_H
#define WEIR_SHARING_LOG_H

#include <stdbool.h>
#include <stddef.h>

/* There are as many independent jobs as workers. */
enum { WORKERS = 64 };

/* Operations for each turn on lines that many workers write. */
typedef struct sharing {
    double writes, reads;
} sharing;

/* A runtime's `worker_start`. The log leaves other threads out. */
void log_worker(void *context, size_t worker);

/* Starts the log anew, and ends it. From any thread. */
void log_begin(void);
void log_end(void);

/* Counts a turn. What this worker does from now on, it does for `job`. */
void log_turn(size_t job);

/* Returns `object`. */
void *log_access(const volatile void *object, bool writes);

/* Evaluates the log, once the workers have been joined. */
sharing log_evaluate(void);

#endif
