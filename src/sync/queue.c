/* The queue: its handles, its endings, and threads that wait on it. */
#include "sync/queue.h"

static bool is_over(const struct end *end) {
    const struct queue *queue = end->queue;
    return end->flip ? queue_refuses(queue, NULL) : queue_ending(queue) != 0;
}

/* Sends the items of the waiters in front that have one, and serves those WEIR_DONE: so a crowd of
 * callers goes in order, and is not woken to fight for each slot. Returns whether one is left. */
static bool send_offers(struct end *end) {
    for (struct waiter *waiter; (waiter = end->waiters.first) && waiter->item;) {
        const weir_graph *graph = waiter->port ? graph_of(waiter->port->actor) : NULL;
        if (!weir__end_write(end, waiter->item, 1, graph)) return true;
        weir__waitlist_serve(&end->waiters, waiter, WEIR_DONE);
    }
    return false;
}

/* A thread that is woken acts at once, and then wakes the next if there is more. An actor may have
 * to wait for a worker or for its other ports, so none is relied on, and all are woken.
 * They mostly run, and line up again, in that order: so the last winner goes last, or it would win
 * again. */
static void serve(struct waitlist *list) {
    struct end *end = container_of(list, struct end, waiters);
    if (send_offers(end) && !is_over(end)) return;
    /* The first look at the ending shows the last item that an owner sent before it. The second is
     * for a competitor that takes that item meanwhile, and tells nobody. */
    bool over = is_over(end), ready = end_is_ready(end), thread_wanted = true;
    over = over || (!ready && is_over(end));
    struct waiter *winner = NULL;
    for (struct waiter *waiter = list->first, *next; waiter && (ready || over); waiter = next) {
        next = waiter->next;
        weir_status status = WEIR_OK;
        if (waiter->port) {
            /* The ports of a stopping graph go on sending after the seal. */
            bool refused = !end->flip || queue_refuses(end->queue, graph_of(waiter->port->actor));
            if (!ready && !refused) continue;
        } else {
            if (!thread_wanted && !over) continue;
            thread_wanted = false;
            if (waiter->count && weir__end_write(end, waiter->item, 1, NULL)) status = WEIR_DONE;
        }
        if (waiter->port && waiter->count && !winner) {
            winner = waiter;
        } else {
            weir__waitlist_serve(list, waiter, status);
        }
    }
    if (winner) weir__waitlist_serve(list, winner, WEIR_OK);
}

static void init_end(struct end *end, struct queue *queue, unsigned char *items, uint32_t length) {
    bool sends = end == &queue->send;
    end->queue = queue;
    end->other = sends ? &queue->receive : &queue->send;
    end->items = items;
    end->length = length;
    end->size = (uint32_t)queue->type.size;
    end->bound = end->flip = sends ? LAP : 0;
    end->waiters.serve = serve;
    end->waiters.before_sleep = weir__end_before_sleep;
    atomic_set(&end->handles, 1, RELAXED);
}

weir_status weir_queue_new(weir_sender **sender, weir_receiver **receiver, const weir_type *type,
                           size_t capacity, const weir_queue_options *options) {
    static const weir_queue_options defaults;
    if (!options) options = &defaults;
    if (!sender || !receiver)
        return weir_fail(WEIR_EMISUSE, "weir_queue_new: nowhere to put an end");
    *sender = NULL;
    *receiver = NULL;
    const char *name = options->name ? options->name : "queue";
    uint32_t length = weir__type_check(type) == WEIR_OK ? weir__ring_length(type, capacity) : 0;
    if (!length)
        return weir_fail(weir_last_error()->status, "queue \"%s\": %s", name,
                         weir_last_error()->message);

    /* One block holds the queue, the two names and the ring. */
    size_t name_size = strlen(name) + 1, type_name_size = strlen(type->name) + 1;
    size_t align = MAX(type->align, CACHE_LINE);
    size_t ring = round_up(sizeof(struct queue) + name_size + type_name_size, align);
    struct queue *queue = weir_allocate(options->allocator, ring + length, align);
    if (!queue) return weir_fail(WEIR_ENOMEM, "queue \"%s\": out of memory", name);
    memset(queue, 0, sizeof *queue);
    queue->bytes = ring + length;
    if (options->allocator) queue->allocator = *options->allocator;
    queue->name = memcpy(queue + 1, name, name_size);
    queue->type = *type;
    queue->type.name = memcpy((char *)(queue + 1) + name_size, type->name, type_name_size);
    queue->has_heavy_fence = weir__heavy_fence_init();
    atomic_set(&queue->references, 2, RELAXED);
    weir__mutex_init(&queue->mutex);
    init_end(&queue->send, queue, (unsigned char *)queue + ring, length);
    init_end(&queue->receive, queue, (unsigned char *)queue + ring, length);
    *sender = (weir_sender *)&queue->send;
    *receiver = (weir_receiver *)&queue->receive;
    return WEIR_OK;
}

size_t weir__parcel_size(const struct queue *queue) {
    return round_up(sizeof(struct parcel), queue->type.align) + queue->type.size;
}

void weir__queue_release(void *context) {
    struct queue *queue = context;
    /* Acq_rel: the last to let go sees all that the others did. */
    if (atomic_sub(&queue->references, 1, ACQ_REL) != 1) return;
    for (struct parcel *parcel = queue->spare, *next; parcel; parcel = next) {
        next = parcel->next;
        weir_deallocate(&queue->allocator, parcel, weir__parcel_size(queue));
    }
    weir__mutex_destroy(&queue->mutex);
    weir_deallocate(&queue->allocator, queue, queue->bytes);
}

void weir__queue_seal(struct queue *queue, const weir_graph *graph) {
    if (atomic_get(&queue->send.sealed_for, RELAXED) == queue) return;
    atomic_set(&queue->send.sealed_for, graph ? (const void *)graph : queue, SEQ_CST);
    weir__end_quiesce(&queue->send);
    waitlist_changed(&queue->send.waiters);
    weir__queue_tell_ports(&queue->send);
}

void weir__queue_end(struct queue *queue, unsigned ending) {
    if (atomic_get(&queue->ending, RELAXED)) return;
    /* Seq_cst: pairs with the load in queue_ending(), which then sees the last mark. */
    atomic_set(&queue->ending, ending, SEQ_CST);
    waitlist_changed(&queue->receive.waiters);
    weir__queue_tell_ports(&queue->receive);
}

static void retain(struct end *end) {
    if (end) atomic_add(&end->handles, 1, RELAXED);
}

weir_sender *weir_sender_retain(weir_sender *sender) {
    retain(end_of_sender(sender));
    return sender;
}

weir_receiver *weir_receiver_retain(weir_receiver *receiver) {
    retain(end_of_receiver(receiver));
    return receiver;
}

void weir_sender_fail(weir_sender *sender, weir_status status) {
    if (!sender) return;
    struct queue *queue = end_of_sender(sender)->queue;
    weir__mutex_lock(&queue->mutex);
    if (status < 0 && !atomic_get(&queue->ending, RELAXED)) {
        weir_error_capture(&queue->error, status);
        weir__queue_seal(queue, NULL);
        weir__queue_end(queue, END_FAILED);
        weir_fail_with(&queue->error); /* the caller may want to fail with it too */
    }
    queue->stopped |= status == WEIR_STOPPED;
    bool last = atomic_sub(&queue->send.handles, 1, RELAXED) == 1;
    if (last) weir__queue_end(queue, queue->stopped ? END_STOPPED : END_DONE);
    weir__mutex_unlock(&queue->mutex);
    if (last) weir__queue_release(queue);
}

void weir_sender_close(weir_sender *sender) { weir_sender_fail(sender, WEIR_OK); }

void weir_receiver_close(weir_receiver *receiver) {
    struct end *end = end_of_receiver(receiver);
    /* Acq_rel: the last to let go, or a port that is left alone, sees what the others took. */
    if (!end || atomic_sub(&end->handles, 1, ACQ_REL) != 1) return;
    struct queue *queue = end->queue;
    weir__mutex_lock(&queue->mutex);
    weir__queue_seal(queue, NULL);
    weir__mutex_unlock(&queue->mutex);
    for (struct parcel *parcel; (parcel = atomic_get(&queue->returned, RELAXED));) {
        atomic_set(&queue->returned, parcel->next, RELAXED);
        weir_type_drop(&queue->type, parcel->item, 1);
        weir_deallocate(&queue->allocator, parcel, weir__parcel_size(queue));
    }
    weir__ring_drop(&queue->type, end->items, end->length, end->at, end_bound(end));
    weir__queue_release(queue);
}

const weir_type *weir_sender_type(const weir_sender *sender) {
    return sender ? &end_of_sender(sender)->queue->type : NULL;
}

const weir_type *weir_receiver_type(const weir_receiver *receiver) {
    return receiver ? &end_of_receiver(receiver)->queue->type : NULL;
}

/* ---- Threads ---- */

static weir_status check_call(const struct end *end, size_t size, weir_time deadline,
                              const char *call) {
    if (unlikely(!end)) return weir_fail(WEIR_EMISUSE, "%s: the queue's end is NULL", call);
    if (unlikely(size != end->size))
        return weir_fail(WEIR_EMISUSE, "queue \"%s\": an item of %zu bytes, but type \"%s\" has %u",
                         end->queue->name, size, end->queue->type.name, end->size);
    return deadline ? weir__may_wait(call) : WEIR_OK;
}

/* Returns WEIR_OK when it is worth trying again. Sets `*listed` if it went beyond spinning. */
static weir_status await(struct end *end, weir_time deadline, bool *listed) {
    if (!deadline) return WEIR_EAGAIN;
    struct spin spin = spin_begin();
    while (spin.now < deadline && spin_again(&spin))
        if (end_is_ready(end) || is_over(end)) {
            spin_end(&spin);
            return WEIR_OK;
        }
    if (spin.now >= deadline) return WEIR_ETIMEOUT;
    *listed = true;
    return weir__waitlist_wait(&end->waiters, 0, deadline, &spin);
}

weir_status weir_send_many_sized(weir_sender *sender, const void *items, size_t size, size_t count,
                                 size_t *sent, weir_time deadline) {
    struct end *end = end_of_sender(sender);
    weir_status status = check_call(end, size, deadline, "weir_send");
    size_t done = 0;
    bool listed = false;
    while (status == WEIR_OK && done < count) {
        const char *next = (const char *)items + done * size;
        size_t moved = weir__end_write(end, next, count - done, NULL);
        if ((done += moved) == count) break;
        if (is_over(end)) {
            status = weir_fail(WEIR_ECLOSED, "queue \"%s\" is closed", end->queue->name);
        } else if (moved || !listed) {
            status = await(end, deadline, &listed);
        } else if ((status = weir__waitlist_offer(&end->waiters, next, true, deadline)) ==
                   WEIR_DONE) {
            /* It was woken and beaten to the slot, as an actor would beat it every time. */
            done++;
            status = WEIR_OK;
        }
    }
    if (listed) waitlist_changed(&end->waiters);
    if (sent) *sent = done;
    return status;
}

static weir_status ending_of(const struct queue *queue) {
    switch (atomic_get(&queue->ending, RELAXED)) {
    case END_DONE: return WEIR_DONE;
    case END_STOPPED: return WEIR_STOPPED;
    default: return weir_fail_with(&queue->error);
    }
}

weir_status weir_receive_many_sized(weir_receiver *receiver, void *items, size_t size, size_t count,
                                    size_t *received, weir_time deadline) {
    struct end *end = end_of_receiver(receiver);
    weir_status status = check_call(end, size, deadline, "weir_receive");
    size_t done = 0;
    bool listed = false;
    while (status == WEIR_OK && count) {
        done = weir__end_read(end, items, count);
        if (done) break;
        status = is_over(end) ? ending_of(end->queue) : await(end, deadline, &listed);
    }
    if (listed) waitlist_changed(&end->waiters);
    if (received) *received = done;
    return status;
}
