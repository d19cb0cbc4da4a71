/* Statuses, and each thread's last error. */
#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

const char *weir_status_text(weir_status status) {
    switch (status) {
    case WEIR_OK: return "ok";
    case WEIR_YIELD: return "yielded";
    case WEIR_DONE: return "done";
    case WEIR_STOPPED: return "stopped";
    case WEIR_EFAIL: return "failed";
    case WEIR_CANCELLED: return "cancelled";
    case WEIR_ESYSTEM: return "a system call failed";
    case WEIR_ENOMEM: return "out of memory";
    case WEIR_EMISUSE: return "misuse";
    case WEIR_EINVAL: return "invalid argument";
    case WEIR_ELIMIT: return "past a limit";
    case WEIR_ECLOSED: return "closed";
    case WEIR_EDEADLOCK: return "deadlock";
    case WEIR_EEXPIRED: return "ran out of time";
    case WEIR_ETIMEOUT: return "timed out";
    case WEIR_EAGAIN: return "would have to wait";
    }
    return "unknown status";
}

const weir_error *weir_last_error(void) { return &this_thread()->error; }

/* An error is captured only by the actor that raised it, or else only outside any. */
static const void *author(void) {
    const char *name;
    const void *actor = weir__error_author(&name);
    return actor ? actor : this_thread();
}

weir_status weir_fail_with(const weir_error *error) {
    struct local *local = this_thread();
    if (!error) return weir_fail(WEIR_EMISUSE, "weir_fail_with: the error is NULL");
    if (error != &local->error) local->error = *error;
    local->error_author = author();
    return error->status;
}

weir_status weir_fail(weir_status status, const char *format, ...) {
    weir_error error = {.status = status};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error.message, sizeof error.message, format, arguments);
    va_end(arguments);
    return weir_fail_with(&error);
}

weir_status weir_fail_errno(int errnum, const char *format, ...) {
    weir_error error = {.status = WEIR_ESYSTEM, .errnum = errnum};
    char buffer[64];
    va_list arguments;
    va_start(arguments, format);
    /* Room is kept for the cause, and for the actor's name. */
    vsnprintf(error.message, sizeof error.message - 2 * sizeof buffer - 16, format, arguments);
    va_end(arguments);
    size_t length = strlen(error.message);
    snprintf(error.message + length, sizeof error.message - length, ": %s",
             weir__errno_text(errnum, buffer, sizeof buffer));
    return weir_fail_with(&error);
}

void weir__error_blame(weir_error *error, const char *name) {
    char prefix[sizeof error->actor + 16];
    snprintf(error->actor, sizeof error->actor, "%s", name);
    size_t added = (size_t)snprintf(prefix, sizeof prefix, "actor \"%s\": ", error->actor);
    memmove(error->message + added, error->message, sizeof error->message - added);
    memcpy(error->message, prefix, added);
    error->message[sizeof error->message - 1] = '\0';
}

void weir_error_capture(weir_error *error, weir_status status) {
    struct local *local = this_thread();
    bool known = status >= WEIR_EAGAIN && status < 0;
    if (local->error_author == author() && local->error.status == status) {
        *error = local->error;
    } else if (known) {
        *error = (weir_error){0};
        snprintf(error->message, sizeof error->message, "%s", weir_status_text(status));
    } else {
        *error = (weir_error){0};
        snprintf(error->message, sizeof error->message, "failed with status %d", (int)status);
    }
    local->error_author = NULL;
    error->status = status == WEIR_ETIMEOUT          ? WEIR_EEXPIRED
                    : known && status != WEIR_EAGAIN ? status
                                                     : WEIR_EFAIL;
    const char *name;
    if (weir__error_author(&name) && !error->actor[0]) weir__error_blame(error, name);
}
