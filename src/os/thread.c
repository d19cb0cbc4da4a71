/* Threads, their signal masks, and mutexes, on pthreads. */
#include "os/os.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <weir/thread.h>

_Thread_local struct local weir__local;

enum { NAME_SIZE = 16 }; /* the most that Linux takes */

#ifdef USES_LINUX_CALLS
int weir__thread_start(pthread_t *thread, const char *name, void *(*body)(void *), void *argument) {
    int errnum = pthread_create(thread, NULL, body, argument);
    char label[NAME_SIZE];
    snprintf(label, sizeof label, "%s", name);
    if (!errnum) pthread_setname_np(*thread, label);
    return errnum;
}
#else
/* On macOS a thread can name only itself. */
struct start {
    char name[NAME_SIZE];
    void *(*body)(void *);
    void *argument;
};

static void *name_and_run(void *allocated) {
    struct start start = *(struct start *)allocated;
    free(allocated);
#ifdef __APPLE__
    pthread_setname_np(start.name);
#else
    pthread_setname_np(pthread_self(), start.name);
#endif
    return start.body(start.argument);
}

int weir__thread_start(pthread_t *thread, const char *name, void *(*body)(void *), void *argument) {
    struct start *start = malloc(sizeof *start);
    if (!start) return EAGAIN; /* as pthread_create() does without memory */
    *start = (struct start){.body = body, .argument = argument};
    snprintf(start->name, sizeof start->name, "%s", name);
    int errnum = pthread_create(thread, NULL, name_and_run, start);
    if (errnum) free(start);
    return errnum;
}
#endif

int weir_thread_start(pthread_t *thread, const char *name, void *(*body)(void *), void *argument) {
    return weir__thread_start(thread, name, body, argument);
}

pthread_t weir__thread_self(void) { return pthread_self(); }
void weir__thread_join(pthread_t thread) { pthread_join(thread, NULL); }
void weir__thread_detach(pthread_t thread) { pthread_detach(thread); }

sigset_t weir_signals_block(void) {
    /* Blocking these does not hold them back. A fault would pass the program's handler by, and a
     * job in the background would get EIO from its terminal in place of being stopped. */
    static const int left_open[] = {SIGSEGV, SIGBUS, SIGFPE,  SIGILL,
                                    SIGTRAP, SIGSYS, SIGTTIN, SIGTTOU};
    sigset_t blocked, former;
    sigfillset(&blocked);
    for (size_t i = 0; i < sizeof left_open / sizeof *left_open; i++)
        sigdelset(&blocked, left_open[i]);
    pthread_sigmask(SIG_BLOCK, &blocked, &former);
    return former;
}

/* Takes those of these blocked signals that are pending. */
static void discard(const sigset_t *signals) {
#ifdef USES_LINUX_CALLS
    while (sigtimedwait(signals, NULL, &(struct timespec){0}) > 0) continue;
#else
    sigset_t pending;
    sigpending(&pending);
    for (int number = 1, taken; number < NSIG; number++) {
        if (sigismember(signals, number) != 1 || sigismember(&pending, number) != 1) continue;
        /* Another thread may take it first, so this one sends itself a second: they merge. */
        if (!pthread_kill(pthread_self(), number)) sigwait(signals, &taken);
    }
#endif
}

void weir_signals_restore(const sigset_t *former) {
    int errnum = errno;
    sigset_t raised;
    sigemptyset(&raised);
    if (!sigismember(former, SIGPIPE)) sigaddset(&raised, SIGPIPE);
    if (!sigismember(former, SIGXFSZ)) sigaddset(&raised, SIGXFSZ);
    discard(&raised);
    pthread_sigmask(SIG_SETMASK, former, NULL);
    errno = errnum;
}

void weir__mutex_init(struct mutex *mutex) { pthread_mutex_init(&mutex->handle, NULL); }
void weir__mutex_destroy(struct mutex *mutex) { pthread_mutex_destroy(&mutex->handle); }
void weir__mutex_lock(struct mutex *mutex) { pthread_mutex_lock(&mutex->handle); }
void weir__mutex_unlock(struct mutex *mutex) { pthread_mutex_unlock(&mutex->handle); }

void weir__yield(void) { sched_yield(); }

void weir__relax(unsigned *passes) {
    enum { PAUSES = 200 };
    /* To yield would give away a whole time slice on a busy machine. */
    if (++*passes > PAUSES) nanosleep(&(struct timespec){.tv_nsec = WEIR_US}, NULL);
    cpu_pause();
}
