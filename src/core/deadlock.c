/* Finding graphs in which every actor waits for another.
 *
 * The check runs when the runtime goes idle, on the graphs that are suspects. A graph is cleared by
 * a witness, which is an actor that something outside can still wake, or by a blocking actor that
 * is not parked. It becomes a suspect again only when its witness ends or loses that hope, or its
 * last busy thread parks. So thousands of quiet graphs cost an idle runtime nothing. */
#include "core/core.h"

#include <stdio.h>

bool weir__has_hope(const weir_actor *actor, const weir_port *parked_on) {
    if (port_can_help(parked_on)) return true;
    /* A queue's ending can end the actor, wherever it is parked. */
    for (const weir_port *port = actor->ports; port && !actor->info->shared; port = port->next)
        if (port->kind & (PORT_IN | PORT_OUT) && !port_is_link(port) &&
            !port_has(port, PORT_CLOSED | PORT_DROPPING) &&
            (port->kind & PORT_OUT || !port_has(port, PORT_OFF)))
            return true;
    return false;
}

void weir__suspect(weir_graph *graph) {
    weir_runtime *runtime = graph->runtime;
    weir__mutex_lock(&runtime->mutex);
    if (!graph->suspect.back) graph_list_add(&runtime->suspects, &graph->suspect);
    bool unattended = !runtime->active || runtime->kind != WEIR_POOL;
    weir__mutex_unlock(&runtime->mutex);
    /* A blocking actor has to get a worker to do the checking. */
    if (unattended && this_thread()->worker->blocking) weir__graph_signal(graph, 0);
}

void weir__acquit(weir_graph *graph) {
    weir__mutex_lock(&graph->runtime->mutex);
    graph_list_remove(&graph->suspect);
    weir__mutex_unlock(&graph->runtime->mutex);
}

/* The actor's schedule, and the port on which it is parked, if it is. */
static int look_at(const weir_actor *actor, const weir_port **port) {
    struct worker *home = weir__lock_home(actor);
    int schedule = actor->schedule;
    *port = schedule == PARKED ? actor->parked_on : NULL;
    unlock(&home->lock);
    return schedule;
}

static const weir_port *awaited_by(const weir_actor *actor) {
    const weir_port *port;
    look_at(actor, &port);
    return port ? weir__awaited_port(port) : NULL;
}

static const weir_actor *holdup_of(const weir_actor *actor) {
    const weir_port *port = awaited_by(actor);
    return port && port_is_link(port) ? port->peer->actor : actor;
}

/* Appends what the actor waits for, and returns false when the message is full. */
static bool describe(char *message, size_t size, const weir_actor *actor) {
    const weir_port *port = awaited_by(actor);
    if (!port || weir__is_attendant(actor)) return true;
    size_t used = strlen(message), room = size - used - sizeof "; and more";
    const char *name = actor->info->name, *separator = used ? "; " : "";
    struct port_label label = weir__port_label(port);
    int length =
        port_is_link(port)
            ? snprintf(message + used, room, "%s\"%.64s\" waits on %s for %s \"%.64s\"", separator,
                       name, label.text, port->kind & PORT_IN ? "an item from" : "room in",
                       port->peer->actor->info->name)
            : snprintf(message + used, room,
                       "%s\"%.64s\" waits on %s, which nothing can make ready", separator, name,
                       label.text);
    if ((size_t)length < room) return true;
    snprintf(message + used, size - used, "; and more");
    return false;
}

/* Fails the graph with a message that starts with a cycle of waits, and goes on to the others. */
static void report(weir_graph *graph, const weir_actor *start) {
    char message[sizeof((weir_error *)0)->message - sizeof "deadlock: "] = "";
    for (size_t i = 0; i < graph->actor_count; i++) start = holdup_of(start);
    const weir_actor *actor = start;
    bool room;
    /* A cancel may wake them meanwhile, which leaves each its own holdup. */
    size_t steps = 0;
    do room = describe(message, sizeof message, actor) && ++steps < graph->actor_count;
    while (room && (actor = holdup_of(actor)) != start);
    for (actor = graph->actors; room && actor; actor = actor->next) {
        bool listed = false;
        const weir_actor *member = start;
        for (size_t i = 0; i < steps; i++, member = holdup_of(member)) listed |= member == actor;
        if (!listed) room = describe(message, sizeof message, actor);
    }
    weir__fault_raise(graph, NULL, weir_fail(WEIR_EDEADLOCK, "deadlock: %s", message));
}

/* Returns whether the graph is still a suspect. */
static bool check(weir_graph *graph) {
    /* Acquire: pairs with the release in weir__blocking_parked(). With no busy thread and no active
     * worker, nobody is left who could run a turn during the search. */
    if (atomic_get(&graph->busy_threads, ACQUIRE)) return false;
    if (atomic_get(&graph->signals, RELAXED) & SIGNAL_POSTED) return true;
    weir_actor *actor = atomic_get(&graph->witness, RELAXED);
    const weir_actor *stuck = NULL;
    for (size_t i = 0; i < graph->actor_count; i++, actor = actor->next) {
        if (!actor) actor = graph->actors;
        const weir_port *port;
        /* An attendant can help only those who have hope of their own. */
        if (weir__is_attendant(actor) || look_at(actor, &port) == ENDED) continue;
        if (!port) return true;

        if (weir__has_hope(actor, port)) {
            atomic_set(&graph->witness, actor, RELAXED);
            return false;
        }
        if (!stuck && !actor->info->background) stuck = actor;
    }
    if (stuck) report(graph, stuck);
    return false;
}

void weir__check_suspects(weir_runtime *runtime) {
    for (struct graph_node *node = runtime->suspects, *next; node; node = next) {
        next = node->next;
        if (!check(container_of(node, weir_graph, suspect))) graph_list_remove(node);
    }
}
