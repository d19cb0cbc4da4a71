#include "buffer_cache.h"
#include "budget.h"

#include <pthread.h>

enum { KEPT_BY_A_CONNECTION = 4 << 10 };

typedef struct spare {
    struct spare *next;
    size_t size;
} spare;

/* It lasts until the cache has been cleared and the last buffer has come back. */
typedef struct spares {
    weir_allocator recycling, source;
    pthread_mutex_t lock; /* for what follows */
    size_t users;         /* the cache, and each buffer that is out */
    size_t room;          /* for more spare bytes */
    spare *first;
} spares;

static void destroy(spares *self) {
    pthread_mutex_destroy(&self->lock);
    weir_deallocate(&self->source, self, sizeof *self);
}

/* Releases the lock, which the caller holds, and one user. */
static void unlock_and_let_go(spares *self) {
    bool last = !--self->users;
    pthread_mutex_unlock(&self->lock);
    if (last) destroy(self);
}

static void *allocate(void *context, size_t size, size_t align) {
    spares *self = context;
    pthread_mutex_lock(&self->lock);
    spare *block = self->first;
    if (block) {
        self->first = block->next;
        self->room += size;
    }
    self->users++;
    pthread_mutex_unlock(&self->lock);
    if (block || (block = weir_allocate(&self->source, size, align))) return block;
    pthread_mutex_lock(&self->lock);
    unlock_and_let_go(self);
    return NULL;
}

static void recycle(void *context, void *block, size_t size) {
    spares *self = context;
    weir_allocator source = self->source;
    pthread_mutex_lock(&self->lock);
    bool kept = size <= self->room;
    if (kept) {
        *(spare *)block = (spare){self->first, size};
        self->first = block;
        self->room -= size;
    }
    unlock_and_let_go(self);
    if (!kept) weir_deallocate(&source, block, size);
}

static spares *make_spares(const buffer_cache *cache) {
    spares *self = weir_allocate(cache->allocator, sizeof *self, _Alignof(spares));
    if (!self) return NULL;
    *self = (spares){.recycling = {allocate, recycle, self}, .users = 1, .room = cache->keep};
    if (cache->allocator) self->source = *cache->allocator;
    if (!self->room) self->room = weir__is_metered(&self->source) ? KEPT_BY_A_CONNECTION : SIZE_MAX;
    pthread_mutex_init(&self->lock, NULL);
    return self;
}

const weir_allocator *weir__buffer_cache_allocator(buffer_cache *self) {
    /* Acquire: pairs with the exchange below, so that it is seen whole. */
    spares *found = atomic_load_explicit(&self->spares, memory_order_acquire);
    if (found) return &found->recycling;
    spares *made = make_spares(self);
    if (!made) {
        weir_fail(WEIR_ENOMEM, "out of memory for I/O buffers");
        return NULL;
    }
    if (atomic_compare_exchange_strong(&self->spares, &found, made)) return &made->recycling;
    destroy(made);
    return &found->recycling;
}

weir_status weir__buffer_cache_take(buffer_cache *self, weir_bytes *buffer) {
    const weir_allocator *allocator = weir__buffer_cache_allocator(self);
    *buffer = (weir_bytes){0};
    return allocator ? weir_bytes_new(buffer, self->size, allocator) : WEIR_ENOMEM;
}

void weir__buffer_cache_clear(buffer_cache *self) {
    spares *former = atomic_exchange(&self->spares, NULL);
    if (!former) return;
    weir_allocator source = former->source;
    pthread_mutex_lock(&former->lock);
    spare *block = former->first;
    former->first = NULL;
    former->room = 0;
    unlock_and_let_go(former);
    for (spare *next; block; block = next) {
        next = block->next;
        weir_deallocate(&source, block, block->size);
    }
}
