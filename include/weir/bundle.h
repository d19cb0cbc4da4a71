/* The bundle: an item that holds other items, such as a batch. */
#ifndef WEIR_BUNDLE_H
#define WEIR_BUNDLE_H

#include <weir/type.h>

WEIR_BEGIN

/* The start of such an item. Those it holds follow in the same slot, so nothing is allocated, and
 * its size is that of its stream's type, not of this struct: use it in place, through the pointer
 * that a callback or weir_in_span() gives you. Whoever takes a bundle owns all that it holds. */
typedef struct weir_bundle {
    size_t count;
    size_t offset;  /* from here to the first item */
    weir_type type; /* of the items, without its name */
    size_t name_hash;
} weir_bundle;

/* An item whose callback failed, and why. */
typedef struct weir_failure {
    weir_bundle bundle; /* holds the item, or nothing if a source failed */
    weir_error error;
} weir_failure;

/* The bundle's items, which lie side by side. */
WEIR_API void *weir_bundle_items(weir_bundle *bundle);

/* The same as an array of T, or NULL if it has none or they are of another type. */
#define WEIR_ITEMS(bundle, T) ((T const *)weir_bundle_items_of(bundle, WEIR_TYPE(T)))

/* The call behind that macro, which goes by the type's name and size. */
WEIR_API const void *weir_bundle_items_of(const weir_bundle *bundle, const weir_type *type);

/* Drops the bundle's items, and leaves it empty. */
WEIR_API void weir_bundle_drop(weir_bundle *bundle);

WEIR_END
#endif
