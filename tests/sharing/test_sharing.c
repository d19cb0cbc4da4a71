/* weir must scale on more cores than a test has. So these tests give each of 64 workers a job of
 * its own, and count the operations on cache lines that many workers write, which are what would
 * hold 64 cores up. Only writes have a bound: a read is free unless a write has come before it. */
#include "log.h"

#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>
#include <weir/weir.h>

/* Writes for each turn. A common counter that every turn, timer or child wrote would make it 1. */
#define BOUND 0.5

enum { TURNS = 1000, STAGES = 4, TIMERS = 10, SLEEPS = 100, CHILDREN = 250, HEAP = 1 << 30 };

typedef struct job {
    size_t number;
    void (*build)(struct job *job, weir_graph *graph);
    weir_graph *parent; /* of the graphs that it builds, one after another */
    int graphs_left;
} job;

typedef struct stage {
    job *job;
    weir_in *in;
    weir_out *out;
    weir_port *timer;
    weir_time pause;
    int turns_left;
} stage;

static pthread_barrier_t all_workers;
static atomic_int arrived, finished;
static weir_semaphore *common;

/* ---- Memory that is used only once, so that an address means one object ---- */

static char *heap;
static atomic_size_t heap_used;

static void *allocate(void *context, size_t size, size_t align) {
    size_t offset = atomic_fetch_add(&heap_used, size + align);
    if (offset + size + align > HEAP) return NULL;
    return heap + offset + -(uintptr_t)(heap + offset) % align;
}

static void keep(void *context, void *block, size_t size) {}

/* ---- Jobs ---- */

static weir_status run_stage(weir_actor *self, void *state) {
    stage *s = state;
    int item = 0;
    log_turn(s->job->number);
    if (s->in && !weir_take(s->in, &item)) return WEIR_DONE;
    if (s->out) weir_put(s->out, &item);
    if (s->timer) weir_timer_after(s->timer, s->pause);
    if (common) weir_semaphore_release(common, 1);
    return --s->turns_left ? WEIR_OK : WEIR_DONE;
}

static weir_actor *add_stage(job *j, weir_graph *graph, int turns, stage **added) {
    stage *s = *added = weir_graph_alloc(graph, sizeof *s);
    if (!s) abort();
    *s = (stage){.job = j, .turns_left = turns};
    return weir_actor_new(graph, "stage", run_stage, s);
}

/* With links of one item, every turn wakes one actor and parks another. */
static void add_pipeline(job *j, weir_graph *graph) {
    stage *s = NULL;
    for (int i = 0; i < STAGES; i++) {
        weir_out *stream = s ? s->out : NULL;
        weir_actor *actor = add_stage(j, graph, TURNS / STAGES, &s);
        if (stream) s->in = weir_in_from(actor, stream, 1);
        if (i < STAGES - 1) s->out = weir_out_new(actor, WEIR_TYPE(int));
    }
}

static void add_timer(job *j, weir_graph *graph, int turns, weir_time pause) {
    stage *s;
    weir_actor *actor = add_stage(j, graph, turns, &s);
    s->pause = pause;
    weir_timer_after(s->timer = weir_timer_new(actor), pause);
}

/* One of these is always due, so their worker never runs out of work. */
static void add_timers(job *j, weir_graph *graph) {
    for (int i = 0; i < TIMERS; i++) add_timer(j, graph, TURNS / TIMERS, 1);
}

static void add_sleeper(job *j, weir_graph *graph) { add_timer(j, graph, SLEEPS, 2 * WEIR_MS); }

static void add_one_turn(job *j, weir_graph *graph) {
    stage *s;
    add_stage(j, graph, 1, &s);
}

/* ---- Measuring ---- */

/* Keeps the worker of a job that is over from idling, as it would not on a core of its own. */
static weir_status end_job(weir_actor *self, void *state) {
    if (++finished == WORKERS) log_end();
    pthread_barrier_wait(&all_workers);
    return WEIR_DONE;
}

static void start_next(weir_graph *ended, weir_status result, void *context) {
    job *j = context;
    if (result != WEIR_OK) abort();
    bool more = j->graphs_left--;
    weir_graph *graph = weir_graph_new(
        &(weir_graph_options){.parent = j->parent, .done = more ? start_next : NULL, .context = j});
    if (more) {
        j->build(j, graph);
    } else {
        weir_actor_new(graph, "end", end_job, NULL);
    }
    weir_graph_start(graph);
    weir_graph_release(graph);
}

/* No turn gets past the barrier until each has a worker to itself. */
static weir_status start_job(weir_actor *self, void *state) {
    job *j = state;
    if (++arrived == WORKERS) log_begin();
    pthread_barrier_wait(&all_workers);
    log_turn(j->number);
    start_next(NULL, WEIR_OK, j);
    return WEIR_DONE;
}

/* Has each job build so many graphs, as children of so many parents in all. */
static double writes_per_turn(void (*build)(job *, weir_graph *), int graphs, size_t parents) {
    assert_non_null(heap = malloc(HEAP));
    heap_used = 0;
    arrived = 0;
    finished = 0;
    assert_int_equal(pthread_barrier_init(&all_workers, NULL, WORKERS), 0);
    const weir_allocator allocator = {allocate, keep, NULL};
    weir_runtime *runtime = weir_runtime_new(&(weir_runtime_options){
        .workers = WORKERS, .allocator = &allocator, .worker_start = log_worker});
    assert_non_null(runtime);
    job jobs[WORKERS];
    for (size_t i = 0; i < WORKERS; i++) {
        weir_graph *parent = i < parents ? weir_graph_new(&(weir_graph_options){.runtime = runtime})
                                         : jobs[i % parents].parent;
        jobs[i] = (job){i, build, parent, graphs};
        weir_actor_new(parent, "job", start_job, &jobs[i]);
    }
    for (size_t i = 0; i < parents; i++)
        assert_int_equal(weir_graph_start(jobs[i].parent), WEIR_OK);
    for (size_t i = 0; i < parents; i++) {
        assert_int_equal(weir_graph_wait(jobs[i].parent, WEIR_NEVER), WEIR_OK);
        weir_graph_free(jobs[i].parent);
    }
    assert_int_equal(weir_runtime_free(runtime), WEIR_OK);
    pthread_barrier_destroy(&all_workers);
    free(heap);
    sharing found = log_evaluate();
    print_message("for each turn, %.3f writes and %.3f reads\n", found.writes, found.reads);
    return found.writes;
}

static void pipelines_share_no_line(void **state) {
    assert_true(writes_per_turn(add_pipeline, 1, WORKERS) < BOUND);
}

static void timers_share_no_line(void **state) {
    assert_true(writes_per_turn(add_timers, 1, WORKERS) < BOUND);
}

static void children_of_different_parents_share_no_line(void **state) {
    assert_true(writes_per_turn(add_one_turn, CHILDREN, WORKERS) < BOUND);
}

/* Each takes and gives up a handle and a hold, and joins and leaves the list under a mutex. */
static void children_of_one_parent_share_only_its_lines(void **state) {
    assert_true(writes_per_turn(add_one_turn, CHILDREN, 1) < 8 + BOUND);
}

/* A worker does tell the others that it spins or watches, but not each of them. */
static void sleep_takes_fewer_writes_than_there_are_workers(void **state) {
    assert_true(writes_per_turn(add_sleeper, 1, WORKERS) < WORKERS / 2.0);
}

static void one_common_counter_breaks_the_bound(void **state) {
    assert_non_null(common = weir_semaphore_new(0, NULL));
    double writes = writes_per_turn(add_pipeline, 1, WORKERS);
    weir_semaphore_free(common);
    common = NULL;
    assert_true(writes > BOUND);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pipelines_share_no_line),
        cmocka_unit_test(timers_share_no_line),
        cmocka_unit_test(children_of_different_parents_share_no_line),
        cmocka_unit_test(children_of_one_parent_share_only_its_lines),
        cmocka_unit_test(sleep_takes_fewer_writes_than_there_are_workers),
        cmocka_unit_test(one_common_counter_breaks_the_bound),
    };
    if (argc > 1) cmocka_set_test_filter(argv[1]);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
