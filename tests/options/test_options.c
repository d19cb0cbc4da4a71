/* Options that a call cannot honour are refused. */
#include "calls.h"
#include "support.h"

#include <glob.h>
#include <regex.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>
#include <weir/io.h>
#include <weir/nats.h>
#include <weir/port.h>
#include <weir/snapshot.h>
#include <weir/tls.h>

static struct {
    weir_loop *loop;
    weir_graph *graph;
    weir_nats_server server;
} the;

static int set_up(void **state) {
    the.loop = weir_loop_new(NULL);
    the.graph = weir_graph_new(&(weir_graph_options){.runtime = weir_loop_runtime(the.loop)});
    return the.loop && the.graph ? 0 : -1;
}

static int tear_down(void **state) {
    weir_graph_free(the.graph);
    weir_loop_free(the.loop);
    return 0;
}

static void renew_graph(void) {
    weir_graph_free(the.graph);
    the.graph = weir_graph_new(&(weir_graph_options){.runtime = weir_loop_runtime(the.loop)});
    assert_non_null(the.graph);
}

static weir_out *stream(void) { return weir_range(the.graph, 0, 1, NULL); }

static weir_out *bytes(void) { return weir_array(the.graph, &weir_bytes_type, NULL, 0, NULL); }

static int connected_fd(void) {
    int ends[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    close(ends[1]);
    return ends[0];
}

static weir_socket *connection(void) {
    return weir_socket_adopt(the.graph, the.loop, connected_fd(), NULL);
}

static void assert_refusal(const weir_error *error, const char *part) {
    assert_contains(error ? error->message : "no error", part);
    assert_int_equal(error ? error->status : WEIR_OK, WEIR_EINVAL);
}

/* ---- The reserved part ---- */

#define DEFINE_GRAPH_CALL(call, type, ...)                                                         \
    static const weir_error *try_##call(const void *o) {                                           \
        (void)(call)(__VA_ARGS__);                                                                 \
        return weir_graph_error(the.graph);                                                        \
    }
#define DEFINE_OTHER_CALL(call, type, failure, ...)                                                \
    static const weir_error *try_##call(const void *o) {                                           \
        return (call)(__VA_ARGS__) == (failure) ? weir_last_error() : NULL;                        \
    }
GRAPH_CALLS(DEFINE_GRAPH_CALL)
OTHER_CALLS(DEFINE_OTHER_CALL)

/* The reserved part lies at `offset` in the options, or in the server if that is the `type`. */
typedef struct row {
    const char *call, *type;
    size_t offset;
    const weir_error *(*make)(const void *options);
} row;

#define ROW(call, type, ...) {#call, #type, offsetof(type, reserved), try_##call},
#define INNER_ROW(call, type, member) {#call, #type, offsetof(type, member), try_##call},

/* clang-format off */
static const row rows[] = {
    GRAPH_CALLS(ROW)
    OTHER_CALLS(ROW)
    INNER_ROW(weir_map_async, weir_async_options, callback.reserved)
    INNER_ROW(weir_update_by_key, weir_key_options, callback.reserved)
    INNER_ROW(weir_fold_by_key, weir_key_options, callback.reserved)
    INNER_ROW(weir_fold_by_time, weir_time_window_options, callback.reserved)
    INNER_ROW(weir_listen, weir_listen_options, socket.reserved)
    INNER_ROW(weir_listen_fd, weir_listen_options, socket.reserved)
    ROW(weir_nats_stream_add, weir_nats_server, 0)
    ROW(weir_nats_publish, weir_nats_server, 0)
    ROW(weir_nats_consume, weir_nats_server, 0)
    ROW(weir_nats_map, weir_nats_server, 0)
    ROW(weir_nats_serve, weir_nats_server, 0)
    ROW(weir_nats_serve_typed, weir_nats_server, 0)
};
/* clang-format on */

static void reserved_part_must_be_zero(void **state) {
    static _Alignas(max_align_t) char options[2048];
    for (const row *r = rows; r < rows + COUNT_OF(rows); r++) {
        char expected[80];
        const char *suffix = strstr(r->call, "_typed");
        int length = (int)(strlen(r->call) - (suffix ? strlen(suffix) : 0));
        (void)snprintf(expected, sizeof expected, "%.*s: the reserved part", length, r->call);
        char *spoilt = strcmp(r->type, "weir_nats_server") ? options : (char *)&the.server;
        size_t end = r->offset + sizeof the.server.reserved;
        assert_true(end <= sizeof options);
        for (size_t at = r->offset; at < end; at++) {
            renew_graph();
            spoilt[at] = 1;
            assert_refusal(r->make(options), expected);
            spoilt[at] = 0;
        }
    }
}

/* Fails unless the first group of each match of `pattern` in the header at `path` is in a row, as
 * its call or its type. Returns the number of matches. */
static size_t find_in_rows(const char *path, const char *pattern) {
    char *text = NULL;
    FILE *file = fopen(path, "r");
    assert_non_null(file);
    assert_true(getdelim(&text, &(size_t){0}, '\0', file) > 0);
    assert_int_equal(fclose(file), 0);
    regex_t regex;
    assert_int_equal(regcomp(&regex, pattern, REG_EXTENDED), 0);
    size_t count = 0;
    regmatch_t match[2];
    for (char *at = text; !regexec(&regex, at, 2, match, 0); at += match[0].rm_eo, count++) {
        const char *name = at + match[1].rm_so;
        at[match[1].rm_eo] = '\0';
        bool found = false;
        for (const row *r = rows; r < rows + COUNT_OF(rows); r++)
            found |= !strcmp(name, r->call) || !strcmp(name, r->type);
        if (!found) fail_msg("%s of %s is not in the table", name, path);
    }
    regfree(&regex);
    free(text);
    return count;
}

static void table_has_every_struct_and_call(void **state) {
    glob_t headers;
    assert_int_equal(glob(WEIR_SOURCE_DIR "/include/weir/*.h", 0, NULL, &headers), 0);
    size_t structs = 0, calls = 0;
    for (char **path = headers.gl_pathv; *path; path++) {
        structs += find_in_rows(*path, "WEIR_RESERVED;[^}]*} ([a-z_]+);");
        structs += find_in_rows(*path, "} (weir_[a-z_]+_options);");
        calls += find_in_rows(*path, "WEIR_API [a-z_]+[ *]+([a-z_]+)\\([^;]*_options \\*");
    }
    globfree(&headers);
    assert_true(structs > 0 && calls > 0);
}

/* ---- Members that do not apply ---- */

static weir_status turn(weir_actor *self, void *state) { return WEIR_DONE; }
static void hook(void *context, size_t worker) {}
static void serve(weir_graph *child, weir_socket *socket, void *context) {}
static int prepare(int fd, void *context) { return 0; }
static uint64_t cost(void *context, const void *item) { return 1; }
static weir_out *build(weir_graph *graph, void *context) { return NULL; }
WEIR_KEY(typed_cost, uint64_t, void)(const uint64_t *item, void *context) { return 1; }

static void assert_graph_refused(const char *member) {
    assert_refusal(weir_graph_error(the.graph), member);
    renew_graph();
}

static void runtime_refuses_what_is_for_another_kind(void **state) {
    const struct {
        weir_runtime_options options;
        const char *member;
    } cases[] = {
        {{.kind = WEIR_DRIVEN, .workers = 2}, "`workers`"},
        {{.kind = WEIR_SIMULATION, .worker_start = hook}, "`worker_start`"},
        {{.kind = WEIR_DRIVEN, .worker_stop = hook}, "`worker_stop`"},
        {{.seed = 7}, "`seed`"},
        {{.kind = WEIR_SIMULATION, .dedicated = true}, "`dedicated`"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_null(weir_runtime_new(&cases[i].options));
        assert_refusal(weir_last_error(), cases[i].member);
    }
}

static void note_result(weir_graph *graph, weir_status result, void *context) {
    *(weir_status *)context = result;
}

static void graph_refuses_what_does_not_apply(void **state) {
    struct {
        weir_graph_options options;
        const char *member;
    } cases[] = {
        {{.runtime = weir_graph_runtime(the.graph), .workers = 2}, "`workers`"},
        {{.parent = the.graph, .workers = 2}, "`workers`"},
        {{.stops_with_parent = true}, "`stops_with_parent`"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        weir_status told = WEIR_OK;
        cases[i].options.done = note_result;
        cases[i].options.context = &told;
        assert_null(weir_graph_new(&cases[i].options));
        assert_refusal(weir_last_error(), cases[i].member);
        assert_int_equal(told, WEIR_EINVAL);
    }
}

static void actors_refuse_what_does_not_apply(void **state) {
    renew_graph();
    weir_actor_new_with(the.graph, &(weir_actor_options){.turn = turn, .on_demand = true});
    assert_graph_refused("`on_demand`");
    weir_hub *hub = weir_hub_new(stream(), NULL);
    weir_from_hub(the.graph, hub, &(weir_from_hub_options){.dropped = &(weir_counter){0}});
    weir_hub_free(hub);
    assert_graph_refused("`dropped`");
    weir_throttle(stream(), 1, WEIR_SECOND,
                  &(weir_throttle_options){.cost = cost, .typed_cost = typed_cost(NULL)});
    assert_graph_refused("`typed_cost`");
    weir_publish_cold(the.graph, build, NULL, &(weir_publish_options){.keep_alive = true});
    assert_graph_refused("`keep_alive`");
    weir_publish_cold(the.graph, build, NULL, &(weir_publish_options){.mode = WEIR_TO_ONE});
    assert_graph_refused("`mode`");
    weir_frame_lines(bytes(), &(weir_frame_options){.little_endian = true});
    assert_graph_refused("`little_endian`");
    weir_frame_delimited(bytes(), ",", 1, &(weir_frame_options){.little_endian = true});
    assert_graph_refused("`little_endian`");
}

static void sockets_refuse_what_does_not_apply(void **state) {
    renew_graph();
    weir_address address;
    assert_ok(weir_address_parse(&address, "127.0.0.1:0"));
    weir_semaphore *permits = weir_semaphore_new(1, NULL);
    weir_listen(the.graph, the.loop, &address, serve, NULL,
                &(weir_listen_options){.permits = permits, .connections = 2});
    weir_semaphore_free(permits);
    assert_graph_refused("`connections`");
    weir_listen(the.graph, the.loop, &address, serve, NULL,
                &(weir_listen_options){.loops = &the.loop});
    assert_graph_refused("`loop_count`");
    weir_listen_fd(the.graph, the.loop, connected_fd(), serve, NULL,
                   &(weir_listen_options){.socket.prepare = prepare});
    assert_graph_refused("`prepare`");
    weir_socket_adopt(the.graph, the.loop, connected_fd(),
                      &(weir_socket_options){.prepare = prepare});
    assert_graph_refused("`prepare`");
}

static void library_has_the_version_of_its_headers(void **state) {
    assert_string_equal(weir_version(), WEIR_VERSION);
}

int main(int argc, char **argv) {
    if (argc > 1) cmocka_set_test_filter(argv[1]);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reserved_part_must_be_zero),
        cmocka_unit_test(table_has_every_struct_and_call),
        cmocka_unit_test(runtime_refuses_what_is_for_another_kind),
        cmocka_unit_test(graph_refuses_what_does_not_apply),
        cmocka_unit_test(actors_refuse_what_does_not_apply),
        cmocka_unit_test(sockets_refuse_what_does_not_apply),
        cmocka_unit_test(library_has_the_version_of_its_headers),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
