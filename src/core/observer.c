/* Counting, and the hooks of observers. */
#include "core/core.h"

struct observer {
    struct observer *next; /* a graph's list runs on into its parent's */
    bool last_own; /* what follows is the parent's, and may be gone once the graph has ended */
    weir_observer hooks;
};

bool weir_graph_observe(weir_graph *graph, const weir_observer *hooks) {
    if (!graph || !weir__graph_building(graph, NULL, NULL, "weir_graph_observe")) return false;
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

void weir__observers_prepare(weir_graph *graph) {
    if (!graph->observers && !(graph->parent && graph->parent->observers)) return;
    struct observer **end = &graph->observers;
    while (*end) end = &(*end)->next;
    if (graph->parent) *end = graph->parent->observers;
    for (const struct observer *observer = graph->observers; observer; observer = observer->next)
        graph->traced |= observer->hooks.burst != NULL;

    for (weir_actor *actor = graph->actors; actor; actor = actor->next) {
        if (!weir__actor_unshare(actor)) return;
        if (graph->traced) actor_attend(actor, CAREFUL);
        for (weir_port *port = actor->ports; port; port = port->next) {
            if (!(port->kind & (PORT_IN | PORT_OUT))) continue;
            if (!weir__port_unshare(port)) return;
            port->kind |= PORT_COUNTED;
            /* Preloaded items may have made a lap already. */
            if (port_is_link(port)) port_count(port, atomic_get(&port->mark, RELAXED) >> 31);
        }
    }
    atomic_or(&graph->signals, SIGNAL_OBSERVED, RELAXED);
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

void weir_out_count_drops(weir_out *out, size_t count) {
    if (out) port_count_drops(WEIR_PORT(out), count);
}
