/* The semaphore, which threads and actors of any graph share. Waiters are served in order. */
#ifndef WEIR_SEMAPHORE_H
#define WEIR_SEMAPHORE_H

#include <weir/actor.h>

WEIR_BEGIN

/* A counted handle. Any thread may use it. A release may still be under way when its permit has
 * been acquired, so a thread that releases needs a handle that lasts until that call returns. */
typedef struct weir_semaphore weir_semaphore;

/* The most permits that a semaphore holds. */
#define WEIR_MAX_PERMITS (SIZE_MAX >> 3)

/* Zero is the default for each member. */
typedef struct weir_semaphore_options {
    const char *name; /* copied. NULL: "semaphore" */
    /* The most permits that it can ever hold, so that asking for more, or releasing past it, is an
     * error at once. 0: WEIR_MAX_PERMITS. */
    size_t limit;
    const weir_allocator *allocator;
    WEIR_RESERVED;
} weir_semaphore_options;

/* Makes a semaphore, or returns NULL and sets the last error. `options` may be NULL. */
WEIR_API weir_semaphore *weir_semaphore_new(size_t permits, const weir_semaphore_options *options);

/* Counts one more handle, and returns `semaphore`. */
WEIR_API weir_semaphore *weir_semaphore_retain(weir_semaphore *semaphore);

/* Gives up a handle; the last one frees the semaphore. Accepts NULL. */
WEIR_API void weir_semaphore_free(weir_semaphore *semaphore);

/* Takes `count` permits, waiting until `deadline` behind those who asked earlier.
 *
 * From any thread except in a turn on the pool, where it returns WEIR_EMISUSE: an actor waits
 * with a permit port. Unless it returns WEIR_OK it has taken nothing: WEIR_ETIMEOUT, WEIR_ECLOSED,
 * WEIR_ELIMIT, or WEIR_CANCELLED in a blocking actor that is interrupted. A deadline of 0 makes it
 * a try. */
WEIR_API weir_status weir_semaphore_acquire(weir_semaphore *semaphore, size_t count,
                                            weir_time deadline);

/* The same from anywhere, with WEIR_EAGAIN if too few are free or somebody waits already. It does
 * not lock, allocate or wait. */
WEIR_API weir_status weir_semaphore_try_acquire(weir_semaphore *semaphore, size_t count);

/* Adds `count` permits, or none and returns WEIR_ELIMIT. From any thread or turn, after a close
 * too, but not from a signal handler. Outside weir's own threads it does not lock, allocate or
 * wait. */
WEIR_API weir_status weir_semaphore_release(weir_semaphore *semaphore, size_t count);

/* Fails every wait, now and later, with WEIR_ECLOSED, and so each actor that waits. */
WEIR_API void weir_semaphore_close(weir_semaphore *semaphore);

/* How many permits are free at this moment. */
WEIR_API size_t weir_semaphore_available(const weir_semaphore *semaphore);

/* Adds a port that is ready when it holds `count` permits, and keeps a handle of its own. Before
 * the start. NULL after a construction error, or on making one.
 *
 * The actor claims permits only when its other ports are ready, and from several semaphores in
 * the order in which those were made, so actors cannot deadlock over them. A claim that the turn
 * does not take goes back. */
WEIR_API weir_port *weir_permit_new(weir_actor *actor, weir_semaphore *semaphore, size_t count);

/* Keeps the permits that the port holds for this turn; somebody must release them later. In the
 * actor's turn. If it holds none, the actor fails. */
WEIR_API void weir_permit_take(weir_port *permit);

/* Changes how many permits the port claims for later turns. In the actor's turn. More than the
 * semaphore's limit fails the actor. */
WEIR_API void weir_permit_set_count(weir_port *permit, size_t count);

WEIR_END
#endif
