/* The timer port. */
#include "port/group.h"
#include "port/wake.h"

#include <inttypes.h>
#include <weir/timer.h>

#define LONG_DELAY (5 * WEIR_SECOND)
#define COARSE_LAG (20 * WEIR_MS) /* two ticks of the slowest kernel */

enum { HOLDS_NOTHING, HOLDS, HURRIED };

struct timer {
    struct custom custom;
    weir_time deadline, period;
    uint64_t ticks; /* as of the look that admitted this turn */
    bool set_anew;  /* since that look */
    bool flushes;
    ATOMIC(int) hold; /* if it flushes */
};

static weir_time now_of(const weir_port *port) {
    return weir_runtime_now(graph_of(port->actor)->runtime);
}

/* Putting the deadline back leaves the alarm where it is, so a timeout that is renewed for each
 * item never touches the heap. */
static bool alarm_covers(const struct timer *timer) {
    return alarm_comes_by(&timer->custom.alarm, timer->deadline);
}

static NOINLINE weir_status consult_clock(struct timer *timer) {
    weir_time now = now_of(timer->custom.port);
    if (atomic_get(&timer->hold, RELAXED) == HURRIED) timer->deadline = MIN(timer->deadline, now);
    if (now >= timer->deadline) {
        timer->ticks =
            1 + (timer->period ? (uint64_t)((now - timer->deadline) / timer->period) : 0);
        return WEIR_OK;
    }
    weir_port_wake_at(timer->custom.port, timer->deadline);
    return WEIR_EAGAIN;
}

static weir_status ready(struct custom *custom) {
    struct timer *timer = (struct timer *)custom;
    timer->ticks = 0;
    timer->set_anew = false;
    bool waits = atomic_get(&timer->hold, RELAXED) != HURRIED &&
                 (timer->deadline == WEIR_NEVER || alarm_covers(timer));
    return waits ? WEIR_EAGAIN : consult_clock(timer);
}

static bool settle(struct custom *custom, bool admitted) {
    (void)admitted; /* the turn may have switched it off since */
    struct timer *timer = (struct timer *)custom;
    bool expired = timer->ticks;
    if (expired && !timer->set_anew) {
        weir_time last = timer->deadline + (weir_time)(timer->ticks - 1) * timer->period;
        timer->deadline = timer->period ? time_after(last, timer->period) : WEIR_NEVER;
        atomic_set(&timer->hold, HOLDS_NOTHING, RELAXED);
    }
    timer->ticks = 0;
    return expired;
}

/* A look that led to no turn must not count for a later turn that another port admits. */
static void release(struct custom *custom) { ((struct timer *)custom)->ticks = 0; }

static bool can_help(struct custom *custom, struct inquiry *inquiry) {
    return ((const struct timer *)custom)->deadline != WEIR_NEVER;
}

static bool step_stop(struct custom *custom, const weir_graph *root, enum stop_step step) {
    int holds = HOLDS;
    if (step != STOP_FLUSH ||
        !atomic_cas(&((struct timer *)custom)->hold, &holds, HURRIED, RELAXED))
        return false;
    weir__port_post(custom->port);
    return true;
}

static const struct port_ops timer_ops = {.name = "timer",
                                          .ready = ready,
                                          .release = release,
                                          .settle = settle,
                                          .can_help = can_help,
                                          .step_stop = step_stop,
                                          .is_quick = true};

weir_port *weir_timer_new(weir_actor *actor) {
    struct timer *timer = weir__custom_new(actor, &timer_ops, sizeof *timer, "weir_timer_new");
    if (!timer) return NULL;
    timer->deadline = WEIR_NEVER;
    return timer->custom.port;
}

void weir_timer_set_flushes(weir_port *port) {
    struct timer *timer = custom_of(port, &timer_ops, "weir_timer_set_flushes");
    if (timer) timer->flushes = true;
}

bool weir__timer_holds(const struct custom *custom) {
    return custom->ops == &timer_ops &&
           atomic_get(&((const struct timer *)custom)->hold, RELAXED) != HOLDS_NOTHING;
}

static inline void set(struct timer *timer, weir_time deadline, weir_time period) {
    weir_port *port = timer->custom.port;
    timer->deadline = deadline;
    timer->period = period;
    timer->set_anew = true;
    if (timer->flushes)
        atomic_set(&timer->hold, deadline == WEIR_NEVER ? HOLDS_NOTHING : HOLDS, RELAXED);
    if (deadline == WEIR_NEVER) {
        weir_port_wake_at(port, WEIR_NEVER);
    } else if (port->kind & PORT_MEMBER && !alarm_covers(timer)) {
        weir__member_hint(port);
    }
}

void weir_timer_at(weir_port *port, weir_time deadline) {
    struct timer *timer = custom_of(port, &timer_ops, "weir_timer_at");
    if (!timer) return;
    port_check_deadline(port, deadline, "weir_timer_at");
    set(timer, deadline, 0);
}

void weir_timer_after(weir_port *port, weir_time delay) {
    struct timer *timer = custom_of(port, &timer_ops, "weir_timer_after");
    if (!timer) return;
    /* To read the clock would be much of what an idle timeout costs for each item. */
    bool rough = delay >= LONG_DELAY && alarm_is_set(&timer->custom.alarm) &&
                 graph_of_port(port)->runtime->kind != WEIR_SIMULATION;
    set(timer, time_after(rough ? weir__coarse_clock() + COARSE_LAG : now_of(port), delay), 0);
}

void weir_timer_every(weir_port *port, weir_time period) {
    struct timer *timer = custom_of(port, &timer_ops, "weir_timer_every");
    if (!timer) return;
    if (period > 0) {
        set(timer, time_after(now_of(port), period), period);
    } else {
        weir__refuse(port->actor, port, WEIR_EINVAL, "a period of %" PRId64 " ns is not positive",
                     period);
    }
}

uint64_t weir_timer_ticks(weir_port *port) {
    const struct timer *timer = custom_of(port, &timer_ops, "weir_timer_ticks");
    return timer ? timer->ticks : 0;
}
