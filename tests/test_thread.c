/* The signal masks of weir's threads, and the calls of weir/thread.h. */
#include "probe.h"

#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>
#include <weir/thread.h>

static bool is_blocked(int number) {
    sigset_t mask;
    pthread_sigmask(SIG_BLOCK, NULL, &mask);
    return sigismember(&mask, number);
}

static int block_only_sigusr1(void **state) {
    sigset_t mask;
    sigemptyset(&mask);
    sigaddset(&mask, SIGUSR1);
    signal(SIGPIPE, SIG_DFL);
    signal(SIGTERM, SIG_DFL);
    return pthread_sigmask(SIG_SETMASK, &mask, NULL);
}

static weir_status note_blocked_signals(probe *p) {
    for (int number = 1; number <= SIGSYS; number++)
        if (is_blocked(number)) note(p, number);
    return WEIR_DONE;
}

static void turns_have_the_programs_mask(void **state) {
    probe *pooled = probe_new(*state, "pooled", note_blocked_signals);
    probe *blocking = blocking_probe_new(*state, "blocking", note_blocked_signals);
    assert_run(*state, WEIR_OK);
    assert_notes(pooled, SIGUSR1);
    assert_notes(blocking, SIGUSR1);
}

static weir_status note_what_ends_a_program(probe *p) {
    char name[] = "sleep", seconds[] = "20", *words[] = {name, seconds, NULL};
    pid_t child;
    int status;
    if (posix_spawnp(&child, name, NULL, NULL, words, environ)) return WEIR_EFAIL;
    if (kill(child, SIGTERM) || waitpid(child, &status, 0) != child) return WEIR_EFAIL;
    note(p, WIFSIGNALED(status) ? WTERMSIG(status) : 0);
    return WEIR_DONE;
}

static void program_that_a_turn_starts_can_be_ended(void **state) {
    probe *starter = blocking_probe_new(*state, "starter", note_what_ends_a_program);
    assert_run(*state, WEIR_OK);
    assert_notes(starter, SIGTERM);
}

static void *check_mask(void *right) {
    *(bool *)right = is_blocked(SIGTERM) && !is_blocked(SIGSEGV) && !is_blocked(SIGTTIN);
    return NULL;
}

static void thread_keeps_a_blocked_mask_that_lets_faults_through(void **state) {
    pthread_t thread;
    bool right = false;
    sigset_t mask = weir_signals_block();
    int errnum = weir_thread_start(&thread, "a name of more than 15 bytes", check_mask, &right);
    weir_signals_restore(&mask);
    assert_int_equal(errnum, 0);
    assert_int_equal(pthread_join(thread, NULL), 0);
    assert_true(right);
    assert_true(is_blocked(SIGUSR1) && !is_blocked(SIGTERM));
}

static void restoring_discards_sigpipe_and_keeps_errno(void **state) {
    int ends[2];
    assert_int_equal(pipe(ends) || close(ends[0]), 0);
    sigset_t mask = weir_signals_block();
    ssize_t written = write(ends[1], "x", 1);
    weir_signals_restore(&mask);
    assert_int_equal(errno, EPIPE);
    assert_int_equal(written, -1);
    close(ends[1]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        POOL_TEST(turns_have_the_programs_mask),
        POOL_TEST(program_that_a_turn_starts_can_be_ended),
        cmocka_unit_test(thread_keeps_a_blocked_mask_that_lets_faults_through),
        cmocka_unit_test(restoring_discards_sigpipe_and_keeps_errno),
    };
    return cmocka_run_group_tests(tests, block_only_sigusr1, NULL);
}
