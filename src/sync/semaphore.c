/* The semaphore, and its port. */
#include "sync/semaphore.h"

#include "port/wait.h"

static bool take(weir_semaphore *semaphore, size_t count) {
    /* Seq_cst: pairs with the operation in weir_semaphore_release(): see waitlist.h. */
    size_t permits = atomic_get(&semaphore->permits, SEQ_CST);
    while (permits >= count)
        if (atomic_cas(&semaphore->permits, &permits, permits - count, SEQ_CST)) return true;
    return false;
}

static bool is_closed(const weir_semaphore *semaphore) {
    return atomic_get(&semaphore->closed, SEQ_CST);
}

static weir_status grant(struct waitlist *list, struct waiter *waiter) {
    weir_semaphore *semaphore = container_of(list, weir_semaphore, waiters);
    if (is_closed(semaphore)) return WEIR_ECLOSED;
    return take(semaphore, waiter->count) ? WEIR_OK : WEIR_EAGAIN;
}

static void describe(const void *subject, weir_port_snapshot *view) {
    const weir_semaphore *semaphore = subject;
    weir_time released = atomic_get(&semaphore->released_at, RELAXED);
    view->kind = semaphore->owner ? "pool" : "permit";
    view->shared_name = semaphore->name;
    view->capacity = semaphore->limit == WEIR_MAX_PERMITS ? 0 : semaphore->limit;
    view->fill = weir_semaphore_available(semaphore);
    if (released) view->idle_for = weir__clock() - released;
}

static size_t size_of_semaphore(const char *name) {
    return sizeof(weir_semaphore) + strlen(name) + 1;
}

weir_semaphore *weir_semaphore_new(size_t permits, const weir_semaphore_options *options) {
    static const weir_semaphore_options defaults;
    if (!options) options = &defaults;
    if (!WEIR_CHECK_RESERVED(NULL, options)) return NULL;
    const char *name = options->name ? options->name : "semaphore";
    size_t limit = options->limit ? MIN(options->limit, WEIR_MAX_PERMITS) : WEIR_MAX_PERMITS;
    if (permits > limit) {
        weir_fail(WEIR_ELIMIT, "semaphore \"%s\": %zu permits are past its limit of %zu", name,
                  permits, limit);
        return NULL;
    }
    weir_semaphore *semaphore =
        weir_allocate(options->allocator, size_of_semaphore(name), CACHE_LINE);
    if (!semaphore) {
        weir_fail(WEIR_ENOMEM, "semaphore \"%s\": out of memory", name);
        return NULL;
    }
    memset(semaphore, 0, sizeof *semaphore);
    memcpy(semaphore->name, name, strlen(name) + 1);
    if (options->allocator) semaphore->allocator = *options->allocator;
    atomic_set(&semaphore->permits, permits, RELAXED);
    atomic_set(&semaphore->handles, 1, RELAXED);
    semaphore->waiters.grant = grant;
    semaphore->limit = limit;
    semaphore->rank = weir__next_rank();
    return semaphore;
}

weir_semaphore *weir_semaphore_retain(weir_semaphore *semaphore) {
    if (semaphore) atomic_add(&semaphore->handles, 1, RELAXED);
    return semaphore;
}

void weir_semaphore_free(weir_semaphore *semaphore) {
    /* Acq_rel: the last to let go sees all that the others did. */
    if (semaphore && atomic_sub(&semaphore->handles, 1, ACQ_REL) == 1)
        weir_deallocate(&semaphore->allocator, semaphore, size_of_semaphore(semaphore->name));
}

static weir_status refuse_null(void) { return weir_fail(WEIR_EMISUSE, "the semaphore is NULL"); }

static weir_status refuse_closed(const weir_semaphore *semaphore) {
    return weir_fail(WEIR_ECLOSED, "semaphore \"%s\" is closed", semaphore->name);
}

static weir_status check_count(const weir_semaphore *semaphore, size_t count) {
    if (unlikely(!semaphore)) return refuse_null();
    if (likely(count <= semaphore->limit)) return WEIR_OK;
    return weir_fail(WEIR_ELIMIT,
                     "semaphore \"%s\": asked for %zu permits, but it is limited to %zu",
                     semaphore->name, count, semaphore->limit);
}

weir_status weir_semaphore_try_acquire(weir_semaphore *semaphore, size_t count) {
    weir_status status = check_count(semaphore, count);
    if (status != WEIR_OK) return status;
    if (is_closed(semaphore)) return refuse_closed(semaphore);
    if (!count) return WEIR_OK;
    return !waitlist_wanted(&semaphore->waiters) && take(semaphore, count) ? WEIR_OK : WEIR_EAGAIN;
}

weir_status weir_semaphore_acquire(weir_semaphore *semaphore, size_t count, weir_time deadline) {
    weir_status status = weir__may_wait(deadline, "weir_semaphore_acquire");
    if (status == WEIR_OK) status = weir_semaphore_try_acquire(semaphore, count);
    if (status != WEIR_EAGAIN || !deadline) return status;
    struct thread_wait wait = {.list = &semaphore->waiters,
                               .subject = semaphore,
                               .describe = describe,
                               .role = WEIR_PORT_OTHER,
                               .waiter.count = count};
    status = weir__wait(&wait, deadline, true);
    return status == WEIR_ECLOSED ? refuse_closed(semaphore) : status;
}

static void note_release(weir_semaphore *semaphore) {
    atomic_set(&semaphore->released_at, weir__rough_now(), RELAXED);
    const weir_actor *actor = current_actor();
    /* A background actor outlives a stop, and so is as good as outside. */
    const void *own = actor && !actor->info->background ? (const void *)graph_of(actor) : semaphore;
    const void *known = atomic_get(&semaphore->releaser, RELAXED);
    if (likely(known == own || known == semaphore)) return;
    if (known || (!atomic_cas(&semaphore->releaser, &known, own, RELAXED) && known != own))
        atomic_set(&semaphore->releaser, semaphore, RELAXED);
}

weir_status weir_semaphore_release(weir_semaphore *semaphore, size_t count) {
    if (!semaphore) return refuse_null();
    note_release(semaphore);
    size_t permits = atomic_get(&semaphore->permits, RELAXED);
    do {
        if (unlikely(permits > semaphore->limit || count > semaphore->limit - permits))
            return weir_fail(WEIR_ELIMIT,
                             "semaphore \"%s\": releasing %zu permits to the %zu that are free "
                             "would pass its limit of %zu",
                             semaphore->name, count, permits, semaphore->limit);
    } while (!atomic_cas(&semaphore->permits, &permits, permits + count, SEQ_CST));
    waitlist_changed(&semaphore->waiters);
    return WEIR_OK;
}

void weir_semaphore_close(weir_semaphore *semaphore) {
    if (!semaphore) return;
    atomic_set(&semaphore->closed, true, SEQ_CST);
    waitlist_changed(&semaphore->waiters);
}

size_t weir_semaphore_available(const weir_semaphore *semaphore) {
    return semaphore ? atomic_get(&semaphore->permits, RELAXED) : 0;
}

/* ---- The port ---- */

static weir_status ready(struct custom *custom) {
    (void)custom;
    return WEIR_OK;
}

/* Nobody can say whether a permit will come. But an error must not wait for one for ever, nor a
 * stop, which may have ended the only actor that has ever released any. */
static bool can_help(struct custom *custom, struct inquiry *inquiry) {
    struct permit *permit = (struct permit *)custom;
    const weir_graph *graph = graph_of_port(custom->port);
    bool doubtful =
        inquiry->failing || (!inquiry->family && signals_of(graph) & SIGNAL_STOP &&
                             atomic_get(&permit->semaphore->releaser, RELAXED) == graph);
    if (!doubtful || waiter_status(&permit->place.waiter) != WEIR_EAGAIN) return true;
    if (!permit->gives_up_at) permit->gives_up_at = inquiry->now + PATIENCE;
    bool gives_up = inquiry->now >= permit->gives_up_at;
    if (!gives_up) inquiry->again = MIN(inquiry->again, permit->gives_up_at);
    inquiry->gave_up |= gives_up;
    return !gives_up;
}

static weir_status claim(struct custom *custom) {
    struct permit *permit = (struct permit *)custom;
    weir_semaphore *semaphore = permit->semaphore;
    struct waiter *waiter = &permit->place.waiter;
    weir_status status = WEIR_OK;
    if (permit->state == PERMIT_WAITING) status = waiter_status(waiter);
    if (permit->state == PERMIT_IDLE) {
        waiter->count = permit->count;
        status = weir_semaphore_try_acquire(semaphore, permit->count);
        if (status == WEIR_EAGAIN) {
            permit->state = PERMIT_WAITING;
            status = weir__waitlist_add(&semaphore->waiters, waiter);
        }
    }
    if (status == WEIR_OK) permit->state = PERMIT_HELD;
    /* A member that waits for one permit can stay in line, for it keeps none from those behind. */
    if (status == WEIR_EAGAIN && custom->port->kind & PORT_MEMBER && waiter->count > 1)
        weir__member_keeps_claim(custom);
    return status == WEIR_ECLOSED ? weir__actor_fail(custom->port->actor, refuse_closed(semaphore))
                                  : status;
}

static void release(struct custom *custom) {
    struct permit *permit = (struct permit *)custom;
    weir_semaphore *semaphore = permit->semaphore;
    struct waiter *waiter = &permit->place.waiter;
    if (permit->state == PERMIT_WAITING)
        weir__waitlist_remove(&semaphore->waiters, waiter, WEIR_ETIMEOUT);
    if (permit->state == PERMIT_HELD ||
        (permit->state == PERMIT_WAITING && waiter_status(waiter) == WEIR_OK)) {
        /* These were the semaphore's all along, so its limit does not apply. */
        atomic_add(&semaphore->permits, waiter->count, SEQ_CST);
        waitlist_changed(&semaphore->waiters);
    }
    permit->state = PERMIT_IDLE;
    permit->gives_up_at = 0;
}

static bool settle(struct custom *custom, bool admitted) {
    (void)admitted;
    struct permit *permit = (struct permit *)custom;
    bool taken = permit->state == PERMIT_TAKEN;
    release(custom);
    return taken;
}

static void close_port(struct custom *custom, weir_status outcome) {
    (void)outcome;
    struct permit *permit = (struct permit *)custom;
    release(custom);
    weir__waitlist_remove(&permit->semaphore->waiters, &permit->place.waiter, WEIR_ETIMEOUT);
}

static const struct port_ops permit_ops = {
    .name = "permit",
    .ready = ready,
    .claim = claim,
    .release = release,
    .settle = settle,
    .can_help = can_help,
    .close = close_port,
    .describe = describe,
    .if_doubled = "two ports on semaphore \"%s\" could deadlock; use one, with their sum"};

static bool count_fits(weir_actor *actor, const weir_port *port, const weir_semaphore *semaphore,
                       size_t count) {
    weir_status status = check_count(semaphore, count);
    if (status != WEIR_OK) weir__refuse(actor, port, status, "%s", weir_last_error()->message);
    return status == WEIR_OK;
}

static void let_go(void *semaphore) { weir_semaphore_free(semaphore); }

weir_port *weir_permit_new(weir_actor *actor, weir_semaphore *semaphore, size_t count) {
    if (!actor || !count_fits(actor, NULL, semaphore, count)) return NULL;
    if (!weir_graph_defer(graph_of(actor), let_go, weir_semaphore_retain(semaphore))) return NULL;
    struct permit *permit = weir__custom_new(actor, &permit_ops, sizeof *permit, "weir_permit_new");
    if (!permit) return NULL;
    permit->custom.subject = permit->semaphore = semaphore;
    permit->count = count;
    permit->custom.rank = semaphore->rank;
    weir__port_waiter_init(&permit->place, &permit->custom);
    return permit->custom.port;
}

struct permit *weir__permit_of(weir_port *port, const char *call) {
    return custom_of(port, &permit_ops, call);
}

bool weir__permit_take(struct permit *permit, const char *call) {
    if (permit->state == PERMIT_HELD) {
        permit->state = PERMIT_TAKEN;
        return true;
    }
    weir__refuse(permit->custom.port->actor, permit->custom.port, WEIR_EMISUSE,
                 "%s, but the port holds nothing of \"%s\" for this turn", call,
                 permit->semaphore->name);
    return false;
}

void weir_permit_take(weir_port *port) {
    struct permit *permit = weir__permit_of(port, "weir_permit_take");
    if (permit && permit->semaphore->owner) {
        weir__refuse(port->actor, port, WEIR_EMISUSE,
                     "weir_permit_take would lose its buffer; use weir_pool_take");
    } else if (permit) {
        weir__permit_take(permit, "weir_permit_take");
    }
}

void weir_permit_set_count(weir_port *port, size_t count) {
    struct permit *permit = weir__permit_of(port, "weir_permit_set_count");
    if (!permit || count == permit->count ||
        !count_fits(port->actor, port, permit->semaphore, count))
        return;
    permit->count = count;
    if (permit->state != PERMIT_WAITING) return;
    /* A member of a group may be in line for the old count. */
    release(&permit->custom);
    weir_port_wake(port);
}
