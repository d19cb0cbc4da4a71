/* Measures a TCP proxy on loopback. This program is the clients and the server; it starts the proxy
 * between them, with the two ports in $LISTEN and $TARGET. */
#include <arpa/inet.h>
#include <errno.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>
#include <weir/clock.h>

static const char usage[] = "usage: weir-bench-proxy bulk|trips|crowd|idle|churn COMMAND\n"
                            "as in: weir-bench-proxy bulk 'exec weir-proxy $LISTEN $TARGET'\n";

enum { MESSAGE = 64, CROWD = 50, IDLE = 5000, CHURN = 100000, EVENTS = 64 };

#define DURATION WEIR_SECOND

static pid_t proxy;
static struct sockaddr_in front;
static int listener;
static atomic_bool discarding;

static void check(bool good, const char *what) {
    if (good) return;
    perror(what);
    if (proxy > 0) kill(proxy, SIGKILL);
    _exit(1);
}

static int bind_port(const char *variable, struct sockaddr_in *address) {
    *address = (struct sockaddr_in){.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    check(fd >= 0 && !bind(fd, (struct sockaddr *)address, sizeof *address), "bind");
    getsockname(fd, (struct sockaddr *)address, &(socklen_t){sizeof *address});
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    char port[8];
    snprintf(port, sizeof port, "%d", ntohs(address->sin_port));
    setenv(variable, port, 1);
    return fd;
}

static void watch(int set, int fd) {
    struct epoll_event event = {.events = EPOLLIN, .data.fd = fd};
    check(!epoll_ctl(set, EPOLL_CTL_ADD, fd, &event), "epoll_ctl");
}

static void *serve(void *unused) {
    static char buffer[256 << 10];
    int set = epoll_create1(0);
    watch(set, listener);
    for (;;) {
        struct epoll_event events[EVENTS];
        for (int i = 0, count = epoll_wait(set, events, EVENTS, -1); i < count; i++) {
            int fd = events[i].data.fd;
            if (fd == listener) {
                watch(set, accept(listener, NULL, NULL));
                continue;
            }
            ssize_t size = recv(fd, buffer, sizeof buffer, 0);
            if (size <= 0)
                close(fd);
            else if (!discarding)
                send(fd, buffer, (size_t)size, MSG_NOSIGNAL);
        }
    }
    return NULL;
}

/* The proxy has two seconds to start listening. */
static int dial(void) {
    for (int tries = 0;; tries++) {
        int fd = socket(AF_INET, SOCK_STREAM, 0);
        setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
        if (!connect(fd, (struct sockaddr *)&front, sizeof front)) return fd;
        check(errno == ECONNREFUSED && tries < 200, "connect");
        close(fd);
        usleep(10000);
    }
}

static void ask(int fd) {
    check(send(fd, (char[MESSAGE]){0}, MESSAGE, MSG_NOSIGNAL) == MESSAGE, "send");
}

static void hear(int fd) {
    check(recv(fd, (char[MESSAGE]){0}, MESSAGE, MSG_WAITALL) == MESSAGE, "recv");
}

static int dial_and_greet(void) {
    int fd = dial();
    ask(fd);
    hear(fd);
    return fd;
}

static double resident_kib(void) {
    char text[128];
    snprintf(text, sizeof text, "/proc/%d/statm", proxy);
    FILE *file = fopen(text, "r");
    check(file && fgets(text, sizeof text, file), "statm");
    fclose(file);
    return strtod(strchr(text, ' '), NULL) * (double)sysconf(_SC_PAGESIZE) / 1024;
}

static double seconds_since(weir_time start) { return (double)(weir_now() - start) / WEIR_SECOND; }

static void bulk(void) {
    static char buffer[256 << 10];
    int fd = dial_and_greet();
    discarding = true;
    size_t bytes = 0;
    weir_time start = weir_now();
    for (; weir_now() - start < DURATION; bytes += sizeof buffer)
        check(send(fd, buffer, sizeof buffer, MSG_NOSIGNAL) == sizeof buffer, "send");
    shutdown(fd, SHUT_WR);
    check(recv(fd, buffer, 1, 0) == 0, "the half-close");
    printf("%.0f MB/s\n", (double)bytes / 1e6 / seconds_since(start));
}

static void round_trips(int connections) {
    int set = epoll_create1(0), count;
    for (int i = 0; i < connections; i++) {
        int fd = dial_and_greet();
        watch(set, fd);
        ask(fd);
    }
    int trips = 0;
    weir_time start = weir_now();
    for (; weir_now() - start < DURATION; trips += count) {
        struct epoll_event events[EVENTS];
        count = epoll_wait(set, events, EVENTS, -1);
        for (int i = 0; i < count; i++) {
            hear(events[i].data.fd);
            ask(events[i].data.fd);
        }
    }
    printf("%.0f round trips/s\n", trips / seconds_since(start));
}

static void trips(void) { round_trips(1); }

static void crowd(void) { round_trips(CROWD); }

static void idle(void) {
    dial_and_greet();
    double before = resident_kib();
    for (int i = 0; i < IDLE; i++) dial_and_greet();
    printf("%.2f KiB a connection\n", (resident_kib() - before) / IDLE);
}

/* Every third connection is reset, with a message on its way. */
static void churn(void) {
    for (int i = 1; i <= CHURN; i++) {
        int fd = dial_and_greet();
        if (i % 3 == 0) {
            ask(fd);
            setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger));
        }
        close(fd);
        if (i % (CHURN / 5) == 0) printf("%.0f KiB after %d\n", resident_kib(), i);
    }
}

int main(int argc, char **argv) {
    static const struct {
        const char *name;
        void (*run)(void);
    } workloads[] = {
        {"bulk", bulk}, {"trips", trips}, {"crowd", crowd}, {"idle", idle}, {"churn", churn}};
    void (*run)(void) = NULL;
    for (size_t i = 0; argc == 3 && i < sizeof workloads / sizeof *workloads; i++)
        if (!strcmp(argv[1], workloads[i].name)) run = workloads[i].run;
    if (!run) {
        fputs(usage, stderr);
        return 2;
    }

    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
    listener = bind_port("TARGET", &(struct sockaddr_in){0});
    check(!listen(listener, SOMAXCONN), "listen");
    close(bind_port("LISTEN", &front));
    proxy = fork();
    if (!proxy) execl("/bin/sh", "sh", "-c", argv[2], (char *)NULL);
    check(proxy > 0, "start the proxy");
    pthread_t server;
    check(!pthread_create(&server, NULL, serve, NULL), "pthread_create");
    run();
    kill(proxy, SIGKILL);
    waitpid(proxy, NULL, 0);
    return 0;
}
