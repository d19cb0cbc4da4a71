/* The fate of an error, from the turn that raises it to the result of its graph.
 *
 * An error has a place in its stream. The actor that fails holds one copy of it, and leaves one in
 * each output, behind the items. The actor that comes to a copy fails in its turn, or catches it.
 * So one of four things happens:
 *
 *   - A copy reaches a sink. The error is then the result. The actors downstream of where it began
 *     are spared, to drain, and the others are cancelled.
 *   - A turn catches it, and the other copies go their own ways.
 *   - The last copy is dropped with a link that its consumer has closed, having had all that it
 *     wanted. The error is forgotten, as it would never have come about had its stage been slower.
 *   - The same, but the error is unforgettable: a finish callback has raised it or been told of it,
 *     it is a misuse, or a cancel has kept it from arriving. It is then the result after all.
 *
 * If the items ahead of it can never move, stall.c gives up waiting for them. An error that comes
 * from no actor is the result at once. */
#include "ending/fault.h"

#include "ending/ending.h"
#include "ending/walk.h"

/* A graph that never ran has one error, and that is its result. */
static bool lock_running(weir_graph *graph) {
    bool running = phase_of(graph) == STARTED;
    if (running) weir__mutex_lock(&graph->mutex);
    return running;
}

/* With the mutex held, as for the next two. Returns the signal that is due. */
static unsigned make_result(weir_graph *graph, struct fault *fault) {
    if (fault->late || atomic_get(&graph->failure, RELAXED)) return 0;
    /* Seq_cst: pairs with the load in weir__fault_cut_off(). */
    atomic_set(&graph->failure, fault, SEQ_CST);
    return SIGNAL_RESULT;
}

/* Returns the signal that is due if there is an overdue error. */
static unsigned make_overdue_result(weir_graph *graph) {
    if (!graph->overdue) return 0;
    graph->overdue->late = false;
    return make_result(graph, graph->overdue);
}

static void add_copy(weir_graph *graph, struct fault *fault) {
    if (!fault->copies++) tally(&graph->undecided, 1);
    graph->errors_rest = false;
}

/* Returns NULL if there is no memory. */
static struct fault *record(weir_graph *graph, weir_actor *origin, const weir_error *error) {
    struct fault *fault = &graph->first_fault;
    if (graph->last_fault)
        fault = weir__arena_take(&graph->arena, sizeof *fault, _Alignof(struct fault));
    if (!fault) return NULL;
    *fault = (struct fault){.origin = origin,
                            .unforgettable = error->status == WEIR_EMISUSE,
                            .late = signals_of(graph) & SIGNAL_CANCEL,
                            .error = *error};
    if (graph->last_fault) graph->last_fault->newer = fault;
    return graph->last_fault = fault;
}

static void unlock_and_signal(weir_graph *graph, unsigned signals) {
    weir__mutex_unlock(&graph->mutex);
    if (signals) weir__graph_signal(graph, signals);
}

struct fault *weir__fault_raise(weir_graph *graph, weir_actor *origin, weir_status status) {
    weir_error error;
    weir_error_capture(&error, status);
    weir__mutex_lock(&graph->mutex);
    struct fault *fault = record(graph, origin, &error);
    unsigned signals = SIGNAL_SUSPECT;
    /* With no room for another, the first has to stand for it, caught or not. */
    if (!fault) signals = make_result(graph, fault = &graph->first_fault) | SIGNAL_ABORT;
    add_copy(graph, fault);
    unlock_and_signal(graph, signals);
    return fault;
}

weir_status weir__actor_fail(weir_actor *actor, weir_status status) {
    if (!actor->fault) actor->fault = weir__fault_raise(graph_of(actor), actor, status);
    actor_attend(actor, CAREFUL);
    return actor->fault->error.status;
}

static void fail_graph(weir_graph *graph, const weir_error *error, unsigned signals) {
    weir__mutex_lock(&graph->mutex);
    if (!atomic_get(&graph->failure, RELAXED)) {
        struct fault *fault = record(graph, NULL, error);
        signals |= make_result(graph, fault ? fault : &graph->first_fault);
    }
    unlock_and_signal(graph, signals);
}

void weir_graph_fail(weir_graph *graph, weir_status status) {
    int phase = graph ? phase_of(graph) : REPORTED;
    if (phase != STARTED && (phase != BUILDING || graph->error)) return;
    weir_error error;
    weir_error_capture(&error, status);
    fail_graph(graph, &error, SIGNAL_ABORT);
    if (phase == BUILDING) graph->error = &graph->first_fault.error;
}

void weir__fault_inherit(weir_graph *graph, const weir_error *error) {
    fail_graph(graph, error, 0);
}

struct fault *weir__fault_copy(weir_graph *graph, struct fault *fault) {
    if (!lock_running(graph)) return fault;
    add_copy(graph, fault);
    unlock_and_signal(graph, 0);
    return fault;
}

void weir__fault_drop(weir_graph *graph, struct fault *fault) {
    if (!lock_running(graph)) return;
    unsigned signals = 0;
    if (!--fault->copies) {
        bool counts = fault->unforgettable ||
                      (!fault->late && signals_of(graph) & (SIGNAL_CANCEL | SIGNAL_DISMISS));
        if (counts && !fault->caught && !graph->overdue) graph->overdue = fault;
        tally(&graph->undecided, -1);
    }
    /* An error that is still on its way may well be the cause of the one that is overdue. */
    if (!atomic_get(&graph->undecided, RELAXED)) {
        signals = make_overdue_result(graph);
        if (graph->settling_awaited) signals |= SIGNAL_SETTLED;
        graph->settling_awaited = false;
    } else if (graph->overdue == fault) {
        signals = SIGNAL_SUSPECT;
    }
    unlock_and_signal(graph, signals);
}

void weir__fault_make_unforgettable(weir_graph *graph, struct fault *fault) {
    if (!lock_running(graph)) return;
    fault->unforgettable = true;
    unlock_and_signal(graph, 0);
}

static void let_go(weir_actor *actor) {
    actor_attend(actor, LET_GO);
    weir__alert(actor);
}

void weir__fault_catch(weir_actor *actor, struct fault *fault) {
    weir_graph *graph = graph_of(actor);
    weir__mutex_lock(&graph->mutex);
    fault->caught = true;
    bool failed = atomic_get(&graph->failure, RELAXED);
    unlock_and_signal(graph, 0);
    /* The result cancels actors, so an error may now stand where items are missing. To go on from
     * there would pass that stream off as complete. */
    if (failed) let_go(actor);
}

void weir__fault_reaches_sink(weir_graph *graph, struct fault *fault) {
    if (!lock_running(graph)) return;
    if (!atomic_get(&graph->failure, RELAXED)) fault->at_sink = true;
    unlock_and_signal(graph, make_result(graph, fault));
}

void weir__faults_give_up(weir_graph *graph) {
    weir__mutex_lock(&graph->mutex);
    struct fault *fault = &graph->first_fault;
    while (fault && !fault->copies) fault = fault->newer;
    unlock_and_signal(graph, fault ? make_result(graph, fault) : 0);
}

bool weir__faults_pending(weir_graph *graph) {
    weir__mutex_lock(&graph->mutex);
    bool failed = atomic_get(&graph->failure, RELAXED);
    bool pending = failed ? !(signals_of(graph) & SIGNAL_FAILED)
                          : atomic_get(&graph->undecided, RELAXED) && !graph->errors_rest;
    graph->settling_awaited |= pending;
    unlock_and_signal(graph, pending ? SIGNAL_SUSPECT : 0);
    return pending;
}

bool weir__faults_awaited(weir_graph *graph) {
    if (!atomic_get(&graph->undecided, RELAXED)) return false;
    weir__mutex_lock(&graph->mutex);
    bool awaited = graph->settling_awaited || graph->overdue;
    unlock_and_signal(graph, 0);
    return awaited;
}

bool weir__faults_release_actors(weir_graph *graph) {
    weir__mutex_lock(&graph->mutex);
    bool awaited = graph->settling_awaited;
    graph->errors_rest |= awaited;
    graph->settling_awaited = false;
    unlock_and_signal(graph, awaited ? SIGNAL_SETTLED | SIGNAL_SUSPECT : 0);
    return awaited;
}

void weir__faults_stop_waiting(weir_graph *graph) {
    if (weir__faults_release_actors(graph)) return;
    weir__mutex_lock(&graph->mutex);
    unlock_and_signal(graph, make_overdue_result(graph) | SIGNAL_SUSPECT);
}

/* An actor that has caught the result, or cut it off while another copy went on to a sink, would
 * never come to an end by it. */
static bool lets_go(const weir_port *in, const struct fault *failure) {
    return failure && port_is_link(in) &&
           (atomic_get(&in->ending, SEQ_CST) & (END_MASK | END_CLOSED)) ==
               (END_FAILED | END_CLOSED) &&
           in->peer->actor->fault == failure && failure->at_sink;
}

void weir__fault_cut_off(weir_port *in) {
    weir_graph *graph = graph_of_port(in);
    /* Seq_cst: either this sees the result, or the walk that follows it sees the link closed. */
    if (lets_go(in, atomic_get(&graph->failure, SEQ_CST))) let_go(in->actor);
    weir__fault_drop(graph, in->peer->actor->fault);
}

static void mark_reached(weir_port *in, void *failure) {
    atomic_or(&in->ending, END_REACHED, RELAXED);
    if (lets_go(in, failure)) actor_attend(in->actor, LET_GO);
}

/* With no memory to find out whom it spares, all are cancelled. */
void weir__failure_spread(weir_graph *graph) {
    struct walk walk = weir__walk_begin(graph); /* whose lock orders this after make_result() */
    struct fault *failure = atomic_get(&graph->failure, RELAXED);
    walk.on_input = mark_reached;
    walk.context = failure;
    weir__walk_visit(&walk, failure->origin);
    /* A queue that has failed may hold this very error, from a child or by a closed input. */
    for (weir_actor *actor = graph->actors; actor; actor = actor->next)
        for (weir_port *port = actor->ports; port; port = port->next)
            if (!port_is_link(port) && atomic_get(&port->ending, RELAXED) & END_REACHED)
                weir__walk_visit(&walk, actor);
    weir__walk_finish(&walk);
    for (size_t i = 0; i < walk.count; i++) actor_attend(walk.actors[i], SPARED);
    weir__graph_signal(graph, SIGNAL_FAILED);
}

size_t weir__faults_downstream(weir_graph *graph) {
    struct walk walk = weir__walk_begin(graph);
    weir__mutex_lock(&graph->mutex);
    for (struct fault *fault = &graph->first_fault; fault; fault = fault->newer)
        if (fault->copies) weir__walk_visit(&walk, fault->origin);
    weir__mutex_unlock(&graph->mutex);
    weir__walk_finish(&walk);
    return walk.count;
}
