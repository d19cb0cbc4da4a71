/* The inside of bytes, for each kind of block. */
#ifndef WEIR_SYNC_BYTES_H
#define WEIR_SYNC_BYTES_H

#include "os/os.h"

#include <weir/bytes.h>

struct weir_bytes_owner {
    ATOMIC(size_t) slices;
    void (*give_back)(weir_bytes_owner *owner);
};

/* The first slice of a block that `owner` looks after. */
static inline weir_bytes first_slice(weir_bytes_owner *owner, void (*give_back)(weir_bytes_owner *),
                                     void *data, size_t size) {
    atomic_set(&owner->slices, 1, RELAXED);
    owner->give_back = give_back;
    return (weir_bytes){data, size, owner};
}

#endif
