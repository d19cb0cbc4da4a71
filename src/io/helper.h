/* A helper makes a read or write that may never return, on a thread that can be left behind.
 *
 * Nothing interrupts a read from a file server that has died, and only a signal handler interrupts
 * one from a pipe. So the thread shares no memory with the graph, and cleans up after itself if it
 * ever comes back. A call that is given up has its buffer made inaccessible: the kernel then fails
 * it with EFAULT, and leaves the input for the next reader. */
#ifndef WEIR_IO_HELPER_H
#define WEIR_IO_HELPER_H

#include <stdbool.h>
#include <sys/types.h>
#include <sys/uio.h>

typedef struct helper helper;

/* Starts a thread that reads or writes a duplicate of `fd`, or for a file `fd` itself: closing a
 * duplicate would release the process's record locks. NULL sets errno. */
helper *weir__helper_new(int fd, bool is_file, bool writing);

/* As writev(), or readv() for one part. A read that would wait for input is EAGAIN. It fails with
 * ECANCELED shortly after `interrupt` becomes readable, and is then good only for freeing. */
ssize_t weir__helper_run(helper *self, const struct iovec *parts, size_t count, int interrupt);

/* Ends the thread, or leaves it behind if it is still in its call. Accepts NULL. */
void weir__helper_free(helper *self);

#endif
