/* The log is one array, which is sorted by cache line afterwards.
 *
 * A worker's own lines are written by thieves too, and a job's lines by every worker that the job
 * moves to, the more often the fewer cores there are. Neither limits how far weir scales. So of the
 * operations on a line, those of its main worker or of its main job do not count, whichever are
 * more. What is left is nearly all the operations on a common lock or counter, however the threads
 * were scheduled, and next to none of the others. */
#include "log.h"

#include "os/os.h"

#include <stdlib.h>

enum { MOST_ENTRIES = 1 << 22, MANY_WORKERS = WORKERS / 8 };

typedef struct entry {
    uintptr_t line;
    uint8_t worker, job;
    bool writes;
} entry;

static entry entries[MOST_ENTRIES];
static atomic_size_t length, turns;
static atomic_bool logging;

static _Thread_local struct {
    bool is_worker;
    uint8_t worker, job;
} self;

struct local *this_thread(void) {
    static _Thread_local struct local local;
    return &local;
}

void log_worker(void *context, size_t worker) {
    self.is_worker = true;
    self.worker = self.job = (uint8_t)worker;
}

void log_begin(void) {
    length = turns = 0;
    logging = true;
}

void log_end(void) { logging = false; }

void log_turn(size_t job) {
    self.job = (uint8_t)job;
    if (logging) turns++;
}

void *log_access(const volatile void *object, bool writes) {
    if (!self.is_worker || !logging) return (void *)object;
    size_t index = length++;
    if (index < MOST_ENTRIES) {
        entries[index] = (entry){(uintptr_t)object / CACHE_LINE, self.worker, self.job, writes};
    } else {
        log_end();
    }
    return (void *)object;
}

/* The linker gives these their names. */
/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
int __real_pthread_mutex_lock(pthread_mutex_t *), __wrap_pthread_mutex_lock(pthread_mutex_t *);
int __real_pthread_mutex_unlock(pthread_mutex_t *), __wrap_pthread_mutex_unlock(pthread_mutex_t *);

int __wrap_pthread_mutex_lock(pthread_mutex_t *mutex) {
    return __real_pthread_mutex_lock(log_access(mutex, true));
}

int __wrap_pthread_mutex_unlock(pthread_mutex_t *mutex) {
    return __real_pthread_mutex_unlock(log_access(mutex, true));
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

/* The reads or the writes of one line. */
typedef struct usage {
    size_t by_worker[WORKERS], by_job[WORKERS];
    size_t all, most, workers;
} usage;

static void add_use(usage *u, const entry *e) {
    size_t by_worker = ++u->by_worker[e->worker], by_job = ++u->by_job[e->job];
    u->all++;
    u->workers += by_worker == 1;
    u->most = MAX(u->most, MAX(by_worker, by_job));
}

static int compare_lines(const void *a, const void *b) {
    uintptr_t x = ((const entry *)a)->line, y = ((const entry *)b)->line;
    return (x > y) - (x < y);
}

sharing log_evaluate(void) {
    const entry *end = entries + MIN(length, MOST_ENTRIES);
    qsort(entries, (size_t)(end - entries), sizeof *entries, compare_lines);
    size_t shared_writes = 0, shared_reads = 0;
    for (const entry *e = entries; e < end;) {
        usage writes = {0}, reads = {0};
        for (uintptr_t line = e->line; e < end && e->line == line; e++)
            add_use(e->writes ? &writes : &reads, e);
        if (writes.workers < MANY_WORKERS) continue;
        shared_writes += writes.all - writes.most;
        shared_reads += reads.all - reads.most;
    }
    return (sharing){(double)shared_writes / (double)turns, (double)shared_reads / (double)turns};
}
