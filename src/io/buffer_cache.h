/* A cache of buffers of one size that never makes its user wait: it allocates another when every
 * buffer is out. The links that the buffers travel through bound it, so no stage downstream can
 * deadlock a reader by holding on to slices. */
#ifndef WEIR_IO_BUFFER_CACHE_H
#define WEIR_IO_BUFFER_CACHE_H

#include <stdatomic.h>
#include <weir/pool.h>

/* Set `size` and `allocator`, and zero the rest. */
typedef struct buffer_cache {
    size_t size;
    const weir_allocator *allocator;
    /* The most bytes of buffers that it keeps while they are not in use. 0: all of them, but next
     * to none if they would count against a listener's budget. */
    size_t keep;
    _Atomic(struct spares *) spares;
} buffer_cache;

/* Makes `*buffer` a whole buffer, or fails for lack of memory. From any thread. */
weir_status weir__buffer_cache_take(buffer_cache *self, weir_bytes *buffer);

/* The allocator that such a buffer comes from, by weir_bytes_new() for `size` bytes. It may
 * allocate until the cache is cleared. NULL sets the last error. From any thread. */
const weir_allocator *weir__buffer_cache_allocator(buffer_cache *self);

/* Frees the spare buffers, and the others as they come back. The cache can be used again. */
void weir__buffer_cache_clear(buffer_cache *self);

#endif
