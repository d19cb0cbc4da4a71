/* What state by key costs for each item, beside a sink that has a plain hash table of its own.
 * Every row has the same source, and one worker unless it has lanes.
 *
 * usage: weir-bench-keys [KEYS] */
#include <stdio.h>
#include <stdlib.h>
#include <weir/keys.h>
#include <weir/weir.h>

enum { ITEMS = 4000000, DEAR_ITEMS = 5000, RUNS = 3 };

typedef struct row {
    uint64_t key; /* as a text, the row's first bytes */
    char padding[16];
    int64_t time;
} row;

static uint64_t keys = 1000;

WEIR_MAP(make, uint64_t, row, void)(const uint64_t *n, row *r, void *context) {
    uint64_t noise = *n * UINT64_C(0x9e3779b97f4a7c15);
    noise = (noise ^ noise >> 29) * UINT64_C(0xbf58476d1ce4e5b9) >> 32;
    *r = (row){.key = (noise * keys >> 32) + 1, .time = (int64_t)*n};
    return WEIR_OK;
}

WEIR_KEY(number, row, void)(const row *r, void *context) { return r->key; }

WEIR_TEXT_KEY(text, row, const size_t)(const row *r, const size_t *size) {
    return (weir_text){r, *size};
}

WEIR_EVENT_TIME(when, row, void)(const row *r, void *context) { return r->time; }

WEIR_ACCUMULATE(add, row, int64_t, void)(const row *r, int64_t *sum, void *context) {
    *sum += r->time;
    return WEIR_OK;
}

WEIR_ACCUMULATE(toil, row, int64_t, void)(const row *r, int64_t *sum, void *context) {
    for (weir_time end = weir_after(20 * WEIR_US); weir_now() < end;) ++*sum;
    return WEIR_OK;
}

WEIR_UPDATE(running, row, int64_t, int64_t, void)
(const row *r, int64_t *sum, int64_t *result, void *context) {
    *result = *sum += r->time;
    return WEIR_OK;
}

WEIR_CLOSE(total, int64_t, int64_t, void)
(const weir_key *key, int64_t *sum, int64_t *result, void *context) {
    *result = *sum;
    return WEIR_OK;
}

static int64_t checksum;

WEIR_EACH(check, int64_t, void)(const int64_t *sum, void *context) {
    checksum ^= *sum;
    return WEIR_OK;
}

WEIR_EACH(pass, row, void)(const row *r, void *context) {
    checksum ^= (int64_t)r->key;
    return WEIR_OK;
}

/* Open addressing, at most a quarter full. */
typedef struct table {
    row *slots;
    uint64_t mask;
} table;

WEIR_EACH(by_hand, row, table)(const row *r, table *t) {
    uint64_t at = r->key * UINT64_C(0x9e3779b97f4a7c15) >> 32 & t->mask;
    while (t->slots[at].key != r->key && t->slots[at].key) at = (at + 1) & t->mask;
    t->slots[at].key = r->key;
    t->slots[at].time += r->time;
    return WEIR_OK;
}

enum { SOURCE, BY_HAND, NUMBER, UPDATE, SHORT_TEXT, LONG_TEXT, TIME, DEAR, DEAR_IN_LANES, CASES };

static weir_out *build(int which, weir_out *rows) {
    static const size_t short_size = 6, long_size = 20;
    switch (which) {
    case NUMBER: return weir_fold_by_key(rows, number(NULL), add(NULL), total(NULL), NULL);
    case UPDATE: return weir_update_by_key(rows, number(NULL), running(NULL), weir_no_close, NULL);
    case SHORT_TEXT: return weir_fold_by_key(rows, text(&short_size), add(NULL), total(NULL), NULL);
    case LONG_TEXT: return weir_fold_by_key(rows, text(&long_size), add(NULL), total(NULL), NULL);
    case TIME:
        return weir_fold_by_time(rows, number(NULL), when(NULL), (int64_t)keys * 200, add(NULL),
                                 total(NULL), NULL);
    default:
        return weir_fold_by_key(rows, number(NULL), toil(NULL), total(NULL),
                                &(weir_key_options){.callback.lanes = which == DEAR ? 1 : 2});
    }
}

/* Nanoseconds for each item. */
static double measure(int which) {
    uint64_t count = which >= DEAR ? DEAR_ITEMS : ITEMS;
    weir_graph *graph = weir_graph_new(&(weir_graph_options){.workers = 1 + (which > DEAR)});
    weir_out *rows = weir_map(weir_range(graph, 0, count, NULL), make(NULL), NULL);
    table t = {.mask = 1};
    while (which == BY_HAND && t.mask < 4 * keys) t.mask = 2 * t.mask + 1;
    t.slots = weir_graph_alloc(graph, (t.mask + 1) * sizeof *t.slots);
    if (which <= BY_HAND)
        weir_for_each(rows, which == SOURCE ? pass(NULL) : by_hand(&t), NULL);
    else
        weir_for_each(build(which, rows), check(NULL), NULL);
    weir_time start = weir_now();
    if (weir_graph_run(graph) != WEIR_OK) {
        fprintf(stderr, "weir-bench-keys: %s\n", weir_graph_message(graph));
        exit(1);
    }
    double took = (double)(weir_now() - start) / (double)count;
    weir_graph_free(graph);
    return took;
}

int main(int argc, char **argv) {
    static const char *const names[CASES] = {
        "no state",       "a table by hand",      "fold, number",
        "update, number", "fold, 6 bytes",        "fold, 20 bytes",
        "time windows",   "20 us a call, 1 lane", "20 us a call, 2 lanes"};
    if (argc > 1) keys = strtoull(argv[1], NULL, 10);
    if (argc > 2 || keys < 1 || keys > 1 << 20)
        return fputs("usage: weir-bench-keys [KEYS], from 1 to 1048576\n", stderr), 2;
    for (int which = 0; which < CASES; which++) {
        double best = measure(which);
        for (int run = 1; run < RUNS; run++) {
            double took = measure(which);
            if (took < best) best = took;
        }
        printf("%-22s %9.1f ns\n", names[which], best);
    }
    return 0;
}
