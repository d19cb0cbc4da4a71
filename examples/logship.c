/* Ships log lines or syslog messages into SQLite. A database that is slow slows the reading, and a
 * stop lets every whole line that has been read reach it. A followed file's position is committed
 * with the rows, so that each line is stored once however a run ends. */
#include "logship_input.h"

#include <errno.h>
#include <getopt.h>
#include <iconv.h>
#include <inttypes.h>
#include <libgen.h>
#include <limits.h>
#include <sqlite3.h>
#include <stdlib.h>

static const char usage[] =
    "usage: weir-logship [--batch LINES] DATABASE < LOG\n"
    "       weir-logship [--batch LINES] --follow FILE DATABASE\n"
    "       weir-logship [--batch LINES] --listen ADDRESS DATABASE\n"
    "Adds lines of the form TIME LEVEL MESSAGE to the table log(time, level, message), such as\n"
    "    2031-05-17T09:30:00Z WARN disk is 91% full\n"
    "    2031-05-17 09:30:00,250 [info] started\n"
    "and counts and skips the others. A field that is not UTF-8 is stored as a BLOB. SIGINT or\n"
    "SIGTERM ends it once all that it read is stored.\n"
    "  --batch LINES     commit after so many lines, or 200 ms if that is sooner (default 1000)\n"
    "  --follow FILE     store each line of FILE once, from its beginning and as its line feed\n"
    "                    is written, through rotations and from one run to the next\n"
    "  --listen ADDRESS  take syslog messages over UDP and TCP at HOST:PORT, or at unix:PATH, and\n"
    "                    add the columns host, app, pid, msgid and data for them\n";

typedef struct shipper {
    const char *follow, *listen;
    input input;
    char file[2 * PATH_MAX]; /* the name under which the position is stored */
    weir_position position;  /* that is stored */
    iconv_t decoder;
    sqlite3 *db;
    sqlite3_stmt *insert;
    uint64_t stored;
} shipper;

static weir_status check(shipper *self, bool good) {
    return good ? WEIR_OK : weir_fail(WEIR_EFAIL, "%s", sqlite3_errmsg(self->db));
}

static bool execute(shipper *self, const char *sql) {
    return sqlite3_exec(self->db, sql, NULL, NULL, NULL) == SQLITE_OK;
}

static bool is_text(shipper *self, field text) {
    while (text.at < text.end && (signed char)*text.at > 0) text.at++;
    size_t size = (size_t)(text.end - text.at);
    if (memchr(text.at, 0, size)) return false;
    for (char decoded[1024], *at = (char *)text.at; size;) {
        size_t done =
            iconv(self->decoder, &at, &size, &(char *){decoded}, &(size_t){sizeof decoded});
        if (done == (size_t)-1 && errno != E2BIG) return false;
    }
    return true;
}

static bool insert(shipper *self, const record *row) {
    for (int i = 0; i < sqlite3_bind_parameter_count(self->insert); i++) {
        field text = row->fields[i];
        if (!text.at)
            sqlite3_bind_null(self->insert, i + 1);
        else if (is_text(self, text))
            sqlite3_bind_text(self->insert, i + 1, text.at, (int)(text.end - text.at),
                              SQLITE_STATIC);
        else
            sqlite3_bind_blob(self->insert, i + 1, text.at, (int)(text.end - text.at),
                              SQLITE_STATIC);
    }
    sqlite3_step(self->insert);
    return sqlite3_reset(self->insert) == SQLITE_OK;
}

/* Replaces the stored position, provided that it is still the one that this run knows of. */
static weir_status store_position(shipper *self, const weir_position *position) {
    sqlite3_stmt *update = NULL;
    sqlite3_prepare_v2(self->db,
                       "INSERT INTO followed VALUES(?1, ?2) "
                       "ON CONFLICT(file) DO UPDATE SET position = ?2 WHERE position = ?3",
                       -1, &update, NULL);
    if (!update) return check(self, false);
    sqlite3_bind_text(update, 1, self->file, -1, SQLITE_STATIC);
    sqlite3_bind_blob(update, 2, position, sizeof *position, SQLITE_STATIC);
    sqlite3_bind_blob(update, 3, &self->position, sizeof *position, SQLITE_STATIC);
    weir_status status = check(self, sqlite3_step(update) == SQLITE_DONE);
    sqlite3_finalize(update);
    if (status == WEIR_OK && !sqlite3_changes(self->db))
        return weir_fail(WEIR_EFAIL, "another process follows %s into this database", self->file);
    self->position = *position;
    return status;
}

/* The name is absolute, and keeps a last symbolic link, whose target may change. */
static weir_status load_position(shipper *self) {
    char copy[PATH_MAX], directory[PATH_MAX];
    snprintf(copy, sizeof copy, "%s", self->follow);
    if (!realpath(dirname(copy), directory))
        return weir_fail_errno(errno, "follow %s", self->follow);
    snprintf(copy, sizeof copy, "%s", self->follow);
    snprintf(self->file, sizeof self->file, "%s/%s", directory, basename(copy));

    sqlite3_stmt *select;
    if (!execute(self,
                 "CREATE TABLE IF NOT EXISTS followed(file TEXT PRIMARY KEY, position BLOB)") ||
        sqlite3_prepare_v2(self->db, "SELECT position FROM followed WHERE file = ?", -1, &select,
                           NULL))
        return check(self, false);
    sqlite3_bind_text(select, 1, self->file, -1, SQLITE_STATIC);
    bool found = sqlite3_step(select) == SQLITE_ROW;
    bool whole = found && sqlite3_column_bytes(select, 0) == sizeof self->position;
    if (whole) memcpy(&self->position, sqlite3_column_blob(select, 0), sizeof self->position);
    weir_status status = check(self, sqlite3_finalize(select) == SQLITE_OK);
    return found == whole ? status
                          : weir_fail(WEIR_EINVAL, "the position of %s is damaged", self->file);
}

/* One transaction for each batch. Closing the database rolls back one that has failed. */
WEIR_EACH_BATCH(store, record, shipper)(const record *rows, size_t count, shipper *self) {
    bool good = execute(self, "BEGIN IMMEDIATE");
    for (size_t i = 0; good && i < count; i++) good = insert(self, &rows[i]);
    weir_status status = check(self, good);
    if (good && self->follow) status = store_position(self, &rows[count - 1].position);
    if (status == WEIR_OK) status = check(self, execute(self, "COMMIT"));
    if (status == WEIR_OK) self->stored += count;
    return status;
}

static bool add_syslog_columns(shipper *self) {
    return execute(self, "BEGIN IMMEDIATE") &&
           (execute(self, "SELECT host FROM log LIMIT 0") ||
            execute(self, "ALTER TABLE log ADD host TEXT; ALTER TABLE log ADD app TEXT;"
                          "ALTER TABLE log ADD pid TEXT; ALTER TABLE log ADD msgid TEXT;"
                          "ALTER TABLE log ADD data TEXT")) &&
           execute(self, "COMMIT");
}

static bool open_database(shipper *self, const char *path) {
    const char *insert_row =
        self->listen ? "INSERT INTO log(time, level, message, host, app, pid, msgid, data) VALUES("
                       "ifnull(?, strftime('%Y-%m-%dT%H:%M:%fZ', 'now')), ?, ?, ?, ?, ?, ?, ?)"
                     : "INSERT INTO log(time, level, message) VALUES(?, ?, ?)";
    return sqlite3_open(path, &self->db) == SQLITE_OK && !sqlite3_busy_timeout(self->db, 60000) &&
           execute(self, "PRAGMA journal_mode = WAL;"
                         "CREATE TABLE IF NOT EXISTS log(time TEXT, level TEXT, message TEXT)") &&
           (!self->listen || add_syslog_columns(self)) &&
           !sqlite3_prepare_v2(self->db, insert_row, -1, &self->insert, NULL);
}

static weir_out *add_follower(shipper *self, weir_graph *graph) {
    weir_status status = load_position(self);
    if (status != WEIR_OK) weir_graph_fail(graph, status);
    weir_position from = self->position;
    weir_out *records = follow_records(&self->input, graph, self->follow, &from);
    if (!records) return NULL;
    status = store_position(self, &from);
    if (status != WEIR_OK) weir_graph_fail(graph, status);
    if (access(self->follow, F_OK)) fprintf(stderr, "weir-logship: waiting for %s\n", self->follow);
    return records;
}

static weir_out *add_listener(shipper *self, weir_graph *graph, weir_loop *loop) {
    weir_out *records = receive_records(&self->input, graph, loop);
    if (records) fprintf(stderr, "weir-logship: listening at %s\n", self->input.address.text);
    return records;
}

static void report(const shipper *self) {
    const input *in = &self->input;
    fprintf(stderr, "weir-logship: %" PRIu64 " stored, %" PRIu64 " bad\n", self->stored, in->bad);
    if (in->bad)
        fprintf(stderr, "weir-logship: %s %" PRIu64 "%s is the first that is not like \"%s\"\n",
                self->listen ? "message" : "line", in->first_bad,
                self->follow ? " of this run" : "",
                self->listen ? "<PRIORITY>MESSAGE" : "2031-05-17T09:30:00Z LEVEL MESSAGE");
    if (weir_counter_read(&in->overlong))
        fprintf(stderr, "weir-logship: %" PRIu64 " more skipped, and not numbered, as over %s\n",
                weir_counter_read(&in->overlong), self->listen ? "64 KiB" : "16 MiB");
    if (weir_counter_read(&in->dropped))
        fprintf(stderr, "weir-logship: the kernel dropped %" PRIu64 " datagrams\n",
                weir_counter_read(&in->dropped));
}

static bool ship(shipper *self, size_t batch) {
    weir_loop *loop = self->listen ? weir_loop_new(NULL) : NULL;
    weir_graph *graph = weir_graph_new(NULL);
    weir_stop_on_signals(graph);
    weir_out *records = self->follow   ? add_follower(self, graph)
                        : self->listen ? add_listener(self, graph, loop)
                                       : read_records(&self->input, graph);
    weir_show_progress(graph, records, "records");
    weir_for_each(weir_batch(records, batch, 200 * WEIR_MS, NULL), store(self),
                  &(weir_callback_options){.name = "insert", .capacity = 2, .blocking = true});
    weir_status status = weir_graph_run(graph);
    if (status < 0) fprintf(stderr, "weir-logship: %s\n", weir_graph_message(graph));
    weir_graph_free(graph);
    weir_loop_free(loop);
    report(self);
    return status >= 0;
}

static int refuse(const char *why) {
    fprintf(stderr, "weir-logship: %s\n%s", why, usage);
    return 2;
}

int main(int argc, char **argv) {
    static const struct option names[] = {{"batch", required_argument, NULL, 'b'},
                                          {"follow", required_argument, NULL, 'f'},
                                          {"listen", required_argument, NULL, 'l'},
                                          {"help", no_argument, NULL, 'h'},
                                          {0}};
    shipper self = {0};
    long batch = 1000;
    for (int option; (option = getopt_long(argc, argv, "h", names, NULL)) != -1;) {
        if (option == 'h') return fputs(usage, stdout) < 0;
        if (option == '?' || !optarg) return refuse("bad option");
        if (option == 'b') {
            char *end;
            batch = strtol(optarg, &end, 10);
            if (*end || batch < 1 || batch > 100000)
                return refuse("LINES must be from 1 to 100000");
        } else {
            if (self.follow || self.listen) return refuse("it takes one --follow or --listen");
            *(option == 'f' ? &self.follow : &self.listen) = optarg;
        }
    }
    if (argc - optind != 1 || !*argv[optind]) return refuse("it needs one database");
    if (self.listen && weir_address_parse(&self.input.address, self.listen) != WEIR_OK)
        return refuse(weir_last_error()->message);

    self.decoder = iconv_open("UTF-32LE", "UTF-8");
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
