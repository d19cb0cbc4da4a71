/* The stages that pair up the items of two streams, and batches by a measure. */
#include "program.h"

WEIR_KEY(size_of, tracked, stage)(const tracked *item, stage *s) {
    tick(s->program);
    return (uint64_t)*item->value % 16;
}

BUILD(batch_by) {
    return unbundled(weir_batch_by(*in, size_of(s), (uint64_t)s->period, 1 + s->count,
                                   s->variant ? WEIR_NEVER : 10 * WEIR_US, &s->options));
}

/* ---- A join ---- */

/* Each side is made ascending by the place of its items: the left has runs of two. */
typedef struct placed {
    tracked item;
    int place;
} placed;

static void drop_placed(placed *p) { ITEM->drop(&p->item); }

WEIR_DEFINE_TYPE(placed_type, placed, drop_placed, NULL, NULL);

WEIR_MAP(place, tracked, placed, void, int)
(const tracked *item, placed *result, void *c, int *next) {
    *result = (placed){*item, (*next)++};
    return weir_kept(WEIR_OK);
}

static int left_key(size_t place) { return (int)place / 2 * 3; }
static int right_key(size_t place) { return (int)place * 2; }

WEIR_COMPARE(by_place, placed, placed, void)(const placed *a, const placed *b, void *context) {
    return left_key((size_t)a->place) - right_key((size_t)b->place);
}

WEIR_ZIP(sum, placed, placed, tracked, stage)
(const placed *a, const placed *b, tracked *result, stage *s) {
    int value = (a ? *a->item.value : 0) + (b ? *b->item.value : 0);
    weir_status status = react(s, value);
    if (status == WEIR_OK) *result = tracked_make(value);
    return status;
}

BUILD(join_sorted) {
    weir_out *sides[2];
    for (size_t i = 0; i < 2; i++) sides[i] = weir_map(in[i], place(NULL), NULL);
    return weir_join_sorted(sides[0], sides[1], by_place(NULL), sum(s),
                            &(weir_join_options){.capacity = s->capacity,
                                                 .keep_left = s->variant,
                                                 .keep_right = s->first % 3 == 0});
}

static void add_result(step *t, int value) {
    if (passes(t, value)) append(t->out, value);
}

/* Whether the join ends because it needs this item of a list that broke off before it. */
static bool breaks_off(step *t, const list *l, size_t place) {
    if (t->cut || place < l->count || l->ending == WEIR_DONE) return t->cut;
    t->out->ending = l->ending;
    return t->cut = true;
}

MODEL(join_sorted) {
    const list *left = t->in[0], *right = t->in[1];
    bool keeps_left = t->stage->variant, keeps_right = t->stage->first % 3 == 0;
    size_t r = 0;
    t->out->ending = WEIR_DONE;
    for (size_t l = 0; !breaks_off(t, left, l) && l < left->count; l++) {
        bool is_matched = r > 0 && right_key(r - 1) == left_key(l);
        if (is_matched) add_result(t, left->items[l] + right->items[r - 1]);
        for (; !breaks_off(t, right, r) && r < right->count && right_key(r) <= left_key(l); r++) {
            is_matched = right_key(r) == left_key(l);
            if (is_matched || keeps_right)
                add_result(t, is_matched * left->items[l] + right->items[r]);
        }
        if (!is_matched && keeps_left) add_result(t, left->items[l]);
        t->cut |= !is_matched && !keeps_left && r == right->count;
    }
    for (; keeps_right && !breaks_off(t, right, r) && r < right->count; r++)
        add_result(t, right->items[r]);
    t->cut |= r < right->count || right->ending != WEIR_DONE;
}

/* ---- The latest ---- */

/* The results of a race are in doubt, so each is 1, and only their number and ending count. */
WEIR_MAP_BATCH(one, tracked, tracked, stage)
(const tracked *items, size_t count, tracked *result, stage *s) {
    tick(s->program);
    int least = 1;
    for (size_t i = 0; i < count; i++) least = *items[i].value < 0 ? 0 : least;
    *result = tracked_make(least);
    return WEIR_OK;
}

BUILD(latest) { return weir_latest(GRAPH, in, s->inputs, one(s), &s->options); }

MODEL(latest) {
    model_merge(t);
    size_t count = t->out->count;
    t->out->count = 0;
    for (size_t i = 0; i < t->stage->inputs; i++) t->cut |= t->in[i]->count == 0;
    for (size_t i = t->stage->inputs - 1; !t->cut && i < count; i++) append(t->out, 1);
    if (t->cut) t->out->doubts |= OTHER_ENDING;
}

KINDS({"batch_by", 1, 1, batch_by, model_same, 0, NULL},
      {"join_sorted", 2, 1, join_sorted, model_join_sorted,
       DECIDES | SELECTIVE | POSITIONAL | WHOLE | CUTS, NULL},
      {"latest", SEVERAL, 1, latest, model_latest, SELECTIVE | CUTS | HASTY, NULL})
