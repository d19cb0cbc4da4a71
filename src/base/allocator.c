/* Memory from the user's allocator or the C library's. */
#include "os/os.h"

#include <stdlib.h>

void *weir_allocate(const weir_allocator *allocator, size_t size, size_t align) {
    if (size > PTRDIFF_MAX) return NULL;
    if (allocator && allocator->allocate)
        return allocator->allocate(allocator->context, size, align);
    return weir__system_allocate(size, align);
}

void weir_deallocate(const weir_allocator *allocator, void *block, size_t size) {
    if (!block) return;
    if (!allocator || !allocator->allocate) {
        free(block);
    } else if (allocator->free) {
        allocator->free(allocator->context, block, size);
    }
}
