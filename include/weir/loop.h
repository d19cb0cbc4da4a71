/* The loop: one thread that waits for any number of descriptors. In libweir-io. */
#ifndef WEIR_LOOP_H
#define WEIR_LOOP_H

#include <weir/actor.h>

WEIR_BEGIN

/* A loop. Graphs on any runtime may share it. */
typedef struct weir_loop weir_loop;

/* As a number of threads: one for each CPU that a pool would use. */
#define WEIR_EACH_CPU SIZE_MAX

/* Zero is the default for each member. */
typedef struct weir_loop_options {
    const weir_allocator *allocator; /* for the loop, its runtime and its sockets' buffers */
    /* With more than one, a listener deals its connections out to them, each to run on its own
     * thread, as light turns on many cores want. All else uses the first. 0: one. */
    size_t threads;
    WEIR_RESERVED;
} weir_loop_options;

/* Makes a loop and starts its thread, or returns NULL and sets the last error. A NULL loop is a
 * construction error for the graph that it is given to. `options` may be NULL. */
WEIR_API weir_loop *weir_loop_new(const weir_loop_options *options);

/* Joins the threads and frees the loop, after any look-up of a name that the system is still busy
 * with. Accepts NULL. Returns WEIR_EMISUSE, and the loop goes on, while a graph that uses it has
 * not been freed, or when called on a thread of the loop's own. */
WEIR_API weir_status weir_loop_free(weir_loop *loop);

/* The runtime whose turns run on the loop's own thread, or NULL for NULL. A graph of light turns
 * is fastest there, since no event has to cross to a worker; a long turn delays every descriptor.
 * Do not step or free it. From any thread. */
WEIR_API weir_runtime *weir_loop_runtime(const weir_loop *loop);

/* What a descriptor can be ready for. */
typedef enum weir_poll_event { WEIR_READABLE, WEIR_WRITABLE } weir_poll_event;

/* Adds a port that is ready while poll() finds `fd` ready for `event`, hung up or in error, as a
 * regular file always is. The descriptor keeps its flags and stays the caller's, to close after
 * the actor has ended. Before the start. NULL after a construction error, or on making one. */
WEIR_API weir_port *weir_poll_new(weir_actor *actor, weir_loop *loop, int fd,
                                  weir_poll_event event);

WEIR_END
#endif
