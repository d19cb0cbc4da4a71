/* The type of an item. */
#ifndef WEIR_TYPE_H
#define WEIR_TYPE_H

#include <weir/error.h>

WEIR_BEGIN

/* Items move by memcpy, so one must not point into itself. weir copies this struct and its name,
 * and two types are the same when all five members are. */
typedef struct weir_type {
    const char *name;
    size_t size;  /* 1 byte to WEIR_MAX_RING, a multiple of `align` */
    size_t align; /* a power of two up to 4,096 */
    /* Frees what an item owns, when nobody will take it. On any thread. NULL: it owns nothing. */
    void (*drop)(void *item);
    /* Makes `copy` a second owner of what `item` holds. NULL: memcpy does, unless there is a
     * `drop`, in which case the item cannot be copied. */
    weir_status (*clone)(void *copy, const void *item);
} weir_type;

/* The most bytes of items that one link or queue holds. */
#define WEIR_MAX_RING ((size_t)1 << 30)

/* Whether `a` and `b` are the same type. */
WEIR_API bool weir_type_equal(const weir_type *a, const weir_type *b);

/* Drops `count` adjacent items. */
WEIR_API void weir_type_drop(const weir_type *type, void *items, size_t count);

/* The same for items that are unwanted, as those that a filter rejects are, and not merely left
 * over from work that has ended. */
WEIR_API void weir_type_discard(const weir_type *type, void *items, size_t count);

/* For a `drop` that returns items to where they came from, to be tried again: whether `item` is
 * being discarded by this thread, alone or as a member of another item, and so is finished with. */
WEIR_API bool weir_is_discarded(const void *item);

/* What a capacity of 0 means: 8 KiB of items, from 2 to 1,024 of them, and at most 32 if the type
 * has a `drop`, since each may then hold any amount of memory. */
WEIR_API size_t weir_type_capacity(const weir_type *type);

WEIR_END

#ifdef __cplusplus
/* In C++, lends a temporary type until the end of the full expression. */
inline const weir_type *weir_type_address(const weir_type &type) { return &type; }
/* A pointer to the type of a T that owns something. Use it as an argument: it is a temporary. */
#define WEIR_OWNING_TYPE(T, drop, clone)                                                           \
    weir_type_address(weir_type{#T, sizeof(T), alignof(T), drop, clone})
#else
#define WEIR_OWNING_TYPE(T, drop, clone)                                                           \
    (&(const weir_type){#T, sizeof(T), _Alignof(T), drop, clone})
#endif

/* A pointer to the type of a plain T, named as it is spelled here. */
#define WEIR_TYPE(T) WEIR_OWNING_TYPE(T, NULL, NULL)

#endif
