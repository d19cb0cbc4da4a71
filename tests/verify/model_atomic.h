/* The WEIR_ATOMIC_HEADER of the model checker: see src/os/atomic.h. */
#ifndef WEIR_VERIFY_MODEL_ATOMIC_H
#define WEIR_VERIFY_MODEL_ATOMIC_H

#include "model.h"

/* The comma takes _Atomic off the type. */
#define VALUE_OF(object) __typeof__((void)0, *(object))

#define MODEL_ATOMIC(operation, object, operand, expected, order)                                  \
    model_atomic(operation, object, sizeof *(object), (uintptr_t)(VALUE_OF(object))(operand),      \
                 expected, order)
#define MODEL_FETCH(operation, object, operand, order)                                             \
    __extension__({ (VALUE_OF(object)) MODEL_ATOMIC(operation, object, operand, NULL, order); })

#define atomic_get(object, order) MODEL_FETCH(MODEL_GET, object, 0, order)
#define atomic_set(object, value, order) (void)MODEL_ATOMIC(MODEL_SET, object, value, NULL, order)
#define atomic_swap(object, value, order) MODEL_FETCH(MODEL_SWAP, object, value, order)
#define atomic_add(object, value, order) MODEL_FETCH(MODEL_ADD, object, value, order)
#define atomic_sub(object, value, order) MODEL_FETCH(MODEL_SUB, object, value, order)
#define atomic_or(object, value, order) MODEL_FETCH(MODEL_OR, object, value, order)
#define atomic_and(object, value, order) MODEL_FETCH(MODEL_AND, object, value, order)
#define atomic_cas(object, expected, desired, order)                                               \
    MODEL_ATOMIC(MODEL_CAS, object, desired, expected, order)
#define light_fence() ((void)0)
#define HEAVY_FENCE_COST 1 /* so that a thread soon comes to own a queue's end */

#endif
