/* The CPU time for each part of programs with 1,000, 10,000 and 100,000 parts, from building to
 * freeing. A cost that grows tenfold from one column to the next is a square. Caches alone make it
 * grow a few times.
 *
 * weir-bench-growth [TEXT] measures the shapes whose names contain the text. */
#include "shapes.h"

#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { FEWEST = 1000, MOST = 100000, SECONDS_ALLOWED = 20 };

static int measure(const shape *s, size_t n) {
    alarm(SECONDS_ALLOWED);
    weir_runtime *runtime = weir_runtime_new(NULL);
    clock_t before = clock();
    weir_graph *graph = weir_graph_new(&(weir_graph_options){.runtime = runtime});
    if (s->run(graph, n) != WEIR_OK) {
        printf("  %s", weir_last_error()->message);
        return 1;
    }
    weir_graph_free(graph);
    printf(" %9.0f", (double)(clock() - before) * 1e9 / CLOCKS_PER_SEC / (double)n);
    weir_runtime_free(runtime);
    return 0;
}

/* Each figure comes from a process of its own, so that all start with the same heap. */
static bool print_row(const shape *s) {
    int status = 0;
    printf("%-40s", s->name);
    for (size_t n = FEWEST; n <= MOST && !status; n *= 10) {
        fflush(stdout);
        pid_t child = fork();
        if (!child) {
            status = measure(s, n);
            fflush(stdout);
            _exit(status);
        }
        if (child < 0 || waitpid(child, &status, 0) < 0) status = -1;
    }
    if (WIFSIGNALED(status))
        printf("  %s", WTERMSIG(status) == SIGALRM ? "too slow" : strsignal(WTERMSIG(status)));
    printf("\n");
    return !status;
}

int main(int argc, char **argv) {
    if (argc > 2 || (argc == 2 && argv[1][0] == '-')) {
        fputs("usage: weir-bench-growth [TEXT]\n", stderr);
        return 2;
    }
    bool failed = false;
    printf("%-40s %9s %9s %9s\n", "ns for each of", "1,000", "10,000", "100,000");
    for (const shape *const *list = all_shapes; *list; list++)
        for (const shape *s = *list; s->name; s++)
            if (argc == 1 || strstr(s->name, argv[1])) failed |= !print_row(s);
    return failed;
}
