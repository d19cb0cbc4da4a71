/* A kind of port that weir does not have: a gauge, which any thread sets and which is ready when
 * its value has changed. Here it shows the progress of a computation that never waits for it. */
#include "arguments.h"

#include <pthread.h>
#include <weir/port.h>
#include <weir/weir.h>

static const char usage[] = "usage: weir-custom-port [LAST]\n"
                            "Counts the primes up to LAST (10000000), showing its progress.\n";

typedef struct gauge {
    pthread_mutex_t lock;
    weir_port *port; /* NULL once its actor has ended */
    long value;
    bool changed;
} gauge;

static weir_status gauge_ready(weir_port *port, void *state) {
    gauge *g = state;
    pthread_mutex_lock(&g->lock);
    bool changed = g->changed;
    pthread_mutex_unlock(&g->lock);
    return changed ? WEIR_OK : WEIR_EAGAIN;
}

static void gauge_detach(weir_port *port, void *state) {
    gauge *g = state;
    pthread_mutex_lock(&g->lock);
    g->port = NULL;
    pthread_mutex_unlock(&g->lock);
}

static const weir_port_kind gauge_kind = {
    .name = "gauge", .ready = gauge_ready, .detach = gauge_detach};

/* From any thread. Waking under the lock keeps the wake from racing with gauge_detach(). */
static void gauge_set(gauge *g, long value) {
    pthread_mutex_lock(&g->lock);
    if (g->port && !g->changed) weir_port_wake(g->port);
    g->value = value;
    g->changed = true;
    pthread_mutex_unlock(&g->lock);
}

/* In the actor's turn. */
static long gauge_read(gauge *g) {
    pthread_mutex_lock(&g->lock);
    long value = g->value;
    g->changed = false;
    pthread_mutex_unlock(&g->lock);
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

    display d = {.percent.lock = PTHREAD_MUTEX_INITIALIZER};
    weir_graph *g = weir_graph_new(NULL);
    weir_actor *actor = weir_actor_new_with(
        g, &(weir_actor_options){.name = "show", .turn = show, .state = &d, .blocking = true});
    d.percent.port = weir_port_new(actor, &gauge_kind, &d.percent);
    d.pause = weir_timer_new(actor);
    weir_timer_after(d.pause, 0);

    weir_status status = weir_graph_start(g);
    if (status == WEIR_OK) {
        long primes = count_primes(last, &d.percent);
        status = weir_graph_wait(g, WEIR_NEVER);
        printf("%ld primes\n", primes);
    }
    if (status != WEIR_OK) fprintf(stderr, "weir-custom-port: %s\n", weir_graph_message(g));
    weir_graph_free(g);
    return status != WEIR_OK;
}
