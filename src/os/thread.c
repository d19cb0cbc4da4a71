/* Threads and mutexes, on pthreads. */
#include "os/os.h"

#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <time.h>

_Thread_local struct local weir__local;

int weir__thread_start(pthread_t *thread, const char *name, void *(*body)(void *), void *argument) {
    /* A thread inherits its mask, so it is never open to a signal. Faults stay deliverable, for the
     * sake of the program's crash handler. */
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS};
    sigset_t blocked, before;
    sigfillset(&blocked);
    for (size_t i = 0; i < sizeof faults / sizeof *faults; i++) sigdelset(&blocked, faults[i]);
    pthread_sigmask(SIG_BLOCK, &blocked, &before);
    int errnum = pthread_create(thread, NULL, body, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
#ifdef __linux__
    char label[16];
    snprintf(label, sizeof label, "%s", name);
    if (!errnum) pthread_setname_np(*thread, label);
#else
    (void)name;
#endif
    return errnum;
}

void weir__thread_join(pthread_t thread) { pthread_join(thread, NULL); }

void weir__mutex_init(struct mutex *mutex) { pthread_mutex_init(&mutex->handle, NULL); }
void weir__mutex_destroy(struct mutex *mutex) { pthread_mutex_destroy(&mutex->handle); }
void weir__mutex_lock(struct mutex *mutex) { pthread_mutex_lock(&mutex->handle); }
void weir__mutex_unlock(struct mutex *mutex) { pthread_mutex_unlock(&mutex->handle); }

void weir__yield(void) { sched_yield(); }

void weir__relax(unsigned *passes) {
    enum { PAUSES = 100, YIELDS = 100 };
    if (*passes >= PAUSES + YIELDS) {
        /* Yielding does not help a thread of lower priority; sleeping does. */
        nanosleep(&(struct timespec){.tv_nsec = 20 * WEIR_US}, NULL);
    } else if (++*passes > PAUSES) {
        sched_yield();
    } else {
#if defined __x86_64__ || defined __i386__
        __builtin_ia32_pause();
#elif defined __aarch64__
        __asm__ volatile("yield");
#endif
    }
}
