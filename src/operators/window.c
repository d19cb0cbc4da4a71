#include "window.h"

bool weir__window_init(weir__window *w, weir__operator *op, size_t size, bool ordered) {
    w->slots = (weir__slots){.items = weir__array_new(op, size, op->item.size),
                             .item_size = op->item.size,
                             .result_size = op->result.size};
    w->slots.results = weir__array_new(op, size, op->result.size);
    w->slots.outcomes = weir__array_new(op, size, 1);
    if (op->item.weigh || op->result.weigh) w->weights = weir__array_new(op, size, sizeof(size_t));
    w->states = weir__array_new(op, size, 1);
    w->size = size;
    w->ordered = ordered;
    return w->states;
}

static size_t slot_at(const weir__window *w, uint64_t cursor) { return (size_t)(cursor % w->size); }

/* How many slots from `first` on, up to `limit`, are in the same state as that one. */
static size_t alike(const weir__window *w, size_t first, size_t limit) {
    const unsigned char *states = w->states + first;
    limit = weir__min(limit, w->size - first);
    if (limit == 0 || memcmp(states, states + 1, limit - 1) == 0) return limit;
    size_t count = 1;
    while (count + 16 <= limit && memcmp(states + count - 1, states + count, 16) == 0) count += 16;
    while (states[count] == states[0]) count++;
    return count;
}

/* How far it is from `cursor`, around the ring, to a slot in `state`. There must be one. */
static size_t distance_to(const weir__window *w, uint64_t cursor, int state) {
    size_t from = slot_at(w, cursor);
    const unsigned char *found = memchr(w->states + from, state, w->size - from);
    if (found) return (size_t)(found - w->states) - from;
    found = memchr(w->states, state, from);
    return (size_t)(found - w->states) + w->size - from;
}

size_t weir__window_vacancy(weir__window *w, size_t limit, size_t *first) {
    if (w->closed || w->used == w->size) return 0;
    uint64_t tail = w->tail + distance_to(w, w->tail, WEIR__FREE);
    if (w->waiting == 0) w->next = tail;
    /* The tail must not lap an item that waits, or a newer one would be lent before it. */
    if (tail - w->next >= w->size) return 0;
    w->tail = tail;
    *first = slot_at(w, tail);
    return alike(w, *first, weir__min(limit, w->size - (size_t)(tail - w->next)));
}

/* Takes the weight off `count` slots, and returns it. */
static size_t unload(weir__window *w, size_t first, size_t count) {
    size_t sum = 0;
    for (size_t i = first; w->weights && i < first + count; i++) {
        sum += w->weights[i];
        w->weights[i] = 0;
    }
    return sum;
}

bool weir__window_awaits_lending(const weir__window *w) {
    int oldest = w->states[slot_at(w, w->head)];
    return w->ordered && (oldest == WEIR__WAITING || oldest == WEIR__RETURNED);
}

void weir__window_fill(weir__window *w, size_t count, size_t weight) {
    if (weight) w->weights[slot_at(w, w->tail) + count - 1] = weight;
    w->item_weight += weight;
    memset(w->states + slot_at(w, w->tail), WEIR__WAITING, count);
    w->tail += count;
    w->used += count;
    w->waiting += count;
}

bool weir__window_lend(weir__window *w, size_t limit, weir__run *run) {
    size_t first, count;
    if (w->returned) {
        first = slot_at(w, w->head + distance_to(w, w->head, WEIR__RETURNED));
        count = alike(w, first, limit);
        w->returned -= count;
    } else if (w->waiting && !w->closed) {
        w->next += distance_to(w, w->next, WEIR__WAITING);
        first = slot_at(w, w->next);
        count = alike(w, first, weir__min(limit, (size_t)(w->tail - w->next)));
        w->next += count;
        w->waiting -= count;
    } else {
        return false;
    }
    memset(w->states + first, WEIR__LENT, count);
    w->lent += count;
    *run = (weir__run){.first = first, .count = count};
    return true;
}

void weir__window_take_back(weir__window *w, weir__run *run, size_t kept) {
    size_t undone = run->first + run->done, returned = run->count - run->done - kept;
    if (!w->ordered && w->finished == 0) w->head = run->first;
    memcpy(w->states + run->first, w->slots.outcomes + run->first, run->done);
    memset(w->states + undone + kept, WEIR__RETURNED, returned);
    w->item_weight -= unload(w, run->first, run->done);
    if (run->weight) w->weights[undone - 1] = run->weight;
    w->result_weight += run->weight;
    w->finished += run->done;
    w->returned += returned;
    w->lent -= run->count - kept;
    *run = (weir__run){.first = undone, .count = kept};
}

bool weir__window_close(weir__window *w, weir__run *run) {
    weir__window_take_back(w, run, run->count - run->done);
    size_t last = run->first;
    w->states[last] = WEIR__LAST_SLOT;
    memset(w->states + last + 1, WEIR__WAITING, run->count - 1); /* for ever */
    w->lent -= run->count;
    run->count = 0;
    bool earliest = w->ordered
                        ? slot_at(w, w->head + distance_to(w, w->head, WEIR__LAST_SLOT)) == last
                        : !w->closed;
    w->closed = true;
    return earliest;
}

bool weir__window_emit(weir__window *w, weir_out *out) {
    while (w->finished) {
        size_t first = slot_at(w, w->head);
        int state = w->states[first];
        if (w->ordered && state != WEIR__RESULT && state != WEIR__NOTHING) break;
        /* Looking further than what fits would be quadratic in a long window. */
        size_t count = alike(w, first, state == WEIR__RESULT ? weir_room(out) : w->size);
        if (state == WEIR__RESULT || state == WEIR__NOTHING) {
            size_t size = w->slots.result_size;
            if (state == WEIR__RESULT)
                count = weir__put_many(out, w->slots.results + first * size, size, count);
            if (count == 0) return false;
            memset(w->states + first, WEIR__FREE, count);
            w->result_weight -= unload(w, first, count);
            w->used -= count;
            w->finished -= count;
        }
        w->head += count;
    }
    return true;
}

bool weir__window_drained(const weir__window *w) {
    if (!w->closed) return w->used == 0;
    if (w->ordered) return w->states[slot_at(w, w->head)] == WEIR__LAST_SLOT;
    return w->lent + w->returned + w->finished == 0;
}

void weir__window_clear(weir__window *w, const weir__operator *op, bool pooled) {
    if (w->used == 0 || (!op->item.drop && !op->result.drop)) return;
    for (size_t i = 0; i < w->size; i++) {
        void *result = w->slots.results + i * w->slots.result_size;
        if (w->states[i] == WEIR__RESULT) weir_type_drop(&op->result, result, 1);
        if (w->states[i] != WEIR__WAITING && w->states[i] != WEIR__RETURNED) continue;
        weir_type_drop(&op->item, w->slots.items + i * w->slots.item_size, 1);
        if (pooled) weir_bytes_release(result);
    }
}
