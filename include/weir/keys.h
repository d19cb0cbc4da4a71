/* State for each key, and time windows. These are operators, as in operators.h.
 *
 *   WEIR_TEXT_KEY(city, row, void)(const row *r, void *context) {...}
 *   WEIR_ACCUMULATE(add, row, sum, void)(const row *r, sum *s, void *context) {...}
 *   WEIR_CLOSE(print, sum, weir_bytes, void)(const weir_key *key, sum *s, weir_bytes *line,
 *                                            void *context) {...}
 *
 *   weir_out *lines = weir_fold_by_key(rows, city(NULL), add(NULL), print(NULL), NULL);
 *
 * A key is a number, from a WEIR_KEY() callback, or a text, from a WEIR_TEXT_KEY(). Keys are
 * compared whole, and hashed with a random secret, so no choice of them makes a lookup slow. An
 * item's key may be asked for more than once.
 *
 * A key's state starts as zeroes, and stays at one address. Its type has to be a name, as a
 * result's does, and needs WEIR_DEFINE_TYPE() if it owns something; `drop` must accept zeroes.
 * A state is closed once and then dropped. After an error or a cancellation it is only dropped.
 *
 * An operator holds at most `max_keys` states, in at most `max_bytes`, and whatever those states
 * own. An item that needs one more fails with WEIR_ELIMIT, and is skipped or diverted if the
 * options say so. No state is ever evicted to make room. */
#ifndef WEIR_KEYS_H
#define WEIR_KEYS_H

#include <weir/callback.h>

WEIR_BEGIN

/* Any bytes, which belong to somebody else. */
typedef struct weir_text {
    const void *data;
    size_t size;
} weir_text;

/* The key whose state is being closed. It is valid during the call. */
typedef struct weir_key {
    uint64_t number;  /* or 0 for a text */
    const char *text; /* with a zero byte after it. NULL for a number */
    size_t size;      /* of that text */
    /* Of a time window, its first moment and the one after its last. */
    int64_t start, end;
    /* WEIR_OK while the stream goes on, or else how it has ended: WEIR_DONE or WEIR_STOPPED. */
    weir_status ending;
} weir_key;

/* From a WEIR_UPDATE() or WEIR_CLOSE() callback: it has written a result, and is to be called again
 * with the same item or key, when there is room for another. It keeps its place in the state. */
#define WEIR_MORE ((weir_status)(8 | WEIR_KEPT))

WEIR_KIND_(weir_typed_text_key);
WEIR_KIND_(weir_typed_event_time);
WEIR_KIND_(weir_typed_update);
WEIR_KIND_(weir_typed_accumulate);
WEIR_KIND_(weir_typed_close);

/* Zero is the default for each member. */
typedef struct weir_key_options {
    /* As for weir_map_unordered(), without `pool`, but the default is one lane. More pay off from
     * some tens of microseconds a call. Any free lane takes the next item of a key that no lane is
     * working on, so a slow key holds up others only once its items fill the `window`. The default
     * for that is 1,024 items, or as many as weigh WEIR_DEFAULT_WEIGHT for each lane. */
    weir_callback_options callback;
    /* With several lanes, keeps all results in input order, and not only those of each key. */
    bool ordered;
    size_t max_keys;  /* 0: 1,048,576 */
    size_t max_bytes; /* of states, texts, and about 180 more for each. 0: 1 GiB */
    /* Closes a key once no item has been taken for it for so long, on the runtime's clock. A later
     * item starts it afresh. 0: never. */
    weir_time idle;
    WEIR_RESERVED;
} weir_key_options;

/* The results of `update` for each item, and of `close` for each state. When the stream is complete
 * or stopped, the keys that are left are closed in the order in which they came, or with `idle`
 * would have expired. */
WEIR_API weir_out *weir_update_by_key(weir_out *stream, weir_callback key, weir_typed_update update,
                                      weir_typed_close close, const weir_key_options *options);
#define weir_update_by_key(stream, key, ...)                                                       \
    weir_update_by_key(stream, WEIR_ANY_KEY_(key), __VA_ARGS__)

/* For its `close`, if states are just to be dropped. */
WEIR_API extern const weir_typed_close weir_no_close;

/* The same where only `close` has results. */
WEIR_API weir_out *weir_fold_by_key(weir_out *stream, weir_callback key, weir_typed_accumulate add,
                                    weir_typed_close close, const weir_key_options *options);
#define weir_fold_by_key(stream, key, ...) weir_fold_by_key(stream, WEIR_ANY_KEY_(key), __VA_ARGS__)

/* Zero is the default for each member. Times are in the unit of the items' own. */
typedef struct weir_time_window_options {
    weir_callback_options callback; /* as for weir_fold(): there is one lane */
    size_t max_keys, max_bytes;     /* as above. A key counts once for each window that it is in */
    int64_t slide;    /* from one window's start to the next, up to their length. 0: that length */
    int64_t lateness; /* how long a window stays open after its end */
    /* Is set to a second stream, of the items that are late. Without it such an item fails with
     * WEIR_EEXPIRED, and is skipped or diverted if `callback` says so. */
    weir_out **late;
    /* A stop closes the open windows too, with an `ending` of WEIR_STOPPED, and does not drop them.
     */
    bool keep_stopped;
    WEIR_RESERVED;
} weir_time_window_options;

/* As weir_fold_by_key(), with a state for each key in each time window that has an item of it.
 * Windows are `length` long and start at the multiples of `slide`. No clock is involved, so the
 * results depend only on the items and their order.
 *
 * A window is closed when an item comes whose time is `lateness` or more past its end, or when the
 * stream is complete. The earliest goes first, and its keys in the order in which they came to it.
 * An item counts in all its windows or in none: it is late if any of them has been closed.
 *
 * A time must lie within 2^62 of 0, or its item fails with WEIR_EINVAL; `length` and `lateness` are
 * at most 2^60. WEIR_DONE from `add` is WEIR_EMISUSE, as is keeping an item that has further
 * windows. If `add` fails for an item that is already in some, the stream fails. */
WEIR_API weir_out *weir_fold_by_time(weir_out *stream, weir_callback key,
                                     weir_typed_event_time time, int64_t length,
                                     weir_typed_accumulate add, weir_typed_close close,
                                     const weir_time_window_options *options);
#define weir_fold_by_time(stream, key, ...)                                                        \
    weir_fold_by_time(stream, WEIR_ANY_KEY_(key), __VA_ARGS__)

WEIR_END

/* weir_text (const Item *item, Context *context): gives an item's key as bytes, which must stay in
 * place until the next call. They may be part of the item, or be put together in the context. */
#define WEIR_TEXT_KEY(name, Item, Context)                                                         \
    WEIR_CALLBACK_(weir_typed_text_key, name, Item, char, weir_text, WEIR_ANSWER_, (Item const *), \
                   (weir_items + weir_taken), Context)

/* int64_t (const Item *item, Context *context): gives the time at which an item happened. */
#define WEIR_EVENT_TIME(name, Item, Context)                                                       \
    WEIR_CALLBACK_(weir_typed_event_time, name, Item, char, int64_t, WEIR_ANSWER_, (Item const *), \
                   (weir_items + weir_taken), Context)

/* weir_status (const Item *item, State *state, Result *result, Context *context): as a map, with
 * the state of the item's key. It may also return WEIR_MORE. WEIR_DONE ends only this key, which is
 * closed at once. If it fails it should leave the state as it was; a new one is then dropped. */
#define WEIR_UPDATE(name, Item, State, Result, ...)                                                \
    WEIR_CALLBACK_(weir_typed_update, name, Item, State, Result, WEIR_PLAIN_,                      \
                   (Item const *, State *, Result *),                                              \
                   (weir_items + weir_taken, WEIR_STATE_(State), weir_results + weir_made),        \
                   __VA_ARGS__)

/* weir_status (const Item *item, State *state, Context *context): the same with no results. */
#define WEIR_ACCUMULATE(name, Item, State, ...)                                                    \
    WEIR_CALLBACK_(weir_typed_accumulate, name, Item, State, char, WEIR_PLAIN_,                    \
                   (Item const *, State *), (weir_items + weir_taken, WEIR_STATE_(State)),         \
                   __VA_ARGS__)

/* weir_status (const weir_key *key, State *state, Result *result, Context *context): makes the last
 * results of a key, and returns WEIR_OK, WEIR_SKIP or WEIR_MORE. It borrows the state, or keeps it
 * by weir_kept(). It runs in a lane, and its failure fails the stream, whatever the options say. */
#define WEIR_CLOSE(name, State, Result, Context)                                                   \
    WEIR_CALLBACK_(weir_typed_close, name, weir_key, State, Result, WEIR_PLAIN_,                   \
                   (const weir_key *, State *, Result *),                                          \
                   (weir_items, (State *)weir_run.other, weir_results), Context)

/* A run of calls has an array of states as its `other`. */
#define WEIR_STATE_(State) (State *)((void *const *)weir_run.other)[weir_taken]

#ifdef __cplusplus
inline weir_callback weir_any_key_(weir_typed_key key) { return key.callback; }
inline weir_callback weir_any_key_(weir_typed_text_key key) { return key.callback; }
#define WEIR_ANY_KEY_(key) weir_any_key_(key)
#else
#define WEIR_ANY_KEY_(key)                                                                         \
    _Generic((key), weir_typed_key : (key), weir_typed_text_key : (key)).callback
#endif

#endif
