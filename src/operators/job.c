#include "job.h"

/* A blocking lane holds the lock for as long as its turn may touch the run. */
static void let_recall(weir__runner *runner, bool recallable) {
    if (!runner->lane.options.blocking) return;
    if (!recallable) pthread_mutex_lock(&runner->lock);
    runner->recallable = recallable;
    if (recallable) pthread_mutex_unlock(&runner->lock);
}

bool weir__job_recall(weir__runner *runner, weir__window *window) {
    if (pthread_mutex_trylock(&runner->lock)) return false;
    bool recallable = runner->recallable;
    if (recallable) weir__window_take_back(window, &runner->run, 1);
    pthread_mutex_unlock(&runner->lock);
    return recallable;
}

/* Calls the callback for up to `count` more items, and returns the first status that is neither
 * WEIR_OK nor WEIR_SKIP, whose item is not counted as done, or else WEIR_OK. */
static weir_status map_some(weir__runner *runner, size_t count) {
    const weir__slots *slots = &runner->slots;
    const weir_calls *calls = &runner->lane.caller.calls;
    size_t slot = runner->run.first + runner->run.done;
    size_t weight = runner->lane.caller.weight.bytes;
    let_recall(runner, true);
    weir_status status = weir__call(&runner->lane.caller, slots->items + slot * slots->item_size,
                                    slots->results + slot * slots->result_size, count);
    let_recall(runner, false);
    /* The results lie side by side, in the first slots of their items. */
    memset(slots->outcomes + slot, WEIR__RESULT, calls->made);
    memset(slots->outcomes + slot + calls->made, WEIR__NOTHING, calls->taken - calls->made);
    runner->run.done += calls->taken;
    runner->run.weight += runner->lane.caller.weight.bytes - weight;
    runner->calls += calls->taken;
    return status;
}

/* The same for one item with a buffer, which stays with the item unless that has gone. */
static weir_status map_pooled(weir__runner *runner) {
    size_t slot = runner->run.first + runner->run.done;
    weir_bytes *result =
        (weir_bytes *)(void *)(runner->slots.results + slot * runner->slots.result_size);
    weir_bytes buffer = *result;
    weir_status status = map_some(runner, 1);
    if (status != WEIR_OK)
        *result = buffer;
    else if (runner->slots.outcomes[slot] == WEIR__NOTHING)
        weir_bytes_release(&buffer);
    return status;
}

void *weir__job_item(const weir__runner *runner) {
    return runner->slots.items + (runner->run.first + runner->run.done) * runner->slots.item_size;
}

void weir__job_pass_over(weir__runner *runner, weir__fate fate) {
    size_t slot = runner->run.first + runner->run.done;
    if (runner->lane.options.pool)
        weir_bytes_release((void *)(runner->slots.results + slot * runner->slots.result_size));
    runner->slots.outcomes[slot] = WEIR__NOTHING;
    runner->run.done += fate != WEIR__FINAL;
    runner->fate = fate;
}

/* Decides the fate of the item whose call returned `status`. */
static void settle(weir__runner *runner, weir_status status) {
    status = runner->ending = weir__lane_settle(&runner->lane, weir__job_item(runner), status);
    if (status == WEIR_EAGAIN) {
        runner->fate = WEIR__RETRIED;
    } else if (status < 0) {
        weir_error_capture(&runner->error, status);
        runner->fate = WEIR__DIVERTED;
        if (runner->diverts) return;
        weir_type_drop(&runner->lane.op.item, weir__job_item(runner), 1);
        weir__job_pass_over(runner, WEIR__FINAL);
    } else if (status != WEIR_OK) {
        weir__job_pass_over(runner, status == WEIR_SKIP ? WEIR__UNTOUCHED : WEIR__FINAL);
    }
}

weir_status weir__job_turn(weir_actor *self, void *state) {
    weir__runner *runner = state;
    weir__token t;
    if (!weir_take(runner->lane.op.in, &t))
        return weir_actor_interrupted(self) ? WEIR_OK : WEIR_DONE;
    weir_time start = weir_now();
    weir_status status = runner->fate == WEIR__FAILED ? weir_fail_with(&runner->error) : WEIR_OK;
    runner->fate = WEIR__UNTOUCHED;
    weir__caller *caller = &runner->lane.caller;
    caller->weight.bytes = runner->calls = 0;
    let_recall(runner, false);
    for (runner->took = 0; status == WEIR_OK && runner->run.done < runner->run.count;) {
        size_t count = weir__min(runner->stride, runner->run.count - runner->run.done);
        status = runner->lane.options.pool ? map_pooled(runner) : map_some(runner, count);
        runner->took = weir_now() - start;
        if (runner->took > 2 * runner->job_time || weir__is_heavy(caller) ||
            weir_actor_interrupted(self))
            break;
    }
    settle(runner, status);
    if (runner->lane.options.blocking) pthread_mutex_unlock(&runner->lock);
    weir_put(runner->lane.op.out, &t);
    return WEIR_OK;
}
