/* Times one asynchronous hop: a source, weir_publish(), weir_subscribe() and a sink that sums. The
 * subscriber buffers PREFETCH items, and renews its demand that many at a time. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <weir/weir.h>

typedef struct source {
    weir_out *out;
    uint64_t next, count;
} source;

typedef struct sink {
    weir_in *in;
    uint64_t sum;
} sink;

static weir_status emit(weir_actor *self, void *state) {
    (void)self;
    source *s = state;
    while (s->next < s->count && weir_try_put(s->out, &s->next)) s->next++;
    return s->next < s->count ? WEIR_OK : WEIR_DONE;
}

static weir_status add(weir_actor *self, void *state) {
    (void)self;
    sink *s = state;
    uint64_t item = 0;
    if (!weir_take(s->in, &item)) return WEIR_DONE;
    do s->sum += item;
    while (weir_try_take(s->in, &item));
    return WEIR_OK;
}

int main(int argc, char **argv) {
    size_t prefetch = argc == 3 ? strtoul(argv[1], NULL, 10) : 0;
    source from = {.count = argc == 3 ? strtoull(argv[2], NULL, 10) : 0};
    sink to = {0};
    if (prefetch == 0 || from.count == 0) {
        fputs("usage: weir-bench-reactive PREFETCH COUNT\n", stderr);
        return 2;
    }

    weir_time start = weir_now();
    weir_graph *graph = weir_graph_new(NULL);
    from.out = weir_out_new(weir_actor_new(graph, "emit", emit, &from), WEIR_TYPE(uint64_t));
    to.in = weir_in_new(weir_actor_new(graph, "add", add, &to), WEIR_TYPE(uint64_t));
    weir_publisher publisher = weir_publish(from.out, NULL);
    const weir_subscribe_options options = {.capacity = prefetch, .batch = prefetch};
    weir_link(weir_subscribe(graph, publisher, WEIR_TYPE(uint64_t), &options), to.in, 0);
    weir_publisher_release(publisher);
    weir_status status = weir_graph_run(graph);
    double each = (double)(weir_now() - start) / (double)from.count;

    if (status == WEIR_OK)
        printf("weir %zu %.2f %" PRIu64 "\n", prefetch, each, to.sum);
    else
        fprintf(stderr, "weir-bench-reactive: %s\n", weir_graph_message(graph));
    weir_graph_free(graph);
    return status != WEIR_OK;
}
