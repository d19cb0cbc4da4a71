/* A model test of whole programs.
 *
 * A program is a random acyclic network of stages, joined by streams of `tracked` numbers. Each
 * kind of stage is one entry of a KINDS() table, in any file of this folder, that says how to build
 * it from the public API and what it does to a list. plan.c draws a program, run.c runs it, and
 * judge.c works out on lists what each sink should have got, and compares.
 *
 * Where a program has a race of its own, the list of a stream carries doubts, which loosen the
 * comparison for the sinks downstream. A stage's traits say which doubts it raises. */
#ifndef WEIR_TESTS_PROGRAM_H
#define WEIR_TESTS_PROGRAM_H

#include "support.h"

#include <pthread.h>

enum {
    MOST_ITEMS = 256, /* in a stream */
    MOST_PORTS = 3,   /* inputs of a stage, or outputs other than its dead letters */
    MOST_STAGES = 40,
    MOST_STREAMS = 64,
    MODULUS = 10007 /* of totals */
};

/* How a stream may differ from its list. */
enum doubt {
    SHUFFLED = 1 << 0,     /* in the order of its items */
    PARTIAL = 1 << 1,      /* it is only a prefix, or if it is also shuffled, any part */
    OTHER_ITEMS = 1 << 2,  /* in its items */
    MAY_STOP = 1 << 3,     /* it says that it was stopped, though it is complete */
    OTHER_ENDING = 1 << 4, /* in its ending */
};

typedef struct list {
    int items[MOST_ITEMS];
    size_t count;
    weir_status ending; /* WEIR_DONE, WEIR_STOPPED or a failure */
    unsigned doubts;
} list;

enum trait {
    /* What the plan may give a stage. */
    DECIDES = 1 << 0,    /* a callback that can skip an item, end the stream or fail */
    CALLS = 1 << 1,      /* that, and weir_callback_options */
    NEVER_ENDS = 1 << 2, /* but not one that ends the stream */
    LANES = 1 << 3,
    LAST = 1 << 4,
    /* What it does. */
    DOUBLES = 1 << 5,    /* it has up to two results for an item */
    CUTS = 1 << 6,       /* it may end before its input */
    SHUFFLES = 1 << 7,   /* its results are in no particular order */
    LOSES = 1 << 8,      /* it may leave out any of them */
    POSITIONAL = 1 << 9, /* they depend on the order of its input */
    WHOLE = 1 << 10,     /* they depend on where and how that ends */
    SELECTIVE = 1 << 11, /* it leaves an input waiting, and ends with one that was stopped */
    HASTY = 1 << 12,     /* an error may overtake items in it */
    ESCAPES = 1 << 13,   /* an error in it is the result, whatever comes after */
    QUEUES = 1 << 14,    /* its results come through a queue, which a stop ends as stopped */
    TWO_PARTS = 1 << 15, /* it diverts ahead of the actor that has its init */
};

/* What a callback does with the items that `hits()` picks. */
typedef enum twist { PLAIN, SKIPS, ENDS, FAILS, FAILS_AND_SKIPS, FAILS_AND_DIVERTS } twist;

typedef struct stage stage;
typedef struct program program;

/* A stage at work on lists. Each of `out` starts empty, with the ending of the first input. That of
 * a sink is what it gets. */
typedef struct step {
    const stage *stage;
    const list *in[MOST_PORTS];
    list out[MOST_PORTS], dead_letters;
    bool cut;     /* it has ended before its input */
    bool escapes; /* an error may be the result though no sink gets it */
} step;

enum { SEVERAL = -1 };

typedef struct kind {
    const char *name;
    int inputs, outputs; /* 0, 1 or SEVERAL */
    /* Returns its first output, and stores any others in the stage's `branches`. */
    weir_out *(*build)(stage *s, weir_out *const *in);
    void (*model)(step *t);
    unsigned traits;
    void (*close)(stage *s); /* called when the graph has ended, unless it is NULL */
} kind;

#define BUILD(name) static weir_out *name(stage *s, weir_out *const *in)
#define MODEL(name) static void model_##name(step *t)
#define GRAPH (s->program->graph)
#define ITEM (&item_type)

/* A `tracked`, some values of which weigh enough to fill a link of the default capacity. */
extern const weir_type item_type;
WEIR_DECLARE_TYPE(item_type, tracked);

/* Once in a file, adds the kinds that are its arguments to those that plans draw from. */
#define KINDS(...)                                                                                 \
    __attribute__((constructor)) static void add_kinds(void) {                                     \
        static const kind table[] = {__VA_ARGS__};                                                 \
        for (size_t i = 0; i < COUNT_OF(table); i++) plan_add_kind(&table[i]);                     \
    }

struct stage {
    /* The plan. */
    const kind *kind;
    size_t inputs, outputs;
    size_t in[MOST_PORTS], out[MOST_PORTS], dead_letters; /* numbers of streams */
    int first;                                            /* of a source's items */
    size_t count; /* of those; or whatever else the kind counts */
    size_t capacity, lanes;
    twist twist;
    int period; /* of the items that the twist applies to */
    bool blocking, retries, has_last, has_init, init_fails, has_finish, finish_fails;
    bool variant; /* means what the kind likes */

    /* The run. */
    program *program;
    weir_operator_options options;
    weir_callback_options callback;
    weir_out *branches[MOST_PORTS], *diverted;
    weir_counter dropped;
    tracked array[MOST_ITEMS / 8];
    weir_sender *sender;
    weir_receiver *receiver;
    weir_future *future;
    weir_pool *pool;
    void *own; /* whatever else the kind keeps */
    pthread_t thread;
    size_t calls, made; /* by a source: those of its callback, and the items that came of them */
    atomic_bool raised; /* it has failed */
    list seen;          /* what a sink got, or what a source gave to a program that stops. */
};

typedef enum upset { UNDISTURBED, STOP, CANCEL, ABORT } upset;

struct program {
    /* The plan. */
    stage stages[MOST_STAGES];
    size_t count;
    bool ticks; /* in the background, so that it never stalls as a whole */
    upset upset;
    long moment;      /* the upset comes with this call of a callback, or before the start for 0 */
    weir_time latest; /* or else at this time */

    /* The run. */
    bool threaded; /* on the pool, where stages may have threads, and any of them may be slow */
    weir_graph *graph;
    weir_semaphore *permits;
    atomic_long calls, unfinished;
    atomic_bool was_upset, caught;
    atomic_bool unforgettable; /* a finish has failed, or been told of an error */
    weir_status result;
    weir_error error;
};

/* plan.c */

void plan_add_kind(const kind *k);
void plan_draw(program *p, uint64_t seed);
void plan_print(const program *p);

/* run.c and judge.c. Each returns the promise that was broken, or NULL. */

const char *run(program *p, weir_runtime *runtime, bool threaded);
/* Sets `*exact` if the program left no room for doubt. */
const char *judge(const program *p, bool *exact);

/* callbacks.c: what stages share, each beside its model. A callback's context is its stage. */

void append(list *l, int value);
void append_all(list *to, const list *from);
int value_of(const void *item);

/* Counts a call, and upsets the program if this is the moment. */
void tick(program *p);
void upset_now(program *p);

/* What the stage's callback returns for an item. */
weir_status react(stage *s, int value);
/* Whether that is WEIR_OK. Otherwise it applies the twist, which may set `cut`. */
bool passes(step *t, int value);

weir_generate_fn count_up;
weir_map_fn add_one;
weir_fold_fn add_up;
weir_status trailer(void *context, weir_status ending, void *result);
weir_status init(void *context, void *state);
weir_status finish(void *context, weir_status outcome);

void model_source(step *t);
void model_same(step *t);
void model_merge(step *t);
void model_map(step *t);
void model_scan(step *t);
void model_fold(step *t);

/* The sum of a stream. `options` may be NULL. */
weir_out *total_of(stage *s, weir_out *stream, const weir_callback_options *options);

/* The items of a stream of bundles or failures. */
weir_out *unbundled(weir_out *stream);

/* An actor that hands items on, one in each turn. */
typedef struct relay {
    weir_actor *actor;
    weir_in *in;
    weir_out *out;
    list *log;         /* if set, gets the items and the ending */
    weir_port *permit; /* if set, is taken for each item, and released to `semaphore` */
    weir_semaphore *semaphore;
} relay;

relay *relay_new(stage *s, weir_out *stream);

#endif
