#include "schedule/worker.h"

enum { MOST_BYTES = 1 << 20 };

struct spare {
    struct spare *next;
    size_t size;
};

/* NULL if this thread keeps no blocks of that size. */
static struct spares *spares_for(size_t size) {
    struct worker *worker = this_thread()->worker;
    bool kept = size >= SPARE_STEP && size / SPARE_STEP < SPARE_SIZES;
    return kept && worker && !worker->solo ? &worker->spares : NULL;
}

static void *allocate(void *context, size_t size, size_t align) {
    struct spares *spares = align <= _Alignof(max_align_t) ? spares_for(size) : NULL;
    struct spare *spare = spares ? spares->lists[size / SPARE_STEP] : NULL;
    if (!spare || spare->size < size) return weir_allocate(NULL, size, align);
    spares->lists[size / SPARE_STEP] = spare->next;
    spares->bytes -= spare->size;
    return spare;
}

static void keep(void *context, void *block, size_t size) {
    struct spares *spares = spares_for(size);
    if (!spares || spares->bytes + size > MOST_BYTES) {
        weir_deallocate(NULL, block, size);
        return;
    }
    struct spare *spare = block, **list = &spares->lists[size / SPARE_STEP];
    *spare = (struct spare){*list, size};
    *list = spare;
    spares->bytes += size;
}

const weir_allocator weir__recycler = {allocate, keep, NULL};

void weir__spares_free(struct spares *spares) {
    for (size_t i = 0; i < SPARE_SIZES; i++)
        for (struct spare *spare = spares->lists[i], *next; spare; spare = next) {
            next = spare->next;
            weir_deallocate(NULL, spare, spare->size);
        }
}
