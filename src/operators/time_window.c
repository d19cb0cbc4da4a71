/* Time windows: state by key, where the start of a window is part of the key, and a state is due
 * at the window's end. The time by which states are due is the latest item's, less the lateness. */
#include "keyed.h"

#include <inttypes.h>

/* With these, no sum of times overflows. */
#define MAX_TIME (INT64_C(1) << 62)
#define MAX_LENGTH (INT64_C(1) << 60)

typedef struct time_windows {
    weir__keyed keyed;
    weir__caller time;
    int64_t length, lateness;
    weir_out *late;
    /* The times whose one window is that of the last item, and which close no other. */
    int64_t from, until;
} time_windows;

/* The latest start of a window at or before `time`. */
static int64_t start_by(const time_windows *w, int64_t time) {
    int64_t rest = time % w->keyed.slide;
    return time - (rest < 0 ? rest + w->keyed.slide : rest);
}

static weir_status pass_late(time_windows *w, const void *item, int64_t time) {
    const weir__keyed *k = &w->keyed;
    if (w->late)
        return weir_try_put_sized(w->late, item, k->lane.op.item.size) ? WEIR_SKIP : WEIR_EAGAIN;
    return weir_fail(WEIR_EEXPIRED,
                     "an item at time %" PRId64 " is late: the window that ends at %" PRId64
                     " is closed, with a `lateness` of %" PRId64,
                     time, k->first + w->length, w->lateness);
}

/* Makes sure that an item can go into all its windows before it goes into any. */
static weir_status check_room(weir__keyed *k, const void *item) {
    uint64_t missing = 0;
    void *state;
    for (int64_t start = k->first; start <= k->last; start += k->slide)
        missing += !weir__table_find(&k->table, item, 1, start, &state);
    return weir__table_check_room(&k->table, item, missing);
}

static weir_status place_one(time_windows *w, const void *item, int64_t time) {
    weir__keyed *k = &w->keyed;
    w->until = w->from;
    k->start = k->first;
    if (time < -MAX_TIME || time > MAX_TIME)
        return weir_fail(WEIR_EINVAL, "the time %" PRId64 " is not within 2^62 of 0", time);
    k->start = k->first = start_by(w, time - w->length) + k->slide;
    k->last = start_by(w, time);
    if (k->first + w->length <= k->now) return pass_late(w, item, time);
    if (k->now < time - w->lateness) k->now = time - w->lateness;
    if (weir__table_due(&k->table, k->now)) return WEIR_EAGAIN;
    if (k->slide < w->length) return check_room(k, item);
    int64_t next_closes = start_by(w, k->now) + w->length + w->lateness, end = k->last + w->length;
    w->from = k->last;
    w->until = end < next_closes ? end : next_closes;
    return WEIR_OK;
}

static weir_status place(weir__keyed *k, const void *items, size_t *count) {
    time_windows *w = (time_windows *)k;
    int64_t times[WEIR__MAX_FIND];
    size_t known = weir__min(*count, k->lookahead), alike = 0;
    weir__call(&w->time, items, times, known);
    while (alike < known && times[alike] >= w->from && times[alike] < w->until) alike++;
    *count = alike ? alike : 1;
    if (!alike) k->lookahead = k->lookahead / 2 + 1;
    return alike ? WEIR_OK : place_one(w, items, times[0]);
}

static const char *broken_rule(int64_t length, const weir_time_window_options *o) {
    if (length < 1 || length > MAX_LENGTH) return "the length must be from 1 to 2^60";
    if (o->slide < 0 || o->slide > length) return "the slide must be from 1 to the length";
    if (o->lateness < 0 || o->lateness > MAX_LENGTH) return "the lateness must be from 0 to 2^60";
    return NULL;
}

weir_out *(weir_fold_by_time)(weir_out *stream, weir_callback key, weir_typed_event_time time,
                              int64_t length, weir_typed_accumulate add, weir_typed_close close,
                              const weir_time_window_options *options) {
    WEIR_CHECK_RESERVED(weir_out_graph(stream), options);
    if (options) weir_check_reserved(weir_out_graph(stream), options->callback.reserved, __func__);
    const weir_time_window_options all = options ? *options : (weir_time_window_options){0};
    if (all.late) *all.late = NULL;
    weir__key_plan plan = {.key = key,
                           .update = add.callback,
                           .close = close.callback,
                           .folds = true,
                           .options = {.callback = all.callback,
                                       .max_keys = all.max_keys,
                                       .max_bytes = all.max_bytes}};
    if (!weir__check_key_plan(&plan, stream, 0) ||
        !weir__callback_copy(weir_out_graph(stream), &time.callback, stream))
        return NULL;
    time_windows *w = weir__keyed_new(stream, &plan, sizeof *w);
    weir__operator *op = (weir__operator *)w;
    const char *rule = broken_rule(length, &all);
    if (!weir__require(op, !rule, rule)) return NULL;
    weir__keyed *k = &w->keyed;
    k->place = place;
    k->slide = all.slide ? all.slide : length;
    k->due = w->length = length;
    k->drops_stopped = !all.keep_stopped;
    w->lateness = all.lateness;
    weir__require(op, (uint64_t)((length - 1) / k->slide) < k->table.max_keys,
                  "one item would be in more windows than `max_keys`");
    weir__caller_init(&w->time, op, &time.callback, WEIR__ANSWERS, time.callback.context);
    if (all.late) {
        w->late = weir_out_new(op->actor, &op->item);
        weir_port_set_name(w->late, "late");
        weir_port_set_background(w->late); /* so that it lives as long as its results are wanted */
        weir__name name = weir__part_name(plan.options.callback.name, "late");
        *all.late =
            weir__gather(op->graph, &w->late, 1, NULL, &(weir_operator_options){.name = name.text});
    }
    return weir__stream(op);
}
