/* Scenarios for the survey that finds stalls. */
#include "scenario.h"
#include "sync/queue.h"

/* One of a ring of actors, which pass a token on until one of them keeps it. */
typedef struct runner {
    weir_in *in;
    weir_out *out;
    int passes; /* that are left */
    bool keeps; /* it then waits for a second token, where it would otherwise end */
} runner;

static weir_status pass_token(weir_actor *self, void *state) {
    runner *r = state;
    int token;
    if (!weir_take(r->in, &token)) return WEIR_DONE;
    if (!r->passes--) return r->keeps ? WEIR_OK : WEIR_DONE;
    if (!model_choose(4)) dawdle();
    weir_put(r->out, &token);
    return WEIR_OK;
}

static weir_status keep_busy(weir_actor *self, void *state) {
    model_sleep(NULL, weir_after(4 * WEIR_MS));
    return WEIR_YIELD;
}

/* The token is always just ahead of a survey, which must report a deadlock only if there is one,
 * and then even if another graph never lets the pool rest. */
void deadlock_is_found_and_not_imagined(void) {
    enum { RUNNERS = 3 };
    runner ring[RUNNERS];
    weir_runtime *pool = weir_runtime_new(&(weir_runtime_options){.workers = 1 + model_choose(3)});
    weir_graph *graph = weir_graph_new(&(weir_graph_options){.runtime = pool});
    weir_graph *busy = weir_graph_new(&(weir_graph_options){.runtime = pool});
    bool keeps = model_choose(2);
    for (int i = 0; i < RUNNERS; i++) {
        weir_actor *actor = add_actor(graph, pass_token, &ring[i], !model_choose(3));
        ring[i] = (runner){weir_in_new(actor, WEIR_TYPE(int)), weir_out_new(actor, WEIR_TYPE(int)),
                           1 + (int)model_choose(4), keeps};
    }
    int step = model_choose(2) ? 1 : RUNNERS - 1;
    for (int i = 0; i < RUNNERS; i++) weir_link(ring[i].out, ring[(i + step) % RUNNERS].in, 1);
    expect(weir_preload(ring->out, &step));
    if (!model_choose(4)) weir_actor_new(busy, "busy", keep_busy, NULL);
    expect(weir_graph_start(busy) == WEIR_OK && weir_graph_start(graph) == WEIR_OK);
    expect(weir_graph_wait(graph, weir_after(WEIR_SECOND)) == (keeps ? WEIR_EDEADLOCK : WEIR_OK));
    weir_graph_free(graph);
    weir_graph_free(busy);
    expect(weir_runtime_free(pool) == WEIR_OK);
}

static weir_status pass_gate(weir_actor *self, void *state) {
    return ++((gate *)state)->passed == 2 ? WEIR_DONE : WEIR_OK;
}

/* A thread opens a gate once or twice, and then says that it never will again. Its wakes may still
 * be in the mail when a survey hears that. */
void wake_in_flight_is_no_deadlock(void) {
    gate g = {0};
    weir_graph *graph = graph_on_pool(1);
    gate_add(&g, add_actor(graph, pass_gate, &g, !model_choose(4)));
    expect(weir_graph_start(graph) == WEIR_OK);
    unsigned openings = 1 + model_choose(2);
    for (unsigned i = 0; i < openings; i++) {
        if (model_choose(2)) dawdle();
        gate_open(&g);
    }
    gate_desert(&g);
    expect(weir_graph_wait(graph, WEIR_NEVER) == (openings == 2 ? WEIR_OK : WEIR_EDEADLOCK));
    weir_waker_free(g.waker);
    weir_graph_free(graph);
}

static weir_status end_at_once(weir_actor *self, void *state) { return WEIR_DONE; }

static weir_status never_ready(weir_port *port, void *state) { return WEIR_EAGAIN; }

static bool refuse_slowly(weir_port *port, void *state) {
    dawdle();
    return false;
}

typedef struct opener {
    gate gate;
    weir_in *in;
} opener;

static weir_status open_and_wait(weir_actor *self, void *state) {
    opener *o = state;
    dawdle();
    gate_open(&o->gate);
    weir_actor_await(self, end_at_once, o->in);
    return WEIR_OK;
}

/* While a survey is held up at the second actor, a blocking third posts a wake to the first, and
 * parks. So the first pass finds all three waiting. */
void wake_posted_during_a_survey_is_no_deadlock(void) {
    static const weir_port_kind slow = {.ready = never_ready, .can_help = refuse_slowly};
    opener o = {0};
    weir_graph *graph = graph_on_pool(1);
    weir_actor *first = add_actor(graph, end_at_once, NULL, false);
    gate_add(&o.gate, first);
    atomic_set(&o.gate.deserted, true, RELAXED);
    weir_actor *second = add_actor(graph, end_at_once, NULL, false);
    weir_port_new(second, &slow, NULL);
    weir_in_set_ends_actor(weir_in_from(second, weir_out_new(first, WEIR_TYPE(int)), 1));
    o.in = weir_in_from(add_actor(graph, open_and_wait, &o, true),
                        weir_out_new(first, WEIR_TYPE(int)), 1);
    weir_port_switch(o.in, false);
    expect(weir_graph_run(graph) == WEIR_OK);
    weir_waker_free(o.gate.waker);
    weir_graph_free(graph);
}

static weir_status never_runs(weir_actor *self, void *state) { return WEIR_EFAIL; }

/* A queue is full, and its receiving actor waits for itself. That becomes a deadlock only when a
 * thread gives up the other handle. */
void full_queue_is_a_deadlock_once_nobody_can_drain_it(void) {
    stream s = {.count = 8};
    weir_sender *sender;
    weir_receiver *receiver;
    expect(weir_queue_new(&sender, &receiver, &box_type, 1, NULL) == WEIR_OK);
    weir_graph *graph = graph_on_pool(1);
    weir_link_sender(add_producer(graph, &s, !model_choose(4)), sender);
    weir_actor *stuck = add_actor(graph, never_runs, NULL, false);
    weir_in_from(stuck, weir_out_new(stuck, &box_type), 1);
    weir_link_receiver(weir_receiver_retain(receiver), weir_in_new(stuck, &box_type));
    expect(weir_graph_start(graph) == WEIR_OK);
    for (unsigned i = model_choose(4); i--;) {
        dawdle();
        box item;
        expect(weir_receive(receiver, &item, WEIR_NEVER) == WEIR_OK);
        box_open(item);
    }
    expect(weir_graph_wait(graph, weir_after(WEIR_US << model_choose(12))) == WEIR_ETIMEOUT);
    weir_receiver_close(receiver);
    expect(weir_graph_wait(graph, WEIR_NEVER) == WEIR_EDEADLOCK);
    weir_graph_free(graph);
}

typedef struct toll {
    stream items;
    weir_port *permit;
} toll;

static weir_status produce_then_fail(weir_actor *self, void *state) {
    weir_status status = produce(self, state);
    return status == WEIR_DONE ? weir_fail(WEIR_EFAIL, "as planned") : status;
}

static weir_status pay_for_item(weir_actor *self, void *state) {
    toll *t = state;
    box item;
    if (!weir_take(t->items.in, &item)) return WEIR_DONE;
    weir_permit_take(t->permit);
    expect(box_open(item) == t->items.taken++);
    return WEIR_OK;
}

/* An error waits behind its items for as long as their permits keep coming, and no longer. */
void error_waits_for_permits_that_come(void) {
    toll t = {.items.count = 3};
    weir_semaphore *semaphore = weir_semaphore_new(0, NULL);
    weir_graph *graph = graph_on_pool(1);
    t.items.out = weir_out_new(add_actor(graph, produce_then_fail, &t.items, false), &box_type);
    weir_actor *consumer = add_actor(graph, pay_for_item, &t, !model_choose(4));
    t.items.in = weir_in_from(consumer, t.items.out, 4);
    t.permit = weir_permit_new(consumer, semaphore, 1);
    expect(weir_graph_start(graph) == WEIR_OK);
    int permits = (int)model_choose(4);
    for (int i = 0; i < permits; i++) {
        model_sleep(NULL, weir_after(model_choose(2) * 600 * WEIR_MS + 1));
        expect(weir_semaphore_release(semaphore, 1) == WEIR_OK);
    }
    expect(weir_graph_wait(graph, WEIR_NEVER) == WEIR_EFAIL && t.items.taken == permits);
    weir_graph_free(graph);
    weir_semaphore_free(semaphore);
}

typedef struct loop {
    weir_sender *sender;
    weir_in *in;
    weir_out *out;
    int sent, taken;
} loop;

static weir_status count_down(weir_actor *self, void *state) {
    loop *l = state;
    int laps;
    if (!weir_take(l->in, &laps)) return WEIR_DONE;
    l->taken++;
    if (laps--) weir_put(l->out, &laps);
    return WEIR_OK;
}

/* The rest of a send that has been let in. Chance would seldom hold one up just there. */
static void *send_one_lap(void *argument) {
    loop *l = argument;
    struct side *side = side_of_sender(l->sender);
    for (unsigned steps = model_choose(1000); steps--;) atomic_get(&side->handles, RELAXED);
    l->sent = (int)weir__end_copy(&side->end, &(int){1}, 1, 0);
    if (l->sent) side_moved(side);
    return NULL;
}

/* A thread is let in just before a stop, and may be held up until that ends a cycle through the
 * queue. Its item goes all the way round, or is refused. */
void late_item_goes_round_a_cycle_or_is_refused(void) {
    loop l = {0};
    weir_receiver *receiver;
    expect(weir_queue_new(&l.sender, &receiver, WEIR_TYPE(int), 2, NULL) == WEIR_OK);
    weir_graph *graph = graph_on_pool(1);
    weir_actor *actor = add_actor(graph, count_down, &l, false);
    weir_link_receiver(receiver, l.in = weir_in_new(actor, WEIR_TYPE(int)));
    weir_link_sender(l.out = weir_out_new(actor, WEIR_TYPE(int)), weir_sender_retain(l.sender));
    weir_graph_stop(graph);
    pthread_t thread = thread_start(send_one_lap, &l);
    expect(weir_graph_start(graph) == WEIR_OK);
    expect(weir_graph_wait(graph, WEIR_NEVER) == WEIR_STOPPED);
    weir__thread_join(thread);
    expect(l.taken == 2 * l.sent);
    weir_sender_close(l.sender);
    weir_graph_free(graph);
}
