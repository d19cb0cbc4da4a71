/* Streams that are built while the graph runs: one for each item, or one again after each failure.
 *
 *   WEIR_STREAM(lines_of, path, weir_bytes, void)(weir_graph *graph, const path *p, void *unused) {
 *       return weir_frame_lines(weir_read_file(graph, p->text, NULL), NULL);
 *   }
 *
 *   weir_out *lines = weir_flat_map(paths, lines_of(NULL), NULL);
 *
 * Such a *sub-stream* runs in a child graph, and has ended when all of that graph has. Its result
 * is that graph's, and comes behind its items. One that is no longer wanted is cancelled.
 *
 * A sub-stream holds what its own links and operators do. Beside that it holds results as a link of
 * the default capacity would, by number and by weight, but at most 4 KiB of them, or two.
 * In all else these operators keep the rules at the top of operators.h. */
#ifndef WEIR_STREAMS_H
#define WEIR_STREAMS_H

#include <weir/operators.h>

WEIR_BEGIN

/* What WEIR_STREAM() defines. */
WEIR_KIND_(weir_typed_stream);

/* All the results of the first item's sub-stream, then all of the second's, and so on. It holds up
 * to `lanes` items, whose sub-streams run side by side. Of the options it takes `name`, `capacity`,
 * `lanes`, and those for retrying, skipping and diverting.
 *
 * A sub-stream that fails is built again only if it has had no result, so none is ever doubled;
 * weir_restart() inside it can go on from the middle. Otherwise its results stay in the stream, and
 * behind them its item is skipped or diverted, or the stream fails. A misuse always fails it.
 *
 * A stop lets the sub-streams run to their ends, so one with an endless source has to call
 * weir_graph_set_stops_with_parent(). The stream ends as stopped where one of them does. An error
 * of `stream` waits for them too, but cancels those that stop with their parent if it comes to a
 * sink by another branch. */
WEIR_API weir_out *weir_flat_map(weir_out *stream, weir_typed_stream build,
                                 const weir_callback_options *options);

/* The same with the results of different items mixed as they come, so that a slow sub-stream holds
 * up only its own lane. If one is stopped, the others go on, and then the stream ends as stopped.
 */
WEIR_API weir_out *weir_flat_map_unordered(weir_out *stream, weir_typed_stream build,
                                           const weir_callback_options *options);

/* The items of a stream of batches. They must be of `type`. */
WEIR_API weir_out *weir_flatten(weir_out *stream, const weir_type *type,
                                const weir_operator_options *options);

/* The item of a callback that is restarted. */
typedef struct weir_attempt {
    weir_out *input;         /* for a stage or a sink: its items, as a stream of the child graph */
    uint64_t position;       /* how many results the attempts before it have had, or confirmed */
    unsigned failures;       /* in a row, just before it */
    const weir_error *error; /* the last of those, or NULL */
} weir_attempt;

/* Zero is the default for each member. */
typedef struct weir_restart_options {
    const char *name; /* copied. NULL: the callback's */
    size_t capacity;  /* of the link into a stage or a sink. 0: weir_type_capacity() */
    /* The most items that a stage or a sink has yet to confirm. 0: weir_type_capacity(), or fewer
     * once two or more weigh WEIR_DEFAULT_WEIGHT. */
    size_t window;
    /* The most restarts in a row, after which the next failure stands. A misuse or a deadlock does
     * at once. 0: 10. UINT_MAX: no limit. */
    unsigned retries;
    weir_typed_test retry_if; /* of a weir_error: a failure that does not pass it stands too */
    /* A row ends with an attempt that has a result, or lasts this long. 0: 5 minutes. */
    weir_time reset_after;
    /* The first wait of a row is `backoff`, and each is twice the one before, up to `max_backoff`.
     * Up to half of each is taken off at random, so that many clients do not come back at once. */
    weir_time backoff;      /* 0: 100 ms */
    weir_time max_backoff;  /* 0: 30 s, or `backoff` if that is longer */
    weir_counter *restarts; /* counts them. May be NULL */
    WEIR_RESERVED;
} weir_restart_options;

/* A source: the items of a sub-stream, which is built again whenever it fails, until one ends
 * cleanly. Each attempt's items before its error are delivered; it is for the next to go on from
 * `position`. A stop stops the sub-stream, or ends the wait for the next one. An error that a
 * finish callback raises or sees after that stands. */
WEIR_API weir_out *weir_restart(weir_graph *graph, weir_typed_stream build,
                                const weir_restart_options *options);

/* The same for a stage, which must make one result of each item of `input`, in order. A result
 * confirms its item. The operator keeps each item until then and gives the stage clones, so the
 * next attempt gets exactly the items that have had no result, and each has one result in the end.
 *
 * Results that end before `input` has are a failure, WEIR_ECLOSED. If too few have come when both
 * have ended, that failure stands, since nothing says which items were left out.
 *
 * An ending or an error of `stream` is handed to the stage, restarts nothing, and ends the results.
 * A stop ends the wait for the next attempt, which is then the last. */
WEIR_API weir_out *weir_restart_stage(weir_out *stream, weir_typed_stream build,
                                      const weir_restart_options *options);

/* The same for a sink. If the callback returns a stream, its items confirm as a stage's do, and are
 * discarded; too few of them restart it. If it returns NULL, only a clean end confirms: `input`
 * ends whenever the window is full, the sink has to read it to there, and another is built for the
 * next items. */
WEIR_API void weir_restart_sink(weir_out *stream, weir_typed_stream build,
                                const weir_restart_options *options);

WEIR_END

/* weir_out *(weir_graph *graph, const Item *item, Context *context): builds a stream of Result in
 * `graph`, which it does not start, and returns it, or NULL if there are no results. The item is
 * borrowed until that graph has ended, which is before what weir_graph_defer() calls. A
 * construction error is the sub-stream's failure, so to refuse an item, call weir_graph_fail(). It
 * runs in a turn, and must not wait. */
#define WEIR_STREAM(name, Item, Result, Context)                                                   \
    WEIR_CALLBACK_(weir_typed_stream, name, Item, char, Result, WEIR_BUILDS_,                      \
                   (weir_graph *, Item const *),                                                   \
                   (*(weir_graph *const *)weir_run.other, weir_items), Context)

/* Its shape: see macros.h. */
#define WEIR_BUILDS_(pick, Result)                                                                 \
    pick(weir_out *, (WEIR_OK; *(weir_out **)weir_run.results =), (), (void)0)

#endif
