/* The type of an item. */
#ifndef WEIR_TYPE_H
#define WEIR_TYPE_H

#include <weir/error.h>

WEIR_BEGIN

/* A sum of the memory that items keep alive. Start it all zero. */
typedef struct weir_weight {
    size_t bytes;
    const void *blocks[2]; /* the latest that were counted, so that slices count theirs once */
} weir_weight;

/* Items move by memcpy, so one must not point into itself. weir copies this struct and its name,
 * and two types are the same when all their members are. */
typedef struct weir_type {
    const char *name;
    size_t size;  /* 1 byte to WEIR_MAX_RING, a multiple of `align` */
    size_t align; /* a power of two up to 4,096 */
    /* Frees what an item owns, when nobody will take it. On any thread. NULL: it owns nothing. */
    void (*drop)(void *item);
    /* Makes `copy` a second owner of what `item` holds. NULL: memcpy does, unless there is a
     * `drop`, in which case the item cannot be copied. */
    weir_status (*clone)(void *copy, const void *item);
    /* Adds what an item keeps alive to `weight->bytes`, and calls weir_bytes_weigh() for each slice
     * that it holds. NULL: nothing, or an unknown amount if there is a `drop`. */
    void (*weigh)(const void *item, weir_weight *weight);
} weir_type;

/* The type of a weir_bytes. Dropping one releases it, and a clone shares its block. */
WEIR_API extern const weir_type weir_bytes_type;

/* The most bytes of items that one link or queue holds. */
#define WEIR_MAX_RING ((size_t)1 << 30)

/* The weight, in bytes, at which a link or queue of the default capacity is full. */
#define WEIR_DEFAULT_WEIGHT ((size_t)1 << 20)

/* Whether `a` and `b` are the same type. */
WEIR_API bool weir_type_equal(const weir_type *a, const weir_type *b);

/* Drops `count` adjacent items. */
WEIR_API void weir_type_drop(const weir_type *type, void *items, size_t count);

/* The same for items that are unwanted, as those that a filter rejects are, and not merely left
 * over from work that has ended. */
WEIR_API void weir_type_discard(const weir_type *type, void *items, size_t count);

/* The same for items that live on in results which were made from them. False if a `drop` has asked
 * weir_is_discarded(), to which neither answer is right: that item belonged in its result. */
WEIR_API bool weir_type_retire(const weir_type *type, void *items, size_t count);

/* For a `drop` that returns items to where they came from, to be tried again: whether `item` is
 * being discarded by this thread, alone or as a member of another item, and so is finished with. */
WEIR_API bool weir_is_discarded(const void *item);

/* Adds the weight of `count` adjacent items to `*weight`. */
WEIR_API void weir_type_weigh(const weir_type *type, const void *items, size_t count,
                              weir_weight *weight);

/* What a capacity of 0 means: 32 KiB of items, from 2 to 4,096 of them. If the type has a `drop` it
 * is 8 KiB, and without a `weigh` at most 32 items, since each may then hold any amount of memory.
 */
WEIR_API size_t weir_type_capacity(const weir_type *type);

WEIR_END

/* A pointer to the type of a plain T, named as it is spelled here, or to weir_bytes_type. */
#define WEIR_TYPE(T) WEIR_UNLESS_BYTES_(T, WEIR_OWNING_TYPE(T, NULL, NULL))

/* A pointer to the type of a T that owns something. Use it as an argument: it is a temporary. */
#define WEIR_OWNING_TYPE(T, drop, clone) WEIR_TEMPORARY_(WEIR_MEMBERS_(T, drop, clone, NULL))

/* At file scope, says that typed callbacks whose result is a T give it the weir_type `name`. It
 * holds for this source file, and in C only where T is spelled the same. */
#define WEIR_DECLARE_TYPE(name, T) WEIR_DECLARE_TYPE_(name, T)

/* At file scope, defines `name` as the weir_type of a T that owns something, and declares it as
 * WEIR_DECLARE_TYPE() does. The functions are as in that struct; all but `drop` may be NULL:
 *
 *   void drop(T *item);
 *   weir_status clone(T *copy, const T *item);
 *   void weigh(const T *item, weir_weight *weight); */
#define WEIR_DEFINE_TYPE(name, T, drop, clone, weigh)                                              \
    static inline void weir_drop_##name(void *weir_item) { (drop)((T *)weir_item); }               \
    static inline weir_status weir_clone_##name(void *weir_copy, const void *weir_item) {          \
        weir_status (*weir_typed)(T *, T const *) = clone;                                         \
        return weir_typed ? weir_typed((T *)weir_copy, (T const *)weir_item) : WEIR_OK;            \
    }                                                                                              \
    static inline void weir_weigh_##name(const void *weir_item, weir_weight *weir_sum) {           \
        void (*weir_typed)(T const *, weir_weight *) = weigh;                                      \
        if (weir_typed) weir_typed((T const *)weir_item, weir_sum);                                \
    }                                                                                              \
    static const weir_type name = WEIR_MEMBERS_(                                                   \
        T, WEIR_UNLESS_NULL_(drop, void (*)(T *), weir_drop_##name),                               \
        WEIR_UNLESS_NULL_(clone, weir_status(*)(T *, T const *), weir_clone_##name),               \
        WEIR_UNLESS_NULL_(weigh, void (*)(T const *, weir_weight *), weir_weigh_##name));          \
    WEIR_DECLARE_TYPE(name, T)

#include <weir/macros.h>

#endif
