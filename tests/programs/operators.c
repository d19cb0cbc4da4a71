/* The stages that are operators. One that is added to weir/operators.h gets an entry, here or in a
 * file of its own. */
#include "program.h"

/* ---- Sources ---- */

static weir_status box(void *context, void *item, void *result) {
    *(tracked *)result = tracked_make((int)*(uint64_t *)item);
    return WEIR_OK;
}

BUILD(range) {
    return weir_map(weir_range(GRAPH, (uint64_t)s->first, s->count, NULL), ITEM, box, s, NULL);
}

BUILD(array) {
    for (size_t i = 0; i < s->count; i++) s->array[i] = tracked_make(s->first + (int)i);
    return weir_array(GRAPH, ITEM, s->array, s->count, NULL);
}

BUILD(generate) { return weir_generate(GRAPH, ITEM, count_up, s, &s->callback); }

static weir_status count_tick(void *context, void *item, void *result) {
    return count_up(context, result);
}

BUILD(interval) {
    return weir_map(weir_interval(GRAPH, 10 * WEIR_US, NULL), ITEM, count_tick, s, NULL);
}

/* ---- One item at a time ---- */

BUILD(map) { return weir_map(*in, ITEM, add_one, s, &s->callback); }

static weir_status repeat(void *context, void *item, size_t *cursor, void *result) {
    int value = value_of(item);
    weir_status status = *cursor ? WEIR_OK : react(context, value);
    if (status < 0) return status;
    if (status == WEIR_SKIP || (int)(*cursor)++ == value % 3) return WEIR_DONE;
    *(tracked *)result = tracked_make(value);
    return WEIR_OK;
}

BUILD(expand) { return weir_expand(*in, ITEM, repeat, s, &s->callback); }

MODEL(expand) {
    for (size_t i = 0; i < t->in[0]->count; i++) {
        int value = t->in[0]->items[i];
        for (int n = passes(t, value) ? value % 3 : 0; n > 0; n--) append(t->out, value);
    }
}

BUILD(scan) {
    tracked zero = tracked_make(0);
    return weir_scan(*in, ITEM, &zero, add_up, s, &s->callback);
}

BUILD(fold) { return total_of(s, *in, &s->callback); }

static bool is_kept(const stage *s, int value) { return value % s->period != 0; }

static bool keeps(void *context, const void *item) {
    tick(((stage *)context)->program);
    return is_kept(context, value_of(item));
}

BUILD(filter) { return weir_filter(*in, keeps, s, &s->options); }

MODEL(filter) {
    for (size_t i = 0; i < t->in[0]->count; i++)
        if (is_kept(t->stage, t->in[0]->items[i])) append(t->out, t->in[0]->items[i]);
}

static void cut_at(step *t, size_t count) {
    t->cut = true;
    t->out->count = count;
    t->out->ending = WEIR_DONE;
}

BUILD(take_while) { return weir_take_while(*in, keeps, s, &s->options); }

MODEL(take_while) {
    model_same(t);
    for (size_t i = 0; i < t->out->count; i++)
        if (!is_kept(t->stage, t->out->items[i])) cut_at(t, i);
}

BUILD(take_first) { return weir_take_first(*in, s->count / 2, &s->options); }

MODEL(take_first) {
    model_same(t);
    if (t->out->count >= t->stage->count / 2) cut_at(t, t->stage->count / 2);
}

BUILD(skip_first) { return weir_skip_first(*in, s->count / 4, &s->options); }

MODEL(skip_first) {
    for (size_t i = t->stage->count / 4; i < t->in[0]->count; i++)
        append(t->out, t->in[0]->items[i]);
}

/* ---- In parallel ---- */

static const weir_callback_options *with_window(stage *s) {
    s->callback.window = s->variant ? s->count : 0;
    return &s->callback;
}

static uint64_t key(void *context, const void *item) { return (uint64_t)value_of(item); }

BUILD(map_parallel) { return weir_map_parallel(*in, ITEM, add_one, s, with_window(s)); }
BUILD(map_unordered) { return weir_map_unordered(*in, ITEM, add_one, s, with_window(s)); }
BUILD(map_by_key) { return weir_map_by_key(*in, ITEM, key, add_one, s, &s->callback); }

/* ---- Joining ---- */

BUILD(merge) { return weir_merge(GRAPH, in, s->inputs, &s->options); }

BUILD(concat) { return weir_concat(GRAPH, in, s->inputs, &s->options); }

MODEL(concat) {
    for (size_t i = 0; i < t->stage->inputs && (!i || t->out->ending == WEIR_DONE); i++) {
        append_all(t->out, t->in[i]);
        t->out->ending = t->in[i]->ending;
    }
}

static int compare(void *context, const void *a, const void *b) {
    return value_of(a) - value_of(b);
}

BUILD(merge_sorted) { return weir_merge_sorted(GRAPH, in, s->inputs, compare, s, &s->options); }

MODEL(merge_sorted) {
    size_t next[MOST_PORTS] = {0};
    for (t->out->ending = WEIR_DONE;;) {
        const int *least = NULL;
        size_t from = 0;
        for (size_t i = 0; i < t->stage->inputs; i++) {
            const list *l = t->in[i];
            if (next[i] == l->count && l->ending != WEIR_DONE) {
                t->out->ending = l->ending;
                return;
            }
            if (next[i] == l->count || (least && *least <= l->items[next[i]])) continue;
            least = &l->items[next[i]];
            from = i;
        }
        if (!least) return;
        append(t->out, *least);
        next[from]++;
    }
}

static weir_status add_row(void *context, void *const *items, void *result) {
    stage *s = context;
    weir_status status = react(s, value_of(items[0]));
    if (status < 0) return status;
    int sum = 0;
    for (size_t i = 0; i < s->inputs; i++) sum += tracked_take(*(tracked *)items[i]);
    if (status == WEIR_OK) *(tracked *)result = tracked_make(sum);
    return status;
}

BUILD(zip) { return weir_zip(GRAPH, in, s->inputs, ITEM, add_row, s, &s->options); }

MODEL(zip) {
    const stage *s = t->stage;
    const list *shortest = t->in[0];
    for (size_t i = 1; i < s->inputs; i++) {
        /* It waits only so long for the lower of two inputs that end in the same row. */
        if (s->program->threaded && t->in[i]->count == shortest->count &&
            t->in[i]->ending != shortest->ending)
            t->out->doubts |= OTHER_ENDING;
        if (t->in[i]->count < shortest->count) shortest = t->in[i];
    }
    t->out->ending = shortest->ending;
    for (size_t row = 0; row < shortest->count; row++) {
        int sum = 0;
        for (size_t i = 0; i < s->inputs; i++) sum += t->in[i]->items[row];
        if (passes(t, t->in[0]->items[row])) append(t->out, sum);
    }
}

/* ---- Splitting ---- */

BUILD(broadcast) {
    weir_broadcast(*in, s->branches, s->outputs, &s->options);
    return s->branches[0];
}

MODEL(broadcast) {
    for (size_t i = 0; i < t->stage->outputs; i++) append_all(&t->out[i], t->in[0]);
}

BUILD(balance) {
    weir_balance(*in, s->branches, s->outputs, &s->options);
    return s->branches[0];
}

/* Nobody can tell which branch gets an item, but one of them must. */
BUILD(balance_and_merge) {
    weir_balance(*in, s->branches, MOST_PORTS, &s->options);
    return weir_merge(GRAPH, s->branches, MOST_PORTS, &s->options);
}

static uint64_t branch_of(void *context, const void *item) {
    return key(context, item) % ((stage *)context)->outputs;
}

BUILD(route) {
    weir_route(*in, s->branches, s->outputs, branch_of, s, &s->options);
    return s->branches[0];
}

MODEL(route) {
    for (size_t i = 0; i < t->in[0]->count; i++)
        append(&t->out[(size_t)t->in[0]->items[i] % t->stage->outputs], t->in[0]->items[i]);
}

/* ---- Time and loss ---- */

BUILD(batch) {
    weir_time age = s->variant ? 20 * WEIR_US : WEIR_NEVER;
    return unbundled(weir_batch(*in, s->count / 4 + 1, age, &s->options));
}

BUILD(throttle) {
    weir_throttle_options options = {.capacity = s->capacity, .burst = 1};
    return weir_throttle(*in, 1, 10 * WEIR_US, &options);
}

BUILD(timeout) {
    s->raised = s->variant; /* as far as anybody can tell */
    return weir_timeout(*in, s->variant ? 15 * WEIR_US : 3600 * WEIR_SECOND, &s->options);
}

MODEL(timeout) {
    model_same(t);
    if (t->stage->variant) t->out->doubts |= PARTIAL | OTHER_ENDING;
}

BUILD(debounce) { return weir_debounce(*in, 10 * WEIR_US, &s->options); }
BUILD(drop_oldest) { return weir_drop_oldest(*in, s->count + 1, &s->dropped, &s->options); }
BUILD(drop_newest) { return weir_drop_newest(*in, s->count + 1, &s->dropped, &s->options); }
BUILD(keep_latest) { return weir_keep_latest(*in, &s->dropped, &s->options); }

/* ---- Errors and sinks ---- */

static weir_status stand_in(void *context, const weir_error *error, void *result) {
    ((stage *)context)->program->caught = true;
    return trailer(context, WEIR_DONE, result);
}

BUILD(recover) { return weir_recover(*in, stand_in, s, &s->options); }

MODEL(recover) {
    model_same(t);
    if (t->out->ending > 0) return;
    append(t->out, t->stage->first);
    t->out->ending = WEIR_DONE;
}

static weir_status collect(void *context, void *item) {
    stage *s = context;
    weir_status status = react(s, value_of(item));
    if (status < 0) return status;
    int value = tracked_take(*(tracked *)item);
    if (status == WEIR_OK) append(&s->seen, value);
    return status;
}

static weir_status note_ending(void *context, weir_status outcome) {
    stage *s = context;
    weir_status status = s->has_finish ? finish(s, outcome) : outcome;
    s->seen.ending = status == WEIR_OK ? WEIR_DONE : status;
    return status;
}

BUILD(for_each) {
    s->callback.finish = note_ending;
    weir_for_each(*in, collect, s, &s->callback);
    return NULL;
}

BUILD(into_promise) {
    weir_promise *promise;
    assert_ok(weir_promise_new(&promise, &s->future, ITEM, NULL));
    weir_into_promise(total_of(s, *in, NULL), promise, &s->options);
    return NULL;
}

static void read_future(stage *s) {
    tracked total;
    weir_status status = weir_future_get(s->future, &total, 0);
    if (status >= 0) append(&s->seen, tracked_take(total));
    s->seen.ending = status == WEIR_OK ? WEIR_DONE : status;
    weir_future_free(s->future);
}

KINDS({"range", 0, 1, range, model_source, 0, NULL}, {"array", 0, 1, array, model_source, 0, NULL},
      {"generate", 0, 1, generate, model_source, CALLS, NULL},
      {"interval", 0, 1, interval, model_source, DECIDES, NULL},
      {"map", 1, 1, map, model_map, CALLS | LAST, NULL},
      {"expand", 1, 1, expand, model_expand, CALLS | NEVER_ENDS | LAST | DOUBLES, NULL},
      {"scan", 1, 1, scan, model_scan, CALLS | POSITIONAL, NULL},
      {"fold", 1, 1, fold, model_fold, CALLS | WHOLE, NULL},
      {"filter", 1, 1, filter, model_filter, 0, NULL},
      {"take_while", 1, 1, take_while, model_take_while, CUTS, NULL},
      {"take_first", 1, 1, take_first, model_take_first, CUTS, NULL},
      {"skip_first", 1, 1, skip_first, model_skip_first, POSITIONAL, NULL},
      {"map_parallel", 1, 1, map_parallel, model_map, CALLS | LANES, NULL},
      {"map_unordered", 1, 1, map_unordered, model_map, CALLS | LANES | SHUFFLES, NULL},
      {"map_by_key", 1, 1, map_by_key, model_map, CALLS | NEVER_ENDS | LANES | SHUFFLES | HASTY,
       NULL},
      {"merge", SEVERAL, 1, merge, model_merge, SHUFFLES | HASTY, NULL},
      {"concat", SEVERAL, 1, concat, model_concat, SELECTIVE | WHOLE, NULL},
      {"merge_sorted", SEVERAL, 1, merge_sorted, model_merge_sorted,
       SELECTIVE | POSITIONAL | WHOLE | CUTS, NULL},
      {"zip", SEVERAL, 1, zip, model_zip, DECIDES | SELECTIVE | POSITIONAL | CUTS, NULL},
      {"broadcast", 1, SEVERAL, broadcast, model_broadcast, 0, NULL},
      {"balance", 1, SEVERAL, balance, model_broadcast, LOSES, NULL},
      {"balance and merge", 1, 1, balance_and_merge, model_same, SHUFFLES | HASTY, NULL},
      {"route", 1, SEVERAL, route, model_route, 0, NULL},
      {"batch", 1, 1, batch, model_same, 0, NULL},
      {"throttle", 1, 1, throttle, model_same, 0, NULL},
      {"timeout", 1, 1, timeout, model_timeout, 0, NULL},
      {"debounce", 1, 1, debounce, model_same, LOSES, NULL},
      {"drop_oldest", 1, 1, drop_oldest, model_same, LOSES, NULL},
      {"drop_newest", 1, 1, drop_newest, model_same, LOSES, NULL},
      {"keep_latest", 1, 1, keep_latest, model_same, LOSES, NULL},
      {"recover", 1, 1, recover, model_recover, WHOLE, NULL},
      {"for_each", 1, 0, for_each, model_same, CALLS, NULL},
      {"into_promise", 1, 0, into_promise, model_fold, WHOLE, read_future})
