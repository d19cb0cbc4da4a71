#include "programs.h"

enum { COUNT = 20, SUM = COUNT * (COUNT - 1) / 2 };

static weir_status add_up(void *total, void *item) {
    *(atomic_long *)total += tracked_take(*(tracked *)item);
    return WEIR_OK;
}

static weir_status copy(void *context, void *item, void *result) {
    *(tracked *)result = tracked_make(tracked_take(*(tracked *)item));
    return WEIR_OK;
}

static weir_status unbundle(void *context, void *item, size_t *cursor, void *result) {
    weir_bundle *bundle = item;
    if (*cursor == bundle->count) return WEIR_DONE;
    return tracked_type.clone(result, (tracked *)weir_bundle_items(bundle) + (*cursor)++);
}

static weir_out *numbers(weir_graph *graph, weir_status ending) {
    return test_source(graph, &tracked_type, COUNT, ending);
}

static void operators(weir_graph *graph, const weir_allocator *allocator, atomic_long *total) {
    weir_out *branches[3];
    weir_broadcast(numbers(graph, WEIR_DONE), branches, COUNT_OF(branches), NULL);
    branches[0] = weir_map_parallel(branches[0], &tracked_type, copy, NULL,
                                    &(weir_callback_options){.lanes = 2, .blocking = true});
    branches[1] =
        weir_expand(weir_batch(branches[1], 8, WEIR_MS, NULL), &tracked_type, unbundle, NULL, NULL);
    branches[2] = weir_drop_oldest(branches[2], COUNT, NULL, NULL);
    weir_for_each(weir_merge(graph, branches, COUNT_OF(branches), NULL), add_up, total, NULL);
}

static void queues(weir_graph *graph, const weir_allocator *allocator, atomic_long *total) {
    weir_sender *sender;
    weir_receiver *receiver;
    weir_queue_options options = {.allocator = allocator};
    weir_status status = weir_queue_new(&sender, &receiver, &tracked_type, 2, &options);
    if (status != WEIR_OK) weir_graph_fail(graph, status);
    for (int i = 0; i < 2; i++) {
        weir_link_sender(numbers(graph, WEIR_DONE), weir_sender_retain(sender));
        weir_for_each(weir_from_queue(graph, weir_receiver_retain(receiver), NULL), add_up, total,
                      &(weir_callback_options){.blocking = i});
    }
    weir_sender_close(sender);
    weir_receiver_close(receiver);
}

static weir_status fill(void *context, void *item, void *result) {
    *(unsigned char *)((weir_bytes *)result)->data = (unsigned char)tracked_take(*(tracked *)item);
    return WEIR_OK;
}

static weir_status add_byte(void *total, void *item) {
    *(atomic_long *)total += *(const unsigned char *)((weir_bytes *)item)->data;
    weir_bytes_release(item);
    return WEIR_OK;
}

static void buffers(weir_graph *graph, const weir_allocator *allocator, atomic_long *total) {
    weir_callback_options options = {
        .pool = weir_pool_new(2, 1, &(weir_pool_options){.allocator = allocator})};
    if (!options.pool) weir_graph_fail(graph, weir_last_error()->status);
    weir_for_each(weir_map(numbers(graph, WEIR_DONE), &weir_bytes_type, fill, NULL, &options),
                  add_byte, total, NULL);
    weir_pool_free(options.pool);
}

/* An actor that starts a child graph, and waits for its last item through a promise. */
typedef struct parent {
    weir_promise *promise;
    weir_future *future;
    weir_port *timer, *answer;
    atomic_long *total;
} parent;

static weir_status take_answer(weir_actor *self, void *state) {
    parent *p = state;
    tracked item;
    weir_status status = weir_future_get(p->future, &item, 0);
    if (status != WEIR_OK) return status;
    *p->total += tracked_take(item);
    return WEIR_DONE;
}

static weir_status start_child(weir_actor *self, void *state) {
    parent *p = state;
    weir_graph *child =
        weir_graph_new(&(weir_graph_options){.name = "child", .parent = weir_actor_graph(self)});
    weir_into_promise(weir_map(numbers(child, WEIR_DONE), &tracked_type, copy, NULL,
                               &(weir_callback_options){.blocking = true}),
                      weir_promise_retain(p->promise), NULL);
    weir_status status = weir_graph_start(child);
    weir_graph_release(child);
    weir_port_switch(p->timer, false);
    weir_port_switch(p->answer, true);
    weir_actor_become(self, take_answer);
    return status;
}

static weir_status finish_parent(weir_actor *self, void *state, weir_status outcome) {
    parent *p = state;
    weir_promise_free(p->promise);
    weir_future_free(p->future);
    return WEIR_OK;
}

static void family(weir_graph *graph, const weir_allocator *allocator, atomic_long *total) {
    parent *p = weir_graph_alloc(graph, sizeof *p);
    if (!p) return;
    p->total = total;
    weir_promise_options options = {.allocator = allocator};
    weir_status status = weir_promise_new(&p->promise, &p->future, &tracked_type, &options);
    if (status != WEIR_OK) weir_graph_fail(graph, status);
    weir_actor *actor = weir_actor_new_with(
        graph, &(weir_actor_options){.turn = start_child, .state = p, .finish = finish_parent});
    weir_timer_after(p->timer = weir_timer_new(actor), 0);
    p->answer = weir_future_port_new(actor, actor ? p->future : NULL);
    weir_port_set_name(p->answer, "answer");
    weir_port_switch(p->answer, false);
}

static weir_status swallow(void *context, const weir_error *error, void *result) {
    return error->status == WEIR_EFAIL ? WEIR_SKIP : weir_fail_with(error);
}

/* Recording errors takes memory too. */
static void failures(weir_graph *graph, const weir_allocator *allocator, atomic_long *total) {
    weir_out *streams[4];
    for (size_t i = 0; i < COUNT_OF(streams); i++)
        streams[i] = weir_recover(numbers(graph, WEIR_EFAIL), swallow, NULL, NULL);
    weir_for_each(weir_concat(graph, streams, COUNT_OF(streams), NULL), add_up, total, NULL);
}

const program programs[PROGRAMS] = {
    {"operators", operators, 3 * SUM, false}, {"queues", queues, 2 * SUM, false},
    {"buffers", buffers, SUM, false},         {"family", family, COUNT - 1, false},
    {"failures", failures, 4 * SUM, true},
};
