/* What all ports share: making, naming and switching them. */
#include "port/port.h"

#include "port/group.h"
#include "port/wake.h"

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
    const weir_actor *self = current_actor();
    if (self && self == actor && self->fault) return;
    weir_error error = {.status = status};
    size_t length = 0;
    if (port)
        length = (size_t)snprintf(error.message, sizeof error.message,
                                  "%s: ", weir__port_label(port).text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error.message + length, sizeof error.message - length, format, arguments);
    va_end(arguments);
    weir__actor_refuse(actor, weir_fail_with(&error));
}

static bool is_building(const weir_actor *actor, const weir_port *port, const char *call) {
    const weir_graph *graph = graph_of(actor);
    if (likely(phase_of(graph) == BUILDING)) return !graph->error;
    weir__refuse(actor, port, WEIR_EMISUSE, "%s on a graph that has started", call);
    return false;
}

bool weir__port_building(weir_port *port, const char *call) {
    return port && is_building(port->actor, port, call);
}

bool weir__actor_is_unstarted(weir_actor *actor, const weir_port *port, const char *call) {
    if (!actor) return false;
    int phase = atomic_get(&graph_of(actor)->phase, RELAXED);
    if (phase == STARTED)
        weir__refuse(actor, port, WEIR_EMISUSE, "%s outside the actor's turn", call);
    return phase == BUILDING;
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
    if (!actor || !is_building(actor, NULL, call)) return NULL;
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

void *weir__port_customise(weir_port *port, const struct port_ops *ops, size_t size) {
    if (!port || !weir__actor_unshare(port->actor)) return NULL;
    struct custom *custom = weir__actor_alloc(port->actor, size, _Alignof(max_align_t));
    if (!custom) return NULL;
    custom->ops = ops;
    custom->port = port;
    weir__wake_init(custom);
    port->actor->info->has_custom_ports = true;
    port->custom = custom;
    port->kind |= PORT_CUSTOM;
    actor_attend(port->actor, CAREFUL);
    return custom;
}

void *weir__custom_new(weir_actor *actor, const struct port_ops *ops, size_t size,
                       const char *call) {
    return weir__port_customise(weir__port_new(actor, 0, NULL, call), ops, size);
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
    if (on != port_has(port, PORT_OFF) || (on && port_has(port, PORT_CLOSED))) return;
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

void weir_out_count_drops(weir_out *out, size_t count) {
    if (out) port_count_drops(WEIR_PORT(out), count);
}
