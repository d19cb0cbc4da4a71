/* Lines in bursts of 100 to each of 5,000 sockets, as a chat server or a feed sends them. It counts
 * the system calls that send them, by standing in for the C library's functions. */
#include <netinet/in.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <weir/io.h>

enum { SOCKETS = 5000, BURST = 100, ROUNDS = 2 };

static unsigned char line[] = "2031-04-05T06:07:08Z sensor 17 reads 21.5 degrees\n";

static atomic_long calls;

ssize_t send(int fd, const void *buf, size_t n, int flags) {
    calls++;
    return syscall(SYS_sendto, fd, buf, n, flags, NULL, 0);
}

ssize_t sendmsg(int fd, const struct msghdr *message, int flags) {
    calls++;
    return syscall(SYS_sendmsg, fd, message, flags);
}

static void require(bool condition, const char *what) {
    if (condition) return;
    fprintf(stderr, "weir-bench-bursts: %s: %s\n", what, weir_last_error()->message);
    exit(1);
}

/* Each connection's lines come from a queue of its own. */
typedef struct feed {
    weir_sender *senders[SOCKETS];
    size_t count;
    weir_sender *hub;
    weir_semaphore *served;
    int clients[SOCKETS];
} feed;

static void serve(weir_graph *child, weir_socket *socket, void *context) {
    feed *self = context;
    weir_receiver *lines;
    require(!weir_queue_new(&self->senders[self->count++], &lines, &weir_bytes_type, 0, NULL),
            "make a queue");
    weir_write_socket(weir_from_queue(child, lines, NULL), socket);
    weir_semaphore_release(self->served, 1);
}

static void connect_clients(feed *self, const weir_address *address) {
    for (size_t i = 0; i < SOCKETS; i++) {
        int fd = self->clients[i] = socket(AF_INET, SOCK_STREAM, 0);
        require(!connect(fd, (const struct sockaddr *)address->storage, address->size) &&
                    !weir_semaphore_acquire(self->served, 1, WEIR_NEVER),
                "connect, which takes 10,000 descriptors in all");
    }
}

static weir_bytes a_line(void) { return (weir_bytes){line, sizeof line - 1, NULL}; }

/* A thread gives each socket its lines in one call. */
static void send_at_once(feed *self) {
    weir_bytes burst[BURST];
    for (size_t i = 0; i < BURST; i++) burst[i] = a_line();
    for (size_t i = 0, sent; i < SOCKETS; i++)
        require(!weir_send_many(self->senders[i], burst, BURST, &sent, WEIR_NEVER), "send");
}

/* A stage passes each line on to every socket before it takes the next. */
WEIR_EACH(send_to_all, weir_bytes, feed)(const weir_bytes *item, feed *self) {
    for (size_t i = 0; i < SOCKETS; i++) {
        weir_bytes copy = weir_bytes_slice(item, 0, item->size);
        require(!weir_try_send(self->senders[i], &copy), "send");
    }
    return WEIR_OK;
}

static void send_through_hub(feed *self) {
    weir_bytes burst[BURST];
    for (size_t i = 0; i < BURST; i++) burst[i] = a_line();
    require(!weir_send_many(self->hub, burst, BURST, &(size_t){0}, WEIR_NEVER), "send");
}

static void receive_round(const feed *self) {
    char text[BURST * (sizeof line - 1)];
    for (size_t i = 0; i < SOCKETS; i++)
        require(recv(self->clients[i], text, sizeof text, MSG_WAITALL) == sizeof text, "receive");
}

static void run(const char *name, weir_loop *loop, weir_runtime *runtime,
                void (*send_round)(feed *)) {
    static feed self;
    self = (feed){.served = weir_semaphore_new(0, NULL)};
    weir_graph *graph = weir_graph_new(&(weir_graph_options){.runtime = runtime});
    weir_receiver *lines;
    require(!weir_queue_new(&self.hub, &lines, &weir_bytes_type, 0, NULL), "make a queue");
    weir_for_each(weir_from_queue(graph, lines, NULL), send_to_all(&self), NULL);
    weir_address address;
    weir_address_parse(&address, "127.0.0.1:0");
    weir_listen(graph, loop, &address, serve, &self, &(weir_listen_options){.bound = &address});
    require(!weir_graph_start(graph), "listen");
    connect_clients(&self, &address);

    calls = 0;
    weir_time start = weir_now();
    for (size_t round = 0; round < ROUNDS; round++) {
        send_round(&self);
        receive_round(&self);
    }
    double bursts = SOCKETS * ROUNDS, elapsed = (double)(weir_now() - start);
    printf("%-24s %.0f lines in %ld calls: %.2f a burst, %.0f ns a line\n", name, bursts * BURST,
           (long)calls, (double)calls / bursts, elapsed / bursts / BURST);

    weir_graph_free(graph);
    for (size_t i = 0; i < SOCKETS; i++) {
        weir_sender_close(self.senders[i]);
        close(self.clients[i]);
    }
    weir_sender_close(self.hub);
    weir_semaphore_free(self.served);
}

int main(void) {
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
    weir_loop *loop = weir_loop_new(NULL);
    require(loop, "make a loop");
    run("at once, on a pool", loop, NULL, send_at_once);
    run("at once, on the loop", loop, weir_loop_runtime(loop), send_at_once);
    run("by a hub, on a pool", loop, NULL, send_through_hub);
    run("by a hub, on the loop", loop, weir_loop_runtime(loop), send_through_hub);
    return weir_loop_free(loop) != WEIR_OK;
}
