/* Starting a graph: checking what was built, and putting it in the form in which it runs. */
#include "core/core.h"

static void prepare_link(weir_port *port) {
    const weir_actor *actor = port->actor;
    const weir_port *peer = port->peer;
    /* The fast path would look at one end before it had published the other. */
    if (peer->actor == actor) actor_attend(port->actor, CAREFUL);
    if (port->kind & PORT_OUT && graph_of(actor)->has_background &&
        (peer->kind & PORT_BACKGROUND ||
         (peer->actor->info->background && !actor->info->background)))
        port->kind |= PORT_BACKGROUND;
}

static void prepare_customs(weir_actor *actor) {
    /* A member that is a queue's input claims only as its group's pick. */
    for (struct custom **claim = &actor->info->claims; *claim;)
        if ((*claim)->rank == RANK_QUEUE && (*claim)->port->kind & PORT_MEMBER) {
            *claim = (*claim)->next_claim;
        } else {
            claim = &(*claim)->next_claim;
        }
    for (weir_port *port = actor->ports; port; port = port->next)
        if (!port_is_link(port) && port->custom->ops->start) port->custom->ops->start(port->custom);
}

/* Puts the actor's ports in the order of their making, with the members of groups last, and returns
 * one that has not been linked, if there is one. All in one pass, for there may be millions. */
static const weir_port *prepare(weir_actor *actor) {
    weir_port *conditions = NULL, *members = NULL, **end = &conditions;
    weir_port *unlinked = NULL, *blocked = NULL;
    uint32_t wanted = 0;
    for (weir_port *port = actor->ports, *next; port; port = next) {
        next = port->next;
        weir_port **list = port->kind & PORT_MEMBER ? &members : &conditions;
        if (list == &conditions && !conditions) end = &port->next;
        port->next = *list;
        *list = port;
        if (!port->peer) {
            unlinked = port;
        } else if (port_is_link(port)) {
            prepare_link(port);
            if (!link_is_ready(port)) blocked = port;
        }
        wanted += (port->kind & (PORT_OUT | PORT_BACKGROUND)) == PORT_OUT;
    }
    *end = members;
    actor->ports = conditions;
    atomic_set(&actor->wanted, wanted, RELAXED);
    /* One that has only links and would wait at once need not be run to find that out. */
    if (blocked && !atomic_get(&actor->attention, RELAXED)) {
        actor->schedule = PARKED;
        actor->parked_on = blocked;
    }
    return unlinked;
}

/* Takes a hold on the parent, or else records a construction error. */
static bool hold_parent(weir_graph *graph) {
    weir_graph *parent = graph->parent;
    if (weir__graph_hold(parent, FOREGROUND_HOLD)) return true;
    weir_graph_fail(graph,
                    weir_fail(WEIR_ECLOSED, "the parent \"%s\" is not running", parent->name));
    return false;
}

static void join_parent(weir_graph *graph) {
    weir_graph *parent = graph->parent;
    weir__mutex_lock(&parent->mutex);
    graph_list_add(&parent->children, &graph->sibling);
    /* The parent cancels its children under the mutex, after setting the signal. */
    if (atomic_get(&parent->signals, RELAXED) & SIGNALS_FATAL) weir_graph_cancel(graph);
    weir__mutex_unlock(&parent->mutex);
    weir_graph_release(parent); /* the hold keeps it now */
}

/* Records a construction error if the graph cannot start, and returns its holds if it can. */
static uint64_t prepare_all(weir_graph *graph) {
    const weir_port *unlinked = NULL;
    weir_actor **ready = &graph->first_ready;
    bool any_custom = false;
    weir__observers_prepare(graph);
    uint64_t holds = FOREGROUND_HOLD; /* until it has been launched */
    for (weir_actor *actor = graph->actors; actor; actor = actor->next) {
        const weir_port *port = prepare(actor);
        if (!unlinked) unlinked = port;
        any_custom |= !actor->info->shared;
        if (actor->info->on_demand) weir__await_demand(actor);
        if (actor->schedule == QUEUED) {
            *ready = actor;
            ready = &actor->next_ready;
        }
        holds += actor->info->background ? HOLD : FOREGROUND_HOLD;
    }
    graph->ports_in_order = true;
    if (unlinked) weir__refuse(unlinked->actor, unlinked, WEIR_EMISUSE, "it is not linked");

    for (weir_actor *actor = graph->actors; any_custom && actor && !graph->error;
         actor = actor->next) {
        prepare_customs(actor);
        int errnum = actor->info->blocking ? weir__blocking_start(actor) : 0;
        if (!errnum) continue;
        weir_fail_errno(errnum, "start a thread");
        weir__error_blame(&this_thread()->error, actor->info->name);
        weir_graph_fail(graph, WEIR_ESYSTEM);
    }

    return holds;
}

weir_status weir_graph_start(weir_graph *graph) {
    if (!graph) return weir_graph_error(NULL)->status;
    if (atomic_get(&graph->phase, RELAXED) != BUILDING)
        return weir_fail(WEIR_EMISUSE, "the graph \"%s\" has been started before", graph->name);
    weir_graph *parent =
        graph->parent && !graph->error && hold_parent(graph) ? graph->parent : NULL;
    uint64_t holds = graph->error ? 0 : prepare_all(graph);
    if (graph->error) {
        weir_error error = *graph->error;
        weir__graph_abandon(graph);
        if (parent) weir__graph_let_go(parent, FOREGROUND_HOLD);
        return weir_fail_with(&error);
    }
    weir__graph_pin(graph);
    atomic_set(&graph->holds, holds, RELEASE);
    atomic_set(&graph->phase, STARTED, RELEASE);
    if (parent) join_parent(graph);
    weir__observe_start(graph);
    /* SIGNAL_POSTED has been set from the first, so that nobody else has posted the mail. */
    atomic_or(&graph->signals, SIGNAL_STARTED, ACQ_REL);
    weir__post_nearby(graph->runtime, &graph->mail);
    return WEIR_OK;
}
