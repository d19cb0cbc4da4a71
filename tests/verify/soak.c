/* weir-soak: mixed load on one pool for as long as it is asked, with flat memory and no hang. Each
 * round runs whole programs beside a stream that never pauses, and then random graphs. */
#include "programs.h"
#include "random.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

enum { HANG_SECONDS = 60, MOST_GROWTH_KIB = 2048 };

static _Atomic(uint64_t) seed;

_Noreturn void broken(const char *promise, const char *file, int line) {
    fprintf(stderr, "%s:%d: expected %s, at seed %" PRIu64 "\n", file, line, promise, seed);
    random_print();
    _Exit(EXIT_FAILURE);
}

static long peak_kib(void) {
    struct rusage usage;
    expect(getrusage(RUSAGE_SELF, &usage) == 0);
    return usage.ru_maxrss;
}

static weir_status follow(void *next, void *item) {
    expect(*(uint64_t *)item == (*(_Atomic(uint64_t) *)next)++);
    return WEIR_OK;
}

static weir_graph *start_stream(weir_runtime *runtime, _Atomic(uint64_t) *next) {
    weir_sender *sender;
    weir_receiver *receiver;
    weir_graph *graph = weir_graph_new(&(weir_graph_options){.runtime = runtime});
    expect(weir_queue_new(&sender, &receiver, WEIR_TYPE(uint64_t), 0, NULL) == WEIR_OK);
    weir_link_sender(weir_range(graph, 0, UINT64_MAX, NULL), sender);
    weir_for_each(weir_from_queue(graph, receiver, NULL), follow, next, NULL);
    expect(weir_graph_start(graph) == WEIR_OK);
    return graph;
}

static void run_program(const program *p, weir_runtime *runtime) {
    atomic_long total = 0;
    weir_graph *graph = weir_graph_new(&(weir_graph_options){.runtime = runtime});
    p->build(graph, NULL, &total);
    expect(weir_graph_run(graph) == WEIR_OK && total == p->answer);
    expect(weir_graph_free(graph) == WEIR_OK);
}

/* A deadlock is found only when the pool is idle, so the stream rests during random graphs. */
static uint64_t run_round(weir_runtime *runtime) {
    _Atomic(uint64_t) streamed = 0;
    weir_graph *stream = start_stream(runtime, &streamed);
    for (int i = 0; i < 10 * PROGRAMS; i++) run_program(&programs[i % PROGRAMS], runtime);
    weir_graph_stop(stream);
    expect(weir_graph_wait(stream, WEIR_NEVER) == WEIR_STOPPED);
    expect(weir_graph_free(stream) == WEIR_OK);

    random_options options = {runtime, MOST_NODES, 200, true, HANG_SECONDS / 2 * WEIR_SECOND};
    for (int i = 0; i < 100; i++) random_run(++seed, &options);
    return streamed;
}

int main(int argc, char **argv) {
    long seconds = argc == 2 ? strtol(argv[1], NULL, 10) : 0, warm_kib = 0;
    if (seconds <= 0) {
        fputs("Usage: weir-soak SECONDS\n", stderr);
        return 2;
    }
    weir_runtime *runtime = test_pool(test_heap_init(&test_memory));
    weir_time began = weir_now(), length = seconds * WEIR_SECOND;
    uint64_t rounds = 0, streamed = 0;
    for (seed = test_seed(); weir_now() - began < length; rounds++) {
        alarm(HANG_SECONDS);
        streamed += run_round(runtime);
        expect(tracked_made == tracked_taken + tracked_dropped);
        if (!warm_kib && weir_now() - began > length / 4) warm_kib = peak_kib();
    }
    expect(weir_runtime_free(runtime) == WEIR_OK && test_memory.bytes == 0);
    printf("%" PRIu64 " rounds, %" PRIu64 " items streamed; peak memory %ld KiB after a quarter of "
           "the time, and %ld KiB at the end\n",
           rounds, streamed, warm_kib, peak_kib());
    expect(peak_kib() - warm_kib <= MOST_GROWTH_KIB);
    return 0;
}
