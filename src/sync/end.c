/* Entering one end of a queue, and moving items through it. */
#include "sync/queue.h"

/* Two values of `owner` that are no thread. */
static const void *being_taken(const struct end *end) { return &end->owner; }
static const void *taken(const struct end *end) { return end; }

static void wait_while(ATOMIC(bool) *flag) {
    /* Pairs with the release in weir__end_leave(); seq_cst for weir__end_quiesce(). */
    for (unsigned passes = 0; atomic_get(flag, SEQ_CST);) weir__relax(&passes);
}

static inline bool enter_as_owner(struct end *end, const void *self) {
    if (atomic_get(&end->owner, RELAXED) != self) return false;
    atomic_set(&end->busy, true, RELAXED);
    /* Pairs with the heavy fences below: either they see `busy`, or this sees what they set. */
    light_fence();
    if (likely(atomic_get(&end->owner, RELAXED) == self)) return true;
    atomic_set(&end->busy, false, RELEASE);
    return false;
}

bool weir__end_enter(struct end *end, bool may_own) {
    const struct local *self = this_thread();
    const void *nobody = NULL;
    if (may_own) {
        if (!atomic_get(&end->owner, RELAXED) && end->queue->has_heavy_fence &&
            (!self->worker || self->worker->blocking))
            atomic_cas(&end->owner, &nobody, self, SEQ_CST);
        if (enter_as_owner(end, self)) return true;
    }
    /* Seq_cst: pairs with weir__end_quiesce(), so that it sees this or this sees the seal. */
    while (atomic_swap(&end->held, true, SEQ_CST)) wait_while(&end->held);
    if (likely(atomic_get(&end->owner, RELAXED) == taken(end))) return false;
    if (atomic_swap(&end->owner, being_taken(end), SEQ_CST)) {
        weir__heavy_fence();
        wait_while(&end->busy);
    }
    /* Seq_cst: pairs with weir__end_is_owned(), which then sees the owner's last mark. */
    atomic_set(&end->owner, taken(end), SEQ_CST);
    return false;
}

void weir__end_leave(struct end *end, bool owner) {
    atomic_set(owner ? &end->busy : &end->held, false, RELEASE);
}

void weir__end_publish(struct end *end, bool owner) {
    if (owner) {
        /* Release: pairs with the load in end_bound(). The fence pairs with the heavy one in
         * weir__end_before_sleep(), to do what seq_cst does below. */
        atomic_set(&end->mark, end->at, RELEASE);
        light_fence();
    } else {
        atomic_set(&end->mark, end->at, SEQ_CST);
    }
}

bool weir__end_is_owned(const struct end *end) {
    const void *owner = atomic_get(&end->owner, SEQ_CST);
    return owner && owner != taken(end);
}

void weir__end_quiesce(struct end *end) {
    if (weir__end_is_owned(end)) {
        weir__heavy_fence();
        wait_while(&end->busy);
    }
    wait_while(&end->held);
}

void weir__end_before_sleep(struct waitlist *waiters) {
    const struct end *end = container_of(waiters, struct end, waiters);
    if (weir__end_is_owned(end->other)) weir__heavy_fence();
    /* An owner's last mark may have come too late for the listing to see. */
    if (end_is_ready(end)) weir__waitlist_kick(waiters);
}

/* What has just come within bounds is in another core's cache, and item by item, each of its lines
 * would be waited for alone. */
static void prefetch(const struct end *end) {
    uint32_t bytes = ring_distance(end->at, end->bound, end->length), offset = end->at & ~LAP;
    for (bytes = MIN(bytes, 8192); bytes >= CACHE_LINE; bytes -= CACHE_LINE, offset += CACHE_LINE) {
        if (offset >= end->length) offset -= end->length;
        if (end->flip) {
            prefetch_to_write(end->items + offset);
        } else {
            __builtin_prefetch(end->items + offset);
        }
    }
}

/* Copies up to `count` items into or out of the ring, from inside the end. */
static size_t transfer(struct end *end, unsigned char *items, size_t count, bool owner) {
    size_t wanted = MIN(count, end->length) * end->size, done = 0;
    if (ring_distance(end->at, end->bound, end->length) < wanted) {
        end->bound = end_bound(end);
        prefetch(end);
    }
    while (done < wanted && end->at != end->bound) {
        uint32_t offset = end->at & ~LAP;
        size_t bytes = MIN(ring_limit(end->at, end->bound, end->length) - offset, wanted - done);
        if (end->flip) {
            memcpy(end->items + offset, items + done, bytes);
        } else {
            memcpy(items + done, end->items + offset, bytes);
        }
        end->at = ring_move(end->at, offset + (uint32_t)bytes, end->length);
        done += bytes;
    }
    if (done) weir__end_publish(end, owner);
    return done == wanted && count <= end->length ? count : (uint32_t)done / end->size;
}

size_t weir__end_write(struct end *end, const void *items, size_t count, const weir_graph *graph) {
    bool owner = weir__end_enter(end, !graph);
    count = queue_refuses(end->queue, graph) ? 0 : transfer(end, (void *)items, count, owner);
    weir__end_leave(end, owner);
    if (count) waitlist_changed(&end->other->waiters);
    return count;
}

static struct parcel *take_returned(struct queue *queue) {
    struct parcel *parcel = atomic_get(&queue->returned, RELAXED);
    if (parcel) atomic_set(&queue->returned, parcel->next, RELAXED);
    return parcel;
}

static void keep_spare(struct queue *queue, struct parcel *parcel) {
    parcel->next = queue->spare;
    queue->spare = parcel;
}

static void count_full(struct queue *queue, int more) {
    atomic_add(&queue->full_parcels, (size_t)more, SEQ_CST);
}

/* The ending waits behind a full parcel, so emptying one may be news for the other receivers. */
static void announce_emptied(struct end *end) {
    if (atomic_get(&end->queue->ending, SEQ_CST)) waitlist_changed(&end->waiters);
}

size_t weir__end_read(struct end *end, void *items, size_t count) {
    bool owner = weir__end_enter(end, true);
    struct parcel *parcel = take_returned(end->queue);
    if (unlikely(parcel)) {
        memcpy(items, parcel->item, end->size);
        keep_spare(end->queue, parcel);
        count_full(end->queue, -1);
    }
    count = parcel ? 1 : transfer(end, items, count, owner);
    weir__end_leave(end, owner);
    if (unlikely(parcel)) announce_emptied(end);
    if (count) waitlist_changed(&end->other->waiters);
    return count;
}

struct parcel *weir__end_borrow(struct end *end) {
    struct queue *queue = end->queue;
    weir__end_enter(end, false);
    struct parcel *parcel = take_returned(queue);
    if (!parcel && (end->at != end->bound || end->at != (end->bound = end_bound(end)))) {
        /* There is a parcel for each port, so with none returned, one is spare. */
        parcel = queue->spare;
        queue->spare = parcel->next;
        count_full(queue, 1);
        transfer(end, parcel->item, 1, false);
    }
    weir__end_leave(end, false);
    if (parcel) waitlist_changed(&end->other->waiters);
    return parcel;
}

void weir__end_return(struct end *end, struct parcel *parcel, bool full) {
    struct queue *queue = end->queue;
    weir__end_enter(end, false);
    if (full) {
        parcel->next = atomic_get(&queue->returned, RELAXED);
        atomic_set(&queue->returned, parcel, SEQ_CST);
    } else {
        keep_spare(queue, parcel);
        count_full(queue, -1);
    }
    weir__end_leave(end, false);
    if (full) {
        waitlist_changed(&end->waiters);
    } else {
        announce_emptied(end);
    }
}

void weir__end_add_parcel(struct end *end, struct parcel *parcel) {
    weir__end_enter(end, false);
    keep_spare(end->queue, parcel);
    weir__end_leave(end, false);
}

static NOINLINE weir_status tell_other_end(const struct end *end) {
    weir__waitlist_kick(&end->other->waiters);
    return WEIR_OK;
}

static inline weir_status move_many(struct end *end, void *item, size_t size, weir_time deadline,
                                    bool sending) {
    return sending ? weir_send_many_sized((weir_sender *)end, item, size, 1, NULL, deadline)
                   : weir_receive_many_sized((weir_receiver *)end, item, size, 1, NULL, deadline);
}

/* Moves one item. For the thread that owns the end, and an item short of the bound and of the
 * ring's last slot, that is a copy and a few plain loads and stores. */
static ALWAYS_INLINE weir_status move_one(struct end *end, void *item, size_t size,
                                          weir_time deadline, bool sending) {
    const struct local *self = this_thread();
    if (unlikely(!end || size != end->size || self->worker || !enter_as_owner(end, self)))
        return move_many(end, item, size, deadline, sending);
    uint32_t at = end->at, offset = at & ~LAP;
    if (unlikely(at == end->bound || offset + size == end->length ||
                 (sending && atomic_get(&end->sealed_for, SEQ_CST)))) {
        weir__end_leave(end, true);
        return move_many(end, item, size, deadline, sending);
    }
    void *slot = end->items + offset;
    memcpy(sending ? slot : item, sending ? item : slot, size);
    end->at = at + (uint32_t)size;
    weir__end_publish(end, true);
    weir__end_leave(end, true);
    return unlikely(waitlist_wanted(&end->other->waiters)) ? tell_other_end(end) : WEIR_OK;
}

static NOINLINE weir_status move_any(struct end *end, void *item, size_t size, weir_time deadline,
                                     bool sending) {
    return move_one(end, item, size, deadline, sending);
}

/* Pointers and other words get a copy of their own, which calls nothing. */
weir_status weir_send_sized(weir_sender *sender, const void *item, size_t size,
                            weir_time deadline) {
    struct end *end = end_of_sender(sender);
    return likely(size == sizeof(void *))
               ? move_one(end, (void *)item, sizeof(void *), deadline, true)
               : move_any(end, (void *)item, size, deadline, true);
}

weir_status weir_receive_sized(weir_receiver *receiver, void *item, size_t size,
                               weir_time deadline) {
    struct end *end = end_of_receiver(receiver);
    return likely(size == sizeof(void *)) ? move_one(end, item, sizeof(void *), deadline, false)
                                          : move_any(end, item, size, deadline, false);
}
