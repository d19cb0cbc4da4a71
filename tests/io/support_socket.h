/* What the tests of sockets and of the listener share. */
#ifndef WEIR_TESTS_IO_SUPPORT_SOCKET_H
#define WEIR_TESTS_IO_SUPPORT_SOCKET_H

#include "support.h"

extern struct fixture {
    test_heap heap;
    weir_loop *loop;
    weir_runtime *pool;
    weir_graph *graph;
    weir_address address;
    weir_sender *reporter; /* of each connection's result */
    weir_receiver *results;
    weir_semaphore *entered, *admitted; /* the gate's */
    size_t descriptors;
} the;

/* Set-ups, which put the graph's turns on a pool or on the loop's own thread, and the tear-down,
 * after which no memory or descriptor may be left. */
int on_pool(void **state);
int on_loop(void **state);
int tear_down(void **state);

/* Entries for a list of tests. */
#define ON_POOL(test)                                                                              \
    { #test " (pool)", test, on_pool, tear_down, NULL }
#define ON_LOOP(test)                                                                              \
    { #test " (loop)", test, on_loop, tear_down, NULL }
#define TWICE(test) ON_POOL(test), ON_LOOP(test)

/* Adds a listener to the graph. The second also starts that, on a free port of loopback. */
void listen_at(const char *text, weir_serve_fn *serve, weir_listen_options options);
void start_server(weir_serve_fn *serve, weir_listen_options options);

/* Ways to serve: by sending everything back, and by sending the pattern without end. */
weir_serve_fn echo, talk;

/* Waits for a connection to end, and returns its result. */
weir_error next_result(void);

/* Connects the graph to a plain socket, `*peer`. */
weir_socket *connect_to_peer(int *peer, weir_time idle);

/* Asserts that `size` bytes of the pattern come and then `error`, or the end for 0. Closes `fd`. */
void assert_stream(int fd, size_t size, int error);

/* Waits until the other end's kernel has all that was written. */
void await_acknowledged(int fd);

/* A stage that is at work on its first item until the gate is opened. */
weir_out *gate(weir_out *stream);
void gate_await(void);
void gate_open(void);

#endif
