/* The errors of a running graph: which of them nothing can catch, and whom those will reach. */
#include "core/core.h"

struct fault *weir__fault_raise(weir_graph *graph, weir_actor *origin, weir_status status) {
    weir_error error;
    weir_error_capture(&error, status);
    weir__mutex_lock(&graph->mutex);
    struct fault *fault = &graph->first_fault;
    if (graph->last_fault)
        fault = weir__arena_take(&graph->arena, sizeof *fault, _Alignof(struct fault));
    bool recorded = fault;
    if (recorded) {
        fault->newer = NULL;
        fault->origin = origin;
        atomic_set(&fault->uncaught, !origin, RELAXED);
        fault->late = atomic_get(&graph->signals, RELAXED) & SIGNAL_CANCEL;
        fault->error = error;
        if (graph->last_fault) graph->last_fault->newer = fault;
        graph->last_fault = fault;
    } else {
        /* With no room for another, the first has to stand for it, caught or not. */
        fault = &graph->first_fault;
        atomic_set(&fault->uncaught, true, RELAXED);
    }
    weir__mutex_unlock(&graph->mutex);
    weir__graph_signal(graph, origin && recorded ? SIGNAL_FAULT : SIGNAL_ABORT);
    return fault;
}

weir_status weir__actor_fail(weir_actor *actor, weir_status status) {
    if (!actor->fault) actor->fault = weir__fault_raise(graph_of(actor), actor, status);
    actor_attend(actor, CAREFUL);
    return actor->fault->error.status;
}

void weir__fault_escape(weir_graph *graph, struct fault *fault) {
    if (atomic_swap(&fault->uncaught, true, RELAXED)) return;
    struct fault *none = NULL;
    /* Release: pairs with the acquire in weir__faults_examine(). */
    atomic_cas(&graph->escaped, &none, fault, RELEASE);
    weir__graph_signal(graph, SIGNAL_FAULT);
}

/* A walk over the actors that an error will reach, breadth first. */
struct walk {
    weir_graph *graph;
    weir_actor **actors;
    size_t count;
    bool dooms;     /* it marks them. If not, it only looks for a way to be caught */
    bool catchable; /* the answer to that */
};

static void visit_actor(struct walk *walk, weir_actor *actor) {
    if (atomic_or(&actor->attention, VISITED, RELAXED) & VISITED) return;
    if (walk->dooms) actor_attend(actor, REACHED);
    walk->actors[walk->count++] = actor;
}

static void visit_input(weir_port *in, void *context) {
    struct walk *walk = context;
    if (graph_of(in->actor) != walk->graph) return;
    /* Seq_cst: pairs with the operation in weir_in_catch(). */
    unsigned ending = atomic_get(&in->ending, SEQ_CST);
    if (in->kind & PORT_SEES_ERRORS && !(ending & (END_CLOSED | END_PASSED)))
        walk->catchable = true;
    if (ending & END_CAUGHT) walk->catchable = true;
    bool ended_otherwise = ending & END_MASK && (ending & END_MASK) != END_FAILED;
    if (ended_otherwise || ending & END_CAUGHT ||
        (ending & (END_CLOSED | END_PASSED)) == END_CLOSED)
        return;
    if (walk->dooms) atomic_set(&in->doomed, true, RELAXED);
    visit_actor(walk, in->actor);
}

/* Returns false if there is no memory for the walk. */
static bool walk_from(struct walk *walk, weir_actor *origin) {
    weir_graph *graph = walk->graph;
    weir__mutex_lock(&graph->mutex);
    if (!graph->scratch)
        graph->scratch = weir__arena_take(&graph->arena, graph->actor_count * sizeof(weir_actor *),
                                          _Alignof(weir_actor *));
    weir__mutex_unlock(&graph->mutex);
    walk->actors = graph->scratch;
    if (!walk->actors) return false;

    visit_actor(walk, origin);
    for (size_t i = 0; i < walk->count && (walk->dooms || !walk->catchable); i++)
        for (weir_port *port = walk->actors[i]->ports; port; port = port->next) {
            if (!(port->kind & PORT_OUT)) continue;
            if (port_is_link(port)) {
                visit_input(port->peer, walk);
            } else if (walk->dooms) {
                port->custom->ops->reach(port->custom, visit_input, walk);
            }
        }
    for (size_t i = 0; i < walk->count; i++)
        atomic_and(&walk->actors[i]->attention, (uint8_t)~VISITED, RELAXED);
    return true;
}

static void doom(weir_graph *graph, struct fault *fault) {
    /* Seq_cst: pairs with the load in weir_in_catch(). */
    atomic_set(&graph->doom, fault, SEQ_CST);
    /* With no memory to find out whom it reaches, it reaches nobody, and all are cancelled. */
    walk_from(&(struct walk){.graph = graph, .dooms = true}, fault->origin);
    weir__graph_signal(graph, SIGNAL_DOOMED);
}

void weir__faults_examine(weir_graph *graph) {
    if (atomic_get(&graph->doom, RELAXED)) return;
    weir__mutex_lock(&graph->mutex);
    struct fault *fault = graph->examined ? graph->examined->newer : &graph->first_fault;
    const struct fault *newest = graph->last_fault;
    weir__mutex_unlock(&graph->mutex);
    /* One is enough to doom the graph; the others will escape in their own time. */
    while (fault && !atomic_get(&graph->escaped, RELAXED)) {
        struct walk walk = {.graph = graph};
        if (fault->origin && !(walk_from(&walk, fault->origin) && walk.catchable))
            weir__fault_escape(graph, fault);
        graph->examined = fault;
        fault = fault == newest ? NULL : fault->newer;
    }
    struct fault *escaped = atomic_get(&graph->escaped, ACQUIRE);
    if (escaped) doom(graph, escaped);
}

const weir_error *weir__faults_result(weir_graph *graph) {
    const struct fault *fault = &graph->first_fault;
    weir__mutex_lock(&graph->mutex);
    while (fault && (!atomic_get(&fault->uncaught, RELAXED) || fault->late)) fault = fault->newer;
    weir__mutex_unlock(&graph->mutex);
    return fault ? &fault->error : NULL;
}
