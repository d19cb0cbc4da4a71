/* Times every operator between a source and a sink that cost next to nothing.
 *
 * usage: weir-bench-operators [OPERATOR...]
 * Prints nanoseconds per item of the source, the best of three runs, with default options. */
#include <stdio.h>
#include <weir/weir.h>

#define LARGE 4096
#define BRANCHES 4
#define RUNS 3
#define MULTIPLIER UINT64_C(6364136223846793005)

/* A column of the table. An item starts with its number. */
typedef struct load {
    const char *name;
    weir_type type;
    uint64_t items;
    unsigned rounds, rare_rounds; /* of a callback, and of about one in 64 */
} load;

static void drop(void *item) { (void)item; }

static weir_status clone(void *copy, const void *item) {
    *(uint64_t *)copy = *(const uint64_t *)item;
    return WEIR_OK;
}

#define PLAIN(size)                                                                                \
    { "item", size, _Alignof(uint64_t), NULL, NULL, NULL }
#define OWNING                                                                                     \
    { "owner", sizeof(uint64_t), _Alignof(uint64_t), drop, clone, NULL }

static const load loads[] = {
    {"8 B", PLAIN(8), 2000000, 0, 0},        {"owning", OWNING, 1000000, 0, 0},
    {"4 KiB", PLAIN(LARGE), 20000, 0, 0},    {"20 ns", PLAIN(8), 1000000, 20, 20},
    {"own 20 ns", OWNING, 500000, 20, 20},   {"200 ns", PLAIN(8), 100000, 120, 120},
    {"own 200", OWNING, 100000, 120, 120},   {"own 1 us", OWNING, 30000, 550, 550},
    {"25 us", PLAIN(8), 1000, 14000, 14000}, {"uneven", PLAIN(8), 4000, 70, 300000},
};

static uint64_t work(const load *l, const void *item) {
    uint64_t x = *(const uint64_t *)item;
    bool rare = (x * x * MULTIPLIER) >> 58 == 0;
    for (unsigned i = rare ? l->rare_rounds : l->rounds; i > 0; i--)
        x = (x ^ (x >> 29)) * MULTIPLIER + 1;
    return x;
}

static weir_status map_fn(void *context, void *item, void *result) {
    const load *l = context;
    if (l->type.size == LARGE) memcpy(result, item, LARGE);
    *(uint64_t *)result = work(l, item);
    return WEIR_OK;
}

static weir_status expand_fn(void *context, void *item, size_t *cursor, void *result) {
    return (*cursor)++ ? WEIR_DONE : map_fn(context, item, result);
}

static weir_status fold_fn(void *context, void *total, void *item) {
    *(uint64_t *)total += work(context, item);
    return WEIR_OK;
}

static weir_status zip_fn(void *context, void *const *items, void *result) {
    return map_fn(context, items[0], result);
}

static weir_status recover_fn(void *context, const weir_error *error, void *result) {
    (void)context, (void)result;
    return weir_fail_with(error);
}

static bool test_fn(void *context, const void *item) { return work(context, item) != UINT64_MAX; }

static uint64_t key_fn(void *context, const void *item) {
    (void)context;
    return *(const uint64_t *)item;
}

static uint64_t route_fn(void *context, const void *item) {
    return key_fn(context, item) % BRANCHES;
}

static int compare_fn(void *context, const void *a, const void *b) {
    return (key_fn(context, a) > key_fn(context, b)) - (key_fn(context, a) < key_fn(context, b));
}

typedef struct numbers {
    weir_out *out;
    size_t size;
    uint64_t next, end;
} numbers;

static weir_status number(weir_actor *self, void *state) {
    (void)self;
    numbers *n = state;
    size_t room, count = 0, stride = n->size / sizeof(uint64_t);
    uint64_t *slots = weir_out_span(n->out, &room), next = n->next, left = n->end - next;
    for (; count < room && count < left; count++) slots[count * stride] = next + count;
    weir_out_advance(n->out, count);
    n->next += count;
    return count == left ? WEIR_DONE : WEIR_OK;
}

/* A source of the load's items, divided by `share`. */
static weir_out *source(weir_graph *graph, const load *l, uint64_t share) {
    numbers *n = weir_graph_alloc(graph, sizeof *n);
    if (!n) return NULL;
    *n = (numbers){weir_out_new(weir_actor_new(graph, "source", number, n), &l->type), l->type.size,
                   0, l->items / share};
    return n->out;
}

static weir_status discard(weir_actor *self, void *state) {
    (void)self;
    weir_in *in = *(weir_in **)state;
    size_t count;
    weir_in_span(in, &count);
    weir_in_advance(in, count);
    return count ? WEIR_OK : WEIR_DONE;
}

static void sink(weir_graph *graph, weir_out *stream) {
    weir_in **in = weir_graph_alloc(graph, sizeof(weir_in *));
    if (!in) return;
    *in = weir_in_new(weir_actor_new(graph, "sink", discard, in), weir_out_type(stream));
    weir_link(stream, *in, 0);
}

/* Each builds the operator of its name on `g`, for the load `l`. */
#define ONE(name, ...)                                                                             \
    static void name(weir_graph *g, load *l) {                                                     \
        weir_out *s = source(g, l, 1);                                                             \
        sink(g, weir_##name(s, __VA_ARGS__));                                                      \
    }
#define JOIN(name, share, ...)                                                                     \
    static void name(weir_graph *g, load *l) {                                                     \
        weir_out *s[BRANCHES];                                                                     \
        for (int i = 0; i < BRANCHES; i++) s[i] = source(g, l, share);                             \
        sink(g, weir_##name(g, s, BRANCHES, __VA_ARGS__));                                         \
    }
#define SPLIT(name, ...)                                                                           \
    static void name(weir_graph *g, load *l) {                                                     \
        weir_out *s[BRANCHES];                                                                     \
        weir_##name(source(g, l, 1), s, BRANCHES, __VA_ARGS__);                                    \
        for (int i = 0; i < BRANCHES; i++) sink(g, s[i]);                                          \
    }

static void nothing(weir_graph *g, load *l) { sink(g, source(g, l, 1)); }
ONE(map, weir_out_type(s), map_fn, l, NULL)
ONE(map_parallel, weir_out_type(s), map_fn, l, NULL)
ONE(map_unordered, weir_out_type(s), map_fn, l, NULL)
ONE(map_by_key, weir_out_type(s), key_fn, map_fn, l, NULL)
ONE(expand, weir_out_type(s), expand_fn, l, NULL)
ONE(scan, weir_out_type(s), NULL, fold_fn, l, NULL)
ONE(fold, weir_out_type(s), NULL, fold_fn, l, NULL)
ONE(filter, test_fn, l, NULL)
ONE(take_while, test_fn, l, NULL)
ONE(take_first, UINT64_MAX, NULL)
ONE(skip_first, 1, NULL)
ONE(batch, 64, WEIR_MS, NULL)
ONE(throttle, 1000, 1, NULL)
ONE(timeout, WEIR_SECOND, NULL)
ONE(debounce, WEIR_MS, NULL)
ONE(drop_oldest, 64, NULL, NULL)
ONE(drop_newest, 64, NULL, NULL)
ONE(keep_latest, NULL, NULL)
ONE(recover, recover_fn, NULL, NULL)
JOIN(merge, BRANCHES, NULL)
JOIN(concat, BRANCHES, NULL)
JOIN(merge_sorted, BRANCHES, compare_fn, NULL, NULL)
JOIN(zip, 1, weir_out_type(s[0]), zip_fn, l, NULL)
SPLIT(broadcast, NULL)
SPLIT(balance, NULL)
SPLIT(route, route_fn, NULL, NULL)

typedef struct row {
    const char *name;
    void (*build)(weir_graph *g, load *l);
    bool works; /* it has a callback that the load makes dearer */
} row;

#define ROW(name, works)                                                                           \
    { #name, name, works }

static const row rows[] = {
    ROW(nothing, false),      ROW(map, true),          ROW(map_parallel, true),
    ROW(map_unordered, true), ROW(map_by_key, true),   ROW(expand, true),
    ROW(scan, true),          ROW(fold, true),         ROW(filter, true),
    ROW(take_while, true),    ROW(zip, true),          ROW(take_first, false),
    ROW(skip_first, false),   ROW(merge, false),       ROW(concat, false),
    ROW(merge_sorted, false), ROW(broadcast, false),   ROW(balance, false),
    ROW(route, false),        ROW(batch, false),       ROW(throttle, false),
    ROW(timeout, false),      ROW(debounce, false),    ROW(drop_oldest, false),
    ROW(drop_newest, false),  ROW(keep_latest, false), ROW(recover, false),
};

/* The best time for one item, or a negative number after a failure. */
static double measure(const row *r, load l) {
    weir_time best = WEIR_NEVER;
    for (int run = 0; run < RUNS; run++) {
        weir_time start = weir_now();
        weir_graph *graph = weir_graph_new(NULL);
        r->build(graph, &l);
        weir_status status = weir_graph_run(graph);
        weir_time took = weir_now() - start;
        if (status != WEIR_OK) fprintf(stderr, "%s: %s\n", r->name, weir_graph_message(graph));
        weir_graph_free(graph);
        if (status != WEIR_OK) return -1;
        if (took < best) best = took;
    }
    return (double)best / (double)l.items;
}

static bool chosen(const row *r, int argc, char **argv) {
    for (int i = 1; i < argc; i++)
        if (strcmp(argv[i], r->name) == 0) return true;
    return argc == 1;
}

int main(int argc, char **argv) {
    const load *const loads_end = loads + sizeof loads / sizeof *loads;
    printf("%-14s", "ns per item");
    for (const load *l = loads; l < loads_end; l++) printf("%10s", l->name);
    for (const row *r = rows; r < rows + sizeof rows / sizeof *rows; r++) {
        if (!chosen(r, argc, argv)) continue;
        printf("\n%-14s", r->name);
        for (const load *l = loads; l < loads_end && (r->works || l->rounds == 0); l++) {
            double time = measure(r, *l);
            if (time < 0) return 1;
            printf("%10.1f", time);
        }
    }
    return puts("") < 0;
}
