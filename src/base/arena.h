/* Memory that is freed all at once. */
#ifndef WEIR_BASE_ARENA_H
#define WEIR_BASE_ARENA_H

#include <weir/base.h>

struct arena {
    weir_allocator allocator;
    unsigned char *next, *end;
    struct chunk *chunks;
    size_t total;
};

/* Uninitialised, or NULL if there is no memory. */
void *weir__arena_take(struct arena *arena, size_t size, size_t align);
/* By value, since the arena may lie in its own memory. */
void weir__arena_free(struct arena arena);

#endif
