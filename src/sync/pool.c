/* The buffer pool: a semaphore that counts the free buffers, and a lock-free stack of them. A
 * buffer is pushed before its permit is released, so whoever holds a permit finds one there.
 *
 * A budget is the same semaphore counting bytes, and has no stack. */
#include "base/bytes.h"
#include "port/poll.h"
#include "port/wait.h"
#include "sync/semaphore.h"

#include <weir/pool.h>

enum { MOST_ALIGN = 4096 };

/* A link is a buffer's number. With FRESH, it stands for that buffer and all later ones, which
 * have never been used: so making a pool touches none of them. Above its link, the top of the stack
 * counts pops, so that a pop which was overtaken fails even if the same buffer is on top again. */
#define FRESH ((uint64_t)WEIR_MAX_BUFFERS << 1)
#define POP (FRESH << 1)
#define LINK (POP - 1)

struct buffer {
    _Alignas(CACHE_LINE) weir_bytes_owner owner;
    weir_pool *pool;
    ATOMIC(uint32_t) below;
};

struct weir_pool {
    weir_semaphore *semaphore;
    unsigned char *data; /* NULL for a budget */
    size_t size, stride; /* of a buffer, and from one to the next */
    size_t align;
    size_t allocated;
    _Alignas(CACHE_LINE) ATOMIC(uint64_t) top;
    ATOMIC(size_t) handles; /* one for each port and each buffer that is out, too */
    struct buffer buffers[];
};

static size_t pop(weir_pool *pool) {
    /* Acquire: pairs with the release in push(), for `below` and the buffer's last use. */
    uint64_t top = atomic_get(&pool->top, ACQUIRE);
    for (;;) {
        size_t number = (size_t)(top & (FRESH - 1));
        uint64_t below =
            top & FRESH ? (top & LINK) + 1 : atomic_get(&pool->buffers[number].below, RELAXED);
        if (atomic_cas(&pool->top, &top, ((top & ~LINK) + POP) | below, ACQUIRE)) return number;
    }
}

static void push(weir_pool *pool, struct buffer *buffer) {
    uint64_t number = (uint64_t)(buffer - pool->buffers);
    uint64_t top = atomic_get(&pool->top, RELAXED);
    /* Release: pairs with the acquire in pop(). */
    do atomic_set(&buffer->below, (uint32_t)(top & LINK), RELAXED);
    while (!atomic_cas(&pool->top, &top, (top & ~LINK) | number, RELEASE));
}

/* How many permits a buffer of `size` bytes carries. */
static size_t permits_for(const weir_pool *pool, size_t size) {
    return pool->data ? 1 : MAX(size, 1);
}

/* In a budget's block, the bytes before the buffer. */
static size_t header_size(const weir_pool *pool) {
    return round_up(sizeof(struct buffer), pool->align);
}

static unsigned char *data_of(const weir_pool *pool, struct buffer *buffer) {
    return pool->data ? pool->data + (size_t)(buffer - pool->buffers) * pool->stride
                      : (unsigned char *)buffer + header_size(pool);
}

static void give_back(weir_bytes_owner *owner) {
    struct buffer *buffer = container_of(owner, struct buffer, owner);
    weir_pool *pool = buffer->pool;
    size_t permits = permits_for(pool, owner->weight);
    if (pool->data) {
        weir__poison(data_of(pool, buffer), pool->size);
        weir__poison(owner, sizeof *owner);
        push(pool, buffer);
    } else {
        weir_deallocate(&pool->semaphore->allocator, buffer, header_size(pool) + owner->weight);
    }
    weir_semaphore_release(pool->semaphore, permits);
    weir_pool_free(pool);
}

/* For the holder of the permits, which go back on a failure. */
static weir_status hand_out(weir_pool *pool, weir_bytes *bytes, size_t size) {
    struct buffer *buffer =
        pool->data ? &pool->buffers[pop(pool)]
                   : weir_allocate(&pool->semaphore->allocator, header_size(pool) + size,
                                   MAX(pool->align, CACHE_LINE));
    if (!buffer) {
        weir_semaphore_release(pool->semaphore, permits_for(pool, size));
        return weir_fail(WEIR_ENOMEM, "pool \"%s\": out of memory for a buffer of %zu bytes",
                         pool->semaphore->name, size);
    }
    weir__unpoison(&buffer->owner, sizeof buffer->owner);
    buffer->pool = weir_pool_retain(pool);
    buffer->owner.give_back = give_back;
    buffer->owner.weight = pool->data ? pool->size : size;
    buffer->owner.only_memory = false;
    *bytes = first_slice(&buffer->owner, data_of(pool, buffer), size);
    weir__unpoison(bytes->data, buffer->owner.weight);
    return WEIR_OK;
}

static weir_status check_shape(const char *name, size_t count, size_t size, size_t align) {
    if (align > MOST_ALIGN || align & (align - 1))
        return weir_fail(WEIR_EINVAL,
                         "pool \"%s\": an alignment of %zu is not a power of two up to %d", name,
                         align, MOST_ALIGN);
    if (!count || !size)
        return weir_fail(WEIR_EINVAL, "pool \"%s\": %zu buffers of %zu bytes hold nothing", name,
                         count, size);
    if (count > WEIR_MAX_BUFFERS)
        return weir_fail(WEIR_ELIMIT, "pool \"%s\": %zu buffers are past the limit of %zu", name,
                         count, WEIR_MAX_BUFFERS);
    size_t share = (PTRDIFF_MAX - 2 * MOST_ALIGN) / count, overhead = sizeof(struct buffer) + align;
    if (share < overhead || size > share - overhead)
        return weir_fail(WEIR_ELIMIT,
                         "pool \"%s\": %zu buffers of %zu bytes are past the address space", name,
                         count, size);
    return WEIR_OK;
}

/* A budget is shaped as one buffer of all its bytes, which it does not allocate. */
static weir_pool *pool_new(size_t count, size_t size, bool budget,
                           const weir_pool_options *options) {
    static const weir_pool_options defaults;
    if (!options) options = &defaults;
    const char *name = options->name ? options->name : budget ? "budget" : "pool";
    size_t align = options->align ? options->align : CACHE_LINE;
    if (check_shape(name, count, size, align) != WEIR_OK) return NULL;

    size_t stride = round_up(size, align);
    size_t head = round_up(sizeof(weir_pool) + count * sizeof(struct buffer), align);
    size_t allocated = budget ? sizeof(weir_pool) : head + count * stride;
    size_t permits = budget ? MIN(size, WEIR_MAX_PERMITS) : count;
    weir_semaphore *semaphore = weir_semaphore_new(
        permits,
        &(weir_semaphore_options){.name = name, .limit = permits, .allocator = options->allocator});
    weir_pool *pool =
        semaphore ? weir_allocate(options->allocator, allocated, MAX(align, CACHE_LINE)) : NULL;
    if (!pool) {
        weir_semaphore_free(semaphore);
        weir_fail(WEIR_ENOMEM, "pool \"%s\": out of memory for %zu buffers of %zu bytes", name,
                  count, size);
        return NULL;
    }
    semaphore->owner = pool;
    pool->semaphore = semaphore;
    pool->data = budget ? NULL : (unsigned char *)pool + head;
    pool->size = budget ? permits : size;
    pool->align = align;
    pool->stride = stride;
    pool->allocated = allocated;
    atomic_set(&pool->top, FRESH, RELAXED);
    atomic_set(&pool->handles, 1, RELAXED);
    return pool;
}

weir_pool *weir_pool_new(size_t count, size_t size, const weir_pool_options *options) {
    return WEIR_CHECK_RESERVED(NULL, options) ? pool_new(count, size, false, options) : NULL;
}

weir_pool *weir_budget_new(size_t bytes, const weir_pool_options *options) {
    return WEIR_CHECK_RESERVED(NULL, options) ? pool_new(1, bytes, true, options) : NULL;
}

weir_pool *weir_pool_retain(weir_pool *pool) {
    if (pool) atomic_add(&pool->handles, 1, RELAXED);
    return pool;
}

void weir_pool_free(weir_pool *pool) {
    /* Acq_rel: pairs with itself, so the last to let go sees all that the others did. */
    if (!pool || atomic_sub(&pool->handles, 1, ACQ_REL) != 1) return;
    weir_semaphore *semaphore = pool->semaphore;
    weir__unpoison(pool, pool->allocated);
    weir_deallocate(&semaphore->allocator, pool, pool->allocated);
    weir_semaphore_free(semaphore);
}

static weir_status check_size(const weir_pool *pool, size_t size) {
    if (unlikely(!pool)) return weir_fail(WEIR_EMISUSE, "the pool is NULL");
    if (likely(size <= pool->size)) return WEIR_OK;
    return weir_fail(WEIR_ELIMIT, "pool \"%s\": asked for %zu bytes, but %s holds %zu bytes",
                     pool->semaphore->name, size, pool->data ? "a buffer" : "all of it",
                     pool->size);
}

/* Ends an attempt for a permit that came to `status`. */
static weir_status conclude(weir_pool *pool, weir_bytes *buffer, size_t size, weir_status status) {
    *buffer = (weir_bytes){0};
    if (status == WEIR_OK) return hand_out(pool, buffer, size);
    if (status != WEIR_ECLOSED) return status;
    return weir_fail(status, "pool \"%s\" is closed", pool->semaphore->name);
}

weir_status weir_pool_acquire(weir_pool *pool, weir_bytes *buffer, size_t size,
                              weir_time deadline) {
    weir_status status = check_size(pool, size);
    if (status == WEIR_OK) status = weir__may_wait(deadline, "weir_pool_acquire");
    if (status == WEIR_OK)
        status = weir_semaphore_acquire(pool->semaphore, permits_for(pool, size), deadline);
    return conclude(pool, buffer, size, status);
}

weir_status weir_pool_try_acquire(weir_pool *pool, weir_bytes *buffer, size_t size) {
    weir_status status = check_size(pool, size);
    if (status == WEIR_OK)
        status = weir_semaphore_try_acquire(pool->semaphore, permits_for(pool, size));
    return conclude(pool, buffer, size, status);
}

void weir_pool_close(weir_pool *pool) {
    if (pool) weir_semaphore_close(pool->semaphore);
}

size_t weir_pool_buffer_size(const weir_pool *pool) { return pool ? pool->size : 0; }

size_t weir_pool_available(const weir_pool *pool) {
    return pool ? weir_semaphore_available(pool->semaphore) : 0;
}

static void let_go(void *pool) { weir_pool_free(pool); }

weir_port *weir_pool_port_new(weir_actor *actor, weir_pool *pool) {
    if (actor && !pool)
        weir__refuse(actor, NULL, WEIR_EINVAL, "weir_pool_port_new: the pool is NULL");
    if (!actor || !pool || !weir_graph_defer(graph_of(actor), let_go, weir_pool_retain(pool)))
        return NULL;
    weir_port *port = weir_permit_new(actor, pool->semaphore, 1);
    if (port) port->custom->kind_name = "pool";
    return port;
}

/* Makes the permits that a budget's port holds as many as are `wanted`, or has it wait for those.
 */
static weir_status adjust_claim(struct permit *permit, size_t wanted) {
    size_t *held = &permit->place.waiter.count;
    weir_status status = WEIR_OK;
    if (*held < wanted) status = weir_semaphore_try_acquire(permit->semaphore, wanted - *held);
    if (*held > wanted) weir_semaphore_release(permit->semaphore, *held - wanted);
    if (status == WEIR_OK) *held = wanted;
    weir_permit_set_count(permit->custom.port, status == WEIR_EAGAIN ? wanted : 1);
    turn_of(permit->custom.port)->progress = true;
    return status;
}

weir_status weir_pool_take(weir_port *port, weir_bytes *buffer, size_t size) {
    *buffer = (weir_bytes){0};
    struct permit *permit = weir__permit_of(port, "weir_pool_take");
    if (!permit) return WEIR_EMISUSE;
    weir_pool *pool = permit->semaphore->owner;
    if (unlikely(!pool)) {
        weir__refuse(port->actor, port, WEIR_EMISUSE, "weir_pool_take needs a pool port");
        return WEIR_EMISUSE;
    }
    if (unlikely(pool->data && permit->place.waiter.count != 1 && permit->state == PERMIT_HELD)) {
        weir__refuse(port->actor, port, WEIR_EMISUSE,
                     "it claims one buffer, and cannot be set to %zu", permit->place.waiter.count);
        return WEIR_EMISUSE;
    }
    weir_status status = check_size(pool, size);
    if (status == WEIR_OK && !pool->data && permit->state == PERMIT_HELD)
        status = adjust_claim(permit, permits_for(pool, size));
    if (status == WEIR_OK && !weir__permit_take(permit, "weir_pool_take")) status = WEIR_EMISUSE;
    return conclude(pool, buffer, size, status);
}
