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

/* Something for the loop's own thread to do. */
typedef struct loop_call {
    void (*run)(void *context, uv_loop_t *uv);
    void *context;
    struct loop_call *next;
} loop_call;

/* The two sizes of the buffers that a loop's sockets share. */
typedef enum buffer_size { SMALL_BUFFER, LARGE_BUFFER, BUFFER_SIZES } buffer_size;
enum { SMALL_BUFFER_SIZE = 4 << 10, LARGE_BUFFER_SIZE = 64 << 10 };

static inline size_t bytes_in(buffer_size size) {
    return size == SMALL_BUFFER ? SMALL_BUFFER_SIZE : LARGE_BUFFER_SIZE;
}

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

/* Counts one more user, as a watch is, and one fewer. The first returns `loop`. */
weir_loop *weir__loop_retain(weir_loop *loop);
void weir__loop_release(weir_loop *loop);

/* Has the loop make `call`, after those sent before. For one of its users. */
void weir__loop_call(weir_loop *loop, loop_call *call);

/* The allocator that the loop was made with. */
const weir_allocator *weir__loop_allocator(const weir_loop *loop);

/* The allocator with which weir_bytes_new() makes a buffer of that size, or recycles one. */
const weir_allocator *weir__loop_buffer_allocator(weir_loop *loop, buffer_size size);

/* Counts a write to one of its sockets, and returns how many there have been. */
uint64_t weir__loop_count_write(weir_loop *loop);

/* That number. */
uint64_t weir__loop_writes(const weir_loop *loop);

/* The loops of all its threads, and their `*count`, which is 0 if it has only its own. */
weir_loop *const *weir__loop_threads(const weir_loop *loop, size_t *count);

/* The descriptors of the loop's poll ports. */
poll_set *weir__loop_poll_set(weir_loop *loop);

#endif
