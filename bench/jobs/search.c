/* Copies the lines of a log that mention a word to another file. */
#include "jobs.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

enum { LINES = 1500000 };

static FILE *input, *output;

static void write_log(void) {
    input = tmpfile();
    output = tmpfile();
    if (!input || !output) must(weir_fail_errno(errno, "make a temporary file"));
    for (u64 i = 0; i < LINES; i++) {
        u64 r = mix(i, 2) >> 16;
        fprintf(input, "2026-01-01T00:00:%02d host%d GET /items/%" PRIu64 " %s in %d ms\n",
                (int)(i % 60), (int)(r % 50), r >> (r % 32), r % 7 ? "served" : "timed out",
                (int)(r % 900));
    }
}

static void start_again(void) {
    if (fseek(input, 0, SEEK_SET) || lseek(fileno(input), 0, SEEK_SET) ||
        fseek(output, 0, SEEK_SET) || ftruncate(fileno(output), 0))
        must(weir_fail_errno(errno, "rewind"));
}

static bool matches(const void *line, size_t size) { return memmem(line, size, "timed out", 9); }

static u64 loop(void) {
    start_again();
    char *line = NULL;
    size_t space = 0;
    for (ssize_t size; (size = getline(&line, &space, input)) > 0;)
        if (matches(line, (size_t)size)) fwrite(line, 1, (size_t)size, output);
    free(line);
    fflush(output);
    return (u64)lseek(fileno(output), 0, SEEK_END);
}

WEIR_TEST(mentions, weir_bytes, void)(const weir_bytes *line, void *context) {
    return matches(line->data, line->size);
}

static u64 pipeline(void) {
    start_again();
    weir_graph *graph = weir_graph_new(NULL);
    weir_out *lines = weir_frame_lines(weir_read_fd(graph, fileno(input), NULL),
                                       &(weir_frame_options){.keep = true});
    weir_write_fd(weir_filter(lines, mentions(NULL), NULL), fileno(output), NULL);
    run_and_free(graph);
    return (u64)lseek(fileno(output), 0, SEEK_END);
}

const struct job search_job = {"search", "lines, a filter and a file", write_log, loop, pipeline};
