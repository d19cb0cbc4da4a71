/* Prints primes in order, testing them on every core: a pipeline in ten lines. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <weir/weir.h>

static const char usage[] = "usage: weir-primes FROM COUNT\n"
                            "Prints the first COUNT primes from FROM upwards.\n";

WEIR_MAP(keep_prime, uint64_t, uint64_t, void)(const uint64_t *item, uint64_t *prime, void *none) {
    uint64_t n = *prime = *item;
    if (n < 2 || (n > 2 && n % 2 == 0)) return WEIR_SKIP;
    for (uint64_t divisor = 3; divisor <= n / divisor; divisor += 2)
        if (n % divisor == 0) return WEIR_SKIP;
    return WEIR_OK;
}

WEIR_EACH_BATCH(print, uint64_t, FILE)(const uint64_t *primes, size_t count, FILE *file) {
    for (size_t i = 0; i < count; i++) fprintf(file, "%" PRIu64 "\n", primes[i]);
    return fflush(file) || ferror(file) ? weir_fail_errno(errno, "write") : WEIR_OK;
}

static int print_primes(uint64_t from, uint64_t count) {
    weir_graph *graph = weir_graph_new(NULL);
    weir_out *s = weir_range(graph, from, UINT64_MAX - from, NULL);
    s = weir_map_parallel(s, keep_prime(NULL), NULL);
    s = weir_take_first(s, count, NULL);
    s = weir_batch(s, 1000, 50 * WEIR_MS, NULL);
    weir_for_each(s, print(stdout), &(weir_callback_options){.blocking = true});
    weir_status status = weir_graph_run(graph);
    if (status != WEIR_OK) fprintf(stderr, "weir-primes: %s\n", weir_graph_message(graph));
    weir_graph_free(graph);
    return status == WEIR_OK ? 0 : 1;
}

static bool parse(const char *text, uint64_t *number) {
    char *end;
    errno = 0;
    *number = strtoull(text, &end, 10);
    return *text >= '0' && *text <= '9' && *end == '\0' && errno == 0;
}

int main(int argc, char **argv) {
    if (argc == 2 && strcmp(argv[1], "--help") == 0) return fputs(usage, stdout) < 0;
    uint64_t from, count;
    if (argc == 3 && parse(argv[1], &from) && parse(argv[2], &count))
        return print_primes(from, count);
    fputs(usage, stderr);
    return 2;
}
