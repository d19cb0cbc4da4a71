#include "survey.h"

/* A breadth-first walk over the actors of a snapshot's first graph. */
typedef struct walk {
    const weir_snapshot *snapshot;
    weir_port_role way;
    const weir_actor *boundary;
    struct step {
        bool seen;
        bool dependent; /* a single path leads to this actor */
        size_t next;    /* in the queue */
    } * steps;
    size_t last;
    survey found;
} walk;

static bool has_one_way_in(const walk *self, const weir_actor_snapshot *actor) {
    size_t count = 0;
    for (size_t i = 0; i < actor->port_count; i++) {
        weir_port_role role = self->snapshot->ports[actor->first_port + i].role;
        count += role != self->way && role != WEIR_PORT_OTHER;
    }
    return count == 1;
}

/* Any other timer beside an input is a time limit or a heartbeat, which is no work. */
static bool delays_item(const walk *self, const weir_actor_snapshot *actor) {
    for (size_t i = 0; i < actor->port_count; i++)
        if (self->snapshot->ports[actor->first_port + i].holds_items) return true;
    return false;
}

static void note_state(walk *self, const weir_actor_snapshot *actor, bool dependent) {
    if (actor->state == WEIR_ACTOR_ENDED) return;
    bool advances = true;
    if (actor->waits_on != WEIR_NONE && !delays_item(self, actor)) {
        const weir_port_snapshot *port = &self->snapshot->ports[actor->waits_on];
        if (port->role == WEIR_PORT_INPUT || !strcmp(port->kind, "group")) return;
        if (self->way == WEIR_PORT_INPUT && !strcmp(port->kind, "socket")) return;
        advances = !strcmp(port->kind, "timer") && port->due_in != WEIR_NEVER;
    }
    self->found.busy = true;
    if (dependent && advances) self->found.progress += (uint64_t)weir_now();
}

static void follow(walk *self, const weir_port_snapshot *port) {
    bool dependent = self->steps[port->actor].dependent;
    self->found.busy |= port->fill > 0;
    if (dependent) self->found.progress = 31 * self->found.progress + port->fill;

    size_t index = self->snapshot->ports[port->peer].actor;
    const weir_actor_snapshot *actor = &self->snapshot->actors[index];
    self->found.reaches |= actor->actor == self->boundary;
    if (actor->actor == self->boundary || self->steps[index].seen) return;
    dependent = dependent && has_one_way_in(self, actor);
    self->steps[index] = (struct step){true, dependent, WEIR_NONE};
    self->last = self->steps[self->last].next = index;
    note_state(self, actor, dependent);
}

static void walk_from(walk *self, const weir_actor *start) {
    const weir_snapshot *snapshot = self->snapshot;
    while (snapshot->actors[self->last].actor != start) self->last++;
    self->found.alive = snapshot->actors[self->last].state != WEIR_ACTOR_ENDED;
    self->steps[self->last] = (struct step){true, true, WEIR_NONE};
    for (size_t at = self->last; at != WEIR_NONE; at = self->steps[at].next)
        for (size_t i = 0; i < snapshot->actors[at].port_count; i++) {
            const weir_port_snapshot *port = &snapshot->ports[snapshot->actors[at].first_port + i];
            if (port->role == self->way && port->peer != WEIR_NONE) follow(self, port);
        }
}

survey weir__survey(const weir_actor *start, weir_port_role way, const weir_actor *boundary) {
    weir_graph *graph = weir_actor_graph(start);
    weir_snapshot *snapshot = graph ? weir_snapshot_new(graph) : NULL;
    if (!snapshot) return (survey){0};
    walk self = {.snapshot = snapshot, .way = way, .boundary = boundary};
    size_t size = snapshot->graphs->actor_count * sizeof *self.steps;
    self.steps = weir_allocate(weir_graph_allocator(graph), size, _Alignof(struct step));
    if (self.steps) {
        memset(self.steps, 0, size);
        walk_from(&self, start);
    }
    weir_deallocate(weir_graph_allocator(graph), self.steps, size);
    weir_snapshot_free(snapshot);
    return self.found;
}
