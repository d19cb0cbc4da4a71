/* The parts of the engine, and what its files ask of each other. docs/design.md tells the story.
 *
 * Locks are taken in this order: a blocking actor's mutex; a shared object's locks; the runtime's
 * mutex or its alarms' lock; a graph's mutex; one worker's lock, and never two. */
#ifndef WEIR_CORE_CORE_H
#define WEIR_CORE_CORE_H

#include "core/arena.h"
#include "core/ring.h"
#include "core/waitlist.h"
#include "os/lock.h"

#include <weir/port.h>
#include <weir/snapshot.h>

/* Work that any thread can hand to a runtime without a lock. */
struct mail {
    struct mail *next;
    void (*deliver)(struct mail *mail, struct worker *worker);
};

/* ---- Ports ---- */

/* A port's kind, which is fixed once its graph has started. */
enum {
    PORT_OUT = 1, /* shifts into LAP */
    PORT_IN = 2,
    PORT_CUSTOM = 4, /* has `custom` in place of `peer` */
    PORT_MEMBER = 8,
    PORT_BACKGROUND = 16,
    PORT_SEES_ERRORS = 32,
    PORT_ENDS_ACTOR = 64,
    PORT_COUNTED = 128
};

/* A port's flags, which only its actor changes. */
enum {
    PORT_OFF = 1,
    PORT_CLOSED = 2,  /* its actor has ended or cancelled it */
    PORT_DROPPING = 4 /* an output that knows that it is cancelled */
};

/* How a stream has ended, kept on the input of a link and on any custom input or output. The
 * producer sets one value under END_MASK, and the consumer the bits above it. Whichever of the
 * producer's ending and END_CLOSED comes second makes its setter clean up the link. */
enum {
    END_DONE = 1,
    END_STOPPED,
    END_CANCELLED,
    END_FAILED,
    END_MASK = 7,
    END_CLOSED = 8,
    END_CAUGHT = 16, /* a turn took the error */
    END_PASSED = 32  /* the consumer failed with it */
};

/* What is seldom needed of a port. Ports that differ in none of it share one. */
struct port_info {
    const weir_type *type;
    const char *name;
    size_t capacity; /* of its link, by default */
    struct member *member;
    struct port_info *next_shared;
    ATOMIC(uint64_t) count; /* if PORT_COUNTED: a link's laps, or else bytes */
    ATOMIC(uint64_t) drops;
    bool shared;
};

/* One cache line, which only its own actor writes while items flow. */
struct weir_port {
    weir_window window;
    ATOMIC(uint32_t) mark; /* the cursor as of the last turn, for the peer: see ring.h */
    uint8_t kind;
    ATOMIC(uint8_t) flags;
    ATOMIC(uint8_t) ending;
    ATOMIC(bool) doomed; /* an input that the error which dooms the graph will come by */
    weir_port *next;     /* of the actor's, with the members of groups last */
    weir_actor *actor;
    union {
        weir_port *peer;
        struct custom *custom;
    };
    struct port_info *info;
};

struct custom;
typedef void port_visitor(weir_port *port, void *context);

/* Every kind of port that is not the end of a link. All but `name` and `ready` may be NULL. */
struct port_ops {
    const char *name;
    /* The graph is about to start. */
    void (*start)(struct custom *custom);
    /* WEIR_OK, WEIR_EAGAIN with a wake to follow, or the outcome with which it ends the actor, a
     * failure by weir__actor_fail(). An input or output opens its window here or in `claim`, and
     * returns WEIR_EAGAIN once it has ended. */
    weir_status (*ready)(struct custom *custom);
    /* The same, for what is taken from others, and so only when all the ports are ready. */
    weir_status (*claim)(struct custom *custom);
    /* No turn follows for now, so a claim goes back. */
    void (*release)(struct custom *custom);
    /* After a turn, which the port may have `admitted`. Returns whether the turn used it up. */
    bool (*settle)(struct custom *custom, bool admitted);
    /* After weir__port_owe(): true once the debt is paid, or false with a wake to follow. */
    bool (*flush)(struct custom *custom);
    /* Whether something outside the graph can still make it ready. NULL: yes. */
    bool (*can_help)(const struct custom *custom);
    /* Once, with the outcome, whose error is the last error. No wake may be under way after it. */
    void (*close)(struct custom *custom, weir_status outcome);
    /* For an output: visits the inputs that its failure would reach. */
    void (*reach)(struct custom *custom, port_visitor *visit, void *context);
    /* Fills in what it knows of its shared object. From any thread, after `close` too. */
    void (*describe)(const struct custom *custom, weir_port_snapshot *view);
    bool minds_stop; /* it is to be woken when its graph is stopped */
};

/* A node of the runtime's heap of deadlines. */
struct alarm {
    weir_time deadline;
    struct alarm *child, *sibling;
    struct alarm *back; /* the parent or the sibling before; itself at the root; NULL if not set */
};

/* Claims are made in the order of their ranks. Between these two come the permits. */
#define RANK_GROUP INT64_MIN
#define RANK_QUEUE INT64_MAX

/* The first member of such a port's state. */
struct custom {
    const struct port_ops *ops;
    weir_port *port;
    const char *kind_name;   /* if the ops' name says too little */
    const weir_error *error; /* of an input that has failed */
    int64_t rank;
    const void *subject; /* the shared object, if any; breaks ties of rank */
    struct custom *next_claim, *next_owing;
    struct alarm alarm;
    struct mail mail;
    ATOMIC(bool) posted;
    bool alarmed, owing, closes_when_paid;
};

/* ---- Actors ---- */

/* An actor's schedule, which changes only under the lock of its home.
 *
 *   QUEUED   -> RUNNING    a worker takes it up
 *   RUNNING  -> NOTIFIED   a wake comes during the burst, which may have looked too early
 *   RUNNING  -> PARKED     the burst ends at a port that is not ready
 *   RUNNING, NOTIFIED -> QUEUED or ENDED
 *   PARKED   -> QUEUED     a wake on that port, or an alert; the waker may become its home */
enum { QUEUED, RUNNING, NOTIFIED, PARKED, ENDED };

/* An actor's attention bits, which any thread may set. With none, its turns take the fast path. */
enum {
    CAREFUL = 1,        /* some port is more than a link that is on and open */
    SOME_CANCELLED = 2, /* one of its foreground outputs is */
    UNWANTED = 4,       /* all of them are */
    REACHED = 8,        /* by the error that dooms its graph, */
    ABANDONED = 16,     /* unless it has let that error go */
    VISITED = 32        /* for the length of a walk in fault.c */
};

/* An actor's flags, which only it changes. */
enum { ACTOR_SAW_STOP = 1, ACTOR_ENDING = 2, ACTOR_LOOPS = 4 };

/* What is seldom needed of an actor. Like actors made one after another share one. */
struct actor_info {
    weir_graph *graph;
    const char *name;
    weir_finish *finish;
    struct blocking *blocking;
    bool shared, background, handles_stop;
    ATOMIC(uint64_t) turns; /* if its graph is observed */
    /* Only an actor with custom ports uses the rest, and has one of its own. */
    weir_status outcome;   /* while it is ending but still owes */
    struct custom *claims; /* by rank */
    struct custom *owing;
    struct member *open, *moved; /* the members used in this turn, and in this burst */
};

struct weir_actor {
    weir_turn *turn;
    void *state;
    weir_port *ports;
    ATOMIC(struct worker *) home;
    union { /* under the home's lock, and NULL while it runs */
        weir_actor *next_ready;
        weir_port *parked_on;
    };
    struct actor_info *info;
    uint8_t schedule;
    ATOMIC(uint8_t) attention;
    ATOMIC(uint8_t) weight; /* see pace.c */
    uint8_t flags;
    ATOMIC(uint32_t) wanted; /* its foreground outputs that are still open */
    struct fault *fault;     /* what it has failed with */
    weir_actor *next;        /* of the graph's */
};

/* ---- Graphs ---- */

/* An error that has happened in a graph. */
struct fault {
    struct fault *newer;
    weir_actor *origin; /* NULL if it is the graph's own */
    ATOMIC(bool) uncaught;
    bool late; /* it came after a cancel, which remains the result */
    weir_error error;
};

/* What has happened to a graph. Any thread sets these; one worker at a time acts on them. */
enum {
    SIGNAL_STOP = 1,
    SIGNAL_CANCEL = 2,
    SIGNAL_ABORT = 4,    /* as a cancel, for a fault of the graph's own */
    SIGNAL_DOOMED = 8,   /* an error is uncaught, and the actors that it reaches are marked */
    SIGNAL_DISMISS = 16, /* only background actors are left */
    SIGNALS_FATAL = SIGNAL_CANCEL | SIGNAL_ABORT | SIGNAL_DOOMED,
    SIGNALS_FOR_TURNS = SIGNALS_FATAL | SIGNAL_STOP | SIGNAL_DISMISS,
    SIGNAL_STARTED = 32,
    SIGNAL_FAULT = 64,  /* the faults need another look */
    SIGNAL_EMPTY = 128, /* the last hold has gone */
    SIGNAL_AGAIN = 256, /* more was signalled while its mail was out */
    SIGNAL_OBSERVED = 512,
    SIGNAL_POSTED = 1024, /* its mail is posted or being delivered, or must never be again */
};

/* A graph's phase. It has a result when DECIDED, and its done callback has run when REPORTED. */
enum { BUILDING, ABANDONING, STARTED, DECIDED, REPORTED };

/* The two counts in a graph's `holds`: what keeps it from ending, and which of that is foreground.
 * Actors and children hold it, and so does whoever is about to touch its actors from outside. */
#define HOLD ((uint64_t)1)
#define FOREGROUND_HOLD (HOLD + ((uint64_t)1 << 32))

/* A place in a doubly linked list of graphs. */
struct graph_node {
    struct graph_node *next, **back; /* `back` is NULL if it is not listed */
};

struct weir_graph {
    ATOMIC(unsigned) signals; /* read after every turn, so nothing busy shares its line */
    ATOMIC(int) phase;
    weir_runtime *runtime;
    weir_graph *parent;
    const char *name;
    weir_actor *actors;
    ATOMIC(weir_actor *) witness; /* see deadlock.c */
    ATOMIC(struct fault *) doom;
    size_t actor_count;
    bool traced;

    _Alignas(CACHE_LINE) ATOMIC(uint64_t) holds;
    ATOMIC(size_t) pins;         /* on its memory: twice the handles, and 1 while it runs */
    ATOMIC(size_t) busy_threads; /* blocking actors that are not parked without hope */
    ATOMIC(bool) was_stopped;
    bool owns_runtime, counted_by_runtime;
    struct mail mail;
    ATOMIC(struct fault *) escaped; /* the first that was found to be uncaught */
    struct fault *examined;
    unsigned handled;          /* the signals acted on */
    struct graph_node suspect; /* under the runtime's mutex */
    struct graph_node sibling; /* under the parent's mutex */
    struct waitlist waiters;
    void (*done)(weir_graph *graph, weir_status result, void *context);
    void *context;
    struct observer *observers;
    size_t workers;
    const struct local *reporter; /* the thread that calls `done` */
    weir_status result;
    const weir_error *error;

    struct mutex mutex; /* for the next four, once it has started */
    struct graph_node *children;
    struct arena arena;
    struct fault *last_fault;
    struct fault first_fault; /* so that the first error needs no memory */

    /* For building. */
    weir_actor *last_actor;
    weir_actor *first_ready; /* those that are not parked from the start */
    bool has_background;
    const weir_actor *last_owner;
    struct actor_info *shared_actor;
    struct port_info *shared_ports;
    bool ports_in_order;
    struct cleanup *cleanups;
    weir_actor **scratch; /* room for all its actors, once a fault has needed it */
};

/* ---- Runtimes ---- */

/* What has happened in the turn that a worker is running. */
struct turn {
    weir_port *ended;  /* an input or group that admitted it by having ended */
    weir_port *failed; /* an input on which it could see an error or a cancel */
    bool progress;
    bool others_failed; /* `failed` is not the only such input */
};

/* A queue of ready actors, and the thread that runs them. */
struct worker {
    _Alignas(CACHE_LINE) struct lock lock; /* for the next five, and its actors' schedules */
    weir_actor *first, *last;
    ATOMIC(weir_actor *) current;
    ATOMIC(size_t) pushed, popped;
    ATOMIC(weir_time) ticked_at;
    int32_t fuel;
    uint32_t timed_steps;

    _Alignas(CACHE_LINE) weir_runtime *runtime;
    struct blocking *blocking; /* set if it runs one blocking actor and nothing else */
    weir_time slice_ends;
    uint64_t random;
    uint64_t holds; /* of ended actors, which it has yet to let go of */
    struct turn turn;

    _Alignas(CACHE_LINE) ATOMIC(bool) asleep; /* cleared by whoever calls it back to work */
    bool resting;                             /* under the runtime's mutex */
    struct event event;
    pthread_t thread;
};

struct weir_runtime {
    /* Read at every tick. */
    _Alignas(CACHE_LINE) ATOMIC(struct mail *) inbox;
    ATOMIC(weir_time) next_alarm;
    ATOMIC(weir_time) virtual_now;
    weir_runtime_kind kind;
    size_t worker_count;

    _Alignas(CACHE_LINE) ATOMIC(size_t) searching; /* workers sure to look at the inbox soon */
    ATOMIC(size_t) visitors;                       /* threads that are still posting */
    ATOMIC(size_t) graphs;
    ATOMIC(struct worker *) watcher;
    ATOMIC(const struct local *) stepper; /* the thread of a dedicated runtime */
    ATOMIC(bool) listened_to, rung;
    struct doorbell doorbell;

    struct lock alarm_lock;
    struct alarm *alarms;

    struct mutex mutex; /* for the next five */
    size_t active;      /* workers that may be running turns */
    struct graph_node *suspects;
    weir_time watcher_wakes;
    bool watching, closing;

    unsigned busy_rounds; /* of a simulation, since its clock moved */
    weir_allocator allocator;
    weir_runtime_options options;
    struct worker workers[];
};

/* ---- Small shared pieces ---- */

/* `delay` after `now`, which is not negative, without overflow. */
static inline weir_time time_after(weir_time now, weir_time delay) {
    return delay < WEIR_NEVER - now ? now + delay : WEIR_NEVER;
}

static inline weir_graph *graph_of(const weir_actor *actor) { return actor->info->graph; }

static inline bool port_has(const weir_port *port, unsigned flag) {
    return atomic_get(&port->flags, RELAXED) & flag;
}

static inline void port_set_flags(weir_port *port, unsigned set, unsigned clear) {
    atomic_set(&port->flags, (uint8_t)((atomic_get(&port->flags, RELAXED) | set) & ~clear),
               RELAXED);
}

static inline bool port_is_link(const weir_port *port) { return !(port->kind & PORT_CUSTOM); }

/* Whether something outside the graph can still make the port ready. */
static inline bool port_can_help(const weir_port *port) {
    if (port_is_link(port)) return false;
    return !port->custom->ops->can_help || port->custom->ops->can_help(port->custom);
}

/* Whether a loop over the conditions of a turn goes on to `port`. */
static inline bool port_is_condition(const weir_port *port) {
    return port && !(port->kind & PORT_MEMBER);
}

/* Adds to a counter that only one thread at a time writes. */
#define tally(counter, more) atomic_set(counter, atomic_get(counter, RELAXED) + (more), RELAXED)

static inline void port_count(weir_port *port, uint64_t more) {
    if (unlikely(port->kind & PORT_COUNTED)) tally(&port->info->count, more);
}

static inline void port_count_drops(weir_port *out, size_t more) {
    if (out->kind & PORT_COUNTED) atomic_add(&out->info->drops, more, RELAXED);
}

static inline void count_turns(weir_actor *actor, const weir_graph *graph, uint64_t more) {
    if (unlikely(atomic_get(&graph->signals, RELAXED) & SIGNAL_OBSERVED))
        tally(&actor->info->turns, more);
}

static inline size_t worker_number(const struct worker *worker) {
    return worker->blocking ? WEIR_NONE : (size_t)(worker - worker->runtime->workers);
}

/* The worker on which `actor` is running, for the use of that worker. */
static inline struct worker *worker_of(const weir_actor *actor) {
    return atomic_get(&actor->home, RELAXED);
}

/* This thread's worker, if it is one of the runtime's own. */
static inline struct worker *worker_in(const weir_runtime *runtime) {
    struct worker *worker = this_thread()->worker;
    return worker && worker->runtime == runtime && !worker->blocking ? worker : NULL;
}

static inline bool is_stepper(const weir_runtime *runtime) {
    return atomic_get(&runtime->stepper, RELAXED) == this_thread();
}

/* The actor whose turn or finish this thread is in, if any. */
static inline weir_actor *current_actor(void) {
    struct worker *worker = this_thread()->worker;
    return worker ? atomic_get(&worker->current, RELAXED) : NULL;
}

static inline void turn_sees_failure(struct turn *turn, weir_port *in) {
    turn->others_failed |= turn->failed && turn->failed != in;
    turn->failed = in;
}

/* What a clean end means for the actor: a stream made from one that was stopped is not complete. */
static inline weir_status clean_outcome(const weir_actor *actor) {
    return actor->flags & ACTOR_SAW_STOP ? WEIR_STOPPED : WEIR_OK;
}

/* Takes the actor off the fast path for good, for the reasons in `bits`. */
static inline void actor_attend(weir_actor *actor, unsigned bits) {
    if ((atomic_get(&actor->attention, RELAXED) & bits) != bits)
        atomic_or(&actor->attention, (uint8_t)bits, RELAXED);
}

/* How far a link's end may go: see ring.h. */
static inline uint32_t link_bound(const weir_port *port) {
    /* Acquire: pairs with the release in link_publish(), so the items or the room are there. */
    return atomic_get(&port->peer->mark, ACQUIRE) ^ (uint32_t)port->kind << 31;
}

/* Shows the peer what has been put or taken, and returns whether anything has. */
static inline bool link_publish(weir_port *port) {
    weir_window *window = &port->window;
    uint32_t before = atomic_get(&port->mark, RELAXED);
    uint32_t mark = ring_move(before, window->cursor, window->length);
    if (window->cursor == window->length) {
        window->cursor = window->limit = 0;
        port_count(port, 1);
    }
    atomic_set(&port->mark, mark, RELEASE);
    return mark != before;
}

/* Opens the window of a link's end that is published, and returns whether anything is in it. */
static inline bool link_refresh(weir_port *port) {
    weir_window *window = &port->window;
    window->limit = ring_limit(atomic_get(&port->mark, RELAXED), link_bound(port), window->length);
    return window->cursor != window->limit;
}

/* Whether a link's end has an item or room, by what both ends have published. From any thread. */
static inline bool link_is_ready(const weir_port *port) {
    return atomic_get(&port->mark, RELAXED) != link_bound(port);
}

static inline void graph_list_add(struct graph_node **list, struct graph_node *node) {
    *node = (struct graph_node){*list, list};
    if (*list) (*list)->back = &node->next;
    *list = node;
}

static inline void graph_list_remove(struct graph_node *node) {
    if (!node->back) return;
    if (node->next) node->next->back = node->back;
    *node->back = node->next;
    node->back = NULL;
}

/* ---- actor.c ---- */

/* Gives the actor an info of its own. NULL on a construction error. */
struct actor_info *weir__actor_unshare(weir_actor *actor);
/* Memory for a part of `owner`, on a cache line that no other actor writes. */
void *weir__actor_alloc(const weir_actor *owner, size_t size, size_t align);
/* Whether this thread may use the actor's ports now. If not, it fails the graph. */
bool weir__actor_may_act(weir_actor *actor, const weir_port *port, const char *call);

/* ---- alarm.c ---- */

void weir__alarms_fire(weir_runtime *runtime, weir_time now);

/* ---- blocking.c ---- */

bool weir__blocking_new(weir_actor *actor, void (*interrupt)(void *state));
/* Makes the thread, which waits for the actor to be queued. Returns 0 or an errno. */
int weir__blocking_start(weir_actor *actor);
/* For an actor that will never run. */
void weir__blocking_discard(weir_actor *actor);
/* Interrupts the actor if it has to end. */
void weir__blocking_review(weir_actor *actor);
/* No interrupt is under way after this, and none will come. */
void weir__blocking_seal(weir_actor *actor);
/* With the actor's home locked: it has been parked, or queued. */
void weir__blocking_parked(struct blocking *blocking);
void weir__blocking_queued(struct blocking *blocking);

/* ---- deadlock.c ---- */

/* Whether anything outside the graph could still wake an actor that is parked on a port. */
bool weir__has_hope(const weir_actor *actor, const weir_port *parked_on);
/* Has the graph checked when its runtime is next idle. */
void weir__suspect(weir_graph *graph);
void weir__acquit(weir_graph *graph);
/* With the runtime's mutex held and no worker active. */
void weir__check_suspects(weir_runtime *runtime);

/* ---- driven.c ---- */

/* Steps the runtime until the graph has ended: WEIR_OK, WEIR_ETIMEOUT or WEIR_EMISUSE. */
weir_status weir__drive(weir_graph *graph, weir_time deadline);
void weir__driven_notify(weir_runtime *runtime);

/* ---- ending.c ---- */

/* WEIR_OK, or the outcome with which the actor has to end now. From any thread. */
weir_status weir__actor_verdict(const weir_actor *actor);
/* Runs the finish and closes the ports. */
void weir__actor_end(weir_actor *actor, weir_status outcome);
/* Closes an input or output, or any custom port, once. */
void weir__port_close(weir_port *port, weir_status outcome);
/* Drops what a link holds, for an output whose consumer has closed it. */
void weir__link_sweep(weir_port *out);
/* For the consumer of `out`, which has just set END_CLOSED before any ending. */
void weir__out_cancelled(weir_port *out);

/* ---- error.c ---- */

/* Puts the name of an actor in an error and before its message. */
void weir__error_blame(weir_error *error, const char *name);

/* ---- fault.c ---- */

/* Records `status`, captured from the last error, and returns the record. */
struct fault *weir__fault_raise(weir_graph *graph, weir_actor *origin, weir_status status);
/* Fails the actor unless it has failed already, and returns what it has failed with. */
weir_status weir__actor_fail(weir_actor *actor, weir_status status);
/* Nothing will catch this one. */
void weir__fault_escape(weir_graph *graph, struct fault *fault);
/* Dooms the graph if a fault calls for that. For the graph's mail. */
void weir__faults_examine(weir_graph *graph);
/* The oldest fault that nothing caught, once all actors have ended. */
const weir_error *weir__faults_result(weir_graph *graph);

/* ---- graph.c ---- */

/* Whether the graph takes more parts. Asking that of one that has started fails it. */
bool weir__graph_building(weir_graph *graph, const weir_actor *actor, const weir_port *port,
                          const char *call);
/* Zeroed memory while building. NULL, after recording an error that names `owner`, if none. */
void *weir__graph_alloc(weir_graph *graph, const weir_actor *owner, size_t size, size_t align);
const char *weir__graph_copy(weir_graph *graph, const weir_actor *owner, const char *text);
/* Keeps its memory, and weir_graph_free() from returning, while it runs and reports. */
void weir__graph_pin(weir_graph *graph);
void weir__graph_unpin(weir_graph *graph);

/* ---- group.c ---- */

/* Tells a member's group to look at it. Returns the group if that is news, so it needs a wake. */
weir_port *weir__member_hint(weir_port *port);
/* The same for a member that has ended, which may end its actor while that waits elsewhere. */
void weir__member_ended(weir_port *port);
/* A member's window is about to open. */
void weir__member_open(weir_port *port);
/* A member has been switched. */
void weir__member_switched(weir_port *port, bool on);
/* Settles the members that the turn used. */
void weir__members_settle(weir_actor *actor);
/* Wakes the peers of those that the burst used. */
void weir__members_wake_peers(struct worker *worker, weir_actor *actor);
int weir__member_number(const weir_port *port);
weir_port *weir__member_group(const weir_port *port);
/* The port that stands for what a parked actor waits on: for a group, a member that is on. */
const weir_port *weir__awaited_port(const weir_port *port);

/* ---- lifecycle.c ---- */

/* Sets signals, and posts the graph's mail if need be. */
void weir__graph_signal(weir_graph *graph, unsigned signals);
/* Takes a hold, unless the graph has none: it has not started, or all its actors have ended. */
bool weir__graph_hold(weir_graph *graph, uint64_t hold);
void weir__graph_let_go(weir_graph *graph, uint64_t hold);
/* Ends a graph that will never run. */
void weir__graph_abandon(weir_graph *graph);
void weir__graph_deliver(struct mail *mail, struct worker *worker);

/* ---- link.c ---- */

/* Whether the port can be linked to an end of `type`, which belongs to what is named `other`. If
 * not, that is a construction error. */
bool weir__port_linkable(weir_port *port, const weir_type *type, const char *other,
                         const char *call);

/* ---- observer.c ---- */

/* Sets up the counters of a graph that is about to start, if it or an ancestor is observed. */
void weir__observers_prepare(weir_graph *graph);
void weir__observe_burst(const struct worker *worker, const weir_actor *actor, weir_time begin);
void weir__observe_end(weir_graph *graph);
/* Called on each new graph that has no parent, and defined in src/environment.c. */
void weir__graph_meets_environment(weir_graph *graph);

/* ---- pace.c ---- */

/* A turn burns fuel by its actor's weight, and the worker reads the clock when none is left. */
enum { FUEL = 1 << 14, WEIGHT_FULL = 14, WEIGHT_HEAVY = 15, LEAST_COST = 64 };

static inline int32_t turn_cost(const weir_actor *actor) {
    return (1 << atomic_get(&actor->weight, RELAXED)) | LEAST_COST;
}

/* Starts a slice. */
void weir__refuel(struct worker *worker, weir_time now);
/* After the turn that used the fuel up. Refuels and returns true, unless the slice is over. */
bool weir__tick(struct worker *worker, weir_actor *actor);
/* The monotonic clock to some milliseconds, for next to nothing. */
weir_time weir__rough_now(void);
/* A number below `bound`. */
uint32_t weir__random(struct worker *worker, uint32_t bound);

/* ---- port.c ---- */

/* Whether the port exists and can still be changed. */
bool weir__port_building(weir_port *port, const char *call);
/* Adds a bare port. NULL on a construction error. */
weir_port *weir__port_new(weir_actor *actor, unsigned kind, const weir_type *type,
                          const char *call);
/* Gives a port `size` bytes of state that start with a struct custom. NULL on an error. */
void *weir__port_customise(weir_port *port, const struct port_ops *ops, size_t size);
/* Both at once, for a port that carries no items. */
void *weir__custom_new(weir_actor *actor, const struct port_ops *ops, size_t size,
                       const char *call);
/* The state of `port`, if this thread may use it and it is of this kind. If not, it fails. */
void *weir__custom_of(weir_port *port, const struct port_ops *ops, const char *call);
/* Lists the port among its actor's claims. */
void weir__custom_claims(struct custom *custom, int64_t rank);
/* Gives the port an info of its own. NULL on a construction error. */
struct port_info *weir__port_unshare(weir_port *port);
/* Has the actor wait for the port's `flush` before it goes on or ends. */
void weir__port_owe(struct custom *custom);
/* weir_port_wake() by way of the inbox, and so with no callback on this thread. */
void weir__port_post(weir_port *port);

/* How a message names a port: `output "rows"`, `input 2`, `timer`. */
struct port_label {
    char text[96];
};
struct port_label weir__port_label(const weir_port *port);
/* Fails the actor if this thread is in its turn, and otherwise its graph, with a message that
 * names the actor and `port`, if that is not NULL. */
void weir__refuse(const weir_actor *actor, const weir_port *port, weir_status status,
                  const char *format, ...) WEIR_PRINTF(4);

/* ---- runtime.c ---- */

/* Posts mail. Safe in a signal handler. */
void weir__post(weir_runtime *runtime, struct mail *mail);
/* The same, leaving it to this thread if that is one of the runtime's workers. */
void weir__post_nearby(weir_runtime *runtime, struct mail *mail);
/* Makes sure that some worker soon looks for work, if any is idle. Safe in a signal handler. */
void weir__notify(weir_runtime *runtime);

/* ---- threads.c ---- */

weir_status weir__threads_start(weir_runtime *runtime);
void weir__threads_stop(weir_runtime *runtime, size_t count);
void weir__threads_notify(weir_runtime *runtime);
/* Calls one worker back to work, and returns whether it was asleep. */
bool weir__threads_call(struct worker *worker);

/* ---- turn.c ---- */

/* How a burst ended: at a port, with the actor's end, or with the actor still ready. */
struct burst {
    weir_port *blocked;
    bool ended;
};
/* A burst that takes account of everything. */
struct burst weir__careful_burst(struct worker *worker, weir_actor *actor);
/* Ends a burst that left the fast path after a turn that returned `status`. */
struct burst weir__leave_fast_path(struct worker *worker, weir_actor *actor, weir_status status);
/* WEIR_OK, WEIR_EAGAIN, or the outcome with which the port ends its actor. */
weir_status weir__port_poll(weir_port *port);
/* Makes the port's claim, if it has one, with the same results. */
weir_status weir__port_claim(weir_port *port);
void weir__port_settle(weir_port *port, bool admitted);

/* ---- window.c ---- */

/* The ending that has reached an input, with its END_ bits, or 0. */
unsigned weir__in_ending(weir_port *in);
/* The outcome for the actor of an input that was cancelled or has failed. */
weir_status weir__in_failure(weir_port *in);
/* Whether an output is cancelled. If so, it drops what is put from now on. */
bool weir__out_dropping(weir_port *out);

/* ---- worker.c ---- */

/* Locks the home of `actor`, and returns it. */
struct worker *weir__lock_home(const weir_actor *actor);
/* Queues the actor if it is parked on `port`, or on any if that is NULL. `waker` is this thread's
 * worker, of the same runtime. */
void weir__wake(struct worker *waker, weir_actor *actor, const weir_port *port);
/* Wakes the other end of a link, if there is something for it. */
void weir__wake_peer(struct worker *waker, const weir_port *port);
/* Has the actor take a careful look, wherever it is parked, and interrupts it if need be. */
void weir__alert(weir_actor *actor);
/* Queues the actors of a graph that has just started. */
void weir__launch(struct worker *worker, weir_graph *graph);
/* Delivers mail and alarms, and starts a slice. */
void weir__worker_prepare(struct worker *worker);
/* Runs bursts until the slice is over or no actor is ready. */
void weir__worker_run(struct worker *worker);
/* Moves to `thief` some of the first `pushed` actors ever queued on `victim`, if any are left. */
bool weir__steal(struct worker *thief, struct worker *victim, size_t pushed);
/* Moves the actor that is `behind` others in the queue to the front. */
void weir__promote(struct worker *worker, size_t behind);

/* Exact under the worker's lock, and otherwise only a hint. */
static inline size_t worker_backlog(const struct worker *worker) {
    return atomic_get(&worker->pushed, RELAXED) - atomic_get(&worker->popped, RELAXED);
}

#endif
