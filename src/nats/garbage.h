/* Garbage: messages that wait to be destroyed together, a megabyte of them at most.
 *
 * The NATS client leaves freeing to a thread, and waking that for a few messages costs more than
 * sending them. Each list belongs to one thread, which always passes the same `destroy`. */
#ifndef WEIR_NATS_GARBAGE_H
#define WEIR_NATS_GARBAGE_H

#include <stddef.h>

enum { GARBAGE_COUNT = 2048, GARBAGE_BYTES = 1 << 20 };

typedef struct garbage {
    size_t count, bytes;
    void *objects[GARBAGE_COUNT];
} garbage;

static inline void garbage_free(garbage *g, void (*destroy)(void *object)) {
    while (g->count) destroy(g->objects[--g->count]);
    g->bytes = 0;
}

static inline void garbage_add(garbage *g, void (*destroy)(void *object), void *object,
                               size_t size) {
    g->objects[g->count++] = object;
    g->bytes += size;
    if (g->count == GARBAGE_COUNT || g->bytes > GARBAGE_BYTES) garbage_free(g, destroy);
}

#endif
