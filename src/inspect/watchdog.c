/* Noticing that a graph has stalled, or one of its descendants while the others move. Each is
 * judged together with its own descendants. */
#include "ticker.h"
#include "waits.h"

#include <weir/inspect.h>
#include <weir/thread.h>

enum { LOOKS = 4 }; /* in the time of the limit */

/* What is known of one graph of a snapshot. */
typedef struct watched {
    uint64_t movement;
    bool pending;
    weir_time still_since; /* since when the same work has been pending */
    bool reported;         /* this stall has been */
} watched;

/* One look at them all. */
typedef struct view {
    WEIR__LIST(watched) graphs;
    WEIR__LIST(bool) stalled; /* for each: it is part of a stall that is yet to be reported */
    weir__index by_serial;
} view;

typedef struct watchdog {
    weir__ticker ticker;
    weir_time limit;
    weir_stall_fn *stalled;
    void *context;
    view last;
    bool hog_reported;
} watchdog;

static weir_time period_of(weir_time limit) { return limit / LOOKS + 100 * WEIR_US; }

static void view_free(const weir_allocator *allocator, view *v) {
    weir__list_free(allocator, &v->graphs);
    weir__list_free(allocator, &v->stalled);
    weir__index_free(allocator, &v->by_serial);
}

static bool view_init(const weir_allocator *allocator, view *v, const weir_snapshot *snapshot) {
    size_t count = snapshot->graph_count;
    if (!weir__list_reserve(allocator, &v->graphs, count) ||
        !weir__list_reserve(allocator, &v->stalled, count))
        return false;
    for (size_t i = 0; i < count; i++) {
        size_t *place =
            weir__index_at(allocator, &v->by_serial, weir__mix(0, snapshot->graphs[i].serial));
        if (!place) return false;
        v->graphs.at[ *place = i] = (watched){0};
        v->stalled.at[i] = false;
    }
    return true;
}

/* Children first. One whose stall has been reported no longer makes its parent look stalled. */
static void compare(watchdog *dog, view *v, const weir_snapshot *snapshot, weir_time age) {
    v->graphs.at->movement =
        atomic_load_explicit(&dog->ticker.descendants_ended, memory_order_relaxed);
    for (size_t i = snapshot->graph_count; i--;) {
        const weir_graph_snapshot *graph = &snapshot->graphs[i];
        watched *now = &v->graphs.at[i];
        now->movement += weir__movement_in(snapshot, graph);
        for (size_t j = 0; !now->pending && j < graph->actor_count; j++)
            now->pending = weir__has_work(snapshot, &snapshot->actors[graph->first_actor + j]);
        size_t known = weir__index_find(&dog->last.by_serial, weir__mix(0, graph->serial));
        const watched *before = known == WEIR_NONE ? NULL : &dog->last.graphs.at[known];
        bool still = before && before->pending && now->pending && before->movement == now->movement;
        now->still_since = still ? before->still_since : age;
        now->reported = still && before->reported;
        if (!i) break;
        v->graphs.at[graph->parent].movement += now->movement;
        v->graphs.at[graph->parent].pending |= now->pending && !now->reported;
    }
}

/* Returns whether there was the memory for it. Frees the text, which has its first line. */
static bool bark(watchdog *dog, weir__text *text, const weir_snapshot *snapshot,
                 const bool *shown) {
    bool whole = weir__say_waits(text, snapshot, shown) == WEIR_OK && !text->failed;
    if (whole) dog->stalled(dog->context, dog->ticker.graph, text->bytes.at);
    weir__text_free(text);
    return whole;
}

/* If its ancestors stand still too, that is the same stall. */
static void set_reported(view *v, const weir_snapshot *snapshot, size_t graph) {
    do v->graphs.at[graph].reported = true;
    while ((graph = snapshot->graphs[graph].parent) != WEIR_NONE && !v->graphs.at[graph].reported);
}

static void report_hog(watchdog *dog, view *v, const weir_snapshot *snapshot) {
    const weir_actor_snapshot *hog = snapshot->actors, *end = hog + snapshot->actor_count;
    while (hog < end && (hog->blocking || hog->running_for < dog->limit)) hog++;
    dog->hog_reported = hog < end && (dog->hog_reported || v->graphs.at[hog->graph].reported);
    if (hog < end && !dog->hog_reported) {
        weir__text text = {.allocator = weir__allocator_of(snapshot)};
        weir__say(&text, "a turn of ");
        weir__say_quoted(&text, WEIR__TERMINAL, hog->name);
        weir__say(&text, " has held a worker for %s\n", weir__duration(hog->running_for).text);
        dog->hog_reported = bark(dog, &text, snapshot, NULL);
    }
    if (dog->hog_reported) set_reported(v, snapshot, hog->graph);
}

/* All that are due at one look are explained together. */
static void report_stalls(watchdog *dog, view *v, const weir_snapshot *snapshot, weir_time age) {
    size_t first = 0, count = 0;
    for (size_t i = 0; i < snapshot->graph_count; i++) {
        bool within = i && v->stalled.at[snapshot->graphs[i].parent];
        bool due =
            !within && !v->graphs.at[i].reported && age - v->graphs.at[i].still_since >= dog->limit;
        v->stalled.at[i] = within || due;
        if (due && !count++) first = i;
    }
    if (!count) return;
    weir__text text = {.allocator = weir__allocator_of(snapshot)};
    weir__say(&text, "work is pending%s", first ? " in " : "");
    if (first) weir__say_quoted(&text, WEIR__TERMINAL, snapshot->graphs[first].name);
    if (count > 1) weir__say(&text, " and %zu more", count - 1);
    weir__say(&text, ", and nothing has moved%s for %s\n", first ? " there" : "",
              weir__duration(age - v->graphs.at[first].still_since).text);
    if (!bark(dog, &text, snapshot, v->stalled.at)) return;
    for (size_t i = 0; i < snapshot->graph_count; i++)
        if (v->stalled.at[i]) set_reported(v, snapshot, i);
}

/* Without the memory for a view, it tries again at the next look. */
static weir_time look(weir__ticker *ticker, const weir_snapshot *snapshot, weir_time age) {
    watchdog *dog = (watchdog *)ticker;
    view v = {0};
    if (view_init(weir__allocator_of(snapshot), &v, snapshot)) {
        compare(dog, &v, snapshot, age);
        report_hog(dog, &v, snapshot);
        report_stalls(dog, &v, snapshot, age);
        view older = dog->last;
        dog->last = v;
        v = older;
    }
    view_free(weir__allocator_of(snapshot), &v);
    return period_of(dog->limit);
}

static void forget(weir__ticker *ticker) {
    view_free(weir_graph_allocator(ticker->graph), &((watchdog *)ticker)->last);
}

static void tell_stderr(void *context, weir_graph *graph, const char *explanation) {
    (void)context, (void)graph;
    sigset_t mask = weir_signals_block();
    fprintf(stderr, "weir: %s", explanation);
    weir_signals_restore(&mask);
}

void weir_watchdog(weir_graph *graph, weir_time limit, weir_stall_fn *stalled, void *context) {
    static const weir__ticker_kind kind = {.tick = look, .end = forget};
    watchdog *dog = weir_graph_alloc(graph, sizeof *dog);
    if (!dog) return;
    dog->limit = limit;
    dog->stalled = stalled ? stalled : tell_stderr;
    dog->context = context;
    weir_status status = limit > 0
                             ? weir__ticker_start(&dog->ticker, &kind, graph, period_of(limit))
                             : weir_fail(WEIR_EINVAL, "weir_watchdog: the limit must be positive");
    if (status != WEIR_OK) weir_graph_fail(graph, status);
}
