/* A descriptor that a blocking actor reads or writes, in calls that its ending can interrupt.
 *
 * O_NONBLOCK is out of the question, since other processes share it. Instead each call waits in
 * poll(), beside the interrupt, and then asks the kernel not to block this once. What cannot be
 * asked that becomes a helper. */
#ifndef WEIR_IO_DESCRIPTOR_H
#define WEIR_IO_DESCRIPTOR_H

#include "helper.h"
#include "stream.h"

typedef enum descriptor_kind { STREAM_KIND, TERMINAL_KIND, FILE_KIND } descriptor_kind;

/* It must be the first member of its actor's state. */
typedef struct descriptor {
    int fd, interrupt;
    bool writing;
    bool by_name; /* `label` is a path, and `fd` is ours once that is open */
    descriptor_kind kind;
    const char *label;
    helper *helper;
} descriptor;

/* Returns a zeroed state of `size` bytes that starts with a descriptor for `path` if `by_name`, or
 * else for `fd`. NULL after a construction error, or on making one. */
void *weir__descriptor_new(weir_graph *graph, size_t size, bool writing, bool by_name,
                           const char *path, int fd);

/* Adds the blocking actor whose state that is. Its `finish` must close the descriptor. */
weir_actor *weir__descriptor_actor(weir_graph *graph, descriptor *self, const char *name,
                                   weir_turn_fn *turn, weir_finish_fn *finish);

/* Takes on `fd`, the result of a call that opens the path. */
weir_status weir__descriptor_adopt(descriptor *self, int fd);

/* Waits until a call has something to do. This and the next two may return WEIR_CANCELLED. */
weir_status weir__descriptor_wait(descriptor *self);

/* Reads at least one byte, or returns WEIR_DONE. */
weir_status weir__descriptor_read(descriptor *self, void *data, size_t size, size_t *count);

/* Writes at least one byte of `items`, which hold some. */
weir_status weir__descriptor_write(descriptor *self, const gather *items, size_t *count);

/* Lets go of everything. Returns `outcome`, or a failure to close a file that was written. */
weir_status weir__descriptor_close(descriptor *self, weir_status outcome);

#endif
