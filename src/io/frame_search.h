/* Calling a user's framer. */
#ifndef WEIR_IO_FRAME_SEARCH_H
#define WEIR_IO_FRAME_SEARCH_H

#include <weir/frame.h>

/* The size of the frame that has been found, or SIZE_MAX if it is more. */
static inline size_t frame_size(const weir_frame_search *found) {
    size_t size;
    bool overflows = __builtin_add_overflow(found->head, found->body, &size) ||
                     __builtin_add_overflow(size, found->tail, &size);
    return overflows ? SIZE_MAX : size;
}

static inline bool frame_fits(const weir_frame_search *found, size_t limit) {
    return found->body <= limit && frame_size(found) <= limit + WEIR_MAX_DELIMITER;
}

/* Shows `framer` no more than a frame within the limit can have, so that the answer does not depend
 * on how much has arrived. If it cannot tell from all that, it is WEIR_ELIMIT with no last error,
 * and `*endless` is set. */
static inline weir_status frame_search(weir_framer_fn *framer, void *context, size_t limit,
                                       weir_frame_search *search, bool *endless) {
    size_t most = limit + WEIR_MAX_DELIMITER;
    bool full = search->size >= most;
    if (full) search->size = most;
    search->last &= !full;
    weir_status status = framer(context, search);
    *endless = status == WEIR_EAGAIN && full;
    if (*endless) return WEIR_ELIMIT;
    if (status < 0 || (status == WEIR_OK && frame_size(search))) return status;
    return weir_fail(
        WEIR_EMISUSE,
        "a framer must return WEIR_OK with a frame of at least a byte, WEIR_EAGAIN or a failure");
}

#endif
