/* A cache of buffers of one size that never makes its user wait: it adds a pool, as large as all
 * the others, when every buffer is out. The links that the buffers travel through bound it, so no
 * stage downstream can deadlock a reader by holding on to slices. */
#ifndef WEIR_IO_BUFFER_CACHE_H
#define WEIR_IO_BUFFER_CACHE_H

#include <stdatomic.h>
#include <weir/pool.h>

enum { CACHE_POOLS = 24 };

/* Set `size` and `allocator`, and zero the rest. */
typedef struct buffer_cache {
    size_t size;
    const weir_allocator *allocator;
    _Atomic(weir_pool *) pools[CACHE_POOLS];
} buffer_cache;

/* Makes `*buffer` a whole buffer, or fails for lack of memory. From any thread. */
weir_status weir__buffer_cache_take(buffer_cache *self, weir_bytes *buffer);

/* Lets go of the pools, each of which goes with its last buffer. The cache can be used again. */
void weir__buffer_cache_clear(buffer_cache *self);

#endif
