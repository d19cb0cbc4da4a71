/* The inside of an actor. */
#ifndef WEIR_CORE_ACTOR_H
#define WEIR_CORE_ACTOR_H

#include "core/graph.h"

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
    weir_finish_fn *finish;
    struct blocking *blocking;
    weir_actor *next_waiting; /* for demand at the same input */
    bool shared, background, handles_stop, on_demand;
    ATOMIC(uint64_t) turns; /* if its graph is observed */
    /* Only an actor with custom ports uses the rest, and has one of its own. */
    weir_status outcome;   /* while it is ending but still owes */
    struct custom *claims; /* by rank */
    struct custom *owing;
    struct member *open, *moved; /* the members used in this turn, and in this burst */
};

struct weir_actor {
    weir_turn_fn *turn;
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

static inline weir_graph *graph_of(const weir_actor *actor) { return actor->info->graph; }

/* The worker on which `actor` is running, for the use of that worker. */
static inline struct worker *worker_of(const weir_actor *actor) {
    return atomic_get(&actor->home, RELAXED);
}

static inline void count_turn(weir_actor *actor, const weir_graph *graph) {
    if (unlikely(atomic_get(&graph->signals, RELAXED) & SIGNAL_OBSERVED))
        tally(&actor->info->turns, 1);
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

/* ---- actor.c ---- */

/* Gives the actor an info of its own. NULL on a construction error. */
struct actor_info *weir__actor_unshare(weir_actor *actor);
/* Memory for a part of `owner`, on a cache line that no other actor writes. */
void *weir__actor_alloc(const weir_actor *owner, size_t size, size_t align);
/* Whether this thread may use the actor's ports now, which outside its turn is only before the
 * start. If not, they fail the graph. */
bool weir__actor_is_unstarted(weir_actor *actor, const weir_port *port, const char *call);
static inline bool actor_may_act(weir_actor *actor, const weir_port *port, const char *call) {
    return likely(actor && current_actor() == actor) || weir__actor_is_unstarted(actor, port, call);
}

/* ---- blocking.c ---- */

bool weir__blocking_new(weir_actor *actor, void (*interrupt)(void *state));
/* Makes the thread, which waits for the actor to be queued. Returns 0 or an errno. */
int weir__blocking_start(weir_actor *actor);
/* Before that: has the thread made only once the actor is resumed, or has to end. */
void weir__blocking_defer(weir_actor *actor);
void weir__blocking_resume(weir_actor *actor);
/* Before the start: parks and defers an actor whose items all go to an input that is not wanted. */
void weir__await_demand(weir_actor *source);
/* For an actor that will never run. */
void weir__blocking_discard(weir_actor *actor);
/* Interrupts the actor if it has to end. */
void weir__blocking_review(weir_actor *actor);
/* No interrupt is under way after this, and none will come. */
void weir__blocking_seal(weir_actor *actor);
/* With the actor's home locked: it has been parked, or queued. */
void weir__blocking_parked(struct blocking *blocking);
void weir__blocking_queued(struct blocking *blocking);

/* ---- ending.c ---- */

/* Whether it is a background actor with no streams, such as a ticker that releases permits. The
 * others may need it in order to drain, so neither a stop nor an error ends it before them. */
bool weir__is_attendant(const weir_actor *actor);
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

#endif
