/* The slots of a buffer. Its users count items from the start of the stream, and keep at most
 * `capacity` between the oldest and the newest. */
#ifndef WEIR_REACTIVE_SLOTS_H
#define WEIR_REACTIVE_SLOTS_H

#include <weir/graph.h>
#include <weir/type.h>

typedef struct weir__slots {
    const weir_type *type;
    unsigned char *items;
    size_t capacity;
} weir__slots;

/* Gives `slots` room for `capacity` items, or the type's default, in `graph`. False after a
 * construction error, or on making one, which names the actor `name`. */
bool weir__slots_init(weir__slots *slots, weir_graph *graph, const char *name,
                      const weir_type *type, size_t capacity);

/* The slot of item number `position`. Cuts `*count` to the slots that lie side by side there. */
static inline unsigned char *weir__slots_at(const weir__slots *slots, uint64_t position,
                                            size_t *count) {
    size_t index = (size_t)(position % slots->capacity);
    if (*count > slots->capacity - index) *count = slots->capacity - index;
    return slots->items + index * slots->type->size;
}

/* Drops the items numbered from `first` up to `end`. */
void weir__slots_drop(const weir__slots *slots, uint64_t first, uint64_t end);

#endif
