/* A background actor waits for the signals in a libuv loop of its own. */
#include "loop.h"

#include <signal.h>
#include <weir/signals.h>

enum { SIGNALS = 2 };

static const int numbers[SIGNALS] = {SIGINT, SIGTERM};

typedef struct sentry {
    uv_loop_t uv;
    uv_async_t interrupt;
    uv_signal_t handles[SIGNALS];
    struct sigaction former[SIGNALS], installed[SIGNALS];
    weir_graph *graph;
    bool stopping;
} sentry;

static void on_signal(uv_signal_t *handle, int number) {
    sentry *self = handle->data;
    if (self->stopping)
        weir_graph_cancel(self->graph);
    else
        weir_graph_stop(self->graph);
    self->stopping = true;
}

static void on_interrupt(uv_async_t *handle) { uv_stop(handle->loop); }

static void interrupt(void *state) { uv_async_send(&((sentry *)state)->interrupt); }

static weir_status wait_for_signals(weir_actor *actor, void *state) {
    uv_run(&((sentry *)state)->uv, UV_RUN_DEFAULT);
    return WEIR_OK;
}

/* libuv leaves SIG_DFL behind when its last handle goes. If the former handler was its own too,
 * then that belonged to another graph, and is not for this one to bring back. */
static weir_status finish(weir_actor *actor, void *state, weir_status outcome) {
    sentry *self = state;
    weir__uv_close(&self->uv);
    for (int i = 0; i < SIGNALS; i++) {
        struct sigaction now;
        sigaction(numbers[i], NULL, &now);
        if (now.sa_handler == SIG_DFL &&
            self->former[i].sa_handler != self->installed[i].sa_handler)
            sigaction(numbers[i], &self->former[i], NULL);
    }
    return outcome;
}

void weir_stop_on_signals(weir_graph *graph) {
    sentry *self = weir_graph_alloc(graph, sizeof *self);
    if (!self) return;
    weir_status status = weir__uv_open(&self->uv, &self->interrupt, on_interrupt);
    if (status != WEIR_OK) {
        weir_graph_fail(graph, status);
        return;
    }
    self->graph = graph;
    for (int i = 0; i < SIGNALS; i++) {
        sigaction(numbers[i], NULL, &self->former[i]);
        self->handles[i].data = self;
        int code = uv_signal_init(&self->uv, &self->handles[i]);
        if (!code) code = uv_signal_start(&self->handles[i], on_signal, numbers[i]);
        if (code) weir_graph_fail(graph, weir_fail_errno(-code, "handle signal %d", numbers[i]));
        sigaction(numbers[i], NULL, &self->installed[i]);
    }
    /* With no ports it outlasts the stop, and so hears the second signal. */
    weir_actor_new_with(graph, &(weir_actor_options){.name = "signals",
                                                     .turn = wait_for_signals,
                                                     .state = self,
                                                     .finish = finish,
                                                     .blocking = true,
                                                     .background = true,
                                                     .interrupt = interrupt});
}
