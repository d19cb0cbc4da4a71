/* For those who extend weir with threads, or with a library that starts its own. */
#ifndef WEIR_THREAD_H
#define WEIR_THREAD_H

#include <pthread.h>
#include <sys/select.h> /* for sigset_t, which <signal.h> hides from strict C */
#include <weir/base.h>

WEIR_BEGIN

/* Starts a thread as weir starts all of its own: named with the first 15 bytes of `name`, and with
 * the caller's signal mask, so that a callback on it, and a program that this starts, behave as
 * they would in the caller. From any thread. Returns 0 or an errno. The caller joins or detaches
 * the thread. */
WEIR_API int weir_thread_start(pthread_t *thread, const char *name, void *(*body)(void *),
                               void *argument);

/* Blocks signals in the calling thread, and returns the mask that it had. Use it around calls that
 * may raise SIGPIPE or SIGXFSZ, or that start threads which run no callback. Faults stay
 * deliverable, and so do a terminal's SIGTTIN and SIGTTOU. From any thread; it cannot fail. */
WEIR_API sigset_t weir_signals_block(void);

/* Discards a SIGPIPE or SIGXFSZ that has come since weir_signals_block() returned `former`, unless
 * that mask blocks it too, and then brings the mask back. On the same thread. It keeps errno. */
WEIR_API void weir_signals_restore(const sigset_t *former);

WEIR_END
#endif
