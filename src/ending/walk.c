/* Breadth first, with the list of the actors visited as the queue. */
#include "ending/walk.h"

struct walk weir__walk_begin(weir_graph *graph) {
    weir__mutex_lock(&graph->mutex);
    /* Twice the room, for weir__walk_to_first_cycles(). */
    if (!graph->scratch)
        graph->scratch = weir__arena_take(
            &graph->arena, 2 * graph->actor_count * sizeof(weir_actor *), _Alignof(weir_actor *));
    weir__mutex_unlock(&graph->mutex);
    return (struct walk){.graph = graph, .serial = weir__next_serial(), .actors = graph->scratch};
}

void weir__walk_visit(struct walk *walk, weir_actor *actor) {
    if (actor && walk->actors && !(atomic_or(&actor->task.attention, VISITED, RELAXED) & VISITED))
        walk->actors[walk->count++] = actor;
}

static void visit_input(weir_port *in, void *context) {
    struct walk *walk = context;
    if (graph_of_port(in) != walk->graph) return;
    if (walk->on_input) walk->on_input(in, walk->context);
    weir__walk_visit(walk, in->actor);
}

static void visit_consumers(struct walk *walk, const weir_actor *actor) {
    for (weir_port *port = actor->ports; port; port = port->next) {
        if (!(port->kind & PORT_OUT)) continue;
        if (port_is_link(port)) {
            visit_input(port->peer, walk);
        } else {
            port->custom->ops->reach(port->custom, walk->serial, visit_input, walk);
        }
    }
}

static void go_downstream(struct walk *walk) {
    while (walk->followed < walk->count) visit_consumers(walk, walk->actors[walk->followed++]);
}

void weir__walk_mark(const struct walk *walk, bool visited) {
    for (size_t i = 0; i < walk->count; i++) {
        if (visited) actor_attend(walk->actors[i], VISITED);
        if (!visited) atomic_and(&walk->actors[i]->task.attention, (uint8_t)~VISITED, RELAXED);
    }
}

void weir__walk_finish(struct walk *walk) {
    go_downstream(walk);
    weir__walk_mark(walk, false);
}

/* A walk starts anew from each actor that it has yet to reach. So no start is downstream of an
 * earlier one, and a second walk, which takes them from the last back, finds those that are not
 * downstream of a later one either. Such a start is in a cycle if it reaches itself. */
void weir__walk_to_first_cycles(struct walk *walk, bool (*counts)(const weir_actor *)) {
    if (!walk->actors) return;
    weir_actor **starts = walk->actors + walk->graph->actor_count;
    size_t count = 0;
    for (weir_actor *actor = walk->graph->actors; actor; actor = actor->next) {
        go_downstream(walk);
        if (!(attention_of(actor) & VISITED) && counts(actor))
            weir__walk_visit(walk, starts[count++] = actor);
    }
    weir__walk_mark(walk, false);

    *walk = weir__walk_begin(walk->graph);
    for (size_t i = count; i-- > 0;) {
        bool first = !(attention_of(starts[i]) & VISITED);
        visit_consumers(walk, starts[i]);
        go_downstream(walk);
        if (!first || !(attention_of(starts[i]) & VISITED)) starts[i] = NULL;
    }
    weir__walk_mark(walk, false);

    walk->count = 0;
    for (size_t i = 0; i < count; i++)
        if (starts[i]) walk->actors[walk->count++] = starts[i];
}
