/* The parallel map. One actor, the keeper, moves items into a window and results out of it, and
 * lends runs of items to lanes, which work on them in place.
 *
 * A lane has one run at a time, so no item is stuck behind a slow one while another lane is idle.
 * A run is sized to take about RUN_TIME, which pays for its trip to another core; a lane that finds
 * it slower than that gives the rest back. A token on a link says "this run is yours" one way, and
 * "done" the other. The links order every access to the run, so there are no atomics on that path,
 * and a deadlock around a parallel map is seen like any other. */
#include "lane.h"
#include "window.h"

#define RUN_TIME (100 * WEIR_US)
#define LOOKS 16          /* at the clock, in that time */
#define MAX_STRIDE 16     /* the most calls between two looks at the clock */
#define BLOCKING_WINDOW 8 /* items for each blocking lane */
#define MIN_WINDOW 4      /* items for each other lane */

/* The members of the keeper's group. Each lane's link back follows. */
enum { INPUT, OUTPUT, FIRST_LANE };

typedef struct keeper keeper;
typedef unsigned char token;

/* What has become of the item after those of a run that are done. */
typedef enum fate {
    UNTOUCHED, /* if there is one */
    RETRIED,   /* the lane will try it again */
    DIVERTED,  /* the keeper is to put it with the lane's error */
    FINAL      /* it has gone, and ended the stream */
} fate;

/* What a token hands over. */
typedef struct job {
    weir__run run;
    size_t stride;
    weir_time took;
    fate fate;
    weir_status ending; /* if that is FINAL */
} job;

typedef struct worker {
    weir__lane lane;
    keeper *keeper;
    weir__slots slots;
    weir_map_fn *map;
    job job;
    bool diverts;
    weir_error error; /* of the item that failed */
    weir_out *go;     /* the keeper's ends of the two links */
    weir_in *back;
} worker;

struct keeper {
    weir__operator op;
    weir__window window;
    weir_port *group;
    weir__diverter diverter;
    weir_pool *pool;
    weir_port *pool_port;
    worker **workers, **idle;
    size_t count, idle_count;
    size_t pace; /* how many items a lane does in RUN_TIME */
    size_t max_run;
    weir_status input_ending;
    size_t running;     /* lanes that have not ended */
    weir_status ending; /* of the stream, once that is known */
    weir_error error;   /* if that is a failure */
    atomic_uint failures;
    atomic_size_t actors; /* that have not finished */
};

/* The last of the actors to finish drops what the window holds. */
static weir_status leave(weir_actor *self, void *state, weir_status outcome) {
    (void)self, (void)outcome;
    keeper *k = state;
    /* Acquire and release: pairs with itself, so the last sees all that the others wrote. */
    if (atomic_fetch_sub_explicit(&k->actors, 1, memory_order_acq_rel) != 1) return WEIR_OK;
    for (size_t i = 0; i < k->count; i++) {
        job *j = &k->workers[i]->job;
        if (j->run.count == 0) continue;
        if (j->fate == FINAL)
            weir__window_close(&k->window, &j->run);
        else
            weir__window_take_back(&k->window, &j->run, 0);
    }
    weir__window_clear(&k->window, &k->op, k->pool);
    return WEIR_OK;
}

/* The lanes. */

/* Calls the callback for up to `count` more items, and returns the first status that is neither
 * WEIR_OK nor WEIR_SKIP, whose item is not counted as done, or else WEIR_OK. */
static weir_status map_some(worker *w, size_t count) {
    const weir__slots slots = w->slots;
    weir_map_fn *map = w->map;
    void *state = w->lane.state;
    size_t slot = w->job.run.first + w->job.run.done, end = slot + count;
    weir_status status = WEIR_OK;
    for (; slot < end; slot++) {
        status = map(state, slots.items + slot * slots.item_size,
                     slots.results + slot * slots.result_size);
        if (status != WEIR_OK && status != WEIR_SKIP) break;
        slots.outcomes[slot] = status == WEIR_OK ? WEIR__RESULT : WEIR__NOTHING;
    }
    w->job.run.done = slot - w->job.run.first;
    return slot == end ? WEIR_OK : status;
}

/* The same for one item with a buffer, which stays with the item unless that has gone. */
static weir_status map_pooled(worker *w) {
    size_t slot = w->job.run.first + w->job.run.done;
    weir_bytes *result = (weir_bytes *)(void *)(w->slots.results + slot * w->slots.result_size);
    weir_bytes buffer = *result;
    weir_status status = map_some(w, 1);
    if (status != WEIR_OK)
        *result = buffer;
    else if (w->slots.outcomes[slot] == WEIR__NOTHING)
        weir_bytes_release(&buffer);
    return status;
}

static void *next_item(const worker *w) {
    return w->slots.items + (w->job.run.first + w->job.run.done) * w->slots.item_size;
}

/* Says that the next item has gone without a result. */
static void pass_over(worker *w, fate then) {
    size_t slot = w->job.run.first + w->job.run.done;
    if (w->lane.options.pool)
        weir_bytes_release((void *)(w->slots.results + slot * w->slots.result_size));
    w->slots.outcomes[slot] = WEIR__NOTHING;
    w->job.run.done += then != FINAL;
    w->job.fate = then;
}

/* Decides the fate of the item whose call returned `status`. */
static void settle(worker *w, weir_status status) {
    status = w->job.ending = weir__lane_settle(&w->lane, next_item(w), status);
    if (status == WEIR_EAGAIN) {
        w->job.fate = RETRIED;
    } else if (status < 0) {
        weir_error_capture(&w->error, status);
        w->job.fate = DIVERTED;
        if (w->diverts) return;
        weir_type_drop(&w->lane.op.item, next_item(w), 1);
        pass_over(w, FINAL);
    } else if (status != WEIR_OK) {
        pass_over(w, status == WEIR_SKIP ? UNTOUCHED : FINAL);
    }
}

static weir_status work(weir_actor *self, void *state) {
    worker *w = state;
    job *j = &w->job;
    token t;
    if (!weir_take(w->lane.op.in, &t)) return weir_actor_interrupted(self) ? WEIR_OK : WEIR_DONE;
    weir_time start = weir_now();
    weir_status status;
    do {
        size_t count = weir__min(j->stride, j->run.count - j->run.done);
        status = w->lane.options.pool ? map_pooled(w) : map_some(w, count);
        j->took = weir_now() - start;
    } while (status == WEIR_OK && j->run.done < j->run.count && j->took < 2 * RUN_TIME &&
             !weir_actor_interrupted(self));
    settle(w, status);
    weir_put(w->lane.op.out, &t);
    return WEIR_OK;
}

static weir_status worker_finish(weir_actor *self, void *state, weir_status outcome) {
    worker *w = state;
    return w->keeper ? leave(self, w->keeper, outcome) : WEIR_OK;
}

/* The keeper. */

static void send_job(keeper *k, worker *w) {
    w->job.stride = weir__min(k->pace / LOOKS + 1, MAX_STRIDE);
    w->job.fate = UNTOUCHED;
    weir_try_put(w->go, &(token){0});
}

/* Sizes the next runs by how long this one took. They shrink at once and grow by steps. */
static void learn_pace(keeper *k, const job *j) {
    if (j->run.done == 0) return;
    uint64_t fit = (uint64_t)RUN_TIME * j->run.done / (uint64_t)(j->took + 1);
    k->pace = weir__min(weir__limit(fit + 1), 2 * k->pace);
}

static void receive_job(keeper *k, worker *w) {
    job *j = &w->job;
    learn_pace(k, j);
    if (j->fate == DIVERTED) {
        weir__divert(&k->diverter, next_item(w), &w->error);
        pass_over(w, UNTOUCHED);
    }
    if (j->fate == RETRIED) {
        weir__window_take_back(&k->window, &j->run, 1);
        send_job(k, w);
        return;
    }
    if (j->fate == UNTOUCHED) {
        weir__window_take_back(&k->window, &j->run, 0);
    } else if (weir__window_close(&k->window, &j->run)) {
        k->ending = j->ending;
        if (j->ending < 0) k->error = w->error;
    }
    k->idle[k->idle_count++] = w;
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

/* Moves items into the window, and switches on the port that more would have to wait for. */
static void fill(keeper *k, size_t picked) {
    weir_in *in = k->op.in;
    size_t first, count = weir_available(in), size = k->op.item.size;
    bool starved = false, holds_buffer = picked == FIRST_LANE + k->count;
    for (size_t run; count > 0 && !starved; count -= run) {
        size_t vacant = weir__window_vacancy(&k->window, count, &first);
        if (vacant == 0) break;
        run = k->pool ? claim_buffers(k, first, vacant, &holds_buffer) : vacant;
        starved = run < vacant;
        weir__take_many(in, k->window.slots.items + first * size, size, run);
        weir__window_fill(&k->window, run);
    }
    if (k->pool) weir_port_switch(k->pool_port, starved);
    /* Only a turn for the input looks at its ending, since it must then do something about it. */
    if (picked == INPUT) k->input_ending = weir_in_status(in);
    weir_port_switch(in, count == 0 && !k->window.closed && k->input_ending == WEIR_OK);
}

/* Fails with `error`, or as the input has if that is NULL. The lanes are cancelled first, and cut
 * off, since nothing could catch a copy of the error that went to them. */
static weir_status fail(keeper *k, const weir_error *error) {
    for (size_t i = 0; i < k->count; i++) {
        weir_in_catch(k->workers[i]->back);
        weir_in_cancel(k->workers[i]->back);
        weir_out_end(k->workers[i]->go);
    }
    return error ? weir_fail_with(error) : weir__pass_ending(k->op.in);
}

/* The stream ends only after the lanes have, since each one's finish may yet fail it. */
static weir_status await_lanes(weir_actor *self, void *state) {
    (void)self;
    keeper *k = state;
    weir_in *back = k->workers[weir_group_pick(k->group) - FIRST_LANE]->back;
    const weir_error *error = weir_in_catch(back);
    if (error) return fail(k, error);
    if (weir__discard(back, 1)) return WEIR_OK;
    weir_port_switch(back, false);
    return --k->running ? WEIR_OK : k->ending;
}

/* A turn of its own, which has not yet seen a failure, and so may end outputs. */
static weir_status end(weir_actor *self, void *state) {
    keeper *k = state;
    if (k->ending < 0) return fail(k, k->window.closed ? &k->error : NULL);
    for (size_t i = 0; i < k->count; i++) weir_out_end(k->workers[i]->go);
    weir_in_cancel(k->op.in);
    weir_port_switch(k->group, true);
    weir_actor_become(self, await_lanes);
    return WEIR_OK;
}

static weir_status keep(weir_actor *self, void *state) {
    keeper *k = state;
    size_t picked = (size_t)weir_group_pick(k->group);
    if (picked >= FIRST_LANE && picked < FIRST_LANE + k->count) {
        worker *w = k->workers[picked - FIRST_LANE];
        token t;
        if (!weir_take(w->back, &t)) return fail(k, weir_in_catch(w->back));
        receive_job(k, w);
    }
    weir_port_switch(k->op.out, !weir__window_emit(&k->window, k->op.out));
    fill(k, picked);
    while (k->idle_count) {
        worker *w = k->idle[k->idle_count - 1];
        if (!weir__window_lend(&k->window, weir__min(k->pace, k->max_run), &w->job.run)) break;
        k->idle_count--;
        send_job(k, w);
    }
    bool more = !k->window.closed && k->input_ending == WEIR_OK;
    if (more || !weir__window_drained(&k->window)) return WEIR_OK;
    if (!k->window.closed) k->ending = k->input_ending;
    weir_port_switch(k->group, false);
    weir_actor_become(self, end);
    return WEIR_OK;
}

/* Building. */

static size_t default_window(const keeper *k, size_t lanes, bool blocking) {
    if (blocking) return lanes * BLOCKING_WINDOW;
    size_t each = weir__min(weir_type_capacity(&k->op.item), weir_type_capacity(&k->op.result));
    return lanes * (each > MIN_WINDOW ? each : MIN_WINDOW);
}

static worker *worker_new(keeper *k, weir_port *idle_ports, weir_map_fn *map, void *context,
                          const weir_callback_options *options) {
    static const weir__kind kind = {"lane", sizeof(worker), work, worker_finish};
    worker *w = weir__lane_new(k->op.graph, &kind, context, options);
    if (!w) return NULL;
    atomic_fetch_add_explicit(&k->actors, 1, memory_order_relaxed);
    w->keeper = k;
    w->slots = k->window.slots;
    w->map = map;
    w->diverts = k->diverter.out;

    weir__operator *op = &w->lane.op;
    op->capacity = 1;
    w->go = weir_out_new(k->op.actor, WEIR_TYPE(token));
    weir_port_set_background(w->go);
    weir_group_add(idle_ports, w->go);
    weir__add_input(op, w->go);
    weir__outlive_stop(op);
    op->item = k->op.item;

    w->back = weir_in_new(k->op.actor, WEIR_TYPE(token));
    weir_link(weir__add_output(op, WEIR_TYPE(token)), w->back, 1);
    weir_in_set_sees_errors(w->back);
    weir_group_add(k->group, w->back);
    return weir__lane_complete(&w->lane, &k->failures) ? w : NULL;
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
    size_t window = all.window ? all.window : default_window(k, lanes, all.blocking);
    k->pace = 1;
    k->max_run = all.blocking || window < 2 * lanes ? 1 : window / (2 * lanes);
    k->workers = weir__array_new(op, lanes, sizeof(worker *));
    k->idle = weir__array_new(op, lanes, sizeof(worker *));
    weir__diverter_init(&k->diverter, op, &all);
    if (!weir__window_init(&k->window, op, window, ordered)) return NULL;
    weir_port *idle_ports = weir_group_new(op->actor, WEIR_FAIR);
    weir_port_switch(idle_ports, false);
    for (; k->count < lanes; k->count++) {
        weir__name name;
        weir_callback_options own = weir__lane_options(&all, k->count, &name);
        own.divert = NULL;
        worker *w = worker_new(k, idle_ports, map, context, &own);
        if (!w) return NULL;
        k->workers[k->count] = k->idle[lanes - 1 - k->count] = w;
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
