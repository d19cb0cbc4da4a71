/* Items that carry a slice, and own nothing else. */
#ifndef WEIR_IO_BYTES_ITEM_H
#define WEIR_IO_BYTES_ITEM_H

#include <weir/bytes.h>

/* Defines T_type for a struct T whose slice is the member `bytes`. Once in a file. */
#define DEFINE_BYTES_ITEM(T)                                                                       \
    static void drop(void *item) { weir_bytes_release(&((T *)item)->bytes); }                      \
    static weir_status share(void *copy, const void *item) {                                       \
        weir_bytes_retain(&((const T *)item)->bytes, 1);                                           \
        memcpy(copy, item, sizeof(T));                                                             \
        return WEIR_OK;                                                                            \
    }                                                                                              \
    static void weigh(const void *item, weir_weight *weight) {                                     \
        weir_bytes_weigh(&((const T *)item)->bytes, weight);                                       \
    }                                                                                              \
    const weir_type T##_type = {#T, sizeof(T), _Alignof(T), drop, share, weigh}

#endif
