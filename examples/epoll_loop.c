/* A graph inside a program's own epoll loop, with no thread but the main one. The graph samples
 * the load average and keeps its mean; the loop also watches for signals, and stops it on one. */
#include "arguments.h"

#include <errno.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/signalfd.h>
#include <unistd.h>
#include <weir/weir.h>

static const char usage[] =
    "usage: weir-epoll-loop [SAMPLES [MILLISECONDS]]\n"
    "Prints the load average SAMPLES (10) times, MILLISECONDS (500) apart, and then their mean.\n"
    "SIGINT or SIGTERM brings the mean at once.\n";

typedef struct monitor {
    weir_out *out;
    weir_in *in;
    long left, count;
    double sum;
    bool ended;
} monitor;

static weir_status sample(weir_actor *self, void *state) {
    monitor *m = state;
    double load;
    if (getloadavg(&load, 1) != 1) return weir_fail(WEIR_EFAIL, "the system has no load average");
    weir_put(m->out, &load);
    return --m->left == 0 ? WEIR_DONE : WEIR_OK;
}

static weir_status report(weir_actor *self, void *state) {
    monitor *m = state;
    double load;
    bool more = weir_take(m->in, &load);
    if (more) {
        m->sum += load;
        m->count++;
        printf("load %.2f\n", load);
    } else if (m->count > 0) {
        printf("mean %.2f of %ld samples\n", m->sum / (double)m->count, m->count);
    }
    if (fflush(stdout) != 0) return weir_fail_errno(errno, "write");
    return more ? WEIR_OK : WEIR_DONE;
}

static void note_end(weir_graph *graph, weir_status result, void *context) {
    ((monitor *)context)->ended = true;
}

static int checked(int result, const char *call) {
    if (result >= 0) return result;
    fprintf(stderr, "weir-epoll-loop: %s: %s\n", call, strerror(errno));
    exit(1);
}

static void watch(int epoll, int fd) {
    struct epoll_event event = {.events = EPOLLIN, .data.fd = fd};
    checked(epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &event), "epoll_ctl");
}

/* Threads inherit the mask, so this comes before anything that could start one. */
static int take_over_signals(void) {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGINT);
    sigaddset(&set, SIGTERM);
    sigprocmask(SIG_BLOCK, &set, NULL);
    return checked(signalfd(-1, &set, SFD_CLOEXEC), "signalfd");
}

static void loop(weir_graph *g, const monitor *m, int signals) {
    int epoll = checked(epoll_create1(EPOLL_CLOEXEC), "epoll_create1");
    weir_runtime *runtime = weir_graph_runtime(g);
    watch(epoll, signals);
    watch(epoll, weir_runtime_fd(runtime));

    while (!m->ended) {
        struct epoll_event event;
        int ready = epoll_wait(epoll, &event, 1, weir_runtime_timeout(runtime));
        if (ready < 0 && errno == EINTR) continue;
        if (checked(ready, "epoll_wait") && event.data.fd == signals) {
            struct signalfd_siginfo info;
            if (read(signals, &info, sizeof info) > 0) weir_graph_stop(g);
        }
        weir_runtime_step(runtime, WEIR_MS);
    }
    close(epoll);
}

int main(int argc, char **argv) {
    monitor m = {.left = 10};
    long period = 500;
    read_arguments(argc, argv, usage,
                   (argument[]){{&m.left, 1, 1000000000}, {&period, 1, 86400000}, {0}});

    int signals = take_over_signals();
    weir_runtime *runtime = weir_runtime_new(&(weir_runtime_options){.kind = WEIR_DRIVEN});
    if (!runtime) {
        fprintf(stderr, "weir-epoll-loop: %s\n", weir_last_error()->message);
        return 1;
    }
    weir_graph *g =
        weir_graph_new(&(weir_graph_options){.runtime = runtime, .done = note_end, .context = &m});
    weir_actor *sampler = weir_actor_new(g, "sample", sample, &m);
    weir_timer_every(weir_timer_new(sampler), period * WEIR_MS);
    m.out = weir_out_new(sampler, WEIR_TYPE(double));
    m.in = weir_in_from(weir_actor_new(g, "report", report, &m), m.out, 16);

    weir_status status = weir_graph_start(g);
    if (status == WEIR_OK) {
        loop(g, &m, signals);
        status = weir_graph_wait(g, 0);
    }
    if (status < 0) fprintf(stderr, "weir-epoll-loop: %s\n", weir_graph_message(g));
    weir_graph_free(g);
    weir_runtime_free(runtime);
    close(signals);
    return status < 0;
}
