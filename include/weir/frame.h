/* Framing: from a stream of weir_bytes cut anywhere to one weir_bytes a frame. In libweir-io.
 *
 * A frame that lies within one item is a slice of it; only one that spans items is copied. Neither
 * the frames nor the errors depend on where the items were cut. An unfinished frame at the end of
 * a stream that was stopped, or that failed, is discarded: it never passes for a whole one.
 *
 * Each call adds one actor, before the start, and returns NULL after a construction error, or on
 * making one. `options` may be NULL. */
#ifndef WEIR_FRAME_H
#define WEIR_FRAME_H

#include <weir/bytes.h>
#include <weir/callback.h>

WEIR_BEGIN

/* The default for the largest frame. */
#define WEIR_FRAME_LIMIT ((size_t)16 << 20)

/* The longest delimiter. */
#define WEIR_MAX_DELIMITER 256

/* What a framer is shown, and where it answers. */
typedef struct weir_frame_search {
    const unsigned char *data; /* from the start of a frame, perhaps with later ones behind it */
    size_t size;               /* at least 1 */
    size_t seen;               /* how many of those an earlier call for this frame had, or 0 */
    bool last;                 /* no more bytes will come */
    /* The answer, each 0 at first: the sizes of the frame's prefix, of the frame itself, and of its
     * delimiter. Together they may be more than `size`, as when a prefix announces a length. */
    size_t head, body, tail;
} weir_frame_search;

/* Finds the frame at the start of some bytes. Returns WEIR_OK with its answer, WEIR_EAGAIN if it
 * needs more bytes to tell, or a failure, which fails the stream. It must not wait. It may be asked
 * about a frame again, even one that it has answered for, so it should keep no state. It is shown
 * at most WEIR_MAX_DELIMITER bytes more than the limit: if it cannot tell from those, that is
 * WEIR_ELIMIT whatever the options say. A frame with more bytes than that in all is overlong. */
typedef weir_status weir_framer_fn(void *context, weir_frame_search *search);

/* Zero is the default for each member. */
typedef struct weir_frame_options {
    const char *name; /* of the actor. NULL: "lines", "delimited", "prefixed" or "framer" */
    /* The most bytes in a frame, not counting its delimiter or prefix, up to WEIR_MAX_RING. A
     * longer one is WEIR_ELIMIT, with its position, found without buffering the rest of it.
     * 0: WEIR_FRAME_LIMIT. */
    size_t limit;
    size_t capacity;    /* of the link from `stream`. 0: 4, or fewer if they are heavy */
    bool keep;          /* each frame includes its delimiter or prefix, ready to be written again */
    bool little_endian; /* of a prefix */
    /* With either of these, the stream goes on after a frame that is over the limit. */
    weir_counter *skip; /* counts such frames */
    /* Is set to a second stream, of weir_bytes: those frames as they came, with their delimiters or
     * prefixes, cut anywhere. */
    weir_out **divert;
    WEIR_RESERVED;
} weir_frame_options;

/* Lines of text that end in LF or CRLF. The last line of a complete stream needs neither, and a
 * UTF-8 byte order mark is no part of the first. Text in UTF-16 or UTF-32, or whose lines end in CR
 * alone, is WEIR_EINVAL. */
WEIR_API weir_out *weir_frame_lines(weir_out *stream, const weir_frame_options *options);

/* Frames of any bytes that end in the `size` bytes of `delimiter`, which are copied. The last frame
 * of a complete stream needs none. */
WEIR_API weir_out *weir_frame_delimited(weir_out *stream, const void *delimiter, size_t size,
                                        const weir_frame_options *options);

/* Frames that follow their length, an unsigned big-endian number of `width` bytes, from 1 to 8. A
 * complete stream that ends inside a frame is WEIR_EINVAL. */
WEIR_API weir_out *weir_frame_prefixed(weir_out *stream, size_t width,
                                       const weir_frame_options *options);

/* The frames that `call` finds. A complete stream that ends inside a frame is WEIR_EINVAL. */
WEIR_API weir_out *weir_frame_with(weir_out *stream, weir_framer_fn *call, void *context,
                                   const weir_frame_options *options);

WEIR_END
#endif
