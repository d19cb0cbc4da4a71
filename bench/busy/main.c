/* Hand-offs a second on a machine that is quiet or busy, and on one core that is quiet or busy,
 * each as a multiple of a mutex with a condition variable. Then the share of a core that a 10 kHz
 * timer takes, beside a thread that sleeps as often.
 *
 * weir-bench-busy [MILLISECONDS] spends that long on each figure. */
#include "busy.h"

#include <errno.h>
#include <sched.h>
#include <stdatomic.h>
#include <time.h>

#define PERIOD (100 * WEIR_US)

/* A thread for each core that the process may use, which never sleeps. */
typedef struct {
    atomic_bool over;
    int count;
    pthread_t threads[CPU_SETSIZE];
} load;

static void *spin(void *over) {
    while (!atomic_load_explicit((atomic_bool *)over, memory_order_relaxed)) continue;
    return NULL;
}

static double seconds_on(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

/* The CPU time of the process, without that of the load. */
static double own_cpu(const load *l) {
    double spun = 0;
    clockid_t clock;
    for (int i = 0; i < l->count; i++)
        if (!pthread_getcpuclockid(l->threads[i], &clock)) spun += seconds_on(clock);
    return seconds_on(CLOCK_PROCESS_CPUTIME_ID) - spun;
}

static u64 sleep_often(weir_time end) {
    u64 ticks = 0;
    for (weir_time now; (now = weir_now()) < end; ticks++) {
        weir_time next = now - now % PERIOD + PERIOD;
        struct timespec time = {next / WEIR_SECOND, next % WEIR_SECOND};
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &time, NULL);
    }
    return ticks;
}

typedef struct {
    weir_time end;
    u64 ticks;
} ticker;

static weir_status tick(weir_actor *self, void *state) {
    (void)self;
    ticker *t = state;
    t->ticks++;
    return weir_now() < t->end ? WEIR_OK : WEIR_DONE;
}

static u64 tick_often(weir_time end) {
    ticker t = {.end = end};
    weir_graph *graph = weir_graph_new(NULL);
    weir_timer_every(weir_timer_new(weir_actor_new(graph, "tick", tick, &t)), PERIOD);
    run_and_free(graph);
    return t.ticks;
}

/* Prints a row, and returns its rate. A `yardstick` of 0 makes it its own. */
static double measure(const handoff *h, weir_time length, const load *l, double yardstick) {
    double cpu = own_cpu(l);
    weir_time start = weir_now();
    double count = (double)h->run(start + length), seconds = (double)(weir_now() - start) / 1e9;
    double rate = count / seconds;
    printf("  %-24s %10.0f /s %8.2fx %5.0f%% of a core\n", h->name, rate,
           yardstick > 0 ? rate / yardstick : 1, 100 * (own_cpu(l) - cpu) / seconds);
    fflush(stdout);
    return rate;
}

static void measure_all(const cpu_set_t *cores, bool busy, weir_time length) {
    if (sched_setaffinity(0, sizeof *cores, cores)) must(weir_fail_errno(errno, "choose cores"));
    int count = CPU_COUNT(cores);
    printf("%d %s %s\n", count, busy ? "busy" : "quiet", count == 1 ? "core" : "cores");
    load l = {.count = busy ? count : 0};
    for (int i = 0; i < l.count; i++) l.threads[i] = start_thread(spin, &l.over);

    double yardstick = measure(handoffs, length, &l, 0);
    for (const handoff *h = handoffs + 1; h->name; h++) measure(h, length, &l, yardstick);
    yardstick = measure(&(handoff){"10 kHz sleeps", sleep_often}, length, &l, 0);
    measure(&(handoff){"10 kHz timer", tick_often}, length, &l, yardstick);

    l.over = true;
    for (int i = 0; i < l.count; i++) pthread_join(l.threads[i], NULL);
}

int main(int argc, char **argv) {
    char *rest = NULL;
    long milliseconds = argc > 1 ? strtol(argv[1], &rest, 10) : 200;
    if (argc > 2 || milliseconds <= 0 || milliseconds > 60000 || (rest && *rest)) {
        fputs("usage: weir-bench-busy [MILLISECONDS]\n", stderr);
        return 2;
    }
    cpu_set_t all, one;
    int core = sched_getcpu();
    if (core < 0 || sched_getaffinity(0, sizeof all, &all))
        must(weir_fail_errno(errno, "find the cores"));
    CPU_ZERO(&one);
    CPU_SET((size_t)core, &one);
    for (int run = 0; run < 4; run++)
        measure_all(run < 2 ? &all : &one, run % 2, milliseconds * WEIR_MS);
    return 0;
}
