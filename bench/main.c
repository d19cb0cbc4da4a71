/* weir-bench WORKLOAD N prints "weir WORKLOAD N NS_PER_ITEM CHECKSUM PEAK_RSS_KIB". With no
 * arguments it does so for every workload, each in a process of its own. */
#include "bench.h"

#include <inttypes.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { USAGE = 2, NO_SUCH_WORKLOAD = 3 };

static struct workload *workloads;

void add_workload(struct workload *workload) {
    struct workload **place = &workloads;
    while (*place && strcmp((*place)->name, workload->name) < 0) place = &(*place)->next;
    workload->next = *place;
    *place = workload;
}

/* getrusage() would count the program that started this one. */
static long peak_rss_kib(void) {
    static const char key[] = "VmHWM:";
    long kib = 0;
    FILE *status = fopen("/proc/self/status", "re");
    for (char line[256]; status && fgets(line, sizeof line, status);)
        if (!strncmp(line, key, strlen(key))) kib = strtol(line + strlen(key), NULL, 10);
    if (status) fclose(status);
    return kib;
}

static int measure(const struct workload *workload, u64 n) {
    if (workload->prepare) workload->prepare(n);
    weir_time start = weir_now();
    u64 checksum = workload->run(n);
    double ns = (double)(weir_now() - start) / (double)n;
    printf("weir %s %" PRIu64 " %.2f %" PRIu64 " %ld\n", workload->name, n, ns, checksum,
           peak_rss_kib());
    return 0;
}

static int measure_all(void) {
    for (const struct workload *workload = workloads; workload; workload = workload->next) {
        pid_t child = fork();
        if (!child) return measure(workload, workload->n);
        int status;
        if (child < 0 || waitpid(child, &status, 0) < 0 || status) return 1;
    }
    return 0;
}

int main(int argc, char **argv) {
    if (argc == 1) return measure_all();
    char *rest = NULL;
    long long n = argc == 3 ? strtoll(argv[2], &rest, 10) : 0;
    if (argc > 3 || argv[1][0] == '-' || (argc == 3 && (n <= 0 || *rest))) {
        fputs("usage: weir-bench [WORKLOAD [N]]\nworkloads:", stderr);
        for (const struct workload *workload = workloads; workload; workload = workload->next)
            fprintf(stderr, " %s", workload->name);
        fputs("\n", stderr);
        return USAGE;
    }
    for (const struct workload *workload = workloads; workload; workload = workload->next)
        if (!strcmp(workload->name, argv[1])) return measure(workload, n ? (u64)n : workload->n);
    fprintf(stderr, "weir-bench: there is no workload \"%s\"\n", argv[1]);
    return NO_SUCH_WORKLOAD;
}
