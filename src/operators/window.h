/* The window of a parallel map: a ring of slots, each with room for an item and for its result.
 *
 * One actor owns the window. It lends runs of slots to lanes, and until a run comes back only its
 * lane touches those items, results and outcomes. A slot goes
 *
 *   FREE -> WAITING -> LENT -> RESULT or NOTHING -> FREE
 *                      LENT -> RETURNED -> LENT      if its lane did not get to it
 *                      LENT -> LAST                  if its callback ended the stream
 *
 * In order, the cursors wait at a slot that is not ready for them. Out of order, they pass it. */
#ifndef WEIR_WINDOW_H
#define WEIR_WINDOW_H

#include "operator.h"

enum {
    WEIR__FREE,
    WEIR__WAITING,
    WEIR__LENT,
    WEIR__RETURNED,
    WEIR__RESULT,
    WEIR__NOTHING,
    WEIR__LAST_SLOT
};

/* What the lanes see of a window. It does not change. */
typedef struct weir__slots {
    unsigned char *items, *results;
    unsigned char *outcomes; /* WEIR__RESULT or WEIR__NOTHING, for each slot that a lane has done */
    size_t item_size, result_size;
} weir__slots;

/* Slots that are lent together. */
typedef struct weir__run {
    size_t first, count;
    size_t done;   /* how many of them the lane has dealt with */
    size_t weight; /* of their results */
} weir__run;

typedef struct weir__window {
    weir__slots slots;
    unsigned char *states;
    size_t size;
    bool ordered;
    bool closed; /* a callback has ended the stream: nothing new is taken or lent */
    /* Cursors, which only grow: where the next item goes, is lent from, and a result leaves. */
    uint64_t tail, next, head;
    size_t used, waiting, lent, returned, finished; /* how many slots are in which state */
    /* If items or results can be weighed: the weight of each run of them is kept with its last
     * slot, for as long as that holds an item or waits to leave. */
    size_t *weights;
    size_t item_weight, result_weight;
} weir__window;

/* Makes a window of `size` slots for the items and results of `op`. */
bool weir__window_init(weir__window *window, weir__operator *op, size_t size, bool ordered);

/* How many adjacent slots, up to `limit`, can be filled from `*first` on. */
size_t weir__window_vacancy(weir__window *window, size_t limit, size_t *first);

/* Says that `count` of those now hold items, of `weight` in all. */
void weir__window_fill(weir__window *window, size_t count, size_t weight);

/* Whether no result can leave until one more run has been lent. */
bool weir__window_awaits_lending(const weir__window *window);

/* Lends up to `limit` of the oldest items. False if there is none to lend. */
bool weir__window_lend(weir__window *window, size_t limit, weir__run *run);

/* Takes back a run, all but the `kept` slots after those that are done, which stay lent and become
 * the run. */
void weir__window_take_back(weir__window *window, weir__run *run, size_t kept);

/* Takes back a run whose next slot, now empty, has ended the stream. Returns whether that comes
 * before every other that has. */
bool weir__window_close(weir__window *window, weir__run *run);

/* Puts the results that are next. False if one is left for lack of room. */
bool weir__window_emit(weir__window *window, weir_out *out);

/* Whether every result has left that is going to, unless more items come. */
bool weir__window_drained(const weir__window *window);

/* Drops the items and results, once no run is out. `pooled`: each item has a buffer waiting. */
void weir__window_clear(weir__window *window, const weir__operator *op, bool pooled);

#endif
