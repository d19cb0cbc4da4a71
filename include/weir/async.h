/* The map that waits: many calls in flight, to a service or on futures, with no thread for each.
 *
 *   WEIR_ASK(price_of, order, question, price, void)(const order *o, question *q, void *unused) {
 *       q->product = o->product;
 *       return WEIR_OK;
 *   }
 *
 *   weir_out *prices = weir_map_async(orders, price_of(service, NULL), NULL);
 *
 * Its callback begins the call for an item and returns at once, with a status as in typed.h. It
 * cannot keep the item, which the operator holds until the call is over. */
#ifndef WEIR_ASYNC_H
#define WEIR_ASYNC_H

#include <weir/operators.h>
#include <weir/request.h>

WEIR_BEGIN

/* What WEIR_ASK() and WEIR_AWAIT() define. */
WEIR_KIND_(weir_typed_async);

/* Zero is the default for each member. */
typedef struct weir_async_options {
    /* All but `lanes`, `blocking`, `pool` and `last` apply. `window` is the most items that it
     * holds, up to 65,536: in flight, waiting for a retry, or as results. 0: 32, and it takes no
     * more while two or more weigh WEIR_DEFAULT_WEIGHT. A permit of `limit` is held while a call is
     * in flight.
     *
     * The failure of a call counts as the callback's, which a retry calls again. A misuse or
     * WEIR_CANCELLED always fails the stream. Diverted items are in the same order as results. */
    weir_callback_options callback;
    /* Fails each call with WEIR_EEXPIRED after so long. It may still be served. 0: never. */
    weir_time timeout;
    /* Hands results on as they come, so that a slow call holds up no other. A call that fails or
     * ends the stream then does so behind all that had begun, and any failure counts. */
    bool unordered;
    /* Makes the result of an item and its reply, which is otherwise the result itself. It has its
     * own context, and no state. Its failure is the call's. */
    weir_typed_zip combine;
    WEIR_RESERVED;
} weir_async_options;

/* The reply to the call that `begin` makes for each item, by default in the order of the items.
 *
 * An ending or an error of `stream` waits for the calls before it. So a stop does, and if a future
 * stands for a stopped stream, this one ends as stopped too. When the operator ends early it gives
 * its calls up. It keeps a handle of its own to a service. In all else it keeps the rules at the
 * top of operators.h. */
WEIR_API weir_out *weir_map_async(weir_out *stream, weir_typed_async begin,
                                  const weir_async_options *options);

WEIR_END

/* weir_status (const Item *item, Question *question, Context *context): fills in a zeroed item for
 * a service of request.h, whose replies are of type Reply. The operator sees to its weir_request,
 * and sends it. It is bound as `name(service, context)`. */
#define WEIR_ASK(name, Item, Question, Reply, ...)                                                 \
    WEIR_CALLBACK_(weir_typed_async, name, Item, Question, Reply, WEIR_SERVICE_,                   \
                   (Item const *, Question *), (weir_items, (Question *)weir_run.results),         \
                   __VA_ARGS__)

/* weir_status (const Item *item, weir_future **future, Context *context): stores a handle to a
 * future of a Reply, which on WEIR_OK the operator takes over: so retain one that belongs to a
 * graph. */
#define WEIR_AWAIT(name, Item, Reply, ...)                                                         \
    WEIR_CALLBACK_(weir_typed_async, name, Item, char, Reply, WEIR_PLAIN_,                         \
                   (Item const *, weir_future **), (weir_items, (weir_future **)weir_run.results), \
                   __VA_ARGS__)

/* The shape of the first: see macros.h. */
#define WEIR_SERVICE_(pick, Result)                                                                \
    pick(weir_status, (), (weir_sender * weir_service, ), weir_bound.initial = weir_service)

#endif
