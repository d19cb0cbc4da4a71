/* A stock of buffers of one size that never makes its user wait: it adds a pool, as large as all
 * the others, when every buffer is out. The links that the buffers travel through bound it, so no
 * stage downstream can deadlock a reader by holding on to slices. */
#ifndef WEIR_IO_STOCK_H
#define WEIR_IO_STOCK_H

#include <stdatomic.h>
#include <weir/pool.h>

enum { STOCK_POOLS = 24 };

/* Set `size` and `allocator`, and zero the rest. */
typedef struct stock {
    size_t size;
    const weir_allocator *allocator;
    _Atomic(weir_pool *) pools[STOCK_POOLS];
} stock;

/* Makes `*buffer` a whole buffer, or fails for lack of memory. From any thread. */
weir_status weir__stock_take(stock *self, weir_bytes *buffer);

/* Lets go of the pools, each of which goes with its last buffer. The stock can be used again. */
void weir__stock_clear(stock *self);

#endif
