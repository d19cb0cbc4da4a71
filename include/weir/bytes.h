/* Bytes: the item for data of any length, a counted slice of a block of memory.
 *
 * Any thread may make these calls. Slices of one block share it, so write only to bytes that no
 * other slice covers. */
#ifndef WEIR_BYTES_H
#define WEIR_BYTES_H

#include <weir/type.h>

WEIR_BEGIN

/* What keeps a block alive, and gives it back when its last slice is released. */
typedef struct weir_bytes_owner weir_bytes_owner;

/* A slice. Assignment moves it, and its holder may narrow `data` and `size` in place. All zero is
 * the empty slice. */
typedef struct weir_bytes {
    unsigned char *data;
    size_t size;
    weir_bytes_owner *owner; /* NULL: the memory outlives every slice, as a literal does */
} weir_bytes;

/* Makes `*bytes` a block of `size` uninitialised bytes of its own, aligned for any type, or makes
 * it empty and returns WEIR_ENOMEM. `allocator` may be NULL. A pool is cheaper, and bounded. */
WEIR_API weir_status weir_bytes_new(weir_bytes *bytes, size_t size,
                                    const weir_allocator *allocator);

/* Makes `*bytes` a slice of foreign memory, and has `release(context)` called once, on any thread,
 * when the last slice has gone. It allocates the count: on WEIR_ENOMEM it has already called
 * `release`, and `*bytes` is empty. `allocator` may be NULL. */
WEIR_API weir_status weir_bytes_wrap(weir_bytes *bytes, void *data, size_t size,
                                     void (*release)(void *context), void *context,
                                     const weir_allocator *allocator);

/* Returns one more slice of the same block: `size` bytes from `offset` into `bytes`, or as many of
 * them as there are. It does not copy, lock, allocate or wait. */
WEIR_API weir_bytes weir_bytes_slice(const weir_bytes *bytes, size_t offset, size_t size);

/* Counts `count` more slices in one step, for the caller to make by copying `*bytes` and narrowing
 * the copies. Each must be released. */
WEIR_API void weir_bytes_retain(const weir_bytes *bytes, size_t count);

/* Gives up a slice and makes it empty. For a pool's buffer, outside weir's own threads, it does
 * not lock, allocate or wait, provided that somebody still has a handle to the pool. */
WEIR_API void weir_bytes_release(weir_bytes *bytes);

/* The same for `count` adjacent slices, in one step for each run that shares a block. */
WEIR_API void weir_bytes_release_many(weir_bytes *bytes, size_t count);

/* For a type's `weigh`: adds the whole block that the slice keeps alive, unless that is one of the
 * last two that were added. */
WEIR_API void weir_bytes_weigh(const weir_bytes *bytes, weir_weight *weight);

/* Moves those of `count` adjacent slices that keep more than four times their size alive into one
 * new block, for a holder that keeps them long. It leaves foreign memory and the buffers of pools
 * where they are, and all if there is no memory. `allocator` may be NULL. */
WEIR_API void weir_bytes_compact(weir_bytes *bytes, size_t count, const weir_allocator *allocator);

WEIR_END
#endif
