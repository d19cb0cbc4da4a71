/* The stages that have state by key. A key is an item's remainder, and its state a sum. */
#include "program.h"

#include <limits.h>
#include <weir/keys.h>

enum { KEYS = 5, LENGTH = 8 };

/* It owns something, so that a state which is not dropped is seen. */
typedef struct sum {
    tracked total;
    bool repeats;
} sum;

static void drop_sum(sum *state) {
    if (state->total.value) tracked_type.drop(&state->total);
}

WEIR_DEFINE_TYPE(sum_type, sum, drop_sum, NULL, NULL);

static int add_to(sum *state, int value) {
    if (!state->total.value) state->total = tracked_make(0);
    return *state->total.value = (*state->total.value + value) % MODULUS;
}

WEIR_KEY(number, tracked, stage)(const tracked *item, stage *s) {
    return (uint64_t)*item->value % KEYS;
}

WEIR_TEXT_KEY(text, tracked, stage)(const tracked *item, stage *s) {
    return (weir_text){"some letters and more", (size_t)*item->value % KEYS * 4};
}

/* Has the running sum as its result, twice for one item in seven, or else ends the key. */
WEIR_UPDATE(update, tracked, sum, tracked, stage)
(const tracked *item, sum *state, tracked *result, stage *s) {
    weir_status status = state->repeats ? WEIR_OK : react(s, *item->value);
    if (status != WEIR_OK) return status;
    *result = tracked_make(add_to(state, state->repeats ? 0 : *item->value));
    state->repeats = !state->repeats && *item->value % 7 == 0;
    return state->repeats ? WEIR_MORE : WEIR_OK;
}

WEIR_ACCUMULATE(add, tracked, sum, stage)(const tracked *item, sum *state, stage *s) {
    weir_status status = react(s, *item->value);
    if (status == WEIR_OK) add_to(state, *item->value);
    return status;
}

WEIR_CLOSE(total, sum, tracked, stage)(const weir_key *key, sum *state, tracked *result, stage *s) {
    tick(s->program);
    if (!state->total.value) return WEIR_SKIP;
    *result = state->total;
    return weir_kept(WEIR_OK);
}

static weir_key_options key_options(const stage *s) {
    weir_key_options options = {.callback = s->callback, .ordered = true};
    if (s->callback.lanes > 1 && s->variant) options.callback.window = s->count;
    return options;
}

BUILD(update_by_key) {
    weir_key_options options = key_options(s);
    return weir_update_by_key(*in, number(s), update(s), weir_no_close, &options);
}

BUILD(fold_by_key) {
    weir_key_options options = key_options(s);
    return weir_fold_by_key(*in, text(s), add(s), total(s), &options);
}

WEIR_UPDATE(step_up, tracked, sum, tracked, stage)
(const tracked *item, sum *state, tracked *result, stage *s) {
    weir_status status = react(s, *item->value);
    if (status != WEIR_OK) return status;
    add_to(state, 1);
    *result = *item;
    ++*result->value;
    return weir_kept(WEIR_OK);
}

BUILD(unordered) {
    weir_key_options options = key_options(s);
    options.ordered = false;
    options.idle = s->first % 2 ? 10 * WEIR_US : 0;
    return weir_update_by_key(*in, number(s), step_up(s), weir_no_close, &options);
}

/* The states of a model, in the order in which they were made. */
typedef struct states {
    struct state {
        int key, window, total;
        bool is_open, has_total;
    } all[MOST_ITEMS];
    size_t count;
} states;

static struct state *state_of(states *m, int value, int window) {
    struct state *state = m->all;
    while (state < m->all + m->count &&
           !(state->is_open && state->key == value % KEYS && state->window == window))
        state++;
    if (state == m->all + m->count)
        m->all[m->count++] = (struct state){value % KEYS, window, 0, true, false};
    return state;
}

static void close_state(step *t, struct state *state) {
    if (state->is_open && state->has_total) append(t->out, state->total);
    state->is_open = false;
}

/* The state that an item has been added to, or NULL. An ending only closes its key. */
static struct state *apply(step *t, states *m, int value, int window, bool closes) {
    weir_status ending = t->out->ending;
    bool is_added = passes(t, value);
    if (!is_added && t->stage->twist >= FAILS) return NULL;
    struct state *state = state_of(m, value, window);
    if (!is_added && t->stage->twist == ENDS) {
        t->cut = false;
        t->out->ending = ending;
        state->has_total &= closes;
        close_state(t, state);
    }
    if (!is_added) return NULL;
    state->total = (state->total + value) % MODULUS;
    state->has_total = true;
    return state;
}

MODEL(update_by_key) {
    states m = {.count = 0};
    for (size_t i = 0; i < t->in[0]->count; i++) {
        int value = t->in[0]->items[i];
        const struct state *state = apply(t, &m, value, 0, false);
        for (int n = value % 7 ? 1 : 2; state && n > 0; n--) append(t->out, state->total);
    }
}

MODEL(fold_by_key) {
    states m = {.count = 0};
    for (size_t i = 0; i < t->in[0]->count; i++) apply(t, &m, t->in[0]->items[i], 0, true);
    for (size_t i = 0; t->out->ending > 0 && i < m.count; i++) close_state(t, &m.all[i]);
}

/* An item is its own time. */
WEIR_EVENT_TIME(when, tracked, stage)(const tracked *item, stage *s) { return *item->value; }

WEIR_EACH(ignore, tracked, void)(const tracked *item, void *context) { return WEIR_OK; }

static int slide_of(const stage *s) { return s->first % 2 ? LENGTH : LENGTH / 2; }

BUILD(fold_by_time) {
    weir_out *late;
    weir_time_window_options options = {.callback = s->callback,
                                        .slide = slide_of(s),
                                        .lateness = s->period,
                                        .late = &late,
                                        .keep_stopped = s->variant};
    weir_out *totals =
        weir_fold_by_time(*in, number(s), when(s), LENGTH, add(s), total(s), &options);
    weir_for_each(late, ignore(NULL), NULL);
    return totals;
}

/* Closes the windows that end by `now`, the earliest first. */
static void close_windows(step *t, states *m, int now) {
    for (;;) {
        struct state *first = NULL;
        for (struct state *state = m->all; state < m->all + m->count; state++)
            if (state->is_open && (!first || state->window < first->window)) first = state;
        if (!first || first->window + LENGTH > now) return;
        close_state(t, first);
    }
}

MODEL(fold_by_time) {
    states m = {.count = 0};
    int slide = slide_of(t->stage), now = INT_MIN;
    for (size_t i = 0; i < t->in[0]->count && !t->cut; i++) {
        int value = t->in[0]->items[i], last = value / slide * slide, first = last + slide - LENGTH;
        if (first + LENGTH <= now) continue;
        if (now < value - t->stage->period) now = value - t->stage->period;
        close_windows(t, &m, now);
        bool goes_on = apply(t, &m, value, first, true) || t->stage->twist == SKIPS;
        if (goes_on && last != first) apply(t, &m, value, last, true);
    }
    if (t->out->ending == WEIR_DONE || (t->out->ending == WEIR_STOPPED && t->stage->variant))
        close_windows(t, &m, INT_MAX);
    if (t->in[0]->doubts & MAY_STOP && !t->stage->variant) t->out->doubts |= PARTIAL;
    /* The order decides whether a bad item is late, and a late one never meets the callback. */
    if (t->in[0]->doubts & SHUFFLED && t->stage->twist == FAILS) t->out->doubts |= OTHER_ENDING;
}

KINDS({"update_by_key", 1, 1, update_by_key, model_update_by_key,
       CALLS | LANES | DOUBLES | POSITIONAL, NULL},
      {"update_by_key unordered", 1, 1, unordered, model_map, CALLS | NEVER_ENDS | LANES | SHUFFLES,
       NULL},
      {"fold_by_key", 1, 1, fold_by_key, model_fold_by_key, CALLS | LANES | POSITIONAL | WHOLE,
       NULL},
      {"fold_by_time", 1, 1, fold_by_time, model_fold_by_time,
       CALLS | NEVER_ENDS | DOUBLES | POSITIONAL | WHOLE | ESCAPES, NULL})
