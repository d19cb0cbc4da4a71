/* src/os on the model machine. The event and the spinning are the library's own, on a model of the
 * futex. */
#include "run/run.h"

#include <stdarg.h>

static struct local locals[MODEL_THREADS];

static struct system {
    bool detached[MODEL_THREADS];
    bool has_heavy_fence, withdraws_heavy_fence;
} system;

/* Relacy shows a thread no old values after a yield, so some threads start as if they had found the
 * machine crowded, and go to sleep without spinning. */
static struct local new_local(void) {
    return (struct local){.crowded_until = model_choose(3) ? 0 : WEIR_NEVER};
}

void model_boot(void) {
    locals[0] = new_local();
    system = (struct system){.has_heavy_fence = model_choose(8)};
    system.withdraws_heavy_fence = !model_is_punctual() && !model_choose(4);
}

void model_join_detached(void) {
    model_await_idle();
    for (int i = 0; i < MODEL_THREADS; i++)
        if (system.detached[i]) {
            model_join(i);
            system.detached[i] = false;
        }
}

struct local *this_thread(void) {
    return &locals[model_self()];
}

int *model_errno(void) {
    static int errnos[MODEL_THREADS];
    return &errnos[model_self()];
}

weir_time weir__loaded_at;
weir_time weir__clock(void) { return model_now(); }
weir_time weir__coarse_clock(void) { return model_now(); }
weir_time weir__cpu_time(pthread_t thread) { return model_now(); }
size_t weir__cpu_count(void) { return 2; }
int weir__cpu(void) { return model_self() % 2; }
void weir__prefault(void *block, size_t size) {}

void *weir__system_allocate(size_t size, size_t align) { return model_allocate(size, align); }
const char *weir__errno_text(int errnum, char *buffer, size_t size) { return "an errno"; }
void weir__graph_meets_environment(weir_graph *graph) {}

int weir__thread_start(pthread_t *thread, const char *name, void *(*body)(void *), void *argument) {
    *thread = (pthread_t)model_start(body, argument);
    locals[*thread] = new_local();
    return 0;
}

pthread_t weir__thread_self(void) { return (pthread_t)model_self(); }
void weir__thread_join(pthread_t thread) { model_join((int)thread); }
void weir__thread_detach(pthread_t thread) { system.detached[thread] = true; }

static ATOMIC(bool) *flag_of(struct mutex *mutex) { return (ATOMIC(bool) *)(void *)mutex; }

void weir__mutex_init(struct mutex *mutex) { atomic_set(flag_of(mutex), false, RELAXED); }

void weir__mutex_destroy(struct mutex *mutex) {
    if (atomic_swap(flag_of(mutex), true, RELAXED)) model_fail("a locked mutex is destroyed");
}

void weir__mutex_lock(struct mutex *mutex) {
    for (bool held = false; !atomic_cas(flag_of(mutex), &held, true, ACQUIRE); held = false)
        model_sleep(mutex, WEIR_NEVER);
}

void weir__mutex_unlock(struct mutex *mutex) {
    atomic_set(flag_of(mutex), false, RELEASE);
    model_wake(mutex);
}

void weir__relax(unsigned *passes) { model_yield(++*passes < 8 ? 10 : 20 * WEIR_US); }
void weir__yield(void) { model_yield(6 * WEIR_US); }

bool weir__heavy_fence_init(void) { return system.has_heavy_fence; }
bool weir__has_heavy_fence(void) { return system.has_heavy_fence; }

bool weir__heavy_fence(void) {
    if (system.withdraws_heavy_fence && model_choose(2)) system.has_heavy_fence = false;
    if (!system.has_heavy_fence) model_sleep(NULL, model_now() + 2 * WEIR_MS);
    model_heavy_fence();
    return system.has_heavy_fence;
}

/* syscall(), for the two futex operations of event.c. A wait may end for no reason. */
long model_syscall(long number, ...) {
    enum { WAKE = 128 | 1 };
    va_list arguments;
    va_start(arguments, number);
    const uint32_t *word = va_arg(arguments, const uint32_t *);
    int operation = va_arg(arguments, int);
    uint32_t value = va_arg(arguments, uint32_t);
    if (operation == WAKE) {
        model_wake(word);
    } else if (*word == value && model_choose(16)) {
        const struct timespec *until = va_arg(arguments, const struct timespec *);
        model_sleep(word, until ? until->tv_sec * WEIR_SECOND + until->tv_nsec : WEIR_NEVER);
    }
    va_end(arguments);
    return 0;
}

static ATOMIC(int) *rings_of(struct doorbell *bell) { return (ATOMIC(int) *)&bell->read; }

int weir__doorbell_open(struct doorbell *bell) { return 0; }

void weir__doorbell_close(struct doorbell *bell) {
    model_touch(&bell->write, sizeof bell->write, true, __builtin_return_address(0));
}

void weir__doorbell_ring(struct doorbell *bell) {
    model_touch(&bell->write, sizeof bell->write, false, __builtin_return_address(0));
    atomic_add(rings_of(bell), 1, RELEASE);
    model_wake(bell);
}

bool weir__doorbell_answer(struct doorbell *bell) {
    return atomic_add(rings_of(bell), 0, RELAXED) && atomic_sub(rings_of(bell), 1, ACQUIRE);
}

void weir__doorbell_wait(struct doorbell *bell, weir_time deadline) {
    if (!atomic_add(rings_of(bell), 0, RELAXED)) model_sleep(bell, deadline);
}
