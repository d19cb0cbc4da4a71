/* A queue's ends as an actor's ordinary input and output. */
#include "sync/queue.h"

/* While a thread keeps a port busy, the port polls it for a while before it asks to be woken, as
 * a thread would spin: that spares it the heavy fence, and lets items come in batches. */
#define POLL_PERIOD (2 * WEIR_US)
enum { BRISK_ITEMS = 8, STAGE_BYTES = 8192 };

static weir_graph *graph_of_port(const struct queue_port *port) {
    return graph_of(port->custom.port->actor);
}

void weir__queue_port_watch(struct queue_port *port) {
    if (waiter_status(&port->waiter) == WEIR_EAGAIN) return;
    port->waiter.count = port->won;
    port->won = false;
    weir__waitlist_add(&port->end->waiters, &port->waiter);
    if (waiter_status(&port->waiter) == WEIR_EAGAIN) weir__end_before_sleep(&port->end->waiters);
}

static weir_status wait_for_other_end(struct queue_port *port) {
    struct end *end = port->end;
    bool brisk = port->moved >= BRISK_ITEMS * (size_t)end->size;
    if (port->moved) port->polls_until = 0;
    port->won |= port->moved > 0;
    port->moved = 0;
    if ((brisk || port->polls_until) && graph_of_port(port)->runtime->kind == WEIR_POOL &&
        !port->custom.port->actor->info->blocking && weir__end_is_owned(end->other)) {
        weir_time now = weir__clock();
        if (brisk) port->polls_until = now + SPIN_LIMIT;
        if (now < port->polls_until) {
            weir_port_wake_at(port->custom.port, now + POLL_PERIOD);
            return WEIR_EAGAIN;
        }
    }
    port->polls_until = 0;
    weir__queue_port_watch(port);
    return WEIR_EAGAIN;
}

/* With the mutex held, as for the next three. */
static void tell(struct queue_port *port) {
    weir_port *handle = port->custom.port;
    if (handle->kind & PORT_OUT) {
        if (!queue_refuses(port->end->queue, graph_of_port(port))) return;
        if (atomic_or(&handle->ending, END_CLOSED, RELAXED) & END_CLOSED) return;
        weir__out_cancelled(handle);
    }
    if (handle->kind & PORT_MEMBER && atomic_get(&port->end->queue->ending, RELAXED))
        weir__member_ended(handle);
    weir__port_post(handle);
}

void weir__queue_tell_ports(struct end *end) {
    for (struct queue_port *port = end->ports; port; port = port->next) tell(port);
}

/* Ends a queue that is sealed for a stopping graph, once that has nothing more to send. */
static void end_if_drained(struct queue *queue) {
    const void *graph = atomic_get(&queue->send.sealed_for, RELAXED);
    if (!graph || graph == queue || atomic_get(&queue->ending, RELAXED)) return;
    for (const struct queue_port *port = queue->send.ports; port; port = port->next)
        if (graph_of_port(port) == graph) return;
    weir__queue_end(queue, END_STOPPED);
}

static void unlist(struct queue_port *port) {
    if (!port->back) return;
    if (port->next) port->next->back = port->back;
    *port->back = port->next;
}

void weir__queue_port_start(struct custom *custom) {
    struct queue_port *port = (struct queue_port *)custom;
    struct end *end = port->end;
    weir__mutex_lock(&end->queue->mutex);
    port->next = end->ports;
    port->back = &end->ports;
    if (port->next) port->next->back = &port->next;
    end->ports = port;
    tell(port);
    /* An actor's ports start one after another. */
    const struct queue_port *other = port->next;
    bool twice = !end->flip && other && other->custom.port->actor == custom->port->actor;
    weir__mutex_unlock(&end->queue->mutex);
    if (twice)
        weir__refuse(custom->port->actor, custom->port, WEIR_EMISUSE,
                     "two inputs on queue \"%s\" would compete for each item; use one",
                     end->queue->name);
}

static void describe(const struct custom *custom, weir_port_snapshot *view) {
    const struct queue *queue = custom->subject;
    const struct end *end = &queue->receive;
    uint32_t fill = ring_distance(atomic_get(&end->mark, RELAXED), end_bound(end), end->length);
    view->shared_name = queue->name;
    view->capacity = end->length / end->size;
    view->fill = MIN(fill, end->length) / end->size;
}

/* ---- The output ---- */

static weir_status ready_to_send(struct custom *custom) {
    struct queue_port *port = (struct queue_port *)custom;
    struct end *end = port->end;
    if (custom->owing) return WEIR_EAGAIN;
    weir__end_enter(end, false);
    weir_window *window = &custom->port->window;
    if (ring_distance(end->at, end->bound, end->length) < window->length)
        end->bound = end_bound(end);
    uint32_t room = ring_distance(end->at, end->bound, end->length);
    weir__end_leave(end, false);
    window->limit = MIN(room, window->length);
    return room ? WEIR_OK : wait_for_other_end(port);
}

static void drop_staged(struct queue_port *port) {
    weir_type_drop(&port->end->queue->type, port->custom.port->window.items + port->flushed,
                   (port->staged - port->flushed) / port->end->size);
    port->flushed = port->staged;
}

static bool flush(struct custom *custom) {
    struct queue_port *port = (struct queue_port *)custom;
    struct end *end = port->end;
    const weir_graph *graph = graph_of_port(port);
    size_t sent = weir__end_write(end, custom->port->window.items + port->flushed,
                                  (port->staged - port->flushed) / end->size, graph);
    port->flushed += (uint32_t)sent * end->size;
    port->moved += sent * end->size;
    if (port->flushed < port->staged && queue_refuses(end->queue, graph)) drop_staged(port);
    if (port->flushed == port->staged) return true;
    wait_for_other_end(port);
    return false;
}

static bool settle_sent(struct custom *custom, bool admitted) {
    (void)admitted;
    struct queue_port *port = (struct queue_port *)custom;
    weir_window *window = &custom->port->window;
    uint32_t put = window->cursor;
    window->cursor = window->limit = 0;
    if (!put) return false;
    port_count(custom->port, put);
    port->staged = put;
    port->flushed = 0;
    if (!flush(custom)) weir__port_owe(custom);
    return true;
}

void weir__queue_port_leave(struct queue_port *port, bool cleanly) {
    struct queue *queue = port->end->queue;
    weir__waitlist_remove(&port->end->waiters, &port->waiter);
    weir__mutex_lock(&queue->mutex);
    unlist(port);
    if (cleanly) end_if_drained(queue);
    weir__mutex_unlock(&queue->mutex);
}

static void close_sender(struct custom *custom, weir_status outcome) {
    struct queue_port *port = (struct queue_port *)custom;
    weir__queue_port_leave(port, outcome >= 0);
    /* A sender that the queue itself has turned away has nothing to tell it. */
    if (atomic_get(&custom->port->ending, RELAXED) & END_CLOSED) outcome = WEIR_STOPPED;
    weir_sender_fail((weir_sender *)port->end, outcome);
    drop_staged(port);
}

static void reach(struct custom *custom, port_visitor *visit, void *context) {
    struct queue *queue = ((struct queue_port *)custom)->end->queue;
    weir__mutex_lock(&queue->mutex);
    for (struct queue_port *port = queue->receive.ports; port; port = port->next)
        visit(port->custom.port, context);
    weir__mutex_unlock(&queue->mutex);
}

static const struct port_ops sender_ops = {.name = "queue",
                                           .start = weir__queue_port_start,
                                           .ready = ready_to_send,
                                           .settle = settle_sent,
                                           .flush = flush,
                                           .close = close_sender,
                                           .reach = reach,
                                           .describe = describe};

/* ---- The input ---- */

/* Leaves the queue to the other receivers, or if there are none, sees it drained. */
static void stop(struct queue_port *port) {
    struct queue *queue = port->end->queue;
    port->stopping = true;
    weir__mutex_lock(&queue->mutex);
    if (++queue->stopping_ports < atomic_get(&port->end->handles, RELAXED)) {
        atomic_or(&port->custom.port->ending, END_STOPPED, RELAXED);
    } else {
        weir__queue_seal(queue, graph_of_port(port));
        end_if_drained(queue);
    }
    weir__mutex_unlock(&queue->mutex);
}

static bool open_ring(struct queue_port *port) {
    struct end *end = port->end;
    weir_window *window = &port->custom.port->window;
    if (ring_limit(end->at, end->bound, end->length) != end->length) end->bound = end_bound(end);
    window->items = end->items;
    window->cursor = port->opened_at = end->at & ~LAP;
    window->limit = ring_limit(end->at, end->bound, end->length);
    return port->in_ring = window->cursor != window->limit;
}

static weir_status ready_to_receive(struct custom *custom) {
    struct queue_port *port = (struct queue_port *)custom;
    struct end *end = port->end;
    if (!port->stopping && atomic_get(&graph_of_port(port)->signals, RELAXED) & SIGNAL_STOP &&
        !atomic_get(&custom->port->ending, RELAXED))
        stop(port);
    if (atomic_get(&custom->port->ending, RELAXED)) return WEIR_EAGAIN;

    /* Acquire: pairs with the release in weir_receiver_close(). Nobody is left to retain it. */
    bool alone =
        atomic_get(&end->handles, ACQUIRE) == 1 && !atomic_get(&end->queue->returned, RELAXED);
    if (alone ? open_ring(port) : end_is_ready(end)) return WEIR_OK;
    unsigned ending = queue_ending(end->queue);
    if (!ending) return wait_for_other_end(port);
    atomic_or(&custom->port->ending, (uint8_t)ending, RELAXED);
    return WEIR_EAGAIN;
}

static weir_status claim(struct custom *custom) {
    struct queue_port *port = (struct queue_port *)custom;
    if (port->in_ring || port->parcel || atomic_get(&custom->port->ending, RELAXED)) return WEIR_OK;
    port->parcel = weir__end_borrow(port->end);
    if (!port->parcel) {
        weir_port_wake(custom->port); /* another receiver was quicker: look again */
        return WEIR_EAGAIN;
    }
    weir_window *window = &custom->port->window;
    window->items = port->parcel->item;
    window->cursor = port->opened_at = 0;
    window->limit = window->size;
    return WEIR_OK;
}

static bool settle_received(struct custom *custom, bool admitted) {
    (void)admitted;
    struct queue_port *port = (struct queue_port *)custom;
    struct end *end = port->end;
    weir_window *window = &custom->port->window;
    uint32_t taken = window->cursor - port->opened_at;
    if (port->parcel) {
        weir__end_return(end, port->parcel, !taken);
    } else if (taken) {
        end->at = ring_move(end->at, window->cursor, end->length);
        weir__end_publish(end, false);
        waitlist_changed(&end->other->waiters);
    }
    port_count(custom->port, taken);
    port->moved += taken;
    port->parcel = NULL;
    port->in_ring = false;
    window->cursor = window->limit = port->opened_at = 0;
    return taken;
}

static void release(struct custom *custom) { settle_received(custom, false); }

static void close_receiver(struct custom *custom, weir_status outcome) {
    (void)outcome;
    struct queue_port *port = (struct queue_port *)custom;
    struct queue *queue = port->end->queue;
    release(custom);
    weir__waitlist_remove(&port->end->waiters, &port->waiter);
    weir__mutex_lock(&queue->mutex);
    unlist(port);
    queue->receiving_ports--;
    queue->stopping_ports -= port->stopping;
    /* Its handle goes in the same step, so that stop() counts both or neither. */
    size_t handles = atomic_get(&port->end->handles, RELAXED);
    while (handles > 1 && !atomic_cas(&port->end->handles, &handles, handles - 1, RELEASE))
        continue;
    weir__mutex_unlock(&queue->mutex);
    if (handles == 1) weir_receiver_close((weir_receiver *)port->end);
}

static const struct port_ops receiver_ops = {.name = "queue",
                                             .start = weir__queue_port_start,
                                             .ready = ready_to_receive,
                                             .claim = claim,
                                             .release = release,
                                             .settle = settle_received,
                                             .close = close_receiver,
                                             .describe = describe,
                                             .minds_signals = true};

/* ---- Linking ---- */

/* Checks the port, and has its graph keep the queue's memory, where the input's error lives. */
static bool can_link(weir_port *handle, struct end *end, const char *call) {
    if (!weir__port_linkable(handle, end ? &end->queue->type : NULL, end ? end->queue->name : NULL,
                             call) ||
        !end)
        return false;
    atomic_add(&end->queue->references, 1, RELAXED);
    return weir_graph_defer(graph_of(handle->actor), weir__queue_release, end->queue);
}

static struct queue_port *attach(weir_port *handle, struct end *end, const struct port_ops *ops) {
    struct queue_port *port = weir__port_customise(handle, ops, sizeof *port);
    if (!port) return NULL;
    port->custom.subject = end->queue;
    port->custom.error = &end->queue->error;
    port->end = end;
    port->waiter.port = handle;
    return port;
}

void weir_link_sender(weir_out *out, weir_sender *sender) {
    weir_port *handle = WEIR_PORT(out);
    struct end *end = end_of_sender(sender);
    if (can_link(handle, end, "weir_link_sender")) {
        uint32_t length = MIN(MAX(STAGE_BYTES / end->size, 1) * end->size, end->length);
        handle->window.length = length;
        handle->window.items = weir__actor_alloc(handle->actor, length, end->queue->type.align);
        if (handle->window.items && attach(handle, end, &sender_ops)) return;
    }
    /* The receivers must not take a sender that never was for one that has finished. */
    const weir_error *error = weir_graph_error(handle ? graph_of(handle->actor) : NULL);
    weir_sender_fail(sender, error ? weir_fail_with(error)
                                   : weir_fail(WEIR_EFAIL, "a sender could not be linked"));
}

/* Counts one more receiving port, and sees that there is a parcel for it. */
static bool add_receiving_port(struct queue *queue) {
    weir__mutex_lock(&queue->mutex);
    struct parcel *parcel = NULL;
    size_t size = weir__parcel_size(queue);
    if (queue->parcels <= queue->receiving_ports++)
        parcel = weir_allocate(&queue->allocator, size, MAX(queue->type.align, CACHE_LINE));
    queue->parcels += parcel != NULL;
    bool added = queue->parcels >= queue->receiving_ports;
    weir__mutex_unlock(&queue->mutex);
    if (parcel) {
        parcel->item = (unsigned char *)parcel + size - queue->type.size;
        weir__end_add_parcel(&queue->receive, parcel);
    }
    return added;
}

void weir_link_receiver(weir_receiver *receiver, weir_in *in) {
    weir_port *handle = WEIR_PORT(in);
    struct end *end = end_of_receiver(receiver);
    struct queue_port *port =
        can_link(handle, end, "weir_link_receiver") ? attach(handle, end, &receiver_ops) : NULL;
    if (!port) {
        weir_receiver_close(receiver);
        return;
    }
    weir__custom_claims(&port->custom, RANK_QUEUE);
    if (!add_receiving_port(end->queue))
        weir__refuse(handle->actor, handle, WEIR_ENOMEM, "out of memory");
}
