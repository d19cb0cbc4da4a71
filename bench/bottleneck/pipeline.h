/* Random pipelines, each with one planted cause of slowness. */
#ifndef WEIR_BENCH_PIPELINE_H
#define WEIR_BENCH_PIPELINE_H

#include "../bench.h"

#include <stdatomic.h>

typedef enum cause {
    SLOW_STAGE,
    SLOW_CALL,
    FEW_LANES,
    SHORT_LINK,
    FEW_PERMITS,
    SLOW_CONSUMER,
    HOT_KEY,
    SMALL_TURNS,
    HEAVY_ITEMS,
    SLOW_SUBSCRIBER,
    CAUSES
} cause;

/* As the report spells them. */
extern const char *const cause_names[CAUSES];

enum { MOST_STAGES = 7 };

/* The first stage of a plan is the source, and the last is the sink. */
typedef struct stage {
    char name[16];
    int rounds;                /* of arithmetic for each item */
    weir_time sleep;           /* for each item */
    size_t capacity;           /* of the link into it */
    size_t weight, max_weight; /* of an item in that link, and of all. Both ends are maps */
    size_t lanes;              /* 0: it is not parallel */
    size_t copies;             /* of a sink, among which the items are dealt */
    int hot_percent;           /* of the items have one key */
    bool blocking, keyed, batched;
    bool stateful; /* it is keyed by weir_update_by_key() */
    bool by_hand;  /* it is an actor that takes one item in a turn */
    bool queued;   /* a queue leads to it */
} stage;

typedef struct plan {
    cause cause;
    stage stages[MOST_STAGES];
    size_t count, culprit;
    size_t subscribers,
        slowest;    /* to a hub, each a child with the last stage, which only one has to work at */
    size_t permits; /* of a loop from the source to the sink, or 0 */
} plan;

/* The plan of this seed. Causes take turns. */
plan make_plan(u64 seed);

/* The name that a right verdict starts with. */
void name_culprit(const plan *p, char *name, size_t size);

/* Makes the change that a right `report` advises, which may depend on whether a core is free. */
void follow_advice(plan *p, const char *report, bool core_is_free);

/* What a running pipeline needs. Starts as zeros. */
typedef struct pipeline {
    plan plan;
    weir_graph *graph;
    weir_semaphore *credit;
    struct part {
        _Alignas(64) const stage *stage;
        struct pipeline *whole;
        weir_in *in;
        weir_out *out;
        weir_port *permit;
        _Atomic u64 count;
    } parts[MOST_STAGES + 8];
} pipeline;

/* Builds and starts the graph of `line->plan`, which runs until it is cancelled. It is counted, and
 * if `sampled` it has a report. */
void start(pipeline *line, bool sampled);

/* How many items have reached the sink. */
u64 items_done(const pipeline *line);

#endif
