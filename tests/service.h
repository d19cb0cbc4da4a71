/* A service that doubles numbers, and its clients, for the tests of request and reply. */
#ifndef WEIR_TESTS_SERVICE_H
#define WEIR_TESTS_SERVICE_H

#include "support.h"

#include <pthread.h>

/* Asks for twice a number, which it owns. */
typedef struct question {
    weir_request request;
    tracked number;
} question;

static inline void drop_question(void *item) {
    question *q = item;
    weir_request_drop(&q->request);
    tracked_type.drop(&q->number);
}

static const weir_type question_type = {
    "question", sizeof(question), _Alignof(question), drop_question, NULL, NULL};

typedef struct service {
    weir_sender *sender;
    weir_receiver *receiver;
    weir_caller *caller;
} service;

static inline weir_caller *caller_of(weir_sender *sender) {
    weir_caller_options options = {.name = "twice", .allocator = &test_memory.allocator};
    weir_caller *caller = weir_caller_new(sender, &tracked_type, &options);
    assert_non_null(caller);
    return caller;
}

static inline service service_of(size_t capacity) {
    service s;
    weir_queue_options options = {.allocator = &test_memory.allocator};
    assert_ok(weir_queue_new(&s.sender, &s.receiver, &question_type, capacity, &options));
    s.caller = caller_of(s.sender);
    return s;
}

static inline void service_free(service s) {
    weir_caller_free(s.caller);
    weir_sender_close(s.sender);
    weir_receiver_close(s.receiver);
}

static inline weir_status answer(question *q) {
    tracked twice = tracked_make(2 * tracked_take(q->number));
    return weir_reply(&q->request, &twice);
}

static inline question receive(service s) {
    question q;
    assert_ok(weir_receive(s.receiver, &q, WEIR_NEVER));
    return q;
}

/* The reply, or the status if there is none. */
static inline int call(weir_caller *caller, int number, weir_time deadline) {
    question q = {.number = tracked_make(number)};
    tracked reply;
    weir_status status = weir_call(caller, &q, &reply, deadline);
    return status == WEIR_OK ? tracked_take(reply) : status;
}

static inline weir_status serve(weir_actor *self, void *in) {
    (void)self;
    question q;
    if (!weir_take(*(weir_in **)in, &q)) return WEIR_DONE;
    if (weir_request_wanted(&q.request)) {
        answer(&q);
    } else {
        drop_question(&q);
    }
    return WEIR_OK;
}

static inline void add_server(weir_graph *graph, service *s) {
    weir_in **in = weir_graph_alloc(graph, sizeof(weir_in *));
    *in = weir_in_new(weir_actor_new(graph, "serve", serve, in), &question_type);
    weir_link_receiver(s->receiver, *in);
    s->receiver = NULL;
}

/* A thread or an actor that asks about 1 to `count`. */
typedef struct client {
    pthread_t thread;
    weir_caller *caller;
    weir_port *port;
    weir_time timeout;
    uint64_t random; /* if not 0, each timeout is a random part of the whole */
    int count, asked, answered, expired, last;
    weir_time ended;
    weir_port *timer; /* if there is one, the actor waits for it at the end */
} client;

static inline weir_time next_deadline(client *c) {
    if (!c->random) return weir_after(c->timeout);
    return weir_after((weir_time)(test_random(&c->random) % (uint64_t)c->timeout));
}

static inline void record(client *c, int result) {
    c->last = result;
    c->answered += result == 2 * c->asked;
    c->expired += result == WEIR_EEXPIRED;
    c->ended = weir_now();
}

static inline void *ask_thread(void *state) {
    client *c = state;
    while (c->asked < c->count) record(c, call(c->caller, ++c->asked, next_deadline(c)));
    return NULL;
}

static inline weir_status ask_turn(weir_actor *self, void *state) {
    (void)self;
    client *c = state;
    tracked reply;
    weir_status status = weir_call_end(c->port, &reply);
    if (status != WEIR_EAGAIN) record(c, status == WEIR_OK ? tracked_take(reply) : status);
    if (c->asked == c->count) {
        weir_port_switch(c->timer, true);
        return c->timer ? WEIR_OK : WEIR_DONE;
    }
    question q = {.number = tracked_make(++c->asked)};
    return weir_call_begin(c->port, &q, next_deadline(c));
}

static inline void add_client(weir_graph *graph, service s, client *c) {
    c->port =
        weir_call_port_new(weir_actor_new(graph, "ask", ask_turn, c), s.sender, &tracked_type);
}

static inline void start_client(weir_caller *caller, client *c) {
    c->caller = caller;
    assert_int_equal(pthread_create(&c->thread, NULL, ask_thread, c), 0);
}

static inline void step(weir_graph *graph, weir_time time) {
    assert_true(weir_runtime_step(weir_graph_runtime(graph), time) >= 0);
}

#endif
