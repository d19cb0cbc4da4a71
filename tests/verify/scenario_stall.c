/* Scenarios for the survey that finds stalls. */
#include "scenario.h"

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
