#include "trace.h"

#include <inttypes.h>
#include <pthread.h>

#define TRACE_BYTES ((size_t)8 << 20)

/* The name is a copy, because a child's actors go before the trace does. */
typedef struct event {
    weir_time at;
    uint64_t value;  /* a burst's length, or a fill */
    uintptr_t track; /* a burst's thread or blocking actor, or a fill's edge */
    size_t worker;
    weir__word name;
} event;

typedef struct ring {
    _Alignas(64) pthread_mutex_t mutex;
    event *events;
    size_t written;
} ring;

/* Each worker has a ring after these, so that workers share no lock. */
enum { FILLS, BLOCKING, FIRST_WORKER };

struct weir__trace {
    weir_graph *graph;
    event *events;
    size_t ring_count, length;
    ring rings[];
};

/* Returns the slot for the next event, with the ring locked. */
static event *begin_event(const weir__trace *trace, ring *r) {
    pthread_mutex_lock(&r->mutex);
    return &r->events[r->written++ % trace->length];
}

static void burst(void *context, const weir_actor *actor, size_t worker, weir_time begin,
                  weir_time end) {
    weir__trace *trace = context;
    bool blocking = worker == WEIR_NONE;
    /* A child may have a runtime of its own, with more workers. */
    ring *r = &trace->rings[blocking ? BLOCKING
                                     : FIRST_WORKER + worker % (trace->ring_count - FIRST_WORKER)];
    event *e = begin_event(trace, r);
    e->at = begin;
    e->value = (uint64_t)(end - begin);
    e->track = blocking ? (uintptr_t)actor : (uintptr_t)pthread_self();
    e->worker = worker;
    const char *name = weir_actor_name(actor);
    if (!memccpy(e->name.text, name, 0, sizeof e->name.text)) e->name = weir__word_of("%s", name);
    pthread_mutex_unlock(&r->mutex);
}

void weir__trace_fills(weir__trace *trace, weir__profile *profile) {
    weir_time now = weir_runtime_now(weir_graph_runtime(trace->graph));
    for (size_t i = 0; i < profile->edges.count; i++) {
        weir__edge *edge = &profile->edges.at[i];
        size_t fill = edge->level.now;
        if (edge->internal || fill + 1 == edge->traced) continue;
        edge->traced = fill + 1;
        *begin_event(trace, &trace->rings[FILLS]) =
            (event){.at = now, .value = fill, .track = i, .name = weir__edge_label(profile, edge)};
        pthread_mutex_unlock(&trace->rings[FILLS].mutex);
    }
}

static void destroy(void *context) {
    weir__trace *trace = context;
    for (size_t i = 0; i < trace->ring_count; i++) pthread_mutex_destroy(&trace->rings[i].mutex);
    weir_deallocate(weir_graph_allocator(trace->graph), trace->events, TRACE_BYTES);
}

weir__trace *weir__trace_new(weir_graph *graph) {
    size_t count = FIRST_WORKER + weir_runtime_workers(weir_graph_runtime(graph));
    weir__trace *trace = weir_graph_alloc(graph, sizeof *trace + count * sizeof(ring));
    if (!trace) return NULL;
    /* Not the graph's own memory, which is zeroed, so that a short run touches little of it. */
    trace->events = weir_allocate(weir_graph_allocator(graph), TRACE_BYTES, _Alignof(ring));
    if (!trace->events) {
        weir_graph_fail(graph, weir_fail(WEIR_ENOMEM, "out of memory for a trace"));
        return NULL;
    }
    trace->graph = graph;
    trace->ring_count = count;
    trace->length = TRACE_BYTES / sizeof(event) / count;
    for (size_t i = 0; i < count; i++) {
        pthread_mutex_init(&trace->rings[i].mutex, NULL);
        trace->rings[i].events = trace->events + i * trace->length;
    }
    bool made = weir_graph_defer(graph, destroy, trace) &&
                weir_graph_observe(graph, &(weir_observer){.burst = burst, .context = trace});
    return made ? trace : NULL;
}

/* ---- Printing ---- */

typedef struct printer {
    weir__text *text;
    unsigned process;
    weir__index tracks;
} printer;

static void say_microseconds(weir__text *text, const char *key, uint64_t ns) {
    weir__say(text, ",\"%s\":%" PRIu64 ".%03" PRIu64, key, ns / 1000, ns % 1000);
}

static void say_title(const printer *p, const char *what, size_t track, const char *name) {
    weir__say(p->text, "{\"ph\":\"M\",\"pid\":%u,\"tid\":%zu,\"name\":\"%s\",\"args\":{\"name\":",
              p->process, track, what);
    weir__say_quoted(p->text, WEIR__JSON, name);
    weir__say(p->text, "}}");
}

static void say_start(const printer *p, char phase, const event *e) {
    weir__say(p->text, ",\n{\"ph\":\"%c\",\"pid\":%u,\"name\":", phase, p->process);
    weir__say_quoted(p->text, WEIR__JSON, e->name.text);
    say_microseconds(p->text, "ts", (uint64_t)e->at);
}

static void say_burst(printer *p, const event *e) {
    size_t *track = weir__index_at(p->text->allocator, &p->tracks, weir__mix(0, e->track));
    p->text->failed |= !track;
    if (!track) return;
    if (*track == WEIR_NONE) {
        /* Viewers take a thread's number to be unique among all processes. */
        *track = ((size_t)p->process << 16) + p->tracks.count;
        weir__say(p->text, ",\n");
        say_title(p, "thread_name", *track,
                  e->worker == WEIR_NONE ? e->name.text
                                         : weir__word_of("worker %zu", e->worker).text);
    }
    say_start(p, 'X', e);
    say_microseconds(p->text, "dur", e->value);
    weir__say(p->text, ",\"tid\":%zu}", *track);
}

static void say_fill(printer *p, const event *e) {
    say_start(p, 'C', e);
    weir__say(p->text, ",\"id\":%zu,\"args\":{\"fill\":%" PRIu64 "}}", (size_t)e->track, e->value);
}

void weir__say_trace(weir__text *text, weir__trace *trace, const char *name, unsigned process) {
    printer p = {.text = text, .process = process};
    say_title(&p, "process_name", 0, name);
    /* A copy, so that the ring's worker does not wait for the printing. */
    size_t size = trace->length * sizeof(event);
    event *copy = weir_allocate(text->allocator, size, _Alignof(event));
    text->failed |= !copy;
    for (size_t i = 0; copy && i < trace->ring_count; i++) {
        ring *r = &trace->rings[i];
        pthread_mutex_lock(&r->mutex);
        size_t end = r->written, count = end < trace->length ? end : trace->length;
        memcpy(copy, r->events, count * sizeof *copy);
        pthread_mutex_unlock(&r->mutex);
        for (size_t j = end - count; j < end; j++)
            (i == FILLS ? say_fill : say_burst)(&p, &copy[j % trace->length]);
    }
    weir_deallocate(text->allocator, copy, size);
    weir__index_free(text->allocator, &p.tracks);
}
