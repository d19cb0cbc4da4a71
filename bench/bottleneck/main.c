/* How often the report names a planted cause, and whether its advice makes the pipeline faster.
 *
 *   weir-bench-bottleneck [FIRST_SEED [COUNT [alone|busy]]]
 *       runs COUNT pipelines (100) for 0.1 s each, alone and beside a busy process, and again after
 *       the change that the report advises. It prints each miss, and the rates.
 *   weir-bench-bottleneck record FOLDER FIRST_SEED COUNT alone|busy
 *       keeps the samples of each in a file instead.
 *   weir-bench-bottleneck replay FILE...
 *       judges the verdicts on such files, and runs nothing. */
#include "pipeline.h"
#include "recording.h"

#include <inttypes.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define RUN (100 * WEIR_MS)
#define SAMPLE_PERIOD (1500 * WEIR_US)
#define FASTER 1.1

typedef struct score {
    int runs, right, unknown, faster;
} score;

static void pause_for(weir_time time) { nanosleep(&(struct timespec){.tv_nsec = time}, NULL); }

static void end(pipeline *line) {
    weir_graph_cancel(line->graph);
    weir_graph_wait(line->graph, WEIR_NEVER);
    weir_graph_free(line->graph);
    weir_semaphore_free(line->credit);
}

/* Returns items a second, and writes the report. */
static double run(const plan *p, FILE *report) {
    pipeline line = {.plan = *p};
    start(&line, true);
    /* New lanes have a long window, and filling it takes the core that they are to use. */
    const stage *s = &p->stages[p->culprit];
    if (!report && s->lanes && !s->blocking) pause_for(3 * RUN);
    weir_time began = weir_now();
    u64 before = items_done(&line);
    pause_for(RUN);
    double rate = (double)(items_done(&line) - before) * WEIR_SECOND / (double)(weir_now() - began);
    if (report) must(weir_print_report(line.graph, report));
    end(&line);
    return rate;
}

/* "CAUSE: NAME". */
static const char *title_of(const plan *p) {
    static char title[128];
    int length = snprintf(title, sizeof title, "%s: ", cause_names[p->cause]);
    name_culprit(p, title + length, sizeof title - (size_t)length);
    return title;
}

static bool judge(score *total, const char *label, const char *title, const char *text) {
    const char *verdict = strstr(text, "bottleneck: ");
    bool right = has_verdict(text, title);
    total->runs++;
    total->right += right;
    total->unknown += strstr(text, "bottleneck: unknown") != NULL;
    if (!right)
        printf("%s: planted %s\n    %.*s\n", label, title, (int)strcspn(verdict, "\n"), verdict);
    return right;
}

static void measure(score *total, u64 seed, bool busy) {
    plan p = make_plan(seed);
    char *text, label[32];
    size_t size;
    FILE *report = open_memstream(&text, &size);
    double before = run(&p, report);
    fclose(report);
    snprintf(label, sizeof label, "seed %" PRIu64, seed);
    if (judge(total, label, title_of(&p), text)) {
        follow_advice(&p, text, !busy);
        double gain = run(&p, NULL) / before;
        total->faster += gain >= FASTER;
        if (gain < FASTER) printf("%s: %s: the advice gave %.2fx\n", label, title_of(&p), gain);
    }
    free(text);
}

static void record(const char *folder, const char *load, u64 seed) {
    pipeline line = {.plan = make_plan(seed)};
    start(&line, false);
    weir_snapshot *snapshots[MOST_SAMPLES];
    size_t count = 0;
    for (weir_time until = weir_after(RUN); count < MOST_SAMPLES && weir_now() < until; count++) {
        pause_for(SAMPLE_PERIOD / 2 + (weir_time)(mix((u64)weir_now(), 2) >> 32) % SAMPLE_PERIOD);
        if (!(snapshots[count] = weir_snapshot_new(line.graph))) must(WEIR_ENOMEM);
    }
    char path[4096];
    snprintf(path, sizeof path, "%s/%s-%" PRIu64 ".txt", folder, load, seed);
    FILE *file = fopen(path, "we");
    if (file) write_recording(file, title_of(&line.plan), snapshots, count);
    if (!file || fclose(file)) must(weir_fail(WEIR_ESYSTEM, "cannot write %s", path));
    while (count) weir_snapshot_free(snapshots[--count]);
    end(&line);
}

static void replay(score *total, const char *path) {
    recording *r = read_recording(path);
    if (!r) exit(fprintf(stderr, "weir-bench-bottleneck: %s is no recording\n", path) > 0);
    char *text;
    size_t size;
    FILE *report = open_memstream(&text, &size);
    must(weir_print_samples(r->snapshots, r->count, report));
    fclose(report);
    judge(total, path, r->title, text);
    free(text);
    free(r);
}

/* It computes until its parent has gone. */
static pid_t start_busy_process(void) {
    pid_t parent = getpid(), child = fork();
    if (child < 0) must(weir_fail(WEIR_ESYSTEM, "cannot start a process"));
    if (child) return child;
    for (volatile u64 x = 0; getppid() == parent;) x = mix(x, 100000);
    _exit(0);
}

static void run_all(const char *folder, u64 first, u64 count, const char *load) {
    pid_t busy = strcmp(load, "busy") ? 0 : start_busy_process();
    score total = {0};
    for (u64 seed = first; seed < first + count; seed++)
        folder ? record(folder, load, seed) : measure(&total, seed, busy);
    if (busy && !kill(busy, SIGKILL)) waitpid(busy, NULL, 0);
    if (!folder)
        printf("%s: of %d causes, %d named and %d unknown; after the advice, %d at least %.1fx as "
               "fast\n",
               load, total.runs, total.right, total.unknown, total.faster, FASTER);
}

int main(int argc, char **argv) {
    setvbuf(stdout, NULL, _IOLBF, 0);
    if (argc > 2 && !strcmp(argv[1], "replay")) {
        score total = {0};
        for (int i = 2; i < argc; i++) replay(&total, argv[i]);
        printf("of %d causes, %d named and %d unknown\n", total.runs, total.right, total.unknown);
        return 0;
    }
    bool records = argc == 6 && !strcmp(argv[1], "record");
    const char *folder = records ? argv[2] : NULL;
    if (records) argc -= 2, argv += 2;
    char none = 0, *rest = &none, *more = &none;
    u64 first = argc > 1 ? strtoull(argv[1], &rest, 10) : 0;
    u64 count = argc > 2 ? strtoull(argv[2], &more, 10) : 100;
    bool alone = argc < 4 || !strcmp(argv[3], "alone"), busy = argc < 4 || !strcmp(argv[3], "busy");
    if (argc > 4 || *rest || *more || !(alone || busy)) {
        fputs("usage: weir-bench-bottleneck [FIRST_SEED [COUNT [alone|busy]]]\n"
              "       weir-bench-bottleneck record FOLDER FIRST_SEED COUNT alone|busy\n"
              "       weir-bench-bottleneck replay FILE...\n",
              stderr);
        return 2;
    }
    if (alone) run_all(folder, first, count, "alone");
    if (busy) run_all(folder, first, count, "busy");
    return 0;
}
