/* Ships log lines from standard input into SQLite. A database that is slow slows the reading, and a
 * stop lets every whole line that has been read reach it. */
#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <iconv.h>
#include <inttypes.h>
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <weir/io.h>
#include <weir/operators.h>

static const char usage[] =
    "usage: weir-logship [--batch LINES] DATABASE < LOG\n"
    "Adds lines of the form TIME LEVEL MESSAGE to the table log(time, level, message), such as\n"
    "    2031-05-17T09:30:00Z WARN disk is 91% full\n"
    "    2031-05-17 09:30:00,250 [info] started\n"
    "and counts and skips the others. A field that is not UTF-8 is stored as a BLOB. SIGINT or\n"
    "SIGTERM ends it once all that it read is stored.\n"
    "  --batch LINES  commit after so many lines, or 200 ms if that is sooner (default 1000)\n";

typedef struct field {
    uint32_t start, end;
    bool is_text;
} field;

/* A line, and where its three fields are in it. */
typedef struct record {
    weir_bytes line;
    field fields[3];
} record;

static void drop_record(void *item) { weir_bytes_release(&((record *)item)->line); }

typedef struct shipper {
    weir_counter overlong;
    iconv_t decoder; /* these are the parser's */
    uint64_t lines, bad, first_bad;
    sqlite3 *db; /* these are the inserter's */
    sqlite3_stmt *insert;
    uint64_t stored;
} shipper;

/* Moves `*at` past the bytes that `test` gives the answer `wanted` for. False if there are none. */
static bool pass(const weir_bytes *line, uint32_t *at, int (*test)(int), bool wanted) {
    uint32_t start = *at;
    while (*at < line->size && !test(line->data[*at]) == !wanted) ++*at;
    return *at > start;
}

static bool split(record *self) {
    static const char shape[] = "0000-00-00T00:00";
    const weir_bytes *line = &self->line;
    uint32_t at =
        line->size >= 3 && !memcmp(line->data, "\xef\xbb\xbf", 3) ? 3 : 0; /* joined logs */
    pass(line, &at, isblank, true);
    if (line->size - at < strlen(shape) || memchr(line->data, 0, line->size)) return false;
    self->fields[0].start = at;
    for (const char *want = shape; *want; want++) {
        int c = line->data[at++];
        if (*want == '0' ? !isdigit(c) : c != *want && !(*want == 'T' && c == ' ')) return false;
    }
    pass(line, &at, isblank, false);
    self->fields[0].end = at;

    pass(line, &at, isblank, true);
    if (at < line->size && line->data[at] == '[') at++;
    self->fields[1].start = at;
    if (!pass(line, &at, isalpha, true)) return false;
    self->fields[1].end = at;
    if (at < line->size && (line->data[at] == ']' || line->data[at] == ':')) at++;
    if (!pass(line, &at, isblank, true) && at < line->size) return false;
    self->fields[2].start = at;
    self->fields[2].end = (uint32_t)line->size;
    return true;
}

static bool is_utf8(iconv_t decoder, char *text, size_t size) {
    for (char decoded[1024]; size;) {
        size_t done = iconv(decoder, &text, &size, &(char *){decoded}, &(size_t){sizeof decoded});
        if (done == (size_t)-1 && errno != E2BIG) return false;
    }
    return true;
}

static weir_status parse(void *context, void *item, void *result) {
    shipper *self = context;
    record *row = result;
    self->lines++;
    row->line = *(weir_bytes *)item;
    if (split(row)) {
        for (field *at = row->fields; at < row->fields + 3; at++)
            at->is_text =
                is_utf8(self->decoder, (char *)row->line.data + at->start, at->end - at->start);
        return WEIR_OK;
    }
    if (!self->bad++) self->first_bad = self->lines;
    weir_bytes_release(item);
    return WEIR_SKIP;
}

static bool execute(shipper *self, const char *sql) {
    return sqlite3_exec(self->db, sql, NULL, NULL, NULL) == SQLITE_OK;
}

static bool insert(shipper *self, const record *row) {
    for (int i = 0; i < 3; i++) {
        const char *data = (const char *)row->line.data + row->fields[i].start;
        int size = (int)(row->fields[i].end - row->fields[i].start);
        if (row->fields[i].is_text)
            sqlite3_bind_text(self->insert, i + 1, data, size, SQLITE_STATIC);
        else
            sqlite3_bind_blob(self->insert, i + 1, data, size, SQLITE_STATIC);
    }
    sqlite3_step(self->insert);
    return sqlite3_reset(self->insert) == SQLITE_OK;
}

/* One transaction for each batch. Closing the database rolls back one that has failed. */
static weir_status store(void *context, void *item) {
    shipper *self = context;
    weir_bundle *batch = item;
    const record *rows = weir_bundle_items(batch);
    bool good = execute(self, "BEGIN IMMEDIATE");
    for (size_t i = 0; good && i < batch->count; i++) good = insert(self, &rows[i]);
    if (!good || !execute(self, "COMMIT"))
        return weir_fail(WEIR_EFAIL, "%s", sqlite3_errmsg(self->db));
    self->stored += batch->count;
    weir_bundle_drop(batch);
    return WEIR_OK;
}

static bool open_database(shipper *self, const char *path) {
    return sqlite3_open(path, &self->db) == SQLITE_OK && !sqlite3_busy_timeout(self->db, 60000) &&
           execute(self, "PRAGMA journal_mode = WAL;"
                         "CREATE TABLE IF NOT EXISTS log(time TEXT, level TEXT, message TEXT)") &&
           !sqlite3_prepare_v2(self->db, "INSERT INTO log(time, level, message) VALUES(?, ?, ?)",
                               -1, &self->insert, NULL);
}

static bool ship(shipper *self, size_t batch) {
    weir_graph *graph = weir_graph_new(NULL);
    weir_stop_on_signals(graph);
    weir_out *lines = weir_frame_lines(weir_read_fd(graph, STDIN_FILENO, NULL),
                                       &(weir_frame_options){.skip = &self->overlong});
    weir_out *records = weir_map(lines, WEIR_OWNING_TYPE(record, drop_record, NULL), parse, self,
                                 &(weir_callback_options){.name = "parse"});
    weir_show_progress(graph, records, "records");
    weir_for_each(weir_batch(records, batch, 200 * WEIR_MS, NULL), store, self,
                  &(weir_callback_options){.name = "insert", .capacity = 2, .blocking = true});
    weir_status status = weir_graph_run(graph);
    if (status < 0) fprintf(stderr, "weir-logship: %s\n", weir_graph_message(graph));
    weir_graph_free(graph);

    fprintf(stderr, "weir-logship: %" PRIu64 " stored, %" PRIu64 " bad\n", self->stored, self->bad);
    if (self->bad)
        fprintf(stderr,
                "weir-logship: line %" PRIu64 " is the first that is not like "
                "\"2031-05-17T09:30:00Z LEVEL MESSAGE\"\n",
                self->first_bad);
    if (weir_counter_read(&self->overlong))
        fprintf(stderr,
                "weir-logship: %" PRIu64 " more skipped, and not numbered, as over 16 MiB\n",
                weir_counter_read(&self->overlong));
    return status >= 0;
}

static int refuse(const char *why) {
    fprintf(stderr, "weir-logship: %s\n%s", why, usage);
    return 2;
}

int main(int argc, char **argv) {
    static const struct option names[] = {
        {"batch", required_argument, NULL, 'b'}, {"help", no_argument, NULL, 'h'}, {0}};
    long batch = 1000;
    for (int option; (option = getopt_long(argc, argv, "h", names, NULL)) != -1;) {
        if (option == 'h') return fputs(usage, stdout) < 0;
        if (option != 'b') return refuse("bad option");
        char *end;
        batch = strtol(optarg, &end, 10);
        if (*end || batch < 1 || batch > 100000) return refuse("LINES must be from 1 to 100000");
    }
    if (argc - optind != 1 || !*argv[optind]) return refuse("it needs one database");

    shipper self = {.decoder = iconv_open("UTF-32LE", "UTF-8")};
    if ((intptr_t)self.decoder == -1) {
        perror("weir-logship: decode UTF-8");
        return 1;
    }
    bool opened = open_database(&self, argv[optind]);
    if (!opened) fprintf(stderr, "weir-logship: %s: %s\n", argv[optind], sqlite3_errmsg(self.db));
    bool shipped = opened && ship(&self, (size_t)batch);
    sqlite3_finalize(self.insert);
    sqlite3_close(self.db);
    iconv_close(self.decoder);
    return !shipped;
}
