/* The semaphore, as threads use it. */
#include "probe.h"

#include <signal.h>

static void permits_are_counted(void **state) {
    weir_semaphore *semaphore = weir_semaphore_new(3, NULL);
    assert_ok(weir_semaphore_try_acquire(semaphore, 2));
    assert_status(weir_semaphore_try_acquire(semaphore, 2), WEIR_EAGAIN);
    assert_ok(weir_semaphore_acquire(semaphore, 1, WEIR_NEVER));
    assert_int_equal(weir_semaphore_available(semaphore), 0);
    assert_ok(weir_semaphore_release(semaphore, 10));
    assert_int_equal(weir_semaphore_available(semaphore), 10);
    weir_semaphore_free(semaphore);
    weir_semaphore_free(NULL);
}

static void wait_that_times_out_takes_nothing(void **state) {
    weir_semaphore *semaphore = weir_semaphore_new(1, NULL);
    weir_fail(WEIR_EFAIL, "earlier");
    weir_time deadline = weir_after(2 * WEIR_MS);
    assert_status(weir_semaphore_acquire(semaphore, 2, deadline), WEIR_ETIMEOUT);
    assert_true(weir_now() >= deadline);
    assert_string_equal(weir_last_error()->message, "earlier");
    assert_ok(weir_semaphore_try_acquire(semaphore, 1));
    weir_semaphore_free(semaphore);
}

static void going_past_the_limit_is_an_error_that_gives_both_sizes(void **state) {
    weir_semaphore_options options = {.name = "budget", .limit = 64};
    assert_null(weir_semaphore_new(65, &options));
    assert_null(weir_semaphore_new(WEIR_MAX_PERMITS + 1, NULL));
    weir_semaphore *semaphore = weir_semaphore_new(60, &options);
    assert_status(weir_semaphore_acquire(semaphore, 100, WEIR_NEVER), WEIR_ELIMIT);
    assert_contains(weir_last_error()->message, "budget");
    assert_contains(weir_last_error()->message, "100");
    assert_contains(weir_last_error()->message, "64");
    assert_status(weir_semaphore_try_acquire(semaphore, 65), WEIR_ELIMIT);
    assert_status(weir_semaphore_release(semaphore, 5), WEIR_ELIMIT);
    assert_status(weir_semaphore_release(semaphore, SIZE_MAX), WEIR_ELIMIT);
    assert_int_equal(weir_semaphore_available(semaphore), 60);
    weir_semaphore_free(semaphore);
}

static void last_handle_frees_it(void **state) {
    test_heap heap;
    weir_semaphore_options options = {.allocator = test_heap_init(&heap)};
    weir_semaphore *semaphore = weir_semaphore_new(1, &options);
    weir_semaphore_free(weir_semaphore_retain(semaphore));
    assert_true(heap.bytes > 0);
    weir_semaphore_free(semaphore);
    assert_int_equal(heap.bytes, 0);
    heap.fail_at = heap.calls + 1;
    assert_null(weir_semaphore_new(1, &options));
    assert_int_equal(weir_last_error()->status, WEIR_ENOMEM);
}

static weir_status acquire_one(void *semaphore) {
    return weir_semaphore_acquire(semaphore, 1, WEIR_NEVER);
}

static weir_status acquire_three(void *semaphore) {
    return weir_semaphore_acquire(semaphore, 3, WEIR_NEVER);
}

static void one_release_lets_five_waiters_go_on(void **state) {
    weir_semaphore *semaphore = weir_semaphore_new(0, NULL);
    caller waiters[5];
    for (size_t i = 0; i < 5; i++) caller_block(&waiters[i], acquire_one, semaphore);
    assert_ok(weir_semaphore_release(semaphore, 5));
    for (size_t i = 0; i < 5; i++) assert_ok(caller_join(&waiters[i]));
    assert_int_equal(weir_semaphore_available(semaphore), 0);
    weir_semaphore_free(semaphore);
}

static void small_request_does_not_pass_a_large_one(void **state) {
    weir_semaphore *semaphore = weir_semaphore_new(2, NULL);
    caller large;
    caller small;
    caller_block(&large, acquire_three, semaphore);
    assert_status(weir_semaphore_try_acquire(semaphore, 1), WEIR_EAGAIN);
    caller_block(&small, acquire_one, semaphore);
    weir_semaphore_release(semaphore, 1);
    assert_ok(caller_join(&large));
    weir_semaphore_close(semaphore);
    assert_status(caller_join(&small), WEIR_ECLOSED);
    weir_semaphore_free(semaphore);
}

static void close_fails_waits_now_and_later(void **state) {
    weir_semaphore *semaphore = weir_semaphore_new(1, NULL);
    caller waiter;
    caller_block(&waiter, acquire_three, semaphore);
    weir_semaphore_close(semaphore);
    assert_status(caller_join(&waiter), WEIR_ECLOSED);
    assert_ok(weir_semaphore_release(semaphore, 1));
    assert_status(acquire_one(semaphore), WEIR_ECLOSED);
    assert_status(weir_semaphore_try_acquire(semaphore, 1), WEIR_ECLOSED);
    assert_int_equal(weir_semaphore_available(semaphore), 2);
    weir_semaphore_free(semaphore);
}

typedef struct guarded {
    weir_semaphore *semaphore;
    long count; /* plain: the permit guards it */
} guarded;

enum { RIVALS = 4, ROUNDS = 3000 };

/* Deadlines so near that many pass just as a permit arrives. */
static weir_status count_impatiently(void *context) {
    guarded *shared = context;
    for (int done = 0, tries = 0; done < ROUNDS; tries++) {
        weir_time deadline = weir_after(tries % 50 * WEIR_US);
        weir_status status = weir_semaphore_acquire(shared->semaphore, 1, deadline);
        if (status == WEIR_ETIMEOUT) continue;
        if (status != WEIR_OK) return status;
        shared->count++;
        done++;
        weir_semaphore_release(shared->semaphore, 1);
    }
    return WEIR_OK;
}

static void timeouts_neither_make_nor_lose_a_permit(void **state) {
    guarded shared = {weir_semaphore_new(1, NULL), 0};
    caller rivals[RIVALS];
    for (size_t i = 0; i < RIVALS; i++) caller_start(&rivals[i], count_impatiently, &shared);
    for (size_t i = 0; i < RIVALS; i++) assert_ok(caller_join(&rivals[i]));
    assert_int_equal(shared.count, RIVALS * ROUNDS);
    assert_int_equal(weir_semaphore_available(shared.semaphore), 1);
    weir_semaphore_free(shared.semaphore);
}

static sem_t handled;

static void on_signal(int number) { sem_post(&handled); }

static void signal_does_not_end_a_wait(void **state) {
    sem_init(&handled, 0, 0);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal}, NULL);
    weir_semaphore *semaphore = weir_semaphore_new(0, NULL);
    caller waiter;
    caller_block(&waiter, acquire_one, semaphore);
    pthread_kill(waiter.thread, SIGUSR1);
    while (!asleep(waiter.id)) sched_yield();
    weir_semaphore_release(semaphore, 1);
    assert_ok(caller_join(&waiter));
    assert_true(await(&handled));
    assert_int_equal(weir_semaphore_available(semaphore), 0);
    weir_semaphore_free(semaphore);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(permits_are_counted),
        cmocka_unit_test(wait_that_times_out_takes_nothing),
        cmocka_unit_test(going_past_the_limit_is_an_error_that_gives_both_sizes),
        cmocka_unit_test(last_handle_frees_it),
        cmocka_unit_test(one_release_lets_five_waiters_go_on),
        cmocka_unit_test(small_request_does_not_pass_a_large_one),
        cmocka_unit_test(close_fails_waits_now_and_later),
        cmocka_unit_test(timeouts_neither_make_nor_lose_a_permit),
        cmocka_unit_test(signal_does_not_end_a_wait),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
