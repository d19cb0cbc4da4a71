/* Makes a source's items from recycled buffers, side by side, so that small items that are held
 * downstream do not keep a buffer each. */
#ifndef WEIR_IO_SLICER_H
#define WEIR_IO_SLICER_H

#include "buffer_cache.h"

/* Set up `buffers`, and zero the rest. */
typedef struct slicer {
    buffer_cache buffers;
    weir_bytes space; /* what is left of a buffer */
} slicer;

/* Makes `space` at least `size` bytes, which is no more than a buffer holds. */
static inline weir_status slicer_reserve(slicer *self, size_t size) {
    if (self->space.data && self->space.size >= size) return WEIR_OK;
    weir_bytes_release(&self->space);
    return weir__buffer_cache_take(&self->buffers, &self->space);
}

/* Returns the first `size` bytes of `space` as a slice of their own. */
static inline weir_bytes slicer_cut(slicer *self, size_t size) {
    weir_bytes item = weir_bytes_slice(&self->space, 0, size);
    self->space.data += size;
    self->space.size -= size;
    return item;
}

static inline void slicer_clear(slicer *self) {
    weir_bytes_release(&self->space);
    weir__buffer_cache_clear(&self->buffers);
}

#endif
