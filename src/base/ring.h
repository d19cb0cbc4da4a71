/* Positions in a ring with one writer and one reader, for links.
 *
 * A mark is a byte offset below the ring's length, plus LAP on every other time round. So a ring
 * is empty when the two marks are equal, and full when they differ in LAP alone. Each side may go
 * as far as its bound: the reader's is the writer's mark, and the writer's is the reader's mark
 * with LAP flipped. */
#ifndef WEIR_BASE_RING_H
#define WEIR_BASE_RING_H

#include "os/os.h"

#include <weir/type.h>

#define LAP ((uint32_t)1 << 31)

/* `mark` moved on to `offset`, which may be the very end. */
static inline uint32_t ring_move(uint32_t mark, uint32_t offset, uint32_t length) {
    return offset == length ? ~mark & LAP : (mark & LAP) | offset;
}

/* The offset at which the bytes that lie side by side from `mark` up to `bound` end. */
static inline uint32_t ring_limit(uint32_t mark, uint32_t bound, uint32_t length) {
    uint32_t limit = bound ^ (mark & LAP);
    return MIN(limit, length);
}

/* How many bytes there are from `mark` up to `bound`. */
static inline uint32_t ring_distance(uint32_t mark, uint32_t bound, uint32_t length) {
    return (bound & ~LAP) - (mark & ~LAP) + ((mark ^ bound) & LAP ? length : 0);
}

/* Drops the items from `mark` up to `bound`. */
void weir__ring_drop(const weir_type *type, unsigned char *items, uint32_t length, uint32_t mark,
                     uint32_t bound);

/* The length of a ring of `capacity` items, or 0 after setting the last error. */
uint32_t weir__ring_length(const weir_type *type, size_t capacity);

/* Returns WEIR_OK for a type that weir can carry, or sets the last error. */
weir_status weir__type_check(const weir_type *type);

#endif
