#include "buffer_cache.h"

static weir_pool *pool_at(buffer_cache *self, size_t index) {
    /* Acquire: pairs with the exchange below, so the pool is seen whole. */
    weir_pool *pool = atomic_load_explicit(&self->pools[index], memory_order_acquire);
    if (pool) return pool;
    weir_pool_options options = {
        .name = "I/O buffers", .allocator = self->allocator, .cache = true};
    weir_pool *made = weir_pool_new((size_t)1 << index, self->size, &options);
    if (!made || atomic_compare_exchange_strong(&self->pools[index], &pool, made)) return made;
    weir_pool_free(made);
    return pool;
}

weir_status weir__buffer_cache_take(buffer_cache *self, weir_bytes *buffer) {
    for (size_t index = 0; index < CACHE_POOLS; index++) {
        weir_pool *pool = pool_at(self, index);
        if (!pool) return weir_last_error()->status;
        weir_status status = weir_pool_try_acquire(pool, buffer, self->size);
        if (status != WEIR_EAGAIN) return status;
    }
    return weir_fail(WEIR_ELIMIT, "all %zu buffers are in use", ((size_t)1 << CACHE_POOLS) - 1);
}

void weir__buffer_cache_clear(buffer_cache *self) {
    for (size_t index = 0; index < CACHE_POOLS; index++)
        weir_pool_free(atomic_exchange(&self->pools[index], NULL));
}
