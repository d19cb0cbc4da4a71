/* Shapes of one actor with many ports. */
#include "parts.h"

static const weir_operator_options small = {.capacity = 2};

static weir_out **ranges(weir_graph *graph, size_t n, uint64_t items) {
    weir_out **streams = zeroed(graph, n * sizeof(weir_out *));
    for (size_t i = 0; i < n; i++) streams[i] = weir_range(graph, 0, items, NULL);
    return streams;
}

/* ---- Permits ---- */

typedef struct {
    weir_port *group, **permits;
    weir_semaphore **semaphores;
    size_t size, taken;
} claimant;

/* Each turn makes the member before its own ready, so that all the others are waiting. */
static weir_status take_permit(weir_actor *self, void *state) {
    (void)self;
    claimant *c = state;
    size_t pick = (size_t)weir_group_pick(c->group);
    weir_permit_take(c->permits[pick]);
    if (++c->taken == 2 * c->size) return WEIR_DONE;
    return weir_semaphore_release(c->semaphores[(pick + c->size - 1) % c->size], 1);
}

static weir_status take_permits(weir_graph *graph, size_t n, weir_group_order order, size_t free) {
    claimant *c = zeroed(graph, sizeof *c);
    weir_actor *actor = weir_actor_new(graph, "take", take_permit, c);
    *c = (claimant){weir_group_new(actor, order), zeroed(graph, n * sizeof(weir_port *)),
                    zeroed(graph, n * sizeof(weir_semaphore *)), n, 0};
    for (size_t i = 0; i < n; i++) {
        c->semaphores[i] = weir_semaphore_new(i >= n - free, NULL);
        weir_group_add(c->group, c->permits[i] = weir_permit_new(actor, c->semaphores[i], 1));
        weir_semaphore_free(c->semaphores[i]); /* the port's handle lasts as long as the turns */
    }
    return run_to_count(graph, &c->taken, 2 * n);
}

static weir_status idle_permits(weir_graph *graph, size_t n) {
    return take_permits(graph, n, WEIR_FAIR, 1);
}

static weir_status ready_permits(weir_graph *graph, size_t n) {
    return take_permits(graph, n, WEIR_FAIR, n);
}

static weir_status permits_by_priority(weir_graph *graph, size_t n) {
    return take_permits(graph, n, WEIR_PRIORITY, n / 2);
}

/* ---- Inputs ---- */

typedef struct {
    weir_actor *actor;
    weir_port *group;
    weir_in **inputs;
    size_t count, wanted; /* of items and errors */
} gatherer;

static weir_status gather(weir_actor *self, void *state) {
    (void)self;
    gatherer *g = state;
    weir_in *in = g->inputs[weir_group_pick(g->group)];
    uint64_t item;
    if (weir_take(in, &item)) {
        g->count++;
    } else {
        g->count += weir_in_catch(in) != NULL;
        weir_port_switch(in, false);
    }
    return g->count == g->wanted ? WEIR_DONE : WEIR_OK;
}

static gatherer *add_gatherer(weir_graph *graph, size_t n, weir_group_order order, bool blocking) {
    gatherer *g = zeroed(graph, sizeof *g);
    g->actor = weir_actor_new_with(
        graph, &(weir_actor_options){.turn = gather, .state = g, .blocking = blocking});
    g->group = weir_group_new(g->actor, order);
    g->inputs = zeroed(graph, n * sizeof(weir_in *));
    for (size_t i = 0; i < n; i++) {
        weir_group_add(g->group, g->inputs[i] = weir_in_new(g->actor, NUMBER));
        weir_in_set_sees_errors(g->inputs[i]);
    }
    return g;
}

static weir_status run_gatherer(gatherer *g, size_t wanted) {
    g->wanted = wanted;
    return run_to_count(weir_actor_graph(g->actor), &g->count, wanted);
}

static weir_status idle_members_of_a_blocking_actor(weir_graph *graph, size_t n) {
    gatherer *g = add_gatherer(graph, n, WEIR_FAIR, true);
    for (size_t i = 1; i < n; i++) weir_link(silent_source(graph), g->inputs[i], 1);
    weir_link(weir_range(graph, 0, n, NULL), g->inputs[0], 16);
    return run_gatherer(g, n);
}

static weir_status ready_members_by_priority(weir_graph *graph, size_t n) {
    gatherer *g = add_gatherer(graph, n, WEIR_PRIORITY, false);
    weir_out **streams = ranges(graph, n, 2);
    /* They become ready in no order that would suit a sorted list. */
    for (size_t i = 0; i < n; i++) weir_link(streams[i], g->inputs[i * 7919 % n], 1);
    return run_gatherer(g, 2 * n);
}

static weir_status errors_caught_by_one_actor(weir_graph *graph, size_t n) {
    gatherer *g = add_gatherer(graph, n, WEIR_FAIR, false);
    for (size_t i = 0; i < n; i++) weir_link(failing_source(graph), g->inputs[i], 0);
    return run_gatherer(g, 2 * n);
}

/* ---- Operators ---- */

static weir_status one_more(void *context, const weir_error *error, void *result) {
    (void)context, (void)error;
    *(uint64_t *)result = 1;
    return WEIR_OK;
}

static weir_status errors_caught_in_turn(weir_graph *graph, size_t n) {
    weir_out **streams = zeroed(graph, n * sizeof(weir_out *));
    const weir_operator_options one = {.capacity = 1};
    for (size_t i = 0; i < n; i++)
        streams[i] = weir_recover(failing_source(graph), one_more, NULL, &one);
    return run_to_count(graph, &sink_of(weir_concat(graph, streams, n, &one))->count, 2 * n);
}

static int compare(void *context, const void *a, const void *b) {
    (void)context;
    return (*(const uint64_t *)a > *(const uint64_t *)b) -
           (*(const uint64_t *)a < *(const uint64_t *)b);
}

static weir_status merged(weir_graph *graph, size_t n) {
    weir_out *stream = weir_merge(graph, ranges(graph, n, 4), n, &small);
    return run_to_count(graph, &sink_of(stream)->count, 4 * n);
}

static weir_status merged_in_order(weir_graph *graph, size_t n) {
    weir_out *stream = weir_merge_sorted(graph, ranges(graph, n, 4), n, compare, NULL, &small);
    return run_to_count(graph, &sink_of(stream)->count, 4 * n);
}

static weir_status first_of(void *context, void *const *items, void *result) {
    (void)context;
    *(uint64_t *)result = *(uint64_t *)items[0];
    return WEIR_OK;
}

static weir_status zipped(weir_graph *graph, size_t n) {
    weir_out *stream = weir_zip(graph, ranges(graph, n, 4), n, NUMBER, first_of, NULL, &small);
    return run_to_count(graph, &sink_of(stream)->count, 4);
}

typedef void splitter(weir_out *, weir_out **, size_t, const weir_operator_options *);

static weir_status split(weir_graph *graph, size_t n, splitter *how, size_t items, size_t total) {
    weir_out **branches = zeroed(graph, n * sizeof(weir_out *));
    how(weir_range(graph, 0, items, NULL), branches, n, NULL);
    return run_to_count(graph, &sink_of(weir_merge(graph, branches, n, &small))->count, total);
}

static weir_status broadcast(weir_graph *graph, size_t n) {
    return split(graph, n, weir_broadcast, 4, 4 * n);
}

static weir_status balanced(weir_graph *graph, size_t n) {
    return split(graph, n, weir_balance, 4 * n, 4 * n);
}

const shape group_shapes[] = {
    {"idle permits in a group", idle_permits},
    {"ready permits in a group", ready_permits},
    {"permits in a priority group", permits_by_priority},
    {"idle members of a blocking actor", idle_members_of_a_blocking_actor},
    {"ready members of a priority group", ready_members_by_priority},
    {"errors caught by one actor", errors_caught_by_one_actor},
    {"errors caught one after another", errors_caught_in_turn},
    {"inputs of merge", merged},
    {"inputs of merge_sorted", merged_in_order},
    {"inputs of zip", zipped},
    {"branches of broadcast", broadcast},
    {"branches of balance", balanced},
    {NULL, NULL},
};
