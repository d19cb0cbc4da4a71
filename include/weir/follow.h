/* Following a file as it grows and is rotated, from where an earlier run got to. In libweir-io. */
#ifndef WEIR_FOLLOW_H
#define WEIR_FOLLOW_H

#include <weir/frame.h>

WEIR_BEGIN

/* A place in one file, which is known again under another name. */
typedef struct weir_file_place {
    uint64_t inode;
    uint64_t birth;  /* in nanoseconds from 1970, or 0 if the file system does not say */
    uint64_t offset; /* of the first byte that has not been handed on */
    uint64_t check;  /* a hash of the file's first KiB, or of as much as is before `offset` */
} weir_file_place;

/* How far a follower has got. Store it as it is: it stays good for later runs and versions. */
typedef struct weir_position {
    weir_file_place current;
    weir_file_place previous; /* in the file before that, to which a writer may still add */
} weir_position;

/* A frame, and the position from which a later run goes on with the next. */
typedef struct weir_followed {
    weir_bytes bytes;
    weir_position position;
} weir_followed;

/* The type of a weir_followed. Dropping one releases its bytes, and a clone shares them. */
WEIR_API extern const weir_type weir_followed_type;

/* Zero is the default for each member. The callbacks get `context`, on the actor's thread. */
typedef struct weir_follow_options {
    const char *name; /* of the actor. NULL: "follow" */
    /* Where to begin. NULL or all zero: at the start of the file that has the name now. One that is
     * all zero is set to that position, to be stored before there is a frame to store it with. */
    weir_position *from;
    weir_framer_fn *framer; /* NULL: frames are lines that end in LF or CRLF */
    size_t limit;           /* these three are as in weir_frame_options */
    bool keep;
    weir_counter *skip;
    /* Is told, in a sentence, where frames may have been lost: a file was truncated, went or was
     * compressed before its turn, or ends inside a frame. A failure fails the stream. NULL: go on.
     */
    weir_status (*gap)(void *context, const char *message);
    void *context;
    WEIR_RESERVED;
} weir_follow_options;

/* Adds a blocking actor that gives the frames of the regular file at `path`, which is copied, as
 * weir_followed, and then waits for more. It reads only while the stream has room, and makes no
 * wake-ups while the file is quiet. The stream is never complete.
 *
 * After a rotation it finishes the old file, and goes on with those that have had the name since.
 * After a truncation it starts the file again. A file that is missing is waited for, but at first
 * its directory must exist. Before the start. NULL after a construction error, or on making one.
 * `options` may be NULL. */
WEIR_API weir_out *weir_follow_file(weir_graph *graph, const char *path,
                                    const weir_follow_options *options);

WEIR_END

WEIR_DECLARE_TYPE(weir_followed_type, weir_followed);

#endif
