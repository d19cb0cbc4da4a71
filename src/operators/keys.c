/* State by key in one lane.
 *
 * A turn either closes the states that are due or takes items. It looks up the states of a run of
 * items, and then the callback's own loop goes through them. A run ends before an item that has no
 * state yet, so none is made for an item that the callback never gets. */
#include "keyed.h"

const weir_typed_close weir_no_close;

/* What weir__call() makes of WEIR_MORE. */
#define AGAIN (WEIR_MORE & ~WEIR_KEPT)

/* Closing. */

static weir__entry *next_to_close(weir__keyed *k) {
    if (k->midway) return NULL;
    return k->finished ? k->finished : weir__table_due(&k->table, k->now);
}

static weir_status close_some(weir__keyed *k) {
    const weir__operator *op = &k->lane.op;
    if (k->close.run && k->lane.lacks_permit) return WEIR_OK;
    size_t room, made = 0;
    unsigned char *results = weir_out_span(op->out, &room);
    size_t left = weir__lane_single(&k->lane) ? 1 : weir_actor_budget(op->actor, room);
    weir_status status = WEIR_OK;
    for (weir__entry *entry; left > 0 && (entry = next_to_close(k)); left--) {
        weir_key key = {.end = k->place ? entry->due : 0, .ending = k->ending};
        status =
            weir__table_close(&k->table, &k->close, entry, key, results + made * op->result.size);
        if (status < 0) break;
        made += status != WEIR_SKIP;
        k->finished = status == WEIR_MORE ? entry : NULL;
        if (!k->finished) weir__table_remove(&k->table, entry);
    }
    weir_out_advance(op->out, made);
    return status < 0 ? status : WEIR_OK;
}

static weir_status meet_ending(weir__keyed *k) {
    weir_status status = weir_in_status(k->lane.op.in);
    if (status < 0) return weir__pass_ending(k->lane.op.in);
    if (status == WEIR_OK || !k->close.run || (status == WEIR_STOPPED && k->drops_stopped))
        return status;
    k->ending = status;
    k->now = WEIR__END_OF_TIME;
    return WEIR_OK;
}

/* Taking items. */

/* Fails an item without a call, which is not worth retrying. */
static weir_status refuse(weir__keyed *k, weir_status status) {
    k->lane.failures = k->lane.options.retries;
    return status;
}

/* Calls the callback for up to `count` items, in the window at `start`. It returns and counts as
 * weir__call() does, and leaves the state of the item after those that are taken in `*stopped`. */
static weir_status call_run(weir__keyed *k, void *items, size_t count, void *results,
                            void **stopped) {
    weir__caller *caller = &k->lane.caller;
    void *states[WEIR__MAX_FIND];
    size_t found =
        weir__table_find(&k->table, items, weir__min(count, k->lookahead), k->start, states);
    bool is_new = found == 0;
    if (is_new) {
        weir_status status = weir__table_add(&k->table, items, k->start, k->start + k->due, states);
        if (status < 0) return refuse(k, status);
        found = 1;
    }
    for (size_t i = 0; k->idle && i < found; i++)
        weir__entry_of(&k->table, states[i])->due = k->due;
    weir_status status;
    if (k->start == k->last) {
        caller->calls.other = states;
        status = weir__call(caller, items, results, found);
    } else { /* the item stays, for its other windows */
        status = weir__call_once(&caller->callback, k->lane.state, items, states, NULL);
    }
    size_t taken = caller->calls.taken;
    if (taken < found) *stopped = states[taken];
    k->lookahead = weir__min(taken + k->lookahead / 2 + 1, WEIR__MAX_FIND);
    if (is_new && status < 0) weir__table_remove(&k->table, weir__entry_of(&k->table, *states));
    return status;
}

/* A turn's way through the spans of its input and its output. */
typedef struct progress {
    unsigned char *items, *results;
    size_t room, taken, made;
    size_t left; /* calls, for which there are items */
} progress;

/* Takes an item that the callback has ended or kept when it may not. */
static weir_status misuse(weir__keyed *k, progress *p, bool to_drop) {
    if (to_drop) weir_type_drop(&k->lane.op.item, p->items + p->taken * k->lane.op.item.size, 1);
    p->taken++;
    return weir_fail(WEIR_EMISUSE,
                     "callback \"%s\" cannot end a time window, or keep an item that "
                     "has further windows",
                     k->lane.caller.callback.name);
}

/* Makes a run of calls. Returns WEIR_OK to go on, WEIR_YIELD to end the turn, or a failure, of the
 * next item if that is `midway`. */
static weir_status advance(weir__keyed *k, progress *p) {
    weir__caller *caller = &k->lane.caller;
    const weir__operator *op = &k->lane.op;
    unsigned char *items = p->items + p->taken * op->item.size;
    unsigned char *results = p->results + p->made * op->result.size;
    size_t count = k->midway && k->place ? 1 : p->left;
    weir_status status = k->place && !k->midway ? k->place(k, items, &count) : WEIR_OK;
    if (status == WEIR_SKIP) p->taken++, p->left--;
    if (status == WEIR_SKIP || status == WEIR_EAGAIN) return status < 0 ? WEIR_YIELD : WEIR_OK;
    k->midway = true;
    if (status < 0) return refuse(k, status);

    void *stopped = NULL;
    caller->calls.taken = caller->calls.made = 0;
    status = call_run(k, items, count, k->folds ? NULL : results, &stopped);
    p->taken += caller->calls.taken;
    p->left -= caller->calls.taken;
    if (!k->folds) p->made += caller->calls.made;
    if (status < 0) return status;
    if (k->start != k->last && status <= WEIR_SKIP) {
        k->start += k->slide;
        return WEIR_OK;
    }
    if (status == AGAIN) {
        if (!k->folds)
            weir_type_weigh(&op->result, p->results + p->made++ * op->result.size, 1,
                            &caller->weight);
        p->left--;
        return WEIR_OK;
    }
    k->midway = false;
    if (status == WEIR_OK) return status;
    if (k->place) return misuse(k, p, k->start != k->last && status < WEIR_KEPT);
    p->taken++;
    k->finished = weir__entry_of(&k->table, stopped);
    return WEIR_YIELD;
}

/* Whether the options apply to a failure. An item that is in some of its windows can only be tried
 * again. */
static bool may_settle(const weir__keyed *k, weir_status status) {
    if (!k->midway || k->start == k->first) return k->midway;
    weir_error error;
    weir_error_capture(&error, status);
    bool retries = weir__may_retry(&k->lane.options, k->lane.failures, &error);
    weir_fail_with(&error);
    return retries;
}

static weir_status take_some(weir__keyed *k) {
    weir__lane *lane = &k->lane;
    progress p = {0};
    p.items = weir_in_span(lane->op.in, &p.left);
    if (p.left == 0) return meet_ending(k);
    if (lane->lacks_permit) return WEIR_OK;
    p.results = weir_out_span(lane->op.out, &p.room);
    if (!k->folds) p.left = weir__min(p.left, p.room);
    p.left = weir__lane_single(lane) ? 1 : weir_actor_budget(lane->op.actor, p.left);
    if (k->idle) k->due = weir_after(k->idle);
    lane->caller.weight.bytes = 0;
    weir_status status = WEIR_OK;
    while (status == WEIR_OK && p.left > 0 && !weir__is_heavy(&lane->caller))
        status = advance(k, &p);
    weir_out_advance(lane->op.out, p.made);

    if (status == WEIR_YIELD) status = WEIR_OK;
    if (status >= 0 || may_settle(k, status))
        status = weir__lane_settle(lane, p.items + p.taken * lane->op.item.size, status);
    if (status == WEIR_SKIP) k->midway = false;
    weir_in_advance(lane->op.in, p.taken + (status == WEIR_SKIP));
    return status == WEIR_SKIP || status == WEIR_EAGAIN ? WEIR_OK : status;
}

static bool has_calls(weir__keyed *k) {
    return next_to_close(k) ? k->close.run != NULL : weir_available(k->lane.op.in) > 0;
}

static weir_status keyed_turn(weir_actor *self, void *state) {
    weir__keyed *k = state;
    if (k->timer && weir_timer_ticks(k->timer)) {
        k->now = weir_now();
        k->armed = WEIR_NEVER;
    }
    weir_status status = next_to_close(k) ? close_some(k) : take_some(k);
    if (status != WEIR_OK) return status;
    bool takes = !next_to_close(k);
    if (takes && k->ending) return k->ending;
    if (k->lane.limit) weir__lane_expect_calls(&k->lane, has_calls(k));
    if (takes != k->gate_is_on) weir_port_switch(k->gate, k->gate_is_on = takes);
    if (k->timer && takes && k->armed != weir__table_next_due(&k->table))
        weir_timer_at(k->timer, k->armed = weir__table_next_due(&k->table));
    return WEIR_OK;
}

static weir_status keyed_finish(weir_actor *self, void *state, weir_status outcome) {
    weir__table_clear(&((weir__keyed *)state)->table);
    return WEIR_OK;
}

/* Building. */

bool weir__check_key_plan(weir__key_plan *plan, weir_out *stream, unsigned uses) {
    weir_graph *graph = weir_out_graph(stream);
    weir_callback_options *options = &plan->options.callback;
    const weir_callback *update = &plan->update, *close = &plan->close;
    *options = weir__callback_options(options, update, "state by key");
    if (options->lanes > 1) uses |= WEIR__WINDOW;
    if (plan->options.idle > INT64_MAX / 2) plan->options.idle = 0;
    if (!weir__check_options(graph, options, uses | WEIR__CAPACITY, update, stream) ||
        !weir__callback_copy(graph, &plan->key, stream))
        return false;
    if (plan->options.idle < 0) {
        weir_fail(WEIR_EINVAL, "actor \"%s\": `idle` must not be negative", options->name);
    } else if (!close->run) {
        if (!plan->folds) return true;
        weir_fail(WEIR_EINVAL, "actor \"%s\": a fold needs a callback to close", options->name);
    } else if (!weir__named_alike(close->other, update->other)) {
        weir_fail(WEIR_EINVAL, "callback \"%s\" takes a state of \"%s\", but \"%s\" one of \"%s\"",
                  close->name, close->other->name, update->name, update->other->name);
    } else if (!plan->folds && !weir__named_alike(close->result, update->result)) {
        weir_fail(WEIR_EINVAL, "callback \"%s\" makes \"%s\", but \"%s\" makes \"%s\"", close->name,
                  close->result->name, update->name, update->result->name);
    } else {
        return true;
    }
    weir_graph_fail(graph, WEIR_EINVAL);
    return false;
}

bool weir__keyed_ports(weir__operator *op, weir__table *table, const weir__key_plan *plan,
                       weir_out *stream) {
    return weir__add_input(op, stream) &&
           weir__add_output(op, plan->folds ? plan->close.result : plan->update.result) &&
           weir__table_init(table, op, &plan->key, plan->update.other, plan->options.max_keys,
                            plan->options.max_bytes);
}

void *weir__keyed_new(weir_out *stream, const weir__key_plan *plan, size_t size) {
    weir_graph *graph = weir_out_graph(stream);
    const weir_callback_options *options = &plan->options.callback;
    weir__kind *kind = weir_graph_alloc(graph, sizeof *kind);
    if (!kind) return NULL;
    *kind = (weir__kind){NULL, size, keyed_turn, keyed_finish};
    weir__keyed *k = weir__lane_new(graph, kind, &plan->update, options);
    weir__operator *op = (weir__operator *)k;
    if (!k || !weir__keyed_ports(op, &k->table, plan, stream)) return NULL;
    k->lane.asks_late = true;
    k->close = plan->close;
    k->folds = plan->folds;
    k->idle = plan->options.idle;
    k->armed = WEIR_NEVER;
    k->now = INT64_MIN;
    k->lookahead = 1;
    k->gate = WEIR_PORT(op->in);
    k->gate_is_on = true;
    if (k->idle) {
        k->timer = weir_timer_new(op->actor);
        k->gate = weir__either(op, k->timer, k->gate);
        weir_port_switch(k->gate, k->gate_is_on = false); /* an init must not wait for it */
    }
    if (!weir__lane_complete(&k->lane, k->folds ? WEIR__FOLDS : WEIR__MAPS, NULL)) return NULL;
    weir__publish_diverted(graph, &k->lane.diverter.out, 1, options);
    return k;
}

static weir_out *by_key(weir_out *stream, weir__key_plan plan, const weir_key_options *options) {
    if (options) plan.options = *options;
    if (!weir__check_key_plan(&plan, stream, WEIR__LANES)) return NULL;
    if (plan.options.callback.lanes > 1) return weir__keyed_lanes(stream, &plan);
    weir__keyed *k = weir__keyed_new(stream, &plan, sizeof *k);
    return k ? weir__stream(&k->lane.op) : NULL;
}

weir_out *(weir_update_by_key)(weir_out *stream, weir_callback key, weir_typed_update update,
                               weir_typed_close close, const weir_key_options *options) {
    WEIR_CHECK_RESERVED(weir_out_graph(stream), options);
    if (options) weir_check_reserved(weir_out_graph(stream), options->callback.reserved, __func__);
    weir__key_plan plan = {.key = key, .update = update.callback, .close = close.callback};
    return by_key(stream, plan, options);
}

weir_out *(weir_fold_by_key)(weir_out *stream, weir_callback key, weir_typed_accumulate add,
                             weir_typed_close close, const weir_key_options *options) {
    WEIR_CHECK_RESERVED(weir_out_graph(stream), options);
    if (options) weir_check_reserved(weir_out_graph(stream), options->callback.reserved, __func__);
    weir__key_plan plan = {
        .key = key, .update = add.callback, .close = close.callback, .folds = true};
    return by_key(stream, plan, options);
}
