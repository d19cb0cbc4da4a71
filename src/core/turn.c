/* The careful path of a turn, which knows every kind of port and every ending. worker.c has the
 * fast path, for an actor that has only open links. */
#include "core/core.h"

static weir_status poll_custom(weir_port *port) { return port->custom->ops->ready(port->custom); }

static weir_status poll_stream(weir_port *port) {
    if (port->window.cursor != port->window.limit) return WEIR_OK;
    if (!port_is_link(port)) return poll_custom(port);
    return link_refresh(port) ? WEIR_OK : WEIR_EAGAIN;
}

static weir_status poll_input(weir_port *in) {
    weir_status status = poll_stream(in);
    /* If the last items have come just now, so will an alert. */
    unsigned ending = status == WEIR_EAGAIN ? weir__in_ending(in) : 0;
    if (!ending) return status;

    struct turn *turn = &worker_of(in->actor)->turn;
    if (ending == END_CANCELLED || (ending == END_FAILED && !(in->kind & PORT_SEES_ERRORS)))
        return weir__in_failure(in);
    if (ending == END_FAILED) {
        turn_sees_failure(turn, in);
    } else if (in->kind & PORT_ENDS_ACTOR) {
        return WEIR_DONE;
    }
    turn->ended = in;
    return WEIR_OK;
}

static inline weir_status poll_port(weir_port *port) {
    if (port->kind & PORT_IN) return poll_input(port);
    if (!(port->kind & PORT_OUT)) return poll_custom(port);
    return weir__out_dropping(port) ? WEIR_OK : poll_stream(port);
}

weir_status weir__port_claim(weir_port *port) {
    if (port_is_link(port) || !port->custom->ops->claim) return WEIR_OK;
    return port->custom->ops->claim(port->custom);
}

static inline void settle_port(weir_port *port, bool admitted) {
    if (port_has(port, PORT_CLOSED)) return;
    bool progress = port_is_link(port)          ? link_publish(port)
                    : port->custom->ops->settle ? port->custom->ops->settle(port->custom, admitted)
                                                : false;
    worker_of(port->actor)->turn.progress |= progress;
}

weir_status weir__port_poll(weir_port *port) { return poll_port(port); }

void weir__port_settle(weir_port *port, bool admitted) { settle_port(port, admitted); }

/* Gives back the claims that an actor may not hold while it waits for `blocked`: all but those of
 * the permits that come before it in the global order. */
static void release_claims(weir_actor *actor, const weir_port *blocked, bool for_claim) {
    bool before = for_claim && blocked->custom->rank != RANK_QUEUE;
    for (struct custom *claim = actor->info->claims; claim; claim = claim->next_claim) {
        weir_port *port = claim->port;
        bool member = port->kind & PORT_MEMBER;
        if (port == blocked) before = false;

        if ((for_claim && port == blocked) || (member && weir__member_group(port) == blocked))
            continue;
        if (before && !member && claim->rank != RANK_GROUP) continue;
        if (port_has(port, PORT_CLOSED)) continue;
        claim->ops->release(claim);
        if (member) weir__member_hint(port);
    }
}

/* Pays what the actor's outputs owe, and returns one that has to wait, if any does. */
static weir_port *pay_debts(weir_actor *actor) {
    for (struct custom **place = &actor->info->owing, *debtor; (debtor = *place);) {
        if (!port_has(debtor->port, PORT_CLOSED) && !debtor->ops->flush(debtor)) {
            place = &debtor->next_owing;
            continue;
        }
        debtor->owing = false;
        *place = debtor->next_owing;
        if (debtor->closes_when_paid) weir__port_close(debtor->port, clean_outcome(actor));
    }
    return actor->info->owing ? actor->info->owing->port : NULL;
}

static bool actor_may_have_to_end(const weir_actor *actor) {
    return atomic_get(&actor->attention, RELAXED) & UNWANTED ||
           atomic_get(&graph_of(actor)->signals, RELAXED) & SIGNALS_FOR_TURNS;
}

/* Returns WEIR_OK if a turn may run, WEIR_EAGAIN with the port that is not ready, or the outcome
 * with which the actor ends. */
static weir_status examine(weir_actor *actor, weir_port **blocked) {
    weir_status status = actor_may_have_to_end(actor) ? weir__actor_verdict(actor) : WEIR_OK;
    if (status != WEIR_OK) return status;

    /* All the ports are asked, since any of them may end the actor. */
    *blocked = unlikely(actor->info->owing) ? pay_debts(actor) : NULL;
    for (weir_port *port = actor->ports; port_is_condition(port); port = port->next) {
        if (port_has(port, PORT_OFF)) {
            if (port->kind & PORT_OUT) weir__out_dropping(port);
            continue;
        }
        status = poll_port(port);
        if (status != WEIR_OK && status != WEIR_EAGAIN) return status;
        if (status == WEIR_EAGAIN && !*blocked) *blocked = port;
    }
    if (*blocked) {
        release_claims(actor, *blocked, false);
        return WEIR_EAGAIN;
    }

    for (struct custom *claim = actor->info->claims; claim; claim = claim->next_claim) {
        if (claim->port->kind & PORT_MEMBER || port_has(claim->port, PORT_OFF)) continue;
        status = claim->ops->claim(claim);
        if (status == WEIR_EAGAIN) release_claims(actor, *blocked = claim->port, true);
        if (status != WEIR_OK) return status;
    }
    return WEIR_OK;
}

/* Hands on what the turn did, and returns WEIR_OK, WEIR_YIELD or the actor's outcome. */
static ALWAYS_INLINE weir_status conclude(struct worker *worker, weir_actor *actor,
                                          weir_status status) {
    /* First, while the last error is still the turn's. An actor that has been told to end has not
     * failed by saying so. */
    if (status == WEIR_CANCELLED && weir__actor_verdict(actor) != WEIR_OK) status = WEIR_OK;
    if (status < WEIR_OK || status > WEIR_STOPPED) weir__actor_fail(actor, status);

    if (actor->info->open) weir__members_settle(actor);
    for (weir_port *port = actor->ports; port_is_condition(port); port = port->next)
        settle_port(port, !port_has(port, PORT_OFF));

    const struct turn *turn = &worker->turn;
    bool ends = status == WEIR_DONE || status == WEIR_STOPPED;
    if (actor->fault) return actor->fault->error.status;
    if (turn->failed && (ends || !turn->progress)) return weir__in_failure(turn->failed);
    if (turn->ended && !ends && !turn->progress && weir__actor_verdict(actor) == WEIR_OK) {
        weir__refuse(actor, turn->ended, WEIR_EMISUSE,
                     "it has ended, and the turn did nothing; return WEIR_DONE or switch it off");
        return WEIR_EMISUSE;
    }
    return status;
}

static void wake_peers(struct worker *worker, weir_actor *actor) {
    if (actor->info->moved) weir__members_wake_peers(worker, actor);
    for (const weir_port *port = actor->ports; port_is_condition(port); port = port->next)
        if (port_is_link(port)) weir__wake_peer(worker, port);
}

/* Ends the actor, unless it has to wait for a debt first. Only a cancel writes one off. */
static struct burst try_to_end(weir_actor *actor, weir_status outcome) {
    bool cancelled = weir__actor_verdict(actor) == WEIR_CANCELLED;
    weir_port *blocked = cancelled ? NULL : pay_debts(actor);
    actor->flags |= ACTOR_ENDING;
    if (blocked) {
        actor->info->outcome = outcome;
        release_claims(actor, blocked, false);
        return (struct burst){.blocked = blocked};
    }
    weir__actor_end(actor, outcome);
    return (struct burst){.ended = true};
}

/* `status` is WEIR_EAGAIN to park on `blocked`, WEIR_OK or WEIR_YIELD to go on, or an outcome. */
static ALWAYS_INLINE struct burst end_burst(struct worker *worker, weir_actor *actor,
                                            weir_status status, weir_port *blocked, bool ran) {
    struct burst burst = {.blocked = status == WEIR_EAGAIN ? blocked : NULL};
    bool ends = status != WEIR_EAGAIN && status != WEIR_OK && status != WEIR_YIELD;
    /* An ending wakes everybody anyway, but only after the finish, which may take its time. */
    if (ran && (!ends || !actor->info->shared || actor->info->finish)) wake_peers(worker, actor);
    if (ends) burst = try_to_end(actor, status);

    weir_graph *graph = graph_of(actor);
    if (unlikely(atomic_get(&graph->witness, RELAXED) == actor) &&
        (burst.ended || (burst.blocked && !weir__has_hope(actor, burst.blocked))))
        weir__suspect(graph);
    worker->turn = (struct turn){0};
    return burst;
}

/* Returns whether the slice goes on after a turn that came to `status`. */
static inline bool burn(struct worker *worker, weir_actor *actor, weir_status status) {
    /* There is nothing to learn from a last turn, which is often the first too. */
    worker->fuel -= status == WEIR_DONE ? MIN(turn_cost(actor), FUEL / 8) : turn_cost(actor);
    return worker->fuel > 0 || weir__tick(worker, actor);
}

struct burst weir__leave_fast_path(struct worker *worker, weir_actor *actor, weir_status status) {
    status = conclude(worker, actor, status);
    burn(worker, actor, status);
    return end_burst(worker, actor, status, NULL, true);
}

struct burst weir__careful_burst(struct worker *worker, weir_actor *actor) {
    weir_port *blocked = NULL;
    weir_status status;
    bool ran = false;
    const weir_graph *graph = graph_of(actor);
    weir_time begin = unlikely(graph->traced) ? weir_now() : 0;
    worker->fuel -= LEAST_COST; /* even a look that finds nothing takes time */
    if (actor->flags & ACTOR_ENDING)
        return end_burst(worker, actor, actor->info->outcome, NULL, false);
    for (bool more = true; more;) {
        worker->turn = (struct turn){0};
        status = examine(actor, &blocked);
        if (status != WEIR_OK) break;
        status = conclude(worker, actor, actor->turn(actor, actor->state));
        count_turn(actor, graph);
        ran = true;
        /* Nobody watches a blocking actor, so it wakes its neighbours after every turn. */
        more = burn(worker, actor, status) && status == WEIR_OK && !worker->blocking;
    }
    if (unlikely(graph->traced) && ran) weir__observe_burst(worker, actor, begin);
    return end_burst(worker, actor, status, blocked, ran);
}
