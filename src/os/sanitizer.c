/* AddressSanitizer's interface, which is there whenever the program has been linked with it, even
 * if the library was compiled without. */
#include "os/os.h"

typedef void marker(const volatile void *bytes, size_t size);

#ifdef __APPLE__
#include <dlfcn.h>

/* Its linker wants even a weak symbol to be defined somewhere. */
static marker *poison, *unpoison;

__attribute__((constructor)) static void find_sanitizer(void) {
    poison = (marker *)dlsym(RTLD_DEFAULT, "__asan_poison_memory_region");
    unpoison = (marker *)dlsym(RTLD_DEFAULT, "__asan_unpoison_memory_region");
}
#else
/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the names are its own */
__attribute__((weak)) marker __asan_poison_memory_region, __asan_unpoison_memory_region;
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static marker *const poison = __asan_poison_memory_region;
static marker *const unpoison = __asan_unpoison_memory_region;
#endif

/* It keeps one mark for so many bytes, which two threads must not change at once. */
enum { GRANULE = 8 };

bool weir_sanitized(void) { return poison; }

void weir__poison(const void *bytes, size_t size) {
    size_t lead = -(uintptr_t)bytes % GRANULE;
    if (weir_sanitized() && size > lead)
        poison((const char *)bytes + lead, (size - lead) / GRANULE * GRANULE);
}

void weir__unpoison(const void *bytes, size_t size) {
    if (weir_sanitized()) unpoison(bytes, size);
}
