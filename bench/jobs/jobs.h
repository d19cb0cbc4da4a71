/* Whole programs, each written twice: as the manual shows, and as a plain loop. */
#ifndef WEIR_BENCH_JOBS_H
#define WEIR_BENCH_JOBS_H

#include "../bench.h"

#include <weir/io.h>

/* Both forms return the same checksum. */
struct job {
    const char *name, *what;
    void (*prepare)(void); /* before the clock starts. May be NULL */
    u64 (*loop)(void), (*pipeline)(void);
};

extern const struct job search_job, video_job, sensor_job;

#endif
