/* Every atomic operation in the library. With os.h, this is the seam at which a model checker
 * takes over: WEIR_ATOMIC_HEADER names a header that defines the same macros. */
#ifndef WEIR_OS_ATOMIC_H
#define WEIR_OS_ATOMIC_H

#include <stdatomic.h>

#define ATOMIC(T) _Atomic(T)

#define RELAXED memory_order_relaxed
#define ACQUIRE memory_order_acquire
#define RELEASE memory_order_release
#define ACQ_REL memory_order_acq_rel
#define SEQ_CST memory_order_seq_cst

/* The load that a compare-and-swap of `order` makes when it fails. */
#define ON_FAILURE(order) ((order) == RELEASE ? RELAXED : (order) == ACQ_REL ? ACQUIRE : (order))

#ifdef WEIR_ATOMIC_HEADER
#include WEIR_ATOMIC_HEADER
#else
#define atomic_get atomic_load_explicit
#define atomic_set atomic_store_explicit
#define atomic_swap atomic_exchange_explicit
#define atomic_add atomic_fetch_add_explicit
#define atomic_sub atomic_fetch_sub_explicit
#define atomic_or atomic_fetch_or_explicit
#define atomic_and atomic_fetch_and_explicit
#define atomic_cas(object, expected, desired, order)                                               \
    atomic_compare_exchange_strong_explicit(object, expected, desired, order, ON_FAILURE(order))
/* Costs nothing, and acts as a full fence against another thread's weir__heavy_fence(). */
#define light_fence() atomic_signal_fence(SEQ_CST)
/* About how many locked instructions take as long as one of those. */
#define HEAVY_FENCE_COST 256
#endif

/* Adds to a counter that only one thread at a time writes. */
#define tally(counter, more) atomic_set(counter, atomic_get(counter, RELAXED) + (more), RELAXED)

#endif
