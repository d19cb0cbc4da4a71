/* The stop port. */
#include "port/group.h"
#include "port/wake.h"

struct stop_port {
    struct custom custom;
    bool counted; /* it has told the stop that it waits for it */
    bool waiting; /* as of its actor's last look */
    /* While a late one waits: the graph that was stopped, which is its own or an ancestor. */
    ATOMIC(weir_graph *) root;
};

/* Returns whether it was still waiting. From any thread. */
static bool end_wait(struct stop_port *stop) {
    weir_graph *root = atomic_swap(&stop->root, NULL, RELAXED);
    if (root) atomic_sub(&root->stall.open_ways, 1, RELAXED);
    return root;
}

static weir_status ready(struct custom *custom) {
    struct stop_port *stop = (struct stop_port *)custom;
    weir_actor *actor = custom->port->actor;
    if (!(atomic_get(&graph_of(actor)->signals, RELAXED) & SIGNAL_STOP)) return WEIR_EAGAIN;
    if (actor->info->stops_late && !stop->counted) {
        weir_graph *root = weir__graph_stop_root(graph_of(actor));
        stop->counted = true;
        atomic_add(&root->stall.open_ways, 1, RELAXED);
        atomic_set(&stop->root, root, RELAXED);
        weir__graph_signal(root, SIGNAL_SUSPECT);
    }
    stop->waiting = atomic_get(&stop->root, RELAXED);
    if (stop->waiting) return WEIR_EAGAIN;
    actor->task.flags |= ACTOR_SAW_STOP;
    return WEIR_OK;
}

static void close_port(struct custom *custom, weir_status outcome) {
    end_wait((struct stop_port *)custom);
}

/* An actor may be there to wait for the stop. As one member among others, it is no way out of a
 * deadlock, for any graph can be stopped, unless the stop has come and is yet to admit it. */
static bool can_help(struct custom *custom, struct inquiry *inquiry) {
    if (((struct stop_port *)custom)->waiting) return !inquiry->family;
    return !(custom->port->kind & PORT_MEMBER);
}

static bool step_stop(struct custom *custom, const weir_graph *root, enum stop_step step) {
    struct stop_port *stop = (struct stop_port *)custom;
    bool ends = step == STOP_LATE && atomic_get(&stop->root, RELAXED) == root && end_wait(stop);
    if (ends) weir__port_post(custom->port);
    return ends;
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
