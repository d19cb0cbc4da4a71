/* The writing side of a weir_counter. */
#ifndef WEIR_IO_COUNTER_H
#define WEIR_IO_COUNTER_H

#include <weir/callback.h>

static inline void count_more(weir_counter *counter, uint64_t count) {
    __atomic_fetch_add(&counter->value, count, __ATOMIC_RELAXED);
}

#endif
