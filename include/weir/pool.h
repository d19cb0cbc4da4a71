/* The buffer pool: a bound in bytes, which threads and actors of any graph share.
 *
 * A buffer is a weir_bytes that carries a permit. It goes back when its last slice is released or
 * dropped, wherever that happens, and keeps the pool alive until then. Waiters are served in
 * order. */
#ifndef WEIR_POOL_H
#define WEIR_POOL_H

#include <weir/actor.h>
#include <weir/bytes.h>

WEIR_BEGIN

/* A counted handle. Any thread may use it. */
typedef struct weir_pool weir_pool;

/* The most buffers in a pool. */
#define WEIR_MAX_BUFFERS ((size_t)1 << 24)

/* Zero is the default for each member. */
typedef struct weir_pool_options {
    const char *name; /* copied. NULL: "pool" */
    size_t align;     /* of each buffer: a power of two up to 4,096. 0: 64 */
    const weir_allocator *allocator;
    WEIR_RESERVED;
} weir_pool_options;

/* Makes a pool of `count` buffers of `size` bytes, neither of them 0, or returns NULL and sets the
 * last error. `options` may be NULL.
 *
 * All the memory is allocated now but left untouched, and the buffer that came back last goes out
 * first, so only as many become resident as were ever in use at once. */
WEIR_API weir_pool *weir_pool_new(size_t count, size_t size, const weir_pool_options *options);

/* Makes a budget: a pool whose buffers have whatever size is asked for, up to `bytes` together.
 * Each is allocated when it is handed out and freed when it comes back, so even a try allocates,
 * and can fail with WEIR_ENOMEM. Otherwise as weir_pool_new(). */
WEIR_API weir_pool *weir_budget_new(size_t bytes, const weir_pool_options *options);

/* Counts one more handle, and returns `pool`. */
WEIR_API weir_pool *weir_pool_retain(weir_pool *pool);

/* Gives up a handle. The pool goes with its last handle, port and buffer. Accepts NULL. */
WEIR_API void weir_pool_free(weir_pool *pool);

/* Makes `*buffer` the first `size` bytes of a buffer, waiting until `deadline` behind those who
 * asked earlier. The bytes are whatever the buffer's last user left.
 *
 * From any thread except in a turn on the pool of workers, where it returns WEIR_EMISUSE. Unless
 * it returns WEIR_OK, `*buffer` is empty: WEIR_ETIMEOUT, WEIR_ECLOSED, WEIR_CANCELLED in a blocking
 * actor that is interrupted, or at once WEIR_ELIMIT if `size` is more than a buffer holds. A
 * deadline of 0 makes it a try. */
WEIR_API weir_status weir_pool_acquire(weir_pool *pool, weir_bytes *buffer, size_t size,
                                       weir_time deadline);

/* The same from anywhere, with WEIR_EAGAIN if none is free or somebody waits already. It does not
 * lock, allocate or wait. */
WEIR_API weir_status weir_pool_try_acquire(weir_pool *pool, weir_bytes *buffer, size_t size);

/* Fails every wait, now and later, with WEIR_ECLOSED. Buffers that are out stay valid. */
WEIR_API void weir_pool_close(weir_pool *pool);

/* How many bytes each buffer holds, or a budget in all. */
WEIR_API size_t weir_pool_buffer_size(const weir_pool *pool);

/* How many buffers, or bytes of a budget, are free at this moment. */
WEIR_API size_t weir_pool_available(const weir_pool *pool);

/* Adds a port that is ready when it holds a buffer, and keeps the pool alive. As with a permit, the
 * actor claims the buffer last, and one that the turn does not take goes back. Before the start.
 * NULL after a construction error, or on making one, as a NULL `pool` does. */
WEIR_API weir_port *weir_pool_port_new(weir_actor *actor, weir_pool *pool);

/* Makes `*buffer` the first `size` bytes of the buffer that the port holds for this turn. In the
 * actor's turn. If `size` is more than a buffer holds (WEIR_ELIMIT), or the port holds none
 * (WEIR_EMISUSE), `*buffer` is empty and the turn should return that status.
 *
 * A budget's port cannot know the size beforehand. If so much is not free, this returns WEIR_EAGAIN
 * and has the port wait for it: return WEIR_OK, and ask again in the next turn. */
WEIR_API weir_status weir_pool_take(weir_port *port, weir_bytes *buffer, size_t size);

WEIR_END
#endif
