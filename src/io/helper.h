/* A helper: a read or write that may never return, made on a thread that can be left behind.
 *
 * Nothing interrupts a read from a file server that has died, and only a signal handler interrupts
 * one from a terminal. So the thread shares nothing with the graph: it has its own descriptor and
 * buffer, from the C library, and cleans up after itself if it ever comes back. */
#ifndef WEIR_IO_HELPER_H
#define WEIR_IO_HELPER_H

#include <stdbool.h>
#include <sys/types.h>

typedef struct helper helper;

/* Starts a thread, with the caller's signal mask, that reads or writes `fd`. NULL sets errno. */
helper *weir__helper_new(int fd, bool writing);

/* As read() or write(), but fails with ECANCELED shortly after `interrupt` becomes readable, and
 * then the helper is good only for freeing. */
ssize_t weir__helper_run(helper *self, void *data, size_t size, int interrupt);

/* Ends the thread, or leaves it behind if it is still in its call. Accepts NULL. */
void weir__helper_free(helper *self);

#endif
