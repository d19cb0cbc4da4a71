/* A graph has stalled when all its actors are parked, and no help can come from outside. What that
 * means depends on the graph:
 *
 *   - If an error is on its way, it will never arrive, and becomes the result where it is.
 *   - If the graph is stopping, its queues, its waits for futures and its idle cycles end.
 *   - Otherwise it is a deadlock.
 *
 * A survey looks at the actors one by one while the runtime goes on. The first that is running, or
 * can be helped, ends it, and becomes a witness: the graph is surveyed again only when that actor
 * has next parked or ended, and then not before its worker is idle or some milliseconds have
 * passed. So quiet graphs cost nothing, and busy ones next to nothing. If a survey finds no
 * witness, a second pass checks that no actor has run since the first saw it. There has then been a
 * moment at which all were parked. They still are, for a port on whose behalf any other thread is
 * at work says that it can be helped. */
#include "ending/stall.h"

#include "ending/deadlock.h"
#include "ending/ending.h"
#include "ending/fault.h"
#include "ending/walk.h"
#include "port/wake.h"

/* What a survey makes of an actor. Only that of a stopping graph's family uses the middle two. */
enum standing {
    STUCK,
    AWAITS_ITEM, /* it could be helped, but has nothing to work on, as a batch with its timer */
    MAY_AWAIT,   /* the same, but it is parked on something else, or belongs to a child */
    ACTIVE
};

struct survey {
    struct inquiry inquiry;
    struct worker *worker;
    enum standing standing; /* the highest so far */
    size_t parked;          /* how many actors the first pass has marked, less the second's */
    weir_actor *stuck;      /* one that is in the foreground */
    /* The rest is for a stop. */
    size_t open_ways;    /* when the survey began */
    struct walk walk;    /* from the graph's actors that may yet put an item */
    bool lacks_permit;   /* an actor has waited long for one, */
    bool withholds_item; /* which may be with an item that waits for another input */
    bool has_children;
    enum stop_step step;
    size_t to_step, stepped; /* ports */
};

static struct survey begin_survey(weir_graph *graph, struct worker *worker, bool family,
                                  bool failing) {
    return (struct survey){.inquiry = {.graph = graph,
                                       .serial = weir__next_serial(),
                                       .family = family,
                                       .failing = failing,
                                       .now = atomic_get(&worker->ticked_at, RELAXED),
                                       .again = WEIR_NEVER},
                           .worker = worker};
}

/* ---- One actor ---- */

/* For an actor that can be helped, in a family that is stopping. */
static enum standing grade(const weir_actor *actor, const weir_port *parked_on, bool in_child) {
    bool has_input = false;
    for (const weir_port *port = actor->ports; port; port = port->next) {
        if (!(port->kind & PORT_IN) || port_has(port, PORT_CLOSED)) continue;
        if (port_is_link(port) && link_is_ready(port)) return ACTIVE;
        has_input |= !(atomic_get(&port->ending, RELAXED) & END_MASK);
    }
    if (actor->info->stops_late)
        return weir__awaited_port(parked_on)->kind & PORT_OUT ? ACTIVE : AWAITS_ITEM;
    if (!has_input) return ACTIVE;
    return !in_child && weir__awaited_port(parked_on)->kind & PORT_IN ? AWAITS_ITEM : MAY_AWAIT;
}

static bool has_mail(const weir_actor *actor) {
    for (const weir_port *port = actor->ports; port; port = port->next)
        if (port_is_posted(port)) return true;
    return false;
}

/* Whether a wake for the actor is on its way. */
static bool is_due(const weir_actor *actor) {
    return (!(actor->task.flags & ACTOR_ENDING) && weir_actor_interrupted(actor)) ||
           has_mail(actor);
}

static bool can_be_helped(const weir_actor *actor, const weir_port *parked_on,
                          struct inquiry *inquiry) {
    if (port_can_help(parked_on, inquiry)) return true;
    /* The ending of an empty queue can end the actor, wherever it is parked. */
    for (const weir_port *port = actor->ports; port_is_condition(port); port = port->next)
        if (port->kind & PORT_IN && !port_has(port, PORT_OFF | PORT_CLOSED) &&
            port_can_help(port, inquiry))
            return true;
    return false;
}

/* Asks the ports of a parked actor, whose home is locked, and leaves its home locked again. It
 * counts as running meanwhile, which keeps its turns away. Returns whether it is to be woken. */
static bool borrow(struct survey *survey, weir_actor *actor, enum standing *standing) {
    struct task *task = &actor->task;
    struct worker *home = home_of(task);
    weir_port *port = task->parked_on;
    task->schedule = RUNNING;
    task->parked_on = NULL;
    /* Release: pairs with the acquire in weir__lock_home(). Its old home could wake it unasked. */
    if (!home->solo) atomic_set(&task->home, survey->worker, RELEASE);
    unlock(&home->lock);

    struct inquiry *inquiry = &survey->inquiry;
    bool in_child = graph_of(actor) != inquiry->graph;
    inquiry->gave_up &= !inquiry->family;
    bool helped = can_be_helped(actor, port, inquiry);
    bool due = (!helped || inquiry->family) && is_due(actor);
    bool graded = inquiry->family && !inquiry->in_transit;
    if (helped) *standing = graded ? grade(actor, port, in_child) : ACTIVE;
    if (!helped && inquiry->family && inquiry->gave_up) {
        survey->lacks_permit = true;
        *standing = in_child ? MAY_AWAIT : AWAITS_ITEM;
        actor_attend(actor, WITNESS);
    }
    /* What is in transit may go to another, and then this witness is never woken. */
    if (inquiry->in_transit) inquiry->again = MIN(inquiry->again, inquiry->now + WEIR_MS);

    weir__lock_home(task);
    task->parked_on = port;
    return due || task->schedule == NOTIFIED;
}

/* Such a source waits for another actor, whatever its schedule is. */
static bool awaits_demand(const weir_actor *actor) {
    return actor->info->blocking && atomic_get(&actor->info->blocking->deferred, RELAXED);
}

/* For a parked actor of a stopping family, whose home is locked: notes what may yet move. */
static void note_items(struct survey *survey, weir_actor *actor, enum standing standing) {
    unsigned awaited = weir__awaited_port(actor->task.parked_on)->kind;
    if ((standing != STUCK || awaited & PORT_OUT) && graph_of(actor) == survey->walk.graph)
        weir__walk_visit(&survey->walk, actor);
    if (standing == STUCK && awaited & PORT_IN && weir__has_items(actor))
        survey->withholds_item = true;
}

/* Returns whether the actor has yet to end. */
static bool examine(struct survey *survey, weir_actor *actor) {
    struct task *task = &actor->task;
    /* Skip helpers such as watchdogs: they have no links, so they cannot unblock one. */
    if (weir__is_helper(actor)) return false;
    if (awaits_demand(actor)) {
        survey->parked++;
        return true;
    }
    weir__lock_home(task);
    int schedule = task->schedule;
    enum standing standing = schedule < ENDED ? ACTIVE : STUCK;
    bool wakes =
        schedule >= PARKED && actor->info->has_custom_ports && borrow(survey, actor, &standing);
    if (wakes) standing = ACTIVE;
    if (standing > survey->standing) {
        survey->standing = standing;
        actor_attend(actor, WITNESS);
        /* One that is running may be past looking at its attention. */
        if (schedule == RUNNING) task->schedule = NOTIFIED;
    }
    if (wakes) {
        weir__place(survey->worker, task);
        return true;
    }
    if (schedule >= PARKED) {
        /* A survey that has been overtaken must not leave marks for the newer one to trust. */
        bool newest = atomic_get(&graph_of(actor)->stall.survey, RELAXED) == survey;
        task->schedule = newest ? STILL : PARKED;
        survey->parked++;
        if (survey->inquiry.family) note_items(survey, actor, standing);
        if (!survey->stuck && !actor->info->background) survey->stuck = actor;
    }
    unlock(&home_of(task)->lock);
    return schedule != ENDED;
}

static void examine_again(struct survey *survey, const weir_actor *actor) {
    /* A blocking actor may have posted it a wake since the first pass, and then parked itself. */
    if (actor->info->has_custom_ports && has_mail(actor)) return;
    struct worker *home = weir__lock_home(&actor->task);
    survey->parked -= actor->task.schedule == STILL || awaits_demand(actor);
    unlock(&home->lock);
}

bool weir__witness_stands(weir_actor *actor, const weir_port *port) {
    weir_graph *graph = graph_of(actor);
    bool plain = !atomic_get(&graph->undecided, RELAXED) &&
                 !(signals_of(graph) & SIGNALS_FOR_TURNS) &&
                 !atomic_get(&graph->stall.concerns_parent, RELAXED);
    struct inquiry inquiry = {.graph = graph};
    return plain && port_can_help(port, &inquiry) && !inquiry.in_transit;
}

/* ---- One graph. Each of these returns whether the survey goes on. ---- */

static bool first_pass(struct survey *survey, weir_graph *graph) {
    /* Seq_cst: another survey's marks come after its own store, which second_pass() then sees. */
    atomic_set(&graph->stall.survey, survey, SEQ_CST);
    bool own = graph == survey->inquiry.graph, alive = false;
    /* The last witness is the likeliest next. */
    weir_actor *actor = own ? graph->stall.resume_at : NULL;
    for (size_t i = 0; i < graph->actor_count && survey->standing != ACTIVE; i++) {
        actor = i && actor->next ? actor->next : !i && actor ? actor : graph->actors;
        alive |= examine(survey, actor) && !actor->info->background;
    }
    if (own) graph->stall.resume_at = actor;
    survey->has_children |= !own;
    if (!own && !alive) {
        /* Unless it waits for children, it is about to end, and its done callback may send. */
        weir__mutex_lock(&graph->mutex);
        if (!graph->children) survey->standing = ACTIVE;
        weir__mutex_unlock(&graph->mutex);
    }
    return survey->standing != ACTIVE;
}

static bool second_pass(struct survey *survey, weir_graph *graph) {
    for (const weir_actor *actor = graph->actors; actor; actor = actor->next)
        examine_again(survey, actor);
    return atomic_get(&graph->stall.survey, SEQ_CST) == survey;
}

static void step_port(struct survey *survey, const weir_port *port, enum stop_step step) {
    const weir_graph *root = survey->inquiry.graph;
    /* A thread that has just closed an earlier queue has taken this step itself. */
    if (!survey->stepped && atomic_get(&root->stall.open_ways, RELAXED) != survey->open_ways) {
        survey->stepped = survey->to_step = 1;
    } else if (port->custom->ops->step_stop(port->custom, root, step)) {
        survey->stepped++;
    } else if (step == STOP_OLDEST && port_awaits_stop(port)) {
        survey->to_step = survey->stepped;
    }
}

static bool step_ports(struct survey *survey, weir_graph *graph) {
    for (const weir_actor *actor = graph->actors; actor; actor = actor->next) {
        /* The queue of a first cycle has senders, but they wait for nothing else. */
        bool heads_cycle = graph == survey->inquiry.graph && attention_of(actor) & VISITED;
        for (const weir_port *port = actor->ports; port; port = port->next)
            if (survey->stepped < survey->to_step && !port_is_link(port) &&
                port->custom->ops->step_stop)
                step_port(survey, port, heads_cycle ? STOP_STALLED : survey->step);
    }
    return survey->stepped < survey->to_step;
}

/* ---- A graph and its descendants ---- */

/* Takes a hold on the child after `previous`, or the first. Clears `*goes_on` if that is ending. */
static weir_graph *hold_child(weir_graph *graph, const weir_graph *previous, bool *goes_on) {
    weir__mutex_lock(&graph->mutex);
    struct list_node *node = previous ? previous->sibling.next : graph->children;
    weir_graph *child = node ? container_of(node, weir_graph, sibling) : NULL;
    if (child) {
        atomic_set(&child->stall.concerns_parent, true, RELAXED);
        *goes_on = weir__graph_hold(child, HOLD);
    }
    weir__mutex_unlock(&graph->mutex);
    return *goes_on ? child : NULL;
}

/* Visits the family depth first, with a hold on each graph of the path, until a visit says no. */
static bool walk_family(struct survey *survey, bool (*visit)(struct survey *, weir_graph *)) {
    weir_graph *root = survey->inquiry.graph, *graph = root, *previous = NULL;
    bool goes_on = visit(survey, root);
    for (;;) {
        weir_graph *child = goes_on ? hold_child(graph, previous, &goes_on) : NULL;
        if (previous) weir__graph_let_go(previous, HOLD);
        if (!child && graph == root) return goes_on;
        previous = child ? NULL : graph;
        graph = child ? child : graph->parent;
        if (child) goes_on = visit(survey, child);
    }
}

/* ---- The three questions ---- */

static void check_at(weir_graph *graph, struct worker *worker, weir_time deadline) {
    if (deadline != WEIR_NEVER && !alarm_comes_by(&graph->stall.patience, deadline))
        weir__alarm_set(&graph->stall.patience, &worker->timers, deadline);
}

/* Whether the second pass, which went through if `complete`, has borne the first out. */
static bool confirm(struct survey *survey, bool complete) {
    if (!complete || survey->parked) weir__graph_signal(survey->inquiry.graph, SIGNAL_SUSPECT);
    return complete && !survey->parked;
}

/* Whether the errors that are on their way wait behind items whose permits do not come. The rest of
 * the graph may be busy for ever, so only the actors downstream of them are asked. */
static bool errors_are_held_up(weir_graph *graph, struct worker *worker) {
    struct survey survey = begin_survey(graph, worker, false, true);
    size_t count = weir__faults_downstream(graph);
    atomic_set(&graph->stall.survey, &survey, SEQ_CST);
    for (size_t i = 0; i < count && survey.standing == STUCK; i++)
        examine(&survey, graph->scratch[i]);
    check_at(graph, worker, survey.inquiry.again);
    if (survey.standing != STUCK || !survey.inquiry.gave_up) return false;
    for (size_t i = 0; i < count; i++) examine_again(&survey, graph->scratch[i]);
    return confirm(&survey, atomic_get(&graph->stall.survey, SEQ_CST) == &survey);
}

/* An unwanted actor keeps its other outputs open while errors are on their way, and an overdue
 * error gives way to them. But one of them may wait for an item that never comes, or that depends
 * on these very outputs. So this looks for such an error once in each PATIENCE, and says if it
 * found one. */
static bool errors_are_awaited_in_vain(weir_graph *graph, struct worker *worker) {
    weir_time now = atomic_get(&worker->ticked_at, RELAXED), due = graph->stall.errors_due;
    graph->stall.errors_due = 0;
    if (!weir__faults_awaited(graph)) return false;
    if (due && now >= due && weir__error_awaits_item(graph)) return true;
    check_at(graph, worker, graph->stall.errors_due = now < due ? due : now + PATIENCE);
    return false;
}

/* Takes a step of a stop for at most `most` ports, and returns whether there were any. */
static bool take_step(struct survey *survey, enum stop_step step, size_t most) {
    survey->step = step;
    survey->to_step = most;
    walk_family(survey, step_ports);
    if (survey->stepped) weir__graph_signal(survey->inquiry.graph, SIGNAL_SUSPECT);
    return survey->stepped;
}

static bool awaits_stop(const weir_actor *actor) {
    for (const weir_port *port = actor->ports; port; port = port->next)
        if (port_awaits_stop(port)) return true;
    return false;
}

/* The ending of one way in may flush a total into the next. So they end from upstream down, as far
 * as links and linked queues show which way that is, and otherwise the oldest first. */
static void end_first_ways(struct survey *survey, weir_graph *graph) {
    /* Each step costs a survey, so thousands cannot all have one to themselves. */
    enum { ONE_BY_ONE = 64, THOUSANDS = 2000 };
    size_t closed = graph->stall.ways_closed, few = closed < ONE_BY_ONE ? 1 : closed / 2;
    if (closed + survey->open_ways >= THOUSANDS) few = 1 + 2 * closed;
    if (!atomic_get(&graph->undecided, RELAXED) && weir__end_closed_cycles(graph)) {
        weir__graph_signal(graph, SIGNAL_SUSPECT);
        return;
    }
    /* A child has no place in the order of building, and its total may be what a source awaits. */
    if (!survey->has_children) take_step(survey, STOP_OLDEST, few);
    weir__walk_mark(&survey->walk, survey->standing < MAY_AWAIT);
    if (!survey->stepped) take_step(survey, STOP_UNFED, few);
    weir__walk_mark(&survey->walk, false);
    if (!survey->stepped && !take_step(survey, STOP_LATE, few) && survey->standing == STUCK)
        take_step(survey, STOP_STALLED, few);
    graph->stall.ways_closed += survey->stepped;
    /* A chain of queues takes a round for each, which is the square of its length in all. */
    enum { MANY_ROUNDS = 2 * ONE_BY_ONE, MANY_LOOKS = 1 << 20 };
    size_t rounds = graph->stall.closing_rounds += survey->stepped > 0;
    if (rounds >= MANY_ROUNDS && graph->actor_count >= MANY_LOOKS / rounds)
        atomic_set(&graph->stall.hurries, true, RELAXED);
}

/* The queues and promises of a stopping graph stay open to its family, any turn of which may have a
 * handle. So the waits for them end only when the family has nothing left to work on. */
static void end_ways_if_idle(weir_graph *graph, struct worker *worker) {
    struct survey survey = begin_survey(graph, worker, true, true); /* so that permits give up */
    struct stall *stall = &graph->stall;
    survey.open_ways = atomic_get(&stall->open_ways, RELAXED);
    survey.walk = weir__walk_begin(graph);
    if (!walk_family(&survey, first_pass) || (survey.lacks_permit && !survey.withholds_item)) {
        weir__walk_mark(&survey.walk, false);
        stall->idle_since = 0;
        check_at(graph, worker, survey.inquiry.again);
        return;
    }
    weir__walk_to_first_cycles(&survey.walk, awaits_stop);
    /* Between the passes, so that the second sees a timer which has just gone off by itself. */
    if (take_step(&survey, STOP_FLUSH, SIZE_MAX)) return;
    if (!confirm(&survey, walk_family(&survey, second_pass))) return;
    if (!stall->idle_since) stall->idle_since = survey.inquiry.now + 1;
    weir_time due = stall->idle_since - 1 + PATIENCE;
    if (survey.standing == MAY_AWAIT && survey.inquiry.now < due) {
        check_at(graph, worker, due);
        return;
    }
    if (graph->handled & SIGNAL_FAILED) {
        weir__graph_signal(graph, SIGNAL_ABORT); /* the error will not come to those it spared */
    } else if (!weir__faults_release_actors(graph)) { /* whose endings may move items */
        end_first_ways(&survey, graph);
    }
}

static void check_whole_graph(weir_graph *graph, struct worker *worker, unsigned signals) {
    struct survey survey = begin_survey(graph, worker, false, signals & SIGNAL_FAILED);
    bool stalled = first_pass(&survey, graph) && survey.stuck;
    check_at(graph, worker, survey.inquiry.again);
    if (!stalled || !confirm(&survey, second_pass(&survey, graph))) return;
    if (signals & SIGNAL_FAILED) {
        weir__graph_signal(graph, SIGNAL_ABORT);
    } else if (atomic_get(&graph->undecided, RELAXED)) {
        if (!weir__faults_release_actors(graph)) weir__faults_give_up(graph);
    } else if (signals & SIGNAL_STOP &&
               (weir__end_closed_cycles(graph) || weir__end_idle_cycle(survey.stuck))) {
        weir__graph_signal(graph, SIGNAL_SUSPECT);
    } else {
        weir__report_deadlock(survey.stuck);
    }
}

/* Whether news has come that will wake actors, and has yet to be acted on. */
static bool has_news(const weir_graph *graph) {
    unsigned signals = signals_of(graph);
    return signals & (SIGNALS_FOR_TURNS | SIGNAL_RESULT) & ~graph->handled;
}

void weir__stall_check(weir_graph *graph, struct worker *worker) {
    unsigned signals = graph->handled;
    if (signals & (SIGNAL_CANCEL | SIGNAL_ABORT) || has_news(graph)) return;
    atomic_set(&worker->ticked_at, weir_runtime_now(graph->runtime), RELAXED);
    if (!(signals & SIGNAL_FAILED)) {
        if (atomic_get(&graph->undecided, RELAXED) && errors_are_held_up(graph, worker)) {
            weir__faults_give_up(graph);
            return;
        }
        if (errors_are_awaited_in_vain(graph, worker)) {
            weir__faults_stop_waiting(graph);
            return;
        }
    }
    if (atomic_get(&graph->stall.open_ways, RELAXED)) end_ways_if_idle(graph, worker);
    check_whole_graph(graph, worker, signals);
}

void weir__stall_suspect(weir_graph *graph, struct worker *worker) {
    struct stall *stall = &graph->stall;
    if (atomic_get(&stall->concerns_parent, RELAXED) &&
        atomic_swap(&stall->concerns_parent, false, RELAXED))
        weir__graph_signal(graph->parent, SIGNAL_SUSPECT);
    if (alarm_is_set(&stall->check)) return;
    /* Surveys take at most a few per cent of a busy worker's time. */
    weir_time delay = 20 * WEIR_MS + (weir_time)MIN(graph->actor_count, 400000) * WEIR_US;
    weir__alarm_set(&stall->check, &worker->checks,
                    atomic_get(&worker->ticked_at, RELAXED) + delay);
}

static void check_is_due(struct alarm *alarm) {
    weir__graph_signal(container_of(alarm, weir_graph, stall.check), SIGNAL_CHECK);
}

static void patience_is_over(struct alarm *alarm) {
    weir__graph_signal(container_of(alarm, weir_graph, stall.patience), SIGNAL_CHECK);
}

void weir__stall_init(weir_graph *graph) {
    graph->stall.check.fire = check_is_due;
    graph->stall.patience.fire = patience_is_over;
}

void weir__stall_forget(weir_graph *graph) {
    weir__alarm_unset(&graph->stall.check);
    weir__alarm_unset(&graph->stall.patience);
}
