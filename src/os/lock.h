/* A lock for a few instructions: one locked instruction to take, and none to release. */
#ifndef WEIR_OS_LOCK_H
#define WEIR_OS_LOCK_H

#include "os/os.h"

struct lock {
    ATOMIC(bool) held;
};

static inline void lock(struct lock *lock) {
    /* Acquire: pairs with the release in unlock(). */
    while (unlikely(atomic_swap(&lock->held, true, ACQUIRE)))
        for (unsigned passes = 0; atomic_get(&lock->held, RELAXED);) weir__relax(&passes);
}

static inline bool try_lock(struct lock *lock) { return !atomic_swap(&lock->held, true, ACQUIRE); }

static inline void unlock(struct lock *lock) { atomic_set(&lock->held, false, RELEASE); }

#endif
