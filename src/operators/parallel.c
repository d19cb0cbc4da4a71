/* The parallel map. One actor, the keeper, moves items into a window and results out of it, and
 * lends runs of items to lanes, which work on them in place.
 *
 * A lane has one run at a time, so no item is stuck behind a slow one while another lane is idle.
 * Runs are sized by how long the last took. When even the longest would be over before another
 * core could start on it, the keeper makes the calls itself, from link to link. */
#include "job.h"

enum {
    LOOKS = 16,      /* at the clock, in the time of a job */
    MAX_STRIDE = 32, /* the most calls between two of them */
    TOO_SHORT = 12,  /* a job is not worth lending if so many would fit in that time */
    MAX_DEFERRALS = 8
};

/* The default window, in items for each lane. Cheap items need a deep one, to make runs that are
 * worth lending. Items that own memory may own a lot, so dear ones use only part of theirs. */
enum {
    MIN_WINDOW = 4,
    BLOCKING_WINDOW = 8,
    DEAR_WINDOW = 32,
    OWNING_WINDOW = 256,
    PLAIN_WINDOW = 2048
};
#define WINDOW_BYTES ((size_t)128 << 10)

/* The members of the keeper's group. Each lane's link back follows. */
enum { INPUT, OUTPUT, FIRST_LANE };

typedef struct keeper {
    weir__operator op;
    weir__window window;
    weir_port *group;
    weir__diverter diverter;
    weir_pool *pool;
    weir_port *pool_port;
    weir__hand **hands, **idle;
    size_t count, idle_count;
    size_t pace; /* how many items a lane does in WEIR__JOB_TIME */
    size_t max_run;
    size_t least_window; /* how much of it is used however dear the items are */
    unsigned deferrals;
    bool may_call; /* the keeper itself, with an idle lane's state */
    weir_status input_ending;
    size_t running;     /* lanes that have not ended */
    weir_status ending; /* of the stream, once that is known */
    weir_error error;   /* if that is a failure */
    atomic_uint failures;
    atomic_size_t actors; /* that have not finished */
} keeper;

/* The last of the actors to finish drops what the window holds. */
static weir_status leave(weir_actor *self, void *state, weir_status outcome) {
    (void)self, (void)outcome;
    keeper *k = state;
    /* Acquire and release: pairs with itself, so the last sees all that the others wrote. */
    if (atomic_fetch_sub_explicit(&k->actors, 1, memory_order_acq_rel) != 1) return WEIR_OK;
    for (size_t i = 0; i < k->count; i++) {
        weir__hand *hand = k->hands[i];
        if (hand->run.count == 0) continue;
        if (hand->fate == WEIR__FINAL)
            weir__window_close(&k->window, &hand->run);
        else
            weir__window_take_back(&k->window, &hand->run, 0);
    }
    weir__window_clear(&k->window, &k->op, k->pool);
    return WEIR_OK;
}

static weir_status hand_finish(weir_actor *self, void *state, weir_status outcome) {
    weir__hand *hand = state;
    return hand->keeper ? leave(self, hand->keeper, outcome) : WEIR_OK;
}

static size_t run_size(const keeper *k) { return weir__min(k->pace, k->max_run); }

static bool calls_itself(const keeper *k) {
    return k->may_call && k->pace / TOO_SHORT > k->max_run;
}

/* Sizes the next runs by how long `done` items took. They shrink at once and grow by steps. */
static void learn_pace(keeper *k, size_t done, weir_time took) {
    if (done == 0) return;
    uint64_t fit = (uint64_t)WEIR__JOB_TIME * done / (uint64_t)(took + 1);
    k->pace = weir__min(weir__limit(fit + 1), weir__min(2 * k->pace, WEIR_MAX_RING));
}

static void send_job(keeper *k, weir__hand *hand) {
    hand->stride = weir__min(k->pace / LOOKS + 1, MAX_STRIDE);
    weir_try_put(hand->go, &(weir__token){0});
}

static void lend_runs(keeper *k) {
    for (; k->idle_count; k->idle_count--) {
        weir__hand *hand = k->idle[k->idle_count - 1];
        if (!weir__window_lend(&k->window, run_size(k), &hand->run)) break;
        send_job(k, hand);
    }
}

static void receive_job(keeper *k, weir__hand *hand) {
    learn_pace(k, hand->run.done, hand->took);
    if (hand->fate == WEIR__DIVERTED) {
        weir__divert(&k->diverter, weir__job_item(hand), &hand->error);
        weir__job_pass_over(hand, WEIR__UNTOUCHED);
    }
    if (hand->fate == WEIR__RETRIED) {
        weir__window_take_back(&k->window, &hand->run, 1);
        send_job(k, hand);
        return;
    }
    if (hand->fate == WEIR__UNTOUCHED) {
        weir__window_take_back(&k->window, &hand->run, 0);
    } else if (weir__window_close(&k->window, &hand->run)) {
        k->ending = hand->ending;
        if (hand->ending < 0) k->error = hand->error;
    }
    hand->fate = WEIR__UNTOUCHED;
    k->idle[k->idle_count++] = hand;
}

/* Gives up to `count` slots from `first` on a buffer each, in order, and returns how many. */
static size_t claim_buffers(keeper *k, size_t first, size_t count, bool *holds_one) {
    size_t size = weir_pool_buffer_size(k->pool), claimed = 0;
    for (; claimed < count; claimed++, *holds_one = false) {
        void *result = k->window.slots.results + (first + claimed) * k->op.result.size;
        weir_status status = *holds_one ? weir_pool_take(k->pool_port, result, size)
                                        : weir_pool_try_acquire(k->pool, result, size);
        if (status != WEIR_OK) break;
    }
    return claimed;
}

/* Moves items into the window, and returns how many of those that were there are left. */
static size_t fill(keeper *k, bool holds_buffer) {
    size_t first, count = weir_available(k->op.in), size = k->op.item.size;
    size_t most = 2 * k->count * run_size(k);
    if (most < k->least_window) most = k->least_window;
    bool starved = false;
    for (size_t run; count > 0 && !starved && k->window.used < most; count -= run) {
        size_t wanted = weir__min(count, most - k->window.used);
        size_t vacant = weir__window_vacancy(&k->window, wanted, &first);
        if (vacant == 0) break;
        run = k->pool ? claim_buffers(k, first, vacant, &holds_buffer) : vacant;
        starved = run < vacant;
        weir__take_many(k->op.in, k->window.slots.items + first * size, size, run);
        weir__window_fill(&k->window, run);
    }
    if (k->pool) weir_port_switch(k->pool_port, starved);
    return count;
}

/* Has a lane settle the failure of the next item of the input, as if it had made the call. */
static void hand_over_failure(keeper *k, weir_status status) {
    weir__hand *hand = k->idle[k->idle_count - 1];
    weir_error_capture(&hand->error, status);
    hand->fate = WEIR__FAILED;
    size_t slot, size = k->op.item.size;
    weir__window_vacancy(&k->window, 1, &slot);
    weir__take_many(k->op.in, k->window.slots.items + slot * size, size, 1);
    weir__window_fill(&k->window, 1);
    k->pace = 1;
}

/* Maps items from the input to the output, while the window is empty and so every lane idle.
 * Returns false if there is no room. */
static bool call_directly(keeper *k) {
    size_t count, room, done = 0, made = 0;
    unsigned char *items = weir_in_span(k->op.in, &count);
    if (count == 0) return true;
    unsigned char *results = weir_out_span(k->op.out, &room);
    if (room == 0) return false;
    const weir__hand *hand = k->idle[k->idle_count - 1];
    const size_t item_size = k->op.item.size, result_size = k->op.result.size;
    weir_status status = WEIR_OK;
    weir_time start = weir_now(), took = 0;
    for (count = weir__min(count, room); done < count && took < WEIR__JOB_TIME / TOO_SHORT;) {
        size_t end = weir__min(done + MAX_STRIDE, count);
        for (; done < end; done++) {
            status =
                hand->map(hand->lane.state, items + done * item_size, results + made * result_size);
            if (status != WEIR_OK && status != WEIR_SKIP) break;
            made += status == WEIR_OK;
        }
        if (done < end) break;
        took = weir_now() - start;
    }
    learn_pace(k, done, took);
    weir_in_advance(k->op.in, done + (status > WEIR_SKIP));
    weir_out_advance(k->op.out, made);
    if (status > WEIR_SKIP) k->input_ending = status;
    if (status < 0) hand_over_failure(k, status);
    return true;
}

/* Fails as `input` has, or with `k->error` if that is NULL. The lanes are cancelled first. */
static weir_status fail(keeper *k, weir_in *input) {
    for (size_t i = 0; i < k->count; i++)
        if (k->hands[i]->back != input) weir_in_cancel(k->hands[i]->back);
    return input ? weir__pass_ending(input) : weir_fail_with(&k->error);
}

/* The stream ends only after the lanes have, since each one's finish may yet fail it. */
static weir_status await_lanes(weir_actor *self, void *state) {
    (void)self;
    keeper *k = state;
    weir_in *back = k->hands[weir_group_pick(k->group) - FIRST_LANE]->back;
    if (weir_in_status(back) < 0) return fail(k, back);
    if (weir__discard(back, 1)) return WEIR_OK;
    weir_port_switch(back, false);
    return --k->running ? WEIR_OK : k->ending;
}

/* A turn of its own, which has not yet seen a failure, and so may end outputs. */
static weir_status end(weir_actor *self, void *state) {
    keeper *k = state;
    if (k->ending < 0) return fail(k, k->window.closed ? NULL : k->op.in);
    for (size_t i = 0; i < k->count; i++) weir_out_end(k->hands[i]->go);
    weir_in_cancel(k->op.in);
    weir_port_switch(k->group, true);
    weir_actor_become(self, await_lanes);
    return WEIR_OK;
}

static weir_status keep(weir_actor *self, void *state) {
    keeper *k = state;
    size_t picked = (size_t)weir_group_pick(k->group);
    if (picked >= FIRST_LANE && picked < FIRST_LANE + k->count) {
        weir__hand *hand = k->hands[picked - FIRST_LANE];
        weir__token t;
        if (!weir_take(hand->back, &t)) return fail(k, hand->back);
        receive_job(k, hand);
    }
    size_t finished = k->window.finished, waiting = k->window.waiting, left = 0;
    bool room = weir__window_emit(&k->window, k->op.out);
    bool open = !k->window.closed && k->input_ending == WEIR_OK, direct = calls_itself(k);
    if (open && !direct) left = fill(k, picked == FIRST_LANE + k->count);
    if (open && direct && k->window.used == 0) room = call_directly(k);
    /* Only a turn for the input looks at its ending, since it must then do something about it. */
    if (picked == INPUT && k->input_ending == WEIR_OK) k->input_ending = weir_in_status(k->op.in);
    open = open && k->input_ending == WEIR_OK;
    weir_port_switch(k->op.in, open && (direct ? room && k->window.used == 0 : left == 0));
    weir_port_switch(k->op.out, !room);
    if (k->pool && !open) weir_port_switch(k->pool_port, false);

    /* Links shorter than a run take a few rounds to fill one, or to make room for it. */
    size_t moved = finished - k->window.finished + k->window.waiting - waiting;
    bool defer = open && !direct && moved > 1 && k->idle_count && k->window.waiting < run_size(k) &&
                 k->deferrals < MAX_DEFERRALS;
    k->deferrals = defer ? k->deferrals + 1 : 0;
    weir_port_switch(k->group, !defer);
    if (defer) return WEIR_YIELD;

    lend_runs(k);
    if (open || !weir__window_drained(&k->window)) return WEIR_OK;
    if (!k->window.closed) k->ending = k->input_ending;
    weir_port_switch(k->group, false);
    weir_actor_become(self, end);
    return WEIR_OK;
}

/* Building. */

static bool owns(const weir__operator *op) { return op->item.drop || op->result.drop; }

/* Slots for each lane. */
static size_t default_window(const weir__operator *op, bool blocking) {
    size_t size = op->item.size > op->result.size ? op->item.size : op->result.size;
    size_t most = blocking ? BLOCKING_WINDOW : owns(op) ? OWNING_WINDOW : PLAIN_WINDOW;
    return size > WINDOW_BYTES / MIN_WINDOW ? MIN_WINDOW : weir__min(WINDOW_BYTES / size, most);
}

static weir__hand *hand_new(keeper *k, weir_port *idle_ports, weir_map_fn *map, void *context,
                            const weir_callback_options *options) {
    static const weir__kind kind = {"lane", sizeof(weir__hand), weir__job_turn, hand_finish};
    weir__hand *hand = weir__lane_new(k->op.graph, &kind, context, options);
    if (!hand) return NULL;
    atomic_fetch_add_explicit(&k->actors, 1, memory_order_relaxed);
    hand->keeper = k;
    hand->slots = k->window.slots;
    hand->map = map;
    hand->diverts = k->diverter.out;

    weir__operator *op = &hand->lane.op;
    op->capacity = 1;
    hand->go = weir_out_new(k->op.actor, WEIR_TYPE(weir__token));
    weir_port_set_background(hand->go);
    weir_group_add(idle_ports, hand->go);
    weir__add_input(op, hand->go);
    weir__outlive_stop(op);
    op->item = k->op.item;

    hand->back = weir_in_new(k->op.actor, WEIR_TYPE(weir__token));
    weir_link(weir__add_output(op, WEIR_TYPE(weir__token)), hand->back, 1);
    weir_in_set_sees_errors(hand->back);
    weir_group_add(k->group, hand->back);
    return weir__lane_complete(&hand->lane, &k->failures) ? hand : NULL;
}

static weir_out *parallel_new(weir_out *stream, const weir_type *type, weir_map_fn *map,
                              void *context, const weir_callback_options *options, bool ordered) {
    static const weir__kind kind = {NULL, sizeof(keeper), keep, leave};
    weir_graph *graph = weir__graph_of(stream);
    weir_callback_options all =
        weir__callback_options(options, ordered ? "map parallel" : "map unordered");
    if (!weir__check_options(graph, &all, WEIR__CAPACITY | WEIR__LANES | WEIR__WINDOW | WEIR__POOL))
        return NULL;
    keeper *k = weir__operator_new(
        graph, &kind, &(weir_operator_options){.name = all.name, .capacity = all.capacity});
    weir__operator *op = (weir__operator *)k;
    if (!weir__require(op, map, "the callback is NULL") || !weir__add_input(op, stream) ||
        !weir__add_output(op, type) || (all.pool && !weir__check_pooled(op, type)))
        return NULL;
    atomic_init(&k->actors, 1);
    weir_in_set_sees_errors(op->in);
    weir_port_switch(op->out, false);
    k->group = weir_group_new(op->actor, WEIR_FAIR);
    weir_group_add(k->group, op->in);
    weir_group_add(k->group, op->out);

    size_t lanes = weir__lane_count(graph, &all);
    size_t window = all.window ? all.window : lanes * default_window(op, all.blocking);
    k->least_window = !all.window && owns(op) ? lanes * DEAR_WINDOW : window;
    /* A lane's finish could run at any moment, beside a call that uses its state. */
    k->may_call = ordered && !all.blocking && !all.pool && !all.finish;
    k->pace = 1;
    k->max_run = all.blocking || window < 2 * lanes ? 1 : window / (2 * lanes);
    k->hands = weir__array_new(op, lanes, sizeof(weir__hand *));
    k->idle = weir__array_new(op, lanes, sizeof(weir__hand *));
    weir__diverter_init(&k->diverter, op, &all);
    if (!weir__window_init(&k->window, op, window, ordered)) return NULL;
    weir_port *idle_ports = weir_group_new(op->actor, WEIR_FAIR);
    weir_port_switch(idle_ports, false);
    for (; k->count < lanes; k->count++) {
        weir__name name;
        weir_callback_options own = weir__lane_options(&all, k->count, &name);
        own.divert = NULL;
        weir__hand *hand = hand_new(k, idle_ports, map, context, &own);
        if (!hand) return NULL;
        k->hands[k->count] = k->idle[lanes - 1 - k->count] = hand;
    }
    k->running = k->idle_count = lanes;
    if (all.pool) {
        k->pool = all.pool;
        k->pool_port = weir_pool_port_new(op->actor, all.pool);
        weir_group_add(k->group, k->pool_port);
        weir_port_switch(k->pool_port, false);
    }
    weir__publish_diverted(graph, &k->diverter.out, 1, &all);
    return weir__stream(op);
}

weir_out *weir_map_parallel(weir_out *stream, const weir_type *type, weir_map_fn *map,
                            void *context, const weir_callback_options *options) {
    return parallel_new(stream, type, map, context, options, true);
}

weir_out *weir_map_unordered(weir_out *stream, const weir_type *type, weir_map_fn *map,
                             void *context, const weir_callback_options *options) {
    return parallel_new(stream, type, map, context, options, false);
}
