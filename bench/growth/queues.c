/* Shapes of many waiters on one queue, semaphore or promise, and of many queues. */
#include "parts.h"

enum { ROOM = 16, EACH = 4 };

static void add_senders(weir_graph *graph, queue q, size_t n, uint64_t items) {
    while (n--) weir_link_sender(weir_range(graph, 0, items, NULL), weir_sender_retain(q.sender));
}

static sink *add_receivers(weir_graph *graph, queue q, size_t n) {
    sink *sinks = zeroed(graph, n * sizeof *sinks);
    for (sink *s = sinks; s < sinks + n; s++) {
        add_sink(graph, s);
        weir_link_receiver(weir_receiver_retain(q.receiver), s->in);
    }
    return sinks;
}

static weir_status run_to_total(weir_graph *graph, const sink *sinks, size_t n, size_t expected) {
    weir_status status = expect_result(graph, weir_graph_run(graph), WEIR_OK);
    size_t total = 0;
    while (n--) total += sinks[n].count;
    return status == WEIR_OK ? expect_count(total, expected) : status;
}

static weir_status senders(weir_graph *graph, size_t n) {
    queue q = queue_of(NUMBER, ROOM);
    add_senders(graph, q, n, 2 * ROOM);
    weir_sender_close(q.sender);
    return run_to_count(graph, &sink_of_queue(graph, q.receiver)->count, n * 2 * ROOM);
}

static weir_status receive_all(weir_graph *graph, size_t n, bool with_timers) {
    queue q = queue_of(NUMBER, ROOM);
    const sink *sinks = add_receivers(graph, q, n);
    for (const sink *s = sinks; with_timers && s < sinks + n; s++) {
        weir_port *group = weir_group_new(s->actor, WEIR_FAIR), *timer = weir_timer_new(s->actor);
        weir_timer_after(timer, 3600 * WEIR_SECOND);
        weir_group_add(group, s->in);
        weir_group_add(group, timer);
    }
    add_senders(graph, q, 1, n * EACH);
    close_queue(q);
    return run_to_total(graph, sinks, n, n * EACH);
}

static weir_status receivers(weir_graph *graph, size_t n) { return receive_all(graph, n, false); }

static weir_status timed_receivers(weir_graph *graph, size_t n) {
    return receive_all(graph, n, true);
}

static weir_status senders_fail(weir_graph *graph, size_t n, size_t room, size_t failing) {
    queue q = queue_of(NUMBER, room);
    add_receivers(graph, q, n);
    add_senders(graph, q, failing < n ? n : 0, UINT64_MAX);
    while (failing--) weir_link_sender(failing_source(graph), weir_sender_retain(q.sender));
    close_queue(q);
    return expect_result(graph, weir_graph_run(graph), WEIR_EFAIL);
}

static weir_status one_sender_fails(weir_graph *graph, size_t n) {
    return senders_fail(graph, n, ROOM, 1);
}

static weir_status all_senders_fail(weir_graph *graph, size_t n) {
    return senders_fail(graph, n, n, n);
}

static weir_status stopped_receivers(weir_graph *graph, size_t n) {
    queue q = queue_of(NUMBER, ROOM);
    add_receivers(graph, q, n);
    weir_receiver_close(q.receiver);
    weir_status status = run_to_a_stop(graph, n);
    weir_sender_close(q.sender);
    return status;
}

static weir_status deadlocked_senders(weir_graph *graph, size_t n) {
    queue q = queue_of(NUMBER, ROOM);
    add_senders(graph, q, n, UINT64_MAX);
    weir_sender_close(q.sender);
    weir_timer_new(sink_of_queue(graph, q.receiver)->actor); /* which is never set */
    return expect_result(graph, weir_graph_run(graph), WEIR_EDEADLOCK);
}

/* ---- Calls ---- */

static weir_status answer(void *context, void *request) {
    (void)context;
    weir_reply_sized(request, NULL, 0);
    return WEIR_OK;
}

static weir_status call_again(weir_actor *self, void *state) {
    (void)self;
    weir_port *port = *(weir_port **)state;
    weir_call_end_sized(port, NULL, 0);
    return weir_call_begin(port, &(weir_request){0}, WEIR_NEVER);
}

static weir_status stopped_callers(weir_graph *graph, size_t n) {
    queue q = queue_of(WEIR_REQUEST_TYPE(weir_request), ROOM);
    weir_out *requests = weir_from_queue(graph, q.receiver, NULL);
    /* The service is slow enough for nearly all the callers to be waiting for room. */
    weir_for_each(weir_throttle(requests, 1, 10 * WEIR_US, NULL), answer, NULL, NULL);
    weir_port **ports = zeroed(graph, n * sizeof(weir_port *));
    for (weir_port **port = ports; port < ports + n; port++)
        *port = weir_call_port_new(weir_actor_new(graph, "call", call_again, port), q.sender, NULL);
    weir_status status = run_to_a_stop(graph, n);
    weir_sender_close(q.sender);
    return status;
}

/* ---- Many queues, whose senders stay open ---- */

static weir_receiver *open_queue(weir_graph *graph, weir_out *stream) {
    queue q = queue_of(NUMBER, 1);
    if (stream) weir_link_sender(stream, weir_sender_retain(q.sender));
    weir_graph_defer(graph, close_sender, q.sender);
    return q.receiver;
}

static weir_status stopped_queues(weir_graph *graph, size_t n) {
    for (size_t i = 0; i < n; i++) sink_of_queue(graph, open_queue(graph, NULL));
    return run_to_a_stop(graph, n);
}

static weir_status stopped_chain_of_queues(weir_graph *graph, size_t n) {
    weir_out *stream = silent_source(graph);
    for (size_t i = 0; i < n; i++) stream = weir_from_queue(graph, open_queue(graph, stream), NULL);
    sink_of(stream);
    return run_to_a_stop(graph, n);
}

/* ---- A semaphore and a promise ---- */

static weir_status end_at_once(weir_actor *self, void *state) {
    (void)self, (void)state;
    return WEIR_DONE;
}

static weir_status semaphore_waiters(weir_graph *graph, size_t n) {
    weir_semaphore *semaphore = weir_semaphore_new(0, NULL);
    for (size_t i = 0; i < n; i++)
        weir_permit_new(weir_actor_new(graph, "wait", end_at_once, NULL), semaphore, 1);
    weir_status status = start_and_settle(graph, n);
    /* The one permit is given back by each, and so passes down the whole line. */
    if (status == WEIR_OK) status = weir_semaphore_release(semaphore, 1);
    weir_semaphore_free(semaphore);
    return status == WEIR_OK ? weir_graph_wait(graph, WEIR_NEVER) : status;
}

static weir_status future_waiters(weir_graph *graph, size_t n) {
    weir_promise *promise;
    weir_future *future;
    weir_status status = weir_promise_new(&promise, &future, NULL, NULL);
    if (status != WEIR_OK) return status;
    for (size_t i = 0; i < n; i++)
        weir_future_port_new(weir_actor_new(graph, "wait", end_at_once, NULL), future);
    weir_future_free(future);
    status = start_and_settle(graph, n);
    weir_promise_fulfil_sized(promise, NULL, 0);
    return status == WEIR_OK ? weir_graph_wait(graph, WEIR_NEVER) : status;
}

const shape queue_shapes[] = {
    {"senders on one queue", senders},
    {"receivers on one queue", receivers},
    {"receivers with a timer in a group", timed_receivers},
    {"one of many senders fails", one_sender_fails},
    {"all senders fail", all_senders_fail},
    {"senders in a deadlock", deadlocked_senders},
    {"receivers ended by a stop", stopped_receivers},
    {"callers ended by a stop", stopped_callers},
    {"queues ended by a stop", stopped_queues},
    {"a chain of queues ended by a stop", stopped_chain_of_queues},
    {"waiters on one semaphore", semaphore_waiters},
    {"waiters on one promise", future_waiters},
    {NULL, NULL},
};
