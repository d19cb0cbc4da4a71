/* Catching what weir/inspect.h prints, and handing it to the tools that are meant to read it. */
#ifndef WEIR_TESTS_PRINTED_H
#define WEIR_TESTS_PRINTED_H

#include "support.h"

#include <stdlib.h>
#include <time.h>
#include <unistd.h>

/* A command that checks the metrics on its standard input. */
#define PROMTOOL                                                                                   \
    "\"$(cd '" WEIR_SOURCE_DIR "' && tools/unpack-deb prometheus)/usr/bin/promtool\" check "       \
    "metrics"

typedef weir_status printer(weir_graph *graph, FILE *file);

/* What `print` writes. Valid until the next call. */
static inline const char *printed(printer *print, weir_graph *graph) {
    static char *text;
    size_t size;
    free(text);
    FILE *file = open_memstream(&text, &size);
    assert_ok(print(graph, file));
    fclose(file);
    return text;
}

/* Runs `command` with that as its standard input. */
static inline test_output piped(printer *print, weir_graph *graph, const char *command) {
    char path[] = "/tmp/weir-test-XXXXXX";
    FILE *file = fdopen(mkstemp(path), "w");
    assert_ok(print(graph, file));
    fclose(file);
    test_output output = test_run("(%s) <%s 2>&1", command, path);
    unlink(path);
    return output;
}

/* Prints again and again until `part` is there, for what has no event to wait for. */
static inline const char *printed_once(printer *print, weir_graph *graph, const char *part) {
    const char *text = printed(print, graph);
    for (weir_time end = weir_after(30 * WEIR_SECOND); !strstr(text, part) && weir_now() < end;) {
        weir_graph_wait(graph, weir_after(WEIR_MS));
        text = printed(print, graph);
    }
    assert_contains(text, part);
    return text;
}

/* Starts a graph of a simulation, and runs it until all its actors wait. */
static inline void settle(weir_graph *graph) {
    assert_ok(weir_graph_start(graph));
    while (weir_runtime_step(weir_graph_runtime(graph), 0) == WEIR_YIELD) continue;
}

/* A stage that passes ints on, and takes a permit for each if it has a semaphore. */
typedef struct gate {
    weir_in *in;
    weir_out *out;
    weir_port *permit;
} gate;

static inline weir_status gate_turn(weir_actor *self, void *state) {
    (void)self;
    gate *g = state;
    int item;
    if (!weir_take(g->in, &item)) return WEIR_DONE;
    if (g->permit) weir_permit_take(g->permit);
    weir_put(g->out, &item);
    return WEIR_OK;
}

/* Its input holds 4. */
static inline weir_out *gate_new(weir_out *stream, const char *name, weir_semaphore *semaphore) {
    weir_graph *graph = weir_actor_graph(weir_port_actor(stream));
    gate *g = weir_graph_alloc(graph, sizeof *g);
    if (!g) return NULL;
    weir_actor *actor = weir_actor_new(graph, name, gate_turn, g);
    g->in = weir_in_from(actor, stream, 4);
    g->out = weir_out_new(actor, WEIR_TYPE(int));
    if (semaphore) g->permit = weir_permit_new(actor, semaphore, 1);
    return g->out;
}

/* A gate with a semaphore "db" of its own, which nobody releases. */
static inline weir_out *leaky_gate_new(weir_out *stream, const char *name, size_t permits) {
    weir_semaphore *db = weir_semaphore_new(permits, &(weir_semaphore_options){.name = "db"});
    weir_out *out = gate_new(stream, name, db);
    weir_semaphore_free(db);
    return out;
}

static inline weir_out *ints(weir_graph *graph, int count) {
    return test_source(graph, WEIR_TYPE(int), count, WEIR_DONE);
}

static inline weir_status copy_int(void *context, void *item, void *result) {
    (void)context;
    *(int *)result = *(int *)item;
    return WEIR_OK;
}

static inline weir_status ignore(void *context, void *item) {
    (void)context, (void)item;
    return WEIR_OK;
}

static inline size_t occurrences(const char *text, const char *part) {
    size_t count = 0;
    for (; (text = strstr(text, part)); text++) count++;
    return count;
}

#endif
