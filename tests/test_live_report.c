/* The report on a service as it ages. The sampler keeps real time even of a simulation, so this
 * program replaces the two calls by which it does, and minutes pass at once. */
#include "printed.h"

#include <pthread.h>

/* ---- The sampler's time ---- */

static pthread_mutex_t guard = PTHREAD_MUTEX_INITIALIZER; /* for the rest */
static pthread_cond_t slept = PTHREAD_COND_INITIALIZER;
static weir_time now = WEIR_SECOND, horizon = WEIR_SECOND; /* beyond which it cannot go yet */

/* What the sampler sleeps on, while it waits for a time beyond the horizon. */
static weir_semaphore *sleeper;

/* The other clocks stand still, so that a sample costs nothing. */
int clock_gettime(clockid_t clock_id, struct timespec *tp) {
    pthread_mutex_lock(&guard);
    weir_time ns = clock_id == CLOCK_MONOTONIC ? now : 0;
    pthread_mutex_unlock(&guard);
    *tp = (struct timespec){ns / WEIR_SECOND, ns % WEIR_SECOND};
    return 0;
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names */
__typeof__(weir_semaphore_acquire) __real_weir_semaphore_acquire, __wrap_weir_semaphore_acquire;

weir_status __wrap_weir_semaphore_acquire(weir_semaphore *semaphore, size_t count,
                                          weir_time deadline) {
    if (deadline == WEIR_NEVER) return __real_weir_semaphore_acquire(semaphore, count, deadline);
    pthread_mutex_lock(&guard);
    while (deadline > horizon && !sleeper) {
        sleeper = semaphore;
        pthread_cond_signal(&slept);
        pthread_mutex_unlock(&guard);
        __real_weir_semaphore_acquire(semaphore, count, WEIR_NEVER);
        pthread_mutex_lock(&guard);
    }
    bool due = !sleeper; /* or else the permit was not from pass() */
    if (due) now = deadline;
    pthread_mutex_unlock(&guard);
    return due ? WEIR_ETIMEOUT : WEIR_OK;
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static weir_semaphore *await_sleeper(void) {
    pthread_mutex_lock(&guard);
    while (!sleeper) pthread_cond_wait(&slept, &guard);
    weir_semaphore *found = sleeper;
    pthread_mutex_unlock(&guard);
    return found;
}

/* Runs the graph until its actors wait, and then the sampler for so long. */
static void pass(weir_graph *graph, int seconds) {
    while (weir_runtime_step(weir_graph_runtime(graph), 0) == WEIR_YIELD) continue;
    weir_semaphore *found = await_sleeper();
    pthread_mutex_lock(&guard);
    horizon += seconds * WEIR_SECOND;
    sleeper = NULL;
    pthread_mutex_unlock(&guard);
    assert_ok(weir_semaphore_release(found, 1));
    await_sleeper();
}

/* ---- A service ---- */

static char path[] = "/tmp/weir-test-XXXXXX";

static int set_up(void **state) {
    now = horizon;
    sleeper = NULL;
    return test_simulation_setup(state);
}

static const char *report_in_file(void) {
    static char text[8192];
    FILE *file = fopen(path, "r");
    text[fread(text, 1, sizeof text - 1, file)] = 0;
    fclose(file);
    return text;
}

/* Starts the graph with stages that pass one item on, and hold all later ones up. */
static weir_sender *start(weir_graph *graph) {
    weir_sender *sender;
    weir_receiver *receiver;
    assert_ok(weir_queue_new(&sender, &receiver, WEIR_TYPE(int), 16, NULL));
    test_collect(weir_throttle(weir_from_queue(graph, receiver, NULL), 1, 1000000 * WEIR_SECOND,
                               &(weir_throttle_options){.name = "send", .capacity = 4}));
    assert_ok(weir_graph_start(graph));
    return sender;
}

static void flood(weir_sender *sender) {
    for (int i = 0; i < 16; i++) assert_ok(weir_send(sender, &i, WEIR_NEVER));
}

#define IDLE "\nbottleneck: none (waits for input)\n"
#define STUCK "\nbottleneck: send (outside the graph)\n"

static void shares_are_recent_until_the_graph_ends(void **state) {
    weir_sender *sender = start(*state);
    pass(*state, 400);
    flood(sender);
    pass(*state, 40);
    const char *report = printed(weir_print_report, *state);
    assert_contains(report, " samples in the last ");
    assert_contains(report, STUCK "  it waits for its timer 100% of the time\n");
    weir_graph_cancel(*state);
    weir_graph_wait(*state, WEIR_NEVER);
    assert_contains(printed(weir_print_report, *state), IDLE);
    weir_sender_close(sender);
}

static void busy_service_is_judged_by_10_to_20_seconds(void **state) {
    weir_sender *sender;
    weir_receiver *receiver;
    assert_ok(weir_queue_new(&sender, &receiver, WEIR_TYPE(int), 16, NULL));
    weir_for_each(weir_from_queue(*state, receiver, NULL), ignore, NULL, NULL);
    assert_ok(weir_graph_start(*state));
    for (int second = 0; second < 45; second++) {
        flood(sender);
        pass(*state, 1);
        const char *last = strstr(printed(weir_print_report, *state), " in the last ");
        if (second >= 21) assert_non_null(last);
        if (last) assert_in_range(strtol(last + strlen(" in the last "), NULL, 10), 10, 20);
    }
    weir_sender_close(sender);
}

static void quiet_service_always_has_samples_enough(void **state) {
    weir_sender *sender = start(*state);
    for (int second = 0; second < 60; second++) {
        pass(*state, 1);
        assert_contains(printed(weir_print_report, *state), IDLE);
    }
    weir_sender_close(sender);
}

static void file_rests_with_the_service_but_follows_a_stall(void **state) {
    weir_sender *sender = start(*state);
    pass(*state, 5);
    assert_int_equal(truncate(path, 0), 0);
    pass(*state, 100);
    assert_string_equal(report_in_file(), "");
    flood(sender);
    pass(*state, 40);
    assert_contains(strstr(report_in_file(), ": running, "), STUCK);
    weir_sender_close(sender);
}

static void source_is_not_blamed_for_the_calm_between_bursts(void **state) {
    weir_sender *sender = start(*state);
    pass(*state, 13);
    flood(sender);
    pass(*state, 5);
    assert_contains(printed(weir_print_report, *state), IDLE "  but items pile up behind send ");
    weir_sender_close(sender);
}

static void child_that_was_slow_long_ago_is_forgotten(void **state) {
    enum { READERS = 4 };
    weir_sender *own = start(*state), *senders[READERS];
    weir_graph *readers[READERS];
    for (size_t i = 0; i < READERS; i++) {
        char name[32];
        snprintf(name, sizeof name, "reader %zu", i);
        readers[i] = weir_graph_new(&(weir_graph_options){.name = name, .parent = *state});
        senders[i] = start(readers[i]);
    }
    flood(senders[1]);
    pass(*state, 400);
    assert_contains(printed(weir_print_report, *state), "\nbottleneck: reader 1/send ");
    weir_graph_cancel(readers[1]);
    flood(senders[2]);
    pass(*state, 40);
    assert_contains(printed(weir_print_report, *state), "\nbottleneck: reader 2/send ");
    for (size_t i = 0; i < READERS; i++) {
        weir_sender_close(senders[i]);
        weir_graph_release(readers[i]);
    }
    weir_sender_close(own);
}

#define LIVE_TEST(test) cmocka_unit_test_setup_teardown(test, set_up, test_teardown)

int main(void) {
    if (close(mkstemp(path)) || setenv("WEIR_REPORT", path, 1)) return 1;
    const struct CMUnitTest tests[] = {
        LIVE_TEST(shares_are_recent_until_the_graph_ends),
        LIVE_TEST(busy_service_is_judged_by_10_to_20_seconds),
        LIVE_TEST(quiet_service_always_has_samples_enough),
        LIVE_TEST(file_rests_with_the_service_but_follows_a_stall),
        LIVE_TEST(source_is_not_blamed_for_the_calm_between_bursts),
        LIVE_TEST(child_that_was_slow_long_ago_is_forgotten),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    unlink(path);
    return failures;
}
