/* What all ports share: making, naming, switching and waking them. */
#include "core/core.h"

#include <stdarg.h>
#include <stdio.h>

/* A graph has few types, so only the latest are searched for one to share. */
enum { TYPES_SEARCHED = 8 };

struct port_label weir__port_label(const weir_port *port) {
    struct port_label label;
    unsigned direction = port->kind & (PORT_IN | PORT_OUT);
    const char *kind = direction == PORT_IN    ? "input"
                       : direction == PORT_OUT ? "output"
                       : port->custom          ? port->custom->ops->name
                                               : "port";
    if (!direction && port->custom && port->custom->kind_name) kind = port->custom->kind_name;
    /* Ports are listed newest first until the start. */
    size_t before = 0, after = 0, *side = &before;
    for (const weir_port *other = port->actor->ports; direction && other; other = other->next) {
        if (other == port) side = &after;
        *side += other != port && other->kind & direction;
    }
    if (!graph_of(port->actor)->ports_in_order) {
        size_t newer = before;
        before = after;
        after = newer;
    }
    if (port->info->name) {
        snprintf(label.text, sizeof label.text, "%.24s \"%.64s\"", kind, port->info->name);
    } else if (port->kind & PORT_MEMBER) {
        snprintf(label.text, sizeof label.text, "%.24s (member %d)", kind,
                 weir__member_number(port));
    } else if (before || after) {
        snprintf(label.text, sizeof label.text, "%.24s %zu", kind, before);
    } else {
        snprintf(label.text, sizeof label.text, "%.24s", kind);
    }
    return label;
}

void weir__refuse(const weir_actor *actor, const weir_port *port, weir_status status,
                  const char *format, ...) {
    weir_actor *self = current_actor();
    if (self == actor && self->fault) return;
    weir_error error = {.status = status};
    size_t length = 0;
    if (port)
        length = (size_t)snprintf(error.message, sizeof error.message,
                                  "%s: ", weir__port_label(port).text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error.message + length, sizeof error.message - length, format, arguments);
    va_end(arguments);
    weir__error_blame(&error, actor->info->name);
    weir_fail_with(&error);
    if (self == actor) {
        weir__actor_fail(self, status);
    } else {
        weir_graph_fail(graph_of(actor), status);
    }
}

bool weir__port_building(weir_port *port, const char *call) {
    return port && weir__graph_building(graph_of(port->actor), port->actor, port, call);
}

static struct port_info *shared_info(weir_actor *actor, const weir_type *type) {
    weir_graph *graph = graph_of(actor);
    struct port_info *info = graph->shared_ports;
    for (int i = 0; info && i < TYPES_SEARCHED; i++, info = info->next_shared)
        if (info->type == type || weir_type_equal(info->type, type)) return info;

    struct typed_info {
        struct port_info info;
        weir_type type;
    } *made = weir__graph_alloc(graph, actor, sizeof *made, _Alignof(struct typed_info));
    if (!made) return NULL;
    if (type) {
        made->type = *type;
        made->type.name = weir__graph_copy(graph, actor, type->name);
        if (!made->type.name) return NULL;
        made->info.type = &made->type;
    }
    made->info.shared = true;
    made->info.next_shared = graph->shared_ports;
    return graph->shared_ports = &made->info;
}

struct port_info *weir__port_unshare(weir_port *port) {
    if (!port->info->shared) return port->info;
    struct port_info *info =
        weir__actor_alloc(port->actor, sizeof *info, _Alignof(struct port_info));
    if (!info) return NULL;
    info->type = port->info->type;
    return port->info = info;
}

weir_port *weir__port_new(weir_actor *actor, unsigned kind, const weir_type *type,
                          const char *call) {
    if (!actor || !weir__graph_building(graph_of(actor), actor, NULL, call)) return NULL;
    weir_status status = kind ? weir__type_check(type) : WEIR_OK;
    if (status != WEIR_OK) {
        weir__refuse(actor, NULL, status, "%s: %s", call, weir_last_error()->message);
        return NULL;
    }
    struct port_info *info = shared_info(actor, type);
    weir_port *port = info ? weir__actor_alloc(actor, sizeof *port, _Alignof(weir_port)) : NULL;
    if (!port) return NULL;
    port->window.size = type ? (uint32_t)type->size : 0;
    port->kind = (uint8_t)kind;
    port->actor = actor;
    port->info = info;
    port->next = actor->ports;
    return actor->ports = port;
}

/* Wakes the port's actor from one of its runtime's threads. */
static void wake(struct worker *waker, weir_port *port) {
    const weir_port *awaited = port->kind & PORT_MEMBER ? weir__member_hint(port) : port;
    /* A stream's news may be an ending, or concern a debt. */
    bool stream = port->kind & (PORT_IN | PORT_OUT);
    if (awaited || stream) weir__wake(waker, port->actor, stream ? NULL : awaited);
}

static void deliver(struct mail *mail, struct worker *worker) {
    struct custom *custom = container_of(mail, struct custom, mail);
    weir_actor *actor = custom->port->actor;
    /* Acquire: pairs with the release in weir__port_post(), for the wakes that found it posted. */
    atomic_swap(&custom->posted, false, ACQ_REL);
    if (actor->info->blocking) weir__blocking_review(actor);
    wake(worker, custom->port);
    weir__graph_let_go(graph_of(actor), HOLD);
}

/* Whether wakes have any effect yet. If not, the first look at the port is still to come. */
static bool has_launched(weir_graph *graph) {
    /* Release: pairs with the operation that sets the signal, which thereby sees the news. */
    return atomic_get(&graph->signals, ACQUIRE) & SIGNAL_STARTED ||
           atomic_or(&graph->signals, 0, ACQ_REL) & SIGNAL_STARTED;
}

void weir__port_post(weir_port *port) {
    weir_graph *graph = graph_of(port->actor);
    if (!has_launched(graph) || atomic_swap(&port->custom->posted, true, ACQ_REL)) return;
    atomic_add(&graph->holds, HOLD, RELAXED);
    weir__post_nearby(graph->runtime, &port->custom->mail);
}

void weir_port_wake(weir_port *port) {
    if (!port) return;
    struct worker *worker = this_thread()->worker;
    weir_graph *graph = graph_of(port->actor);
    if (!worker || worker->runtime != graph->runtime) {
        weir__port_post(port);
    } else if (has_launched(graph)) {
        wake(worker, port);
    }
}

void *weir__port_customise(weir_port *port, const struct port_ops *ops, size_t size) {
    if (!port || !weir__actor_unshare(port->actor)) return NULL;
    struct custom *custom = weir__actor_alloc(port->actor, size, _Alignof(max_align_t));
    if (!custom) return NULL;
    custom->ops = ops;
    custom->port = port;
    custom->mail.deliver = deliver;
    port->custom = custom;
    port->kind |= PORT_CUSTOM;
    actor_attend(port->actor, CAREFUL);
    return custom;
}

void *weir__custom_new(weir_actor *actor, const struct port_ops *ops, size_t size,
                       const char *call) {
    return weir__port_customise(weir__port_new(actor, 0, NULL, call), ops, size);
}

void *weir__custom_of(weir_port *port, const struct port_ops *ops, const char *call) {
    if (!port || !actor_may_act(port->actor, port, call)) return NULL;
    if (likely(!port_is_link(port) && port->custom->ops == ops)) return port->custom;
    weir__refuse(port->actor, port, WEIR_EMISUSE, "%s needs a %s port", call, ops->name);
    return NULL;
}

void weir__custom_claims(struct custom *custom, int64_t rank) {
    struct custom **place = &custom->port->actor->info->claims;
    custom->rank = rank;
    while (*place &&
           ((*place)->rank != rank
                ? (*place)->rank < rank
                : rank != RANK_QUEUE && (uintptr_t)(*place)->subject < (uintptr_t)custom->subject))
        place = &(*place)->next_claim;
    custom->next_claim = *place;
    *place = custom;
}

void weir__port_owe(struct custom *custom) {
    if (custom->owing) return;
    struct actor_info *info = custom->port->actor->info;
    custom->owing = true;
    custom->next_owing = info->owing;
    info->owing = custom;
}

void(weir_port_switch)(weir_port *port, bool on) {
    if (!port || !actor_may_act(port->actor, port, "weir_port_switch")) return;
    if (on != port_has(port, PORT_OFF) || port_has(port, PORT_CLOSED)) return;
    port_set_flags(port, on ? 0 : PORT_OFF, on ? PORT_OFF : 0);
    actor_attend(port->actor, CAREFUL);
    if (port->kind & PORT_MEMBER) weir__member_switched(port, on);
    if (current_actor() == port->actor) worker_of(port->actor)->turn.progress = true;
}

void(weir_port_set_name)(weir_port *port, const char *name) {
    if (!name || !weir__port_building(port, "weir_port_set_name") || !weir__port_unshare(port))
        return;
    port->info->name = weir__graph_copy(graph_of(port->actor), port->actor, name);
}

void(weir_port_set_background)(weir_port *port) {
    if (!weir__port_building(port, "weir_port_set_background")) return;
    port->kind |= PORT_BACKGROUND;
    graph_of(port->actor)->has_background = true;
}

weir_actor *(weir_port_actor)(const weir_port *port) { return port ? port->actor : NULL; }
