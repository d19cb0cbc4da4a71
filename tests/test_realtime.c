/* The calls that a real-time thread may make. A signal freezes every other thread at an arbitrary
 * instruction, perhaps holding a lock, and the calls must complete all the same. */
#include "support.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

enum { ROUNDS = 100, BUFFERS = 4, WORKERS = 2, THREADS = WORKERS + 2, PATIENCE_MS = 20000 };

static struct {
    pthread_t threads[THREADS];
    int frozen[2], thaw[THREADS][2]; /* pipes */
    atomic_bool overdue, over;
    atomic_long received, laps;
    weir_pool *pool;
    weir_receiver *receiver;
    weir_port *port;
    weir_in *in;
} world;

static _Thread_local size_t my_number;

static void tell(const int *ends) {
    if (write(ends[1], "", 1) != 1) world.overdue = true;
}

static bool hear(const int *ends) {
    char byte;
    return poll(&(struct pollfd){ends[0], POLLIN, 0}, 1, PATIENCE_MS) == 1 &&
           read(ends[0], &byte, 1) == 1;
}

static void freeze(int number) {
    (void)number;
    int saved = errno;
    tell(world.frozen);
    if (!hear(world.thaw[my_number])) world.overdue = true;
    errno = saved;
}

static void enlist(void *context, size_t number) {
    (void)context;
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGUSR1);
    pthread_sigmask(SIG_UNBLOCK, &signals, NULL);
    my_number = number;
    world.threads[number] = pthread_self();
    tell(world.frozen);
}

static void consume(weir_bytes *buffer) {
    world.received++;
    weir_bytes_release(buffer);
}

static weir_status receive_turn(weir_actor *self, void *state) {
    (void)self, (void)state;
    weir_bytes buffer;
    if (!weir_take(world.in, &buffer)) return WEIR_DONE;
    consume(&buffer);
    return WEIR_OK;
}

static void *receive_thread(void *state) {
    enlist(state, WORKERS);
    for (weir_status status = WEIR_OK; status != WEIR_DONE;) {
        weir_bytes buffer;
        status = weir_receive(world.receiver, &buffer, weir_after(WEIR_US));
        if (status == WEIR_OK) consume(&buffer);
    }
    return NULL;
}

static weir_status borrow_turn(weir_actor *self, void *state) {
    (void)self, (void)state;
    weir_bytes buffer;
    weir_status status = weir_pool_take(world.port, &buffer, 1);
    weir_bytes_release(&buffer);
    return world.over ? WEIR_DONE : status;
}

/* Mostly makes no system call, since that is where a signal would tend to find it. */
static void *borrow_thread(void *state) {
    enlist(state, WORKERS + 1);
    for (unsigned i = 0; !world.over; i++) {
        weir_bytes buffers[BUFFERS];
        size_t count = i % 256 ? 1 : BUFFERS;
        for (size_t j = 0; j < count; j++) weir_pool_acquire(world.pool, &buffers[j], 1, 1);
        weir_bytes_release_many(buffers, count);
        if (i % 64 == 0) world.laps++;
    }
    return NULL;
}

/* What an audio callback does. It keeps one buffer, so that it has one to release next time while
 * others wait for it. Returns how many it sent. */
static long callback(weir_sender *sender, weir_bytes *kept) {
    long sent = 0;
    weir_bytes_release(kept);
    weir_pool_try_acquire(world.pool, kept, 8);
    weir_bytes fresh;
    weir_pool_try_acquire(world.pool, &fresh, 8);
    for (size_t i = 0; i < 2; i++) {
        weir_bytes slice = weir_bytes_slice(&fresh, 4 * i, 4);
        if (weir_try_send(sender, &slice) == WEIR_OK) {
            sent++;
        } else {
            weir_bytes_release(&slice);
        }
    }
    weir_bytes_release(&fresh);
    return sent;
}

static void calls_complete_without_allocating_while_all_others_are_frozen(void **state) {
    (void)state;
    assert_int_equal(pipe(world.frozen), 0);
    for (int i = 0; i < THREADS; i++) assert_int_equal(pipe(world.thaw[i]), 0);
    assert_int_equal(sigaction(SIGUSR1, &(struct sigaction){.sa_handler = freeze}, NULL), 0);

    const weir_allocator *allocator = test_heap_init(&test_memory);
    weir_sender *sender;
    assert_ok(weir_queue_new(&sender, &world.receiver, &weir_bytes_type, 4,
                             &(weir_queue_options){.allocator = allocator}));
    world.pool = weir_pool_new(BUFFERS, 8, &(weir_pool_options){.allocator = allocator});
    weir_runtime *runtime = weir_runtime_new(&(weir_runtime_options){
        .workers = WORKERS, .allocator = allocator, .worker_start = enlist});
    weir_graph *graph = weir_graph_new(&(weir_graph_options){.runtime = runtime});
    world.port = weir_pool_port_new(weir_actor_new(graph, "borrow", borrow_turn, NULL), world.pool);
    world.in = weir_in_new(weir_actor_new(graph, "receive", receive_turn, NULL), &weir_bytes_type);
    weir_link_receiver(weir_receiver_retain(world.receiver), world.in);
    assert_ok(weir_graph_start(graph));
    pthread_t receiver, borrower;
    assert_int_equal(pthread_create(&receiver, NULL, receive_thread, NULL), 0);
    assert_int_equal(pthread_create(&borrower, NULL, borrow_thread, NULL), 0);
    for (int i = 0; i < THREADS; i++) assert_true(hear(world.frozen));

    size_t calls = test_memory.calls;
    long sent = 0;
    weir_bytes kept = {0};
    for (int round = 0; round < ROUNDS && !world.overdue; round++) {
        sent += callback(sender, &kept);
        for (long laps = world.laps; world.laps < laps + 2;) sched_yield();
        for (int i = THREADS; i--;) pthread_kill(world.threads[i], SIGUSR1);
        for (int i = 0; i < THREADS; i++) assert_true(hear(world.frozen));
        sent += callback(sender, &kept);
        for (int i = 0; i < THREADS; i++) tell(world.thaw[i]);
    }
    assert_false(world.overdue);
    assert_int_equal(test_memory.calls, calls);

    world.over = true;
    weir_bytes_release(&kept);
    weir_sender_close(sender);
    assert_ok(weir_graph_wait(graph, WEIR_NEVER));
    pthread_join(receiver, NULL);
    pthread_join(borrower, NULL);
    assert_true(sent > 0);
    assert_int_equal(world.received, sent);
    assert_int_equal(weir_pool_available(world.pool), BUFFERS);
    weir_receiver_close(world.receiver);
    weir_pool_free(world.pool);
    weir_graph_free(graph);
    weir_runtime_free(runtime);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(calls_complete_without_allocating_while_all_others_are_frozen),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
