/* Spinning before a sleep, for only as long as this thread's recent waits say that it pays. */
#ifndef WEIR_OS_SPIN_H
#define WEIR_OS_SPIN_H

#include "os/os.h"

struct spin {
    weir_time began, now; /* both 0 if this wait is not to spin */
};

struct spin weir__spin_begin(void);

/* Lets a moment pass and returns true, or returns false if it is time to sleep. For the first
 * `keep_cpu` of the wait it does not offer the CPU to other threads. */
bool weir__spin_again(struct spin *spin, weir_time keep_cpu);

/* The wait has ended while it spun, and so has saved a sleep. */
void weir__spin_succeeded(void);

/* weir__event_wait(), spinning first. */
bool weir__spin_wait(struct event *event, weir_time deadline);

#endif
