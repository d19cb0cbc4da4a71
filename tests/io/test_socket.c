/* Each test runs twice: with its turns on a pool, and on the loop's own thread. */
#include "support.h"

#include <poll.h>
#include <sys/resource.h>
#include <time.h>

enum { SIZE = 3000017, FLOOD = 200 << 20 };

static struct fixture {
    test_heap heap;
    weir_loop *loop;
    weir_runtime *pool;
    weir_graph *graph;
    weir_address address;
    weir_sender *reporter; /* of each connection's result */
    weir_receiver *results;
    size_t descriptors;
} the;

static size_t open_descriptors(void) {
    size_t count = 0;
    for (int fd = 0; fd < 1024; fd++) count += fcntl(fd, F_GETFD) >= 0;
    return count;
}

static int set_up(bool on_pool) {
    the.descriptors = open_descriptors();
    const weir_allocator *allocator = test_heap_init(&the.heap);
    the.loop = weir_loop_new(&(weir_loop_options){.allocator = allocator});
    the.pool = on_pool ? test_pool(allocator) : NULL;
    the.graph = weir_graph_new(
        &(weir_graph_options){.runtime = on_pool ? the.pool : weir_loop_runtime(the.loop)});
    return weir_queue_new(&the.reporter, &the.results, WEIR_TYPE(weir_error), 512, NULL);
}

static int on_pool(void **state) { return set_up(true); }

static int on_loop(void **state) { return set_up(false); }

static int tear_down(void **state) {
    assert_ok(weir_graph_free(the.graph));
    assert_ok(weir_loop_free(the.loop));
    assert_ok(weir_runtime_free(the.pool));
    weir_sender_close(the.reporter);
    weir_receiver_close(the.results);
    assert_int_equal(the.heap.bytes, 0);
    assert_int_equal(open_descriptors(), the.descriptors);
    return 0;
}

static void report(weir_graph *child, weir_status result, void *context) {
    const weir_error *error = child ? weir_graph_error(child) : NULL;
    weir_error copy = error ? *error : (weir_error){.status = result};
    weir_try_send(the.reporter, &copy);
}

static weir_error next_result(void) {
    weir_error result;
    assert_ok(weir_receive(the.results, &result, WEIR_NEVER));
    return result;
}

static void echo(weir_graph *child, weir_socket *socket, void *context) {
    weir_write_socket(weir_read_socket(socket), socket);
}

static void listen_at(const char *text, weir_serve_fn *serve, weir_listen_options options) {
    assert_ok(weir_address_parse(&the.address, text));
    options.bound = &the.address;
    options.done = report;
    weir_listen(the.graph, the.loop, &the.address, serve, NULL, &options);
}

static void start_server(weir_serve_fn *serve, weir_listen_options options) {
    listen_at("127.0.0.1:0", serve, options);
    assert_ok(weir_graph_start(the.graph));
}

static void assert_stream(int fd, size_t size, int error) {
    int ending;
    assert_int_equal(pattern_read(fd, &ending), size);
    assert_int_equal(ending, error);
    close(fd);
}

static void assert_silent(int fd) {
    assert_int_equal(poll(&(struct pollfd){fd, POLLIN, 0}, 1, 50), 0);
}

static weir_status stop_when_done(void *context, weir_status outcome) {
    weir_graph_stop(the.graph);
    return outcome;
}

static weir_status pass(void *context, void *item, void *result) {
    *(weir_bytes *)result = *(weir_bytes *)item;
    return WEIR_OK;
}

static void echo_through(const char *text, weir_socket_options options) {
    listen_at(text, echo, (weir_listen_options){.socket = options});
    weir_socket *socket = weir_connect(the.graph, the.loop, &the.address, NULL);
    assert_string_equal(weir_socket_peer(socket)->text, the.address.text);
    weir_write_socket(pattern_source(the.graph, SIZE, WEIR_DONE), socket);
    received *got = receive_all(weir_map(weir_read_socket(socket), &weir_bytes_type, pass, NULL,
                                         &(weir_callback_options){.finish = stop_when_done}));
    assert_run(the.graph, WEIR_STOPPED);
    assert_int_equal(got->size, SIZE);
    assert_true(got->is_pattern);
    assert_ok(next_result().status);
}

static void ipv4_echoes(void **state) { echo_through("127.0.0.1:0", (weir_socket_options){0}); }

static void ipv6_echoes(void **state) {
    if (test_run("grep -q '^0*1 ' /proc/net/if_inet6").status) skip();
    echo_through("[::1]:0", (weir_socket_options){0});
}

static void unix_socket_replaces_a_stale_file_and_removes_its_own(void **state) {
    close(peer_listen(&the.address, "unix:echo.sock"));
    echo_through("unix:echo.sock", (weir_socket_options){0});
    assert_int_equal(access("echo.sock", F_OK), -1);
}

static void own_pool_supplies_the_buffers(void **state) {
    weir_pool *pool = weir_pool_new(1, 10000, NULL);
    echo_through("127.0.0.1:0", (weir_socket_options){.pool = pool});
    assert_int_equal(weir_pool_available(pool), 1);
    weir_pool_free(pool);
}

static void address_in_use_is_left_alone(void **state) {
    int owner = peer_listen(&the.address, "unix:taken.sock");
    listen_at("unix:taken.sock", echo, (weir_listen_options){0});
    assert_run(the.graph, WEIR_ESYSTEM);
    assert_int_equal(weir_graph_error(the.graph)->errnum, EADDRINUSE);
    assert_int_equal(unlink("taken.sock"), 0);
    close(owner);
}

static void refusal_is_an_error_that_names_the_address(void **state) {
    int fd = peer_listen(&the.address, "127.0.0.1:0");
    shutdown(fd, SHUT_RDWR);
    weir_socket *socket = weir_connect(the.graph, the.loop, &the.address, NULL);
    weir_write_socket(pattern_source(the.graph, 0, WEIR_DONE), socket);
    received *got = receive_all(weir_read_socket(socket));
    assert_run(the.graph, WEIR_ESYSTEM);
    assert_int_equal(weir_graph_error(the.graph)->errnum, ECONNREFUSED);
    assert_contains(weir_graph_message(the.graph), "connect to 127.0.0.1:");
    assert_true(got->outcome < 0);
    close(fd);
}

static weir_socket *connect_to_peer(int *peer) {
    int listener = peer_listen(&the.address, "127.0.0.1:0");
    weir_socket *socket = weir_connect(the.graph, the.loop, &the.address, NULL);
    *peer = accept(listener, NULL, NULL);
    close(listener);
    return socket;
}

static void reset_is_no_clean_end_whichever_half_finds_it(void **state) {
    int peer;
    weir_socket *socket = connect_to_peer(&peer);
    weir_write_socket(pattern_source(the.graph, SIZE_MAX, WEIR_DONE), socket);
    received *got = receive_all(weir_read_socket(socket));
    assert_ok(weir_graph_start(the.graph));
    assert_int_equal(read(peer, &(char){0}, 1), 1);
    peer_reset(peer);
    assert_errno(the.graph, ECONNRESET);
    assert_true(got->outcome < 0);
}

static void failed_stream_reaches_the_peer_as_a_reset(void **state) {
    int peer;
    weir_write_socket(pattern_source(the.graph, 1000, WEIR_EFAIL), connect_to_peer(&peer));
    assert_run(the.graph, WEIR_EFAIL);
    assert_stream(peer, 1000, ECONNRESET);
}

static void all_is_sent_before_success_despite_unread_input(void **state) {
    int peer, ending;
    weir_write_socket(pattern_source(the.graph, 1 << 20, WEIR_DONE), connect_to_peer(&peer));
    pattern_write(peer, 10);
    assert_ok(weir_graph_start(the.graph));
    assert_comes_to_rest(getpid());
    assert_int_equal(pattern_read(peer, &ending), 1 << 20);
    assert_ok(weir_graph_wait(the.graph, WEIR_NEVER));
    close(peer);
}

static void half_closed_socket_still_receives(void **state) {
    int peer, ending;
    weir_socket *socket = connect_to_peer(&peer);
    weir_write_socket(pattern_source(the.graph, 5, WEIR_DONE), socket);
    received *got = receive_all(weir_read_socket(socket));
    assert_ok(weir_graph_start(the.graph));
    assert_int_equal(pattern_read(peer, &ending), 5);
    pattern_write(peer, SIZE);
    close(peer);
    assert_ok(weir_graph_wait(the.graph, WEIR_NEVER));
    assert_int_equal(got->size, SIZE);
}

static void second_reader_is_misuse(void **state) {
    int peer;
    weir_socket *socket = connect_to_peer(&peer);
    receive_all(weir_read_socket(socket));
    assert_null(weir_read_socket(socket));
    assert_run(the.graph, WEIR_EMISUSE);
    assert_stream(peer, 0, ECONNRESET);
}

static void peer_that_never_reads_is_stopped_and_slows_no_other(void **state) {
    start_server(echo, (weir_listen_options){0});
    int hog = peer_connect(&the.address), other = peer_connect(&the.address);
    size_t sent = pattern_flood(hog, FLOOD);
    assert_in_range(the.heap.peak, 0, 1 << 20);
    assert_echoes(other);
    assert_comes_to_rest(getpid());
    shutdown(hog, SHUT_WR);
    assert_stream(hog, sent, 0);
    close(other);
}

static void idle_connections_hold_no_buffer(void **state) {
    enum { COUNT = 200 };
    start_server(echo, (weir_listen_options){0});
    size_t before = the.heap.bytes;
    int fds[COUNT];
    for (int i = 0; i < COUNT; i++) assert_echoes(fds[i] = peer_connect(&the.address));
    assert_in_range(the.heap.bytes - before, 0, COUNT * 8192);
    for (int i = 0; i < COUNT; i++) (i % 2 ? peer_reset(fds[i]) : (void)close(fds[i]));
    int resets = 0;
    for (int i = 0; i < COUNT; i++) resets += next_result().errnum == ECONNRESET;
    assert_int_equal(resets, COUNT / 2);
}

static void listener_accepts_only_with_a_permit(void **state) {
    start_server(echo, (weir_listen_options){.connections = 1});
    int first = peer_connect(&the.address), second = peer_connect(&the.address);
    assert_echoes(first);
    pattern_write(second, 3);
    shutdown(second, SHUT_WR);
    assert_silent(second);
    peer_reset(first);
    assert_stream(second, 3, 0);
}

static void stop_ends_the_listener_and_lets_connections_finish(void **state) {
    start_server(echo, (weir_listen_options){0});
    int fd = peer_connect(&the.address);
    assert_echoes(fd);
    weir_graph_stop(the.graph);
    assert_comes_to_rest(getpid());
    int late = socket(AF_INET, SOCK_STREAM, 0);
    assert_int_equal(connect(late, (struct sockaddr *)the.address.storage, the.address.size), -1);
    close(late);
    assert_echoes(fd);
    close(fd);
    assert_status(weir_graph_wait(the.graph, WEIR_NEVER), WEIR_STOPPED);
    assert_ok(next_result().status);
}

static void cancel_resets_the_connections(void **state) {
    start_server(echo, (weir_listen_options){0});
    int fd = peer_connect(&the.address);
    assert_echoes(fd);
    assert_status(weir_loop_free(the.loop), WEIR_EMISUSE);
    weir_graph_cancel(the.graph);
    assert_stream(fd, 0, ECONNRESET);
    assert_status(next_result().status, WEIR_CANCELLED);
}

static void echo_on_its_loop(weir_graph *child, weir_socket *socket, void *context) {
    weir_loop *loop = weir_socket_loop(socket);
    if (weir_graph_runtime(child) == weir_loop_runtime(loop) && loop != the.loop)
        echo(child, socket, context);
}

static void connections_are_dealt_out_to_loops(void **state) {
    weir_loop *loops[] = {weir_loop_new(NULL), weir_loop_new(NULL)};
    start_server(echo_on_its_loop, (weir_listen_options){.loops = loops, .loop_count = 2});
    int fds[2];
    for (size_t i = 0; i < 2; i++) assert_echoes(fds[i] = peer_connect(&the.address));
    for (size_t i = 0; i < 2; i++) assert_status(weir_loop_free(loops[i]), WEIR_EMISUSE);
    weir_graph_cancel(the.graph);
    assert_status(weir_graph_wait(the.graph, WEIR_NEVER), WEIR_CANCELLED);
    for (size_t i = 0; i < 2; i++) {
        assert_stream(fds[i], 0, ECONNRESET);
        assert_ok(weir_loop_free(loops[i]));
    }
}

static void refuse(weir_graph *child, weir_socket *socket, void *context) {
    weir_graph_fail(child, weir_fail(WEIR_EFAIL, "not %s", weir_socket_peer(socket)->text));
}

static void connection_can_be_refused(void **state) {
    listen_at("127.0.0.1:0", refuse, (weir_listen_options){.connections = 1});
    int fds[] = {peer_connect(&the.address), peer_connect(&the.address)};
    assert_ok(weir_graph_start(the.graph));
    for (size_t i = 0; i < COUNT_OF(fds); i++) {
        assert_stream(fds[i], 0, ECONNRESET);
        assert_contains(next_result().message, "not 127.0.0.1:");
    }
}

static void silent_peer_times_out(void **state) {
    start_server(echo, (weir_listen_options){.socket.idle = 50 * WEIR_MS});
    weir_time start = weir_now();
    assert_stream(peer_connect(&the.address), 0, ECONNRESET);
    assert_true(weir_now() - start >= 50 * WEIR_MS);
    weir_error result = next_result();
    assert_status(result.status, WEIR_EEXPIRED);
    assert_contains(result.message, "idle for 50 ms");
}

static void talk(weir_graph *child, weir_socket *socket, void *context) {
    weir_write_socket(pattern_source(child, SIZE_MAX, WEIR_DONE), socket);
}

static void peer_that_never_reads_times_out(void **state) {
    start_server(talk, (weir_listen_options){.socket.idle = 50 * WEIR_MS});
    int fd = peer_connect(&the.address);
    assert_status(next_result().status, WEIR_EEXPIRED);
    close(fd);
}

static void talk_and_listen(weir_graph *child, weir_socket *socket, void *context) {
    talk(child, socket, context);
    receive_all(weir_read_socket(socket));
}

static void bytes_going_out_keep_the_reader_from_timing_out(void **state) {
    start_server(talk_and_listen, (weir_listen_options){.socket.idle = WEIR_SECOND});
    int fd = peer_connect(&the.address);
    for (weir_time end = weir_after(1300 * WEIR_MS); weir_now() < end;)
        assert_true(recv(fd, (char[1 << 16]){0}, 1 << 16, 0) > 0);
    close(fd);
    assert_status(next_result().status, WEIR_ESYSTEM);
}

static void lack_of_descriptors_neither_spins_nor_ends_the_listener(void **state) {
    listen_at("127.0.0.1:0", echo, (weir_listen_options){0});
    int fd = peer_connect(&the.address);
    pattern_write(fd, 3);
    shutdown(fd, SHUT_WR);
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){1, limit.rlim_max});
    weir_status started = weir_graph_start(the.graph);
    int answered = poll(&(struct pollfd){fd, POLLIN, 0}, 1, 250);
    clock_t before = clock();
    answered += poll(&(struct pollfd){fd, POLLIN, 0}, 1, 250);
    clock_t used = clock() - before;
    setrlimit(RLIMIT_NOFILE, &limit);
    assert_ok(started);
    assert_int_equal(answered, 0);
    assert_in_range(used, 0, CLOCKS_PER_SEC / 20);
    assert_stream(fd, 3, 0);
}

static void lack_of_memory_costs_only_that_connection(void **state) {
    start_server(echo, (weir_listen_options){.connections = 1});
    weir_status status = WEIR_ENOMEM;
    for (size_t call = 1; status != WEIR_OK; call++) {
        assert_status(status, WEIR_ENOMEM);
        the.heap.fail_at = the.heap.calls + call;
        int fd = socket(AF_INET, SOCK_STREAM, 0);
        if (!connect(fd, (struct sockaddr *)the.address.storage, the.address.size))
            shutdown(fd, SHUT_WR);
        status = next_result().status;
        close(fd);
    }
}

static void addresses_are_parsed(void **state) {
    static const char *const good[][2] = {{"127.0.0.1:80", "127.0.0.1:80"},
                                          {"[0:0::1]:65535", "[::1]:65535"},
                                          {"localhost:080", "127.0.0.1:80"},
                                          {"unix:/run/a b", "unix:/run/a b"}};
    static const char *const bad[] = {
        "",        "80",    ":80",        "::1:80",          "[::1]",        "[::1",
        "[::1]80", "unix:", "127.0.0.1:", "127.0.0.1:65536", "127.0.0.1:-1", NULL};
    weir_address address;
    for (size_t i = 0; i < COUNT_OF(good); i++) {
        assert_ok(weir_address_parse(&address, good[i][0]));
        assert_string_equal(address.text, good[i][1]);
    }
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_status(weir_address_parse(&address, bad[i]), WEIR_EINVAL);
}

#define TWICE(test)                                                                                \
    {#test " (pool)", test, on_pool, tear_down, NULL}, {                                           \
#test " (loop)", test, on_loop, tear_down, NULL                                            \
    }

int main(void) {
    weir_loop_free(weir_loop_new(NULL)); /* libuv keeps two descriptors from its first loop on */
    const struct CMUnitTest tests[] = {
        TWICE(ipv4_echoes),
        TWICE(ipv6_echoes),
        TWICE(unix_socket_replaces_a_stale_file_and_removes_its_own),
        TWICE(own_pool_supplies_the_buffers),
        TWICE(address_in_use_is_left_alone),
        TWICE(refusal_is_an_error_that_names_the_address),
        TWICE(reset_is_no_clean_end_whichever_half_finds_it),
        TWICE(failed_stream_reaches_the_peer_as_a_reset),
        TWICE(all_is_sent_before_success_despite_unread_input),
        TWICE(half_closed_socket_still_receives),
        TWICE(second_reader_is_misuse),
        TWICE(peer_that_never_reads_is_stopped_and_slows_no_other),
        TWICE(idle_connections_hold_no_buffer),
        TWICE(listener_accepts_only_with_a_permit),
        TWICE(stop_ends_the_listener_and_lets_connections_finish),
        TWICE(cancel_resets_the_connections),
        TWICE(connections_are_dealt_out_to_loops),
        TWICE(connection_can_be_refused),
        TWICE(silent_peer_times_out),
        TWICE(peer_that_never_reads_times_out),
        cmocka_unit_test_setup_teardown(bytes_going_out_keep_the_reader_from_timing_out, on_loop,
                                        tear_down),
        TWICE(lack_of_descriptors_neither_spins_nor_ends_the_listener),
        TWICE(lack_of_memory_costs_only_that_connection),
        cmocka_unit_test(addresses_are_parsed),
    };
    return cmocka_run_group_tests(tests, scratch_setup, scratch_teardown);
}
