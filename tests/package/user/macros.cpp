// The macros mean the same in C++: a thread and an actor call a service that squares numbers.
#include <cstdio>
#include <cstdlib>
#include <weir/promise.h>
#include <weir/request.h>
#include <weir/weir.h>

namespace {

struct question {
    weir_request request;
    int number;
};

struct ports {
    weir_in *in;
    weir_out *out;
    weir_port *call;
    weir_promise *promise;
};

void check(bool holds, const char *what) {
    if (holds) return;
    std::fprintf(stderr, "%s failed: %s\n", what, weir_last_error()->message);
    std::exit(1);
}

weir_status square(weir_actor *, void *state) {
    question q;
    if (!weir_take(static_cast<ports *>(state)->in, &q)) return WEIR_DONE;
    int answer = q.number * q.number;
    return weir_reply(&q.request, &answer);
}

weir_status announce(weir_actor *, void *state) {
    auto *p = static_cast<ports *>(state);
    int answer;
    weir_status status = weir_call_end(p->call, &answer);
    if (status != WEIR_OK) return status;
    weir_promise_fulfil(weir_promise_retain(p->promise), &answer);
    return WEIR_DONE;
}

weir_status ask(weir_actor *self, void *state) {
    question q = {{}, 12};
    weir_actor_become(self, announce);
    return weir_call_begin(static_cast<ports *>(state)->call, &q, WEIR_NEVER);
}

void requests_and_promises() {
    weir_sender *service;
    weir_receiver *questions;
    weir_future *future;
    ports server = {}, client = {};
    check(!weir_queue_new(&service, &questions, WEIR_REQUEST_TYPE(question), 0, nullptr), "queue");
    check(!weir_promise_new(&client.promise, &future, WEIR_TYPE(int), nullptr), "promise");

    weir_graph *graph = weir_graph_new(nullptr);
    server.in =
        weir_in_new(weir_actor_new(graph, "square", square, &server), WEIR_REQUEST_TYPE(question));
    weir_link_receiver(questions, server.in);
    client.call =
        weir_call_port_new(weir_actor_new(graph, "ask", ask, &client), service, WEIR_TYPE(int));
    weir_caller *caller = weir_caller_new(service, WEIR_TYPE(int), nullptr);
    weir_sender_close(service);
    check(!weir_graph_start(graph), "start");

    question q = {{}, 7};
    int answer = 0;
    check(!weir_call(caller, &q, &answer, WEIR_NEVER) && answer == 49, "weir_call");
    check(!weir_future_get(future, &answer, WEIR_NEVER) && answer == 144, "weir_future_get");
    weir_caller_free(caller);
    weir_graph_free(graph);
    weir_promise_free(client.promise);
    weir_future_free(future);
}

// Counts round a link to itself, which starts with one item in it.
weir_status count(weir_actor *, void *state) {
    auto *p = static_cast<ports *>(state);
    int n;
    if (!weir_try_take(p->in, &n)) return weir_fail(WEIR_EFAIL, "no item");
    if (++n == 100) return WEIR_DONE;
    if (n % 2) return weir_try_put(p->out, &n) ? WEIR_OK : weir_fail(WEIR_EFAIL, "no room");
    weir_put(p->out, &n);
    return WEIR_OK;
}

void ports_and_links() {
    ports p = {};
    int zero = 0;
    weir_graph *graph = weir_graph_new(nullptr);
    weir_actor *actor = weir_actor_new(graph, "count", count, &p);
    p.in = weir_in_new(actor, WEIR_TYPE(int));
    p.out = weir_out_new(actor, WEIR_TYPE(int));
    weir_port_set_name(p.out, "next");
    weir_port_switch(p.out, true);
    weir_link(p.out, p.in, 2);
    check(weir_group_add(weir_group_new(actor, WEIR_FAIR), p.in) == 0, "weir_group_add");
    check(weir_port_actor(p.in) == actor, "weir_port_actor");
    check(weir_preload(p.out, &zero), "weir_preload");
    weir_status result = weir_graph_run(graph);
    check(result == WEIR_OK, weir_graph_message(graph));
    weir_graph_free(graph);
}

void queues() {
    weir_sender *sender;
    weir_receiver *receiver;
    const int sent[] = {1, 2, 3, 4};
    int got[4] = {};
    size_t moved;
    check(!weir_queue_new(&sender, &receiver, WEIR_TYPE(int), 4, nullptr), "queue");
    check(!weir_send(sender, &sent[0], WEIR_NEVER) && !weir_try_send(sender, &sent[1]) &&
              !weir_send_many(sender, &sent[2], 2, &moved, WEIR_NEVER),
          "sending");
    check(!weir_receive(receiver, &got[0], WEIR_NEVER) && !weir_try_receive(receiver, &got[1]) &&
              !weir_receive_many(receiver, &got[2], 2, &moved, WEIR_NEVER),
          "receiving");
    check(memcmp(sent, got, sizeof sent) == 0, "keeping order");
    weir_sender_close(sender);
    weir_receiver_close(receiver);
}

} // namespace

int main() {
    ports_and_links();
    queues();
    requests_and_promises();
}
