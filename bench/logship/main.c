/* weir-logship without its database: how many records a second it can follow and receive, beside a
 * plain loop that makes the same records. A thread of this program is the sender. */
#include "../../examples/logship_input.h"

#include <inttypes.h>
#include <netinet/udp.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <weir/io.h>

static const char usage[] = "usage: weir-bench-logship follow|getline|tcp|udp|recv [RECORDS]\n";

static const char line[] = "2031-05-17T09:30:00Z WARN disk /dev/sda1 is 91% full on host alpha\n";
static const char message[] =
    "<28>1 2031-05-17T09:30:00Z alpha df 42 - - disk /dev/sda1 is 91% full\n";

enum { BURST = 1000, SEGMENTS = 50 };

static struct {
    const char *way;
    uint64_t wanted, count;
    weir_time last; /* when the last record came */
    input input;
    weir_graph *graph;
} run;

static bool is(const char *way) { return !strcmp(run.way, way); }

static void check(bool good, const char *what) {
    if (good) return;
    perror(what);
    exit(1);
}

static void write_copies(int fd, const char *text, size_t size, size_t at_once) {
    static char burst[BURST * sizeof message];
    for (size_t i = 0; i < BURST; i++) memcpy(burst + i * size, text, size);
    for (uint64_t sent = 0; sent < run.wanted; sent += at_once)
        check(write(fd, burst, at_once * size) == (ssize_t)(at_once * size), "write");
}

static void *send_messages(void *unused) {
    int fd = socket(AF_INET, is("tcp") ? SOCK_STREAM : SOCK_DGRAM, 0);
    const weir_address *to = &run.input.address;
    check(!connect(fd, (const struct sockaddr *)to->storage, to->size), "connect");
    /* The kernel cuts each write into datagrams. With a call for each, the sender is the limit. */
    if (!is("tcp")) setsockopt(fd, SOL_UDP, UDP_SEGMENT, &(int){sizeof message - 1}, sizeof(int));
    write_copies(fd, message, sizeof message - 1, is("tcp") ? BURST : SEGMENTS);
    if (is("udp")) weir_graph_stop(run.graph);
    close(fd);
    return NULL;
}

WEIR_EACH_BATCH(count, record, void)(const record *records, size_t size, void *unused) {
    run.count += size;
    run.last = weir_now();
    if (run.count == run.wanted) weir_graph_stop(run.graph);
    return WEIR_OK;
}

static void with_weir(const char *path) {
    weir_loop *loop = weir_loop_new(NULL);
    weir_graph *graph = run.graph = weir_graph_new(NULL);
    weir_out *records = path ? follow_records(&run.input, graph, path, NULL)
                             : receive_records(&run.input, graph, loop);
    weir_for_each(weir_batch(records, BURST, 200 * WEIR_MS, NULL), count(NULL),
                  &(weir_callback_options){.capacity = 2, .blocking = true});
    pthread_t sender;
    check(weir_graph_start(graph) == WEIR_OK, weir_graph_message(graph));
    if (!path) pthread_create(&sender, NULL, send_messages, NULL);
    check(weir_graph_wait(graph, WEIR_NEVER) == WEIR_STOPPED, weir_graph_message(graph));
    if (!path) pthread_join(sender, NULL);
    weir_graph_free(graph);
    weir_loop_free(loop);
}

static void with_getline(const char *path) {
    FILE *file = fopen(path, "r");
    check(file, path);
    char *text = NULL;
    size_t capacity = 0;
    field fields[FIELDS];
    for (ssize_t size; (size = getline(&text, &capacity, file)) > 0;)
        run.count += parse_line((field){text, text + size - 1}, fields);
    run.last = weir_now();
    free(text);
    fclose(file);
}

static void with_recv(void) {
    int fd = socket(AF_INET, SOCK_DGRAM, 0);
    struct sockaddr *address = (struct sockaddr *)run.input.address.storage;
    check(!bind(fd, address, run.input.address.size) &&
              !getsockname(fd, address, &run.input.address.size),
          "bind");
    setsockopt(fd, SOL_SOCKET, SO_RCVBUF, &(int){4 << 20}, sizeof(int));
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){.tv_usec = 100000},
               sizeof(struct timeval));
    pthread_t sender;
    pthread_create(&sender, NULL, send_messages, NULL);
    char text[SYSLOG_LIMIT];
    field fields[FIELDS];
    for (ssize_t size; (size = recv(fd, text, sizeof text, 0)) > 0; run.last = weir_now())
        run.count += parse_syslog((field){text, text + size}, fields);
    pthread_join(sender, NULL);
    close(fd);
}

int main(int argc, char **argv) {
    run.way = argc > 1 ? argv[1] : "";
    run.wanted = (argc > 2 ? strtoull(argv[2], NULL, 10) : 1000000) / BURST * BURST;
    bool from_file = is("follow") || is("getline");
    if (argc > 3 || !run.wanted || !(from_file || is("tcp") || is("udp") || is("recv")))
        return fputs(usage, stderr), 2;
    char path[] = "/tmp/weir-bench-XXXXXX";
    if (from_file) {
        int fd = mkstemp(path);
        write_copies(fd, line, sizeof line - 1, BURST);
        close(fd);
    }
    weir_address_parse(&run.input.address, "127.0.0.1:0");

    weir_time start = weir_now();
    if (is("getline"))
        with_getline(path);
    else if (is("recv"))
        with_recv();
    else
        with_weir(from_file ? path : NULL);
    if (from_file) unlink(path);
    printf("%s: %" PRIu64 " of %" PRIu64 " records, %.2f million a second\n", run.way, run.count,
           run.wanted, (double)run.count * 1000 / (double)(run.last - start));
    return 0;
}
