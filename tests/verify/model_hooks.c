/* What code compiled with -fsanitize=thread calls, in place of that sanitizer's runtime. */
#include "model.h"

#include <string.h>

#define CALLER __builtin_return_address(0)
#define HOOKS(kind, size)                                                                          \
    void __tsan_##kind##read##size(void *object) { model_touch(object, size, false, CALLER); }     \
    void __tsan_##kind##write##size(void *object) { model_touch(object, size, true, CALLER); }

HOOKS(, 1)
HOOKS(, 2)
HOOKS(, 4)
HOOKS(, 8)
HOOKS(, 16)
HOOKS(unaligned_, 4)
HOOKS(unaligned_, 8)
HOOKS(unaligned_, 16)
void __tsan_read_range(void *object, size_t size) { model_touch(object, size, false, CALLER); }
void __tsan_write_range(void *object, size_t size) { model_touch(object, size, true, CALLER); }
void __tsan_init(void) {}
void __tsan_func_entry(void *caller) {}
void __tsan_func_exit(void) {}

/* A scenario's own records use <stdatomic.h>, and are outside the model. */
int __tsan_atomic32_load(const int *object, int order) { return *object; }
void __tsan_atomic32_store(int *object, int value, int order) { *object = value; }
int __tsan_atomic32_fetch_add(int *object, int more, int order) { return (*object += more) - more; }

void *model_memcpy(void *to, const void *from, size_t size) {
    model_touch(from, size, false, CALLER);
    model_touch(to, size, true, CALLER);
    return memcpy(to, from, size);
}

void *model_memset(void *to, int byte, size_t size) {
    model_touch(to, size, true, CALLER);
    return memset(to, byte, size);
}
