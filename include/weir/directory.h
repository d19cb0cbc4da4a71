/* The paths in a tree of directories, as a stream. In libweir-io. */
#ifndef WEIR_DIRECTORY_H
#define WEIR_DIRECTORY_H

#include <weir/bytes.h>
#include <weir/callback.h>

WEIR_BEGIN

/* Zero is the default for each member. */
typedef struct weir_directory_options {
    const char *name; /* of the actor. NULL: "directory" */
    /* Gives every entry, and each directory ahead of what it holds. Otherwise regular files. */
    bool all;
    /* Takes each directory's entries in the order of strcmp(), and so holds all their names.
     * Otherwise they come in the file system's order, and about 64 KiB of them are held. */
    bool sorted;
    /* Says whether to go into a directory below the top. It may wait. NULL: always. */
    bool (*enter)(void *context, const char *path);
    void *context;
    /* Counts the directories below the top that may not be read, and goes on without them. */
    weir_counter *skip;
    WEIR_RESERVED;
} weir_directory_options;

/* Adds a blocking actor that walks the tree below `path`, which is copied, depth first and only
 * while the stream has room. Each item is a weir_bytes with a path that starts with `path`. A NUL
 * follows it, outside its size, so that `data` can be given to open().
 *
 * Symbolic links below the top are not followed, and what is removed during the walk may be left
 * out. A directory that cannot be read fails the stream with its errno, and a path of PATH_MAX
 * bytes or more with WEIR_ELIMIT. Before the start. NULL after a construction error, or on making
 * one. `options` may be NULL. */
WEIR_API weir_out *weir_read_directory(weir_graph *graph, const char *path,
                                       const weir_directory_options *options);

WEIR_END
#endif
