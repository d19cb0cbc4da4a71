/* Blocks that child graphs have freed, which each worker keeps for the next.
 *
 * Sub-streams come and go by the dozen. Blocks of their size are past what the C library keeps for
 * each thread, and it would give their pages back to the kernel each time. */
#ifndef WEIR_SCHEDULE_SPARES_H
#define WEIR_SCHEDULE_SPARES_H

#include <weir/base.h>

enum { SPARE_STEP = 1 << 10, SPARE_SIZES = 10 };

/* Only its worker's thread uses it. */
struct spares {
    struct spare *lists[SPARE_SIZES]; /* by size, in whole steps */
    size_t bytes;
};

/* The C library's allocator, with the spares of this thread's worker in front. */
extern const weir_allocator weir__recycler;

void weir__spares_free(struct spares *spares);

#endif
