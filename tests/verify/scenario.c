/* weir-verify: runs scenarios under the model checker. */
#include "scenario.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

_Noreturn void broken(const char *promise, const char *file, int line) {
    model_fail("%s:%d: expected %s", file, line, promise);
}

box box_make(int value) {
    box item = {model_allocate(sizeof value, _Alignof(int))};
    *item.value = value;
    return item;
}

int box_open(box item) {
    int value = *item.value;
    model_free(item.value);
    return value;
}

/* By its member, for gcc does not instrument the read of a struct that is passed whole. */
static void box_drop(void *item) { model_free(((box *)item)->value); }

const weir_type box_type = {"box", sizeof(box), _Alignof(box), box_drop, NULL};

weir_graph *graph_on_pool(unsigned least) {
    return weir_graph_new(&(weir_graph_options){.workers = least + model_choose(4 - least)});
}

pthread_t thread_start(void *(*body)(void *), void *argument) {
    pthread_t thread;
    weir__thread_start(&thread, "", body, argument);
    return thread;
}

static weir_time some_delay(void) { return WEIR_US << model_choose(11); }

void dawdle(void) {
    if (model_choose(2)) model_sleep(NULL, weir_after(some_delay()));
}

weir_time some_deadline(void) { return model_choose(2) ? WEIR_NEVER : weir_after(some_delay()); }

static weir_status produce(weir_actor *self, void *state) {
    stream *s = state;
    if (s->put == s->count) return WEIR_DONE;
    box item = box_make(s->put++);
    weir_put(s->out, &item);
    if (!model_choose(4)) dawdle();
    return WEIR_OK;
}

static weir_status consume(weir_actor *self, void *state) {
    stream *s = state;
    box item;
    if (!weir_take(s->in, &item)) return s->ending = weir_in_status(s->in);
    expect(box_open(item) == s->taken++);
    if (!model_choose(4)) dawdle();
    return s->taken == s->limit ? WEIR_DONE : WEIR_OK;
}

static weir_status linger(weir_actor *self, void *state, weir_status outcome) {
    dawdle();
    return WEIR_OK;
}

weir_out *add_producer(weir_graph *graph, stream *state, bool blocking) {
    weir_actor_options options = {.turn = produce, .state = state, .blocking = blocking};
    return state->out = weir_out_new(weir_actor_new_with(graph, &options), &box_type);
}

weir_in *add_consumer(weir_graph *graph, stream *state, bool blocking) {
    weir_actor_options options = {.turn = consume, .state = state, .blocking = blocking};
    if (model_choose(2)) options.finish = linger;
    return state->in = weir_in_new(weir_actor_new_with(graph, &options), &box_type);
}

static void random_graphs(void) {
    weir_runtime_options kind = {.kind = model_choose(8) ? WEIR_POOL : WEIR_DRIVEN};
    kind.workers = 1 + model_choose(3);
    random_options options = {.nodes = 4, .turns = 12, .threads = true, .patience = WEIR_SECOND};
    options.runtime = weir_runtime_new(&kind);
    random_run(model_choose(UINT32_MAX), &options);
    expect(weir_runtime_free(options.runtime) == WEIR_OK);
}

static const struct scenario {
    const char *name;
    void (*run)(void);
} scenarios[] = {
    {"link", link_hands_items_over},
    {"leave", consumer_leaves_a_full_link},
    {"wake", port_is_woken_from_outside},
    {"steal", ready_actor_is_stolen},
    {"watcher", watcher_delivers_a_wake},
    {"rescue", rescue_is_no_deadlock},
    {"sleep", workers_sleep_and_wake},
    {"driven", driven_runtime_is_rung},
    {"interrupt", blocking_actor_is_interrupted},
    {"child", child_ends_while_cancelled},
    {"semaphore", semaphore_with_timeouts},
    {"permit", semaphore_with_a_cancel},
    {"queue", queue_between_threads},
    {"queue-port", queue_between_a_thread_and_an_actor},
    {"promise", promise_is_settled_once},
    {"call", callers_share_a_service},
    {"random", random_graphs},
};

static const struct scenario *running;

static void run_afresh(void) {
    model_boot();
    running->run();
    model_shut_down();
}

void model_blame(uint64_t schedule) {
    random_print();
    fprintf(stderr, "again: weir-verify %s 1 %" PRIu64 "\n", running->name, schedule);
}

int main(int argc, char **argv) {
    const struct scenario *end = scenarios + sizeof scenarios / sizeof *scenarios;
    uint64_t count = argc > 2 ? strtoull(argv[2], NULL, 10) : 0;
    uint64_t first = argc > 3 ? strtoull(argv[3], NULL, 10) : 1;
    bool list = argc == 2 && !strcmp(argv[1], "--list");
    for (running = scenarios; running < end; running++) {
        if (list) puts(running->name);
        if (!count || !first || strcmp(argv[1], running->name) != 0) continue;
        model_explore(run_afresh, first, count);
        printf("%s: %" PRIu64 " schedules passed\n", running->name, count);
        return 0;
    }
    if (!list) fputs("Usage: weir-verify SCENARIO SCHEDULES [FIRST] | --list\n", stderr);
    return list ? 0 : 2;
}
