/* What every other header needs: the version, linkage, and the allocator. */
#ifndef WEIR_BASE_H
#define WEIR_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The version of these headers. */
#define WEIR_VERSION "0.1.0"

/* Marks a function or object that the libraries export. */
#define WEIR_API __attribute__((visibility("default")))

/* Has the compiler check argument number `string` and those after it as for printf. */
#define WEIR_PRINTF(string) __attribute__((format(printf, string, (string) + 1)))

/* Ends every options struct, so that it can grow without breaking the ABI. Leave it zero: a call
 * refuses anything else as WEIR_EINVAL. */
#define WEIR_RESERVED void *reserved[4]

#ifdef __cplusplus
/* Opens a run of declarations with C linkage. */
#define WEIR_BEGIN extern "C" {
/* Closes it. */
#define WEIR_END }
#else
#define WEIR_BEGIN
#define WEIR_END
#endif

WEIR_BEGIN

/* The WEIR_VERSION of the library that the program runs with, in static storage. */
WEIR_API const char *weir_version(void);

/* Where memory comes from. weir copies the struct, and calls it from any thread. */
typedef struct weir_allocator {
    /* Returns `size` bytes at a multiple of `align`, a power of two, or NULL. */
    void *(*allocate)(void *context, size_t size, size_t align);
    /* Takes back a block, with the size that it was asked for. */
    void (*free)(void *context, void *block, size_t size);
    void *context;
} weir_allocator;

/* Returns `size` uninitialised bytes at a multiple of `align`, or NULL. A NULL or all-zero
 * `allocator` means the C library's. */
WEIR_API void *weir_allocate(const weir_allocator *allocator, size_t size, size_t align);

/* Gives back a block from weir_allocate(), or does nothing for NULL. The block may hold
 * `allocator` itself. */
WEIR_API void weir_deallocate(const weir_allocator *allocator, void *block, size_t size);

/* Whether the program runs under AddressSanitizer. weir then shows it which bytes of a link or pool
 * are in use, and gives each call of an operator's callback an item and a result of its own. */
WEIR_API bool weir_sanitized(void);

WEIR_END
#endif
