#include "check.h"

#include <inttypes.h>
#include <string.h>

static bool is_blank(char c) { return (unsigned char)c <= ' ' || c == 0x7f; }

static weir_status check_text(const char *what, const char *text, size_t size) {
    if (!text || !*text) return weir_fail(WEIR_EINVAL, "no %s was given", what);
    if (strlen(text) >= size)
        return weir_fail(WEIR_ELIMIT, "the %s is longer than %zu bytes", what, size - 1);
    for (const char *c = text; *c; c++)
        if (is_blank(*c))
            return weir_fail(WEIR_EINVAL,
                             "the %s has a space or a control character after \"%.*s\"", what,
                             (int)(c - text), text);
    return WEIR_OK;
}

weir_status weir__check_name(const char *what, const char *name) {
    TRY(check_text(what, name, NAME_SIZE));
    const char *bad = strpbrk(name, ".*>/\\\"");
    if (bad) return weir_fail(WEIR_EINVAL, "the %s \"%s\" has a '%c'", what, name, *bad);
    return WEIR_OK;
}

weir_status weir__check_subject(const char *subject, bool wildcards) {
    TRY(check_text("subject", subject, SUBJECT_SIZE));
    const char *fault = NULL;
    /* The client copies subjects into JSON without escaping them. */
    if (strpbrk(subject, "\\\"")) fault = "a quote or a backslash";
    for (const char *token = subject; !fault; token++) {
        size_t length = strcspn(token, ".");
        if (length == 0) fault = "an empty token";
        if (length == 1 && !wildcards && strchr("*>", *token)) fault = "a wildcard";
        if (length == 1 && *token == '>' && token[1]) fault = "a '>' before its end";
        token += length;
        if (!*token) break;
    }
    return fault ? weir_fail(WEIR_EINVAL, "the subject \"%s\" has %s", subject, fault) : WEIR_OK;
}

weir_status weir__check_window(size_t window) {
    if (window <= WEIR_NATS_MAX_WINDOW) return WEIR_OK;
    return weir_fail(WEIR_ELIMIT, "a window of %zu is over the limit of %zu", window,
                     WEIR_NATS_MAX_WINDOW);
}

weir_status weir__check_duration(const char *what, weir_time duration) {
    if (duration == 0 || (duration >= WEIR_MS && duration <= 86400 * WEIR_SECOND)) return WEIR_OK;
    return weir_fail(WEIR_EINVAL, "%s of %" PRId64 " ns is not between a millisecond and a day",
                     what, duration);
}

weir_status weir__check_sendable(const weir_type *type) {
    if (!type || !type->name || !type->size) return weir_fail(WEIR_EINVAL, "no type was given");
    if (!type->drop || weir_type_equal(type, &weir_bytes_type)) return WEIR_OK;
    return weir_fail(WEIR_EINVAL,
                     "the type %s owns something, so it cannot be sent; map it to weir_bytes",
                     type->name);
}

weir_status weir__payload_to_item(const weir_type *type, weir_bytes *bytes, void *item) {
    weir_status status = WEIR_OK;
    if (type->drop) {
        *(weir_bytes *)item = *bytes;
        *bytes = (weir_bytes){0};
    } else if (bytes->size == type->size) {
        memcpy(item, bytes->data, type->size);
    } else {
        status = weir_fail(WEIR_EINVAL, "%zu bytes arrived, but the type %s has %zu", bytes->size,
                           type->name, type->size);
    }
    weir_bytes_release(bytes);
    return status;
}
