/* From a plan to a graph. */
#include "pipeline.h"

#include <time.h>
#include <weir/hub.h>
#include <weir/keys.h>

enum { BATCH = 256, FIRST_SINK = MOST_STAGES, ADMIT = MOST_STAGES + 7 };

typedef struct part part;

static uint64_t work(const stage *s, uint64_t x) {
    if (s->sleep) nanosleep(&(struct timespec){.tv_nsec = s->sleep}, NULL);
    return mix(step(x), s->rounds);
}

static void count(part *p, uint64_t more) {
    uint64_t before = atomic_load_explicit(&p->count, memory_order_relaxed);
    atomic_store_explicit(&p->count, before + more, memory_order_relaxed);
}

/* An item that only claims to keep memory alive. */
typedef struct parcel {
    uint64_t value;
    size_t weight;
} parcel;

static void drop_parcel(parcel *item) { (void)item; }

static void weigh_parcel(const parcel *item, weir_weight *weight) { weight->bytes += item->weight; }

WEIR_DEFINE_TYPE(parcel_type, parcel, drop_parcel, NULL, weigh_parcel);

WEIR_GENERATE(produce, uint64_t, part)(uint64_t *result, part *p) {
    count(p, 1);
    *result = work(p->stage, atomic_load_explicit(&p->count, memory_order_relaxed));
    return WEIR_OK;
}

WEIR_MAP(transform, uint64_t, uint64_t, part)(const uint64_t *item, uint64_t *result, part *p) {
    *result = work(p->stage, *item);
    return WEIR_OK;
}

WEIR_MAP(wrap, uint64_t, parcel, part)(const uint64_t *item, parcel *result, part *p) {
    *result = (parcel){work(p->stage, *item), p->stage[1].weight};
    return WEIR_OK;
}

WEIR_MAP(unwrap, parcel, uint64_t, part)(const parcel *item, uint64_t *result, part *p) {
    *result = work(p->stage, item->value);
    return WEIR_OK;
}

WEIR_UPDATE(update, uint64_t, int, uint64_t, part)
(const uint64_t *item, int *state, uint64_t *result, part *p) {
    *result = work(p->stage, *item);
    return WEIR_OK;
}

WEIR_KEY(key_of, uint64_t, part)(const uint64_t *item, part *p) {
    uint64_t hash = mix(*item, 2) >> 32;
    return (int)(hash % 100) < p->stage->hot_percent ? 0 : hash;
}

static weir_status finish_items(part *p, const uint64_t *items, size_t size) {
    for (size_t i = 0; i < size && !p->stage->lanes; i++) {
        volatile uint64_t result = work(p->stage, items[i]);
        (void)result;
    }
    count(p, size);
    return p->whole->credit ? weir_semaphore_release(p->whole->credit, size) : WEIR_OK;
}

WEIR_EACH(consume, uint64_t, part)(const uint64_t *item, part *p) {
    return finish_items(p, item, 1);
}

WEIR_EACH_BATCH(consume_batch, uint64_t, part)(const uint64_t *items, size_t size, part *p) {
    return finish_items(p, items, size);
}

static weir_status pass_one(weir_actor *self, void *state) {
    (void)self;
    part *p = state;
    uint64_t x;
    if (!weir_take(p->in, &x)) return WEIR_DONE;
    if (p->permit) weir_permit_take(p->permit);
    x = p->stage ? work(p->stage, x) : x;
    weir_put(p->out, &x);
    return WEIR_OK;
}

static weir_out *add_actor(pipeline *line, part *p, const char *name, weir_out *stream) {
    weir_actor *actor = weir_actor_new(line->graph, name, pass_one, p);
    p->in = weir_in_from(actor, stream, 0);
    if (!p->stage) p->permit = weir_permit_new(actor, line->credit, 1);
    return p->out = weir_out_new(actor, WEIR_TYPE(uint64_t));
}

static weir_out *through_queue(pipeline *line, const stage *s, weir_out *stream) {
    char name[32];
    snprintf(name, sizeof name, "to %s", s->name);
    weir_sender *sender;
    weir_receiver *receiver;
    must(weir_queue_new(&sender, &receiver, WEIR_TYPE(uint64_t), 64,
                        &(weir_queue_options){.name = name}));
    weir_link_sender(stream, sender);
    return weir_from_queue(line->graph, receiver, NULL);
}

static weir_callback_options options_of(const stage *s) {
    return (weir_callback_options){
        .name = s->name, .capacity = s->capacity, .lanes = s->lanes, .blocking = s->blocking};
}

static weir_out *add_map(pipeline *line, part *p, weir_out *stream) {
    const stage *s = p->stage;
    weir_callback_options options = options_of(s);
    if (s->by_hand) return add_actor(line, p, s->name, stream);
    weir_key_options by_key = {.callback = options};
    by_key.callback.window = 8 * s->lanes;
    if (s->stateful)
        return weir_update_by_key(stream, key_of(p), update(p), weir_no_close, &by_key);
    if (s->keyed) return weir_map_by_key(stream, key_of(p), transform(p), &options);
    if (s->max_weight) weir_out_set_max_weight(stream, s->max_weight);
    bool wraps = s + 1 < line->plan.stages + line->plan.count && s[1].weight;
    weir_typed_map map = s->weight ? unwrap(p) : wraps ? wrap(p) : transform(p);
    return s->lanes ? weir_map_parallel(stream, map, &options) : weir_map(stream, map, &options);
}

/* The work of a source or a sink that has lanes is done by a map beside it. */
static weir_out *add_source(pipeline *line, part *p) {
    weir_callback_options options = options_of(p->stage);
    if (p->stage->lanes) return add_map(line, p, weir_range(line->graph, 0, INT64_MAX, NULL));
    return weir_generate(line->graph, produce(p), &options);
}

static void add_sinks(pipeline *line, part *p, weir_out *stream) {
    const stage *s = p->stage;
    weir_out *branches[ADMIT - FIRST_SINK] = {s->lanes ? add_map(line, p, stream) : stream};
    weir_callback_options options = s->lanes ? (weir_callback_options){0} : options_of(s);
    if (s->copies) weir_balance(stream, branches, s->copies, NULL);
    if (s->batched) branches[0] = weir_batch(stream, BATCH, WEIR_MS, NULL);
    for (size_t i = 0; i == 0 || i < s->copies; i++) {
        part *sink = &line->parts[FIRST_SINK + i];
        sink->stage = s;
        sink->whole = line;
        weir_for_each(branches[i], s->batched ? consume_batch(sink) : consume(sink), &options);
    }
}

WEIR_EACH(glance, uint64_t, void)(const uint64_t *item, void *context) { return WEIR_OK; }

static void start_subscribers(pipeline *line, weir_hub *hub) {
    part *last = &line->parts[line->plan.count - 1];
    for (size_t i = 0; i < line->plan.subscribers; i++) {
        char name[32];
        snprintf(name, sizeof name, "reader %zu", i);
        weir_graph *child =
            weir_graph_new(&(weir_graph_options){.name = name, .parent = line->graph});
        weir_out *stream = weir_from_hub(child, hub, NULL);
        weir_callback_options options = options_of(last->stage);
        options.lanes = 0;
        if (i == line->plan.slowest) {
            add_sinks(line, last, stream);
        } else {
            weir_for_each(stream, glance(NULL), &options);
        }
        must(weir_graph_start(child));
        weir_graph_release(child);
    }
    weir_hub_free(hub);
}

void start(pipeline *line, bool sampled) {
    const plan *p = &line->plan;
    line->graph = weir_graph_new(NULL);
    if (sampled) weir_inspect(line->graph, NULL);
    weir_graph_observe(line->graph, NULL);
    for (size_t i = 0; i < p->count; i++) line->parts[i].stage = &p->stages[i];
    weir_out *stream = NULL;
    if (p->permits) {
        line->credit = weir_semaphore_new(p->permits, &(weir_semaphore_options){.name = "credit"});
        stream = weir_range(line->graph, 0, INT64_MAX, NULL);
        stream = add_map(line, line->parts, add_actor(line, &line->parts[ADMIT], "admit", stream));
    } else {
        stream = add_source(line, line->parts);
    }
    for (size_t i = 1; i < p->count; i++) {
        if (p->stages[i].queued) stream = through_queue(line, &p->stages[i], stream);
        if (i + 1 < p->count) stream = add_map(line, &line->parts[i], stream);
    }
    weir_hub_options options = {.capacity = 64, .subscribers = p->subscribers};
    weir_hub *hub = p->subscribers ? weir_hub_new(stream, &options) : NULL;
    if (!p->subscribers) add_sinks(line, &line->parts[p->count - 1], stream);
    must(weir_graph_start(line->graph));
    start_subscribers(line, hub);
}

uint64_t items_done(const pipeline *line) {
    uint64_t sum = 0;
    for (size_t i = FIRST_SINK; i < ADMIT; i++) sum += line->parts[i].count;
    return sum;
}
