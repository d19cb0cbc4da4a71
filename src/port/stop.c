/* The stop port. */
#include "port/stop.h"

#include "port/wake.h"

bool weir__late_wait(struct late_wait *late, const weir_port *port) {
    if (!late->begun) {
        weir_graph *root = weir__graph_stop_root(graph_of_port(port));
        late->begun = true;
        atomic_add(&root->stall.open_ways, 1, RELAXED);
        atomic_set(&late->root, root, RELAXED);
        weir__graph_signal(root, SIGNAL_SUSPECT);
    }
    return late->waiting = atomic_get(&late->root, RELAXED);
}

/* Returns whether it still lasted. From any thread. */
static bool end_wait(struct late_wait *late) {
    weir_graph *root = atomic_swap(&late->root, NULL, RELAXED);
    if (root) atomic_sub(&root->stall.open_ways, 1, RELAXED);
    return root;
}

void weir__late_leave(struct late_wait *late) {
    if (late->waiting) end_wait(late);
    late->waiting = false;
}

bool weir__late_step(struct late_wait *late, weir_port *port, const weir_graph *root,
                     enum stop_step step) {
    bool ends = step == STOP_LATE && atomic_get(&late->root, RELAXED) == root && end_wait(late);
    if (ends) weir__port_post(port);
    return ends;
}

struct stop_port {
    struct custom custom;
    struct late_wait late;
};

static struct late_wait *late_of(struct custom *custom) {
    return &((struct stop_port *)custom)->late;
}

static weir_status ready(struct custom *custom) {
    weir_actor *actor = custom->port->actor;
    if (!(atomic_get(&graph_of(actor)->signals, RELAXED) & SIGNAL_STOP) ||
        (actor->info->stops_late && weir__late_wait(late_of(custom), custom->port)))
        return WEIR_EAGAIN;
    actor->task.flags |= ACTOR_SAW_STOP;
    return WEIR_OK;
}

static void close_port(struct custom *custom, weir_status outcome) {
    weir__late_leave(late_of(custom));
}

/* An actor may be there to wait for the stop. As one member among others, it is no way out of a
 * deadlock, for any graph can be stopped, unless the stop has come and is yet to admit it. */
static bool can_help(struct custom *custom, struct inquiry *inquiry) {
    if (late_of(custom)->waiting) return !inquiry->family;
    return !(custom->port->kind & PORT_MEMBER);
}

static bool step_stop(struct custom *custom, const weir_graph *root, enum stop_step step) {
    return weir__late_step(late_of(custom), custom->port, root, step);
}

static const struct port_ops stop_ops = {.name = "stop",
                                         .ready = ready,
                                         .close = close_port,
                                         .can_help = can_help,
                                         .step_stop = step_stop,
                                         .minds_stop = true};

weir_port *weir_stop_port_new(weir_actor *actor) {
    struct stop_port *stop = weir__custom_new(actor, &stop_ops, sizeof *stop, "weir_stop_port_new");
    if (!stop) return NULL;
    actor->info->handles_stop = true;
    return stop->custom.port;
}

void weir_stop_port_set_late(weir_port *port) {
    const char *call = "weir_stop_port_set_late";
    if (weir__port_building(port, call) && custom_of(port, &stop_ops, call))
        port->actor->info->stops_late = true;
}
