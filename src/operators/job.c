#include "job.h"

/* Calls the callback for up to `count` more items, and returns the first status that is neither
 * WEIR_OK nor WEIR_SKIP, whose item is not counted as done, or else WEIR_OK. */
static weir_status map_some(weir__hand *hand, size_t count) {
    const weir__slots slots = hand->slots;
    weir_map_fn *map = hand->map;
    void *state = hand->lane.state;
    size_t slot = hand->run.first + hand->run.done, end = slot + count;
    weir_status status = WEIR_OK;
    for (; slot < end; slot++) {
        status = map(state, slots.items + slot * slots.item_size,
                     slots.results + slot * slots.result_size);
        if (status != WEIR_OK && status != WEIR_SKIP) break;
        slots.outcomes[slot] = status == WEIR_OK ? WEIR__RESULT : WEIR__NOTHING;
    }
    hand->run.done = slot - hand->run.first;
    return slot == end ? WEIR_OK : status;
}

/* The same for one item with a buffer, which stays with the item unless that has gone. */
static weir_status map_pooled(weir__hand *hand) {
    size_t slot = hand->run.first + hand->run.done;
    weir_bytes *result =
        (weir_bytes *)(void *)(hand->slots.results + slot * hand->slots.result_size);
    weir_bytes buffer = *result;
    weir_status status = map_some(hand, 1);
    if (status != WEIR_OK)
        *result = buffer;
    else if (hand->slots.outcomes[slot] == WEIR__NOTHING)
        weir_bytes_release(&buffer);
    return status;
}

void *weir__job_item(const weir__hand *hand) {
    return hand->slots.items + (hand->run.first + hand->run.done) * hand->slots.item_size;
}

void weir__job_pass_over(weir__hand *hand, weir__fate fate) {
    size_t slot = hand->run.first + hand->run.done;
    if (hand->lane.options.pool)
        weir_bytes_release((void *)(hand->slots.results + slot * hand->slots.result_size));
    hand->slots.outcomes[slot] = WEIR__NOTHING;
    hand->run.done += fate != WEIR__FINAL;
    hand->fate = fate;
}

/* Decides the fate of the item whose call returned `status`. */
static void settle(weir__hand *hand, weir_status status) {
    status = hand->ending = weir__lane_settle(&hand->lane, weir__job_item(hand), status);
    if (status == WEIR_EAGAIN) {
        hand->fate = WEIR__RETRIED;
    } else if (status < 0) {
        weir_error_capture(&hand->error, status);
        hand->fate = WEIR__DIVERTED;
        if (hand->diverts) return;
        weir_type_drop(&hand->lane.op.item, weir__job_item(hand), 1);
        weir__job_pass_over(hand, WEIR__FINAL);
    } else if (status != WEIR_OK) {
        weir__job_pass_over(hand, status == WEIR_SKIP ? WEIR__UNTOUCHED : WEIR__FINAL);
    }
}

weir_status weir__job_turn(weir_actor *self, void *state) {
    weir__hand *hand = state;
    weir__token t;
    if (!weir_take(hand->lane.op.in, &t)) return weir_actor_interrupted(self) ? WEIR_OK : WEIR_DONE;
    weir_time start = weir_now();
    weir_status status = hand->fate == WEIR__FAILED ? weir_fail_with(&hand->error) : WEIR_OK;
    hand->fate = WEIR__UNTOUCHED;
    for (hand->took = 0; status == WEIR_OK && hand->run.done < hand->run.count;) {
        size_t count = weir__min(hand->stride, hand->run.count - hand->run.done);
        status = hand->lane.options.pool ? map_pooled(hand) : map_some(hand, count);
        hand->took = weir_now() - start;
        if (hand->took > 2 * WEIR__JOB_TIME || weir_actor_interrupted(self)) break;
    }
    settle(hand, status);
    weir_put(hand->lane.op.out, &t);
    return WEIR_OK;
}
