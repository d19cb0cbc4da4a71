/* Sources that wait for demand, and the inputs that withhold it. */
#include "port/port.h"
#include "run/run.h"

/* The input that all an actor's items go to, or NULL. One that has a timer or the like could tell
 * that its own input is late, so it gives NULL too, unless it is the source. */
static weir_port *only_consumer(const weir_actor *actor, bool is_source) {
    weir_port *found = NULL;
    for (const weir_port *port = actor->ports; port; port = port->next) {
        bool is_link = port_is_link(port);
        if (!is_link && !is_source && strcmp(port->custom->ops->name, "group") != 0) return NULL;
        if ((port->kind & (PORT_OUT | PORT_BACKGROUND)) != PORT_OUT) continue;
        if (found || !is_link || !port->peer) return NULL;
        found = port->peer;
    }
    return found;
}

void weir__await_demand(weir_actor *source) {
    weir_port *first = only_consumer(source, true), *in = first;
    /* The count ends a walk that has entered a cycle. */
    for (size_t steps = graph_of(source)->actor_count; in && !in->info->unwanted; steps--)
        in = steps ? only_consumer(in->actor, false) : NULL;
    if (!in) return;
    source->info->blocking->next_waiting = in->info->waiting;
    in->info->waiting = source;
    source->task.schedule = PARKED;
    source->task.parked_on = first->peer;
    weir__blocking_defer(source);
}

void weir_in_set_wanted(weir_in *in, bool wanted) {
    weir_port *port = WEIR_PORT(in);
    if (!wanted) {
        if (weir__port_building(port, "weir_in_set_wanted") && weir__port_unshare(port))
            port->info->unwanted = true;
    } else if (port && actor_may_act(port->actor, port, "weir_in_set_wanted") &&
               port->info->unwanted) {
        port->info->unwanted = false;
        for (weir_actor *source = port->info->waiting; source;
             source = source->info->blocking->next_waiting)
            weir__actor_resume(source);
    }
}
