/* The queue, as threads use it. */
#include "probe.h"

static void send_numbers(weir_sender *sender, int count) {
    for (int i = 0; i < count; i++) assert_ok(weir_try_send(sender, &i));
}

static void assert_numbers_then(weir_receiver *receiver, int count, weir_status ending) {
    int value;
    for (int i = 0; i < count; i++) {
        assert_ok(weir_try_receive(receiver, &value));
        assert_int_equal(value, i);
    }
    assert_status(weir_try_receive(receiver, &value), ending);
}

static void queue_holds_exactly_its_capacity_in_order(void **state) {
    const int capacities[] = {0, 1, 2, 3, 100, 1025};
    for (size_t i = 0; i < COUNT_OF(capacities); i++) {
        queue q = queue_of(INT, (size_t)capacities[i]);
        int room = capacities[i] ? capacities[i] : (int)weir_type_capacity(INT);
        for (int lap = 0; lap < 3; lap++) {
            send_numbers(q.sender, room);
            assert_status(weir_try_send(q.sender, &room), WEIR_EAGAIN);
            assert_numbers_then(q.receiver, room, WEIR_EAGAIN);
        }
        queue_close(q);
    }
}

static void ends_know_their_type(void **state) {
    queue q = queue_of(&tracked_type, 1);
    assert_true(weir_type_equal(weir_sender_type(q.sender), &tracked_type));
    assert_true(weir_type_equal(weir_receiver_type(q.receiver), &tracked_type));
    assert_null(weir_sender_type(NULL));
    assert_null(weir_receiver_type(NULL));
    queue_close(q);
    queue_close((queue){0});
}

static void failure_to_make_one_leaves_both_ends_null(void **state) {
    test_heap heap;
    weir_queue_options options = {.allocator = test_heap_init(&heap)};
    queue q;
    memset(&q, 0xff, sizeof q);
    assert_status(weir_queue_new(&q.sender, &q.receiver, INT, SIZE_MAX / 2, NULL), WEIR_ELIMIT);
    assert_true(!q.sender && !q.receiver);
    assert_true(weir_queue_new(&q.sender, &q.receiver, &(weir_type){.name = "empty"}, 1, NULL) < 0);
    heap.fail_at = 1;
    assert_status(weir_queue_new(&q.sender, &q.receiver, INT, 1, &options), WEIR_ENOMEM);
    assert_ok(weir_queue_new(&q.sender, &q.receiver, INT, 1, &options));
    queue_close(q);
    assert_int_equal(heap.bytes, 0);
}

static void item_of_the_wrong_size_is_refused_by_name(void **state) {
    queue q;
    weir_queue_new(&q.sender, &q.receiver, INT, 1, &(weir_queue_options){.name = "jobs"});
    char item = 0;
    assert_status(weir_try_send(q.sender, &item), WEIR_EMISUSE);
    assert_contains(weir_last_error()->message, "jobs");
    assert_status(weir_try_receive(q.receiver, &item), WEIR_EMISUSE);
    queue_close(q);
}

static void calls_that_time_out_change_nothing(void **state) {
    queue q = queue_of(INT, 1);
    int value = 7;
    weir_time deadline = weir_after(WEIR_MS);
    assert_status(weir_receive(q.receiver, &value, deadline), WEIR_ETIMEOUT);
    assert_true(weir_now() >= deadline);
    send_numbers(q.sender, 1);
    assert_status(weir_send(q.sender, &value, weir_after(WEIR_MS)), WEIR_ETIMEOUT);
    assert_int_equal(value, 7);
    assert_numbers_then(q.receiver, 1, WEIR_EAGAIN);
    queue_close(q);
}

static void batch_calls_report_how_many_moved(void **state) {
    queue q = queue_of(INT, 4);
    const int items[] = {0, 1, 2, 3, 4, 5};
    int got[6];
    size_t count;
    assert_status(weir_send_many(q.sender, items, 6, &count, weir_after(WEIR_MS)), WEIR_ETIMEOUT);
    assert_int_equal(count, 4);
    assert_ok(weir_receive_many(q.receiver, got, 3, &count, WEIR_NEVER));
    assert_int_equal(count, 3);
    assert_ok(weir_send_many(q.sender, items + 4, 2, &count, 0));
    assert_ok(weir_receive_many(q.receiver, got + 3, 100, &count, WEIR_NEVER));
    assert_int_equal(count, 3);
    assert_memory_equal(got, items, sizeof items);
    weir_sender_close(q.sender);
    assert_status(weir_receive_many(q.receiver, got, 6, &count, WEIR_NEVER), WEIR_DONE);
    assert_int_equal(count, 0);
    weir_receiver_close(q.receiver);
}

static void only_the_last_senders_close_ends_it(void **state) {
    queue q = queue_of(INT, 4);
    weir_sender_close(weir_sender_retain(q.sender));
    weir_sender_fail(weir_sender_retain(q.sender), WEIR_OK);
    assert_numbers_then(q.receiver, 0, WEIR_EAGAIN);
    send_numbers(q.sender, 3);
    weir_sender_close(q.sender);
    assert_numbers_then(q.receiver, 3, WEIR_DONE);
    assert_numbers_then(q.receiver, 0, WEIR_DONE);
    weir_receiver_close(q.receiver);
}

static void one_stopped_sender_makes_the_ending_stopped(void **state) {
    queue q = queue_of(INT, 4);
    weir_sender_fail(weir_sender_retain(q.sender), WEIR_STOPPED);
    send_numbers(q.sender, 2);
    weir_sender_close(q.sender);
    assert_numbers_then(q.receiver, 2, WEIR_STOPPED);
    weir_receiver_close(q.receiver);
}

static void failure_comes_behind_the_data_and_closes_other_senders(void **state) {
    queue q = queue_of(INT, 4);
    send_numbers(q.sender, 2);
    weir_sender_fail(weir_sender_retain(q.sender), weir_fail_errno(EIO, "read"));
    assert_status(weir_try_send(q.sender, &(int){9}), WEIR_ECLOSED);
    weir_sender_fail(q.sender, weir_fail(WEIR_EINVAL, "second"));
    assert_numbers_then(q.receiver, 2, WEIR_ESYSTEM);
    assert_int_equal(weir_last_error()->errnum, EIO);
    assert_contains(weir_last_error()->message, "read: ");
    weir_receiver_close(q.receiver);
}

static void last_receivers_close_drops_the_data(void **state) {
    queue q = queue_of(&tracked_type, 4);
    tracked items[] = {tracked_make(0), tracked_make(1), tracked_make(2)};
    weir_receiver_close(weir_receiver_retain(q.receiver));
    assert_ok(weir_try_send(q.sender, &items[0]));
    assert_ok(weir_try_send(q.sender, &items[1]));
    weir_receiver_close(q.receiver);
    assert_int_equal(tracked_dropped, 2);
    assert_status(weir_send(q.sender, &items[2], WEIR_NEVER), WEIR_ECLOSED);
    assert_int_equal(tracked_take(items[2]), 2);
    weir_sender_close(q.sender);
}

static weir_status receive_one(void *receiver) {
    int value;
    return weir_receive(receiver, &value, WEIR_NEVER);
}

static weir_status send_one(void *sender) { return weir_send(sender, &(int){1}, WEIR_NEVER); }

static void each_ending_wakes_every_receiver(void **state) {
    const weir_status endings[] = {WEIR_DONE, WEIR_STOPPED, WEIR_CANCELLED, WEIR_EINVAL};
    for (size_t e = 0; e < COUNT_OF(endings); e++) {
        queue q = queue_of(INT, 1);
        caller waiters[3];
        for (size_t i = 0; i < 3; i++) caller_block(&waiters[i], receive_one, q.receiver);
        weir_sender_fail(q.sender, endings[e] == WEIR_DONE ? WEIR_OK : endings[e]);
        for (size_t i = 0; i < 3; i++) assert_status(caller_join(&waiters[i]), endings[e]);
        weir_receiver_close(q.receiver);
    }
}

static void last_receivers_close_wakes_every_sender(void **state) {
    queue q = queue_of(INT, 1);
    send_numbers(q.sender, 1);
    caller waiters[3];
    for (size_t i = 0; i < 3; i++) caller_block(&waiters[i], send_one, q.sender);
    weir_receiver_close(q.receiver);
    for (size_t i = 0; i < 3; i++) assert_status(caller_join(&waiters[i]), WEIR_ECLOSED);
    weir_sender_close(q.sender);
}

static void one_batch_wakes_as_many_waiters_as_it_serves(void **state) {
    queue q = queue_of(INT, 3);
    int items[3] = {0};
    size_t count;
    caller waiters[3];
    for (size_t i = 0; i < 3; i++) caller_block(&waiters[i], receive_one, q.receiver);
    assert_ok(weir_send_many(q.sender, items, 3, &count, 0));
    for (size_t i = 0; i < 3; i++) assert_ok(caller_join(&waiters[i]));

    send_numbers(q.sender, 3);
    for (size_t i = 0; i < 3; i++) caller_block(&waiters[i], send_one, q.sender);
    assert_ok(weir_receive_many(q.receiver, items, 3, &count, 0));
    for (size_t i = 0; i < 3; i++) assert_ok(caller_join(&waiters[i]));
    queue_close(q);
}

enum { PARTIES = 4, EACH = 4000 };

typedef struct crowd {
    queue q;
    atomic_int senders;
    atomic_long sum, count;
} crowd;

/* Both sides use deadlines so near that many pass just as an item or a slot arrives. */
static weir_status send_impatiently(void *context) {
    crowd *c = context;
    int first = atomic_fetch_add(&c->senders, 1) * EACH;
    weir_status status = WEIR_OK;
    for (int value = first, tries = 0; value < first + EACH; tries++) {
        status = weir_send(c->q.sender, &value, weir_after(tries % 50 * WEIR_US));
        if (status == WEIR_OK) value++;
        if (status != WEIR_OK && status != WEIR_ETIMEOUT) break;
    }
    weir_sender_close(c->q.sender);
    return status;
}

static weir_status receive_impatiently(void *context) {
    crowd *c = context;
    int least[PARTIES] = {0};
    for (int value, tries = 0;; tries++) {
        weir_status status = weir_receive(c->q.receiver, &value, weir_after(tries % 50 * WEIR_US));
        if (status == WEIR_ETIMEOUT) continue;
        if (status != WEIR_OK) return status;
        if (value < least[value / EACH]) return weir_fail(WEIR_EFAIL, "out of order");
        least[value / EACH] = value + 1;
        c->sum += value;
        c->count++;
    }
}

static void crowd_with_timeouts_loses_and_doubles_nothing(void **state) {
    crowd c = {.q = queue_of(INT, 16)};
    caller senders[PARTIES];
    caller receivers[PARTIES];
    for (size_t i = 0; i < PARTIES; i++) {
        weir_sender_retain(c.q.sender);
        caller_start(&senders[i], send_impatiently, &c);
        caller_start(&receivers[i], receive_impatiently, &c);
    }
    weir_sender_close(c.q.sender);
    for (size_t i = 0; i < PARTIES; i++) {
        assert_ok(caller_join(&senders[i]));
        assert_status(caller_join(&receivers[i]), WEIR_DONE);
    }
    long total = (long)PARTIES * EACH;
    assert_int_equal(c.count, total);
    assert_int_equal(c.sum, total * (total - 1) / 2);
    weir_receiver_close(c.q.receiver);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(queue_holds_exactly_its_capacity_in_order),
        cmocka_unit_test(ends_know_their_type),
        cmocka_unit_test(failure_to_make_one_leaves_both_ends_null),
        cmocka_unit_test(item_of_the_wrong_size_is_refused_by_name),
        cmocka_unit_test(calls_that_time_out_change_nothing),
        cmocka_unit_test(batch_calls_report_how_many_moved),
        cmocka_unit_test(only_the_last_senders_close_ends_it),
        cmocka_unit_test(one_stopped_sender_makes_the_ending_stopped),
        cmocka_unit_test(failure_comes_behind_the_data_and_closes_other_senders),
        cmocka_unit_test(last_receivers_close_drops_the_data),
        cmocka_unit_test(each_ending_wakes_every_receiver),
        cmocka_unit_test(last_receivers_close_wakes_every_sender),
        cmocka_unit_test(one_batch_wakes_as_many_waiters_as_it_serves),
        cmocka_unit_test(crowd_with_timeouts_loses_and_doubles_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
