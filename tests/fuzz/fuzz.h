/* What the fuzzers share. */
#ifndef WEIR_TESTS_FUZZ_H
#define WEIR_TESTS_FUZZ_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Tries one input, and returns 0. libFuzzer calls it. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Has libFuzzer save the input and stop, unless `condition` holds. */
#define REQUIRE(condition)                                                                         \
    ((condition)                                                                                   \
         ? (void)0                                                                                 \
         : (fprintf(stderr, "%s:%d: not so: %s\n", __FILE__, __LINE__, #condition), abort()))

/* Takes the first byte of the input as a setting, or 0 if none is left. */
static inline unsigned fuzz_byte(const uint8_t **data, size_t *size) {
    if (!*size) return 0;
    --*size;
    return *(*data)++;
}

/* The input as a string, to free, in a block that ends with its NUL. */
static inline char *fuzz_string(const uint8_t *data, size_t size) {
    char *text = strndup((const char *)data, size);
    REQUIRE(text);
    return text;
}

#endif
