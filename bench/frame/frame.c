/* Counts the lines of standard input and their bytes, with weir_frame_lines() or with getline(). */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <weir/io.h>

static uint64_t lines, bytes;

static weir_status add(void *context, void *item) {
    lines++;
    bytes += ((weir_bytes *)item)->size;
    weir_bytes_release(item);
    return WEIR_OK;
}

static bool with_weir(void) {
    weir_graph *graph = weir_graph_new(NULL);
    weir_out *input = weir_read_fd(graph, STDIN_FILENO, NULL);
    weir_for_each(weir_frame_lines(input, &(weir_frame_options){.keep = true}), add, NULL, NULL);
    bool good = weir_graph_run(graph) == WEIR_OK;
    if (!good) fprintf(stderr, "%s\n", weir_graph_message(graph));
    weir_graph_free(graph);
    return good;
}

static bool with_getline(void) {
    char *line = NULL;
    size_t capacity = 0;
    for (ssize_t size; (size = getline(&line, &capacity, stdin)) > 0; lines++)
        bytes += (uint64_t)size;
    free(line);
    return !ferror(stdin);
}

int main(int argc, char **argv) {
    if (argc != 2 || (strcmp(argv[1], "weir") != 0 && strcmp(argv[1], "getline") != 0)) {
        fputs("usage: weir-bench-frame weir|getline < FILE\n", stderr);
        return 2;
    }
    weir_time start = weir_now();
    if (!(argv[1][0] == 'w' ? with_weir() : with_getline())) return 1;
    printf("%" PRIu64 " lines, %" PRIu64 " bytes, %.1f ms\n", lines, bytes,
           (double)(weir_now() - start) / WEIR_MS);
    return 0;
}
