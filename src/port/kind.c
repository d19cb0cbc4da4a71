/* Users' own kinds of port. */
#include "port/group.h"

struct user_port {
    struct custom custom;
    const weir_port_kind *kind;
    void *state;
    const struct inquiry *inquiry; /* during `can_help` */
    bool claimed;
    bool due; /* a flag has been raised, and has yet to admit a turn */
};

static weir_status answer(struct custom *custom, weir_status status) {
    weir_actor *actor = custom->port->actor;
    /* A call that the callback has misused has failed the actor already. */
    if (likely(!actor->fault) && (status == WEIR_OK || status == WEIR_EAGAIN)) return status;
    return weir__actor_fail(actor, status);
}

static weir_status user_ready(struct custom *custom) {
    struct user_port *user = (struct user_port *)custom;
    if (!custom->is_flag) return answer(custom, user->kind->ready(custom->port, user->state));
    /* Acquire: pairs with the swap in weir_port_wake(), for the wakes that found it raised. */
    if (atomic_get(&custom->raised, RELAXED))
        user->due = atomic_swap(&custom->raised, false, ACQUIRE);
    return user->due ? WEIR_OK : WEIR_EAGAIN;
}

static weir_status user_claim(struct custom *custom) {
    struct user_port *user = (struct user_port *)custom;
    user->claimed = true;
    weir_status status = answer(custom, user->kind->claim(custom->port, user->state));
    if (custom->port->kind & PORT_MEMBER) weir__member_keeps_claim(custom);
    return status;
}

static void user_release(struct custom *custom) {
    struct user_port *user = (struct user_port *)custom;
    if (user->claimed && user->kind->give_back) user->kind->give_back(custom->port, user->state);
    user->claimed = false;
}

/* There is no telling what the turn did with it, so it gets the benefit of the doubt. */
static bool user_settle(struct custom *custom, bool admitted) {
    user_release(custom);
    if (admitted) ((struct user_port *)custom)->due = false;
    return admitted;
}

static bool user_can_help(struct custom *custom, struct inquiry *inquiry) {
    struct user_port *user = (struct user_port *)custom;
    if (!user->kind->can_help || alarm_is_set(&custom->alarm)) return true;
    user->inquiry = inquiry;
    bool helps = user->kind->can_help(custom->port, user->state);
    user->inquiry = NULL;
    return helps;
}

bool weir_port_is_outside(const weir_port *port, weir_graph *graph) {
    if (graph == graph_of_port(port)) return false;
    bool is_users = !port_is_link(port) && port->custom->ops->ready == user_ready;
    const struct inquiry *inquiry = is_users ? ((struct user_port *)port->custom)->inquiry : NULL;
    /* The hold keeps its ancestors. */
    if (!inquiry || !inquiry->family || !weir__graph_hold(graph, HOLD)) return true;
    bool within = weir__graph_within(graph, inquiry->graph);
    weir__graph_let_go(graph, HOLD);
    return !within;
}

static void user_close(struct custom *custom, weir_status outcome) {
    const struct user_port *user = (struct user_port *)custom;
    user_release(custom);
    if (user->kind->detach) user->kind->detach(custom->port, user->state);
}

static const struct port_ops user_ops = {.name = "custom",
                                         .ready = user_ready,
                                         .settle = user_settle,
                                         .close = user_close,
                                         .can_help = user_can_help};

static const struct port_ops claiming_ops = {.name = "custom",
                                             .ready = user_ready,
                                             .claim = user_claim,
                                             .settle = user_settle,
                                             .release = user_release,
                                             .close = user_close,
                                             .can_help = user_can_help};

weir_port *weir_port_new(weir_actor *actor, const weir_port_kind *kind, void *state) {
    WEIR_CHECK_RESERVED(weir_actor_graph(actor), kind);
    struct user_port *user = NULL;
    if (kind) {
        user = weir__custom_new(actor, kind->claim ? &claiming_ops : &user_ops, sizeof *user,
                                "weir_port_new");
    } else if (actor) {
        weir__refuse(actor, NULL, WEIR_EINVAL, "weir_port_new: the kind is NULL");
    }
    if (!user) {
        if (kind && kind->detach) kind->detach(NULL, state);
        return NULL;
    }
    user->custom.kind_name = kind->name;
    user->custom.is_flag = !kind->ready;
    user->custom.rank = RANK_USER;
    user->kind = kind;
    user->state = state;
    return user->custom.port;
}

void *weir_port_state(const weir_port *port, const weir_port_kind *kind) {
    if (!port || port_is_link(port) || port->custom->ops->ready != user_ready) return NULL;
    const struct user_port *user = (struct user_port *)port->custom;
    return user->kind == kind ? user->state : NULL;
}
