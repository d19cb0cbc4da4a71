/* The hooks of observers. */
#include "graph/actor.h"

struct observer {
    struct observer *next; /* a graph's list runs on into its parent's */
    bool last_own; /* what follows is the parent's, and may be gone once the graph has ended */
    weir_observer hooks;
};

bool weir_graph_observe(weir_graph *graph, const weir_observer *hooks) {
    WEIR_CHECK_RESERVED(graph, hooks);
    if (!graph || !weir__graph_building(graph, "weir_graph_observe")) return false;
    struct observer *observer =
        weir__graph_alloc(graph, NULL, sizeof *observer, _Alignof(struct observer));
    if (!observer) return false;
    if (hooks) observer->hooks = *hooks;
    observer->last_own = !graph->observers;
    observer->next = graph->observers;
    graph->own_observers = graph->observers = observer;
    return true;
}

void *weir_graph_observer(const weir_graph *graph, const void *key) {
    const struct observer *observer = graph ? graph->own_observers : NULL;
    for (; observer; observer = observer->last_own ? NULL : observer->next)
        if (observer->hooks.key == key) return observer->hooks.context;
    return NULL;
}

size_t weir__observers_inherit(weir_graph *graph) {
    struct observer **end = &graph->observers;
    while (*end) end = &(*end)->next;
    if (graph->parent) *end = graph->parent->observers;
    size_t counted = 0;
    for (const struct observer *observer = graph->observers; observer; observer = observer->next) {
        const weir_observer *hooks = &observer->hooks;
        graph->traced |= hooks->burst != NULL;
        if (hooks->uncounted && !hooks->burst) continue;
        counted = MAX(counted, hooks->abridged ? (size_t)WEIR_ABRIDGED : SIZE_MAX);
    }
    if (counted) graph->serial = weir__next_serial();
    return counted;
}

void weir__observe_start(weir_graph *graph) {
    for (const struct observer *observer = graph->observers; observer; observer = observer->next)
        if (observer->hooks.started)
            observer->hooks.started(observer->hooks.context, graph, graph->actor_count);
}

void weir__observe_burst(const struct worker *worker, const weir_actor *actor, weir_time begin) {
    weir_time end = weir_now();
    for (const struct observer *observer = graph_of(actor)->observers; observer;
         observer = observer->next)
        if (observer->hooks.burst)
            observer->hooks.burst(observer->hooks.context, actor, worker_number(worker), begin,
                                  end);
}

void weir__observe_end(weir_graph *graph) {
    for (const struct observer *observer = graph->observers; observer; observer = observer->next)
        if (observer->hooks.ended)
            observer->hooks.ended(observer->hooks.context, graph, graph->result);
}
