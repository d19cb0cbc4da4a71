/* Queues that are bounded by the bytes that their items keep alive.
 *
 * A sender weighs each run that it copies in, and notes a share of that beside each slot. Each end
 * adds up the shares that have passed it, in a line of its own, and the queue weighs the
 * difference. Both do so before they publish their position, so whoever is told of that sees the
 * weight too.
 *
 * An item's weight is known only once it has been made, so room is offered a step at a time: as
 * many items as have been weighing a quarter of the bound. */
#include "sync/end.h"

enum { STEPS = 4, MAX_STEP = 32, ALWAYS_FIT = 2 /* so that both ends can work at once */ };

struct end_weights {
    _Alignas(CACHE_LINE) const weir_type *type;
    size_t most;
    ATOMIC(size_t) sent;
    /* Senders may overwrite each other's, which only makes the next step or weight less exact. */
    ATOMIC(size_t) seen; /* of `received` */
    ATOMIC(uint32_t) step;
    ATOMIC(const void *) blocks[2]; /* of a weir_weight */

    _Alignas(CACHE_LINE) ATOMIC(size_t) received;
    _Alignas(CACHE_LINE) size_t slots[];
};

size_t weir__end_weights_size(uint32_t capacity) {
    return sizeof(struct end_weights) + capacity * sizeof(size_t);
}

void weir__end_weights_init(struct end *end, void *memory, const weir_type *type, size_t most) {
    struct end_weights *w = end->weights = end->other->weights = memory;
    w->type = type;
    w->most = most;
    atomic_set(&w->sent, 0, RELAXED);
    atomic_set(&w->seen, 0, RELAXED);
    atomic_set(&w->received, 0, RELAXED);
    atomic_set(&w->step, 1, RELAXED);
    for (int i = 0; i < 2; i++) atomic_set(&w->blocks[i], NULL, RELAXED);
}

size_t weir__end_weight(const struct end *end) {
    struct end_weights *w = end->weights;
    /* Seq_cst: pairs with the operation in weir__end_unweigh(): see waitlist.h. */
    size_t received = atomic_get(&w->received, SEQ_CST);
    if (received != atomic_get(&w->seen, RELAXED)) atomic_set(&w->seen, received, RELAXED);
    return atomic_get(&w->sent, SEQ_CST) - received;
}

uint32_t weir__end_room_by_weight(const struct end *end, uint32_t room) {
    const struct end_weights *w = end->weights;
    bool heavy = end->capacity - room >= ALWAYS_FIT &&
                 atomic_get(&w->sent, SEQ_CST) - atomic_get(&w->seen, RELAXED) >= w->most &&
                 weir__end_weight(end) >= w->most;
    return heavy ? 0 : MIN(room, atomic_get(&w->step, RELAXED));
}

bool weir__end_is_nearly_heavy(const struct end *end) {
    return weir__end_weight(end) >= end->weights->most - end->weights->most / STEPS;
}

static void grow_step(struct end_weights *w, size_t most) {
    uint32_t step = atomic_get(&w->step, RELAXED);
    size_t next = MAX(MIN(most, MIN(2 * step, MAX_STEP)), 1);
    if (next != step) atomic_set(&w->step, (uint32_t)next, RELAXED);
}

void weir__end_offer_more(struct end *end) { grow_step(end->weights, MAX_STEP); }

void weir__end_weigh(struct end *end, uint32_t at, const void *items, uint32_t count) {
    struct end_weights *w = end->weights;
    weir_weight weight = {0};
    for (int i = 0; i < 2; i++) weight.blocks[i] = atomic_get(&w->blocks[i], RELAXED);
    weir_type_weigh(w->type, items, count, &weight);
    for (int i = 0; i < 2; i++) atomic_set(&w->blocks[i], weight.blocks[i], RELAXED);
    size_t each = weight.bytes ? (weight.bytes - 1) / count + 1 : 0;
    if (unlikely(each > UINT32_MAX)) each = MIN(each, SIZE_MAX / end->capacity);
    for (uint32_t i = 0; i < count; i++, at = end_advance(end, at, 1))
        w->slots[end_index(end, at)] = each;
    if (each) atomic_add(&w->sent, each * count, SEQ_CST);
    grow_step(w, each ? w->most / STEPS / each : MAX_STEP);
}

void weir__end_unweigh(struct end *end, uint32_t at, uint32_t count) {
    size_t bytes = 0;
    for (; count--; at = end_advance(end, at, 1)) bytes += end->weights->slots[end_index(end, at)];
    if (bytes) atomic_add(&end->weights->received, bytes, SEQ_CST);
}
