/* The countdown latch. */
#include "sync/promise.h"

#include <weir/latch.h>

struct weir_latch {
    weir_promise promise;
    ATOMIC(size_t) left;
};

static void open_latch(weir_latch *latch) {
    weir_promise_fulfil_sized(weir_promise_retain(&latch->promise), NULL, 0);
}

weir_status weir_latch_new(weir_latch **latch, weir_future **future, size_t count,
                           const weir_promise_options *options) {
    *latch = WEIR_CHECK_RESERVED(NULL, options)
                 ? (weir_latch *)weir__promise_new(sizeof **latch, NULL, "latch", options)
                 : NULL;
    *future = *latch ? &(*latch)->promise.future : NULL;
    if (!*latch) return weir_last_error()->status;
    atomic_set(&(*latch)->left, count, RELAXED);
    if (!count) open_latch(*latch);
    return WEIR_OK;
}

weir_latch *weir_latch_retain(weir_latch *latch) {
    if (latch) weir_promise_retain(&latch->promise);
    return latch;
}

void weir_latch_free(weir_latch *latch) {
    if (latch) weir_promise_free(&latch->promise);
}

weir_status weir_latch_count_down(weir_latch *latch, size_t count) {
    if (!latch) return weir_fail(WEIR_EMISUSE, "the latch is NULL");
    size_t left = atomic_get(&latch->left, RELAXED);
    do {
        if (count > left)
            return weir_fail(WEIR_ELIMIT, "latch \"%s\": counted down by %zu, with %zu left",
                             latch->promise.future.name, count, left);
        /* Acq_rel: pairs with itself, so whoever opens it has seen what all the others wrote. */
    } while (!atomic_cas(&latch->left, &left, left - count, ACQ_REL));
    if (count && count == left) open_latch(latch);
    return WEIR_OK;
}

void weir_latch_fail(weir_latch *latch, weir_status status) {
    if (latch) weir_promise_fail(&latch->promise, status);
}
