/* Typed callbacks: how to write what an operator calls.
 *
 *   WEIR_MAP(parse, weir_bytes, row, format)(const weir_bytes *line, row *result, format *f) {...}
 *
 *   weir_out *rows = weir_map_parallel(lines, parse(&csv), NULL);
 *
 * Each macro stands at file scope, before the parameters and the body of a function. It takes a
 * name, the types of the item and the result, and that of the context, which may be void. The name
 * becomes a function that binds the callback to a context. The operator's loop is compiled with the
 * body inside, other parameters do not compile, and a stream of another type is a construction
 * error. One more type after the context's gives each lane a zeroed state of that type, as a last
 * parameter. A pointer to a type of your own needs a typedef. A type that owns something, and is
 * not weir_bytes, needs WEIR_DEFINE_TYPE() in the same file, and has to be spelled as it is there.
 *
 * A callback runs in a turn, so it must not wait unless it is `blocking`. Its pointers to items and
 * results are valid during the call. It only borrows its item, which the operator drops afterwards,
 * and it returns
 *
 *   WEIR_OK     if it has written a result, which the operator then owns;
 *   WEIR_SKIP   if it has none;
 *   WEIR_DONE   if it has none, and the stream is complete here;
 *   a failure   as in `return weir_fail(...)`, with no result: the operator retries, diverts or
 *               drops the item. */
#ifndef WEIR_TYPED_H
#define WEIR_TYPED_H

#include <weir/bundle.h>
#include <weir/bytes.h>

WEIR_BEGIN

/* From a callback: there is no result this time. */
#define WEIR_SKIP WEIR_YIELD

/* The bit that weir_kept() sets. */
#define WEIR_KEPT 4

/* What a callback returns in place of `status` when it has moved what its item owns to its result
 * or elsewhere, so that the operator must not drop it. After a failure nothing has been kept. */
WEIR_API inline weir_status weir_kept(weir_status status) {
    return status < 0 ? status : (weir_status)(status | WEIR_KEPT);
}

/* The context of the lane whose state this is. */
WEIR_API inline void *weir_lane_context(void *state) { return ((void **)state)[-1]; }

/* A run of calls, as an operator asks a callback's loop for it. */
typedef struct weir_calls {
    void *state; /* the lane's, or else the context */
    const void *items, *other;
    void *results;
    size_t *cursor;
    void *copies;        /* unless NULL, where a fold leaves a copy of each new total */
    weir_status goes_on; /* the status beside WEIR_OK after which the run does */
    size_t count;        /* the most calls to make */
    size_t taken, made;  /* how many returned WEIR_OK or WEIR_SKIP, and how many the first */
} weir_calls;

/* A callback that is bound to its context. The macros fill it in. */
typedef struct weir_callback {
    const char *name;
    /* Returns what the call after those that are `taken` returned, or WEIR_OK if there is none. */
    weir_status (*run)(weir_calls *calls);
    void *context;
    const void *initial;
    const weir_type *item, *other, *result;
    size_t state_size;
    bool takes_batches;
    void (*untyped)(void); /* a function of callback.h, which `run` calls */
} weir_callback;

/* Each kind has a struct of its own, so that another kind does not compile. */
#define WEIR_KIND_(kind)                                                                           \
    typedef struct kind {                                                                          \
        weir_callback callback;                                                                    \
    } kind
WEIR_KIND_(weir_typed_generate);
WEIR_KIND_(weir_typed_map);
WEIR_KIND_(weir_typed_expand);
WEIR_KIND_(weir_typed_fold);
WEIR_KIND_(weir_typed_each);
WEIR_KIND_(weir_typed_zip);
WEIR_KIND_(weir_typed_recover);
WEIR_KIND_(weir_typed_test);
WEIR_KIND_(weir_typed_key);
WEIR_KIND_(weir_typed_compare);

WEIR_END

/* weir_status (Result *result, Context *context): writes the next item of a source. */
#define WEIR_GENERATE(name, Result, ...)                                                           \
    WEIR_CALLBACK_(weir_typed_generate, name, char, char, Result, WEIR_PLAIN_, (Result *),         \
                   (weir_results + weir_made), __VA_ARGS__)

/* weir_status (const Item *item, Result *result, Context *context): makes a result of an item. */
#define WEIR_MAP(name, Item, Result, ...)                                                          \
    WEIR_CALLBACK_(weir_typed_map, name, Item, char, Result, WEIR_PLAIN_,                          \
                   (Item const *, Result *), (weir_items + weir_taken, weir_results + weir_made),  \
                   __VA_ARGS__)

/* weir_status (const Item *items, size_t count, Result *result, Context *context): the same for
 * what weir_batch() makes. */
#define WEIR_MAP_BATCH(name, Item, Result, ...)                                                    \
    WEIR_CALLBACK_(weir_typed_map, name, Item, char, Result, WEIR_BATCHES_,                        \
                   (Item const *, size_t, Result *), (WEIR_BATCH_(Item), weir_results),            \
                   __VA_ARGS__)

/* weir_status (const Item *item, size_t *cursor, Result *result, Context *context): writes the next
 * result of an item, and is called again until it returns WEIR_DONE, which here ends only this
 * item, or has kept it. `*cursor` starts at 0 for each item, and is for keeping its place. */
#define WEIR_EXPAND(name, Item, Result, ...)                                                       \
    WEIR_CALLBACK_(weir_typed_expand, name, Item, char, Result, WEIR_PLAIN_,                       \
                   (Item const *, size_t *, Result *),                                             \
                   (weir_items, weir_run.cursor, weir_results + weir_made), __VA_ARGS__)

/* weir_status (const Item *item, Total *total, Context *context): adds an item to the total. It is
 * bound as `name(&initial, context)`, where NULL stands for a total of zeroes. */
#define WEIR_FOLD(name, Item, Total, ...)                                                          \
    WEIR_CALLBACK_(weir_typed_fold, name, Item, char, Total, WEIR_TOTAL_, (Item const *, Total *), \
                   (weir_items + weir_taken, weir_results), __VA_ARGS__)

/* weir_status (const Item *item, Context *context): uses an item up. */
#define WEIR_EACH(name, Item, ...)                                                                 \
    WEIR_CALLBACK_(weir_typed_each, name, Item, char, char, WEIR_PLAIN_, (Item const *),           \
                   (weir_items + weir_taken), __VA_ARGS__)

/* weir_status (const Item *items, size_t count, Context *context): the same for what weir_batch()
 * makes. */
#define WEIR_EACH_BATCH(name, Item, ...)                                                           \
    WEIR_CALLBACK_(weir_typed_each, name, Item, char, char, WEIR_BATCHES_, (Item const *, size_t), \
                   (WEIR_BATCH_(Item)), __VA_ARGS__)

/* weir_status (const A *a, const B *b, Result *result, Context *context): makes a result of one
 * item from each of two streams. It keeps both or neither. */
#define WEIR_ZIP(name, A, B, Result, ...)                                                          \
    WEIR_CALLBACK_(weir_typed_zip, name, A, B, Result, WEIR_PLAIN_,                                \
                   (A const *, B const *, Result *),                                               \
                   (weir_items, (B const *)weir_run.other, weir_results), __VA_ARGS__)

/* weir_status (const weir_error *error, Result *result, Context *context): writes a last item in
 * place of an error. `return weir_fail_with(error)` passes the error on. */
#define WEIR_RECOVER(name, Result, ...)                                                            \
    WEIR_CALLBACK_(weir_typed_recover, name, weir_error, char, Result, WEIR_PLAIN_,                \
                   (const weir_error *, Result *), (weir_items, weir_results), __VA_ARGS__)

/* bool (const Item *item, Context *context): says whether an item passes. */
#define WEIR_TEST(name, Item, Context)                                                             \
    WEIR_CALLBACK_(weir_typed_test, name, Item, char, bool, WEIR_ANSWER_, (Item const *),          \
                   (weir_items + weir_taken), Context)

/* uint64_t (const Item *item, Context *context): gives an item's key, route, cost or size. */
#define WEIR_KEY(name, Item, Context)                                                              \
    WEIR_CALLBACK_(weir_typed_key, name, Item, char, uint64_t, WEIR_ANSWER_, (Item const *),       \
                   (weir_items + weir_taken), Context)

/* int (const A *a, const B *b, Context *context): orders two items as for qsort(). */
#define WEIR_COMPARE(name, A, B, Context)                                                          \
    WEIR_CALLBACK_(weir_typed_compare, name, A, B, int, WEIR_ANSWER_, (A const *, B const *),      \
                   (weir_items, (B const *)weir_run.other), Context)

/* The function that one of those macros has defined, to call it directly, as a unit test does. */
#define WEIR_BODY(name) WEIR_BODY_(name)

/* These three define a function for the member of weir_callback_options that has their name. It
 * ends with the same context, and state if any, as `callback`, which is defined before it. */

/* weir_status (Context *context) */
#define WEIR_INIT(name, callback)                                                                  \
    WEIR_HOOK_(name, weir_init_##callback, (void *weir_context, void *weir_state),                 \
               ((void)weir_context,                                                                \
                weir_hook_##callback(WEIR_BODY_(name), NULL, NULL, weir_state, WEIR_OK, NULL)))

/* weir_status (weir_status outcome, Context *context) */
#define WEIR_FINISH(name, callback)                                                                \
    WEIR_HOOK_(name, weir_finish_##callback, (void *weir_state, weir_status weir_outcome),         \
               weir_hook_##callback(NULL, WEIR_BODY_(name), NULL, weir_state, weir_outcome, NULL))

/* weir_status (weir_status ending, Result *result, Context *context) */
#define WEIR_LAST(name, callback)                                                                  \
    WEIR_HOOK_(                                                                                    \
        name, weir_last_of_##callback,                                                             \
        (void *weir_state, weir_status weir_ending, void *weir_result),                            \
        weir_hook_##callback(NULL, NULL, WEIR_BODY_(name), weir_state, weir_ending, weir_result))

#endif
