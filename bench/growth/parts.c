/* What the shapes are made of, and how they are run. */
#include "parts.h"

#include <stdio.h>
#include <stdlib.h>

const shape *const all_shapes[] = {queue_shapes, group_shapes, graph_shapes, NULL};

static void need(bool made) {
    if (made) return;
    fprintf(stderr, "growth: %s\n", weir_last_error()->message);
    exit(1);
}

void *zeroed(weir_graph *graph, size_t size) {
    void *memory = weir_graph_alloc(graph, size);
    need(memory || weir_graph_start(graph) == WEIR_OK);
    return memory;
}

queue queue_of(const weir_type *type, size_t capacity) {
    queue q;
    need(weir_queue_new(&q.sender, &q.receiver, type, capacity, NULL) == WEIR_OK);
    return q;
}

void close_queue(queue q) {
    weir_sender_close(q.sender);
    weir_receiver_close(q.receiver);
}

void close_sender(void *sender) { weir_sender_close(sender); }

weir_graph *child_of(weir_graph *parent, weir_graph_options options) {
    options.parent = parent;
    return weir_graph_new(&options);
}

void start_and_release(weir_graph *child) {
    need(weir_graph_start(child) == WEIR_OK);
    weir_graph_release(child);
}

static weir_status put_and_fail(weir_actor *self, void *out) {
    (void)self;
    weir_put(*(weir_out **)out, &(uint64_t){0});
    return weir_fail(WEIR_EFAIL, "the source broke");
}

weir_out *failing_source(weir_graph *graph) {
    weir_out **out = zeroed(graph, sizeof(weir_out *));
    *out = weir_out_new(weir_actor_new(graph, "source", put_and_fail, out), NUMBER);
    weir_out_set_capacity(*out, 2);
    return *out;
}

weir_out *silent_source(weir_graph *graph) {
    weir_out *out = failing_source(graph);
    weir_timer_after(weir_timer_new(weir_port_actor(out)), 3600 * WEIR_SECOND);
    return out;
}

static weir_status count_one(weir_actor *self, void *state) {
    (void)self;
    sink *s = state;
    uint64_t item;
    if (!weir_take(s->in, &item)) return WEIR_DONE;
    s->count++;
    return WEIR_OK;
}

void add_sink(weir_graph *graph, sink *s) {
    s->actor = weir_actor_new(graph, "sink", count_one, s);
    s->in = weir_in_new(s->actor, NUMBER);
}

sink *sink_of(weir_out *stream) {
    weir_graph *graph = weir_actor_graph(weir_port_actor(stream));
    sink *s = zeroed(graph, sizeof *s);
    add_sink(graph, s);
    weir_link(stream, s->in, 2);
    return s;
}

sink *sink_of_queue(weir_graph *graph, weir_receiver *receiver) {
    sink *s = zeroed(graph, sizeof *s);
    add_sink(graph, s);
    weir_link_receiver(receiver, s->in);
    return s;
}

weir_status expect_result(weir_graph *graph, weir_status result, weir_status expected) {
    if (result == expected) return WEIR_OK;
    return weir_fail(WEIR_EFAIL, "expected \"%s\", but got: %s", weir_status_text(expected),
                     weir_graph_message(graph));
}

weir_status expect_count(size_t count, size_t expected) {
    if (count == expected) return WEIR_OK;
    return weir_fail(WEIR_EFAIL, "expected a count of %zu, but got %zu", expected, count);
}

weir_status run_to_count(weir_graph *graph, const size_t *count, size_t expected) {
    weir_status status = expect_result(graph, weir_graph_run(graph), WEIR_OK);
    return status == WEIR_OK ? expect_count(*count, expected) : status;
}

weir_status start_and_settle(weir_graph *graph, size_t n) {
    weir_status status = weir_graph_start(graph);
    if (status != WEIR_OK) return status;
    weir_time now = weir_runtime_now(weir_graph_runtime(graph));
    return expect_result(graph, weir_graph_wait(graph, now + (weir_time)n * 4 * WEIR_US),
                         WEIR_ETIMEOUT);
}

weir_status run_to_a_stop(weir_graph *graph, size_t n) {
    weir_status status = start_and_settle(graph, n);
    if (status != WEIR_OK) return status;
    weir_graph_stop(graph);
    return expect_result(graph, weir_graph_wait(graph, WEIR_NEVER), WEIR_STOPPED);
}
