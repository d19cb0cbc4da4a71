/* Scenarios for links, the scheduler, and the life of a graph. */
#include "scenario.h"

#include <weir/port.h>

static void run_and_free(weir_graph *graph) {
    expect(weir_graph_run(graph) == WEIR_OK);
    expect(weir_graph_free(graph) == WEIR_OK);
}

void link_hands_items_over(void) {
    stream s = {.count = 8, .limit = model_choose(2) ? 0 : 1 + (int)model_choose(3)};
    weir_graph *graph = graph_on_pool(1);
    weir_out *out = add_producer(graph, &s, !model_choose(4));
    weir_link(out, add_consumer(graph, &s, !model_choose(4)), 1 + model_choose(4));
    run_and_free(graph);
    expect(s.limit ? s.taken == s.limit : s.taken == s.count && s.ending == WEIR_DONE);
}

static weir_status press_on(weir_actor *self, void *state) {
    stream *s = state;
    box item = box_make(s->put);
    while (!weir_try_put(s->out, &item)) model_yield(WEIR_US);
    return WEIR_DONE;
}

static weir_status leave_at_once(weir_actor *self, void *state) { return WEIR_DONE; }

/* The producer keeps trying while the consumer drops what the link holds. */
void consumer_leaves_a_full_link(void) {
    stream s = {0};
    weir_graph *graph = graph_on_pool(1);
    weir_actor_options options = {.turn = press_on, .state = &s, .blocking = true};
    s.out = weir_out_new(weir_actor_new_with(graph, &options), &box_type);
    weir_port_switch(s.out, false);
    weir_in_from(weir_actor_new(graph, "leave", leave_at_once, NULL), s.out, 2);
    while (s.put < 2) {
        box item = box_make(s.put++);
        expect(weir_preload(s.out, &item));
    }
    run_and_free(graph);
}

/* A port that counts events. The count is relaxed: weir_port_wake() alone has to show it. */
typedef struct counter {
    weir_port *port;
    ATOMIC(int) events;
    int seen;
    struct mutex mutex;
} counter;

enum { EVENTS = 3 };

static weir_status counter_ready(weir_port *port, void *state) {
    counter *c = state;
    return atomic_get(&c->events, RELAXED) > c->seen ? WEIR_OK : WEIR_EAGAIN;
}

static void counter_detach(weir_port *port, void *state) {
    counter *c = state;
    weir__mutex_lock(&c->mutex);
    c->port = NULL;
    weir__mutex_unlock(&c->mutex);
}

static weir_status count_event(weir_actor *self, void *state) {
    return ++((counter *)state)->seen == EVENTS ? WEIR_DONE : WEIR_OK;
}

static void *raise_events(void *state) {
    counter *c = state;
    for (int i = 0; i < EVENTS; i++) {
        dawdle();
        weir__mutex_lock(&c->mutex);
        atomic_add(&c->events, 1, RELAXED);
        weir_port_wake(c->port);
        weir__mutex_unlock(&c->mutex);
    }
    return NULL;
}

static void count_events_on(weir_graph *graph) {
    static const weir_port_kind kind = {.ready = counter_ready, .detach = counter_detach};
    counter c = {0};
    weir__mutex_init(&c.mutex);
    weir_actor_options options = {.turn = count_event, .state = &c, .blocking = !model_choose(4)};
    c.port = weir_port_new(weir_actor_new_with(graph, &options), &kind, &c);
    pthread_t thread = thread_start(raise_events, &c);
    run_and_free(graph);
    weir__thread_join(thread);
}

void port_is_woken_from_outside(void) { count_events_on(graph_on_pool(1)); }

void driven_runtime_is_rung(void) {
    weir_runtime *runtime = weir_runtime_new(&(weir_runtime_options){.kind = WEIR_DRIVEN});
    count_events_on(weir_graph_new(&(weir_graph_options){.runtime = runtime}));
    expect(weir_runtime_free(runtime) == WEIR_OK);
}

/* Stands for a turn that computes for as long as it takes another worker to raise `flag`. That is
 * one round of the watcher, or two if it steals only some of those who wait. */
static void compute_until(atomic_int *flag) {
    weir_time began = weir_now();
    while (!GET(*flag)) model_sleep(flag, WEIR_NEVER);
    expect(!model_is_punctual() || weir_now() - began < 1500 * WEIR_US);
}

static weir_status raise_flag(weir_actor *self, void *flag) {
    SET(*(atomic_int *)flag, true);
    model_wake(flag);
    return WEIR_DONE;
}

static weir_status hog(weir_actor *self, void *flag) {
    compute_until(flag);
    return WEIR_DONE;
}

static weir_status hop(weir_actor *self, void *turns) {
    model_yield(model_choose(40) * WEIR_US);
    return ++*(int *)turns == 2 ? WEIR_DONE : WEIR_YIELD;
}

void ready_actor_is_stolen(void) {
    atomic_int flag = false;
    int turns[2] = {0};
    weir_graph *graph = graph_on_pool(2);
    weir_actor_new(graph, "hog", hog, &flag);
    for (unsigned i = model_choose(3); i--;) weir_actor_new(graph, "hop", hop, &turns[i]);
    weir_actor_new(graph, "raise", raise_flag, &flag);
    if (model_choose(2)) model_await_idle();
    run_and_free(graph);
}

typedef struct straggler {
    weir_out *out;
    bool sent;
    atomic_int arrived;
} straggler;

static weir_status put_then_hog(weir_actor *self, void *state) {
    straggler *s = state;
    if (s->sent) return hog(self, &s->arrived);
    s->sent = true;
    weir_put(s->out, &s->sent);
    return WEIR_OK;
}

void watcher_delivers_a_wake(void) {
    straggler s = {0};
    weir_graph *graph = graph_on_pool(2);
    s.out = weir_out_new(weir_actor_new(graph, "hog", put_then_hog, &s), WEIR_TYPE(bool));
    weir_actor *consumer = weir_actor_new(graph, "raise", raise_flag, &s.arrived);
    weir_in *in = weir_in_from(consumer, s.out, 2);
    if (model_choose(2)) weir_group_add(weir_group_new(consumer, WEIR_FAIR), in);
    if (model_choose(2)) model_await_idle();
    run_and_free(graph);
}

static weir_status put_then_linger(weir_actor *self, void *state) {
    stream *s = state;
    if (s->put == s->count) return WEIR_DONE;
    if (s->put) model_sleep(NULL, weir_after(600 * WEIR_US + model_choose(200) * WEIR_US));
    box item = box_make(s->put++);
    weir_put(s->out, &item);
    return WEIR_OK;
}

/* A long turn ends, and its worker goes idle, just as the watcher makes a wake for it. */
void rescue_is_no_deadlock(void) {
    stream s = {.count = 4};
    weir_graph *graph = graph_on_pool(2);
    s.out = weir_out_new(weir_actor_new(graph, "linger", put_then_linger, &s), &box_type);
    weir_link(s.out, add_consumer(graph, &s, false), 2);
    weir_group_add(weir_group_new(weir_port_actor(s.in), WEIR_FAIR), s.in);
    run_and_free(graph);
}

static weir_status tick_once(weir_actor *self, void *ticked) {
    SET(*(atomic_int *)ticked, true);
    return WEIR_DONE;
}

/* Between items the pool has to come to rest, with no deadline left, and with nothing undone. */
void workers_sleep_and_wake(void) {
    stream s = {0};
    atomic_int ticked = false;
    weir_sender *sender;
    weir_receiver *receiver;
    weir_graph *graph = graph_on_pool(1);
    expect(weir_queue_new(&sender, &receiver, &box_type, 2, NULL) == WEIR_OK);
    weir_link_receiver(receiver, add_consumer(graph, &s, false));
    weir_actor_options timed = {.turn = tick_once, .state = &ticked, .blocking = model_choose(2)};
    weir_timer_after(weir_timer_new(weir_actor_new_with(graph, &timed)),
                     WEIR_US << model_choose(14));
    expect(weir_graph_start(graph) == WEIR_OK);
    for (int i = 0; i < 3; i++) {
        box item = box_make(i);
        expect(weir_send(sender, &item, WEIR_NEVER) == WEIR_OK);
        if (model_choose(2)) {
            dawdle();
        } else {
            model_await_idle();
            expect(GET(ticked));
        }
    }
    weir_sender_close(sender);
    expect(weir_graph_wait(graph, WEIR_NEVER) == WEIR_OK && s.taken == 3);
    weir_graph_free(graph);
}

static weir_status wait_in_vain(weir_actor *self, void *semaphore) {
    expect(weir_semaphore_acquire(semaphore, 1, WEIR_NEVER) == WEIR_CANCELLED);
    return WEIR_CANCELLED;
}

void blocking_actor_is_interrupted(void) {
    weir_semaphore *semaphore = weir_semaphore_new(0, NULL);
    weir_graph *graph = graph_on_pool(1);
    weir_actor_new_with(
        graph, &(weir_actor_options){.turn = wait_in_vain, .state = semaphore, .blocking = true});
    expect(weir_graph_start(graph) == WEIR_OK);
    dawdle();
    static const weir_status results[] = {WEIR_STOPPED, WEIR_CANCELLED, WEIR_EINVAL};
    weir_status result = results[model_choose(3)];
    if (result == WEIR_STOPPED) weir_graph_stop(graph);
    if (result == WEIR_CANCELLED) weir_graph_cancel(graph);
    if (result == WEIR_EINVAL) weir_graph_fail(graph, weir_fail(result, "from outside"));
    expect(weir_graph_wait(graph, WEIR_NEVER) == result);
    weir_graph_free(graph);
    weir_semaphore_free(semaphore);
}

typedef struct offspring {
    stream items;
    int reports;
    weir_status result;
} offspring;

static void note_result(weir_graph *graph, weir_status result, void *state) {
    offspring *o = state;
    o->reports++;
    o->result = result;
    if (result == WEIR_OK) expect(o->items.taken == o->items.count);
}

static void *cancel_and_release(void *graph) {
    dawdle();
    weir_graph_cancel(graph);
    weir_graph_release(graph);
    return NULL;
}

static weir_status never(weir_actor *self, void *state) { return WEIR_EFAIL; }

/* The child is started while its parent may be ending, and cancelled from two sides. */
void child_ends_while_cancelled(void) {
    offspring o = {.items.count = 1};
    weir_semaphore *empty = weir_semaphore_new(0, NULL);
    weir_graph *parent = graph_on_pool(1);
    weir_permit_new(weir_actor_new(parent, "wait", never, NULL), empty, 1);
    expect(weir_graph_start(parent) == WEIR_OK);

    weir_graph *child =
        weir_graph_new(&(weir_graph_options){.parent = parent, .done = note_result, .context = &o});
    weir_out *out = add_producer(child, &o.items, false);
    weir_link(out, add_consumer(child, &o.items, false), 1);
    bool endless = !model_choose(3); /* only its parent's cancel ends it */
    if (endless) weir_permit_new(weir_actor_new(child, "wait", never, NULL), empty, 1);
    weir_semaphore_free(empty);
    pthread_t threads[2] = {
        thread_start(cancel_and_release, weir_graph_retain(parent)),
        thread_start(cancel_and_release, weir_graph_retain(endless ? parent : child))};
    weir_status started = weir_graph_start(child);
    expect(started == WEIR_OK || started == WEIR_ECLOSED);
    if (model_choose(2)) {
        weir_graph_release(child);
    } else {
        dawdle();
        expect(weir_graph_free(child) == WEIR_OK && o.reports == 1);
    }
    expect(weir_graph_wait(parent, WEIR_NEVER) == WEIR_CANCELLED);
    expect(o.reports == 1);
    expect(o.result == started || (started == WEIR_OK && o.result == WEIR_CANCELLED));
    expect(weir_graph_free(parent) == WEIR_OK);
    for (int i = 0; i < 2; i++) weir__thread_join(threads[i]);
}
