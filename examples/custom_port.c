/* A kind of port that weir does not have: a gauge, which any thread sets and which is ready when
 * its value has changed. Here it shows the progress of a computation that never waits for it. */
#include "arguments.h"

#include <stdatomic.h>
#include <weir/port.h>
#include <weir/weir.h>

static const char usage[] = "usage: weir-custom-port [LAST]\n"
                            "Counts the primes up to LAST (10000000), showing its progress.\n";

enum { NONE = -1 };

typedef struct gauge {
    atomic_long latest; /* NONE once it has been claimed */
    atomic_bool closed;
    long claimed; /* only the port's callbacks and the turn use it */
    weir_waker *waker;
} gauge;

static weir_status gauge_ready(weir_port *port, void *state) {
    gauge *g = state;
    return g->claimed != NONE || g->latest != NONE ? WEIR_OK : WEIR_EAGAIN;
}

/* Sets the value aside for the turn, so that a newer one counts as a change again. */
static weir_status gauge_claim(weir_port *port, void *state) {
    gauge *g = state;
    if (g->claimed == NONE) g->claimed = atomic_exchange(&g->latest, NONE);
    return g->claimed != NONE ? WEIR_OK : WEIR_EAGAIN;
}

/* A value that no turn has read is the latest again, unless a newer one has come. */
static void gauge_give_back(weir_port *port, void *state) {
    gauge *g = state;
    atomic_compare_exchange_strong(&g->latest, &(long){NONE}, g->claimed);
    g->claimed = NONE;
}

/* In this order, since the last value is set before the gauge is closed. */
static bool gauge_can_help(weir_port *port, void *state) {
    gauge *g = state;
    return !g->closed || g->latest != NONE;
}

static const weir_port_kind gauge_kind = {.name = "gauge",
                                          .ready = gauge_ready,
                                          .claim = gauge_claim,
                                          .give_back = gauge_give_back,
                                          .can_help = gauge_can_help};

/* These two are for the thread that sets it, and are safe even after the graph has been freed. */
static void gauge_set(gauge *g, long value) {
    if (atomic_exchange(&g->latest, value) == NONE) weir_waker_wake(g->waker);
}

static void gauge_close(gauge *g) {
    g->closed = true;
    weir_waker_wake(g->waker);
    weir_waker_free(g->waker);
}

/* In the actor's turn. */
static long gauge_read(gauge *g) {
    long value = g->claimed;
    g->claimed = NONE;
    return value;
}

typedef struct display {
    gauge percent;
    weir_port *pause;
} display;

/* Runs when the gauge has changed and the pause is over: at most ten times a second. */
static weir_status show(weir_actor *self, void *state) {
    display *d = state;
    long percent = gauge_read(&d->percent);
    fprintf(stderr, "%ld%%\n", percent);
    weir_timer_after(d->pause, 100 * WEIR_MS);
    return percent == 100 ? WEIR_DONE : WEIR_OK;
}

static long count_primes(long last, gauge *percent) {
    long primes = 0;
    for (long n = 2; n <= last; n++) {
        long divisor = 2;
        while (divisor * divisor <= n && n % divisor != 0) divisor++;
        if (divisor * divisor > n) primes++;
        if (n % 1000 == 0) gauge_set(percent, (long)((int64_t)(n - 1) * 100 / last));
    }
    gauge_set(percent, 100);
    return primes;
}

int main(int argc, char **argv) {
    long last = 10000000;
    read_arguments(argc, argv, usage, (argument[]){{&last, 1, 1000000000}, {0}});

    display d = {.percent = {.latest = NONE, .claimed = NONE}};
    weir_graph *g = weir_graph_new(NULL);
    weir_actor *actor = weir_actor_new_with(
        g, &(weir_actor_options){.name = "show", .turn = show, .state = &d, .blocking = true});
    d.percent.waker = weir_waker_new(weir_port_new(actor, &gauge_kind, &d.percent));
    d.pause = weir_timer_new(actor);
    weir_timer_after(d.pause, 0);

    weir_status status = weir_graph_start(g);
    long primes = status == WEIR_OK ? count_primes(last, &d.percent) : 0;
    gauge_close(&d.percent);
    if (status == WEIR_OK) status = weir_graph_wait(g, WEIR_NEVER);
    if (status == WEIR_OK) printf("%ld primes\n", primes);
    if (status != WEIR_OK) fprintf(stderr, "weir-custom-port: %s\n", weir_graph_message(g));
    weir_graph_free(g);
    return status != WEIR_OK;
}
