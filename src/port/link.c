/* Making inputs, outputs and links. */
#include "port/link.h"

weir_in *weir_in_new(weir_actor *actor, const weir_type *type) {
    return (weir_in *)weir__port_new(actor, PORT_IN, type, "weir_in_new");
}

weir_out *weir_out_new(weir_actor *actor, const weir_type *type) {
    return (weir_out *)weir__port_new(actor, PORT_OUT, type, "weir_out_new");
}

bool weir__port_linkable(weir_port *port, const weir_type *type, const char *other,
                         const char *call) {
    if (!weir__port_building(port, call)) return false;
    const weir_type *own = port->info->type;
    if (!type) {
        weir__refuse(port->actor, port, WEIR_EMISUSE, "%s: the other end is NULL", call);
    } else if (port->peer) {
        weir__refuse(port->actor, port, WEIR_EMISUSE, "it is linked twice");
    } else if (own != type && !weir_type_equal(own, type)) {
        weir__refuse(port->actor, port, WEIR_EMISUSE,
                     "its type \"%s\" (%zu bytes) is not the type \"%s\" (%zu bytes) of \"%s\"%s",
                     own->name, own->size, type->name, type->size, other,
                     strcmp(own->name, type->name) != 0 || own->size != type->size
                         ? ""
                         : ": they differ in alignment, drop, clone or weigh");
    } else {
        return true;
    }
    return false;
}

void weir_link(weir_out *out, weir_in *in, size_t capacity) {
    weir_port *from = WEIR_PORT(out), *to = WEIR_PORT(in);
    if (from && to && graph_of(from->actor) != graph_of(to->actor)) {
        static const char why[] = "a link cannot join two graphs; use a queue";
        weir__refuse(from->actor, from, WEIR_EMISUSE, why);
        weir__refuse(to->actor, to, WEIR_EMISUSE, why);
        return;
    }
    const weir_type *type = weir_out_type(out);
    if (to && !weir__port_linkable(to, type, weir_actor_name(weir_port_actor(from)), "weir_link"))
        return;
    if (!weir__port_linkable(from, weir_in_type(in), weir_actor_name(weir_port_actor(to)),
                             "weir_link") ||
        !to)
        return;

    uint32_t length = weir__ring_length(type, capacity ? capacity : from->info->capacity);
    if (!length) {
        weir__refuse(from->actor, from, WEIR_ELIMIT, "%s", weir_last_error()->message);
        return;
    }
    /* A ring of a line or more starts on one. Nobody reads it before writing it. */
    size_t align = length < CACHE_LINE ? type->align : MAX(type->align, CACHE_LINE);
    unsigned char *items = weir__arena_take(&graph_of(from->actor)->arena, length, align);
    if (!items) {
        weir__refuse(from->actor, from, WEIR_ENOMEM, "out of memory for a link of %u bytes",
                     length);
        return;
    }
    from->window.items = to->window.items = items;
    from->window.length = to->window.length = length;
    from->peer = to;
    to->peer = from;
    /* Who asks for a capacity may need that many to avoid a deadlock. */
    size_t max_weight = from->info->max_weight;
    weir__link_check(from, max_weight || capacity ? max_weight : WEIR_DEFAULT_WEIGHT);
}

weir_in *weir_in_from(weir_actor *actor, weir_out *stream, size_t capacity) {
    if (actor && !stream)
        weir__refuse(actor, NULL, WEIR_EMISUSE, "weir_in_from: the stream is NULL");
    weir_in *in = stream ? weir_in_new(actor, weir_out_type(stream)) : NULL;
    weir_link(stream, in, capacity);
    return in;
}

void weir_out_set_capacity(weir_out *out, size_t capacity) {
    weir_port *port = WEIR_PORT(out);
    if (weir__port_building(port, "weir_out_set_capacity") && weir__port_unshare(port))
        port->info->capacity = capacity;
}

void weir_out_set_max_weight(weir_out *out, size_t bytes) {
    weir_port *port = WEIR_PORT(out);
    if (weir__port_building(port, "weir_out_set_max_weight") && weir__port_unshare(port))
        port->info->max_weight = bytes;
}

bool weir_preload_sized(weir_out *out, const void *item, size_t size) {
    weir_port *port = WEIR_PORT(out);
    if (!weir__port_building(port, "weir_preload")) return false;
    weir_window *window = &port->window;
    const char *problem = !port_is_link(port) || !port->peer ? "it has no link yet"
                          : size != window->size             ? "the item is not of its type's size"
                          : atomic_get(&port->mark, RELAXED) == link_bound(port)
                              ? "its link is full"
                              : NULL;
    if (problem) {
        weir__refuse(port->actor, port, WEIR_EMISUSE, "weir_preload: %s", problem);
        return false;
    }
    memcpy(window->items + window->cursor, item, size);
    window->limit = window->cursor += (uint32_t)size;
    weir__grant_preloaded(port);
    link_publish(port);
    return true;
}

void weir_in_set_ends_actor(weir_in *in) {
    weir_port *port = WEIR_PORT(in);
    if (weir__port_building(port, "weir_in_set_ends_actor")) port->kind |= PORT_ENDS_ACTOR;
}

void weir_in_set_sees_errors(weir_in *in) {
    weir_port *port = WEIR_PORT(in);
    if (weir__port_building(port, "weir_in_set_sees_errors")) port->kind |= PORT_SEES_ERRORS;
}

const weir_type *weir_in_type(const weir_in *in) {
    return in ? ((const weir_port *)in)->info->type : NULL;
}

const weir_type *weir_out_type(const weir_out *out) {
    return out ? ((const weir_port *)out)->info->type : NULL;
}

weir_graph *weir_out_graph(const weir_out *out) {
    return out ? graph_of_port((const weir_port *)out) : NULL;
}

void weir__link_sweep(weir_port *out) {
    weir_port *in = out->peer;
    uint32_t mark = atomic_get(&in->mark, RELAXED), bound = link_bound(in);
    if (mark == bound) return;
    port_count_drops(out, ring_distance(mark, bound, in->window.length) / in->window.size);
    weir__ring_drop(in->info->type, in->window.items, in->window.length, mark, bound);
    /* Release: pairs with the acquire in link_bound(), for a producer that has not heard yet. */
    atomic_set(&in->mark, bound, RELEASE);
}
