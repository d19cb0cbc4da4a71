/* A thread that takes snapshots of a graph from its start to its end. */
#ifndef WEIR_INSPECT_TICKER_H
#define WEIR_INSPECT_TICKER_H

#include <pthread.h>
#include <stdatomic.h>
#include <weir/semaphore.h>
#include <weir/snapshot.h>

typedef struct weir__ticker weir__ticker;

/* What a ticker is for. Only `tick` is required. */
typedef struct weir__ticker_kind {
    /* On the thread. `age` is the time since the start. Returns how long to wait for the next. */
    weir_time (*tick)(weir__ticker *ticker, const weir_snapshot *snapshot, weir_time age);
    /* On the thread, once the graph has its result, which is reported only afterwards. */
    void (*end)(weir__ticker *ticker);
    /* Where a descendant has ended, and so beside the other two and itself. They are numbered from
     * 0. */
    void (*descendant_ended)(weir__ticker *ticker, weir_graph *descendant, size_t number);
    bool abridged; /* snapshots will do */
} weir__ticker_kind;

/* The first member of its user's state, which is zeroed memory of the graph's. */
struct weir__ticker {
    const weir__ticker_kind *kind;
    weir_graph *graph;
    atomic_size_t descendants_ended;
    pthread_t thread;
    /* A permit for the start and one for the end. Not every system can time a wait for a condition
     * variable by the monotonic clock. */
    weir_semaphore *news;
    pthread_mutex_t mutex;  /* for the rest */
    weir_time delay;        /* before the first tick */
    weir_time cost;         /* of the last tick */
    weir_time began, ended; /* 0: not yet */
};

/* Makes the thread, and observes the graph with `kind` as the key. Before the start. If there is no
 * thread to be had, it fails without failing the graph. */
weir_status weir__ticker_start(weir__ticker *ticker, const weir__ticker_kind *kind,
                               weir_graph *graph, weir_time delay);

/* For how long the graph has run, or ran. From any thread. */
weir_time weir__ticker_age(weir__ticker *ticker);

/* A number that changes whenever an item moves in the foreground of an observed graph. */
uint64_t weir__ticker_movement(weir__ticker *ticker, const weir_snapshot *snapshot);

/* The same for the actors of one of the snapshot's graphs. */
uint64_t weir__movement_in(const weir_snapshot *snapshot, const weir_graph_snapshot *graph);

/* The monotonic clock, even in a simulation. */
weir_time weir__real_time(void);

#endif
