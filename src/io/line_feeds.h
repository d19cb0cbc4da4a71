/* Finding the line feeds in a text 64 bytes at a time. A search for each short line would have to
 * wait for the one before. */
#ifndef WEIR_IO_LINE_FEEDS_H
#define WEIR_IO_LINE_FEEDS_H

#include <stdint.h>
#include <string.h>

enum { FEED_STRIDE = 64 };

typedef char sixteen_bytes __attribute__((vector_size(16)));

/* One bit for each byte of `flags`, which are 0 or all ones. */
static inline uint64_t bits_of(sixteen_bytes flags) {
#ifdef __SSE2__
    return (unsigned)__builtin_ia32_pmovmskb128(flags);
#else
    const sixteen_bytes places = {1, 2, 4, 8, 16, 32, 64, (char)128,
                                  1, 2, 4, 8, 16, 32, 64, (char)128};
    const uint64_t sum_of_bytes = UINT64_C(0x0101010101010101);
    uint64_t halves[2];
    flags &= places;
    memcpy(halves, &flags, sizeof halves);
    return halves[0] * sum_of_bytes >> 56 | halves[1] * sum_of_bytes >> 56 << 8;
#endif
}

/* Bit i says whether byte i of the FEED_STRIDE at `text` is a line feed. */
static inline uint64_t line_feeds(const unsigned char *text) {
    uint64_t found = 0;
#pragma GCC unroll 4
    for (int at = 0; at < FEED_STRIDE; at += 16) {
        sixteen_bytes bytes;
        memcpy(&bytes, text + at, sizeof bytes);
        found |= bits_of((sixteen_bytes)(bytes == '\n')) << at;
    }
    return found;
}

#endif
