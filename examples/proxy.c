/* A TCP proxy. Each connection is a child graph of two streams, one for each direction, so a peer
 * that does not read slows only the peer that writes to it. */
#include <errno.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <weir/io.h>

static const char usage[] =
    "usage: weir-proxy [--idle SECONDS] LISTEN_PORT TARGET_PORT\n"
    "Passes connections from one port of 127.0.0.1 to another. In place of a port, give "
    "HOST:PORT,\n"
    "[IPV6]:PORT or unix:PATH. SIGINT or SIGTERM lets connections finish; a second one ends them.\n"
    "  --idle SECONDS  end a connection on which nothing has moved for so long (default: never)\n";

enum { MOST_THREADS = 64 };

typedef struct proxy {
    weir_loop *loops[MOST_THREADS];
    size_t threads;
    weir_address front, target;
    weir_socket_options options;
    _Atomic weir_time quiet_until;
} proxy;

static void serve(weir_graph *child, weir_socket *client, void *context) {
    proxy *self = context;
    weir_socket *server =
        weir_connect(child, weir_socket_loop(client), &self->target, &self->options);
    weir_write_socket(weir_read_socket(client), server);
    weir_write_socket(weir_read_socket(server), client);
}

/* A peer that goes away is no news. Other failures are reported, one a second at most. */
static void report(weir_graph *child, weir_status result, void *context) {
    proxy *self = context;
    const weir_error *error = child ? weir_graph_error(child) : weir_last_error();
    if (!error || result == WEIR_CANCELLED || weir_now() < self->quiet_until) return;
    if (error->errnum == ECONNRESET || error->errnum == EPIPE || error->errnum == ENOTCONN) return;
    self->quiet_until = weir_after(WEIR_SECOND);
    fprintf(stderr, "weir-proxy: %s\n", error->message);
}

/* Takes all the descriptors that it may have, and returns how many connections they allow. */
static size_t most_connections(size_t threads) {
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    if (!setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max}))
        limit.rlim_cur = limit.rlim_max;
    size_t spare = 24 + 9 * threads;
    return limit.rlim_cur > spare + 2 ? (limit.rlim_cur - spare) / 2 : 1;
}

/* One for each CPU that a pool would use. */
static bool make_loops(proxy *self) {
    weir_runtime *pool = weir_runtime_new(NULL);
    if (!pool) return false;
    size_t cpus = weir_runtime_workers(pool);
    weir_runtime_free(pool);
    for (; self->threads < cpus && self->threads < MOST_THREADS; self->threads++)
        if (!(self->loops[self->threads] = weir_loop_new(NULL))) return false;
    return true;
}

static int run(proxy *self) {
    /* The turns are light, so they run on the loops' own threads. */
    weir_graph *graph =
        weir_graph_new(&(weir_graph_options){.runtime = weir_loop_runtime(self->loops[0])});
    weir_stop_on_signals(graph);
    weir_show_progress(graph, NULL, "connections");
    weir_listen(graph, self->loops[0], &self->front, serve, self,
                &(weir_listen_options){.connections = most_connections(self->threads),
                                       .loops = self->loops,
                                       .loop_count = self->threads,
                                       .socket = self->options,
                                       .done = report,
                                       .grace = WEIR_NEVER,
                                       .bound = &self->front});
    weir_status status = weir_graph_start(graph);
    if (status == WEIR_OK) {
        fprintf(stderr, "weir-proxy: passing %s to %s\n", self->front.text, self->target.text);
        status = weir_graph_wait(graph, WEIR_NEVER);
    }
    if (status < 0) fprintf(stderr, "weir-proxy: %s\n", weir_graph_message(graph));
    weir_graph_free(graph);
    return status < 0;
}

static bool parse(weir_address *address, const char *text) {
    char full[512];
    snprintf(full, sizeof full, "%s%s", strchr(text, ':') ? "" : "127.0.0.1:", text);
    return weir_address_parse(address, full) == WEIR_OK;
}

static int refuse(const char *why) {
    fprintf(stderr, "weir-proxy: %s\n%s", why, usage);
    return 2;
}

int main(int argc, char **argv) {
    static const struct option names[] = {
        {"idle", required_argument, NULL, 'i'}, {"help", no_argument, NULL, 'h'}, {0}};
    proxy self = {0};
    for (int option; (option = getopt_long(argc, argv, "h", names, NULL)) != -1;) {
        if (option == 'h') return fputs(usage, stdout) < 0;
        if (option != 'i') return refuse("bad option");
        char *end;
        double seconds = strtod(optarg, &end);
        if (*end || !(seconds >= 0.001 && seconds <= 1e9))
            return refuse("SECONDS must be a number from 0.001 to 1000000000");
        self.options.idle = (weir_time)(seconds * WEIR_SECOND);
    }
    if (argc - optind != 2) return refuse("it needs two ports");
    if (!parse(&self.front, argv[optind]) || !parse(&self.target, argv[optind + 1]))
        return refuse(weir_last_error()->message);
    if (!strcmp(self.front.text, self.target.text)) return refuse("it cannot be its own target");
    bool made = make_loops(&self);
    if (!made) fprintf(stderr, "weir-proxy: %s\n", weir_last_error()->message);
    int status = made ? run(&self) : 1;
    while (self.threads) weir_loop_free(self.loops[--self.threads]);
    return status;
}
