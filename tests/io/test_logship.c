#include "support.h"

#include <poll.h>
#include <signal.h>
#include <sqlite3.h>

static int keep_text(void *answer, int columns, char **values, char **names) {
    snprintf(((test_output *)answer)->text, 1000, "%s", values[0] ? values[0] : "");
    return 0;
}

static test_output query(const char *path, const char *sql) {
    test_output answer = {0};
    sqlite3 *db;
    assert_int_equal(sqlite3_open(path, &db), SQLITE_OK);
    sqlite3_busy_timeout(db, 60000);
    answer.status = sqlite3_exec(db, sql, keep_text, &answer, NULL);
    sqlite3_close(db);
    return answer;
}

static const char rows[] =
    "SELECT group_concat(time || '|' || level || '|' || message, ';') FROM log";

static void good_lines_are_stored_as_text_and_bad_ones_counted(void **state) {
    test_output run = test_run("printf '\\357\\273\\2772031-05-17T09:30:00Z WARN 007\\r\\n"
                               "nonsense\\n\\n2031-05-17T09:30:01Z 404 no level\\n"
                               "2031-05-17 09:30:02,250  [info]\\t\");--  \\303\\251\\n"
                               "2031-05-17T09:30:03Z ERROR:' | weir-logship a.db 2>&1");
    assert_int_equal(run.status, 0);
    assert_contains(run.text, "3 stored, 3 bad");
    assert_contains(run.text, "line 2 is the first");
    assert_string_equal(query("a.db", rows).text, "2031-05-17T09:30:00Z|WARN|007;"
                                                  "2031-05-17 09:30:02,250|info|\");--  \303\251;"
                                                  "2031-05-17T09:30:03Z|ERROR|");
}

static void what_is_not_utf8_is_stored_whole_as_a_blob(void **state) {
    test_output run = test_run("for text in 'caf\\351' '\\355\\240\\200' '\\364\\220\\200\\200' "
                               "'\\300\\257' '\\342\\202' '\\360\\237\\230\\200'; do "
                               "printf \"2031-05-17T09:30:00Z INFO $text\\n\"; done | "
                               "weir-logship blobs.db 2>&1");
    assert_contains(run.text, "6 stored, 0 bad");
    assert_string_equal(
        query("blobs.db", "SELECT group_concat(typeof(message) || hex(message)) FROM log").text,
        "blob636166E9,blobEDA080,blobF4908080,blobC0AF,blobE282,textF09F9880");
}

static void huge_line_is_counted_and_the_rest_stored(void **state) {
    test_output run =
        test_run("(head -c 17M /dev/zero; echo; echo 2031-05-17T09:30:00Z INFO after) "
                 "| weir-logship huge.db 2>&1");
    assert_int_equal(run.status, 0);
    assert_contains(run.text, "1 stored, 0 bad");
    assert_contains(run.text, "1 more skipped");
}

static void say(const program *shipper, const char *text) {
    assert_int_equal(write(shipper->input, text, strlen(text)), strlen(text));
}

static void lone_line_is_committed_without_more_input(void **state) {
    program shipper = program_start("weir-logship b.db");
    say(&shipper, "2031-05-17T09:30:00Z INFO alone\n");
    await_drained(shipper.input);
    while (!strstr(query("b.db", rows).text, "alone")) poll(NULL, 0, 10);
    assert_comes_to_rest(shipper.pid);
    kill(shipper.pid, SIGINT);
    assert_int_equal(program_wait(&shipper).status, 0);
}

static void sigterm_stores_every_whole_line_and_no_half(void **state) {
    program shipper = program_start("weir-logship --batch 777 c.db");
    for (int i = 0; i < 20000; i++) say(&shipper, "2031-05-17T09:30:00Z INFO whole\n");
    say(&shipper, "2031-05-17T09:30:00Z INFO half");
    await_drained(shipper.input);
    kill(shipper.pid, SIGTERM);
    test_output ended = program_wait(&shipper);
    assert_int_equal(ended.status, 0);
    assert_contains(ended.text, "20000 stored, 0 bad");
    assert_string_equal(
        query("c.db", "SELECT count(*) || max(message) || min(message) FROM log").text,
        "20000wholewhole");
}

static void failed_insert_ends_it_while_the_input_is_open(void **state) {
    query("d.db", "CREATE TABLE log(time, level, message UNIQUE)");
    program shipper = program_start("weir-logship d.db");
    say(&shipper, "2031-05-17T09:30:00Z INFO same\n2031-05-17T09:30:01Z INFO same\n");
    test_output ended = program_wait(&shipper);
    assert_int_equal(ended.status, 1);
    assert_contains(ended.text, "UNIQUE constraint failed");
}

static void bad_arguments_name_the_cause(void **state) {
    assert_contains(test_run("weir-logship --help").text, "usage: weir-logship");
    assert_int_equal(test_run("weir-logship --batch 0 e.db 2>&1").status, 2);
    assert_contains(test_run("weir-logship no/such.db 2>&1").text, "unable to open database");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(good_lines_are_stored_as_text_and_bad_ones_counted),
        cmocka_unit_test(what_is_not_utf8_is_stored_whole_as_a_blob),
        cmocka_unit_test(huge_line_is_counted_and_the_rest_stored),
        cmocka_unit_test(lone_line_is_committed_without_more_input),
        cmocka_unit_test(sigterm_stores_every_whole_line_and_no_half),
        cmocka_unit_test(failed_insert_ends_it_while_the_input_is_open),
        cmocka_unit_test(bad_arguments_name_the_cause),
    };
    return cmocka_run_group_tests(tests, scratch_setup, scratch_teardown);
}
