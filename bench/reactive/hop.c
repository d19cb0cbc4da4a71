/* Times a source and weir_publish() into a subscriber that sums, and that renews its demand
 * PREFETCH items at a time. The subscriber is either plain callbacks, or a stream that leads from
 * weir_subscribe() to another actor. */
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
    weir_subscription subscription;
    int64_t prefetch, pending;
    uint64_t sum;
} sink;

static weir_status emit(weir_actor *self, void *state) {
    (void)self;
    source *s = state;
    size_t count = 0;
    uint64_t *items = weir_out_span(s->out, &count);
    uint64_t first = s->next;
    if (count > s->count - first) count = (size_t)(s->count - first);
    for (size_t i = 0; i < count; i++) items[i] = first + i;
    weir_out_advance(s->out, count);
    s->next += count;
    return s->next < s->count ? WEIR_OK : WEIR_DONE;
}

static weir_status add(weir_actor *self, void *state) {
    (void)self;
    sink *s = state;
    size_t count = 0;
    const uint64_t *items = weir_in_span(s->in, &count);
    if (count == 0) return WEIR_DONE;
    uint64_t sum = s->sum;
    for (size_t i = 0; i < count; i++) sum += items[i];
    s->sum = sum;
    weir_in_advance(s->in, count);
    return WEIR_OK;
}

static void renew(sink *s) {
    s->pending = s->prefetch;
    weir_subscription_request(s->subscription, s->prefetch);
}

static weir_status on_subscribe(void *context, weir_subscription subscription) {
    sink *s = context;
    s->subscription = subscription;
    renew(s);
    return WEIR_OK;
}

static weir_status on_next(void *context, const void *item, size_t size) {
    (void)size;
    sink *s = context;
    s->sum += *(const uint64_t *)item;
    if (--s->pending == 0) renew(s);
    return WEIR_OK;
}

static weir_status on_error(void *context, const weir_error *error, const weir_keeper *keeper) {
    (void)context, (void)error, (void)keeper; /* the graph reports it */
    return WEIR_OK;
}

static weir_status on_complete(void *context) {
    (void)context;
    return WEIR_OK;
}

static void subscribe_callbacks(weir_publisher publisher, sink *s) {
    static const weir_subscriber_ops ops = {.on_subscribe = on_subscribe,
                                            .on_next = on_next,
                                            .on_error = on_error,
                                            .on_complete = on_complete};
    weir_publisher_subscribe(publisher, (weir_subscriber){&ops, s});
}

static void subscribe_stream(weir_graph *graph, weir_publisher publisher, sink *s) {
    const weir_subscribe_options options = {.capacity = (size_t)s->prefetch,
                                            .batch = (size_t)s->prefetch};
    weir_out *stream = weir_subscribe(graph, publisher, WEIR_TYPE(uint64_t), &options);
    s->in = weir_in_from(weir_actor_new(graph, "add", add, s), stream, 0);
}

int main(int argc, char **argv) {
    bool stream = argc == 4 && strcmp(argv[1], "stream") == 0;
    bool known = stream || (argc == 4 && strcmp(argv[1], "callbacks") == 0);
    sink to = {.prefetch = known ? strtoll(argv[2], NULL, 10) : 0};
    source from = {.count = known ? strtoull(argv[3], NULL, 10) : 0};
    if (to.prefetch <= 0 || from.count == 0) {
        fputs("usage: weir-bench-reactive callbacks|stream PREFETCH COUNT\n", stderr);
        return 2;
    }

    weir_time start = weir_now();
    weir_graph *graph = weir_graph_new(NULL);
    from.out = weir_out_new(weir_actor_new(graph, "emit", emit, &from), WEIR_TYPE(uint64_t));
    weir_publisher publisher = weir_publish(from.out, NULL);
    if (stream)
        subscribe_stream(graph, publisher, &to);
    else
        subscribe_callbacks(publisher, &to);
    weir_publisher_release(publisher);
    weir_status status = weir_graph_run(graph);
    double each = (double)(weir_now() - start) / (double)from.count;

    if (status == WEIR_OK)
        printf("weir-%s %.2f %" PRIu64 "\n", argv[1], each, to.sum);
    else
        fprintf(stderr, "weir-bench-reactive: %s\n", weir_graph_message(graph));
    weir_graph_free(graph);
    return status != WEIR_OK;
}
