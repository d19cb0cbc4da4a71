/* The machine on which the model checker runs the library: threads, virtual time, and memory that
 * is as weak as C11 allows. model.cpp builds it on Relacy. */
#ifndef WEIR_VERIFY_MODEL_H
#define WEIR_VERIFY_MODEL_H

#include <weir/clock.h>

WEIR_BEGIN

enum { MODEL_THREADS = 8 };

/* Runs `body` as thread 0 under each of `count` schedules, numbered from `first`, which is at
 * least 1. If one goes wrong, it prints how and exits. */
void model_explore(void (*body)(void), uint64_t first, uint64_t count);

/* Supplied by the program: says what was running when schedule number `schedule` went wrong. */
void model_blame(uint64_t schedule);

/* Reports that this schedule has gone wrong. */
__attribute__((noreturn)) void model_fail(const char *format, ...) WEIR_PRINTF(1);

/* A number below `bound`, which the schedule chooses. */
unsigned model_choose(unsigned bound);

/* Whether this schedule holds no thread up and shows none a stale value, so that times count. */
bool model_is_punctual(void);

/* model_os.c: draws what kind of system this schedule runs on. */
void model_boot(void);
/* Waits until all is quiet, and joins the threads that have been detached. */
void model_join_detached(void);

/* ---- Threads and time ---- */

int model_self(void);
/* Returns the new thread's number. */
int model_start(void *(*body)(void *), void *argument);
void model_join(int number);
weir_time model_now(void);
/* Gives way to the others, and lets `time` pass. */
void model_yield(weir_time time);
/* Sleeps until `deadline`, or until model_wake() is called on `address`. It orders no memory. */
void model_sleep(const void *address, weir_time deadline);
void model_wake(const void *address);
/* Returns when every other thread sleeps with no deadline. */
void model_await_idle(void);

/* ---- Memory ---- */

enum model_operation {
    MODEL_GET,
    MODEL_SET,
    MODEL_SWAP,
    MODEL_ADD,
    MODEL_SUB,
    MODEL_OR,
    MODEL_AND,
    MODEL_CAS
};

/* Makes one atomic operation, with a memory_order, and returns the value that it read. MODEL_CAS
 * updates `*expected` and returns whether it stored. */
uint64_t model_atomic(enum model_operation operation, const volatile void *place, size_t size,
                      uint64_t operand, void *expected, int order);

/* Checks a plain access, which the instruction at `code` makes, for races. */
void model_touch(const void *object, size_t size, bool writes, const void *code);

/* Has every thread pass a full fence. */
void model_heavy_fence(void);

/* A block that must be freed within the schedule, and not be used after that. */
void *model_allocate(size_t size, size_t align);
/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): it also replaces free() */
void model_free(void *block);

WEIR_END
#endif
