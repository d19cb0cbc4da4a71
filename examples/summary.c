/* The count, least, mean and most of each sensor's values in a CSV file, parsed on all cores.
 *
 *     cc summary.c $(pkg-config --cflags --libs weir-io)     with summary.h beside it */
#include "summary.h"

#include <weir/io.h>
#include <weir/keys.h>

static const char usage[] =
    "usage: weir-summary READINGS.csv SUMMARY.csv\n"
    "Reads a heading, and then rows of SENSOR,TIME,VALUE. Writes SENSOR,COUNT,LEAST,MEAN,MOST.\n"
    "Bad rows are left out and listed on standard error, and the exit status is then 3.\n";

WEIR_MAP(parse, weir_bytes, reading, void)(const weir_bytes *line, reading *r, void *context) {
    if (!line->size) return WEIR_SKIP;
    const char *fault = read_row((const char *)line->data, line->size, r);
    return fault ? weir_fail(WEIR_EINVAL, "%s", fault) : WEIR_OK;
}

WEIR_EACH(complain, weir_failure, size_t)(const weir_failure *failure, size_t *count) {
    const weir_bytes *line = WEIR_ITEMS(&failure->bundle, weir_bytes);
    fprintf(stderr, "weir-summary: %s: %.*s\n", failure->error.message,
            line->size < 200 ? (int)line->size : 200, line->data);
    ++*count;
    return WEIR_OK;
}

WEIR_TEXT_KEY(sensor, reading, void)(const reading *r, void *context) {
    return (weir_text){r->sensor, r->sensor_size};
}

WEIR_ACCUMULATE(add, reading, figures, void)(const reading *r, figures *f, void *context) {
    add_value(f, r->value);
    return WEIR_OK;
}

WEIR_CLOSE(format, figures, weir_bytes, void)
(const weir_key *key, figures *f, weir_bytes *line, void *context) {
    weir_status status = weir_bytes_new(line, LINE_SIZE, NULL);
    if (status == WEIR_OK) line->size = format_figures((char *)line->data, key->text, key->size, f);
    return status;
}

int main(int argc, char **argv) {
    if (argc == 2 && strcmp(argv[1], "--help") == 0) return fputs(usage, stdout) < 0;
    if (argc != 3) return fputs(usage, stderr), 2;

    size_t bad = 0;
    weir_graph *graph = weir_graph_new(NULL);
    weir_out *lines = weir_frame_lines(weir_read_file(graph, argv[1], NULL), NULL), *failures;
    weir_out *readings = weir_map_parallel(weir_skip_first(lines, 1, NULL), parse(NULL),
                                           &(weir_callback_options){.divert = &failures});
    weir_for_each(failures, complain(&bad), &(weir_callback_options){.blocking = true});
    weir_write_file(weir_fold_by_key(readings, sensor(NULL), add(NULL), format(NULL), NULL),
                    argv[2], NULL);

    weir_status status = weir_graph_run(graph);
    if (status != WEIR_OK) fprintf(stderr, "weir-summary: %s\n", weir_graph_message(graph));
    weir_graph_free(graph);
    return status != WEIR_OK ? 1 : bad ? 3 : 0;
}
