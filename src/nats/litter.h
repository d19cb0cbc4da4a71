/* Litter: messages that wait to be destroyed together, a megabyte of them at most.
 *
 * The NATS client leaves freeing to a thread, and waking that for a few messages costs more than
 * sending them. One thread uses a litter, always with the same `destroy`. */
#ifndef WEIR_NATS_LITTER_H
#define WEIR_NATS_LITTER_H

#include <stddef.h>

enum { LITTER_COUNT = 2048, LITTER_BYTES = 1 << 20 };

typedef struct litter {
    size_t count, bytes;
    void *things[LITTER_COUNT];
} litter;

static inline void litter_sweep(litter *l, void (*destroy)(void *thing)) {
    while (l->count) destroy(l->things[--l->count]);
    l->bytes = 0;
}

static inline void litter_add(litter *l, void (*destroy)(void *thing), void *thing, size_t size) {
    l->things[l->count++] = thing;
    l->bytes += size;
    if (l->count == LITTER_COUNT || l->bytes > LITTER_BYTES) litter_sweep(l, destroy);
}

#endif
