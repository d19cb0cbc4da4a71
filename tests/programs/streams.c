/* Sub-streams and restarts. */
#include "program.h"

#include <weir/streams.h>

/* ---- A sub-stream of up to two results for each item ---- */

typedef struct repeat {
    stage *stage;
    const tracked *item; /* borrowed, so that AddressSanitizer sees if it goes too soon */
    int made;
} repeat;

static int copies_of(int value) { return value % 3; }

/* It fails behind its first result, if it has any, and so is retried only if it has none. */
WEIR_GENERATE(next_copy, tracked, repeat)(tracked *result, repeat *r) {
    int value = *r->item->value;
    weir_status status = r->made == (copies_of(value) > 0) ? react(r->stage, value) : WEIR_OK;
    if (status < 0) return status;
    if (status != WEIR_OK || r->made == copies_of(value)) return WEIR_DONE;
    *result = tracked_make(value + r->made++);
    return WEIR_OK;
}

WEIR_STREAM(copies, tracked, tracked, stage)(weir_graph *graph, const tracked *item, stage *s) {
    repeat *r = weir_graph_alloc(graph, sizeof *r);
    if (r) *r = (repeat){s, item, 0};
    return weir_generate(graph, next_copy(r), NULL);
}

WEIR_MAP(same, tracked, tracked, void)(const tracked *item, tracked *result, void *unused) {
    *result = *item;
    return weir_kept(WEIR_OK);
}

typedef weir_out *flat_map_fn(weir_out *, weir_typed_stream, const weir_callback_options *);

/* A flat map has no init or finish, so a map after it takes those that the plan has drawn. */
static weir_out *flat_mapped(stage *s, weir_out *in, flat_map_fn *flat_map) {
    weir_callback_options own = s->callback;
    weir_callback_options rest = {.lanes = s->lanes, .init = own.init, .finish = own.finish};
    own.blocking = false;
    own.init = NULL;
    own.finish = NULL;
    weir_out *out = flat_map(in, copies(s), &own);
    return rest.init || rest.finish ? weir_map_parallel(out, same(s), &rest) : out;
}

BUILD(flat_map) { return flat_mapped(s, *in, weir_flat_map); }
BUILD(flat_map_unordered) { return flat_mapped(s, *in, weir_flat_map_unordered); }

MODEL(flat_map) {
    for (size_t i = 0; i < t->in[0]->count && !t->cut; i++) {
        int value = t->in[0]->items[i];
        if (copies_of(value) > 0) append(t->out, value);
        if (passes(t, value) && copies_of(value) > 1) append(t->out, value + 1);
    }
}

BUILD(flatten) {
    return weir_flatten(weir_batch(*in, 1 + s->count, 20 * WEIR_US, &s->options), ITEM, NULL);
}

/* ---- Restarts, after failures that pass ---- */

static weir_restart_options restart_options(stage *s) {
    s->own = weir_graph_alloc(GRAPH, sizeof(int));
    return (weir_restart_options){.capacity = s->inputs ? s->capacity : 0,
                                  .window = s->inputs && s->variant ? 1 + s->count : 0,
                                  .retries = 3,
                                  .backoff = 10 * WEIR_US};
}

/* Some calls fail, though not twice in a row, nor in an attempt that a stop has made the last. */
static weir_status stumble(stage *s) {
    int *calls = s->own;
    if (++*calls % s->period || s->program->was_upset) return WEIR_OK;
    return weir_fail(WEIR_EFAIL, "the line has dropped");
}

WEIR_GENERATE(next, tracked, stage)(tracked *result, stage *s) {
    weir_status status = stumble(s);
    return status < 0 ? status : count_up(s, result);
}

WEIR_STREAM(source, weir_attempt, tracked, stage)
(weir_graph *graph, const weir_attempt *a, stage *s) { return weir_generate(graph, next(s), NULL); }

/* An item for which the twist fails does so each time. A stage cannot skip. */
WEIR_MAP(plus_one, tracked, tracked, stage)(const tracked *item, tracked *result, stage *s) {
    weir_status status = react(s, *item->value);
    if (status < 0 || (status = stumble(s)) < 0) return status;
    *result = tracked_make(*item->value + 1);
    return WEIR_OK;
}

WEIR_STREAM(middle, weir_attempt, tracked, stage)
(weir_graph *graph, const weir_attempt *a, stage *s) {
    return weir_map(a->input, plus_one(s), NULL);
}

WEIR_MAP(record, tracked, int, stage)(const tracked *item, int *receipt, stage *s) {
    weir_status status = stumble(s);
    if (status == WEIR_OK) append(&s->seen, *receipt = *item->value);
    return status;
}

WEIR_FINISH(record_ending, record)(weir_status outcome, stage *s) {
    s->seen.ending = outcome == WEIR_OK ? WEIR_DONE : outcome;
    return outcome;
}

WEIR_STREAM(sink, weir_attempt, int, stage)(weir_graph *graph, const weir_attempt *a, stage *s) {
    return weir_map(a->input, record(s), &(weir_callback_options){.finish = record_ending});
}

BUILD(restart) {
    weir_restart_options options = restart_options(s);
    return weir_restart(GRAPH, source(s), &options);
}

BUILD(restart_stage) {
    weir_restart_options options = restart_options(s);
    return weir_restart_stage(*in, middle(s), &options);
}

MODEL(restart_stage) {
    for (size_t i = 0; i < t->in[0]->count; i++)
        if (t->stage->twist == SKIPS || passes(t, t->in[0]->items[i]))
            append(t->out, t->in[0]->items[i] + 1);
}

BUILD(restart_sink) {
    weir_restart_options options = restart_options(s);
    s->seen.ending = WEIR_CANCELLED; /* unless an attempt is made */
    weir_restart_sink(*in, sink(s), &options);
    return NULL;
}

enum { FLAT = CALLS | NEVER_ENDS | LANES | DOUBLES | TWO_PARTS };

KINDS({"flat_map", 1, 1, flat_map, model_flat_map, FLAT, NULL},
      {"flat_map_unordered", 1, 1, flat_map_unordered, model_flat_map, FLAT | SHUFFLES, NULL},
      {"flatten", 1, 1, flatten, model_same, 0, NULL},
      {"restart", 0, 1, restart, model_source, 0, NULL},
      {"restart_stage", 1, 1, restart_stage, model_restart_stage, DECIDES | NEVER_ENDS, NULL},
      {"restart_sink", 1, 0, restart_sink, model_same, 0, NULL})
