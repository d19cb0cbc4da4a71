/* Counted slices, and the blocks that belong to no pool. */
#include "sync/bytes.h"

/* Followed by its data, unless that is foreign. */
struct block {
    _Alignas(max_align_t) weir_bytes_owner owner;
    size_t size;
    weir_allocator allocator;
    void (*release)(void *context);
    void *context;
};

static void free_block(weir_bytes_owner *owner) {
    struct block *block = container_of(owner, struct block, owner);
    if (block->release) block->release(block->context);
    weir_deallocate(&block->allocator, block, sizeof *block + block->size);
}

weir_status weir_bytes_new(weir_bytes *bytes, size_t size, const weir_allocator *allocator) {
    *bytes = (weir_bytes){0};
    struct block *block = NULL;
    if (size <= PTRDIFF_MAX - sizeof *block)
        block = weir_allocate(allocator, sizeof *block + size, _Alignof(struct block));
    if (!block) return weir_fail(WEIR_ENOMEM, "out of memory for a block of %zu bytes", size);
    block->size = size;
    block->allocator = allocator ? *allocator : (weir_allocator){0};
    block->release = NULL;
    *bytes = first_slice(&block->owner, free_block, block + 1, size);
    return WEIR_OK;
}

weir_status weir_bytes_wrap(weir_bytes *bytes, void *data, size_t size,
                            void (*release)(void *context), void *context,
                            const weir_allocator *allocator) {
    if (weir_bytes_new(bytes, 0, allocator) != WEIR_OK) {
        if (release) release(context);
        return weir_fail(WEIR_ENOMEM, "out of memory to wrap %zu bytes", size);
    }
    struct block *block = container_of(bytes->owner, struct block, owner);
    block->release = release;
    block->context = context;
    bytes->data = data;
    bytes->size = size;
    return WEIR_OK;
}

void weir_bytes_retain(const weir_bytes *bytes, size_t count) {
    if (bytes->owner) atomic_add(&bytes->owner->slices, count, RELAXED);
}

weir_bytes weir_bytes_slice(const weir_bytes *bytes, size_t offset, size_t size) {
    weir_bytes_retain(bytes, 1);
    offset = MIN(offset, bytes->size);
    return (weir_bytes){offset ? bytes->data + offset : bytes->data,
                        MIN(size, bytes->size - offset), bytes->owner};
}

static void release_slices(weir_bytes_owner *owner, size_t count) {
    /* Acquire: pairs with the subtraction by each other holder, so that all have finished with the
     * block. Whoever has all the slices need not count them, since nobody else can make one. */
    if (owner && (atomic_get(&owner->slices, ACQUIRE) == count ||
                  atomic_sub(&owner->slices, count, ACQ_REL) == count))
        owner->give_back(owner);
}

void weir_bytes_release(weir_bytes *bytes) {
    weir_bytes_owner *owner = bytes->owner;
    *bytes = (weir_bytes){0};
    release_slices(owner, 1);
}

void weir_bytes_release_many(weir_bytes *bytes, size_t count) {
    for (size_t start = 0, end = 0; start < count; start = end) {
        weir_bytes_owner *owner = bytes[start].owner;
        while (end < count && bytes[end].owner == owner) bytes[end++] = (weir_bytes){0};
        release_slices(owner, end - start);
    }
}

static void drop(void *item) { weir_bytes_release(item); }

static weir_status share(void *copy, const void *item) {
    *(weir_bytes *)copy = weir_bytes_slice(item, 0, SIZE_MAX);
    return WEIR_OK;
}

const weir_type weir_bytes_type = {"weir_bytes", sizeof(weir_bytes), _Alignof(weir_bytes), drop,
                                   share};
