// The macros mean the same in C++.
#include <cstdio>
#include <cstdlib>
#include <utility>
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
    weir_port *call = static_cast<ports *>(state)->call;
    weir_actor_await(self, announce, call);
    return weir_call_begin(call, &q, WEIR_NEVER);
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

// Typed callbacks. A box owns its number.
int boxes;

struct box {
    int *number;
};

box box_of(int number) {
    boxes++;
    return {new int(number)};
}

void drop_box(box *b) {
    boxes--;
    delete b->number;
}

weir_status clone_box(box *copy, const box *b) {
    *copy = box_of(*b->number);
    return WEIR_OK;
}

void weigh_box(const box *, weir_weight *weight) { weight->bytes += sizeof(int); }

WEIR_GENERATE(count_to, int, const int, int)(int *n, const int *last, int *next) {
    *n = ++*next;
    return *n <= *last ? WEIR_OK : WEIR_DONE;
}

WEIR_MAP(pack, int, box, int, int)(const int *n, box *b, int *, int *made) {
    *b = box_of(*n);
    ++*made;
    return WEIR_OK;
}

// As in C, it may follow a callback that makes such items.
WEIR_DEFINE_TYPE(box_type, box, drop_box, clone_box, weigh_box);

WEIR_INIT(begin, pack)(int *, int *made) {
    *made = 100;
    return WEIR_OK;
}

WEIR_LAST(pack_count, pack)(weir_status, box *b, int *, int *made) {
    *b = box_of(*made);
    return WEIR_OK;
}

WEIR_FINISH(end, pack)(weir_status outcome, int *report, int *made) {
    *report = *made;
    return outcome;
}

WEIR_TEST(is_even, box, void)(const box *b, void *) { return *b->number % 2 == 0; }

WEIR_EXPAND(twice, box, int, void)(const box *b, size_t *cursor, int *n, void *) {
    *n = *b->number;
    return (*cursor)++ < 2 ? WEIR_OK : WEIR_DONE;
}

WEIR_MAP_BATCH(last_of, int, int, void)(const int *n, size_t size, int *last, void *) {
    *last = n[size - 1];
    return WEIR_OK;
}

WEIR_KEY(quarter, int, void)(const int *n, void *) { return *n % 4 != 0; }

WEIR_COMPARE(ascending, int, int, void)(const int *a, const int *b, void *) { return *a - *b; }

WEIR_ZIP(multiply, int, uint64_t, long, void)(const int *a, const uint64_t *b, long *n, void *) {
    *n = *a * static_cast<long>(*b);
    return *b < 4 ? WEIR_OK : weir_fail(WEIR_EINVAL, "the fourth");
}

WEIR_RECOVER(thousand, long, void)(const weir_error *, long *n, void *) {
    *n = 1000;
    return WEIR_OK;
}

WEIR_FOLD(add, long, long, void)(const long *n, long *total, void *) {
    *total += *n;
    return WEIR_OK;
}

WEIR_EACH_BATCH(keep_first, long, long)(const long *n, size_t, long *first) {
    *first = *n;
    return WEIR_OK;
}

// It is not a box, for all that it derives from one.
struct labelled : box {
    int label;
};

WEIR_MAP(refuse, int, labelled, void)(const int *, labelled *, void *) { return WEIR_EINVAL; }

WEIR_EACH(ignore, labelled, void)(const labelled *, void *) { return WEIR_OK; }

WEIR_EACH(add_failed, weir_failure, int)(const weir_failure *failure, int *sum) {
    *sum += *WEIR_ITEMS(&failure->bundle, int);
    return WEIR_OK;
}

// memcpy can move a pair, although that has an assignment of its own.
typedef std::pair<int, int> extremes;

WEIR_FOLD(widen, int, extremes, void)(const int *n, extremes *total, void *) {
    *total = extremes(total->first ? total->first : *n, *n);
    return WEIR_OK;
}

WEIR_EACH(keep_pair, extremes, extremes)(const extremes *pair, extremes *kept) {
    *kept = *pair;
    return WEIR_OK;
}

void pairs() {
    const int last = 6;
    extremes found;
    weir_graph *graph = weir_graph_new(nullptr);
    weir_out *s = weir_generate(graph, count_to(&last), nullptr);
    weir_for_each(weir_scan(s, widen(nullptr, nullptr), nullptr), keep_pair(&found), nullptr);
    check(!weir_graph_run(graph) && found == extremes(1, 6), "a pair");
    weir_graph_free(graph);
}

void typed_callbacks() {
    const int last = 6;
    const long initial = 10000;
    int made = 0, failed = 0;
    long total = 0;
    weir_graph_options alone = {};
    alone.workers = 1; // for the count of boxes
    weir_graph *graph = weir_graph_new(&alone);

    weir_callback_options hooks = {}, diverting = {};
    hooks.init = begin;
    hooks.last = pack_count;
    hooks.finish = end;
    weir_out *s = weir_map(weir_generate(graph, count_to(&last), nullptr), pack(&made), &hooks);
    check(weir_type_equal(weir_out_type(s), &box_type), "WEIR_DEFINE_TYPE");
    s = weir_expand(weir_filter(s, is_even(nullptr), nullptr), twice(nullptr), nullptr);
    s = weir_map_parallel(weir_batch(s, 2, WEIR_NEVER, nullptr), last_of(nullptr), nullptr);
    weir_out *halves[2];
    weir_route(s, halves, 2, quarter(nullptr), nullptr);
    s = weir_merge_sorted_by(graph, halves, 2, ascending(nullptr), nullptr); // 2, 4, 6, 106
    s = weir_zip_two(s, weir_range(graph, 1, 9, nullptr), multiply(nullptr), nullptr);
    s = weir_fold(weir_recover(s, thousand(nullptr), nullptr), add(&initial, nullptr), nullptr);
    weir_for_each(weir_batch(s, 2, WEIR_NEVER, nullptr), keep_first(&total), nullptr);

    weir_out *failures = nullptr;
    diverting.divert = &failures;
    s = weir_map(weir_generate(graph, count_to(&last), nullptr), refuse(nullptr), &diverting);
    weir_for_each(s, ignore(nullptr), nullptr);
    weir_for_each(failures, add_failed(&failed), nullptr);

    weir_status result = weir_graph_run(graph);
    check(result == WEIR_OK, weir_graph_message(graph));
    weir_graph_free(graph);
    check(total == 11028 && made == 106 && failed == 21 && boxes == 0, "typed callbacks");
    check(WEIR_TYPE(weir_bytes) == &weir_bytes_type, "WEIR_TYPE");
}

} // namespace

int main() {
    typed_callbacks();
    pairs();
    ports_and_links();
    queues();
    requests_and_promises();
}
