/* The callbacks that stages share, each beside what it does to a list. */
#include "program.h"

#include <stdlib.h>

void append(list *l, int value) {
    if (l->count == MOST_ITEMS) abort(); /* the plan leaves room, so items have been doubled */
    l->items[l->count++] = value;
}

int value_of(const void *item) { return *((const tracked *)item)->value; }

static void drop_item(void *item) { tracked_type.drop(item); }

static weir_status clone_item(void *copy, const void *item) {
    return tracked_type.clone(copy, item);
}

static void weigh_item(const void *item, weir_weight *weight) {
    weight->bytes += value_of(item) % 8 < 3 ? WEIR_DEFAULT_WEIGHT / 2 : sizeof(int);
}

const weir_type item_type = {"tracked", sizeof(tracked), _Alignof(tracked),
                             drop_item, clone_item,      weigh_item};

void upset_now(program *p) {
    p->was_upset = true;
    if (p->upset == STOP) weir_graph_stop(p->graph);
    if (p->upset == CANCEL) weir_graph_cancel(p->graph);
    if (p->upset == ABORT) weir_graph_fail(p->graph, weir_fail(WEIR_EFAIL, "the outlook is bad"));
}

void tick(program *p) {
    /* Relaxed, so as not to order the callbacks and hide a race from the sanitizer. */
    if (p->upset && atomic_fetch_add_explicit(&p->calls, 1, memory_order_relaxed) + 1 == p->moment)
        upset_now(p);
}

static bool hits(const stage *s, int value) {
    return s->twist != PLAIN && (value + s->first) % s->period == 0;
}

weir_status react(stage *s, int value) {
    tick(s->program);
    if (!hits(s, value)) return WEIR_OK;
    if (s->twist < FAILS) return s->twist == SKIPS ? WEIR_SKIP : WEIR_DONE;
    if (s->twist == FAILS) s->raised = true;
    return weir_fail(WEIR_EFAIL, "%d is bad", value);
}

bool passes(step *t, int value) {
    twist what = t->stage->twist;
    if (t->cut || !hits(t->stage, value)) return !t->cut;
    if (what == FAILS_AND_DIVERTS) append(&t->dead_letters, value);
    t->cut = what == ENDS || what == FAILS;
    if (t->cut) t->out[0].ending = what == ENDS ? WEIR_DONE : WEIR_EFAIL;
    return false;
}

weir_status count_up(void *context, void *result) {
    stage *s = context;
    if (s->calls == s->count) return WEIR_DONE;
    int value = s->first + (int)s->calls++;
    weir_status status = react(s, value);
    if (status == WEIR_OK) *(tracked *)result = tracked_make(value);
    s->made += status == WEIR_OK;
    return status;
}

void model_source(step *t) {
    for (int i = 0; i < (int)t->stage->count; i++)
        if (passes(t, t->stage->first + i)) append(t->out, t->stage->first + i);
}

void model_same(step *t) {
    for (size_t i = 0; i < t->in[0]->count; i++)
        if (passes(t, t->in[0]->items[i])) append(t->out, t->in[0]->items[i]);
}

void append_all(list *to, const list *from) {
    for (size_t i = 0; i < from->count; i++) append(to, from->items[i]);
}

void model_merge(step *t) {
    for (size_t i = 0; i < t->stage->inputs; i++) {
        append_all(t->out, t->in[i]);
        if (t->out->ending > 0 && t->in[i]->ending != WEIR_DONE) t->out->ending = t->in[i]->ending;
    }
}

weir_status add_one(void *context, void *item, void *result) {
    weir_status status = react(context, value_of(item));
    if (status < 0) return status;
    int value = tracked_take(*(tracked *)item);
    if (status == WEIR_OK) *(tracked *)result = tracked_make(value + 1);
    return status;
}

void model_map(step *t) {
    model_same(t);
    for (size_t i = 0; i < t->out->count; i++) t->out->items[i]++;
}

weir_status add_up(void *context, void *total, void *item) {
    weir_status status = react(context, value_of(item));
    if (status < 0) return status;
    int value = tracked_take(*(tracked *)item);
    if (status == WEIR_OK) *((tracked *)total)->value = (value_of(total) + value) % MODULUS;
    return status;
}

void model_scan(step *t) {
    model_same(t);
    int total = 0;
    for (size_t i = 0; i < t->out->count; i++)
        t->out->items[i] = total = (total + t->out->items[i]) % MODULUS;
}

void model_fold(step *t) {
    model_scan(t);
    int total = t->out->count ? t->out->items[t->out->count - 1] : 0;
    t->out->count = 0;
    if (t->out->ending > 0) append(t->out, total);
}

weir_out *total_of(stage *s, weir_out *stream, const weir_callback_options *options) {
    tracked zero = tracked_make(0);
    return weir_fold(stream, ITEM, &zero, add_up, s, options);
}

weir_status trailer(void *context, weir_status ending, void *result) {
    *(tracked *)result = tracked_make(((stage *)context)->first);
    return WEIR_OK;
}

weir_status init(void *context, void *state) {
    stage *s = context;
    if (!s->init_fails) {
        s->program->unfinished += s->has_finish;
        return WEIR_OK;
    }
    s->raised = true;
    return weir_fail(WEIR_EFAIL, "the connection is bad");
}

weir_status finish(void *context, weir_status outcome) {
    stage *s = context;
    s->program->unfinished--;
    if (s->finish_fails || (outcome < 0 && outcome != WEIR_CANCELLED))
        s->program->unforgettable = true;
    if (!s->finish_fails) return outcome;
    s->raised = true;
    return weir_fail(WEIR_EINVAL, "the commit is bad");
}

static weir_status unbundle(void *context, void *item, size_t *cursor, void *result) {
    weir_bundle *bundle = item;
    if (*cursor == bundle->count) return WEIR_DONE;
    *(tracked *)result = tracked_make(value_of((tracked *)weir_bundle_items(bundle) + (*cursor)++));
    return WEIR_OK;
}

weir_out *unbundled(weir_out *stream) {
    return weir_expand(stream, ITEM, unbundle, NULL, &(weir_callback_options){.capacity = 2});
}

static weir_status relay_turn(weir_actor *self, void *state) {
    relay *r = state;
    tracked item;
    if (!weir_take(r->in, &item)) {
        if (r->log) r->log->ending = weir_in_status(r->in);
        return WEIR_DONE;
    }
    if (r->log) append(r->log, value_of(&item));
    weir_put(r->out, &item);
    if (!r->permit) return WEIR_OK;
    weir_permit_take(r->permit);
    return weir_semaphore_release(r->semaphore, 1);
}

relay *relay_new(stage *s, weir_out *stream) {
    relay *r = weir_graph_alloc(s->program->graph, sizeof *r);
    assert_non_null(r);
    r->actor = weir_actor_new(s->program->graph, "relay", relay_turn, r);
    r->in = weir_in_from(r->actor, stream, s->capacity);
    r->out = weir_out_new(r->actor, ITEM);
    return r;
}
