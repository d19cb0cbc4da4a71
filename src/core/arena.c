/* The arena. */
#include "core/arena.h"

#include "os/os.h"

/* Chunks grow with the arena, to the size of a huge page. */
enum { LEAST_CHUNK = 1 << 10, MOST_CHUNK = 2 << 20 };

/* At the end of its block. */
struct chunk {
    struct chunk *next;
    size_t size; /* of the bytes before it */
};

static unsigned char *add_chunk(struct arena *arena, size_t size, size_t align) {
    unsigned char *block = weir_allocate(&arena->allocator, size + sizeof(struct chunk), align);
    if (!block) return NULL;
    struct chunk *chunk = (struct chunk *)(void *)(block + size);
    *chunk = (struct chunk){arena->chunks, size};
    arena->chunks = chunk;
    return block;
}

void *weir__arena_take(struct arena *arena, size_t size, size_t align) {
    size_t padding = -(uintptr_t)arena->next & (align - 1);
    size_t left = (size_t)(arena->end - arena->next);
    if (size > PTRDIFF_MAX / 2) return NULL;
    if (padding + size > left) {
        size_t chunk = MIN(MAX(arena->total / 2, LEAST_CHUNK), MOST_CHUNK) & -(size_t)CACHE_LINE;
        align = MAX(align, CACHE_LINE);
        if (size > chunk / 2)
            return add_chunk(arena, (size + CACHE_LINE - 1) & -(size_t)CACHE_LINE, align);
        size_t usable = chunk - sizeof(struct chunk);
        unsigned char *block = add_chunk(arena, usable, chunk == MOST_CHUNK ? chunk : align);
        if (!block) return NULL;
        arena->next = block;
        arena->end = block + usable;
        arena->total += chunk;
        padding = 0;
    }
    unsigned char *memory = arena->next + padding;
    arena->next = memory + size;
    return memory;
}

void weir__arena_free(struct arena *arena) {
    for (struct chunk *chunk = arena->chunks, *next; chunk; chunk = next) {
        next = chunk->next;
        weir_deallocate(&arena->allocator, (unsigned char *)chunk - chunk->size,
                        chunk->size + sizeof *chunk);
    }
}
