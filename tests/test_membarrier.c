/* A thread that has a queue's end to itself relies on others to call membarrier(). A sandbox may
 * forbid that call after the thread has come to rely on it. */
#include "probe.h"

#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

enum { WARM_UPS = 10000, ITEMS = 20000, PASSED = 0, FAILED = 1, NO_SECCOMP = 2 };

/* Makes membarrier() fail in this thread, and in those that it starts. musl has no header for the
 * filter's instructions. */
static bool forbid_membarrier(void) {
    enum { LOAD = 0x20, JUMP_IF_EQUAL = 0x15, RETURN = 0x06, MODE_FILTER = 2 };
    enum { ERRNO = 0x00050000, ALLOW = 0x7fff0000 };
    const struct instruction {
        uint16_t code;
        uint8_t if_true, if_false;
        uint32_t operand;
    } filter[] = {{LOAD, 0, 0, 0},
                  {JUMP_IF_EQUAL, 0, 1, SYS_membarrier},
                  {RETURN, 0, 0, ERRNO | EPERM},
                  {RETURN, 0, 0, ALLOW}};
    const struct {
        unsigned short length;
        const struct instruction *filter;
    } program = {COUNT_OF(filter), filter};
    return !prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L) &&
           !prctl(PR_SET_SECCOMP, (long)MODE_FILTER, &program) &&
           syscall(SYS_membarrier, 0, 0, 0) < 0 && errno == EPERM;
}

static weir_status send_all(void *sender) {
    weir_status status = WEIR_OK;
    for (int i = 0; i < ITEMS && status == WEIR_OK; i++)
        status = weir_send(sender, &i, weir_after(PATIENCE));
    return status;
}

static int senders;

static weir_status receive_all(void *receiver) {
    long sum = 0;
    for (int i = 0, item; i < senders * ITEMS; i++, sum += item)
        if (weir_receive(receiver, &item, weir_after(PATIENCE)) != WEIR_OK) return WEIR_EFAIL;
    return sum == (long)senders * ITEMS * (ITEMS - 1) / 2 ? WEIR_OK : WEIR_EFAIL;
}

static int use_queue_in_a_sandbox(void) {
    queue q = queue_of(INT, 64);
    for (int i = 0, item; i < WARM_UPS; i++)
        if (weir_try_send(q.sender, &i) || weir_try_receive(q.receiver, &item)) return FAILED;
    if (!forbid_membarrier()) return NO_SECCOMP;
    caller receiver, second_sender;
    caller_block(&receiver, receive_all, q.receiver);
    if (senders > 1) caller_start(&second_sender, send_all, q.sender);
    bool failed = send_all(q.sender) != WEIR_OK;
    failed |= senders > 1 && caller_join(&second_sender) != WEIR_OK;
    failed |= caller_join(&receiver) != WEIR_OK;
    queue_close(q);
    return failed ? FAILED : PASSED;
}

static void assert_queue_survives(int sender_count) {
    senders = sender_count;
    pid_t child = fork();
    if (!child) _exit(use_queue_in_a_sandbox());
    int status = 0;
    assert_true(child > 0 && waitpid(child, &status, 0) == child && WIFEXITED(status));
    if (WEXITSTATUS(status) == NO_SECCOMP) skip();
    assert_int_equal(WEXITSTATUS(status), PASSED);
}

static void receiver_can_still_sleep_and_be_woken(void **state) { assert_queue_survives(1); }

static void second_sender_can_still_share_the_end(void **state) { assert_queue_survives(2); }

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(receiver_can_still_sleep_and_be_woken),
        cmocka_unit_test(second_sender_can_still_share_the_end),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
