/* Times bytes, pools, promises, latches, one-shot actors and calls, in nanoseconds for each. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <weir/weir.h>

static void require(bool condition) {
    if (condition) return;
    fprintf(stderr, "weir-bench-sync: failed: %s\n", weir_last_error()->message);
    _Exit(1);
}

static void run(weir_graph *graph) { require(weir_graph_run(graph) == WEIR_OK); }

static void bytes_new(size_t n, size_t size) {
    for (size_t i = 0; i < n; i++) {
        weir_bytes bytes;
        require(weir_bytes_new(&bytes, size, NULL) == WEIR_OK);
        weir_bytes_release(&bytes);
    }
}

static void bytes_slice(size_t n, size_t size) {
    weir_bytes bytes;
    require(weir_bytes_new(&bytes, size, NULL) == WEIR_OK);
    for (size_t i = 0; i < n; i++) {
        weir_bytes slice = weir_bytes_slice(&bytes, 0, size);
        weir_bytes_release(&slice);
    }
    weir_bytes_release(&bytes);
}

static void pool_thread(size_t n, size_t size) {
    weir_pool *pool = weir_pool_new(64, size, NULL);
    require(pool);
    for (size_t i = 0; i < n; i++) {
        weir_bytes buffer;
        require(weir_pool_try_acquire(pool, &buffer, size) == WEIR_OK);
        weir_bytes_release(&buffer);
    }
    weir_pool_free(pool);
}

typedef struct flow {
    weir_port *port;
    weir_out *out;
    weir_in *in;
    size_t left;
} flow;

static weir_status take_buffer(weir_actor *self, void *state) {
    (void)self;
    flow *f = state;
    weir_bytes buffer;
    weir_status status = weir_pool_take(f->port, &buffer, 1);
    weir_put(f->out, &buffer);
    return --f->left ? status : WEIR_DONE;
}

static weir_status release_buffer(weir_actor *self, void *state) {
    (void)self;
    weir_bytes buffer;
    if (!weir_take(((flow *)state)->in, &buffer)) return WEIR_DONE;
    weir_bytes_release(&buffer);
    return WEIR_OK;
}

static void pool_port(size_t n, size_t buffers) {
    weir_pool *pool = weir_pool_new(buffers, 4096, NULL);
    weir_graph *graph = weir_graph_new(NULL);
    flow f = {.left = n};
    weir_actor *source = weir_actor_new(graph, "take", take_buffer, &f);
    f.port = weir_pool_port_new(source, pool);
    f.out = weir_out_new(source, &weir_bytes_type);
    f.in = weir_in_new(weir_actor_new(graph, "release", release_buffer, &f), &weir_bytes_type);
    weir_link(f.out, f.in, 0);
    run(graph);
    weir_graph_free(graph);
    weir_pool_free(pool);
}

static void promise_value(size_t n, size_t size) {
    static char value[4096];
    const weir_type type = {"value", size, 1, NULL, NULL, NULL};
    for (size_t i = 0; i < n; i++) {
        weir_promise *promise;
        weir_future *future;
        require(weir_promise_new(&promise, &future, &type, NULL) == WEIR_OK);
        weir_promise_fulfil_sized(promise, value, size);
        require(weir_future_get_sized(future, value, size, WEIR_NEVER) == WEIR_OK);
        weir_future_free(future);
    }
}

static void latch_count(size_t n, size_t step) {
    weir_latch *latch;
    weir_future *open;
    require(weir_latch_new(&latch, &open, n * step, NULL) == WEIR_OK);
    for (size_t i = 0; i < n; i++) weir_latch_count_down(latch, step);
    require(weir_future_wait(open, 0) == WEIR_OK);
    weir_latch_free(latch);
    weir_future_free(open);
}

static weir_status successor(void *first, void *const *arguments, void *result) {
    *(size_t *)result = first ? 0 : *(size_t *)arguments[0] + 1;
    return WEIR_OK;
}

/* Each one-shot actor's argument is the one before it, or else the first of all. */
static void once_graph(size_t n, size_t length, bool chained) {
    for (size_t done = 0; done < n; done += length) {
        weir_graph *graph = weir_graph_new(NULL);
        weir_future *first = weir_once(graph, NULL, 0, WEIR_TYPE(size_t), successor, graph, NULL);
        weir_future *last = first;
        for (size_t i = 0; i < length; i++) {
            last = weir_once(graph, chained ? &last : &first, 1, WEIR_TYPE(size_t), successor, NULL,
                             NULL);
        }
        run(graph);
        size_t value;
        require(weir_future_get(last, &value, 0) == WEIR_OK && value == (chained ? length : 1));
        weir_graph_free(graph);
    }
}

static void once_chain(size_t n, size_t length) { once_graph(n, length, true); }
static void once_fan(size_t n, size_t width) { once_graph(n, width, false); }

static void once_join(size_t n, size_t width) {
    for (size_t done = 0; done < n; done += width) {
        weir_graph *graph = weir_graph_new(NULL);
        weir_future **parts = weir_graph_alloc(graph, width * sizeof(weir_future *));
        require(parts);
        for (size_t i = 0; i < width; i++)
            parts[i] = weir_once(graph, NULL, 0, WEIR_TYPE(size_t), successor, graph, NULL);
        weir_once(graph, parts, width, WEIR_TYPE(size_t), successor, NULL, NULL);
        run(graph);
        weir_graph_free(graph);
    }
}

typedef struct question {
    weir_request request;
    size_t number;
} question;

typedef struct client {
    pthread_t thread;
    weir_caller *caller;
    weir_port *port;
    size_t left;
} client;

static weir_status echo(weir_actor *self, void *in) {
    (void)self;
    question q;
    if (!weir_take(*(weir_in **)in, &q)) return WEIR_DONE;
    weir_reply(&q.request, &q.number);
    return WEIR_OK;
}

static weir_status ask_turn(weir_actor *self, void *state) {
    (void)self;
    client *c = state;
    size_t reply;
    weir_status status = weir_call_end(c->port, &reply);
    require(status == WEIR_EAGAIN || (status == WEIR_OK && reply == c->left));
    if (c->left == 0) return WEIR_DONE;
    question q = {.number = --c->left};
    return weir_call_begin(c->port, &q, weir_after(10 * WEIR_SECOND));
}

static void *ask_thread(void *state) {
    client *c = state;
    for (size_t i = 0, reply; i < c->left; i++) {
        question q = {.number = i};
        require(weir_call(c->caller, &q, &reply, weir_after(10 * WEIR_SECOND)) == WEIR_OK &&
                reply == i);
    }
    weir_caller_free(c->caller);
    return NULL;
}

static void calls(size_t n, size_t count, bool threads) {
    weir_sender *sender;
    weir_receiver *receiver;
    require(weir_queue_new(&sender, &receiver, WEIR_REQUEST_TYPE(question), 0, NULL) == WEIR_OK);
    weir_graph *graph = weir_graph_new(NULL);
    weir_in *in = weir_in_new(weir_actor_new(graph, "echo", echo, &in), weir_sender_type(sender));
    weir_link_receiver(receiver, in);
    client *clients = weir_graph_alloc(graph, count * sizeof *clients);
    require(clients);
    for (client *c = clients; c < clients + count; c++) {
        c->left = n / count;
        if (threads) {
            c->caller = weir_caller_new(sender, WEIR_TYPE(size_t), NULL);
            require(c->caller && pthread_create(&c->thread, NULL, ask_thread, c) == 0);
        } else {
            c->port = weir_call_port_new(weir_actor_new(graph, "ask", ask_turn, c), sender,
                                         WEIR_TYPE(size_t));
        }
    }
    weir_sender_close(sender);
    run(graph);
    for (size_t i = 0; threads && i < count; i++) pthread_join(clients[i].thread, NULL);
    weir_graph_free(graph);
}

static void call_actors(size_t n, size_t count) { calls(n, count, false); }
static void call_threads(size_t n, size_t count) { calls(n, count, true); }

static const struct workload {
    const char *name, *unit;
    void (*run)(size_t n, size_t scale);
    size_t n, scales[2];
} workloads[] = {
    {"bytes-new", "bytes", bytes_new, 5000000, {64, 1 << 20}},
    {"bytes-slice", "bytes", bytes_slice, 10000000, {64, 1 << 20}},
    {"pool-thread", "bytes", pool_thread, 5000000, {64, 1 << 20}},
    {"pool-port", "buffers", pool_port, 2000000, {1, 64}},
    {"promise", "bytes", promise_value, 2000000, {8, 4096}},
    {"latch", "at a time", latch_count, 10000000, {1, 100}},
    {"once-chain", "actors", once_chain, 200000, {10000, 100000}},
    {"once-fan", "actors", once_fan, 200000, {10000, 100000}},
    {"once-join", "arguments", once_join, 200000, {10000, 100000}},
    {"call-actors", "callers", call_actors, 1000000, {1, 1000}},
    {"call-threads", "callers", call_threads, 100000, {1, 8}},
};

int main(int argc, char **argv) {
    bool found = false;
    for (size_t i = 0; i < sizeof workloads / sizeof *workloads; i++) {
        const struct workload *w = &workloads[i];
        if (argc > 1 && strncmp(w->name, argv[1], strlen(argv[1])) != 0) continue;
        found = true;
        for (size_t j = 0; j < 2; j++) {
            weir_time start = weir_now();
            w->run(w->n, w->scales[j]);
            double each = (double)(weir_now() - start) / (double)w->n;
            printf("%-12s %7zu %-9s %8.1f ns\n", w->name, w->scales[j], w->unit, each);
        }
    }
    if (!found) fputs("usage: weir-bench-sync [bytes|pool|promise|latch|once|call]\n", stderr);
    return found ? 0 : 2;
}
