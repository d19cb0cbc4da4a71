/* The group. Members that may be ready are kept in a list, so a turn costs the same however many
 * there are. A member that is found not to be ready leaves the list, and a wake puts it back. */
#include "core/core.h"

#include <limits.h>
#include <weir/group.h>

struct member {
    weir_port *port;
    struct group *group;
    struct member *next;      /* of the group's */
    struct member *next_hint; /* among the hints or the candidates */
    struct member *next_open, *next_moved, *next_ending, *next_custom;
    int number;
    ATOMIC(bool) hinted; /* it is among the hints or the candidates */
    ATOMIC(bool) ended, ending_listed;
    bool open, moved;
};

struct group {
    struct custom custom;
    weir_group_order order;
    int size, on;
    struct member *members;
    struct member *customs;          /* those that are no links */
    ATOMIC(struct member *) hints;   /* pushed by any thread */
    ATOMIC(struct member *) endings; /* likewise: inputs whose ending may have come to the front */
    struct member *first, *last;     /* the candidates, in the order in which they get their turn */
    struct member *pick;
    struct member *cancelled; /* one whose cancel gives way to an error that is on its way, */
    struct member *awaited;   /* by this one */
};

static struct member *member_of(const weir_port *port) { return port->info->member; }

int weir__member_number(const weir_port *port) { return member_of(port)->number; }

weir_port *weir__member_group(const weir_port *port) { return member_of(port)->group->custom.port; }

weir_port *weir__member_hint(weir_port *port) {
    struct member *member = member_of(port);
    struct group *group = member->group;
    /* Acq_rel: pairs with the swap in choose(), which then looks at the member once more. */
    if (atomic_swap(&member->hinted, true, ACQ_REL)) return NULL;
    struct member *first = atomic_get(&group->hints, RELAXED);
    /* Release: pairs with the acquire in gather_hints(). */
    do member->next_hint = first;
    while (!atomic_cas(&group->hints, &first, member, RELEASE));
    return group->custom.port;
}

static void list_ending(struct member *member) {
    /* Acq_rel and release: as for a hint, with the operations in ready(). */
    if (!atomic_get(&member->ended, RELAXED) || atomic_swap(&member->ending_listed, true, ACQ_REL))
        return;
    struct member *first = atomic_get(&member->group->endings, RELAXED);
    do member->next_ending = first;
    while (!atomic_cas(&member->group->endings, &first, member, RELEASE));
}

void weir__member_ended(weir_port *port) {
    weir__member_hint(port);
    atomic_set(&member_of(port)->ended, (port->kind & PORT_IN) != 0, RELAXED);
    list_ending(member_of(port));
}

static void add_candidate(struct group *group, struct member *member) {
    struct member **place = group->first ? &group->last->next_hint : &group->first;
    if (group->order == WEIR_PRIORITY && group->first && member->number < group->last->number)
        for (place = &group->first; (*place)->number < member->number;)
            place = &(*place)->next_hint;
    member->next_hint = *place;
    *place = member;
    if (!member->next_hint) group->last = member;
}

static struct member *take_candidate(struct group *group) {
    struct member *member = group->first;
    group->first = member->next_hint;
    return member;
}

static void gather_hints(struct group *group) {
    if (!atomic_get(&group->hints, RELAXED)) return;
    struct member *oldest = NULL, *next;
    for (struct member *member = atomic_swap(&group->hints, NULL, ACQUIRE); member; member = next) {
        next = member->next_hint;
        member->next_hint = oldest;
        oldest = member;
    }
    for (struct member *member = oldest; member; member = next) {
        next = member->next_hint;
        add_candidate(group, member);
    }
}

void weir__member_open(weir_port *port) {
    struct member *member = member_of(port);
    if (member->open) return;
    member->open = true;
    member->next_open = port->actor->info->open;
    port->actor->info->open = member;
}

void weir__member_switched(weir_port *port, bool on) {
    member_of(port)->group->on += on ? 1 : -1;
    if (on) {
        weir__member_hint(port);
        list_ending(member_of(port));
    } else if (current_actor() == port->actor) {
        weir__member_open(port); /* so that it gives back any claim after the turn */
    }
}

/* A member's window is shut between turns, so that using it goes by weir__member_open(). */
static void shut(weir_port *port) {
    if (port_is_link(port)) port->window.limit = port->window.cursor;
}

void weir__members_settle(weir_actor *actor) {
    struct actor_info *info = actor->info;
    for (struct member *member = info->open; member; member = member->next_open) {
        weir__port_settle(member->port, member == member->group->pick);
        shut(member->port);
        list_ending(member);
        member->open = false;
        if (member->moved || !port_is_link(member->port)) continue;
        member->moved = true;
        member->next_moved = info->moved;
        info->moved = member;
    }
    info->open = NULL;
}

void weir__members_wake_peers(struct worker *worker, weir_actor *actor) {
    for (struct member *member = actor->info->moved; member; member = member->next_moved) {
        member->moved = false;
        weir__wake_peer(worker, member->port);
    }
    actor->info->moved = NULL;
}

static bool brings_doom(const struct member *member) {
    const weir_port *port = member->port;
    if (!(port->kind & PORT_IN) || port_has(port, PORT_OFF)) return false;
    unsigned ending = atomic_get(&port->ending, RELAXED) & END_MASK;
    return atomic_get(&port->doomed, RELAXED) && (!ending || ending == END_FAILED);
}

/* When an error dooms a graph, the members that it will not come by are cancelled. They must not
 * end the actor while another member still has the items that are ahead of the error. */
static bool awaits_doom(struct group *group) {
    if (group->awaited && brings_doom(group->awaited)) return true;
    for (group->awaited = group->members; group->awaited; group->awaited = group->awaited->next)
        if (brings_doom(group->awaited)) return true;
    return false;
}

static weir_status look_at(struct group *group, struct member *member) {
    weir_port *port = member->port;
    if (port->kind & PORT_OUT && weir__out_dropping(port)) weir_port_switch(port, false);
    if (port_has(port, PORT_OFF)) return WEIR_EAGAIN;
    weir_status status = weir__port_poll(port);
    if (status == WEIR_OK) status = weir__port_claim(port);
    if (status != WEIR_CANCELLED || port->actor->fault) return status;
    group->cancelled = member;
    return WEIR_EAGAIN;
}

static bool is_cancelled(struct group *group) {
    return group->cancelled && !port_has(group->cancelled->port, PORT_OFF) && !awaits_doom(group);
}

/* A permit that ranks below the pick might be passed over for ever, so it may not keep a claim. */
static void release_outranked(const struct group *group) {
    for (struct custom *claim = group->custom.port->actor->info->claims; claim;
         claim = claim->next_claim) {

        const struct member *member = member_of(claim->port);
        if (!member || member->group != group || member->number <= group->pick->number) continue;
        claim->ops->release(claim);
        weir__member_hint(claim->port);
    }
}

static weir_status choose(struct custom *custom) {
    struct group *group = (struct group *)custom;
    group->pick = NULL;
    gather_hints(group);
    while (group->first) {
        struct member *member = group->first;
        weir_status status = look_at(group, member);
        if (status == WEIR_EAGAIN) {
            take_candidate(group);
            atomic_swap(&member->hinted, false, ACQ_REL);
            status = look_at(group, member);
            if (status == WEIR_EAGAIN) continue;
            if (!atomic_swap(&member->hinted, true, ACQ_REL)) add_candidate(group, member);
        }
        if (status != WEIR_OK) return status;
        group->pick = member;
        weir__member_open(member->port);
        break;
    }
    if (is_cancelled(group)) return WEIR_CANCELLED;
    if (group->pick && group->order == WEIR_PRIORITY) release_outranked(group);
    if (!group->on) worker_of(custom->port->actor)->turn.ended = custom->port;
    return group->pick || !group->on ? WEIR_OK : WEIR_EAGAIN;
}

static void put_back(weir_port *port) {
    if (!port_is_link(port) && port->custom->ops->release) port->custom->ops->release(port->custom);
    shut(port);
}

/* Picking is left to the claim, since some members claim. This only looks for an ending that ends
 * the actor, which needs nothing of the other ports. */
static weir_status ready(struct custom *custom) {
    struct group *group = (struct group *)custom;
    struct turn *turn = &worker_of(custom->port->actor)->turn;
    struct member *next = NULL;
    if (atomic_get(&group->endings, RELAXED)) next = atomic_swap(&group->endings, NULL, ACQUIRE);
    for (struct member *member; (member = next);) {
        next = member->next_ending;
        atomic_swap(&member->ending_listed, false, ACQ_REL);
        if (port_has(member->port, PORT_OFF)) continue;
        struct turn before = *turn;
        weir_status status = weir__port_poll(member->port);
        put_back(member->port);
        *turn = before;
        if (status == WEIR_CANCELLED && !custom->port->actor->fault) {
            group->cancelled = member;
        } else if (status != WEIR_OK && status != WEIR_EAGAIN) {
            return status;
        }
    }
    return is_cancelled(group) ? WEIR_CANCELLED : WEIR_OK;
}

static void release(struct custom *custom) {
    struct group *group = (struct group *)custom;
    if (group->pick) put_back(group->pick->port);
    group->pick = NULL;
}

static bool settle(struct custom *custom, bool admitted) {
    (void)admitted;
    struct group *group = (struct group *)custom;
    if (group->order == WEIR_FAIR && group->pick && group->pick == group->first) {
        struct member *served = take_candidate(group);
        gather_hints(group);
        add_candidate(group, served);
    }
    group->pick = NULL;
    return false;
}

static void start(struct custom *custom) {
    struct group *group = (struct group *)custom;
    for (struct member *member = group->members; member; member = member->next) {
        if (port_is_link(member->port)) continue;
        member->next_custom = group->customs;
        group->customs = member;
    }
}

static bool can_help(const struct custom *custom) {
    for (const struct member *member = ((const struct group *)custom)->customs; member;
         member = member->next_custom)
        if (!port_has(member->port, PORT_OFF) && port_can_help(member->port)) return true;
    return false;
}

static const struct port_ops group_ops = {.name = "group",
                                          .start = start,
                                          .ready = ready,
                                          .claim = choose,
                                          .release = release,
                                          .settle = settle,
                                          .can_help = can_help};

static bool is_group(const weir_port *port) {
    return !port_is_link(port) && port->custom->ops == &group_ops;
}

const weir_port *weir__awaited_port(const weir_port *port) {
    if (!is_group(port)) return port;
    for (const struct member *member = ((const struct group *)port->custom)->members; member;
         member = member->next)
        if (!port_has(member->port, PORT_OFF) && (is_group(port) || port_is_link(member->port)))
            port = member->port;
    return port;
}

weir_port *weir_group_new(weir_actor *actor, weir_group_order order) {
    if (actor && (unsigned)order > WEIR_PRIORITY)
        weir__refuse(actor, NULL, WEIR_EINVAL, "weir_group_new: there is no order %d", (int)order);
    struct group *group = weir__custom_new(actor, &group_ops, sizeof *group, "weir_group_new");
    if (!group) return NULL;
    group->order = order;
    weir__custom_claims(&group->custom, RANK_GROUP);
    return group->custom.port;
}

int(weir_group_add)(weir_port *port, weir_port *added) {
    if (!weir__port_building(port, "weir_group_add")) return -1;
    struct group *group = weir__custom_of(port, &group_ops, "weir_group_add");
    if (!group) return -1;
    const char *problem = !added                        ? "the member is NULL"
                          : added->actor != port->actor ? "the member belongs to another actor"
                          : added->kind & PORT_MEMBER   ? "the member is in a group already"
                          : is_group(added)             ? "a group cannot be a member"
                          : group->size == INT_MAX      ? "the group is full"
                                                        : NULL;
    if (problem) {
        weir__refuse(port->actor, port, WEIR_EMISUSE, "weir_group_add: %s", problem);
        return -1;
    }
    struct member *member = weir__actor_alloc(port->actor, sizeof *member, _Alignof(struct member));
    if (!member || !weir__port_unshare(added)) return -1;
    member->port = added;
    member->group = group;
    member->number = group->size++;
    member->next = group->members;
    group->members = added->info->member = member;
    added->kind |= PORT_MEMBER;
    if (!port_has(added, PORT_OFF)) weir__member_switched(added, true);
    return member->number;
}

int weir_group_pick(weir_port *port) {
    const struct group *group = weir__custom_of(port, &group_ops, "weir_group_pick");
    return group && group->pick ? group->pick->number : -1;
}
