/* What an operator needs in order to end its child graphs as if they were parts of its own. */
#include "port/port.h"

#include <weir/parent.h>

struct parent_port {
    struct custom custom;
    const weir_port_kind *kind;
    void *state;
};

static weir_status ready(struct custom *custom) {
    const struct parent_port *self = (struct parent_port *)custom;
    return self->kind->ready(custom->port, self->state) == WEIR_OK ? WEIR_OK : WEIR_EAGAIN;
}

static bool settle(struct custom *custom, bool admitted) { return admitted; }

static bool can_help(struct custom *custom, struct inquiry *inquiry) {
    const struct parent_port *self = (struct parent_port *)custom;
    /* A question from further up is about help from outside a family that has the parent in it. */
    if (inquiry->graph != graph_of_port(custom->port)) return false;
    return !self->kind->can_help || self->kind->can_help(custom->port, self->state);
}

weir_port *weir_parent_port_new(weir_actor *actor, const weir_port_kind *kind, void *state) {
    static const struct port_ops ops = {
        .name = "parent", .ready = ready, .settle = settle, .can_help = can_help};
    if (actor && !(kind && kind->ready)) {
        weir__refuse(actor, NULL, WEIR_EINVAL, "weir_parent_port_new: the kind has no `ready`");
        return NULL;
    }
    struct parent_port *self = weir__custom_new(actor, &ops, sizeof *self, "weir_parent_port_new");
    if (!self) return NULL;
    self->custom.kind_name = kind->name;
    self->kind = kind;
    self->state = state;
    return self->custom.port;
}

const weir_error *weir_graph_unforgettable_error(weir_graph *graph) {
    if (!graph || phase_of(graph) < DECIDED) return NULL;
    weir__mutex_lock(&graph->mutex);
    const struct fault *fault = graph->last_fault ? &graph->first_fault : NULL;
    while (fault && (fault->caught || !fault->unforgettable)) fault = fault->newer;
    weir__mutex_unlock(&graph->mutex);
    return fault ? &fault->error : NULL;
}
