/* Users' own kinds of port, and the stop port. */
#include "core/core.h"

struct user_port {
    struct custom custom;
    const weir_port_kind *kind;
    void *state;
};

static weir_status user_ready(struct custom *custom) {
    const struct user_port *user = (struct user_port *)custom;
    weir_status status = user->kind->ready(custom->port, user->state);
    if (status == WEIR_OK || status == WEIR_EAGAIN) return status;
    return weir__actor_fail(custom->port->actor, status);
}

/* There is no telling what the turn did with it, so it gets the benefit of the doubt. */
static bool user_settle(struct custom *custom, bool admitted) {
    (void)custom;
    return admitted;
}

static void user_close(struct custom *custom, weir_status outcome) {
    (void)outcome;
    const struct user_port *user = (struct user_port *)custom;
    if (user->kind->detach) user->kind->detach(custom->port, user->state);
}

static const struct port_ops user_ops = {
    .name = "custom", .ready = user_ready, .settle = user_settle, .close = user_close};

weir_port *weir_port_new(weir_actor *actor, const weir_port_kind *kind, void *state) {
    struct user_port *user = NULL;
    if (kind && kind->ready) {
        user = weir__custom_new(actor, &user_ops, sizeof *user, "weir_port_new");
    } else if (actor) {
        weir__refuse(actor, NULL, WEIR_EINVAL, "weir_port_new: the kind has no ready function");
    }
    if (!user) {
        if (kind && kind->detach) kind->detach(NULL, state);
        return NULL;
    }
    user->custom.kind_name = kind->name;
    user->kind = kind;
    user->state = state;
    return user->custom.port;
}

void *weir_port_state(const weir_port *port, const weir_port_kind *kind) {
    if (!port || port_is_link(port) || port->custom->ops != &user_ops) return NULL;
    const struct user_port *user = (struct user_port *)port->custom;
    return user->kind == kind ? user->state : NULL;
}

static weir_status stop_ready(struct custom *custom) {
    weir_actor *actor = custom->port->actor;
    if (!(atomic_get(&graph_of(actor)->signals, RELAXED) & SIGNAL_STOP)) return WEIR_EAGAIN;
    actor->flags |= ACTOR_SAW_STOP;
    return WEIR_OK;
}

/* An actor may be there to wait for the stop. As one member among others, it is no way out of a
 * deadlock, for any graph can be stopped. */
static bool stop_can_help(const struct custom *custom) {
    return !(custom->port->kind & PORT_MEMBER);
}

static const struct port_ops stop_ops = {
    .name = "stop", .ready = stop_ready, .can_help = stop_can_help, .minds_signals = true};

weir_port *weir_stop_port_new(weir_actor *actor) {
    struct custom *custom =
        weir__custom_new(actor, &stop_ops, sizeof *custom, "weir_stop_port_new");
    if (!custom) return NULL;
    actor->info->handles_stop = true;
    return custom->port;
}
