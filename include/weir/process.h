/* A child process as a stage of a pipeline. In libweir-io. */
#ifndef WEIR_PROCESS_H
#define WEIR_PROCESS_H

#include <weir/bytes.h>
#include <weir/link.h>

WEIR_BEGIN

/* Zero is the default for each member. What they point to is copied. */
typedef struct weir_process_options {
    const char *name;               /* of the actor. NULL: the program's */
    const char *const *environment; /* "NAME=value" strings and then NULL. NULL: this process's */
    const char *directory;          /* to run in. NULL: this process's */
    weir_time grace;                /* from SIGTERM to SIGKILL. 0: one second */
    WEIR_RESERVED;
} weir_process_options;

/* Runs the program `arguments[0]`, from PATH unless it has a slash, with no shell. The arguments
 * end with NULL, and are copied. It writes `input`, a stream of weir_bytes, to the child's standard
 * input, and returns its standard output as another. With a NULL `input` the child reads /dev/null,
 * and is a source that starts when its bytes are wanted. Standard error is this process's.
 *
 * A clean end of `input` closes the child's input, and a child that closes that itself cancels
 * `input`. Behind all the output, an exit with 0 ends the stream as `input` ended, and any other is
 * WEIR_EFAIL with the status or the signal.
 *
 * If `input` fails, the output is not wanted, the graph is cancelled, or a source is stopped, the
 * child's process group, which is its own, gets SIGTERM and then SIGKILL. Its input stays open
 * until then, so that it never takes half a stream for a whole one. The child is always reaped.
 *
 * It adds blocking actors, before the start. NULL after a construction error, or on making one.
 * `options` may be NULL. */
WEIR_API weir_out *weir_process(weir_graph *graph, weir_out *input, const char *const *arguments,
                                const weir_process_options *options);

WEIR_END
#endif
