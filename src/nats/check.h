/* Checks of arguments. Each returns WEIR_OK, or fails with a message that names `what`. */
#ifndef WEIR_NATS_CHECK_H
#define WEIR_NATS_CHECK_H

#include <weir/nats.h>

enum {
    NAME_SIZE = 129,    /* holds the name of a stream, consumer or service */
    SUBJECT_SIZE = 1025 /* holds a subject. The server cuts off one who sends 4 KiB of them */
};

/* Returns from the calling function unless `call` gives WEIR_OK. */
#define TRY(call)                                                                                  \
    do {                                                                                           \
        weir_status tried = (call);                                                                \
        if (tried != WEIR_OK) return tried;                                                        \
    } while (0)

weir_status weir__check_name(const char *what, const char *name);
weir_status weir__check_subject(const char *subject, bool wildcards);
weir_status weir__check_window(size_t window);
weir_status weir__check_duration(const char *what, weir_time duration);

/* That items of `type` mean the same in another process. */
weir_status weir__check_sendable(const weir_type *type);

/* The bytes that stand for an item of such a type, or for a weir_nats_message. They are lent. */
static inline weir_bytes weir__payload(const weir_type *type, void *item) {
    return type->drop ? *(weir_bytes *)item : (weir_bytes){item, type->size, NULL};
}

/* Makes `*item` from `*bytes`, which it takes even if it fails. */
weir_status weir__payload_to_item(const weir_type *type, weir_bytes *bytes, void *item);

#endif
