/* The countdown latch: a promise of no value that is fulfilled when a count reaches zero. */
#ifndef WEIR_LATCH_H
#define WEIR_LATCH_H

#include <weir/promise.h>

WEIR_BEGIN

/* A counted handle to the end that counts down. Any thread may use it. */
typedef struct weir_latch weir_latch;

/* Makes a latch, one handle to it, and the future that threads and actors wait for. If the last
 * handle goes before the count is 0, the result is WEIR_ECLOSED. A `count` of 0 is open already.
 * On failure both are NULL. `options` may be NULL. */
WEIR_API weir_status weir_latch_new(weir_latch **latch, weir_future **future, size_t count,
                                    const weir_promise_options *options);

/* Counts one more handle, and returns `latch`. */
WEIR_API weir_latch *weir_latch_retain(weir_latch *latch);

/* Gives up a handle. Accepts NULL. */
WEIR_API void weir_latch_free(weir_latch *latch);

/* Takes `count` off, or nothing and returns WEIR_ELIMIT if less is left. Waiters see what each
 * thread wrote before it counted down. It never waits, so a turn may call it. */
WEIR_API weir_status weir_latch_count_down(weir_latch *latch, size_t count);

/* Gives up a handle and fails the waiters, unless the latch is open already, as in
 * `weir_latch_fail(l, weir_fail_errno(errno, "connect"))`. Accepts NULL. */
WEIR_API void weir_latch_fail(weir_latch *latch, weir_status status);

WEIR_END
#endif
