/* Inputs, outputs, the links between them, and taking and putting items.
 *
 * A turn is promised one item, or the ending, on each input that is on, and one slot on each such
 * output. It may do less, or ask what is there and do more. Going past what is there fails the
 * actor, whatever the turn returns. Unless a call says otherwise, it belongs in a turn of the
 * port's own actor. */
#ifndef WEIR_LINK_H
#define WEIR_LINK_H

#include <string.h>
#include <weir/actor.h>
#include <weir/type.h>

WEIR_BEGIN

/* Adds an input. Before the start. NULL after a construction error, or on making one. */
WEIR_API weir_in *weir_in_new(weir_actor *actor, const weir_type *type);

/* Adds an output, likewise. */
WEIR_API weir_out *weir_out_new(weir_actor *actor, const weir_type *type);

/* Joins an output to an input of the same graph and type with a ring of `capacity` items; 0 means
 * weir_type_capacity(). Each needs exactly one link before the start.
 *
 * With 0, the link is also full while it has two items or more and they weigh WEIR_DEFAULT_WEIGHT.
 * Items are weighed after each turn, and within one after 32 of them, or fewer if they are heavy.
 * Spans and weir_room() offer no more than that at a time. */
WEIR_API void weir_link(weir_out *out, weir_in *in, size_t capacity);

/* Adds an input of the stream's type, and links the stream to it. */
WEIR_API weir_in *weir_in_from(weir_actor *actor, weir_out *stream, size_t capacity);

/* Says what a capacity of 0 means for this output, as when its items go stale. Before its link. */
WEIR_API void weir_out_set_capacity(weir_out *out, size_t capacity);

/* Sets the weight at which this output's link is full, whatever its capacity. SIZE_MAX: none. It
 * has no effect on a type without `weigh`. Before its link. */
WEIR_API void weir_out_set_max_weight(weir_out *out, size_t bytes);

/* Puts `*item` in the link of `out` before the start, as a cycle needs. False, leaving the item
 * with the caller, after a construction error or on making one, as a full link does. From then on
 * the link holds one more item whatever they weigh. */
#define weir_preload(out, item) weir_preload_sized(out, item, sizeof *(item))

/* Has the ending of this input end its actor without a turn, whatever its other ports wait for.
 * Before the start. */
WEIR_API void weir_in_set_ends_actor(weir_in *in);

/* Has an error on this input cause a turn, in place of failing the actor. Before the start. In
 * that turn weir_take() returns false, so ask weir_in_catch() before treating that as a clean end.
 * A turn that leaves the error where it is fails the actor with it, unless the turn put, took or
 * switched something and goes on: an actor can hand on what it holds first. */
WEIR_API void weir_in_set_sees_errors(weir_in *in);

/* Says that the actor has no use for this input yet, before the start, and then that it has, in its
 * turn. That holds back the `on_demand` sources whose items all come here, directly or through
 * actors that have one output and wait only for links. Other items arrive as usual. */
WEIR_API void weir_in_set_wanted(weir_in *in, bool wanted);

/* The input's type, or NULL for NULL. It lives as long as the graph. From any thread. */
WEIR_API const weir_type *weir_in_type(const weir_in *in);

/* The output's type, likewise. */
WEIR_API const weir_type *weir_out_type(const weir_out *out);

/* The graph that a stream belongs to, or NULL for NULL. From any thread. */
WEIR_API weir_graph *weir_out_graph(const weir_out *out);

/* Moves the next item to `*item`, which the caller then owns. False if the input has ended. */
#define weir_take(in, item) weir_take_sized(in, item, sizeof *(item))

/* The same, but false also if no item is there now. */
#define weir_try_take(in, item) weir_try_take_sized(in, item, sizeof *(item))

/* Moves `*item` to the output, which always takes ownership: a cancelled output drops it. */
#define weir_put(out, item) weir_put_sized(out, item, sizeof *(item))

/* The same if there is room. If not, returns false and the item stays the caller's. */
#define weir_try_put(out, item) weir_try_put_sized(out, item, sizeof *(item))

/* The next item, left in place, or NULL if none is there. Valid until the next call on `in` or the
 * end of the turn. */
WEIR_API const void *weir_peek(weir_in *in);

/* How many items this turn can take. More may have arrived by the time it has. */
WEIR_API size_t weir_available(weir_in *in);

/* How many items this turn can put. */
WEIR_API size_t weir_room(weir_out *out);

/* The next items that lie side by side, and their `*count`, which is 0 only if none is there.
 * They can be changed in place. Valid until the next call on `in` or the end of the turn. */
WEIR_API void *weir_in_span(weir_in *in, size_t *count);

/* Takes the first `count` items of that span: what they own is now the caller's. */
WEIR_API void weir_in_advance(weir_in *in, size_t count);

/* The next free slots that lie side by side, and their `*count`, which is 0 only if there is no
 * room. Valid until the next call on `out` or the end of the turn. */
WEIR_API void *weir_out_span(weir_out *out, size_t *count);

/* Puts the items that the caller has written to the first `count` slots of that span. */
WEIR_API void weir_out_advance(weir_out *out, size_t count);

/* WEIR_OK while the input has items or may get more. After that WEIR_DONE if the stream was
 * complete, WEIR_STOPPED, WEIR_CANCELLED, or its error's status. */
WEIR_API weir_status weir_in_status(weir_in *in);

/* Takes the error that has reached an input that sees errors, or returns NULL if none has. The
 * error is then caught, and lives as long as the graph; the input counts as complete. If the
 * graph has failed by then, the actor still ends with that failure. */
WEIR_API const weir_error *weir_in_catch(weir_in *in);

/* Ends one input early: cancels its producer's output, drops its items, and switches it off. */
WEIR_API void weir_in_cancel(weir_in *in);

/* Ends one output early and cleanly, behind the items in it, and switches it off. */
WEIR_API void weir_out_end(weir_out *out);

/* Whether the consumer has gone, so that what is put is dropped. */
WEIR_API bool weir_out_cancelled(weir_out *out);

/* The calls behind the macros, for other languages and for items whose size is known only at run
 * time. `size` must be the size of the port's type. */

/* The start of every input and output. Only the inline functions below may touch it. */
typedef struct weir_window {
    unsigned char *items;
    uint32_t cursor, limit; /* offsets into `items`: what lies between them is this turn's */
    uint32_t size;          /* of an item */
    uint32_t length;        /* of `items` */
} weir_window;

/* weir_preload() for an item of `size` bytes. */
WEIR_API bool weir_preload_sized(weir_out *out, const void *item, size_t size);

/* The slow path of a take: returns the item that it has taken, or NULL. Not for direct use. */
WEIR_API const void *weir_in_underflow(weir_in *in, size_t size, bool promised);

/* The slow path of a put: returns whether it has taken ownership. Not for direct use. */
WEIR_API bool weir_out_overflow(weir_out *out, const void *item, size_t size, bool promised);

/* Both forms of take. Not for direct use. */
WEIR_API inline bool weir_in_read(weir_in *in, void *item, size_t size, bool promised) {
    weir_window *window = (weir_window *)(void *)in;
    uint32_t cursor = window->cursor;
    if (__builtin_expect(cursor != window->limit && size == window->size, 1)) {
        memcpy(item, window->items + cursor, size);
        window->cursor = cursor + (uint32_t)size;
        return true;
    }
    const void *slot = weir_in_underflow(in, size, promised);
    if (!slot) return false;
    memcpy(item, slot, size);
    return true;
}

/* Both forms of put. Not for direct use. */
WEIR_API inline bool weir_out_write(weir_out *out, const void *item, size_t size, bool promised) {
    weir_window *window = (weir_window *)(void *)out;
    uint32_t cursor = window->cursor;
    if (__builtin_expect(cursor != window->limit && size == window->size, 1)) {
        memcpy(window->items + cursor, item, size);
        window->cursor = cursor + (uint32_t)size;
        return true;
    }
    /* Passing a copy lets the compiler keep a small item in a register on the path above. */
    uint64_t copy;
    if (size == sizeof copy || size == sizeof(uint32_t)) item = memcpy(&copy, item, size);
    return weir_out_overflow(out, item, size, promised);
}

/* weir_take() for an item of `size` bytes. */
WEIR_API inline bool weir_take_sized(weir_in *in, void *item, size_t size) {
    return weir_in_read(in, item, size, true);
}

/* weir_try_take() for an item of `size` bytes. */
WEIR_API inline bool weir_try_take_sized(weir_in *in, void *item, size_t size) {
    return weir_in_read(in, item, size, false);
}

/* weir_put() for an item of `size` bytes. */
WEIR_API inline void weir_put_sized(weir_out *out, const void *item, size_t size) {
    weir_out_write(out, item, size, true);
}

/* weir_try_put() for an item of `size` bytes. */
WEIR_API inline bool weir_try_put_sized(weir_out *out, const void *item, size_t size) {
    return weir_out_write(out, item, size, false);
}

WEIR_END
#endif
