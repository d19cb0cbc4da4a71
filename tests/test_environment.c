/* WEIR_REPORT and the other variables, and the line of progress. With arguments, this program is
 * the one under test, and runs a graph for each. */
#include "printed.h"

#include <fcntl.h>

static const char *self;
static char folder[] = "/tmp/weir-test-XXXXXX";

/* It goes on in the background until the process ends. */
static weir_status start_service(void) {
    weir_graph *graph = weir_graph_new(&(weir_graph_options){.name = "service", .workers = 1});
    weir_for_each(weir_interval(graph, 10 * WEIR_MS, NULL), ignore, NULL, NULL);
    return weir_graph_start(graph);
}

static weir_status run_graph(const char *how) {
    if (!strcmp(how, "service")) return start_service();
    if (!strcmp(how, "pause")) pause();
    weir_runtime *runtime = test_simulation(1, NULL);
    weir_graph *graph = weir_graph_new(&(weir_graph_options){.name = how, .runtime = runtime});
    weir_status ending = strcmp(how, "failing") ? WEIR_DONE : WEIR_EFAIL;
    weir_out *stream = test_source(graph, WEIR_TYPE(int), 10, ending);
    if (strcmp(how, "unlinked") != 0) test_collect(stream);
    if (!strcmp(how, "cancelled")) weir_graph_cancel(graph);
    weir_status status = weir_graph_start(graph);
    if (!strcmp(how, "parent")) {
        weir_graph *child = weir_graph_new(&(weir_graph_options){.name = "child", .parent = graph});
        test_collect(ints(child, 10));
        weir_graph_start(child);
        weir_graph_release(child);
    }
    if (status == WEIR_OK) status = weir_graph_wait(graph, WEIR_NEVER);
    weir_graph_free(graph);
    weir_runtime_free(runtime);
    return status;
}

/* Runs a script in an empty folder, with this program as $P. */
static void expect(const char *script, const char *text) {
    test_output output =
        test_run("P='%s'; cd \"$(mktemp -dp %s)\" && (%s) 2>&1", self, folder, script);
    assert_string_equal(output.text, text);
}

static void files_are_written_however_the_graph_ends(void **state) {
    (void)state;
    expect("for how in whole failing cancelled unlinked; do"
           "  WEIR_REPORT=r WEIR_DOT=d WEIR_TRACE=t $P $how;"
           "  head -1 r | cut -d, -f1; grep -c ^bottleneck: r; dot -Tsvg d >svg &&"
           "  jq -r '.[0].args.name' t; done",
           "graph \"whole\": complete\n1\nwhole\n"
           "graph \"failing\": failed\n1\nfailing\n"
           "graph \"cancelled\": cancelled\n1\ncancelled\n"
           "graph \"unlinked\": failed\n1\nunlinked\n");
}

static void later_graphs_add_to_the_file_and_children_are_part_of_their_parent(void **state) {
    (void)state;
    expect("echo old | tee r d >t; WEIR_REPORT=r WEIR_DOT=d WEIR_TRACE=t $P whole parent;"
           "grep -E '^(old|graph|children)' r | cut -d, -f1; dot -Tplain d | grep -c ^graph;"
           "jq -c 'map(select(.name == \"process_name\") | [.pid, .args.name])' t",
           "graph \"whole\": complete\ngraph \"parent\": complete\nchildren \"child\": 0 running\n"
           "2\n[[1,\"whole\"],[2,\"parent\"]]\n");
}

static void files_follow_a_graph_that_never_ends(void **state) {
    (void)state;
    expect("WEIR_REPORT=r WEIR_DOT=d WEIR_METRICS=m $P whole service service pause & pid=$!;"
           "until [ \"$(grep -sc '^weir_graphs.*service' m)\" = 2 ]; do sleep 0.05; done;"
           "exec 3<m; cp m old; while cmp -s m old; do sleep 0.05; done;"
           "kill -9 $pid; wait $pid 2>/dev/null;"
           "cmp old /dev/fd/3; grep ^graph r | cut -d, -f1; dot -Tplain d | grep -c ^graph;"
           "grep ^weir_graphs m | cut -d} -f2; cut -d} -f1 m | sort | uniq -d; " PROMTOOL " <m",
           "graph \"whole\": complete\ngraph \"service\": running\ngraph \"service\": running\n3\n"
           " 1\n 1\n 1\n");
}

static void file_keeps_its_link_its_mode_and_the_latest_graphs(void **state) {
    (void)state;
    expect(
        "touch r; chmod 600 r; ln -s r link; WEIR_REPORT=link $P $(yes whole | head -120) parent;"
        "readlink link; stat -c %a r; grep -c ^graph r; grep -c ^children r; ls",
        "r\n600\n100\n1\nlink\nr\n");
}

static void file_that_cannot_be_written_costs_one_line(void **state) {
    (void)state;
    expect("WEIR_REPORT=no/r $P whole whole; echo $?; WEIR_DOT=/dev/full $P whole; echo $?;"
           "mkfifo f; WEIR_TRACE=f $P whole; echo $?",
           "weir: WEIR_REPORT=no/r: open: No such file or directory\n0\n"
           "weir: WEIR_DOT=/dev/full: write: No space left on device\n0\n"
           "weir: WEIR_TRACE=f: open: No such device or address\n0\n");
}

static void pipe_without_a_reader_does_not_kill(void **state) {
    (void)state;
    expect("mkfifo f; exec 3<>f 4>f 3<&-; WEIR_REPORT=/dev/stdout $P whole >&4; echo $?",
           "weir: WEIR_REPORT=/dev/stdout: write: Broken pipe\n0\n");
}

static void log_behind_standard_error_is_kept(void **state) {
    (void)state;
    expect("(echo before >&2; WEIR_REPORT=/dev/stderr $P whole; echo after >&2) 2>log;"
           "sed -n '1p;2s/:.*//p;$p' log",
           "before\ngraph \"whole\"\nafter\n");
}

static void empty_variables_ask_for_nothing(void **state) {
    (void)state;
    expect("WEIR_REPORT= WEIR_DOT= WEIR_METRICS= WEIR_TRACE= $P whole; ls", "");
}

/* Reads the terminal until `part` has come. */
static void await_text(int terminal, const char *part) {
    char text[4096] = "";
    for (size_t used = 0; !strstr(text, part); used++)
        assert_true(used + 1 < sizeof text && read(terminal, text + used, 1) == 1);
}

static void progress_is_shown_on_a_terminal_and_then_erased(void **state) {
    int terminal = posix_openpt(O_RDWR | O_NOCTTY), saved = dup(STDERR_FILENO);
    assert_true(terminal >= 0 && !grantpt(terminal) && !unlockpt(terminal));
    int screen = open(ptsname(terminal), O_WRONLY | O_NOCTTY);
    dup2(screen, STDERR_FILENO);
    weir_out *stream = leaky_gate_new(ints(*state, -1), "gate", 42);
    weir_show_progress(*state, stream, "rows");
    test_collect(stream);
    weir_graph_start(*state);
    await_text(terminal, " s: 42 rows, ");
    await_text(terminal, " a second\033[K\r");
    weir_graph_cancel(*state);
    weir_graph_wait(*state, WEIR_NEVER);
    await_text(terminal, "\033[K");
    dup2(saved, STDERR_FILENO);
    close(saved);
    close(screen);
    close(terminal);
}

static void progress_elsewhere_observes_nothing(void **state) {
    int null = open("/dev/null", O_WRONLY), saved = dup(STDERR_FILENO);
    dup2(null, STDERR_FILENO);
    weir_show_progress(*state, NULL, "children");
    dup2(saved, STDERR_FILENO);
    close(saved);
    close(null);
    assert_run(*state, WEIR_OK);
    weir_snapshot *snapshot = weir_snapshot_new(*state);
    assert_false(snapshot->graphs->observed);
    weir_snapshot_free(snapshot);
}

int main(int argc, char **argv) {
    for (int i = 1; i < argc; i++)
        if (run_graph(argv[i]) != WEIR_OK) return 1;
    if (argc > 1) return 0;

    char path[4096];
    if (!(self = realpath(argv[0], path)) || !mkdtemp(folder)) return 1;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(files_are_written_however_the_graph_ends),
        cmocka_unit_test(later_graphs_add_to_the_file_and_children_are_part_of_their_parent),
        cmocka_unit_test(files_follow_a_graph_that_never_ends),
        cmocka_unit_test(file_keeps_its_link_its_mode_and_the_latest_graphs),
        cmocka_unit_test(file_that_cannot_be_written_costs_one_line),
        cmocka_unit_test(pipe_without_a_reader_does_not_kill),
        cmocka_unit_test(log_behind_standard_error_is_kept),
        cmocka_unit_test(empty_variables_ask_for_nothing),
        POOL_TEST(progress_is_shown_on_a_terminal_and_then_erased),
        POOL_TEST(progress_elsewhere_observes_nothing),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    test_run("rm -r %s", folder);
    return failures;
}
