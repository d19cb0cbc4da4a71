/* What the engine shows of itself: snapshots and trace hooks. weir/inspect.h is built on them. */
#ifndef WEIR_SNAPSHOT_H
#define WEIR_SNAPSHOT_H

#include <weir/link.h>

WEIR_BEGIN

/* In a snapshot, the index of nothing. */
#define WEIR_NONE SIZE_MAX

/* An abridged snapshot shows a graph of more than twice so many actors by so many from each end,
 * and each of those by at most so many ports. */
#define WEIR_ABRIDGED 4096

/* What an actor is doing. */
typedef enum weir_actor_state {
    WEIR_ACTOR_READY,   /* waiting for a worker, or for the start */
    WEIR_ACTOR_RUNNING, /* in a turn or its finish */
    WEIR_ACTOR_WAITING, /* on a port */
    WEIR_ACTOR_ENDED
} weir_actor_state;

/* What a port is. */
typedef enum weir_port_role { WEIR_PORT_INPUT, WEIR_PORT_OUTPUT, WEIR_PORT_OTHER } weir_port_role;

/* One port. Members marked "counted" stay 0 unless its graph is observed. */
typedef struct weir_port_snapshot {
    const weir_port *port;
    weir_port_role role;
    const char *kind; /* "link", "queue", "permit", "timer", "group", "stop", or another kind's */
    const char *name; /* NULL if it has none */
    const char *type; /* of its items, or NULL */
    size_t actor;
    size_t peer;  /* the other end of its link, or WEIR_NONE */
    size_t group; /* that it is a member of, or WEIR_NONE */
    bool on, background;
    bool closed;      /* this end is, or an output's consumer has gone */
    bool holds_items; /* it is a timer that flushes, and is set */

    const void *shared;      /* the identity of its queue, semaphore or the like, or NULL */
    const char *shared_name; /* and its name */
    size_t capacity;         /* of its link or queue; of a semaphore, the limit if it has one */
    size_t fill;             /* the items in that, or the permits that are free */
    size_t
        limit; /* the fill at which it is full for now: less than `capacity` if items are heavy */
    size_t bytes; /* about what those items take and keep alive, or WEIR_NONE if their type has no
                     `weigh`. Counted, unless they are bounded by weight */
    weir_time idle_for; /* since a semaphore's last release, to some milliseconds; or -1 */
    weir_time due_in;   /* until a timer or other alarm wakes it, or WEIR_NEVER */

    uint64_t items; /* counted: put, or taken or dropped from its link */
    uint64_t drops; /* counted, on an output: dropped in its link, or in place of being put */
} weir_port_snapshot;

/* One actor. Its ports are adjacent, in the order of their making, with groups' members last. */
typedef struct weir_actor_snapshot {
    const weir_actor *actor;
    const char *name;
    size_t graph;
    size_t first_port, port_count;
    weir_actor_state state;
    size_t waits_on;       /* the port, if it is waiting, or else WEIR_NONE */
    size_t worker;         /* that it runs on, or WEIR_NONE if it does not or is blocking */
    weir_time running_for; /* about how long this turn has taken, if it is running */
    bool blocking, background;
    uint64_t turns;     /* counted */
    weir_time cpu_time; /* counted: that a blocking actor's thread has used, in turns and between */
    /* What a blocking actor's turn waits for inside weir, shown as a port would be, or NULL. */
    const weir_port_snapshot *call;
} weir_actor_snapshot;

/* One graph. Its actors are adjacent, in the order of their making. */
typedef struct weir_graph_snapshot {
    weir_graph *graph;
    const char *name;
    uint64_t serial; /* counted: no other graph of the process has had this number */
    size_t parent;   /* WEIR_NONE for the first */
    size_t first_actor, actor_count;
    size_t left_out; /* further actors, in an abridged snapshot */
    size_t workers;  /* of its runtime */
    bool stopping, observed;
} weir_graph_snapshot;

/* A graph and its running descendants, parents first. Each part is read at its own moment, while
 * they run on. It holds a handle to each graph, which keeps all its pointers valid. */
typedef struct weir_snapshot {
    weir_graph_snapshot *graphs;
    weir_actor_snapshot *actors;
    weir_port_snapshot *ports;
    size_t graph_count, actor_count, port_count;
    weir_time at; /* by the monotonic clock, even in a simulation */
} weir_snapshot;

/* Takes a snapshot of a graph that has been started, or has failed to. From any thread or turn.
 * Returns NULL and sets the last error if there is no memory, or the graph is still being built. */
WEIR_API weir_snapshot *weir_snapshot_new(weir_graph *graph);

/* The same, but if all of a graph's observers that count are `abridged`, so is this. It has
 * WEIR_NONE for a `peer`, a `group` or a `waits_on` that it leaves out. */
WEIR_API weir_snapshot *weir_snapshot_abridged(weir_graph *graph);

/* Frees it. Accepts NULL. */
WEIR_API void weir_snapshot_free(weir_snapshot *snapshot);

/* Hooks for a graph and all its descendants. Any may be NULL. Each holds up the thread that calls
 * it, and must not wait for a graph. */
typedef struct weir_observer {
    /* In weir_graph_start() of one of the graphs, which has so many actors, before any turn. */
    void (*started)(void *context, weir_graph *graph, size_t actors);
    /* After a run of turns of one actor, on the thread that ran them, with times from weir_now().
     * `worker` is WEIR_NONE for a blocking actor. Having this hook slows every turn. */
    void (*burst)(void *context, const weir_actor *actor, size_t worker, weir_time begin,
                  weir_time end);
    /* When one of the graphs has its result, however it came to it, just before its done callback.
     * The observed graph's own comes after those of all the children that started. */
    void (*ended)(void *context, weir_graph *graph, weir_status result);
    void *context;
    const void *key; /* by which weir_graph_observer() finds it */
    bool uncounted;  /* this observer has no use for the counts, which cost a little on each turn */
    bool abridged;   /* or only for those in an abridged snapshot */
    WEIR_RESERVED;
} weir_observer;

/* Has the graph and its descendants count turns, items and drops, and adds a copy of `observer`,
 * unless that is NULL. Before the start. False after a construction error, or on making one. */
WEIR_API bool weir_graph_observe(weir_graph *graph, const weir_observer *observer);

/* The context of the latest observer that was added to this very graph with `key`, or NULL. From
 * the thread that builds the graph, or from any once it has started. */
WEIR_API void *weir_graph_observer(const weir_graph *graph, const void *key);

/* Has snapshots show a port of your own kind as an input or an output of `shared`, which is only an
 * identity, under the port's name or else its actor's. Chains of waiting then lead from such an
 * input to an output of the same thing, and from an output to an input, first to one that is
 * switched off. Before the start. */
WEIR_API void weir_port_show_as(weir_port *port, weir_port_role role, const void *shared);

/* Adds to an output's drops, for an actor that discards items on purpose. In its turn. */
WEIR_API void weir_out_count_drops(weir_out *out, size_t count);

WEIR_END
#endif
