/* Drawing a random graph. Each seed first decides which features it uses at all, so that plain
 * graphs are as common as those in which everything happens. */
#include "random.h"

#include <stdio.h>

struct features {
    bool cycles, groups, queues, permits, timers, threads, background, uneven, failures, deeds;
};

/* SplitMix64. */
int random_below(uint64_t *state, int bound) {
    uint64_t x = *state += UINT64_C(0x9e3779b97f4a7c15);
    x = (x ^ (x >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
    x = (x ^ (x >> 27)) * UINT64_C(0x94d049bb133111eb);
    return (int)((x ^ (x >> 31)) % (uint64_t)bound);
}

static bool one_in(uint64_t *random, int odds) { return !random_below(random, odds); }

static void add_sender(struct channel *channel, struct node *node) {
    if (node->output_count == MOST_ENDS) return;
    for (int i = 0; i < channel->sender_count; i++)
        if (channel->senders[i]->node == node) return;
    struct link_end *end = &node->outputs[node->output_count++];
    *end = (struct link_end){.node = node, .channel = channel, .place = channel->sender_count};
    channel->senders[channel->sender_count++] = end;
}

static void add_receiver(struct channel *channel, struct node *node, uint64_t *random) {
    if (node->input_count == MOST_ENDS) return;
    for (int i = 0; i < channel->receiver_count; i++)
        if (channel->receivers[i]->node == node) return;
    struct link_end *end = &node->inputs[node->input_count++];
    *end = (struct link_end){.node = node, .channel = channel, .ends_actor = one_in(random, 10)};
    end->sees_errors = node->plan->catches && one_in(random, 2);
    channel->receivers[channel->receiver_count++] = end;
}

static void connect(struct plan *plan, int from, int to, struct features uses, uint64_t *random) {
    struct node *nodes = plan->nodes;
    if (nodes[from].output_count == MOST_ENDS || nodes[to].input_count == MOST_ENDS) return;
    struct channel *channel = &plan->channels[plan->channel_count++];
    channel->capacity = 1 + random_below(random, one_in(random, 4) ? 40 : 3);
    channel->queue = uses.queues && one_in(random, 2);
    add_sender(channel, &nodes[from]);
    add_receiver(channel, &nodes[to], random);
    if (channel->queue) {
        for (int i = 1; i < MOST_SHARERS; i++) {
            if (one_in(random, 3)) add_sender(channel, &nodes[random_below(random, from + 1)]);
            if (one_in(random, 3))
                add_receiver(channel, &nodes[to + random_below(random, plan->node_count - to)],
                             random);
        }
        return;
    }
    channel->background = uses.background && one_in(random, from < to ? 6 : 2);
    if (from >= to || one_in(random, 8))
        channel->preloaded = random_below(random, channel->capacity + 1);
}

static void draw_node(struct node *node, struct features uses, uint64_t *random) {
    const struct plan *plan = node->plan;
    int turns = plan->options->turns, brief = turns / 4 + 1;
    node->random = *random ^ (uint64_t)random_below(random, 1 << 30) << 32;
    node->merges = uses.groups && node->input_count && one_in(random, 2);
    node->balances = uses.groups && node->output_count && one_in(random, 3);
    node->background = uses.background && one_in(random, 8);
    node->timed = uses.timers && one_in(random, 4);
    node->greedy = one_in(random, 3);
    node->laziness = uses.uneven && one_in(random, 2) ? random_below(random, 7) : 0;
    node->optional_permits = node->merges && one_in(random, 3);
    for (int i = 0; i < SEMAPHORES; i++)
        if (uses.permits && one_in(random, 3))
            node->wants[i] = 1 + random_below(random, plan->permits[i]);

    if (uses.failures && one_in(random, plan->node_count))
        node->ending = one_in(random, 4) ? FAILS_IN_FINISH : FAILS;
    if (uses.deeds && one_in(random, 20)) node->ending = STOPS;
    bool early = !node->input_count || node->ending == FAILS || (uses.uneven && one_in(random, 6));
    node->last_turn = early ? random_below(random, brief) : turns;
    if (uses.deeds && one_in(random, 3)) node->deed = (enum deed)random_below(random, DEEDS);
    node->deed_turn = random_below(random, brief / 2 + 1);
}

void plan_draw(struct plan *plan, uint64_t seed) {
    uint64_t *random = &seed;
    struct features uses;
    uses.cycles = one_in(random, 3);
    uses.groups = one_in(random, 2);
    uses.queues = one_in(random, 3);
    uses.permits = one_in(random, 3);
    uses.timers = one_in(random, 6);
    uses.threads = one_in(random, 4) && plan->options->threads;
    uses.background = one_in(random, 4);
    uses.uneven = one_in(random, 2);
    uses.failures = one_in(random, 2);
    uses.deeds = one_in(random, 2);
    plan->catches = uses.failures && one_in(random, 2);
    plan->has_background = uses.background;
    plan->has_threads = uses.threads;
    plan->watched = !one_in(random, 4);
    plan->keeps_handle = one_in(random, 2);
    if (one_in(random, 8)) plan->outside_deed = one_in(random, 2) ? STOP : CANCEL;
    for (int i = 0; i < SEMAPHORES; i++) plan->permits[i] = 1 + random_below(random, 6);

    int count = plan->node_count = 2 + random_below(random, plan->options->nodes - 1);
    for (int i = 0; i < count; i++) {
        plan->nodes[i].plan = plan;
        plan->nodes[i].name[0] = (char)('a' + i);
    }
    for (int to = 1; to < count; to++) {
        if (!one_in(random, 6))
            connect(plan, one_in(random, 2) ? to - 1 : random_below(random, to), to, uses, random);
        if (one_in(random, 3)) connect(plan, random_below(random, to), to, uses, random);
        if (uses.cycles && one_in(random, 3))
            connect(plan, to, random_below(random, to + 1), uses, random);
    }
    for (int i = 0; i < count; i++) draw_node(&plan->nodes[i], uses, random);
    for (int i = 0; uses.threads && i < 2; i++)
        plan->nodes[random_below(random, count)].blocking = true;
    if (one_in(random, 6)) plan->nodes[random_below(random, count)].deed = START_CHILD;

    /* There is room for one child, and for no grandchild. */
    bool room = !plan->parent;
    for (int i = 0; i < count; i++) {
        if (plan->nodes[i].deed != START_CHILD) continue;
        if (!room) plan->nodes[i].deed = NO_DEED;
        room = false;
    }
}

static void flag(bool set, const char *word) {
    if (set) fprintf(stderr, " %s", word);
}

static void print_node(const struct node *node) {
    static const char *const endings[] = {"completes", "stops", "fails", "fails in its finish"};
    static const char *const deeds[] = {"nothing",      "stop",       "cancel",
                                        "cancel input", "end output", "start child"};
    fprintf(stderr, "  %s: %s at %d; %s at %d; wants %d+%d; lazy %d;", node->name,
            endings[node->ending], node->last_turn, deeds[node->deed], node->deed_turn,
            node->wants[0], node->wants[1], node->laziness);
    flag(node->merges, node->optional_permits ? "merges-with-permits" : "merges");
    flag(node->balances, "balances");
    flag(node->blocking, "blocking");
    flag(node->background, "background");
    flag(node->timed, "timed");
    flag(node->greedy, "greedy");
    flag(GET(node->failed), GET(node->caught) ? "[failed, caught]" : "[failed]");
    flag(GET(node->leaving), "[returned]");
    fprintf(stderr, " -> %s\n",
            GET(node->finishes) ? weir_status_text(GET(node->outcome)) : "not finished");
}

static void print_ends(struct link_end *const *ends, int count) {
    for (int i = 0; i < count; i++) {
        flag(true, ends[i]->node->name);
        flag(ends[i]->ends_actor, "(ends actor)");
        flag(ends[i]->sees_errors, "(sees errors)");
        flag(GET(ends[i]->off), GET(ends[i]->closed) ? "[closed]" : "[off]");
    }
}

void plan_print(const struct plan *plan) {
    fprintf(stderr, "%s with %d+%d permits:", plan->parent ? "child" : "graph", plan->permits[0],
            plan->permits[1]);
    flag(GET(plan->stopped), "[stopped]");
    flag(GET(plan->cancelled), "[cancelled]");
    fprintf(stderr, " -> %s\n", GET(plan->reports) ? weir_status_text(plan->result) : "running");
    for (int i = 0; i < plan->node_count; i++) print_node(&plan->nodes[i]);
    for (int i = 0; i < plan->channel_count; i++) {
        const struct channel *channel = &plan->channels[i];
        fprintf(stderr, "  %s of %d:", channel->queue ? "queue" : "link", channel->capacity);
        print_ends(channel->senders, channel->sender_count);
        flag(true, channel->background ? "~>" : "=>");
        print_ends(channel->receivers, channel->receiver_count);
        fprintf(stderr, "; put %d, taken %d, dropped %d\n", GET(channel->put), GET(channel->taken),
                GET(channel->dropped));
    }
    if (plan->child && GET(plan->child->started)) plan_print(plan->child);
}
