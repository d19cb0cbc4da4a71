/* Users' own kinds of port. */
#include "port/group.h"

struct user_port {
    struct custom custom;
    const weir_port_kind *kind;
    void *state;
    bool claimed;
};

static weir_status answer(struct custom *custom, weir_status status) {
    if (status == WEIR_OK || status == WEIR_EAGAIN) return status;
    return weir__actor_fail(custom->port->actor, status);
}

static weir_status user_ready(struct custom *custom) {
    const struct user_port *user = (struct user_port *)custom;
    return answer(custom, user->kind->ready(custom->port, user->state));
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
    return admitted;
}

static bool user_can_help(struct custom *custom, struct inquiry *inquiry) {
    const struct user_port *user = (struct user_port *)custom;
    return !user->kind->can_help || alarm_is_set(&custom->alarm) ||
           user->kind->can_help(custom->port, user->state);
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
    struct user_port *user = NULL;
    if (kind && kind->ready) {
        user = weir__custom_new(actor, kind->claim ? &claiming_ops : &user_ops, sizeof *user,
                                "weir_port_new");
    } else if (actor) {
        weir__refuse(actor, NULL, WEIR_EINVAL, "weir_port_new: the kind has no ready function");
    }
    if (!user) {
        if (kind && kind->detach) kind->detach(NULL, state);
        return NULL;
    }
    user->custom.kind_name = kind->name;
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
