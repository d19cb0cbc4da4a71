/* Reads a file of lines like "key12,345,xxx", and adds up the numbers by key. */
#include "bench.h"

#include <errno.h>
#include <inttypes.h>
#include <weir/io.h>

enum { KEYS = 1000 };

typedef struct {
    u64 key, value;
} row;

static FILE *text;

static void write_lines(u64 n) {
    static const char padding[] = "xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx";
    text = tmpfile();
    for (u64 i = 0; text && i < n; i++) {
        u64 r = mix(i, 2);
        fprintf(text, "key%" PRIu64 ",%" PRIu64 ",%.*s\n", (r >> 32) % KEYS, r % 1000000000,
                35 + (int)(r >> 60), padding);
    }
    if (!text || fseek(text, 0, SEEK_SET) || ferror(text))
        must(weir_fail_errno(errno, "write a temporary file"));
}

/* Returns the number at `*cursor`, and moves past the comma after it. */
static u64 read_field(const unsigned char **cursor) {
    u64 number = 0;
    for (unsigned c; (c = *(*cursor)++) != ',';) number = 10 * number + c - '0';
    return number;
}

WEIR_MAP(parse, weir_bytes, row, void)(const weir_bytes *line, row *r, void *context) {
    const unsigned char *cursor = line->data + strlen("key");
    u64 key = read_field(&cursor);
    *r = (row){key, read_field(&cursor)};
    return WEIR_OK;
}

WEIR_EACH(add_by_key, row, u64)(const row *r, u64 *sums) {
    sums[r->key] += r->value;
    return WEIR_OK;
}

static u64 lines(u64 n) {
    (void)n;
    u64 sums[KEYS] = {0}, hash = 0;
    weir_graph *graph = weir_graph_new(NULL);
    weir_out *s = weir_frame_lines(weir_read_fd(graph, fileno(text), NULL), NULL);
    weir_for_each(weir_map(s, parse(NULL), NULL), add_by_key(sums), NULL);
    run_and_free(graph);
    for (int key = 0; key < KEYS; key++) hash = 31 * hash + sums[key];
    return hash;
}
PREPARED_WORKLOAD("lines", write_lines, lines, 20000000)
