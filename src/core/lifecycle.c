/* A graph that has started, up to its result.
 *
 * Whatever happens to a graph as a whole is a bit in its signals, which any thread or signal
 * handler can set. Setting one posts the graph's one piece of mail, unless that is out already, so
 * one worker at a time acts on them. */
#include "core/core.h"

static bool raise_signals(weir_graph *graph, unsigned signals) {
    /* Acq_rel: pairs with the operations in weir__graph_deliver(), in both directions. */
    return !(atomic_or(&graph->signals, signals | SIGNAL_AGAIN | SIGNAL_POSTED, ACQ_REL) &
             SIGNAL_POSTED);
}

void weir__graph_signal(weir_graph *graph, unsigned signals) {
    if (raise_signals(graph, signals)) weir__post_nearby(graph->runtime, &graph->mail);
}

/* These two stay clear of thread-local state, which a signal handler may not touch. */
void weir_graph_stop(weir_graph *graph) {
    if (graph && raise_signals(graph, SIGNAL_STOP)) weir__post(graph->runtime, &graph->mail);
}

void weir_graph_cancel(weir_graph *graph) {
    if (graph && raise_signals(graph, SIGNAL_CANCEL)) weir__post(graph->runtime, &graph->mail);
}

bool weir__graph_hold(weir_graph *graph, uint64_t hold) {
    /* Acquire: pairs with the store in weir_graph_start(), and with letting go. */
    uint64_t holds = atomic_get(&graph->holds, ACQUIRE);
    while (holds && !atomic_cas(&graph->holds, &holds, holds + hold, ACQUIRE)) continue;
    return holds;
}

void weir__graph_let_go(weir_graph *graph, uint64_t hold) {
    uint64_t holds = atomic_get(&graph->holds, RELAXED);
    /* The last foreground hold becomes a plain one, to keep the graph while it is signalled.
     * Acq_rel: whoever lets go last has seen all that the others did. */
    bool dismisses;
    do dismisses = hold >> 32 && holds >> 32 == hold >> 32 && holds != hold;
    while (!atomic_cas(&graph->holds, &holds, holds - hold + dismisses, ACQ_REL));
    if (dismisses) {
        weir__graph_signal(graph, SIGNAL_DISMISS);
        holds = atomic_sub(&graph->holds, hold = HOLD, ACQ_REL);
    }
    if (holds == hold) weir__graph_signal(graph, SIGNAL_EMPTY);
}

/* ---- Ending ---- */

static void report(weir_graph *graph, weir_status result) {
    graph->result = result;
    graph->reporter = this_thread();
    atomic_set(&graph->phase, DECIDED, RELEASE);
    weir__observe_end(graph);
    /* Release: pairs with the acquire in weir_runtime_free(), which whoever learns of the end from
     * `done` may call at once. */
    if (graph->counted_by_runtime) atomic_sub(&graph->runtime->graphs, 1, RELEASE);
    if (graph->done) graph->done(graph, result, graph->context);
    /* Seq_cst: pairs with the load in serve_waiters(). */
    atomic_set(&graph->phase, REPORTED, SEQ_CST);
    waitlist_changed(&graph->waiters);
}

static void complete(weir_graph *graph) {
    weir_graph *parent = graph->parent;
    weir__acquit(graph);
    if (parent) {
        weir__mutex_lock(&parent->mutex);
        graph_list_remove(&graph->sibling);
        weir__mutex_unlock(&parent->mutex);
    }
    graph->error = weir__faults_result(graph);
    report(graph, graph->error                                           ? graph->error->status
                  : atomic_get(&graph->signals, RELAXED) & SIGNAL_CANCEL ? WEIR_CANCELLED
                  : atomic_get(&graph->was_stopped, RELAXED)             ? WEIR_STOPPED
                                                                         : WEIR_OK);
    weir__graph_unpin(graph);
    if (parent) weir__graph_let_go(parent, FOREGROUND_HOLD);
}

void weir__graph_abandon(weir_graph *graph) {
    weir_graph *parent = graph->parent;
    struct fault *fault = graph->error ? &graph->first_fault : NULL;
    atomic_set(&graph->phase, ABANDONING, RELAXED);
    for (weir_actor *actor = graph->actors; actor; actor = actor->next) {
        if (actor->info->blocking) weir__blocking_discard(actor);
        actor->fault = fault;
        actor->flags |= ACTOR_ENDING;
        weir__actor_end(actor, WEIR_CANCELLED);
    }
    /* The done callback may give up the caller's handle. */
    weir__graph_pin(graph);
    report(graph, fault ? fault->error.status : WEIR_CANCELLED);
    if (fault) weir_fail_with(&fault->error);
    weir__graph_unpin(graph);
    weir_graph_release(parent);
}

/* ---- Running ---- */

static void cancel_children(weir_graph *graph) {
    weir__mutex_lock(&graph->mutex);
    for (struct graph_node *node = graph->children; node; node = node->next)
        weir_graph_cancel(container_of(node, weir_graph, sibling));
    weir__mutex_unlock(&graph->mutex);
}

static void alert_all(weir_graph *graph, bool news_for_ports) {
    for (weir_actor *actor = graph->actors; actor; actor = actor->next) {
        for (weir_port *port = actor->ports; news_for_ports && port; port = port->next)
            if (port->kind & PORT_MEMBER && !port_is_link(port) && port->custom->ops->minds_signals)
                weir__member_hint(port);
        weir__alert(actor);
    }
}

void weir__graph_deliver(struct mail *mail, struct worker *worker) {
    weir_graph *graph = container_of(mail, weir_graph, mail);
    for (;;) {
        unsigned signals = atomic_and(&graph->signals, ~(SIGNAL_AGAIN | SIGNAL_FAULT), ACQ_REL);
        unsigned news = signals & ~graph->handled;
        graph->handled |= signals;
        if (signals & SIGNAL_EMPTY) break;
        if (news & SIGNAL_STARTED) {
            weir__suspect(graph);
            weir__launch(worker, graph);
            weir__graph_let_go(graph, FOREGROUND_HOLD);
        }
        if (signals & SIGNAL_FAULT) weir__faults_examine(graph);
        if (news & SIGNALS_FATAL) cancel_children(graph);
        if (news & SIGNALS_FOR_TURNS) alert_all(graph, news & (SIGNAL_STOP | SIGNAL_DOOMED));
        signals &= ~(SIGNAL_AGAIN | SIGNAL_FAULT);
        if (atomic_cas(&graph->signals, &signals, signals & ~SIGNAL_POSTED, ACQ_REL)) return;
    }
    complete(graph); /* SIGNAL_POSTED stays for good */
}
