/* A deadline of 0 makes a call a try, on every object and wherever it is called. */
#include "probe.h"

/* Notes what each kind of call returns while it would have to wait, and then when it would not. */
static weir_status try_everything(probe *p) {
    weir_semaphore *semaphore = weir_semaphore_new(0, NULL);
    note(p, weir_semaphore_acquire(semaphore, 1, 0));
    weir_semaphore_release(semaphore, 1);
    note(p, weir_semaphore_acquire(semaphore, 1, 0));
    weir_semaphore_free(semaphore);

    weir_pool *pool = weir_pool_new(1, 64, NULL);
    weir_bytes buffer, none;
    weir_pool_try_acquire(pool, &buffer, 1);
    note(p, weir_pool_acquire(pool, &none, 1, 0));
    weir_bytes_release(&buffer);
    note(p, weir_pool_acquire(pool, &buffer, 1, 0));
    weir_bytes_release(&buffer);
    weir_pool_free(pool);

    queue q;
    int item = 0;
    size_t moved;
    weir_queue_new(&q.sender, &q.receiver, INT, 1, NULL);
    note(p, weir_receive(q.receiver, &item, 0));
    note(p, weir_send(q.sender, &item, 0));
    note(p, weir_send_many(q.sender, &item, 1, &moved, 0));
    note(p, weir_receive_many(q.receiver, &item, 1, &moved, 0));
    queue_close(q);

    weir_promise *promise;
    weir_future *future;
    weir_promise_new(&promise, &future, INT, NULL);
    note(p, weir_future_wait(future, 0));
    weir_promise_fulfil(promise, &item);
    note(p, weir_future_get(future, &item, 0));
    weir_future_free(future);
    return WEIR_DONE;
}

static void assert_all_were_tries(const probe *p) {
    assert_notes(p, WEIR_EAGAIN, WEIR_OK, WEIR_EAGAIN, WEIR_OK, WEIR_EAGAIN, WEIR_OK, WEIR_EAGAIN,
                 WEIR_OK, WEIR_EAGAIN, WEIR_OK);
}

static void thread_can_try_every_object(void **state) {
    probe p = {0};
    try_everything(&p);
    assert_all_were_tries(&p);
}

static void turn_can_try_every_object(void **state) {
    const probe *pooled = probe_new(*state, "pooled", try_everything);
    const probe *blocking = blocking_probe_new(*state, "blocking", try_everything);
    assert_run(*state, WEIR_OK);
    assert_all_were_tries(pooled);
    assert_all_were_tries(blocking);
}

static weir_status try_graphs(probe *p) {
    weir_graph **graphs = p->context;
    note(p, weir_graph_wait(graphs[0], 0));
    note(p, weir_graph_wait(graphs[1], 0));
    return WEIR_DONE;
}

static void turn_can_try_a_graph(void **state) {
    weir_graph *graphs[] = {sibling_of(*state), sibling_of(*state)};
    test_collect(silence(graphs[0]));
    assert_ok(weir_graph_start(graphs[0]));
    assert_run(graphs[1], WEIR_OK);
    probe *p = probe_new(*state, "probe", try_graphs);
    p->context = graphs;
    assert_run(*state, WEIR_OK);
    assert_notes(p, WEIR_ETIMEOUT, WEIR_OK);
    weir_graph_free(graphs[0]);
    weir_graph_free(graphs[1]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(thread_can_try_every_object),
        BOTH_TEST(turn_can_try_every_object),
        BOTH_TEST(turn_can_try_a_graph),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
