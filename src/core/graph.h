/* The inside of a graph. */
#ifndef WEIR_CORE_GRAPH_H
#define WEIR_CORE_GRAPH_H

#include "core/arena.h"
#include "core/runtime.h"
#include "core/waitlist.h"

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
    ATOMIC(bool) owns_runtime;
    bool counted_by_runtime;
    struct mail mail;
    ATOMIC(struct fault *) escaped; /* the first that was found to be uncaught */
    struct fault *examined;
    unsigned handled;          /* the signals acted on */
    struct graph_node suspect; /* under the runtime's mutex */
    struct graph_node sibling; /* under the parent's mutex */
    struct waitlist waiters;
    void (*done)(weir_graph *graph, weir_status result, void *context);
    void *context;
    struct observer *observers, *own_observers;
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

/* ---- deadlock.c ---- */

/* Whether anything outside the graph could still wake an actor that is parked on a port. */
bool weir__has_hope(const weir_actor *actor, const weir_port *parked_on);
/* Has the graph checked when its runtime is next idle. */
void weir__suspect(weir_graph *graph);
void weir__acquit(weir_graph *graph);
/* With the runtime's mutex held and no worker active. */
void weir__check_suspects(weir_runtime *runtime);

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

/* ---- lifecycle.c ---- */

/* Sets signals, and posts the graph's mail if need be. */
void weir__graph_signal(weir_graph *graph, unsigned signals);
/* Takes a hold, unless the graph has none: it has not started, or all its actors have ended. */
bool weir__graph_hold(weir_graph *graph, uint64_t hold);
void weir__graph_let_go(weir_graph *graph, uint64_t hold);
/* Ends a graph that will never run. */
void weir__graph_abandon(weir_graph *graph);
void weir__graph_deliver(struct mail *mail, struct worker *worker);

/* ---- observer.c ---- */

/* Sets up the counters of a graph that is about to start, if it or an ancestor is observed. */
void weir__observers_prepare(weir_graph *graph);
void weir__observe_start(weir_graph *graph);
void weir__observe_burst(const struct worker *worker, const weir_actor *actor, weir_time begin);
void weir__observe_end(weir_graph *graph);
/* Called on each new graph that has no parent, and defined in src/environment.c. */
void weir__graph_meets_environment(weir_graph *graph);

#endif
