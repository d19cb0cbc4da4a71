/* The options for running a callback, and the untyped callbacks that lie beneath those of typed.h,
 * for other languages and for types that are known only at run time.
 *
 * An untyped callback gets the `context` that the operator was given, or else its lane's state. It
 * returns the same statuses as a typed one, but it does not borrow: unless it fails it has taken
 * its item, and must drop or pass on what that owns. */
#ifndef WEIR_CALLBACK_H
#define WEIR_CALLBACK_H

#include <weir/link.h>
#include <weir/pool.h>
#include <weir/semaphore.h>
#include <weir/typed.h>

WEIR_BEGIN

/* Writes the next item of a source. */
typedef weir_status weir_generate_fn(void *context, void *result);

/* Turns an item into a result. */
typedef weir_status weir_map_fn(void *context, void *item, void *result);

/* Writes the next result of an item, and is called again until it returns WEIR_DONE, which here
 * ends only this item. `*cursor` starts at 0 for each item and is the callback's to keep its place
 * in. It only borrows the item, which it may change; the operator drops it afterwards. */
typedef weir_status weir_expand_fn(void *context, void *item, size_t *cursor, void *result);

/* Adds an item to `*total`. */
typedef weir_status weir_fold_fn(void *context, void *total, void *item);

/* Consumes an item. */
typedef weir_status weir_each_fn(void *context, void *item);

/* Turns one item of each stream into a result. It takes all of them, or none. */
typedef weir_status weir_zip_fn(void *context, void *const *items, void *result);

/* Writes a last item in place of an error. `return weir_fail_with(error)` passes the error on. */
typedef weir_status weir_recover_fn(void *context, const weir_error *error, void *result);

/* Says whether an item passes. It only borrows the item. */
typedef bool weir_test_fn(void *context, const void *item);

/* Gives an item's key, route or cost. It only borrows the item. */
typedef uint64_t weir_key_fn(void *context, const void *item);

/* Orders two items as for qsort(). It only borrows them. */
typedef int weir_compare_fn(void *context, const void *a, const void *b);

/* Counts the items that were discarded on request. Start it at zero, and keep it until the graph
 * has ended. Operators may share one. */
typedef struct weir_counter {
    uint64_t value;
} weir_counter;

/* The count so far. From any thread. */
WEIR_API uint64_t weir_counter_read(const weir_counter *counter);

/* The most lanes of one operator. */
#define WEIR_MAX_LANES 1024

/* Zero is the default for each member. One that the operator has no use for is an error. */
typedef struct weir_callback_options {
    const char *name; /* copied. NULL: the callback's or operator's. Lanes are "NAME 0"... */
    size_t capacity;  /* of the link into the operator. 0: weir_type_capacity() */

    /* A lane is an actor that runs the callback. Only the parallel operators have more than one. */
    size_t lanes; /* 0: weir_runtime_workers() */
    /* The most items between the input and the output of weir_map_parallel() or
     * weir_map_unordered(). 0: for each lane 128 KiB of them, from 4 to 2,048. For a blocking lane
     * it is 8, or up to 256 while calls are cheap. If items or results own something of unknown
     * weight, it is 32 to 256, or 8 if blocking. With 0, items and results beyond one for each lane
     * also weigh about WEIR_DEFAULT_WEIGHT for each lane. */
    size_t window;
    bool blocking;                  /* gives each lane a thread, so that its callbacks may wait */
    void (*interrupt)(void *state); /* as for an actor; perhaps before `init` has run */
    /* A lane holds one of its permits while it makes calls, those of `init` and `last` included,
     * and never while it waits for an item, room, a buffer or a retry. So it limits the calls of
     * all the operators that share it, in any graphs. An ending waits for a permit only if it has
     * such calls to make; `finish` runs without one. Each operator keeps a handle of its own. */
    weir_semaphore *limit;

    /* Gives each lane of an untyped callback so many zeroed bytes, which it gets in place of
     * `context`. weir_lane_context() leads from there to the context. */
    size_t state_size;
    /* Called in each lane before its other callbacks. A failure fails the stream. */
    weir_status (*init)(void *context, void *state);
    /* Called last in each lane, unless `init` failed or never ran, with the outcome as for an
     * actor. Its own failure always counts, and takes the place of a clean end. An operator that is
     * not parallel, and has no `init` or `state_size`, calls it even if it cannot be built, so that
     * it can own `context`. */
    weir_status (*finish)(void *state, weir_status outcome);
    /* For weir_map() and weir_expand(): may write one more result, such as a trailer, before the
     * stream ends cleanly; `ending` is WEIR_DONE or WEIR_STOPPED. It is never called after a
     * failure or a cancellation, and its own failure fails the stream. */
    weir_status (*last)(void *state, weir_status ending, void *result);

    /* For results that are, or start with, a weir_bytes: sets that to a buffer of this pool before
     * each call. Buffers are claimed in input order, and the operator releases one that does not
     * become a result. It keeps a handle of its own. */
    weir_pool *pool;
    /* The size of that buffer for an item, which a budget needs. It may be asked more than once.
     * Without it, buffers have the pool's size. It cannot go with `last`, which has no item. */
    weir_typed_key buffer_size;

    /* A callback that fails is called again with the same item, up to `retries` times. The first
     * wait is `backoff`, and each is twice the one before, up to `max_backoff`. */
    unsigned retries;
    weir_time backoff;     /* 0: 10 ms */
    weir_time max_backoff; /* 0: 10 s, or `backoff` if that is longer */
    /* A WEIR_TEST() of a weir_error: only the failures that pass it are retried. Lanes may call it
     * at the same time. */
    weir_typed_test retry_if;
    /* After that the stream fails, behind the results before it, unless one of these is set. */
    weir_counter *skip; /* discards the item and counts it */
    weir_out **divert;  /* is set to a second stream, of weir_failure, that gets the item */
    WEIR_RESERVED;
} weir_callback_options;

WEIR_END
#endif
