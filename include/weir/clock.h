/* Time. */
#ifndef WEIR_CLOCK_H
#define WEIR_CLOCK_H

#include <weir/base.h>

WEIR_BEGIN

/* Nanoseconds: a duration, or a moment on the monotonic clock. A deadline is a moment: one of 0
 * makes a wait a try, and 1 stands for any moment long past.
 *
 * A duration that is given as a deadline is WEIR_EMISUSE. It is known by lying before the start of
 * the program, so one that is longer than the machine had been up by then goes unnoticed, as does
 * any on a simulation's clock. */
typedef int64_t weir_time;

/* The deadline that never comes. */
#define WEIR_NEVER INT64_MAX
/* A microsecond. */
#define WEIR_US INT64_C(1000)
/* A millisecond. */
#define WEIR_MS INT64_C(1000000)
/* A second. */
#define WEIR_SECOND INT64_C(1000000000)

/* The monotonic clock. In a turn or callback of a simulation, its virtual clock. */
WEIR_API weir_time weir_now(void);

/* The deadline `delay` from weir_now(), or WEIR_NEVER if that would overflow. */
WEIR_API weir_time weir_after(weir_time delay);

WEIR_END
#endif
