/* Ways to hand items from one thread or actor to another, with room for one item between them. */
#include "busy.h"

/* ---- A mutex and a condition variable ---- */

typedef struct {
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    enum { EMPTY, FULL, CLOSED } state;
} slot;

static void *empty_slot(void *argument) {
    slot *s = argument;
    for (bool open = true; open;) {
        pthread_mutex_lock(&s->mutex);
        while (s->state == EMPTY) pthread_cond_wait(&s->changed, &s->mutex);
        open = s->state == FULL;
        s->state = EMPTY;
        pthread_mutex_unlock(&s->mutex);
        pthread_cond_signal(&s->changed);
    }
    return NULL;
}

static u64 by_mutex(weir_time end) {
    slot s = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, EMPTY};
    pthread_t thread = start_thread(empty_slot, &s);
    u64 count = 0;
    for (bool open = true; open; count += open) {
        open = weir_now() < end;
        pthread_mutex_lock(&s.mutex);
        while (s.state != EMPTY) pthread_cond_wait(&s.changed, &s.mutex);
        s.state = open ? FULL : CLOSED;
        pthread_mutex_unlock(&s.mutex);
        pthread_cond_signal(&s.changed);
    }
    pthread_join(thread, NULL);
    return count;
}

/* ---- Queues and links ---- */

static u64 send_until(weir_sender *sender, weir_time end) {
    u64 count = 0;
    for (; weir_now() < end; count++) must(weir_send(sender, &count, WEIR_NEVER));
    weir_sender_close(sender);
    return count;
}

static void *receive_all(void *receiver) {
    for (u64 x; weir_receive(receiver, &x, WEIR_NEVER) == WEIR_OK;) continue;
    weir_receiver_close(receiver);
    return NULL;
}

typedef struct {
    weir_out *out;
    weir_time end;
    u64 count;
} source;

static weir_status put_until(weir_actor *self, void *state) {
    (void)self;
    source *s = state;
    if (weir_now() >= s->end) return WEIR_DONE;
    weir_put(s->out, &s->count);
    s->count++;
    return WEIR_OK;
}

static weir_graph *graph_with_source(source *s) {
    weir_graph *graph = weir_graph_new(NULL);
    s->out = weir_out_new(weir_actor_new(graph, "put", put_until, s), WEIR_TYPE(uint64_t));
    return graph;
}

static weir_status take_one(weir_actor *self, void *in) {
    (void)self;
    u64 x;
    return weir_take(*(weir_in **)in, &x) ? WEIR_OK : WEIR_DONE;
}

static weir_in *add_sink(weir_graph *graph, bool blocking) {
    weir_in **in = state_in(graph, sizeof(weir_in *));
    weir_actor_options options = {.turn = take_one, .state = in, .blocking = blocking};
    return *in = weir_in_new(weir_actor_new_with(graph, &options), WEIR_TYPE(uint64_t));
}

static void finish(weir_graph *graph) {
    must(weir_graph_wait(graph, WEIR_NEVER));
    weir_graph_free(graph);
}

static u64 thread_to_thread(weir_time end) {
    weir_sender *sender;
    weir_receiver *receiver;
    must(weir_queue_new(&sender, &receiver, WEIR_TYPE(uint64_t), 1, NULL));
    pthread_t thread = start_thread(receive_all, receiver);
    u64 count = send_until(sender, end);
    pthread_join(thread, NULL);
    return count;
}

static u64 thread_to_actor(weir_time end) {
    weir_sender *sender;
    weir_receiver *receiver;
    must(weir_queue_new(&sender, &receiver, WEIR_TYPE(uint64_t), 1, NULL));
    weir_graph *graph = weir_graph_new(NULL);
    weir_link_receiver(receiver, add_sink(graph, false));
    must(weir_graph_start(graph));
    u64 count = send_until(sender, end);
    finish(graph);
    return count;
}

static u64 actor_to_thread(weir_time end) {
    weir_sender *sender;
    weir_receiver *receiver;
    must(weir_queue_new(&sender, &receiver, WEIR_TYPE(uint64_t), 1, NULL));
    source s = {.end = end};
    weir_graph *graph = graph_with_source(&s);
    weir_link_sender(s.out, sender);
    must(weir_graph_start(graph));
    receive_all(receiver);
    finish(graph);
    return s.count;
}

static u64 actor_to_blocking_actor(weir_time end) {
    source s = {.end = end};
    weir_graph *graph = graph_with_source(&s);
    weir_link(s.out, add_sink(graph, true), 1);
    run_and_free(graph);
    return s.count;
}

/* ---- Two semaphores, which count the items and the room ---- */

typedef struct {
    weir_semaphore *items, *room;
} counts;

static void *acquire_all(void *argument) {
    const counts *c = argument;
    while (weir_semaphore_acquire(c->items, 1, WEIR_NEVER) == WEIR_OK)
        must(weir_semaphore_release(c->room, 1));
    return NULL;
}

static u64 by_semaphores(weir_time end) {
    counts c = {weir_semaphore_new(0, NULL), weir_semaphore_new(1, NULL)};
    if (!c.items || !c.room) must(WEIR_ENOMEM);
    pthread_t thread = start_thread(acquire_all, &c);
    u64 count = 0;
    for (; weir_now() < end; count++) {
        must(weir_semaphore_acquire(c.room, 1, WEIR_NEVER));
        must(weir_semaphore_release(c.items, 1));
    }
    weir_semaphore_close(c.items);
    pthread_join(thread, NULL);
    weir_semaphore_free(c.items);
    weir_semaphore_free(c.room);
    return count;
}

/* ---- Promises, each of which is fulfilled with the promise to answer ---- */

typedef struct {
    weir_promise *promise;
} reply_to;

static weir_future *expect_reply(reply_to *reply) {
    weir_future *future;
    must(weir_promise_new(&reply->promise, &future, WEIR_TYPE(reply_to), NULL));
    return future;
}

/* Answers until `end`, or until the other side has stopped, and returns how often. */
static u64 keep_answering(reply_to theirs, weir_time end) {
    u64 count = 0;
    for (; theirs.promise && weir_now() < end; count++) {
        reply_to mine;
        weir_future *future = expect_reply(&mine);
        must(weir_promise_fulfil(theirs.promise, &mine));
        if (weir_future_get(future, &theirs, WEIR_NEVER) != WEIR_OK) theirs.promise = NULL;
        weir_future_free(future);
    }
    weir_promise_free(theirs.promise);
    return count;
}

static void *answer_all(void *first) {
    reply_to theirs;
    if (weir_future_get(first, &theirs, WEIR_NEVER) == WEIR_OK) keep_answering(theirs, WEIR_NEVER);
    weir_future_free(first);
    return NULL;
}

static u64 by_promises(weir_time end) {
    reply_to theirs;
    pthread_t thread = start_thread(answer_all, expect_reply(&theirs));
    u64 count = keep_answering(theirs, end);
    pthread_join(thread, NULL);
    return count;
}

const handoff handoffs[] = {
    {"mutex and condition", by_mutex},
    {"thread to thread", thread_to_thread},
    {"thread to actor", thread_to_actor},
    {"actor to thread", actor_to_thread},
    {"actor to blocking actor", actor_to_blocking_actor},
    {"semaphore", by_semaphores},
    {"promise", by_promises},
    {NULL, NULL},
};
