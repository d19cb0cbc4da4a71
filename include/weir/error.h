/* Statuses and errors.
 *
 * A call that can fail returns a negative status, or NULL, and describes the cause in the calling
 * thread's last error. Your callbacks do the same with `return weir_fail(...)`. Calls that build a
 * graph are the exception: they record their error in the graph, and starting it reports that. */
#ifndef WEIR_ERROR_H
#define WEIR_ERROR_H

#include <weir/base.h>

WEIR_BEGIN

/* What a call, a turn, a stream or a graph came to. Anything negative is not a success. */
typedef enum weir_status {
    WEIR_OK = 0,
    WEIR_YIELD = 1,   /* from a turn: as WEIR_OK, but let others run first */
    WEIR_DONE = 2,    /* from a turn: the actor ends. Of a stream: it is complete */
    WEIR_STOPPED = 3, /* ended cleanly but early, because a graph was stopped */

    WEIR_EFAIL = -1,     /* a failure with no better status */
    WEIR_CANCELLED = -2, /* cut short */
    WEIR_ESYSTEM = -3,   /* a system call failed; the error has its errno */
    WEIR_ENOMEM = -4,    /* out of memory */
    WEIR_EMISUSE = -5,   /* the program broke a rule of the API */
    WEIR_EINVAL = -6,    /* a bad argument or bad data */
    WEIR_ELIMIT = -7,    /* past a stated limit */
    WEIR_ECLOSED = -8,   /* the other side has gone */
    WEIR_EDEADLOCK = -9, /* every actor waits for another */
    WEIR_EEXPIRED = -10, /* work failed because it ran out of time */

    /* These two only ever say that this call did nothing and can be made again. They leave the
     * last error alone. Passed on as failures, they become WEIR_EEXPIRED and WEIR_EFAIL. */
    WEIR_ETIMEOUT = -11, /* the deadline passed */
    WEIR_EAGAIN = -12    /* it would have had to wait */
} weir_status;

/* A failure. It owns nothing, so copy it by assignment. Text that does not fit is cut. */
typedef struct weir_error {
    weir_status status;
    int errnum;        /* the errno behind it, or 0 */
    const void *cause; /* for the code that raised it; weir only carries it along */
    char actor[64];    /* the actor that failed first, or "" */
    char message[432]; /* the whole story: `actor "read": open in.log: Permission denied` */
} weir_error;

/* A few words for `status`, in static storage. */
WEIR_API const char *weir_status_text(weir_status status);

/* The calling thread's last error. Never NULL; the next failure on this thread overwrites it. */
WEIR_API const weir_error *weir_last_error(void);

/* Sets the last error and returns `status`, which should be negative. The arguments may point
 * into the last error. When a turn returns that status, its actor fails with this message. */
WEIR_API weir_status weir_fail(weir_status status, const char *format, ...) WEIR_PRINTF(2);

/* As weir_fail() with WEIR_ESYSTEM, keeping `errnum` and appending its text. */
WEIR_API weir_status weir_fail_errno(int errnum, const char *format, ...) WEIR_PRINTF(2);

/* Makes a copy of `error` the last error and returns its status: passes it on unchanged. */
WEIR_API weir_status weir_fail_with(const weir_error *error);

/* Fills `error` for the failure `status` that a callback has just returned on this thread: with
 * the last error if that has the same status and has not been captured yet, or else with the
 * status's own text. In a turn, an error that names no actor is given this one's name. */
WEIR_API void weir_error_capture(weir_error *error, weir_status status);

WEIR_END
#endif
