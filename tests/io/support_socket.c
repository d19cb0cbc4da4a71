#include "support_socket.h"

#include <linux/sockios.h>
#include <poll.h>
#include <sys/ioctl.h>

struct fixture the;

static size_t open_descriptors(void) {
    size_t count = 0;
    for (int fd = 0; fd < 1024; fd++) count += fcntl(fd, F_GETFD) >= 0;
    return count;
}

static int set_up(bool on_pool) {
    weir_loop_free(weir_loop_new(NULL)); /* libuv keeps two descriptors from its first loop on */
    the.descriptors = open_descriptors();
    const weir_allocator *allocator = test_heap_init(&the.heap);
    the.loop = weir_loop_new(&(weir_loop_options){.allocator = allocator});
    the.pool = on_pool ? test_pool(allocator) : NULL;
    the.graph = weir_graph_new(
        &(weir_graph_options){.runtime = on_pool ? the.pool : weir_loop_runtime(the.loop)});
    the.entered = weir_semaphore_new(0, NULL);
    the.admitted = weir_semaphore_new(0, NULL);
    return weir_queue_new(&the.reporter, &the.results, WEIR_TYPE(weir_error), 512, NULL);
}

int on_pool(void **state) { return set_up(true); }

int on_loop(void **state) { return set_up(false); }

int tear_down(void **state) {
    assert_ok(weir_graph_free(the.graph));
    assert_ok(weir_loop_free(the.loop));
    assert_ok(weir_runtime_free(the.pool));
    weir_semaphore_free(the.entered);
    weir_semaphore_free(the.admitted);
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

weir_error next_result(void) {
    weir_error result;
    assert_ok(weir_receive(the.results, &result, WEIR_NEVER));
    return result;
}

void echo(weir_graph *child, weir_socket *socket, void *context) {
    weir_write_socket(weir_read_socket(socket), socket);
}

void listen_at(const char *text, weir_serve_fn *serve, weir_listen_options options) {
    assert_ok(weir_address_parse(&the.address, text));
    options.bound = &the.address;
    options.done = report;
    weir_listen(the.graph, the.loop, &the.address, serve, NULL, &options);
}

void start_server(weir_serve_fn *serve, weir_listen_options options) {
    listen_at("127.0.0.1:0", serve, options);
    assert_ok(weir_graph_start(the.graph));
}

void assert_stream(int fd, size_t size, int error) {
    int ending;
    assert_int_equal(pattern_read(fd, &ending), size);
    assert_int_equal(ending, error);
    close(fd);
}

void talk(weir_graph *child, weir_socket *socket, void *context) {
    weir_write_socket(pattern_source(child, SIZE_MAX, WEIR_DONE), socket);
}

weir_socket *connect_to_peer(int *peer, weir_time idle) {
    int listener = peer_listen(&the.address, "127.0.0.1:0");
    weir_socket *socket =
        weir_connect(the.graph, the.loop, &the.address, &(weir_socket_options){.idle = idle});
    *peer = accept(listener, NULL, NULL);
    close(listener);
    return socket;
}

static weir_status hold(void *context, void *item, void *result) {
    weir_semaphore_release(the.entered, 1);
    weir_status status = weir_semaphore_acquire(the.admitted, 1, WEIR_NEVER);
    if (status == WEIR_OK) *(weir_bytes *)result = *(weir_bytes *)item;
    return status;
}

weir_out *gate(weir_out *stream) {
    return weir_map(stream, &weir_bytes_type, hold, NULL,
                    &(weir_callback_options){.blocking = true, .capacity = 1});
}

void gate_await(void) { assert_ok(weir_semaphore_acquire(the.entered, 1, WEIR_NEVER)); }

void gate_open(void) { assert_ok(weir_semaphore_release(the.admitted, 1 << 30)); }

void await_acknowledged(int fd) {
    for (int queued = 1; queued; poll(NULL, 0, 1))
        assert_int_equal(ioctl(fd, SIOCOUTQ, &queued), 0);
}
