/* The order in which nested graphs start. */
#include "support.h"

enum { BRANCHES = 10 };

static weir_graph *child_of(const weir_actor *self) {
    return weir_graph_new(&(weir_graph_options){.parent = weir_actor_graph(self)});
}

static weir_status start_and_release(weir_graph *child) {
    weir_status status = weir_graph_start(child);
    weir_graph_release(child);
    return status < 0 ? status : WEIR_DONE;
}

/* Has `turn` run in a graph that is `levels` below that of `self`. */
typedef struct descent {
    int levels;
    weir_turn_fn *turn;
    void *state;
} descent;

static weir_status descend(weir_actor *self, void *state) {
    descent *d = state;
    weir_graph *child = child_of(self);
    if (--d->levels) {
        weir_actor_new(child, "descend", descend, d);
    } else {
        weir_actor_new(child, "bottom", d->turn, d->state);
    }
    return start_and_release(child);
}

typedef struct level {
    struct level *below;
    atomic_int nodes;
} level;

static weir_status branch_out(weir_actor *self, void *state) {
    level *own = state;
    own->nodes++;
    if (!own->below) return WEIR_DONE;
    weir_graph *child = child_of(self);
    for (int i = 0; i < BRANCHES; i++) weir_actor_new(child, "node", branch_out, own->below);
    return start_and_release(child);
}

static size_t peak_of_tree(weir_graph *graph) {
    level levels[6] = {0};
    for (size_t i = 1; i < COUNT_OF(levels); i++) levels[i - 1].below = &levels[i];
    weir_actor_new(graph, "node", branch_out, levels);
    assert_run(graph, WEIR_OK);
    assert_int_equal(levels[5].nodes, 100000);
    return test_memory.peak;
}

/* Its 11,111 graphs would take over 30 MB. */
static void tree_is_not_alive_all_at_once(void **state) {
    assert_in_range(peak_of_tree(*state), 0, 1 << 20);
}

static void every_node_of_a_tree_runs_on_the_pool(void **state) { peak_of_tree(*state); }

static weir_status raise_flag(weir_actor *self, void *flag) {
    *(atomic_bool *)flag = true;
    return WEIR_DONE;
}

static weir_status spin(weir_actor *self, void *flag) {
    return *(atomic_bool *)flag ? WEIR_DONE : WEIR_YIELD;
}

static void busy_actors_do_not_starve_a_start(void **state) {
    atomic_bool flag = false;
    for (int i = 0; i < 200; i++) weir_actor_new(*state, "spin", spin, &flag);
    weir_actor_new(*state, "descend", descend, &(descent){3, raise_flag, &flag});
    assert_run(*state, WEIR_OK);
}

/* Keeps many starts waiting, by starting itself again beside its own graph. */
typedef struct relay {
    weir_graph *parent, *shallow;
    atomic_bool flag;
} relay;

static weir_status start_again(weir_actor *self, void *state) {
    relay *r = state;
    if (r->flag) return WEIR_DONE;
    weir_graph *child = weir_graph_new(&(weir_graph_options){.parent = r->parent});
    weir_actor_new(child, "again", start_again, r);
    return start_and_release(child);
}

static weir_status flood(weir_actor *self, void *state) {
    relay *r = state;
    r->parent = weir_actor_graph(self);
    for (int i = 0; i < 100; i++) start_again(self, r);
    weir_graph *late = weir_graph_new(&(weir_graph_options){.parent = r->shallow});
    weir_actor_new(late, "late", raise_flag, &r->flag);
    return start_and_release(late);
}

static weir_status begin_flood(weir_actor *self, void *state) {
    static descent d;
    ((relay *)state)->shallow = weir_actor_graph(self);
    d = (descent){2, flood, state};
    return descend(self, &d);
}

static void deeper_starts_do_not_starve_a_shallow_one(void **state) {
    relay r = {0};
    weir_actor_new(*state, "descend", descend, &(descent){1, begin_flood, &r});
    assert_run(*state, WEIR_OK);
}

static weir_status count(weir_actor *self, void *counted) {
    ++*(atomic_int *)counted;
    return WEIR_DONE;
}

static weir_status start_and_wait(weir_actor *self, void *state) {
    atomic_int *counted = state;
    for (int i = 0; i < 50; i++) descend(self, &(descent){1, count, counted});
    while (*counted < 50 && !weir_actor_interrupted(self)) continue;
    return WEIR_DONE;
}

static void starts_do_not_wait_for_a_long_turn(void **state) {
    atomic_int counted = 0;
    weir_graph *graph = weir_graph_new(&(weir_graph_options){.workers = 2});
    weir_actor_new(graph, "descend", descend, &(descent){2, start_and_wait, &counted});
    assert_ok(weir_graph_start(graph));
    weir_status result = weir_graph_wait(graph, weir_after(30 * WEIR_SECOND));
    weir_graph_free(graph);
    assert_ok(result);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SIM_TEST(tree_is_not_alive_all_at_once),
        POOL_TEST(every_node_of_a_tree_runs_on_the_pool),
        BOTH_TEST(busy_actors_do_not_starve_a_start),
        BOTH_TEST(deeper_starts_do_not_starve_a_shallow_one),
        cmocka_unit_test(starts_do_not_wait_for_a_long_turn),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
