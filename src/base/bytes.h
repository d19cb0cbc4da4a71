/* The inside of bytes, for each kind of block. */
#ifndef WEIR_BASE_BYTES_H
#define WEIR_BASE_BYTES_H

#include "os/os.h"

#include <weir/bytes.h>

struct weir_bytes_owner {
    ATOMIC(size_t) slices;
    void (*give_back)(weir_bytes_owner *owner);
    size_t weight;
    bool only_memory; /* nobody learns anything from its release */
};

/* The first slice of a block whose `owner` has been filled in but for its count. */
static inline weir_bytes first_slice(weir_bytes_owner *owner, void *data, size_t size) {
    atomic_set(&owner->slices, 1, RELAXED);
    return (weir_bytes){data, size, owner};
}

/* The `drop` and the `weigh` of `count` adjacent slices. */
void weir__bytes_drop(const weir_bytes *bytes, size_t count);
void weir__bytes_weigh(const weir_bytes *bytes, size_t count, weir_weight *weight);

#endif
