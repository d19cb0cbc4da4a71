/* The workloads that grow while they run, by starting child graphs. */
#include "bench.h"

#include <weir/streams.h>

static weir_graph *child_of(const weir_actor *self) {
    return weir_graph_new(&(weir_graph_options){.parent = weir_actor_graph(self)});
}

static void start_and_release(weir_graph *child) {
    must(weir_graph_start(child));
    weir_graph_release(child);
}

/* ---- skynet: a tree, in which each node adds up what its children send it ---- */

enum { CHILDREN = 10 };

typedef struct {
    u64 first, leaves;
    weir_sender *parent;
} subtree;

static weir_status add_to(void *context, void *total, void *item) {
    (void)context;
    return add(total, item);
}

static weir_status branch_out(weir_actor *self, void *state) {
    const subtree *tree = state;
    if (tree->leaves == 1) {
        must(weir_try_send(tree->parent, &tree->first));
        weir_sender_close(tree->parent);
        return WEIR_DONE;
    }
    weir_sender *sender;
    weir_receiver *receiver;
    must(weir_queue_new(&sender, &receiver, WEIR_TYPE(uint64_t), CHILDREN, NULL));
    weir_graph *child = child_of(self);
    subtree *parts = state_in(child, CHILDREN * sizeof *parts);
    for (u64 i = 0, leaves = tree->leaves / CHILDREN; i < CHILDREN; i++) {
        parts[i] = (subtree){tree->first + i * leaves, leaves, weir_sender_retain(sender)};
        weir_actor_new(child, "node", branch_out, &parts[i]);
    }
    weir_sender_close(sender);
    weir_link_sender(weir_fold(weir_from_queue(child, receiver, NULL), WEIR_TYPE(uint64_t), NULL,
                               add_to, NULL, &(weir_callback_options){.capacity = CHILDREN}),
                     tree->parent);
    start_and_release(child);
    return WEIR_DONE;
}

static u64 skynet(u64 n) {
    u64 sum = 0, power = 1;
    while (power < n && power <= UINT64_MAX / CHILDREN) power *= CHILDREN;
    if (power != n) must(weir_fail(WEIR_EINVAL, "skynet needs a power of %d", CHILDREN));
    subtree root = {.leaves = n};
    weir_receiver *result;
    must(weir_queue_new(&root.parent, &result, WEIR_TYPE(uint64_t), 1, NULL));
    weir_graph *graph = weir_graph_new(NULL);
    weir_actor_new(graph, "node", branch_out, &root);
    run_and_free(graph);
    must(weir_try_receive(result, &sum));
    weir_receiver_close(result);
    return sum;
}
WORKLOAD("skynet", skynet, 1000000)

/* ---- flatmap: a sub-stream for each item, a bounded number at a time ---- */

enum { INNER_ITEMS = 16, INNER_STREAMS = 64 };

WEIR_STREAM(inner, uint64_t, uint64_t, void)(weir_graph *graph, const u64 *x, void *unused) {
    return weir_range(graph, *x * INNER_ITEMS, INNER_ITEMS, NULL);
}

WEIR_EACH(add_item, uint64_t, u64)(const u64 *x, u64 *sum) {
    *sum += *x;
    return WEIR_OK;
}

static u64 flatmap(u64 n) {
    u64 sum = 0;
    weir_graph *graph = weir_graph_new(NULL);
    weir_out *items =
        weir_flat_map_unordered(weir_range(graph, 0, n / INNER_ITEMS, NULL), inner(NULL),
                                &(weir_callback_options){.lanes = INNER_STREAMS});
    weir_for_each(items, add_item(&sum), NULL);
    run_and_free(graph);
    return sum;
}
WORKLOAD("flatmap", flatmap, 5000000)
