#include "reactive/lobby.h"

void weir__guests_push(weir__guests *guests, weir__guest *guest) {
    guest->next = NULL;
    *(guests->count++ ? &guests->last->next : &guests->first) = guest;
    guests->last = guest;
}

weir__guest *weir__guests_pop(weir__guests *guests) {
    weir__guest *guest = guests->first;
    if (!guest) return NULL;
    guests->first = guest->next;
    guests->count--;
    return guest;
}

/* The subscription. Its operations on `requested`, `leaving` and `news` are sequentially
 * consistent, and pair with weir__lobby_admit() and the actor's loads after it: either the turn
 * sees the change, or weir__lobby_notify() sees that the news was taken and brings another turn. */

static void leave(weir__guest *guest) {
    atomic_store(&guest->leaving, true);
    weir__lobby_notify(guest->lobby);
}

static void request(void *context, int64_t count) {
    weir__guest *guest = context;
    if (count <= 0) {
        leave(guest);
        return;
    }
    int64_t old = atomic_load_explicit(&guest->requested, memory_order_relaxed);
    while (!atomic_compare_exchange_weak(&guest->requested, &old, weir_demand_add(old, count))) {
    }
    weir__lobby_notify(guest->lobby);
}

static void cancel(void *context) {
    weir__guest *guest = context;
    atomic_store(&guest->cancelled, true);
    leave(guest);
}

static void retain(void *context) {
    weir__guest *guest = context;
    atomic_fetch_add_explicit(&guest->handles, 1, memory_order_relaxed);
}

static void release(void *context) {
    weir__guest *guest = context;
    /* Pairs with itself on other threads, so their last uses come before the free. */
    if (atomic_fetch_sub_explicit(&guest->handles, 1, memory_order_acq_rel) != 1) return;
    weir__lobby *lobby = guest->lobby;
    weir_deallocate(&lobby->allocator, guest, sizeof *guest);
    weir_graph_release(lobby->graph);
}

static const weir_subscription_ops live = {request, cancel, retain, release};

static void ignore(void *context) { (void)context; }

static void ignore_request(void *context, int64_t count) {
    (void)context;
    (void)count;
}

static const weir_subscription_ops inert = {ignore_request, ignore, ignore, ignore};

static void retain_graph(void *graph) { weir_graph_retain(graph); }

static void release_graph(void *graph) { weir_graph_release(graph); }

static void signal_error(weir_subscriber subscriber, const weir_error *error, weir_graph *graph) {
    const weir_keeper keeper = {retain_graph, release_graph, graph};
    subscriber.ops->on_error(subscriber.context, error, graph && error->cause ? &keeper : NULL);
}

void weir__subscriber_reject(weir_subscriber subscriber, const weir_error *error,
                             weir_graph *graph) {
    const weir_subscription subscription = {&inert, NULL};
    if (subscriber.ops->on_subscribe(subscriber.context, subscription) >= WEIR_OK)
        signal_error(subscriber, error, graph);
    weir_subscriber_release(subscriber);
}

void weir__guest_dismiss(weir__guest *guest, const weir_error *ending) {
    static const weir_error bad_request = {
        .status = WEIR_EINVAL,
        .message = "a subscriber requested zero or fewer items, against rule 3.9"};
    if (atomic_load(&guest->leaving)) ending = &bad_request;
    weir_subscriber subscriber = guest->subscriber;
    if (!atomic_load(&guest->cancelled)) {
        if (ending->status < WEIR_OK)
            signal_error(subscriber, ending, guest->lobby->graph);
        else if (ending->status != WEIR_STOPPED || !weir__subscriber_stop(subscriber))
            subscriber.ops->on_complete(subscriber.context);
    }
    weir_subscriber_release(subscriber);
    release(guest);
}

weir_subscriber weir__guest_transfer(weir__guest *guest) {
    weir_subscriber subscriber = guest->subscriber;
    release(guest);
    return subscriber;
}

/* The lobby. */

static void destroy(void *lobby) { pthread_mutex_destroy(&((weir__lobby *)lobby)->lock); }

void *weir__lobby_new(weir_graph *graph, size_t size) {
    weir__lobby *lobby = weir_graph_alloc(graph, size);
    if (!lobby) return NULL;
    *lobby = (weir__lobby){.graph = graph,
                           .allocator = *weir_graph_allocator(graph),
                           .lock = PTHREAD_MUTEX_INITIALIZER};
    return weir_graph_defer(graph, destroy, lobby) ? lobby : NULL;
}

static weir_status has_news(weir_port *port, void *state) {
    (void)port;
    weir__lobby *lobby = state;
    return atomic_load(&lobby->news) ? WEIR_OK : WEIR_EAGAIN;
}

weir_port *weir__lobby_attach(weir__lobby *lobby, weir_actor *actor) {
    static const weir_port_kind kind = {.name = "subscribers", .ready = has_news};
    return lobby->port = weir_port_new(actor, &kind, lobby);
}

weir_publisher weir__lobby_open(weir__lobby *lobby, const weir_publisher_ops *ops) {
    if (weir_graph_error(lobby->graph)) return (weir_publisher){0};
    weir_graph_retain(lobby->graph);
    return (weir_publisher){ops, lobby};
}

void weir__lobby_notify(weir__lobby *lobby) {
    if (!atomic_load(&lobby->news) && !atomic_exchange(&lobby->news, true))
        weir_port_wake(lobby->port);
}

void weir__lobby_release(void *lobby) {
    weir__lobby *self = lobby;
    pthread_mutex_lock(&self->lock);
    self->released = true;
    atomic_store(&self->knocked, true);
    pthread_mutex_unlock(&self->lock);
    weir__lobby_notify(self);
    weir_graph_release(self->graph);
}

/* Queues a guest for the actor, unless that has ended. */
static bool knock(weir__lobby *lobby, weir__guest *guest) {
    pthread_mutex_lock(&lobby->lock);
    bool open = !lobby->closed;
    if (open) {
        weir__guests_push(&lobby->waiting, guest);
        atomic_store(&lobby->knocked, true);
    }
    pthread_mutex_unlock(&lobby->lock);
    if (open) weir__lobby_notify(lobby);
    return open;
}

weir_status weir__lobby_enter(weir__lobby *lobby, weir_subscriber subscriber, bool greet) {
    static const weir_error no_memory = {.status = WEIR_ENOMEM,
                                         .message = "out of memory for a subscription"};
    const weir_subscriber_ops *ops = subscriber.ops;
    if (!ops || !ops->on_subscribe || !ops->on_next || !ops->on_error || !ops->on_complete) {
        weir_subscriber_release(subscriber);
        return weir_fail(WEIR_EINVAL, "subscribe: the subscriber, or one of its signals, is null");
    }
    weir__guest *guest = weir_allocate(&lobby->allocator, sizeof *guest, _Alignof(weir__guest));
    if (!guest) {
        weir__subscriber_reject(subscriber, &no_memory, NULL);
        return WEIR_OK;
    }
    *guest = (weir__guest){.lobby = lobby, .handles = 1, .subscriber = subscriber};
    weir_graph_retain(lobby->graph);

    const weir_subscription subscription = {&live, guest};
    if (greet) guest->greeting = ops->on_subscribe(subscriber.context, subscription);
    if (guest->greeting < WEIR_OK) cancel(guest);
    if (knock(lobby, guest)) return WEIR_OK;
    if (greet)
        weir__guest_dismiss(guest, &lobby->ending);
    else
        weir__subscriber_reject(weir__guest_transfer(guest), &lobby->ending, lobby->graph);
    return WEIR_OK;
}

/* Under the lock. */
static void move_waiting(weir__lobby *lobby, weir__guests *guests) {
    while (lobby->waiting.count) weir__guests_push(guests, weir__guests_pop(&lobby->waiting));
    atomic_store(&lobby->knocked, false);
}

bool weir__lobby_admit(weir__lobby *lobby, weir__guests *guests) {
    if (atomic_load(&lobby->news)) atomic_store(&lobby->news, false);
    if (!atomic_load(&lobby->knocked)) return false;
    pthread_mutex_lock(&lobby->lock);
    move_waiting(lobby, guests);
    bool released = lobby->released;
    pthread_mutex_unlock(&lobby->lock);
    return released;
}

void weir__lobby_set_ending(weir__lobby *lobby, weir_status outcome) {
    static const weir_error cancelled = {.status = WEIR_CANCELLED,
                                         .message = "the publisher's graph was cancelled"};
    static const weir_error closed = {.status = WEIR_ECLOSED,
                                      .message = "the publisher takes no more subscribers"};
    if (outcome == WEIR_CANCELLED)
        lobby->ending = cancelled;
    else
        lobby->ending = outcome < WEIR_OK ? *weir_last_error() : closed;
}

void weir__lobby_close(weir__lobby *lobby, weir__guests *guests) {
    pthread_mutex_lock(&lobby->lock);
    move_waiting(lobby, guests);
    lobby->closed = true;
    pthread_mutex_unlock(&lobby->lock);
}
