/* Files, pipes, terminals and the standard streams, as streams of weir_bytes. In libweir-io.
 *
 * Each call adds one blocking actor, before the start; a failure to do so is a construction error.
 * A failed system call fails the actor with its errno. No descriptor's flags change, and a reader
 * that has gone is EPIPE, never SIGPIPE. */
#ifndef WEIR_FILE_H
#define WEIR_FILE_H

#include <weir/link.h>
#include <weir/pool.h>

WEIR_BEGIN

/* Zero is the default for each member. */
typedef struct weir_read_options {
    const char *name; /* of the actor. NULL: "read" */
    /* Makes each item but the last exactly this many bytes, up to WEIR_MAX_RING. 0: an item is
     * whatever has arrived, up to 128 KiB or a buffer of `pool`, and never waits for more. */
    size_t block;
    /* Where buffers come from; reading waits while all are out. NULL: the reader recycles its own,
     * and has as many as the links and actors downstream hold at once. */
    weir_pool *pool;
    WEIR_RESERVED;
} weir_read_options;

/* Reads `fd` to its end, only while the stream has room. No item is empty. The descriptor stays
 * the caller's, to close after the graph has ended. A stop hands on all that has been read. A read
 * that never returns holds up no ending, and leaves later input alone. `options` may be NULL. */
WEIR_API weir_out *weir_read_fd(weir_graph *graph, int fd, const weir_read_options *options);

/* The same for the file at `path`, which is copied, and opened when its bytes are wanted: at the
 * start, or behind weir_concat(), when its turn comes. */
WEIR_API weir_out *weir_read_file(weir_graph *graph, const char *path,
                                  const weir_read_options *options);

/* Zero is the default for each member. */
typedef struct weir_write_options {
    const char *name; /* of the actor. NULL: "write" */
    /* Of the link, which is then the only queue that there is. 0: weir_type_capacity(), and an
     * actor "pack" copies items of up to 4 KiB together, which holds up to 17 items more. */
    size_t capacity;
    /* For weir_write_file(): adds to the file in place, as a log wants, making it if need be. */
    bool append;
    /* For weir_write_file(): a stream that was stopped counts as a success, as a recording does. */
    bool keep_stopped;
    WEIR_RESERVED;
} weir_write_options;

/* Writes `stream` to `fd`, and succeeds only once all of it is written. An item of up to PIPE_BUF
 * bytes reaches a pipe whole. Appending to a file that the graph reads is WEIR_EINVAL. The
 * descriptor stays the caller's, to close after the graph has ended. `options` may be NULL. */
WEIR_API void weir_write_fd(weir_out *stream, int fd, const weir_write_options *options);

/* Writes `stream` to a new file, which is synced and takes the name `path`, copied, only if the
 * stream is complete. Otherwise the file is removed and what had that name is untouched. A file
 * that is replaced passes its permissions and ACL on, and symbolic links are followed. A device or
 * a FIFO is written in place, and /dev/stdout or /dev/fd/N through that descriptor, as by
 * weir_write_fd(). `options` may be NULL. */
WEIR_API void weir_write_file(weir_out *stream, const char *path,
                              const weir_write_options *options);

WEIR_END
#endif
