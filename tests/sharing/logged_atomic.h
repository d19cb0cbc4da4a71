/* The WEIR_ATOMIC_HEADER that logs each operation and then makes it: see src/os/atomic.h. */
#ifndef WEIR_SHARING_LOGGED_ATOMIC_H
#define WEIR_SHARING_LOGGED_ATOMIC_H

#include "log.h"

#define LOGGED(object, writes) ((__typeof__(&*(object)))log_access(object, writes))

#define atomic_get(object, order) atomic_load_explicit(LOGGED(object, false), order)
#define atomic_set(object, value, order) atomic_store_explicit(LOGGED(object, true), value, order)
#define atomic_swap(object, value, order)                                                          \
    atomic_exchange_explicit(LOGGED(object, true), value, order)
#define atomic_add(object, value, order)                                                           \
    atomic_fetch_add_explicit(LOGGED(object, true), value, order)
#define atomic_sub(object, value, order)                                                           \
    atomic_fetch_sub_explicit(LOGGED(object, true), value, order)
#define atomic_or(object, value, order) atomic_fetch_or_explicit(LOGGED(object, true), value, order)
#define atomic_and(object, value, order)                                                           \
    atomic_fetch_and_explicit(LOGGED(object, true), value, order)
#define atomic_cas(object, expected, desired, order)                                               \
    atomic_compare_exchange_strong_explicit(LOGGED(object, true), expected, desired, order,        \
                                            ON_FAILURE(order))
#define light_fence() atomic_signal_fence(SEQ_CST)
#define HEAVY_FENCE_COST 256

#endif
