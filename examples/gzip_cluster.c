/* Parallel gzip with its lanes on other machines, which join and leave at will.
 *
 *     cc gzip_cluster.c $(pkg-config --cflags --libs weir-nats weir-io zlib) */
#include "gzip.h"

#include <arpa/inet.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <weir/io.h>
#include <weir/nats.h>

static const char usage[] =
    "usage: weir-gzip-cluster --server URL [-1 ... -9] [--window N] < FILE > FILE.gz\n"
    "       weir-gzip-cluster --server URL --worker\n"
    "  --server URL  a NATS server with JetStream: nats://[USER:PASSWORD@]HOST:PORT\n"
    "  --worker      compresses for others, on every CPU, until SIGINT or SIGTERM\n"
    "  -1 ... -9     fastest to smallest (default -6)\n"
    "  --window N    blocks of 128 KiB in flight; allow 4 for each CPU (default 64)\n"
    "  --creds FILE  NATS credentials\n"
    "  --ca FILE     certificates to trust; insists on TLS\n";

/* A block or a piece travels with two numbers after it. */
enum { TAIL = 8 };

static void write_tail(weir_bytes *bytes, uint32_t first, uint32_t second) {
    memcpy(bytes->data + bytes->size, (uint32_t[]){htonl(first), htonl(second)}, TAIL);
    bytes->size += TAIL;
}

static bool read_tail(weir_bytes *bytes, uint32_t *first, uint32_t *second) {
    uint32_t tail[2];
    if (bytes->size < TAIL) return false;
    bytes->size -= TAIL;
    memcpy(tail, bytes->data + bytes->size, TAIL);
    *first = ntohl(tail[0]);
    *second = ntohl(tail[1]);
    return true;
}

WEIR_MAP(pack_block, gzip_block, weir_bytes, int)
(const gzip_block *block, weir_bytes *task, int *level) {
    size_t history = block->history.size, size = history + block->data.size;
    if (weir_bytes_new(task, size + TAIL, NULL) < 0) return WEIR_ENOMEM;
    if (history) memcpy(task->data, block->history.data, history);
    memcpy(task->data + history, block->data.data, block->data.size);
    task->size = size;
    write_tail(task, (uint32_t)history, (uint32_t)*level);
    return WEIR_OK;
}

WEIR_MAP(compress_block, weir_bytes, weir_bytes, int, z_stream)
(const weir_bytes *item, weir_bytes *result, int *first_level, z_stream *z) {
    weir_bytes task = *item;
    uint32_t history, level;
    if (!read_tail(&task, &history, &level) || history > task.size || deflateReset(z) != Z_OK ||
        deflateParams(z, (int)level, Z_DEFAULT_STRATEGY) != Z_OK)
        return weir_fail(WEIR_EINVAL, "that is not a block");
    gzip_block block = {{task.data + history, task.size - history, NULL},
                        {task.data, history, NULL}};
    gzip_piece piece;
    if (weir_bytes_new(&piece.bytes, GZIP_PIECE + TAIL, NULL) < 0) return WEIR_ENOMEM;
    piece.bytes.size = GZIP_PIECE;
    weir_status status = gzip_deflate(z, &block, &piece);
    if (status != WEIR_OK) {
        gzip_drop_piece(&piece);
        return status;
    }
    write_tail(&piece.bytes, piece.crc, piece.size);
    *result = piece.bytes;
    return WEIR_OK;
}

WEIR_INIT(open_lane, compress_block)(int *level, z_stream *z) { return gzip_open(level, z); }

WEIR_FINISH(close_lane, compress_block)(weir_status outcome, int *level, z_stream *z) {
    return gzip_close(z, outcome);
}

WEIR_MAP(unpack_piece, weir_bytes, gzip_piece, void)
(const weir_bytes *bytes, gzip_piece *piece, void *context) {
    piece->bytes = *bytes;
    if (read_tail(&piece->bytes, &piece->crc, &piece->size)) return weir_kept(WEIR_OK);
    return weir_fail(WEIR_EINVAL, "a worker sent something other than a compressed block");
}

static void say_waiting(void *context) {
    fputs("weir-gzip-cluster: waiting for a worker; start one with --worker\n", stderr);
}

static void build_job(weir_graph *g, const weir_nats_server *server, int *level, size_t window) {
    weir_callback_options few = {.capacity = 4};
    weir_nats_map_options remote = {
        .name = "compress", .capacity = 4, .window = window, .waiting = say_waiting};
    weir_out *bytes = weir_read_fd(g, STDIN_FILENO, &(weir_read_options){.block = GZIP_BLOCK});
    weir_out *tasks = weir_map(gzip_split(bytes), pack_block(level), &few);
    weir_out *results = weir_nats_map(tasks, &weir_bytes_type, server, "gzip", &remote);
    weir_out *pieces = weir_map(results, unpack_piece(NULL), &few);
    weir_write_fd(gzip_join(pieces), STDOUT_FILENO, NULL);
}

static void build_worker(weir_graph *g, const weir_nats_server *server, int *level) {
    weir_nats_serve(g, server, "gzip", compress_block(level),
                    &(weir_nats_serve_options){.init = open_lane, .finish = close_lane});
}

static int refuse(const char *why) {
    fprintf(stderr, "weir-gzip-cluster: %s\n%s", why, usage);
    return 2;
}

int main(int argc, char **argv) {
    static const struct option names[] = {{"server", required_argument, NULL, 's'},
                                          {"worker", no_argument, NULL, 'w'},
                                          {"window", required_argument, NULL, 'n'},
                                          {"creds", required_argument, NULL, 'c'},
                                          {"ca", required_argument, NULL, 'a'},
                                          {"help", no_argument, NULL, 'h'},
                                          {0}};
    weir_nats_server server = {0};
    bool worker = false;
    int level = 6;
    long window = 0;
    for (int option; (option = getopt_long(argc, argv, "123456789h", names, NULL)) != -1;) {
        char *end;
        switch (option) {
        case 's': server.url = optarg; break;
        case 'c': server.credentials = optarg; break;
        case 'a': server.ca = optarg; break;
        case 'w': worker = true; break;
        case 'n':
            window = strtol(optarg, &end, 10);
            if (*end || window < 1) return refuse("N must be a positive number");
            break;
        case 'h': return fputs(usage, stdout) < 0;
        case '?': return refuse("bad option");
        default: level = option - '0';
        }
    }
    if (!server.url) return refuse("--server is needed");
    if (optind < argc) return refuse("it reads standard input, and takes no file names");
    if (!worker && isatty(STDOUT_FILENO))
        return refuse("compressed data is not written to a terminal");

    weir_graph *graph = weir_graph_new(&(weir_graph_options){.name = "gzip"});
    weir_stop_on_signals(graph);
    if (worker)
        build_worker(graph, &server, &level);
    else
        build_job(graph, &server, &level, (size_t)window);
    bool failed = weir_graph_run(graph) < 0;
    if (failed) fprintf(stderr, "weir-gzip-cluster: %s\n", weir_graph_message(graph));
    weir_graph_free(graph);
    return failed;
}
