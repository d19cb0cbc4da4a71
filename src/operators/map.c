/* Operators whose lanes take items from a link and put results in a link. */
#include "lane.h"

typedef struct stage {
    weir__lane lane;
    union {
        weir_generate_fn *generate;
        weir_map_fn *map;
        weir_expand_fn *expand;
        weir_fold_fn *fold;
        weir_each_fn *each;
    } call;
    weir_port *pool;
    weir_bytes buffer;  /* from it, for the present call */
    size_t cursor;      /* of an expansion */
    void *total;        /* of a scan or fold, while it owns that */
    weir_status broken; /* a failure that is not the callback's, so no option applies to it */
    weir_status ending; /* what `last` is told */
} stage;

static weir_turn_fn each_turn;

/* One call of the callback. */
typedef weir_status step_fn(stage *s, void *item, void *result);

/* With a pool, makes `result` start with the buffer that this turn holds. */
static weir_status lend_buffer(stage *s, void *result) {
    if (!s->pool) return WEIR_OK;
    weir_status status =
        weir_pool_take(s->pool, &s->buffer, weir_pool_buffer_size(s->lane.options.pool));
    memcpy(result, &s->buffer, sizeof s->buffer);
    return status;
}

/* Releases that buffer, unless the call that returned `status` has made it a result. */
static void reclaim_buffer(stage *s, weir_status status) {
    if (s->pool && status != WEIR_OK) weir_bytes_release(&s->buffer);
}

/* How many of `wanted` calls this turn makes. */
static size_t calls(stage *s, size_t wanted) {
    if (s->pool || weir__lane_single(&s->lane)) return 1;
    return weir_actor_budget(s->lane.op.actor, wanted);
}

static weir_status last_turn(weir_actor *self, void *state) {
    (void)self;
    stage *s = state;
    weir__lane *lane = &s->lane;
    size_t room;
    void *result = weir_out_span(lane->op.out, &room);
    weir_status status = lend_buffer(s, result);
    if (status == WEIR_OK) status = lane->options.last(lane->state, s->ending, result);
    reclaim_buffer(s, status);
    weir_out_advance(lane->op.out, status == WEIR_OK);
    return status < 0 ? status : s->ending;
}

/* What a turn returns to end the stream cleanly, which `last` may have to do first. */
static weir_status end(stage *s, weir_status ending) {
    if (!s->lane.options.last) return ending;
    s->ending = ending;
    weir_in_cancel(s->lane.op.in);
    weir_actor_become(s->lane.op.actor, last_turn);
    return WEIR_OK;
}

/* Ends the turn whose last call, on `item`, returned `status`, after `taken` items before it. */
static weir_status settle(stage *s, size_t taken, void *item, weir_status status) {
    reclaim_buffer(s, status);
    status = weir__lane_settle(&s->lane, item, status);
    if (item) weir_in_advance(s->lane.op.in, taken + (status >= 0));
    if (item && status >= 0) s->cursor = 0;
    if (status > WEIR_SKIP) return end(s, status);
    return status == WEIR_SKIP || status == WEIR_EAGAIN ? WEIR_OK : status;
}

/* A turn of `step` after `step`. It is inlined, so that each kind has a loop of its own. */
static inline __attribute__((always_inline)) weir_status run(stage *s, step_fn *step, bool takes,
                                                             bool puts) {
    const weir__operator *op = &s->lane.op;
    size_t count = SIZE_MAX, room = SIZE_MAX, made = 0, taken = 0;
    unsigned char *item = takes ? weir_in_span(op->in, &count) : NULL;
    if (count == 0) return end(s, weir_in_status(op->in));
    unsigned char *result = puts ? weir_out_span(op->out, &room) : NULL;
    weir_status status = puts ? lend_buffer(s, result) : WEIR_OK;
    if (status < 0) return status;
    const size_t last = calls(s, weir__min(count, room)) - 1;
    const size_t item_size = op->item.size, result_size = op->result.size;
    for (;; taken++) {
        status = step(s, item, result);
        if (__builtin_expect(status == WEIR_OK, 1)) {
            made++;
            if (puts) result += result_size;
        } else if (status != WEIR_SKIP) {
            break;
        }
        if (taken == last) break;
        if (takes) item += item_size;
    }
    if (puts) weir_out_advance(op->out, made);
    return settle(s, taken, item, status);
}

/* Makes a stage that takes `stream`, unless it is a source, and puts `type`, unless it is a sink.
 * The caller sets its callback, which `callable` says is there. */
static stage *stage_new(weir_graph *graph, weir_out *stream, const weir_type *type,
                        const weir__kind *kind, bool callable, void *context, atomic_uint *team,
                        const weir_callback_options *options) {
    stage *s = weir__lane_new(graph, kind, context, options);
    weir__operator *op = (weir__operator *)s;
    if (!weir__require(op, callable, "the callback is NULL")) return NULL;
    if (stream && !weir__add_input(op, stream)) return NULL;
    if (kind->turn != each_turn && !weir__add_output(op, type)) return NULL;
    if (options->pool) {
        if (!weir__check_pooled(op, &op->result)) return NULL;
        s->pool = weir_pool_port_new(op->actor, options->pool);
        /* An ending must not wait for a buffer: whoever has them all may be waiting for it. */
        if (stream && !options->last) weir_in_set_ends_actor(op->in);
    }
    return weir__lane_complete(&s->lane, team) ? s : NULL;
}

/* The same for an operator that is this one stage. `uses` is as for weir__check_options(). */
static stage *serial_new(weir_graph *graph, weir_out *stream, const weir_type *type,
                         const weir__kind *kind, unsigned uses, bool callable, void *context,
                         const weir_callback_options *options) {
    weir_callback_options all = weir__callback_options(options, kind->name);
    stage *s = weir__check_options(graph, &all, uses | (stream ? WEIR__CAPACITY : 0))
                   ? stage_new(graph, stream, type, kind, callable, context, NULL, &all)
                   : NULL;
    if (s) {
        weir__publish_diverted(graph, &s->lane.diverter.out, 1, &all);
    } else if (all.finish && !all.init && !all.state_size) {
        /* It may own `context`. A NULL stream does not say which error it stands for. */
        const weir_error *error = graph ? weir_graph_error(graph) : NULL;
        all.finish(context, error ? weir_fail_with(error) : WEIR_CANCELLED);
    }
    return s;
}

static weir_status generate_step(stage *s, void *item, void *result) {
    (void)item;
    return s->call.generate(s->lane.state, result);
}

static weir_status generate_turn(weir_actor *self, void *state) {
    (void)self;
    return run(state, generate_step, false, true);
}

weir_out *weir_generate(weir_graph *graph, const weir_type *type, weir_generate_fn *generate,
                        void *context, const weir_callback_options *options) {
    static const weir__kind kind = {"generate", sizeof(stage), generate_turn, NULL};
    stage *s = serial_new(graph, NULL, type, &kind, WEIR__POOL, generate, context, options);
    if (!s) return NULL;
    s->call.generate = generate;
    return weir__stream(&s->lane.op);
}

static weir_status map_step(stage *s, void *item, void *result) {
    return s->call.map(s->lane.state, item, result);
}

static weir_status map_turn(weir_actor *self, void *state) {
    (void)self;
    return run(state, map_step, true, true);
}

weir_out *weir_map(weir_out *stream, const weir_type *type, weir_map_fn *map, void *context,
                   const weir_callback_options *options) {
    static const weir__kind kind = {"map", sizeof(stage), map_turn, NULL};
    stage *s = serial_new(weir__graph_of(stream), stream, type, &kind, WEIR__POOL | WEIR__LAST, map,
                          context, options);
    if (!s) return NULL;
    s->call.map = map;
    return weir__stream(&s->lane.op);
}

static weir_status each_step(stage *s, void *item, void *result) {
    (void)result;
    return s->call.each(s->lane.state, item);
}

static weir_status each_turn(weir_actor *self, void *state) {
    (void)self;
    return run(state, each_step, true, false);
}

void weir_for_each(weir_out *stream, weir_each_fn *each, void *context,
                   const weir_callback_options *options) {
    static const weir__kind kind = {"for each", sizeof(stage), each_turn, NULL};
    stage *s = serial_new(weir__graph_of(stream), stream, NULL, &kind, 0, each, context, options);
    if (s) s->call.each = each;
}

static weir_status expand_turn(weir_actor *self, void *state) {
    (void)self;
    stage *s = state;
    const weir__operator *op = &s->lane.op;
    size_t count, room, made = 0, taken = 0;
    unsigned char *item = weir_in_span(op->in, &count);
    if (count == 0) return end(s, weir_in_status(op->in));
    unsigned char *results = weir_out_span(op->out, &room);
    weir_status status = lend_buffer(s, results);
    if (status < 0) return status;
    for (size_t left = calls(s, room); left > 0 && taken < count; left--) {
        status = s->call.expand(s->lane.state, item, &s->cursor, results + made * op->result.size);
        if (status < 0) break;
        if (status == WEIR_OK) {
            made++;
        } else if (status != WEIR_SKIP) {
            if (op->item.drop) op->item.drop(item);
            item += op->item.size;
            taken++;
            s->cursor = 0;
        }
    }
    weir_out_advance(op->out, made);
    if (status < 0) return settle(s, taken, item, status);
    weir_in_advance(op->in, taken);
    return settle(s, 0, NULL, status == WEIR_OK ? WEIR_OK : WEIR_SKIP);
}

weir_out *weir_expand(weir_out *stream, const weir_type *type, weir_expand_fn *expand,
                      void *context, const weir_callback_options *options) {
    static const weir__kind kind = {"expand", sizeof(stage), expand_turn, NULL};
    stage *s = serial_new(weir__graph_of(stream), stream, type, &kind, WEIR__POOL | WEIR__LAST,
                          expand, context, options);
    if (!s) return NULL;
    s->call.expand = expand;
    return weir__stream(&s->lane.op);
}

static weir_status fold_step(stage *s, void *item, void *result) {
    (void)result;
    return s->call.fold(s->lane.state, s->total, item);
}

static weir_status fold_turn(weir_actor *self, void *state) {
    (void)self;
    stage *s = state;
    weir_status status = run(s, fold_step, true, false);
    if (status == WEIR_DONE || status == WEIR_STOPPED) {
        weir_put_sized(s->lane.op.out, s->total, s->lane.op.result.size);
        s->total = NULL;
    }
    return status;
}

static weir_status scan_step(stage *s, void *item, void *result) {
    weir_status status = fold_step(s, item, NULL);
    if (status != WEIR_OK) return status;
    const weir_type *type = &s->lane.op.result;
    if (!type->clone) {
        weir__copy(result, s->total, type->size);
        return WEIR_OK;
    }
    s->broken = type->clone(result, s->total);
    return s->broken < 0 ? WEIR_DONE : WEIR_OK; /* the item has been taken, so no retry */
}

static weir_status scan_turn(weir_actor *self, void *state) {
    (void)self;
    stage *s = state;
    weir_status status = run(s, scan_step, true, true);
    return s->broken < 0 ? s->broken : status;
}

static weir_status drop_total(weir_actor *self, void *state, weir_status outcome) {
    (void)self, (void)outcome;
    stage *s = state;
    if (s->total) weir_type_drop(&s->lane.op.result, s->total, 1);
    return WEIR_OK;
}

static stage *total_new(weir_out *stream, const weir_type *type, const void *initial,
                        const weir__kind *kind, weir_fold_fn *fold, void *context,
                        const weir_callback_options *options) {
    stage *s = serial_new(weir__graph_of(stream), stream, type, kind, 0, fold, context, options);
    if (s) s->total = weir_graph_alloc(s->lane.op.graph, type->size);
    if (!s || !s->total) {
        if (type && initial) weir_type_drop(type, (void *)initial, 1);
        return NULL;
    }
    if (initial) memcpy(s->total, initial, type->size);
    s->call.fold = fold;
    return s;
}

weir_out *weir_fold(weir_out *stream, const weir_type *type, const void *initial,
                    weir_fold_fn *fold, void *context, const weir_callback_options *options) {
    static const weir__kind kind = {"fold", sizeof(stage), fold_turn, drop_total};
    stage *s = total_new(stream, type, initial, &kind, fold, context, options);
    return s ? s->lane.op.out : NULL;
}

weir_out *weir_scan(weir_out *stream, const weir_type *type, const void *initial,
                    weir_fold_fn *fold, void *context, const weir_callback_options *options) {
    static const weir__kind kind = {"scan", sizeof(stage), scan_turn, drop_total};
    stage *s = total_new(stream, type, initial, &kind, fold, context, options);
    if (!s || !weir__require(&s->lane.op, type->clone || !type->drop,
                             "the total owns something, and its type has no clone"))
        return NULL;
    return weir__stream(&s->lane.op);
}

/* A lane that completed the stream would cut off the other lanes' results of earlier items. */
static weir_status keyed_step(stage *s, void *item, void *result) {
    weir_status status = map_step(s, item, result);
    if (status > WEIR_SKIP)
        s->broken = weir_fail(WEIR_EMISUSE, "one lane of a map by key cannot end the stream");
    return status;
}

static weir_status keyed_turn(weir_actor *self, void *state) {
    (void)self;
    stage *s = state;
    weir_status status = run(s, keyed_step, true, true);
    if (s->broken < 0) status = s->broken;
    return status < 0 ? weir__lane_fail(&s->lane, status) : status;
}

weir_out *weir_map_by_key(weir_out *stream, const weir_type *type, weir_key_fn *key,
                          weir_map_fn *map, void *context, const weir_callback_options *options) {
    static const weir__kind kind = {"map by key", sizeof(stage), keyed_turn, NULL};
    weir_graph *graph = weir__graph_of(stream);
    weir_callback_options all = weir__callback_options(options, kind.name);
    if (!weir__check_options(graph, &all, WEIR__CAPACITY | WEIR__LANES | WEIR__POOL)) return NULL;
    size_t count = weir__lane_count(graph, &all);
    weir_out **streams = weir_graph_alloc(graph, count * sizeof(weir_out *));
    weir_out **diverts = weir_graph_alloc(graph, count * sizeof(weir_out *));
    atomic_uint *failures = weir_graph_alloc(graph, sizeof *failures);
    if (!failures) return NULL;

    weir_operator_options ends = {.name = all.name, .capacity = all.capacity};
    weir__scatter(stream, streams, count, key, context, failures, &ends);
    for (size_t i = 0; i < count; i++) {
        weir__name name;
        weir_callback_options own = weir__lane_options(&all, i, &name);
        stage *s = stage_new(graph, streams[i], type, &kind, map, context, failures, &own);
        if (!s) return NULL;
        s->call.map = map;
        streams[i] = s->lane.op.out;
        diverts[i] = s->lane.diverter.out;
    }
    weir__publish_diverted(graph, diverts, count, &all);
    weir__name name = weir__part_name(all.name, "results");
    ends.name = name.text;
    return weir__gather(graph, streams, count, failures, &ends);
}
