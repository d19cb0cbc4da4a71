/* 1,000 actors call one service, each one call at a time and under a deadline. */
#include "stages.h"

enum { CALLERS = 1000 };

typedef struct {
    weir_request request;
    u64 argument;
} query;

typedef struct {
    weir_port *port;
    u64 made, calls, sum;
} client;

static weir_status answer(weir_actor *self, void *state) {
    (void)self;
    stage *service = state;
    query q;
    if (!weir_take(service->in, &q)) return WEIR_DONE;
    u64 reply = step(q.argument) + service->value++;
    return weir_reply(&q.request, &reply);
}

static weir_status ask(weir_actor *self, void *state) {
    (void)self;
    client *c = state;
    if (c->made) {
        u64 reply;
        weir_status status = weir_call_end(c->port, &reply);
        if (status != WEIR_OK) return status;
        c->sum += reply;
    }
    if (c->made == c->calls) return WEIR_DONE;
    query q = {.argument = c->made++};
    return weir_call_begin(c->port, &q, weir_after(WEIR_SECOND));
}

static u64 rpc(u64 n) {
    weir_sender *sender;
    weir_receiver *receiver;
    must(weir_queue_new(&sender, &receiver, WEIR_REQUEST_TYPE(query), CAPACITY, NULL));
    weir_graph *graph = weir_graph_new(NULL);
    stage *service = state_in(graph, sizeof *service);
    service->in =
        weir_in_new(weir_actor_new(graph, "answer", answer, service), WEIR_REQUEST_TYPE(query));
    weir_link_receiver(receiver, service->in);
    client *clients = state_in(graph, CALLERS * sizeof *clients);
    for (client *c = clients; c < clients + CALLERS; c++) {
        c->port =
            weir_call_port_new(weir_actor_new(graph, "ask", ask, c), sender, WEIR_TYPE(uint64_t));
        c->calls = n / CALLERS;
    }
    weir_sender_close(sender);
    return run_and_sum(graph, &clients->sum, CALLERS, sizeof *clients);
}
WORKLOAD("rpc", rpc, 2000000)
