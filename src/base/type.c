/* Item types, and rings of them. */
#include "base/bytes.h"
#include "base/ring.h"

#include <string.h>

enum { MOST_ALIGN = 4096 };

weir_status weir__type_check(const weir_type *type) {
    if (!type || !type->name) return weir_fail(WEIR_EINVAL, "the item type is NULL or has no name");
    if (type->size > WEIR_MAX_RING)
        return weir_fail(WEIR_ELIMIT, "type \"%s\" has %zu bytes, and the limit is %zu", type->name,
                         type->size, WEIR_MAX_RING);
    if (!type->align || type->align > MOST_ALIGN || type->align & (type->align - 1) ||
        !type->size || type->size % type->align)
        return weir_fail(WEIR_EINVAL,
                         "type \"%s\" has size %zu and alignment %zu; the alignment must be a "
                         "power of two up to %d, and the size a positive multiple of it",
                         type->name, type->size, type->align, MOST_ALIGN);
    return WEIR_OK;
}

bool weir_type_equal(const weir_type *a, const weir_type *b) {
    return a && b && a->size == b->size && a->align == b->align && a->drop == b->drop &&
           a->clone == b->clone && a->weigh == b->weigh &&
           (a->name == b->name || (a->name && b->name && !strcmp(a->name, b->name)));
}

/* Slices go by runs, with one atomic operation for each block. */
static bool is_bytes(const weir_type *type) {
    return type->drop == weir_bytes_type.drop && type->size == sizeof(weir_bytes);
}

void weir_type_drop(const weir_type *type, void *items, size_t count) {
    if (is_bytes(type)) {
        weir__bytes_drop(items, count);
        return;
    }
    for (size_t i = 0; type->drop && i < count; i++) type->drop((char *)items + i * type->size);
}

/* Returns whether a `drop` asked why. A range of addresses covers the items that these hold, with
 * no help from their types, and leaves out whatever else a `drop` happens to release. */
static bool drop_for_a_reason(const weir_type *type, void *items, size_t count, bool discarded) {
    if (!type->drop) return false;
    struct dropping *dropping = &this_thread()->dropping, outer = *dropping;
    *dropping = (struct dropping){(uintptr_t)items, count * type->size, discarded, false};
    weir_type_drop(type, items, count);
    bool asked = dropping->asked;
    *dropping = outer;
    return asked;
}

void weir_type_discard(const weir_type *type, void *items, size_t count) {
    drop_for_a_reason(type, items, count, true);
}

bool weir_type_retire(const weir_type *type, void *items, size_t count) {
    return !drop_for_a_reason(type, items, count, false);
}

bool weir_is_discarded(const void *item) {
    struct dropping *dropping = &this_thread()->dropping;
    if ((uintptr_t)item - dropping->start >= dropping->size) return false;
    dropping->asked = true;
    return dropping->discarded;
}

void weir_type_weigh(const weir_type *type, const void *items, size_t count, weir_weight *weight) {
    if (type->weigh == weir_bytes_type.weigh && is_bytes(type)) {
        weir__bytes_weigh(items, count, weight);
        return;
    }
    for (size_t i = 0; type->weigh && i < count; i++)
        type->weigh((const char *)items + i * type->size, weight);
}

size_t weir_type_capacity(const weir_type *type) {
    if (!type || !type->size) return 0;
    /* A burst of cheap plain items has to be long to pay for its move to another core. */
    size_t most = type->drop && !type->weigh ? 32 : 4096;
    size_t fit = MAX((type->drop ? 8 << 10 : 32 << 10) / type->size, 2);
    return MIN(fit, most);
}

uint32_t weir__ring_length(const weir_type *type, size_t capacity) {
    if (!capacity) capacity = weir_type_capacity(type);
    if (capacity <= WEIR_MAX_RING / type->size) return (uint32_t)(capacity * type->size);
    weir_fail(WEIR_ELIMIT, "a capacity of %zu items of %zu bytes is past the limit of %zu bytes",
              capacity, type->size, WEIR_MAX_RING);
    return 0;
}

void weir__ring_drop(const weir_type *type, unsigned char *items, uint32_t length, uint32_t mark,
                     uint32_t bound) {
    while (type->drop && mark != bound) {
        uint32_t offset = mark & ~LAP;
        type->drop(items + offset);
        mark = ring_move(mark, offset + (uint32_t)type->size, length);
    }
}
