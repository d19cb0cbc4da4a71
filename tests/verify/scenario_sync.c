/* Scenarios for the semaphore, the queue, the promise, and request and reply. */
#include "scenario.h"

/* Whoever holds both permits may write `guarded`, and whoever holds one may read it. */
typedef struct shared {
    weir_semaphore *semaphore;
    weir_port *permit;
    int guarded, turns;
} shared;

enum { PERMITS = 2 };

static void use_permits(shared *s, size_t count) {
    expect(s->guarded == 0);
    if (count == PERMITS) s->guarded++;
    dawdle();
    if (count == PERMITS) s->guarded--;
    expect(weir_semaphore_release(s->semaphore, count) == WEIR_OK);
}

static void *contend(void *state) {
    shared *s = state;
    for (int i = 0; i < 2; i++) {
        size_t count = 1 + model_choose(PERMITS);
        weir_status status = weir_semaphore_acquire(s->semaphore, count, some_deadline());
        expect(status == WEIR_OK || status == WEIR_ETIMEOUT || status == WEIR_ECLOSED);
        if (status == WEIR_OK) use_permits(s, count);
    }
    return NULL;
}

static void expect_all_back(shared *s) {
    expect(weir_semaphore_available(s->semaphore) == PERMITS);
    weir_semaphore_free(s->semaphore);
}

void semaphore_with_timeouts(void) {
    shared s = {.semaphore = weir_semaphore_new(PERMITS, NULL)};
    pthread_t threads[2] = {thread_start(contend, &s), thread_start(contend, &s)};
    contend(&s);
    if (!model_choose(4)) weir_semaphore_close(s.semaphore);
    for (int i = 0; i < 2; i++) weir__thread_join(threads[i]);
    expect_all_back(&s);
}

static weir_status contend_as_actor(weir_actor *self, void *state) {
    shared *s = state;
    if (model_choose(3)) {
        weir_permit_take(s->permit);
        use_permits(s, PERMITS);
    }
    return ++s->turns == 4 ? WEIR_DONE : WEIR_OK;
}

void semaphore_with_a_cancel(void) {
    shared s = {.semaphore = weir_semaphore_new(PERMITS, NULL)};
    weir_graph *graph = graph_on_pool(1);
    weir_actor *actor = weir_actor_new(graph, "contend", contend_as_actor, &s);
    s.permit = weir_permit_new(actor, s.semaphore, PERMITS);
    pthread_t thread = thread_start(contend, &s);
    expect(weir_graph_start(graph) == WEIR_OK);
    if (model_choose(2)) contend(&s);
    dawdle();
    if (!model_choose(4)) expect(weir_graph_wait(graph, WEIR_NEVER) == WEIR_OK);
    expect(weir_graph_free(graph) == WEIR_OK);
    weir__thread_join(thread);
    expect_all_back(&s);
}

enum { ITEMS = 4 };

/* One thread's part in a queue. A sender's items are numbered from `first`. */
typedef struct party {
    weir_sender *sender;
    weir_receiver *receiver;
    int first, moved;
    bool quits; /* a sender fails at the end, and a receiver leaves after one item */
    weir_status ending;
} party;

static void *send_all(void *state) {
    party *p = state;
    while (p->moved < ITEMS && p->ending == WEIR_OK) {
        box item = box_make(p->first + p->moved);
        do p->ending = weir_send(p->sender, &item, some_deadline());
        while (p->ending == WEIR_ETIMEOUT);
        expect(p->ending == WEIR_OK || p->ending == WEIR_ECLOSED);
        p->moved += p->ending == WEIR_OK;
        if (p->ending != WEIR_OK) box_open(item);
        if (!model_choose(3)) dawdle();
    }
    weir_sender_fail(p->sender, p->quits ? weir_fail(WEIR_EFAIL, "as planned") : WEIR_OK);
    return NULL;
}

static void *receive_all(void *state) {
    party *p = state;
    for (int next[2] = {0, ITEMS}; p->ending == WEIR_OK && !(p->quits && p->moved);) {
        box item;
        do p->ending = weir_receive(p->receiver, &item, some_deadline());
        while (p->ending == WEIR_ETIMEOUT);
        if (p->ending != WEIR_OK) break;
        int number = box_open(item);
        expect(number >= next[number / ITEMS]);
        next[number / ITEMS] = number + 1;
        p->moved++;
        if (!model_choose(3)) dawdle();
    }
    weir_receiver_close(p->receiver);
    return NULL;
}

static party make_queue(void) {
    party ends = {0};
    size_t capacity = 1 + model_choose(3);
    expect(weir_queue_new(&ends.sender, &ends.receiver, &box_type, capacity, NULL) == WEIR_OK);
    return ends;
}

void queue_between_threads(void) {
    party ends = make_queue(), parties[4];
    pthread_t threads[4];
    int senders = 1 + (int)model_choose(2), count = senders + 1 + (int)model_choose(2);
    for (int i = 0; i < count; i++) {
        parties[i] = (party){.first = i * ITEMS, .quits = !model_choose(5)};
        if (i < senders) parties[i].sender = weir_sender_retain(ends.sender);
        if (i >= senders) parties[i].receiver = weir_receiver_retain(ends.receiver);
        threads[i] = thread_start(i < senders ? send_all : receive_all, &parties[i]);
    }
    weir_sender_close(ends.sender);
    weir_receiver_close(ends.receiver);

    int balance = 0;
    bool failed = false, drained = false;
    for (int i = 0; i < count; i++) {
        const party *p = &parties[i];
        weir__thread_join(threads[i]);
        balance += p->sender ? p->moved : -p->moved;
        failed |= p->sender && p->quits;
        if (p->sender || p->quits) continue;
        drained = true;
        expect(p->ending == (failed ? WEIR_EFAIL : WEIR_DONE));
    }
    expect(drained ? balance == 0 : balance >= 0);
}

void queue_between_a_thread_and_an_actor(void) {
    party p = make_queue();
    stream s = {.count = ITEMS};
    weir_graph *graph = graph_on_pool(1);
    bool thread_sends = model_choose(2), blocking = !model_choose(4), stops = !model_choose(3);
    if (thread_sends) {
        weir_link_receiver(p.receiver, add_consumer(graph, &s, blocking));
    } else {
        weir_link_sender(add_producer(graph, &s, blocking), p.sender);
    }
    pthread_t thread = thread_start(thread_sends ? send_all : receive_all, &p);
    expect(weir_graph_start(graph) == WEIR_OK);
    dawdle();
    if (stops) weir_graph_stop(graph);
    weir_status result = weir_graph_wait(graph, WEIR_NEVER);
    expect(result == WEIR_OK || (result == WEIR_STOPPED && stops));
    weir_graph_free(graph);
    weir__thread_join(thread);
    expect(p.moved == (thread_sends ? s.taken : s.put));
    expect(p.moved == ITEMS || result == WEIR_STOPPED);
}

typedef struct pledge {
    weir_promise *promise;
    weir_future *future;
    atomic_int fulfilled, got;
} pledge;

static void *settle(void *state) {
    pledge *p = state;
    dawdle();
    if (model_choose(3)) {
        box item = box_make(7);
        ADD(p->fulfilled, weir_promise_fulfil(p->promise, &item) == WEIR_OK);
    } else if (model_choose(2)) {
        weir_promise_fail(p->promise, weir_fail(WEIR_EFAIL, "as planned"));
    } else {
        weir_promise_free(p->promise);
    }
    return NULL;
}

static weir_status get(pledge *p, weir_time deadline) {
    box item;
    weir_status status = weir_future_get(p->future, &item, deadline);
    if (status == WEIR_OK) expect(box_open(item) == 7);
    ADD(p->got, status == WEIR_OK);
    return status;
}

static weir_status get_as_actor(weir_actor *self, void *state) {
    expect(get(state, 0) != WEIR_EAGAIN);
    return WEIR_DONE;
}

void promise_is_settled_once(void) {
    pledge p = {0};
    expect(weir_promise_new(&p.promise, &p.future, &box_type, NULL) == WEIR_OK);
    weir_promise_retain(p.promise);
    weir_graph *graph = graph_on_pool(1);
    weir_future_port_new(weir_actor_new(graph, "get", get_as_actor, &p), p.future);
    pthread_t threads[2] = {thread_start(settle, &p), thread_start(settle, &p)};
    expect(weir_graph_start(graph) == WEIR_OK);
    if (!model_choose(3)) weir_graph_cancel(graph);
    while (get(&p, some_deadline()) == WEIR_ETIMEOUT) continue;
    weir_graph_wait(graph, WEIR_NEVER);
    weir_graph_free(graph);
    weir_future_free(p.future);
    for (int i = 0; i < 2; i++) weir__thread_join(threads[i]);
    expect(GET(p.fulfilled) <= 1 && GET(p.got) == GET(p.fulfilled));
}

typedef struct question {
    weir_request request;
    int number;
} question;

static void *ask(void *caller) {
    for (int i = 0; i < 2; i++) {
        question q = {.number = 10 * model_self() + i};
        box answer;
        weir_status status = weir_call(caller, &q, &answer, some_deadline());
        expect(status == WEIR_OK || status == WEIR_EEXPIRED || status == WEIR_ECLOSED);
        if (status == WEIR_OK) expect(box_open(answer) == 10 * model_self() + i);
    }
    weir_caller_free(caller);
    return NULL;
}

/* A late reply must be dropped, and not taken for the answer to the next call. */
void callers_share_a_service(void) {
    weir_sender *sender;
    weir_receiver *receiver;
    expect(weir_queue_new(&sender, &receiver, WEIR_REQUEST_TYPE(question), 1, NULL) == WEIR_OK);
    pthread_t threads[3];
    for (int i = 0; i < 3; i++)
        threads[i] = thread_start(ask, weir_caller_new(sender, &box_type, NULL));
    weir_sender_close(sender);
    for (question q; model_choose(10) && weir_receive(receiver, &q, WEIR_NEVER) == WEIR_OK;) {
        dawdle();
        box answer = box_make(q.number);
        weir_reply(&q.request, &answer);
    }
    weir_receiver_close(receiver);
    for (int i = 0; i < 3; i++) weir__thread_join(threads[i]);
}
