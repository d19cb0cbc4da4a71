/* Chains of other shapes than the standard workloads': each row varies one thing, and gives the
 * nanoseconds per item with 1, 2 and 8 workers. An argument keeps the rows that contain it. */
#include "../bench.h"

#include <string.h>

enum { LARGEST = 4096 };
typedef enum { TURNS, LOOPS, SPANS } style;

typedef struct {
    const char *name;
    style style;
    size_t size, capacity, actors;
    weir_time cost; /* of each stage but the first and the last, per item */
    u64 items;
} shape;

typedef struct {
    _Alignas(64) const shape *shape;
    weir_in *in;
    weir_out *out;
    u64 left, rounds, checksum;
    unsigned char item[LARGEST];
} node;

static void compute(node *n) {
    u64 x = n->checksum;
    for (u64 i = 0; i < n->rounds; i++) x = step(x ^ x >> 29);
    n->checksum = x;
}

/* `size` is a constant in each caller, as it is in a user's turn. */
static inline weir_status move_items(node *n, size_t count, size_t size) {
    for (; count; count--) {
        if (n->in ? !weir_take_sized(n->in, n->item, size) : !n->left--) return WEIR_DONE;
        compute(n);
        if (n->out) weir_put_sized(n->out, n->item, size);
    }
    return WEIR_OK;
}

static weir_status move(node *n, size_t count) {
    switch (n->shape->size) {
    case 1: return move_items(n, count, 1);
    case 8: return move_items(n, count, 8);
    case 64: return move_items(n, count, 64);
    default: return move_items(n, count, LARGEST);
    }
}

static size_t least(size_t a, size_t b) { return a < b ? a : b; }

static weir_status one_item(weir_actor *self, void *state) {
    (void)self;
    return move(state, 1);
}

static weir_status loop(weir_actor *self, void *state) {
    node *n = state;
    size_t count =
        least(n->in ? weir_available(n->in) : SIZE_MAX, n->out ? weir_room(n->out) : SIZE_MAX);
    return count ? move(n, weir_actor_budget(self, count)) : WEIR_DONE;
}

static weir_status span(weir_actor *self, void *state) {
    (void)self;
    node *n = state;
    size_t count = n->left, room = SIZE_MAX;
    const void *from = n->in ? weir_in_span(n->in, &count) : NULL;
    void *to = n->out ? weir_out_span(n->out, &room) : NULL;
    if (!count) return WEIR_DONE;
    count = least(count, room);
    if (to && from) memcpy(to, from, count * n->shape->size);
    if (to && !from) memset(to, 1, count * n->shape->size);
    if (from) weir_in_advance(n->in, count);
    if (to) weir_out_advance(n->out, count);
    n->left -= count;
    return WEIR_OK;
}

static double measure(const shape *s, size_t workers, double round_ns) {
    static weir_turn_fn *const turns[] = {one_item, loop, span};
    weir_type type = {.name = "item", .size = s->size, .align = 1};
    weir_time start = weir_now();
    weir_graph *graph = weir_graph_new(&(weir_graph_options){.workers = workers});
    weir_out *stream = NULL;
    for (size_t i = 0; i < s->actors; i++) {
        node *n = weir_graph_alloc(graph, sizeof *n);
        if (!n) break;
        weir_actor *actor = weir_actor_new(graph, "node", turns[s->style], n);
        n->shape = s;
        n->left = s->items;
        if (stream) n->in = weir_in_from(actor, stream, s->capacity);
        if (i + 1 < s->actors) stream = n->out = weir_out_new(actor, &type);
        if (n->in && n->out) n->rounds = (u64)((double)s->cost / round_ns);
    }
    run_and_free(graph);
    return (double)(weir_now() - start) / (double)s->items;
}

static double best_of_three(const shape *s, size_t workers, double round_ns) {
    double best = measure(s, workers, round_ns);
    for (int i = 1; i < 3; i++) {
        double ns = measure(s, workers, round_ns);
        if (ns < best) best = ns;
    }
    return best;
}

static double time_a_round(void) {
    static node n = {.rounds = 10000000};
    weir_time start = weir_now();
    compute(&n);
    return n.checksum ? (double)(weir_now() - start) / (double)n.rounds : 1;
}

int main(int argc, char **argv) {
    static const shape shapes[] = {
        {"one item per turn", TURNS, 8, 1024, 6, 0, 1000000},
        {"looping turns", LOOPS, 8, 1024, 6, 0, 2000000},
        {"spans", SPANS, 8, 1024, 6, 0, 30000000},
        {"size 1", TURNS, 1, 1024, 6, 0, 1000000},
        {"size 64", TURNS, 64, 1024, 6, 0, 1000000},
        {"size 64, spans", SPANS, 64, 1024, 6, 0, 4000000},
        {"size 4096", TURNS, LARGEST, 16, 6, 0, 40000},
        {"capacity 1", TURNS, 8, 1, 6, 0, 300000},
        {"capacity 3", TURNS, 8, 3, 6, 0, 500000},
        {"capacity 16", TURNS, 8, 16, 6, 0, 1000000},
        {"capacity 65536", TURNS, 8, 65536, 6, 0, 1000000},
        {"capacity 65536, spans", SPANS, 8, 65536, 6, 0, 30000000},
        {"2 actors", TURNS, 8, 1024, 2, 0, 3000000},
        {"200 actors", TURNS, 8, 1024, 200, 0, 40000},
        {"200 actors, capacity 1", TURNS, 8, 1, 200, 0, 10000},
        {"stages of 50 ns", TURNS, 8, 1024, 6, 50, 150000},
        {"stages of 50 ns, capacity 16", TURNS, 8, 16, 6, 50, 150000},
        {"stages of 5 us", TURNS, 8, 1024, 6, 5 * WEIR_US, 2000},
        {"stages of 5 us, capacity 1", TURNS, 8, 1, 6, 5 * WEIR_US, 2000},
        {"stages of 5 ms", TURNS, 8, 1024, 6, 5 * WEIR_MS, 6},
        {"stages of 5 ms, looping", LOOPS, 8, 1024, 6, 5 * WEIR_MS, 6},
    };
    double round_ns = time_a_round();
    printf("%-30s %12s %12s %12s\n", "ns per item, best of 3", "1 worker", "2", "8");
    for (const shape *s = shapes; s < shapes + sizeof shapes / sizeof *shapes; s++) {
        if (argc > 1 && !strstr(s->name, argv[1])) continue;
        printf("%-30s", s->name);
        for (size_t workers = 1; workers <= 8; workers *= 2)
            if (workers != 4) printf(" %12.1f", best_of_three(s, workers, round_ns));
        printf("\n");
    }
    return 0;
}
