/* Shapes of many children, of deep nesting, and of large graphs that are stopped or explained. */
#include "parts.h"

#include <errno.h>

/* ---- Families ---- */

typedef struct family {
    size_t left; /* children to start */
    bool nested; /* each starts the next */
    void (*fill)(struct family *family, weir_graph *child);
    weir_graph_options options;
    weir_sender *sender;
    weir_promise *grown; /* once all have started */
} family;

static weir_status start_child(weir_actor *self, void *state) {
    family *f = state;
    weir_graph *child = child_of(weir_actor_graph(self), f->options);
    bool last = !--f->left, goes_on = !last && !f->nested;
    weir_promise *grown = last ? f->grown : NULL;
    f->fill(f, child);
    if (!last && f->nested) weir_actor_new(child, "parent", start_child, f);
    start_and_release(child);
    if (grown) weir_promise_fulfil_sized(grown, NULL, 0);
    return goes_on ? WEIR_OK : WEIR_DONE;
}

static weir_status end_graph(weir_actor *self, void *end) {
    (*(void (**)(weir_graph *))end)(weir_actor_graph(self));
    return WEIR_DONE;
}

/* Runs the family, with a call of `end`, unless that is NULL, once all of it has started. */
static weir_status run_family(weir_graph *graph, family f, void (*end)(weir_graph *),
                              weir_status expected) {
    weir_future *grown = NULL;
    if (end && weir_promise_new(&f.grown, &grown, NULL, NULL) != WEIR_OK) return WEIR_ENOMEM;
    if (end) weir_future_port_new(weir_actor_new(graph, "end", end_graph, &end), grown);
    weir_future_free(grown);
    /* This makes the parent itself end as stopped. */
    if (expected == WEIR_STOPPED) sink_of(silent_source(graph));
    weir_actor_new(graph, "parent", start_child, &f);
    weir_status status = expect_result(graph, weir_graph_run(graph), expected);
    return status == WEIR_OK ? expect_count(f.left, 0) : status;
}

static void work_briefly(family *f, weir_graph *child) {
    (void)f;
    sink_of(weir_range(child, 0, 1, NULL));
}

static void wait_for_ever(family *f, weir_graph *child) {
    (void)f;
    sink_of(silent_source(child));
}

static void fail_if_last(family *f, weir_graph *child) {
    sink_of(f->left ? silent_source(child) : failing_source(child));
}

static void send_and_wait(family *f, weir_graph *child) {
    weir_link_sender(weir_range(child, 0, 1, NULL), weir_sender_retain(f->sender));
    weir_link_sender(silent_source(child), weir_sender_retain(f->sender));
}

static void wait_for_a_queue(family *f, weir_graph *child) {
    (void)f;
    queue q = queue_of(NUMBER, 1);
    sink_of_queue(child, q.receiver);
    weir_graph_defer(child, close_sender, q.sender);
}

static weir_status stop_family(weir_graph *graph, family f) {
    f.options.stops_with_parent = true;
    return run_family(graph, f, weir_graph_stop, WEIR_STOPPED);
}

static weir_status stop_senders(weir_graph *graph, size_t n, bool nested) {
    queue q = queue_of(NUMBER, 16);
    sink_of_queue(graph, q.receiver);
    weir_status status = stop_family(
        graph, (family){.left = n, .nested = nested, .fill = send_and_wait, .sender = q.sender});
    weir_sender_close(q.sender);
    return status;
}

static weir_status children(weir_graph *graph, size_t n) {
    return run_family(graph, (family){.left = n, .fill = work_briefly}, NULL, WEIR_OK);
}

static weir_status stopped_children(weir_graph *graph, size_t n) {
    return stop_family(graph, (family){.left = n, .fill = wait_for_ever});
}

static weir_status stopped_children_that_send(weir_graph *graph, size_t n) {
    return stop_senders(graph, n, false);
}

static weir_status stopped_children_that_receive(weir_graph *graph, size_t n) {
    return stop_family(graph, (family){.left = n, .fill = wait_for_a_queue});
}

static weir_status one_child_fails(weir_graph *graph, size_t n) {
    return run_family(graph, (family){.left = n, .fill = fail_if_last}, NULL, WEIR_EFAIL);
}

static weir_status nested(weir_graph *graph, size_t n) {
    family f = {.left = n, .nested = true, .fill = work_briefly};
    return run_family(graph, f, NULL, WEIR_OK);
}

static weir_status nested_and_cancelled(weir_graph *graph, size_t n) {
    family f = {.left = n, .nested = true, .fill = wait_for_ever};
    return run_family(graph, f, weir_graph_cancel, WEIR_CANCELLED);
}

static weir_status nested_and_failing(weir_graph *graph, size_t n) {
    family f = {.left = n, .nested = true, .fill = fail_if_last};
    return run_family(graph, f, NULL, WEIR_EFAIL);
}

static weir_status nested_senders(weir_graph *graph, size_t n) {
    return stop_senders(graph, n, true);
}

static weir_status nested_receivers(weir_graph *graph, size_t n) {
    return stop_family(graph, (family){.left = n, .nested = true, .fill = wait_for_a_queue});
}

static void count_end(weir_graph *graph, weir_status result, void *count) {
    (void)graph;
    *(size_t *)count += result == WEIR_CANCELLED;
}

static weir_status nested_and_never_started(weir_graph *graph, size_t n) {
    size_t ended = 0;
    weir_graph_retain(graph);
    for (size_t i = 0; i < n; i++) {
        weir_graph *parent = graph;
        graph = child_of(parent, (weir_graph_options){.done = count_end, .context = &ended});
        weir_graph_release(parent);
    }
    weir_graph_free(graph);
    return expect_count(ended, n);
}

/* ---- One large graph ---- */

static weir_status take_one(weir_actor *self, void *state) {
    (void)self;
    sink *s = state;
    uint64_t item;
    return weir_take(s->in, &item) ? WEIR_OK : WEIR_DONE;
}

static weir_status stopped_cycles(weir_graph *graph, size_t n) {
    sink *loops = zeroed(graph, n * sizeof *loops);
    for (sink *s = loops; s < loops + n; s++) {
        s->actor = weir_actor_new(graph, "loop", take_one, s);
        s->in = weir_in_from(s->actor, weir_out_new(s->actor, NUMBER), 1);
    }
    sink_of(silent_source(graph)); /* or else it would be a deadlock */
    return run_to_a_stop(graph, n);
}

static weir_status print_and_cancel(weir_graph *graph, size_t n,
                                    weir_status (*print)(weir_graph *, FILE *)) {
    FILE *nowhere = fopen("/dev/null", "we");
    if (!nowhere) return weir_fail_errno(errno, "open /dev/null");
    weir_status status = start_and_settle(graph, n);
    if (status == WEIR_OK) status = print(graph, nowhere);
    fclose(nowhere);
    weir_graph_cancel(graph);
    return status;
}

static weir_status explained_chain(weir_graph *graph, size_t n) {
    weir_out *stream = silent_source(graph);
    for (size_t i = 0; i < n; i++)
        stream = weir_skip_first(stream, 1, &(weir_operator_options){.capacity = 1});
    sink_of(stream);
    return print_and_cancel(graph, n, weir_explain);
}

static weir_status print_queue(weir_graph *graph, size_t n,
                               weir_status (*print)(weir_graph *, FILE *)) {
    queue q = queue_of(NUMBER, 1);
    for (size_t i = 0; i < n; i++) {
        weir_link_sender(silent_source(graph), weir_sender_retain(q.sender));
        sink_of_queue(graph, weir_receiver_retain(q.receiver));
    }
    close_queue(q);
    return print_and_cancel(graph, n, print);
}

static weir_status explained_queue(weir_graph *graph, size_t n) {
    return print_queue(graph, n, weir_explain);
}

static weir_status metrics_of_a_queue(weir_graph *graph, size_t n) {
    return print_queue(graph, n, weir_print_metrics);
}

const shape graph_shapes[] = {
    {"children", children},
    {"children ended by a stop", stopped_children},
    {"children that send, and a stop", stopped_children_that_send},
    {"children that receive, and a stop", stopped_children_that_receive},
    {"one of many children fails", one_child_fails},
    {"nested graphs", nested},
    {"nested graphs, and a cancel", nested_and_cancelled},
    {"nested graphs whose last fails", nested_and_failing},
    {"nested graphs that send, and a stop", nested_senders},
    {"nested graphs that receive, and a stop", nested_receivers},
    {"nested graphs that never start", nested_and_never_started},
    {"idle cycles ended by a stop", stopped_cycles},
    {"a chain explained", explained_chain},
    {"the users of a queue explained", explained_queue},
    {"the users of a queue in metrics", metrics_of_a_queue},
    {NULL, NULL},
};
