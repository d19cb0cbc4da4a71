/* AddressSanitizer's interface, which is there whenever the program has been linked with it, even
 * if the library was compiled without. */
#include "os/os.h"

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the names are its own */
__attribute__((weak)) void __asan_poison_memory_region(const volatile void *bytes, size_t size);
__attribute__((weak)) void __asan_unpoison_memory_region(const volatile void *bytes, size_t size);
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

/* It keeps one mark for so many bytes, which two threads must not change at once. */
enum { GRANULE = 8 };

bool weir_sanitized(void) { return __asan_poison_memory_region; }

void weir__poison(const void *bytes, size_t size) {
    size_t lead = -(uintptr_t)bytes % GRANULE;
    if (weir_sanitized() && size > lead)
        __asan_poison_memory_region((const char *)bytes + lead, (size - lead) / GRANULE * GRANULE);
}

void weir__unpoison(const void *bytes, size_t size) {
    if (weir_sanitized()) __asan_unpoison_memory_region(bytes, size);
}
