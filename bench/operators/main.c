/* Times every operator between a source and a sink that cost next to nothing.
 *
 * usage: weir-bench-operators [OPERATOR...]
 * Prints nanoseconds per item of the source, the best of three runs, with default options. */
#include <stdio.h>
#include <weir/weir.h>

#define BRANCHES 4
#define RUNS 3
#define MULTIPLIER UINT64_C(6364136223846793005)

/* The kinds of item. Each starts with its number. */
typedef struct small {
    uint64_t number;
} small;

typedef struct owner {
    uint64_t number;
} owner;

typedef struct large {
    uint64_t number, rest[511];
} large;

static void drop_owner(owner *item) {}

static weir_status clone_owner(owner *copy, const owner *item) {
    *copy = *item;
    return WEIR_OK;
}

WEIR_DEFINE_TYPE(owner_type, owner, drop_owner, clone_owner, NULL);

typedef enum kind { SMALL, OWNER, LARGE } kind;

/* A column of the table. */
typedef struct load {
    const char *name;
    kind kind;
    uint64_t items;
    unsigned rounds, rare_rounds; /* of a callback, and of about one in 64 */
} load;

static const load loads[] = {
    {"8 B", SMALL, 2000000, 0, 0},        {"owning", OWNER, 1000000, 0, 0},
    {"4 KiB", LARGE, 20000, 0, 0},        {"20 ns", SMALL, 1000000, 20, 20},
    {"own 20 ns", OWNER, 500000, 20, 20}, {"200 ns", SMALL, 100000, 120, 120},
    {"own 200", OWNER, 100000, 120, 120}, {"own 1 us", OWNER, 30000, 550, 550},
    {"25 us", SMALL, 1000, 14000, 14000}, {"uneven", SMALL, 4000, 70, 300000},
};

static uint64_t work(const load *l, uint64_t x) {
    bool rare = (x * x * MULTIPLIER) >> 58 == 0;
    for (unsigned i = rare ? l->rare_rounds : l->rounds; i > 0; i--)
        x = (x ^ (x >> 29)) * MULTIPLIER + 1;
    return x;
}

/* The callbacks for items of type T. */
#define CALLBACKS(T)                                                                               \
    WEIR_MAP(map_##T, T, T, load)(const T *item, T *result, load *l) {                             \
        *result = *item;                                                                           \
        result->number = work(l, item->number);                                                    \
        return WEIR_OK;                                                                            \
    }                                                                                              \
    WEIR_EXPAND(expand_##T, T, T, load)(const T *item, size_t *cursor, T *result, load *l) {       \
        if ((*cursor)++) return WEIR_DONE;                                                         \
        *result = *item;                                                                           \
        result->number = work(l, item->number);                                                    \
        return WEIR_OK;                                                                            \
    }                                                                                              \
    WEIR_ZIP(zip_##T, T, T, T, load)(const T *a, const T *b, T *result, load *l) {                 \
        *result = *a;                                                                              \
        result->number = work(l, b->number);                                                       \
        return WEIR_OK;                                                                            \
    }                                                                                              \
    WEIR_FOLD(fold_##T, T, T, load)(const T *item, T *total, load *l) {                            \
        total->number += work(l, item->number);                                                    \
        return WEIR_OK;                                                                            \
    }                                                                                              \
    WEIR_RECOVER(recover_##T, T, load)(const weir_error *error, T *result, load *l) {              \
        return weir_fail_with(error);                                                              \
    }                                                                                              \
    WEIR_TEST(test_##T, T, load)(const T *item, load *l) {                                         \
        return work(l, item->number) != UINT64_MAX;                                                \
    }                                                                                              \
    WEIR_KEY(key_##T, T, load)(const T *item, load *l) { return item->number; }                    \
    WEIR_KEY(route_##T, T, load)(const T *item, load *l) { return item->number % BRANCHES; }       \
    WEIR_COMPARE(compare_##T, T, T, load)(const T *a, const T *b, load *l) {                       \
        return (a->number > b->number) - (a->number < b->number);                                  \
    }

CALLBACKS(small)
CALLBACKS(owner)
CALLBACKS(large)

/* The callback `name` for the items of the load `l`, bound to these arguments. */
#define BIND(name, ...)                                                                            \
    (l->kind == SMALL   ? name##_small(__VA_ARGS__)                                                \
     : l->kind == OWNER ? name##_owner(__VA_ARGS__)                                                \
                        : name##_large(__VA_ARGS__))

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
    const weir_type *types[] = {WEIR_TYPE(small), &owner_type, WEIR_TYPE(large)};
    weir_actor *actor = weir_actor_new(graph, "source", number, n);
    *n = (numbers){weir_out_new(actor, types[l->kind]), types[l->kind]->size, 0, l->items / share};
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
#define JOIN(name, ...)                                                                            \
    static void name(weir_graph *g, load *l) {                                                     \
        weir_out *s[BRANCHES];                                                                     \
        for (int i = 0; i < BRANCHES; i++) s[i] = source(g, l, BRANCHES);                          \
        sink(g, weir_##name(g, s, BRANCHES, __VA_ARGS__));                                         \
    }
#define SPLIT(name, ...)                                                                           \
    static void name(weir_graph *g, load *l) {                                                     \
        weir_out *s[BRANCHES];                                                                     \
        weir_##name(source(g, l, 1), s, BRANCHES, __VA_ARGS__);                                    \
        for (int i = 0; i < BRANCHES; i++) sink(g, s[i]);                                          \
    }

static void nothing(weir_graph *g, load *l) { sink(g, source(g, l, 1)); }
ONE(map, BIND(map, l), NULL)
ONE(map_parallel, BIND(map, l), NULL)
ONE(map_unordered, BIND(map, l), NULL)
ONE(map_by_key, BIND(key, l), BIND(map, l), NULL)
ONE(expand, BIND(expand, l), NULL)
ONE(scan, BIND(fold, NULL, l), NULL)
ONE(fold, BIND(fold, NULL, l), NULL)
ONE(filter, BIND(test, l), NULL)
ONE(take_while, BIND(test, l), NULL)
ONE(take_first, UINT64_MAX, NULL)
ONE(skip_first, 1, NULL)
ONE(batch, 64, WEIR_MS, NULL)
ONE(throttle, 1000, 1, NULL)
ONE(timeout, WEIR_SECOND, NULL)
ONE(debounce, WEIR_MS, NULL)
ONE(drop_oldest, 64, NULL, NULL)
ONE(drop_newest, 64, NULL, NULL)
ONE(keep_latest, NULL, NULL)
ONE(recover, BIND(recover, l), NULL)
JOIN(merge, NULL)
JOIN(concat, NULL)
JOIN(merge_sorted_by, BIND(compare, l), NULL)
ONE(zip_two, source(g, l, 1), BIND(zip, l), NULL)
SPLIT(broadcast, NULL)
SPLIT(balance, NULL)
SPLIT(route, BIND(route, l), NULL)

typedef struct row {
    const char *name;
    void (*build)(weir_graph *g, load *l);
    bool works; /* it has a callback that the load makes dearer */
} row;

#define ROW(name, works)                                                                           \
    { #name, name, works }

static const row rows[] = {
    ROW(nothing, false),     ROW(map, true),
    ROW(map_parallel, true), ROW(map_unordered, true),
    ROW(map_by_key, true),   ROW(expand, true),
    ROW(scan, true),         ROW(fold, true),
    ROW(filter, true),       ROW(take_while, true),
    ROW(zip_two, true),      ROW(take_first, false),
    ROW(skip_first, false),  ROW(merge, false),
    ROW(concat, false),      ROW(merge_sorted_by, false),
    ROW(broadcast, false),   ROW(balance, false),
    ROW(route, false),       ROW(batch, false),
    ROW(throttle, false),    ROW(timeout, false),
    ROW(debounce, false),    ROW(drop_oldest, false),
    ROW(drop_newest, false), ROW(keep_latest, false),
    ROW(recover, false),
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
    printf("%-16s", "ns per item");
    for (const load *l = loads; l < loads_end; l++) printf("%10s", l->name);
    for (const row *r = rows; r < rows + sizeof rows / sizeof *rows; r++) {
        if (!chosen(r, argc, argv)) continue;
        printf("\n%-16s", r->name);
        for (const load *l = loads; l < loads_end && (r->works || l->rounds == 0); l++) {
            double time = measure(r, *l);
            if (time < 0) return 1;
            printf("%10.1f", time);
        }
    }
    return puts("") < 0;
}
