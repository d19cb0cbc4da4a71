/* The loop's side of a descriptor: a watch, which remembers what it is ready for and wakes ports.
 *
 * Actors make the system calls themselves, in their turns, so no data crosses to the loop's thread
 * and nothing is queued there. A descriptor counts as ready until a call finds that it is not. */
#ifndef WEIR_IO_LOOP_H
#define WEIR_IO_LOOP_H

#include "buffer_cache.h"
#include "poll_set.h"

#include <weir/loop.h>

typedef struct watch watch;

/* Takes over `fd`, which can be polled and may be made non-blocking. On failure it closes that,
 * sets the last error and returns NULL. This and the calls below are for any thread. */
watch *weir__watch_new(weir_loop *loop, int fd, bool ready);

/* Returns WEIR_OK, a failure, or WEIR_EAGAIN, after which `port` is woken by `event`. */
weir_status weir__watch_ready(watch *self, weir_poll_event event, weir_port *port);

/* Notes that a call has found the descriptor not ready for `event`. */
void weir__watch_clear(watch *self, weir_poll_event event);

/* No port is woken by `event` once this has returned. */
void weir__watch_detach(watch *self, weir_poll_event event);

/* Has the loop close the descriptor and free the watch, whose ports are detached. */
void weir__watch_free(watch *self);

/* Whether `fd` is ready for `event`, hung up or in error at this moment. */
bool weir__poll_now(int fd, weir_poll_event event);

/* The buffers that the loop's sockets share. */
buffer_cache *weir__loop_buffers(weir_loop *loop);

/* The descriptors of the loop's poll ports. */
poll_set *weir__loop_poll_set(weir_loop *loop);

#endif
