/* Operators: ready-made actors. A stream is an output that is not linked yet; an operator links it
 * and returns another, so operators and hand-written actors mix freely.
 *
 * Call them before the start. They return NULL after a construction error, or on making one, and
 * accept that NULL. `options` may be NULL. Unless its comment says otherwise, an operator holds
 * nothing but the link into it, keeps order, passes an ending or an error on behind the items
 * before it, and ends, cancelling its inputs, when its output is cancelled. Whatever it holds
 * when it ends, it drops.
 *
 * An operator that has a callback takes a typed one, as in `weir_map(stream, parse(&csv), NULL)`:
 * see typed.h. Under the same name it also takes an untyped one of callback.h, with its context
 * and the type of its results. Languages without macros call the two functions declared here. */
#ifndef WEIR_OPERATORS_H
#define WEIR_OPERATORS_H

#include <weir/bundle.h>
#include <weir/callback.h>
#include <weir/promise.h>
#include <weir/queue.h>

WEIR_BEGIN

/* Zero is the default for each member. */
typedef struct weir_operator_options {
    const char *name; /* copied. NULL: the operator's, such as "merge" */
    size_t capacity;  /* of each link into the operator. 0: weir_type_capacity() */
    WEIR_RESERVED;
} weir_operator_options;

/* Sources. */

/* `count` numbers from `first` upwards, as WEIR_TYPE(uint64_t). */
WEIR_API weir_out *weir_range(weir_graph *graph, uint64_t first, uint64_t count,
                              const weir_operator_options *options);

/* The `count` items of an array, which must stay in place until the graph has ended. It takes
 * over what they own, even on a construction error. */
WEIR_API weir_out *weir_array(weir_graph *graph, const weir_type *type, const void *items,
                              size_t count, const weir_operator_options *options);

/* What `generate` writes, until it returns WEIR_DONE. */
WEIR_API weir_out *weir_generate_typed(weir_graph *graph, weir_typed_generate generate,
                                       const weir_callback_options *options);
WEIR_API weir_out *weir_generate(weir_graph *graph, const weir_type *type,
                                 weir_generate_fn *generate, void *context,
                                 const weir_callback_options *options);

/* The number of periods that have passed, as WEIR_TYPE(uint64_t), once in each `period`: 1, 2,
 * 3... Ticks that pass while there is no room merge, and their numbers are left out. */
WEIR_API weir_out *weir_interval(weir_graph *graph, weir_time period,
                                 const weir_operator_options *options);

/* What arrives in a queue. It takes over the handle, as weir_link_receiver() does. */
WEIR_API weir_out *weir_from_queue(weir_graph *graph, weir_receiver *receiver,
                                   const weir_operator_options *options);

/* One item at a time. */

/* The result of `map` for each item. Calls are made one at a time, so `context` can be state. */
WEIR_API weir_out *weir_map_typed(weir_out *stream, weir_typed_map map,
                                  const weir_callback_options *options);
WEIR_API weir_out *weir_map(weir_out *stream, const weir_type *type, weir_map_fn *map,
                            void *context, const weir_callback_options *options);

/* The results of `expand` for each item, each made only when there is room for it. */
WEIR_API weir_out *weir_expand_typed(weir_out *stream, weir_typed_expand expand,
                                     const weir_callback_options *options);
WEIR_API weir_out *weir_expand(weir_out *stream, const weir_type *type, weir_expand_fn *expand,
                               void *context, const weir_callback_options *options);

/* A clone of a running total after each item. It holds the total, which starts as `*initial`, or
 * as zeroes for NULL, and takes over what that owns, even on a construction error. */
WEIR_API weir_out *weir_scan_typed(weir_out *stream, weir_typed_fold fold,
                                   const weir_callback_options *options);
WEIR_API weir_out *weir_scan(weir_out *stream, const weir_type *type, const void *initial,
                             weir_fold_fn *fold, void *context,
                             const weir_callback_options *options);

/* The items that pass `test`. It discards the others. */
WEIR_API weir_out *weir_filter_typed(weir_out *stream, weir_typed_test test,
                                     const weir_operator_options *options);
WEIR_API weir_out *weir_filter(weir_out *stream, weir_test_fn *test, void *context,
                               const weir_operator_options *options);

/* The items before the first that does not pass `test`, where the stream is complete. */
WEIR_API weir_out *weir_take_while_typed(weir_out *stream, weir_typed_test test,
                                         const weir_operator_options *options);
WEIR_API weir_out *weir_take_while(weir_out *stream, weir_test_fn *test, void *context,
                                   const weir_operator_options *options);

/* The first `count` items, after which the stream is complete. */
WEIR_API weir_out *weir_take_first(weir_out *stream, uint64_t count,
                                   const weir_operator_options *options);

/* The items after the first `count`, which it discards. */
WEIR_API weir_out *weir_skip_first(weir_out *stream, uint64_t count,
                                   const weir_operator_options *options);

/* In parallel. The lanes call `map` at the same time, so they may share `context` only to read it;
 * a state gives each its own. Diverted items are in no particular order. */

/* As weir_map(), in the same order. It holds up to `window` items and results. */
WEIR_API weir_out *weir_map_parallel_typed(weir_out *stream, weir_typed_map map,
                                           const weir_callback_options *options);
WEIR_API weir_out *weir_map_parallel(weir_out *stream, const weir_type *type, weir_map_fn *map,
                                     void *context, const weir_callback_options *options);

/* The same as the results are finished, so that a slow item holds up only its own lane. */
WEIR_API weir_out *weir_map_unordered_typed(weir_out *stream, weir_typed_map map,
                                            const weir_callback_options *options);
WEIR_API weir_out *weir_map_unordered(weir_out *stream, const weir_type *type, weir_map_fn *map,
                                      void *context, const weir_callback_options *options);

/* As weir_map(), with all the items of one key in one lane, and in order. `key` gets `context`.
 * One lane's failure cancels the others, and WEIR_DONE from `map` fails with WEIR_EMISUSE.
 * Each lane holds a link of items and a link of results, both of `capacity`. */
WEIR_API weir_out *weir_map_by_key_typed(weir_out *stream, weir_typed_key key, weir_typed_map map,
                                         const weir_callback_options *options);
WEIR_API weir_out *weir_map_by_key(weir_out *stream, const weir_type *type, weir_key_fn *key,
                                   weir_map_fn *map, void *context,
                                   const weir_callback_options *options);

/* Joining `count` streams, at least one. They are of one type, unless a callback takes
 * several, or they are of weir_failure, into weir_merge() or weir_concat(). An error fails the
 * result when the join gets to it. The result ends as stopped if any of them did: weir_merge() and
 * weir_latest() drain the others first, and the rest end there, leaving no gap. */

/* The items of all the streams as they come, taking from each in its turn. */
WEIR_API weir_out *weir_merge(weir_graph *graph, weir_out *const *streams, size_t count,
                              const weir_operator_options *options);

/* All of the first stream, then all of the second, and so on. */
WEIR_API weir_out *weir_concat(weir_graph *graph, weir_out *const *streams, size_t count,
                               const weir_operator_options *options);

/* The items of sorted streams, sorted. Of equal items, the earlier stream's come first. */
WEIR_API weir_out *weir_merge_sorted_by(weir_graph *graph, weir_out *const *streams, size_t count,
                                        weir_typed_compare compare,
                                        const weir_operator_options *options);
WEIR_API weir_out *weir_merge_sorted(weir_graph *graph, weir_out *const *streams, size_t count,
                                     weir_compare_fn *compare, void *context,
                                     const weir_operator_options *options);

/* The result of `zip` for the next item of every stream, until one of them ends. Endings and errors
 * are met by position, the lowest stream first, but a stream that stays silent for a second after a
 * higher one has ended is not waited for. */
WEIR_API weir_out *weir_zip_two(weir_out *a, weir_out *b, weir_typed_zip zip,
                                const weir_operator_options *options);
WEIR_API weir_out *weir_zip(weir_graph *graph, weir_out *const *streams, size_t count,
                            const weir_type *type, weir_zip_fn *zip, void *context,
                            const weir_operator_options *options);

/* The result of `map`, a WEIR_MAP_BATCH(), for the latest item of every stream: once each has had
 * one, and then for each item that comes. Until then the others wait, so none is passed over. It
 * ends when all the streams have, or one has without an item. It holds one item of each, which
 * `map` cannot keep. */
WEIR_API weir_out *weir_latest(weir_graph *graph, weir_out *const *streams, size_t count,
                               weir_typed_map map, const weir_operator_options *options);

/* The same for two streams of any types. */
WEIR_API weir_out *weir_latest_two(weir_out *a, weir_out *b, weir_typed_zip zip,
                                   const weir_operator_options *options);

/* Zero is the default for each member. */
typedef struct weir_join_options {
    const char *name;
    size_t capacity;
    /* The items of that side which have no match get a call too, with NULL for the other. */
    bool keep_left, keep_right;
    /* Limits on the right items that match one left item. Past either it fails with WEIR_ELIMIT, so
     * put the stream with the longer runs of equal items on the left. */
    size_t max_matches; /* 0: 1,024 */
    size_t max_weight;  /* in bytes, without the last. 0: 64 MiB */
    WEIR_RESERVED;
} weir_join_options;

/* The result of `zip` for each pair of a left and a right item that `compare` finds equal, in
 * order. Both streams must be ascending: an item that is behind one which the other stream has
 * passed fails with WEIR_EINVAL. It ends once sorted streams could give no more results, without
 * reading the rest, or where it needs an item of a stream that has been stopped or has failed. It
 * holds the matches of one item and one more item of each stream; `zip` cannot keep any. */
WEIR_API weir_out *weir_join_sorted(weir_out *left, weir_out *right, weir_typed_compare compare,
                                    weir_typed_zip zip, const weir_join_options *options);

/* Splitting into `count` streams, at least one, which are stored in `branches`. The operator goes
 * on until all of them are cancelled. */

/* Gives every item to every branch, cloning it. The slowest sets the pace. */
WEIR_API void weir_broadcast(weir_out *stream, weir_out **branches, size_t count,
                             const weir_operator_options *options);

/* Gives each item to one branch that has room: to each in its turn, an equal share of a burst. */
WEIR_API void weir_balance(weir_out *stream, weir_out **branches, size_t count,
                           const weir_operator_options *options);

/* Gives each item to the branch that `route` names, waiting for that one if it is full. It drops
 * the items of a cancelled branch. A number from `count` up fails the stream with WEIR_EINVAL. */
WEIR_API void weir_route_typed(weir_out *stream, weir_out **branches, size_t count,
                               weir_typed_key route, const weir_operator_options *options);
WEIR_API void weir_route(weir_out *stream, weir_out **branches, size_t count, weir_key_fn *route,
                         void *context, const weir_operator_options *options);

/* Time, on the clock of the graph's runtime. Each duration must be positive. */

/* The weight, in bytes, at which a batch is full. */
#define WEIR_BATCH_WEIGHT ((size_t)4 << 20)

/* Bundles of 1 to `count` items. One goes when it is full, when its first item has been in it for
 * `age`, which may be WEIR_NEVER, or ahead of an ending or an error. It holds one bundle.
 *
 * It is also full once its items weigh WEIR_BATCH_WEIGHT, apart from up to two shared blocks that
 * the stream was being cut from when it began. Before it comes to that, slices that keep much more
 * alive than they cover are copied together, by weir_bytes_compact(). */
WEIR_API weir_out *weir_batch(weir_out *stream, size_t count, weir_time age,
                              const weir_operator_options *options);

/* The same, and the `measure` of a bundle's items, such as their size, adds up to at most `limit`.
 * An item that alone is past that has a bundle to itself. An item may be measured twice. */
WEIR_API weir_out *weir_batch_by(weir_out *stream, weir_typed_key measure, uint64_t limit,
                                 size_t count, weir_time age, const weir_operator_options *options);

/* Zero is the default for each member. */
typedef struct weir_throttle_options {
    const char *name;
    size_t capacity;
    /* The size of the bucket, which starts full. 0: 10 ms of tokens, and at least one. */
    uint64_t burst;
    /* An item's cost in tokens. NULL: 1. An item that costs more than `burst` goes when the bucket
     * is full, and those after it wait until the debt is paid. */
    weir_key_fn *cost;
    void *context;
    weir_typed_key typed_cost; /* in place of those two */
    WEIR_RESERVED;
} weir_throttle_options;

/* The same items, no faster than a bucket that gains `tokens` in each `period` can pay for. */
WEIR_API weir_out *weir_throttle(weir_out *stream, uint64_t tokens, weir_time period,
                                 const weir_throttle_options *options);

/* The same items, but fails with WEIR_EEXPIRED once it has waited `limit` for one. Time spent
 * waiting for room does not count. */
WEIR_API weir_out *weir_timeout(weir_out *stream, weir_time limit,
                                const weir_operator_options *options);

/* The items that no other follows within `quiet`, and the last. It holds one, and drops it when a
 * newer one comes too soon. */
WEIR_API weir_out *weir_debounce(weir_out *stream, weir_time quiet,
                                 const weir_operator_options *options);

/* Loss. These never hold their producer back: they hold up to `count` items that the consumer has
 * no room for, drop the rest, and count those in `dropped`, which may be NULL. The link after
 * them is by default no longer than `count`. */

/* When it is full, drops the oldest item that it holds. */
WEIR_API weir_out *weir_drop_oldest(weir_out *stream, size_t count, weir_counter *dropped,
                                    const weir_operator_options *options);

/* When it is full, drops the item that arrives. */
WEIR_API weir_out *weir_drop_newest(weir_out *stream, size_t count, weir_counter *dropped,
                                    const weir_operator_options *options);

/* Holds only the latest item. */
WEIR_API weir_out *weir_keep_latest(weir_out *stream, weir_counter *dropped,
                                    const weir_operator_options *options);

/* Errors. Retrying, skipping and diverting are in weir_callback_options. */

/* The same items. It catches an error, and completes the stream with the result of `recover`, if
 * that has one. Cancellation is not an error. */
WEIR_API weir_out *weir_recover_typed(weir_out *stream, weir_typed_recover recover,
                                      const weir_operator_options *options);
WEIR_API weir_out *weir_recover(weir_out *stream, weir_recover_fn *recover, void *context,
                                const weir_operator_options *options);

/* Sinks. weir_link_sender() is the one into a queue. */

/* Calls `each` for every item. */
WEIR_API void weir_for_each_typed(weir_out *stream, weir_typed_each each,
                                  const weir_callback_options *options);
WEIR_API void weir_for_each(weir_out *stream, weir_each_fn *each, void *context,
                            const weir_callback_options *options);

/* As weir_scan(), but its one item is the total, once the stream has ended cleanly. */
WEIR_API weir_out *weir_fold_typed(weir_out *stream, weir_typed_fold fold,
                                   const weir_callback_options *options);
WEIR_API weir_out *weir_fold(weir_out *stream, const weir_type *type, const void *initial,
                             weir_fold_fn *fold, void *context,
                             const weir_callback_options *options);

/* Fulfils a promise with the last item, once the stream has ended cleanly, as by
 * weir_promise_stop() if it was stopped, or fails it as the stream does. A promise of a value needs
 * one: a stream that is complete without any fails with WEIR_ECLOSED. It takes over the handle,
 * even on a construction error. */
WEIR_API void weir_into_promise(weir_out *stream, weir_promise *promise,
                                const weir_operator_options *options);

WEIR_END

#include <weir/overloads.h>

#endif
