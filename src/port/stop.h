/* A wait that a stop ends late: once its graph has nothing left to work on. */
#ifndef WEIR_PORT_STOP_H
#define WEIR_PORT_STOP_H

#include "port/port.h"

struct late_wait {
    bool begun;
    bool waiting; /* as of its actor's last look */
    /* While it lasts: the graph that was stopped, which is the port's or an ancestor. */
    ATOMIC(weir_graph *) root;
};

/* For the `ready` of a port whose graph is stopping: whether the wait goes on. */
bool weir__late_wait(struct late_wait *late, const weir_port *port);
/* For the port's `close`, or when it has what it waited for. */
void weir__late_leave(struct late_wait *late);
/* For the port's `step_stop`. */
bool weir__late_step(struct late_wait *late, weir_port *port, const weir_graph *root,
                     enum stop_step step);

#endif
