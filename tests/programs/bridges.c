/* The stages whose items leave the links: for queues, threads, children, pools, promises and
 * publishers. */
#include "program.h"

static void open_queue(stage *s, size_t capacity) {
    assert_ok(weir_queue_new(&s->sender, &s->receiver, ITEM, capacity, NULL));
}

static weir_out *received(stage *s) { return weir_from_queue(GRAPH, s->receiver, NULL); }

/* ---- Queues within the graph ---- */

BUILD(queue) {
    open_queue(s, s->capacity);
    weir_link_sender(*in, s->sender);
    return received(s);
}

BUILD(queue_of_senders) {
    open_queue(s, s->capacity);
    for (size_t i = 0; i < s->inputs; i++) weir_link_sender(in[i], weir_sender_retain(s->sender));
    weir_sender_close(s->sender);
    return received(s);
}

BUILD(queue_of_receivers) {
    open_queue(s, s->capacity);
    weir_link_sender(*in, s->sender);
    for (size_t i = 0; i < MOST_PORTS; i++)
        s->branches[i] = weir_from_queue(GRAPH, weir_receiver_retain(s->receiver), NULL);
    weir_receiver_close(s->receiver);
    return weir_merge(GRAPH, s->branches, MOST_PORTS, &s->options);
}

static weir_status turn_over(void *context, void *item, void *result) {
    tick(((stage *)context)->program);
    *(tracked *)result = tracked_make(~tracked_take(*(tracked *)item));
    return WEIR_OK;
}

static uint64_t is_upside_down(void *context, const void *item) { return value_of(item) < 0; }

/* Each item goes round twice. Only a stop ends such a cycle, so other programs get a plain queue.
 */
BUILD(work_list) {
    if (s->program->upset != STOP) return queue(s, in);
    open_queue(s, MOST_ITEMS);
    weir_link_sender(*in, weir_sender_retain(s->sender));
    weir_out *turned = weir_map(received(s), ITEM, turn_over, s, NULL);
    weir_route(turned, s->branches, 2, is_upside_down, s, &s->options);
    weir_link_sender(s->branches[1], s->sender);
    return s->branches[0];
}

MODEL(work_list) {
    model_same(t);
    if (t->stage->program->upset == STOP && t->out->ending > 0) t->out->ending = WEIR_STOPPED;
}

static weir_status send_item(void *context, void *item) {
    stage *s = context;
    tick(s->program);
    weir_status status = weir_send(s->sender, (tracked *)item, s->blocking ? WEIR_NEVER : 0);
    if (status != WEIR_ECLOSED) return status;
    tracked_take(*(tracked *)item);
    return WEIR_DONE;
}

static weir_status close_sender(void *context, weir_status outcome) {
    weir_sender_fail(((stage *)context)->sender, outcome);
    return outcome;
}

BUILD(sent_by_turns) {
    open_queue(s, s->blocking ? s->capacity : MOST_ITEMS);
    weir_for_each(*in, send_item, s,
                  &(weir_callback_options){.blocking = s->blocking, .finish = close_sender});
    return received(s);
}

/* ---- Threads, for which the simulation has a queue that holds everything ---- */

/* Whether the sender stays open, so that only the upset can end the stream. */
static bool stays_open(const stage *s) { return s->variant && s->program->upset; }

static void *send_all(void *context) {
    stage *s = context;
    for (; s->made < s->count; s->made++) {
        tracked item = tracked_make(s->first + (int)s->made);
        if (weir_send(s->sender, &item, WEIR_NEVER) == WEIR_OK) continue;
        tracked_take(item);
        break;
    }
    if (!stays_open(s)) weir_sender_close(s->sender);
    return NULL;
}

BUILD(from_thread) {
    open_queue(s, s->program->threaded ? s->capacity : MOST_ITEMS);
    if (s->program->threaded)
        assert_int_equal(pthread_create(&s->thread, NULL, send_all, s), 0);
    else
        send_all(s);
    return received(s);
}

static void join_sender(stage *s) {
    if (s->program->threaded) pthread_join(s->thread, NULL);
    if (stays_open(s)) weir_sender_close(s->sender);
}

static void *receive_all(void *context) {
    stage *s = context;
    tracked item;
    while ((s->seen.ending = weir_receive(s->receiver, &item, WEIR_NEVER)) == WEIR_OK)
        append(&s->seen, tracked_take(item));
    weir_receiver_close(s->receiver);
    return NULL;
}

BUILD(to_thread) {
    open_queue(s, s->program->threaded ? s->capacity : MOST_ITEMS);
    if (s->program->threaded) assert_int_equal(pthread_create(&s->thread, NULL, receive_all, s), 0);
    weir_link_sender(*in, s->sender);
    return NULL;
}

static void join_receiver(stage *s) {
    if (s->program->threaded)
        pthread_join(s->thread, NULL);
    else
        receive_all(s);
}

/* ---- Children ---- */

static weir_status start_child(weir_actor *self, void *child) {
    weir_status status = weir_graph_start(child);
    return status < 0 ? status : WEIR_DONE;
}

static weir_status release_child(weir_actor *self, void *child, weir_status outcome) {
    weir_graph_release(child);
    return WEIR_OK;
}

/* Makes a child, and an actor that starts it even after a stop. */
static weir_graph *child_new(stage *s, bool stops_with_parent) {
    weir_graph *child = weir_graph_new(
        &(weir_graph_options){.parent = GRAPH, .stops_with_parent = stops_with_parent});
    weir_actor *actor = weir_actor_new_with(
        GRAPH, &(weir_actor_options){.turn = start_child, .state = child, .finish = release_child});
    weir_port_switch(weir_stop_port_new(actor), false);
    return child;
}

BUILD(from_child) {
    open_queue(s, s->capacity);
    weir_link_sender(weir_generate(child_new(s, s->variant), ITEM, count_up, s, NULL), s->sender);
    return received(s);
}

BUILD(through_child) {
    open_queue(s, s->capacity);
    weir_link_sender(*in, s->sender);
    weir_out *items = weir_from_queue(child_new(s, s->variant), s->receiver, NULL);
    open_queue(s, s->capacity);
    weir_link_sender(weir_map(items, ITEM, add_one, s, NULL), s->sender);
    return received(s);
}

static void take_note(weir_graph *child, weir_status result, void *context) {}

static weir_status start_job(void *context, void *item) {
    stage *s = context;
    weir_graph *child = weir_graph_new(
        &(weir_graph_options){.parent = GRAPH, .fails_alone = true, .done = take_note});
    tracked *job = weir_graph_alloc(child, sizeof *job);
    *job = *(tracked *)item;
    weir_out *result = weir_map(weir_array(child, ITEM, job, 1, NULL), ITEM, add_one, s, NULL);
    weir_link_sender(result, weir_sender_retain(s->sender));
    weir_status status = weir_graph_start(child);
    weir_graph_release(child);
    return status < 0 ? WEIR_DONE : WEIR_OK; /* the item has gone, so this must not fail */
}

BUILD(child_for_each) {
    open_queue(s, s->capacity);
    weir_for_each(*in, start_job, s, &(weir_callback_options){.finish = close_sender});
    return received(s);
}

/* A child that ends or fails costs only its own item. */
MODEL(child_for_each) {
    for (size_t i = 0; i < t->in[0]->count; i++, t->cut = false)
        if (passes(t, t->in[0]->items[i])) append(t->out, t->in[0]->items[i] + 1);
    t->out->ending = t->in[0]->ending;
}

/* ---- Semaphores, pools, promises and publishers ---- */

BUILD(permit) {
    relay *r = relay_new(s, *in);
    r->semaphore = s->program->permits;
    r->permit = weir_permit_new(r->actor, r->semaphore, 1);
    return r->out;
}

/* An error waits only so long behind a permit. */
MODEL(permit) {
    model_same(t);
    t->escapes = t->stage->program->threaded;
}

static weir_status fill_buffer(void *context, void *item, void *result) {
    tracked sum;
    weir_status status = add_one(context, item, &sum);
    if (status == WEIR_OK) *(int *)(void *)((weir_bytes *)result)->data = tracked_take(sum);
    return status;
}

static weir_status empty_buffer(void *context, void *item, void *result) {
    *(tracked *)result = tracked_make(*(int *)(void *)((weir_bytes *)item)->data);
    weir_bytes_release(item);
    return WEIR_OK;
}

static size_t buffers_of(const stage *s) { return 1 + s->count % 3; }

static const weir_callback_options *with_pool(stage *s) {
    s->callback.pool = s->pool = weir_pool_new(buffers_of(s), sizeof(int), NULL);
    return &s->callback;
}

static weir_out *emptied(stage *s, weir_out *buffers) {
    return weir_map(buffers, ITEM, empty_buffer, s, NULL);
}

BUILD(pooled_map) {
    return emptied(s, weir_map(*in, &weir_bytes_type, fill_buffer, s, with_pool(s)));
}

BUILD(pooled_map_parallel) {
    return emptied(s, weir_map_parallel(*in, &weir_bytes_type, fill_buffer, s, with_pool(s)));
}

/* A buffer is a permit. */
MODEL(pooled) {
    model_map(t);
    t->escapes = t->stage->program->threaded;
}

static void close_pool(stage *s) {
    assert_int_equal(weir_pool_available(s->pool), buffers_of(s));
    weir_pool_free(s->pool);
}

static weir_status copy_argument(void *context, void *const *arguments, void *result) {
    *(tracked *)result = tracked_make(value_of(arguments[0]));
    return WEIR_OK;
}

static weir_status put_value(weir_actor *self, void *state) {
    stage *s = state;
    tracked item;
    weir_status status = weir_future_get(s->future, &item, 0);
    if (status >= 0) weir_put(s->branches[0], &item);
    return status == WEIR_OK ? WEIR_DONE : status;
}

BUILD(through_promise) {
    weir_promise *promise;
    weir_future *total;
    assert_ok(weir_promise_new(&promise, &total, ITEM, NULL));
    weir_into_promise(total_of(s, *in, NULL), promise, &s->options);
    s->future = weir_once(GRAPH, &total, 1, ITEM, copy_argument, s,
                          &(weir_once_options){.blocking = s->blocking});
    weir_future_free(total);
    weir_actor *actor = weir_actor_new(GRAPH, "future", put_value, s);
    weir_future_port_new(actor, s->future);
    return s->branches[0] = weir_out_new(actor, ITEM);
}

BUILD(publisher) {
    weir_publisher publisher = weir_publish(
        *in, &(weir_publish_options){.capacity = s->capacity, .blocking = s->blocking});
    weir_out *stream =
        weir_subscribe(GRAPH, publisher, ITEM, &(weir_subscribe_options){.capacity = s->capacity});
    weir_publisher_release(publisher);
    return stream;
}

KINDS({"queue", 1, 1, queue, model_same, QUEUES, NULL},
      {"queue of senders", SEVERAL, 1, queue_of_senders, model_merge, QUEUES | SHUFFLES | HASTY,
       NULL},
      {"queue of receivers", 1, 1, queue_of_receivers, model_same, QUEUES | SHUFFLES | HASTY, NULL},
      {"work list", 1, 1, work_list, model_work_list, QUEUES | SHUFFLES | HASTY, NULL},
      {"sent by turns", 1, 1, sent_by_turns, model_same, QUEUES | ESCAPES, NULL},
      {"from thread", 0, 1, from_thread, model_source, 0, join_sender},
      {"to thread", 1, 0, to_thread, model_same, 0, join_receiver},
      {"from child", 0, 1, from_child, model_source, DECIDES | ESCAPES, NULL},
      {"through child", 1, 1, through_child, model_map, DECIDES | QUEUES | ESCAPES | HASTY, NULL},
      {"child for each", 1, 1, child_for_each, model_child_for_each,
       DECIDES | QUEUES | SHUFFLES | ESCAPES | HASTY, NULL},
      {"permit", 1, 1, permit, model_permit, 0, NULL},
      {"pooled map", 1, 1, pooled_map, model_pooled, CALLS, close_pool},
      {"pooled map_parallel", 1, 1, pooled_map_parallel, model_pooled, CALLS | LANES, close_pool},
      {"through promise", 1, 1, through_promise, model_fold, WHOLE | ESCAPES, NULL},
      {"publisher", 1, 1, publisher, model_same, ESCAPES | HASTY, NULL})
