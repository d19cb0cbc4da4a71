/* One handler serves a list of graphs, which it stops or cancels itself. A background actor that
 * never takes a turn keeps each graph on the list until the graph ends. */
#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <time.h>
#include <unistd.h>
#include <weir/signals.h>
#include <weir/thread.h>
#include <weir/timer.h>

enum { SIGNALS = 2 };

/* One request can arrive twice: timeout(1) signals a process and then its group, and a wrapper
 * passes on a Ctrl-C that the terminal has sent to both. */
#define REPEAT_WINDOW (100 * WEIR_MS)

static const int numbers[SIGNALS] = {SIGINT, SIGTERM};

typedef struct subscriber {
    weir_graph *graph;
    atomic_bool stopping;
    _Atomic weir_time heard[SIGNALS]; /* when each first came, or 0 */
    _Atomic(struct subscriber *) next;
} subscriber;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* for all changes. No handler takes it */
static _Atomic(subscriber *) subscribers;
static atomic_uint handlers_running;
static struct sigaction former[SIGNALS];
static sigset_t mask_before_fork;
static bool follows_forks;

/* What the process sends to itself is meant each time. A handler may not call weir_now(). */
static bool is_repeat(subscriber *self, int number, const siginfo_t *info) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    weir_time now = time.tv_sec * WEIR_SECOND + time.tv_nsec, first = 0;
    _Atomic weir_time *heard = &self->heard[number == numbers[1]];
    return !atomic_compare_exchange_strong(heard, &first, now) && now - first < REPEAT_WINDOW &&
           info->si_pid != getpid();
}

static void handle(int number, siginfo_t *info, void *context) {
    int errnum = errno;
    atomic_fetch_add(&handlers_running, 1);
    for (subscriber *self = atomic_load(&subscribers); self; self = atomic_load(&self->next)) {
        if (is_repeat(self, number, info)) continue;
        if (atomic_exchange(&self->stopping, true))
            weir_graph_cancel(self->graph);
        else
            weir_graph_stop(self->graph);
    }
    atomic_fetch_sub(&handlers_running, 1);
    errno = errnum;
}

/* A shell has a job in the background ignore SIGINT, so that Ctrl-C is not for that job. */
static void install(void) {
    for (int i = 0; i < SIGNALS; i++) {
        struct sigaction now;
        sigaction(numbers[i], NULL, &now);
        if (now.sa_sigaction == handle || (numbers[i] == SIGINT && now.sa_handler == SIG_IGN))
            continue;
        struct sigaction own = {.sa_sigaction = handle, .sa_flags = SA_RESTART | SA_SIGINFO};
        sigaction(numbers[i], &own, &former[i]);
    }
}

/* A handler that the program has installed meanwhile stays. */
static void uninstall(void) {
    for (int i = 0; i < SIGNALS; i++) {
        struct sigaction now;
        sigaction(numbers[i], NULL, &now);
        if (now.sa_sigaction == handle) sigaction(numbers[i], &former[i], NULL);
    }
}

/* Signals wait until a forked child, which has none of the graphs, has its former handlers. */
static void before_fork(void) {
    pthread_mutex_lock(&lock);
    mask_before_fork = weir_signals_block();
}

static void after_fork(void) {
    sigset_t mask = mask_before_fork;
    pthread_mutex_unlock(&lock);
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
}

static void after_fork_in_child(void) {
    atomic_store(&subscribers, NULL);
    atomic_store(&handlers_running, 0);
    uninstall();
    after_fork();
}

static weir_status subscribe(subscriber *self) {
    pthread_mutex_lock(&lock);
    int error = follows_forks ? 0 : pthread_atfork(before_fork, after_fork, after_fork_in_child);
    if (!error) {
        follows_forks = true;
        atomic_store(&self->next, atomic_load(&subscribers));
        atomic_store(&subscribers, self);
        install();
    }
    pthread_mutex_unlock(&lock);
    return error ? weir_fail_errno(error, "handle signals") : WEIR_OK;
}

static weir_status unsubscribe(weir_actor *actor, void *state, weir_status outcome) {
    subscriber *self = state;
    pthread_mutex_lock(&lock);
    _Atomic(subscriber *) *place = &subscribers;
    while (atomic_load(place) && atomic_load(place) != self) place = &atomic_load(place)->next;
    if (atomic_load(place)) atomic_store(place, atomic_load(&self->next));
    if (!atomic_load(&subscribers)) uninstall();
    pthread_mutex_unlock(&lock);
    /* A handler on another thread may have found the graph before it left the list. */
    while (atomic_load(&handlers_running)) sched_yield();
    return outcome;
}

static weir_status never(weir_actor *actor, void *state) { return WEIR_OK; }

void weir_stop_on_signals(weir_graph *graph) {
    subscriber *self = weir_graph_alloc(graph, sizeof *self);
    if (!self) return;
    self->graph = graph;
    weir_status status = subscribe(self);
    if (status != WEIR_OK) weir_graph_fail(graph, status);
    /* With no links it outlasts the stop, and so the graph hears the second signal. */
    weir_actor_options options = {
        .name = "signals", .turn = never, .state = self, .finish = unsubscribe, .background = true};
    weir_timer_new(weir_actor_new_with(graph, &options));
}
