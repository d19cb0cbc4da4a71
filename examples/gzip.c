/* Parallel gzip from standard input to standard output, in bounded memory.
 *
 *     cc gzip.c $(pkg-config --cflags --libs weir-io zlib)     with gzip.h beside it */
#include "gzip.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <weir/io.h>

static const char usage[] = "usage: weir-gzip [-1 ... -9] [-p WORKERS] < FILE > FILE.gz\n"
                            "  -1 ... -9   fastest to smallest (default -6)\n"
                            "  -p WORKERS  how many threads compress (default: one per CPU)\n";

WEIR_MAP(compress_block, gzip_block, gzip_piece, int, z_stream)
(const gzip_block *block, gzip_piece *piece, int *level, z_stream *z) {
    return gzip_deflate(z, block, piece);
}

WEIR_INIT(open_lane, compress_block)(int *level, z_stream *z) { return gzip_open(level, z); }

WEIR_FINISH(close_lane, compress_block)(weir_status outcome, int *level, z_stream *z) {
    return gzip_close(z, outcome);
}

static int run(int level, size_t workers) {
    weir_graph *graph = weir_graph_new(&(weir_graph_options){.name = "gzip", .workers = workers});
    if (!graph) {
        fprintf(stderr, "weir-gzip: %s\n", weir_last_error()->message);
        return 1;
    }
    /* Enough blocks that no lane waits for a slow one, and buffers for those and for the writer. */
    size_t window = 2 * weir_runtime_workers(weir_graph_runtime(graph)) + 8;
    weir_pool *buffers =
        weir_pool_new(window + 4, GZIP_PIECE, &(weir_pool_options){.name = "buffers"});
    if (!buffers) weir_graph_fail(graph, weir_last_error()->status);

    weir_out *bytes = weir_read_fd(graph, STDIN_FILENO, &(weir_read_options){.block = GZIP_BLOCK});
    weir_callback_options lanes = {.name = "compress",
                                   .capacity = 4,
                                   .window = window,
                                   .init = open_lane,
                                   .finish = close_lane,
                                   .pool = buffers};
    weir_out *pieces = weir_map_parallel(gzip_split(bytes), compress_block(&level), &lanes);
    weir_show_progress(graph, pieces, "blocks of 128 KiB");
    weir_write_fd(gzip_join(pieces), STDOUT_FILENO, &(weir_write_options){.capacity = 32});

    weir_status status = weir_graph_run(graph);
    if (status != WEIR_OK) fprintf(stderr, "weir-gzip: %s\n", weir_graph_message(graph));
    weir_graph_free(graph);
    weir_pool_free(buffers);
    return status != WEIR_OK;
}

static int refuse(const char *why) {
    fprintf(stderr, "weir-gzip: %s\n%s", why, usage);
    return 2;
}

int main(int argc, char **argv) {
    static const struct option names[] = {{"help", no_argument, NULL, 'h'}, {0}};
    int level = 6;
    long workers = 0;
    for (int option; (option = getopt_long(argc, argv, "123456789p:h", names, NULL)) != -1;) {
        if (option == 'h') return fputs(usage, stdout) < 0;
        if (option == '?') return refuse("bad option");
        if (option == 'p') {
            char *end;
            workers = strtol(optarg, &end, 10);
            if (*end || workers < 1 || workers > WEIR_MAX_WORKERS)
                return refuse("WORKERS must be a number from 1 to 1024");
        } else {
            level = option - '0';
        }
    }
    if (optind < argc) return refuse("it reads standard input, and takes no file names");
    if (isatty(STDOUT_FILENO)) return refuse("compressed data is not written to a terminal");
    return run(level, (size_t)workers);
}
