/* How an actor ends, and how that reaches its neighbours. */
#include "core/core.h"

bool weir__is_attendant(const weir_actor *actor) {
    if (!actor->info->background) return false;
    for (const weir_port *port = actor->ports; port; port = port->next)
        if (port->kind & (PORT_IN | PORT_OUT)) return false;
    return true;
}

static bool is_source(const weir_actor *actor) {
    for (const weir_port *port = actor->ports; port; port = port->next)
        if ((port->kind & (PORT_IN | PORT_BACKGROUND)) == PORT_IN) return false;
    return !actor->info->handles_stop && !weir__is_attendant(actor);
}

/* Whether the graph has no more use for the actor. */
static bool is_cut_short(const weir_actor *actor, unsigned signals) {
    unsigned attention = atomic_get(&actor->attention, RELAXED);
    return signals & (SIGNAL_CANCEL | SIGNAL_ABORT) ||
           (signals & SIGNAL_DOOMED && (attention & (REACHED | ABANDONED)) != REACHED &&
            !weir__is_attendant(actor)) ||
           (signals & SIGNAL_DISMISS && actor->info->background);
}

static unsigned signals_of(const weir_actor *actor) {
    /* Acquire: pairs with the release that sets SIGNAL_DOOMED, after marking whom it reaches. */
    return atomic_get(&graph_of(actor)->signals, ACQUIRE);
}

weir_status weir__actor_verdict(const weir_actor *actor) {
    unsigned signals = signals_of(actor);
    if (atomic_get(&actor->attention, RELAXED) & UNWANTED) return WEIR_CANCELLED;
    if (likely(!(signals & SIGNALS_FOR_TURNS))) return WEIR_OK;
    if (is_cut_short(actor, signals)) return WEIR_CANCELLED;
    return signals & SIGNAL_STOP && is_source(actor) ? WEIR_STOPPED : WEIR_OK;
}

/* For whoever has just closed a link from either side. */
static void count_output_gone(weir_port *out) {
    weir_actor *actor = out->actor;
    if (out->kind & PORT_BACKGROUND) return;
    /* Acq_rel: whoever counts the last sees SOME_CANCELLED if any other set it. */
    if (atomic_sub(&actor->wanted, 1, ACQ_REL) == 1 &&
        atomic_get(&actor->attention, RELAXED) & SOME_CANCELLED)
        actor_attend(actor, UNWANTED);
}

void weir__out_cancelled(weir_port *out) {
    if (!(out->kind & PORT_BACKGROUND)) actor_attend(out->actor, SOME_CANCELLED);
    count_output_gone(out);
}

void weir__link_sweep(weir_port *out) {
    weir_port *in = out->peer;
    uint32_t mark = atomic_get(&in->mark, RELAXED), bound = link_bound(in);
    if (mark == bound) return;
    port_count_drops(out, ring_distance(mark, bound, in->window.length) / in->window.size);
    port_count(in, (mark ^ bound) >> 31);
    weir__ring_drop(in->info->type, in->window.items, in->window.length, mark, bound);
    /* Release: pairs with the acquire in link_bound(), for a producer that has not heard yet. */
    atomic_set(&in->mark, bound, RELEASE);
}

/* For whichever end of a link closes second. */
static void clean_up(weir_port *in, unsigned ending) {
    weir__link_sweep(in->peer);
    if ((ending & ~END_CLOSED) != END_FAILED) return;
    weir__fault_escape(graph_of(in->actor), in->peer->actor->fault);
    actor_attend(in->actor, ABANDONED);
    weir__alert(in->actor);
}

static void alert_end(weir_port *port) {
    if (port->kind & PORT_MEMBER) weir__member_ended(port);
    weir__alert(port->actor);
}

static void close_link_output(weir_port *out, weir_status outcome) {
    unsigned ending = outcome == WEIR_OK        ? END_DONE
                      : outcome == WEIR_STOPPED ? END_STOPPED
                      : out->actor->fault       ? END_FAILED
                                                : END_CANCELLED;
    /* Release: pairs with the acquire in weir__in_ending(), so the ending comes behind the items.
     * Acquire: pairs with the release in close_link_input(). */
    unsigned before = atomic_or(&out->peer->ending, (uint8_t)ending, ACQ_REL);
    if (before & END_CLOSED) {
        clean_up(out->peer, before | ending);
        return;
    }
    if (!(out->actor->flags & ACTOR_ENDING)) count_output_gone(out);
    alert_end(out->peer);
}

static void close_link_input(weir_port *in) {
    weir__link_sweep(in->peer);
    unsigned before = atomic_or(&in->ending, END_CLOSED, ACQ_REL);
    if (before & END_MASK) {
        clean_up(in, before);
    } else {
        weir__out_cancelled(in->peer);
        alert_end(in->peer);
    }
}

static void close_custom(weir_port *port, weir_status outcome) {
    struct custom *custom = port->custom;
    weir_actor *actor = port->actor;
    weir_port_wake_at(port, WEIR_NEVER);
    if (actor->fault) {
        weir_fail_with(&actor->fault->error);
    } else if (outcome == WEIR_CANCELLED && port->kind & PORT_OUT) {
        weir_fail(WEIR_CANCELLED, "cancelled");
    }
    if (custom->ops->close) custom->ops->close(custom, outcome);
    if (port->kind & PORT_OUT && !(actor->flags & ACTOR_ENDING) &&
        !(atomic_get(&port->ending, RELAXED) & END_CLOSED))
        count_output_gone(port);
}

void weir__port_close(weir_port *port, weir_status outcome) {
    if (port_has(port, PORT_CLOSED)) return;
    port_set_flags(port, PORT_CLOSED, 0);
    if (!port_is_link(port)) {
        close_custom(port, outcome);
    } else if (port->peer) {
        link_publish(port);
        if (port->kind & PORT_OUT) {
            close_link_output(port, outcome);
        } else {
            close_link_input(port);
        }
    }
    port->window.limit = port->window.cursor;
}

/* What the finish is told: a turn that ends cleanly may only have been giving way. */
static weir_status true_outcome(weir_actor *actor, weir_status outcome) {
    if (actor->fault) return actor->fault->error.status;
    unsigned signals = signals_of(actor);
    if (outcome == WEIR_CANCELLED || is_cut_short(actor, signals)) {
        /* A sink that the error was on its way to should learn of it, not of a cancel. */
        if (signals & SIGNAL_DOOMED && atomic_get(&actor->attention, RELAXED) & REACHED)
            actor->fault = atomic_get(&graph_of(actor)->doom, RELAXED);
        return actor->fault ? actor->fault->error.status : WEIR_CANCELLED;
    }
    /* A blocking call that was interrupted often looks like the end of its input. */
    if (actor->info->blocking && weir__actor_verdict(actor) == WEIR_STOPPED) return WEIR_STOPPED;
    return outcome == WEIR_STOPPED ? outcome : clean_outcome(actor);
}

static weir_status finish(weir_actor *actor, weir_status outcome) {
    if (actor->fault) weir_fail_with(&actor->fault->error);
    weir_status status = actor->info->finish(actor, actor->state, outcome);
    if (outcome >= 0 && status < 0) weir__actor_fail(actor, status);
    return actor->fault ? actor->fault->error.status : outcome;
}

void weir__actor_end(weir_actor *actor, weir_status outcome) {
    const struct actor_info *info = actor->info;
    if (info->blocking) weir__blocking_seal(actor);
    outcome = true_outcome(actor, outcome);
    if (info->finish) {
        for (weir_port *port = actor->ports; port; port = port->next) {
            if (!(port->kind & (PORT_IN | PORT_OUT))) weir__port_close(port, outcome);
            port->window.limit = port->window.cursor; /* so that using it is seen, and refused */
        }
        outcome = finish(actor, outcome);
    }

    /* An error stays catchable only while it travels on links, and on nothing else. */
    bool on_links = false, elsewhere = false;
    for (weir_port *port = actor->ports; port; port = port->next) {
        if (port->kind & PORT_OUT && !port_has(port, PORT_CLOSED))
            *(port_is_link(port) ? &on_links : &elsewhere) = true;
        weir__port_close(port, outcome);
    }
    if (actor->fault && (elsewhere || !on_links)) weir__fault_escape(info->graph, actor->fault);
    if (outcome == WEIR_STOPPED && !info->background)
        atomic_set(&info->graph->was_stopped, true, RELAXED);
}
