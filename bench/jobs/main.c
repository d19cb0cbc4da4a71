/* weir-bench-jobs [JOB] times each job's pipeline beside its loop: the median of five runs. */
#include "jobs.h"

enum { RUNS = 5 };

static int ascending(const void *a, const void *b) {
    return (*(const weir_time *)a > *(const weir_time *)b) -
           (*(const weir_time *)a < *(const weir_time *)b);
}

static void measure(const struct job *job) {
    weir_time times[2][RUNS];
    if (job->prepare) job->prepare();
    for (int run = 0; run < RUNS; run++) {
        weir_time start = weir_now();
        u64 expected = job->loop();
        times[0][run] = weir_now() - start;
        if (job->pipeline() != expected)
            must(weir_fail(WEIR_EFAIL, "%s: the pipeline and the loop disagree", job->name));
        times[1][run] = weir_now() - start - times[0][run];
    }
    double median[2];
    for (int form = 0; form < 2; form++) {
        qsort(times[form], RUNS, sizeof **times, ascending);
        weir_time middle = times[form][RUNS / 2];
        median[form] = (double)middle / WEIR_MS;
    }
    printf("%-7s loop %6.1f ms, weir %6.1f ms: %.2fx  %s\n", job->name, median[0], median[1],
           median[0] / median[1], job->what);
}

int main(int argc, char **argv) {
    const struct job *jobs[] = {&search_job, &video_job, &sensor_job};
    bool found = false;
    for (size_t i = 0; i < sizeof jobs / sizeof(struct job *); i++) {
        if (argc > 1 && strcmp(argv[1], jobs[i]->name) != 0) continue;
        measure(jobs[i]);
        found = true;
    }
    if (!found) fputs("usage: weir-bench-jobs [search|video|sensor]\n", stderr);
    return found ? 0 : 2;
}
