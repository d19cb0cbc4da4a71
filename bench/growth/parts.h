/* What the shapes are made of, and how they are run. Lack of memory ends the program. */
#ifndef WEIR_BENCH_PARTS_H
#define WEIR_BENCH_PARTS_H

#include "shapes.h"

#define NUMBER WEIR_TYPE(uint64_t)

typedef struct queue {
    weir_sender *sender;
    weir_receiver *receiver;
} queue;

/* An actor that counts the items of its input. */
typedef struct sink {
    weir_actor *actor;
    weir_in *in;
    size_t count;
} sink;

void *zeroed(weir_graph *graph, size_t size);
queue queue_of(const weir_type *type, size_t capacity);
void close_queue(queue q);
/* For weir_graph_defer(). */
void close_sender(void *sender);
weir_graph *child_of(weir_graph *parent, weir_graph_options options);
void start_and_release(weir_graph *child);

/* One item, and then WEIR_EFAIL. */
weir_out *failing_source(weir_graph *graph);
/* No item and no ending, for an hour or until a stop. */
weir_out *silent_source(weir_graph *graph);
/* Leaves the sink's input to be linked. */
void add_sink(weir_graph *graph, sink *s);
sink *sink_of(weir_out *stream);
sink *sink_of_queue(weir_graph *graph, weir_receiver *receiver);

weir_status expect_result(weir_graph *graph, weir_status result, weir_status expected);
weir_status expect_count(size_t count, size_t expected);
/* Runs the graph to WEIR_OK, after which `*count` must be `expected`. */
weir_status run_to_count(weir_graph *graph, const size_t *count, size_t expected);
/* Starts the graph, and gives its `n` parts time to come to rest. */
weir_status start_and_settle(weir_graph *graph, size_t n);
/* Does that, stops it, and waits for WEIR_STOPPED. */
weir_status run_to_a_stop(weir_graph *graph, size_t n);

#endif
