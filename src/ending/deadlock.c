/* Following the waits of a graph's actors. */
#include "ending/deadlock.h"

#include "ending/ending.h"
#include "port/group.h"
#include "port/link.h"

#include <stdio.h>

/* NULL if the actor is not parked, as when a cancel has woken it meanwhile. */
static weir_port *awaited_by(const weir_actor *actor) {
    struct worker *home = weir__lock_home(&actor->task);
    const weir_port *port = actor->task.schedule >= PARKED ? actor->task.parked_on : NULL;
    if (port) port = weir__awaited_port(port);
    unlock(&home->lock);
    return (weir_port *)port;
}

static weir_actor *holdup_of(weir_actor *actor) {
    const weir_port *port = awaited_by(actor);
    /* An actor that only awaits an error's fate may be parked on an output that is closed. */
    bool linked =
        port && port_is_link(port) && !(atomic_get(&port->peer->ending, RELAXED) & END_CLOSED);
    return linked ? port->peer->actor : actor;
}

/* Some actor of the cycle, or the last of the chain, that the waits lead to. */
static weir_actor *follow_waits(weir_actor *actor) {
    weir_actor *mark = actor;
    for (size_t step = 1; (actor = holdup_of(actor)) != mark; step++)
        if (!(step & (step - 1))) mark = actor;
    return actor;
}

bool weir__has_items(const weir_actor *actor) {
    for (const weir_port *port = actor->ports; port; port = port->next)
        if (port->kind & PORT_IN && port_is_link(port) && link_is_ready(port)) return true;
    return false;
}

static bool has_ended_input(const weir_actor *actor) {
    for (const weir_port *port = actor->ports; port; port = port->next)
        if (port->kind & PORT_IN && atomic_get(&port->ending, RELAXED)) return true;
    return false;
}

bool weir__end_idle_cycle(weir_actor *start) {
    weir_actor *actor = start = follow_waits(start), *head = start;
    size_t steps = 0;
    /* The ending goes in where the stop's did, and so comes behind all that the cycle holds. */
    do {
        const weir_port *port = awaited_by(actor);
        if (!port) return true;
        if (port->kind & PORT_OUT || (!port_is_link(port) && weir__has_items(actor))) return false;
        if (has_ended_input(actor)) head = actor;
    } while ((actor = holdup_of(actor)) != start && ++steps < graph_of(start)->actor_count);

    weir_port *port = awaited_by(head);
    if (port && port_is_link(port)) {
        if (atomic_or(&port->ending, END_STARVED, RELAXED) & END_STARVED) return false;
        weir__alert_port(port);
    } else if (port) {
        actor_attend(head, STARVED);
        weir__alert(head);
    }
    return true;
}

/* The only actor that can give this one a turn, if it has not run since the survey. Or NULL. */
static weir_actor *only_producer(const weir_actor *actor) {
    struct worker *home = weir__lock_home(&actor->task);
    const weir_port *port =
        actor->task.schedule == STILL ? weir__only_awaited_port(actor->task.parked_on) : NULL;
    unlock(&home->lock);
    return port && port->kind & PORT_IN && port_is_link(port) ? port->peer->actor : NULL;
}

bool weir__end_closed_cycles(const weir_graph *graph) {
    bool any = false;
    for (weir_actor *start = graph->actors; start; start = start->next) {
        weir_actor *last = start;
        size_t steps = 0;
        for (; last && !(atomic_or(&last->task.attention, VISITED, RELAXED) & VISITED); steps++)
            last = only_producer(last);
        /* If this walk has met itself, and not an earlier one, the way round is no longer. */
        for (const weir_actor *actor = last; actor && steps--;) {
            if ((actor = only_producer(actor)) != last) continue;
            any |= weir__end_idle_cycle(last);
            break;
        }
    }
    for (weir_actor *actor = graph->actors; actor; actor = actor->next)
        atomic_and(&actor->task.attention, (uint8_t)~VISITED, RELAXED);
    return any;
}

static bool has_error(const weir_actor *actor) {
    for (const weir_port *port = actor->ports; port; port = port->next) {
        unsigned ending = port->kind & PORT_IN ? atomic_get(&port->ending, RELAXED) : 0;
        if (port_is_link(port) ? (ending & (END_MASK | END_CLOSED)) == END_FAILED
                               : ending & END_REACHED)
            return true;
    }
    return false;
}

/* Whether the actor waits for an item that nobody is working on, or for room in one that does. */
static bool awaits_item(weir_actor *actor) {
    for (size_t steps = graph_of(actor)->actor_count; steps > 0; steps--) {
        const weir_port *port = awaited_by(actor);
        if (port && port->kind & PORT_IN) return awaited_by(follow_waits(actor));
        if (!port || !port_is_link(port)) return false;
        actor = port->peer->actor;
    }
    return true;
}

bool weir__error_awaits_item(const weir_graph *graph) {
    for (weir_actor *actor = graph->actors; actor; actor = actor->next)
        if (has_error(actor) && awaits_item(actor)) return true;
    return false;
}

/* Appends what the actor waits for, and returns false when the message is full. */
static bool describe(char *message, size_t size, const weir_actor *actor) {
    const weir_port *port = awaited_by(actor);
    if (!port || weir__is_helper(actor)) return true;
    size_t used = strlen(message), room = size - used - sizeof "; and more";
    const char *name = actor->info->name, *separator = used ? "; " : "";
    struct port_label label = weir__port_label(port);
    int length =
        port_is_link(port)
            ? snprintf(message + used, room, "%s\"%.64s\" waits on %s for %s \"%.64s\"%s",
                       separator, name, label.text,
                       port->kind & PORT_IN ? "an item from" : "room in",
                       port->peer->actor->info->name,
                       port->kind & PORT_OUT && atomic_get(&port->mark, RELAXED) != link_bound(port)
                           ? ", whose link is full by weight and needs a capacity"
                           : "")
            : snprintf(message + used, room,
                       "%s\"%.64s\" waits on %s, which nothing can make ready", separator, name,
                       label.text);
    if ((size_t)length < room) return true;
    snprintf(message + used, size - used, "; and more");
    return false;
}

void weir__report_deadlock(weir_actor *start) {
    weir_graph *graph = graph_of(start);
    char message[sizeof((weir_error *)0)->message - sizeof "deadlock: "] = "";
    weir_actor *actor = start = follow_waits(start);
    bool room;
    size_t steps = 0;
    do room = describe(message, sizeof message, actor) && ++steps < graph->actor_count;
    while (room && (actor = holdup_of(actor)) != start);
    for (actor = graph->actors; room && actor; actor = actor->next) {
        bool listed = false;
        weir_actor *member = start;
        for (size_t i = 0; i < steps; i++, member = holdup_of(member)) listed |= member == actor;
        if (!listed) room = describe(message, sizeof message, actor);
    }
    weir_graph_fail(graph, weir_fail(WEIR_EDEADLOCK, "deadlock: %s", message));
}
