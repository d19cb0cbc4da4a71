/* Waking the actor of a custom port, from any thread and at a time.
 *
 * A worker of the actor's own runtime does it directly. Other threads take no lock that a worker
 * needs: they post mail that is part of the port, with a hold on its graph. */
#include "port/wake.h"

/* The values of `posted`. */
enum { IDLE, POSTED, DELIVERING };

/* The port that the actor has to be parked on, or NULL for any. Who waits in line has something to
 * use or give back wherever it is parked, and a stream's news may be an ending. */
static const weir_port *awaited_for(struct custom *custom) {
    weir_port *port = custom->port;
    bool anywhere = custom->subject || custom->ops->claim;
    if (!(port->kind & PORT_MEMBER)) return anywhere ? NULL : port;
    weir__member_hint(port);
    if (custom->ops->release && custom->subject && !atomic_swap(&custom->served, true, ACQ_REL))
        stack_push(&port->actor->info->served, &custom->next_served);
    return anywhere ? NULL : weir__member_group(port);
}

static void pass_on(struct custom *custom) {
    if (custom->ops->pass_on) custom->ops->pass_on(custom);
}

static void wake(struct worker *waker, struct custom *custom) {
    if (!weir__wake(waker, &custom->port->actor->task, awaited_for(custom))) pass_on(custom);
}

/* Acq_rel: pairs with the swap in prepare_post(), for the wakes that found it posted. */
static void begin_delivery(struct custom *custom) {
    atomic_swap(&custom->posted, DELIVERING, ACQ_REL);
}

static void end_delivery(struct custom *custom) {
    uint8_t delivering = DELIVERING;
    /* Release: pairs with the acquire in port_is_posted(). */
    atomic_cas(&custom->posted, &delivering, IDLE, RELEASE);
    weir__graph_let_go(graph_of_port(custom->port), HOLD);
}

static void deliver(struct mail *mail, struct worker *worker) {
    struct custom *custom = container_of(mail, struct custom, mail);
    begin_delivery(custom);
    wake(worker, custom);
    end_delivery(custom);
}

/* Whether wakes have any effect yet. If not, the first look at the port is still to come. */
static bool has_launched(weir_graph *graph) {
    /* Release: pairs with the operation that sets the signal, which thereby sees the news. */
    return signals_of(graph) & SIGNAL_STARTED ||
           atomic_or(&graph->signals, 0, ACQ_REL) & SIGNAL_STARTED;
}

/* Returns whether the caller is to send the port's mail. */
static bool prepare_post(struct custom *custom) {
    weir_graph *graph = graph_of_port(custom->port);
    return has_launched(graph) && atomic_swap(&custom->posted, POSTED, ACQ_REL) != POSTED &&
           weir__graph_hold(graph, HOLD);
}

static void post(struct custom *custom) {
    const weir_actor *actor = custom->port->actor;
    weir__post_nearby(graph_of(actor)->runtime, home_of(&actor->task), &custom->mail);
}

/* A blocking actor's thread is woken directly, if that takes no waiting. */
static NOINLINE void send(struct wakeup *wakeup) {
    struct custom *custom = container_of(wakeup, struct custom, wakeup);
    weir_actor *actor = custom->port->actor;
    if (!actor->info->blocking || !try_lock(&actor->info->blocking->worker.lock)) {
        post(custom);
        return;
    }
    begin_delivery(custom);
    if (!weir__wake_locked(NULL, &actor->task, awaited_for(custom))) pass_on(custom);
    end_delivery(custom);
}

/* Does all of a wake that needs no system call, and returns the rest. */
static struct wakeup *begin_wake(struct custom *custom) {
    const struct actor_info *info = custom->port->actor->info;
    struct worker *worker = worker_in(info->graph->runtime);
    if (!worker || info->blocking) return prepare_post(custom) ? &custom->wakeup : NULL;
    if (has_launched(info->graph)) wake(worker, custom);
    return NULL;
}

FLATTEN void weir_port_wake(weir_port *port) {
    if (!port || port_is_link(port)) return;
    struct custom *custom = port->custom;
    /* Release: pairs with the acquire in user_ready(). Whoever raised the flag wakes the actor. */
    if (custom->is_flag && atomic_swap(&custom->raised, true, RELEASE)) return;
    struct wakeup *rest = begin_wake(custom);
    if (rest) send(rest);
}

void weir__port_post(weir_port *port) {
    if (prepare_post(port->custom)) post(port->custom);
}

static struct wakeup *wake_waiter(struct waiter *waiter) {
    if (waiter_status(waiter) == WEIR_DONE) return NULL; /* its work has been done for it */
    return begin_wake(container_of(waiter, struct port_waiter, waiter)->custom);
}

void weir__port_waiter_init(struct port_waiter *waiter, struct custom *custom) {
    waiter->waiter.wake = wake_waiter;
    waiter->custom = custom;
}

/* ---- The waker, which is a port with a reference to its graph's memory ---- */

weir_waker *weir_waker_new(weir_port *port) {
    if (port) weir__graph_reference(graph_of_port(port));
    return (weir_waker *)port;
}

weir_waker *weir_waker_retain(weir_waker *waker) { return weir_waker_new((weir_port *)waker); }

void weir_waker_free(weir_waker *waker) {
    if (waker) weir__graph_unreference(graph_of_port((weir_port *)waker));
}

void weir_waker_wake(weir_waker *waker) { weir_port_wake((weir_port *)waker); }

/* ---- Alarms ---- */

static void fire(struct alarm *alarm) {
    weir_port_wake(container_of(alarm, struct custom, alarm)->port);
}

void weir_port_wake_at(weir_port *port, weir_time deadline) {
    if (!port || port_is_link(port)) return;
    struct alarm *alarm = &port->custom->alarm;
    if (deadline == WEIR_NEVER || port_has(port, PORT_CLOSED)) {
        weir__alarm_unset(alarm);
        return;
    }
    port_check_deadline(port, deadline, "weir_port_wake_at");
    /* A blocking actor minds its own alarms, unless they are in virtual time. */
    struct worker *worker = worker_of(port->actor);
    bool elsewhere = worker->solo && worker->runtime->kind == WEIR_SIMULATION;
    weir__alarm_set(alarm, &(elsewhere ? worker->runtime->workers : worker)->timers, deadline);
    if (elsewhere) weir__graph_signal(graph_of_port(port), 0);
}

void weir__wake_init(struct custom *custom) {
    custom->mail.deliver = deliver;
    custom->wakeup.send = send;
    custom->alarm.fire = fire;
}
