/* Building a program from its plan, running it, and checking that nothing is left. */
#include "program.h"

#include <stdio.h>

#define PERMITS 1

static void set_options(stage *s) {
    s->blocking &= s->program->threaded;
    s->options.capacity = s->capacity;
    s->callback = (weir_callback_options){
        .capacity = s->inputs ? s->capacity : 0,
        .lanes = s->lanes,
        .blocking = s->blocking,
        .init = s->has_init ? init : NULL,
        .finish = s->has_finish ? finish : NULL,
        .last = s->has_last ? trailer : NULL,
        .retries = s->retries,
        .backoff = 10 * WEIR_US,
        .skip = s->twist == FAILS_AND_SKIPS ? &s->dropped : NULL,
        .divert = s->twist == FAILS_AND_DIVERTS ? &s->diverted : NULL,
    };
    if (s->has_finish && !s->has_init) s->program->unfinished += (long)s->lanes;
}

/* Notes how far a source got, which is all that a stop leaves to chance. */
static weir_out *logged(stage *s, weir_out *stream) {
    relay *r = relay_new(s, stream);
    weir_in_set_sees_errors(r->in);
    r->log = &s->seen;
    return r->out;
}

static void build_stage(stage *s, weir_out **streams) {
    weir_out *in[MOST_PORTS] = {0};
    for (size_t i = 0; i < s->inputs; i++) in[i] = streams[s->in[i]];
    set_options(s);
    weir_out *first = s->kind->build(s, in);
    if (!s->inputs && s->program->upset == STOP) first = logged(s, first);
    for (size_t i = 0; i < s->outputs; i++) streams[s->out[i]] = i ? s->branches[i] : first;
    if (s->twist == FAILS_AND_DIVERTS) streams[s->dead_letters] = unbundled(s->diverted);
}

static weir_status upset_at_last(weir_actor *self, void *state) {
    upset_now(state);
    return WEIR_DONE;
}

static weir_status idle(weir_actor *self, void *state) { return WEIR_OK; }

static weir_status await_end(weir_actor *self, void *state) { return WEIR_DONE; }

/* Stands for the rest of a server, which something outside could always wake. */
static void add_ticker(weir_graph *graph) {
    weir_actor_options options = {.name = "ticker", .turn = idle, .background = true};
    weir_actor *ticker = weir_actor_new_with(graph, &options);
    weir_timer_every(weir_timer_new(ticker), WEIR_SECOND);
    options.turn = await_end;
    weir_in_from(weir_actor_new_with(graph, &options), weir_out_new(ticker, ITEM), 1);
}

static void build(program *p) {
    weir_out *streams[MOST_STREAMS];
    for (size_t i = 0; i < p->count; i++) {
        p->stages[i].program = p;
        build_stage(&p->stages[i], streams);
    }
    if (p->ticks) add_ticker(p->graph);
    if (!p->upset) return;
    if (p->moment == 0 && p->upset != ABORT) upset_now(p);
    weir_actor *actor = weir_actor_new_with(
        p->graph, &(weir_actor_options){
                      .name = "upset", .turn = upset_at_last, .state = p, .background = true});
    weir_timer_after(weir_timer_new(actor), p->latest);
}

const char *run(program *p, weir_runtime *runtime, bool threaded) {
    tracked_made = tracked_taken = tracked_dropped = 0;
    p->calls = p->unfinished = 0;
    p->was_upset = p->caught = p->unforgettable = false;
    p->threaded = threaded;
    p->graph = weir_graph_new(&(weir_graph_options){.runtime = runtime});
    p->permits = weir_semaphore_new(PERMITS, NULL);
    build(p);
    assert_ok(weir_graph_start(p->graph));
    p->result = weir_graph_wait(p->graph, weir_runtime_now(runtime) + 30 * WEIR_SECOND);
    p->error = weir_graph_error(p->graph) ? *weir_graph_error(p->graph) : (weir_error){0};
    if (p->result == WEIR_ETIMEOUT) weir_explain(p->graph, stdout);
    assert_ok(weir_graph_free(p->graph));
    for (size_t i = 0; i < p->count; i++)
        if (p->stages[i].kind->close) p->stages[i].kind->close(&p->stages[i]);
    size_t permits = weir_semaphore_available(p->permits);
    weir_semaphore_free(p->permits);

    if (p->result == WEIR_ETIMEOUT) return "the program ends";
    if (tracked_made != tracked_taken + tracked_dropped)
        return "each item is taken or dropped once";
    if (p->unfinished) return "each finish is called once";
    return permits == PERMITS ? NULL : "each permit comes back";
}
