/* Whole programs in which the first, the second, and so on, allocation or thread creation fails.
 * Each run must give the right answer or an error that names the cause, and leave nothing. */
#include "programs.h"

#include <errno.h>
#include <pthread.h>

/* A resource that is refused at the `first` request, and if it `lasts`, from then on. */
typedef struct shortage {
    atomic_size_t requests;
    size_t first;
    bool lasts;
} shortage;

static shortage memory, threads;
static atomic_int unjoined;

static bool refuses(shortage *s) {
    size_t request = ++s->requests;
    return s->first && (s->lasts ? request >= s->first : request == s->first);
}

static void *allocate(void *heap, size_t size, size_t align) {
    return refuses(&memory) ? NULL : weir_allocate(&((test_heap *)heap)->allocator, size, align);
}

/* The linker sends the library's calls here. */
__typeof__(pthread_create) __real_pthread_create, __wrap_pthread_create;
__typeof__(pthread_join) __real_pthread_join, __wrap_pthread_join;

int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                          void *(*body)(void *), void *argument) {
    if (refuses(&threads)) return EAGAIN;
    unjoined++;
    return __real_pthread_create(thread, attributes, body, argument);
}

int __wrap_pthread_join(pthread_t thread, void **result) {
    unjoined--;
    return __real_pthread_join(thread, result);
}

static void count_down(void *count) { --*(int *)count; }

/* A graph takes its memory in chunks, and `padding` moves the place at which each runs out. */
static weir_error run(const program *p, int padding) {
    weir_allocator allocator = *test_heap_init(&test_memory);
    allocator.allocate = allocate;
    tracked_made = tracked_taken = tracked_dropped = 0;
    memory.requests = threads.requests = 0;
    atomic_long total = 0;

    weir_runtime *runtime = test_pool(&allocator);
    if (!runtime) return *weir_last_error();
    weir_graph *graph = weir_graph_new(&(weir_graph_options){.runtime = runtime});
    for (int i = padding; i--;) weir_graph_defer(graph, count_down, &padding);
    p->build(graph, &allocator, &total);
    weir_status result = weir_graph_run(graph);
    weir_error error = result == WEIR_OK ? (weir_error){0} : *weir_graph_error(graph);
    assert_status(error.status, result);
    assert_ok(weir_graph_free(graph));
    assert_ok(weir_runtime_free(runtime));
    assert_int_equal(padding, 0);
    if (result == WEIR_OK) assert_int_equal(total, p->answer);
    return error;
}

static bool names_the_cause(const weir_error *error, const shortage *s, const program *p) {
    if (s == &threads) return error->status == WEIR_ESYSTEM && error->errnum == EAGAIN;
    /* With no memory to record or follow an error, a graph fails with its first, caught or not. */
    if (p->raises && error->status == WEIR_EFAIL) return strstr(error->message, "source broke");
    return error->status == WEIR_ENOMEM && strstr(error->message, "memory");
}

static void refuse_each_request(const program *p, shortage *s, int padding) {
    for (s->first = 1;; s->first++) {
        weir_error error = run(p, padding);
        bool refused = s->requests >= s->first;
        if (error.status != WEIR_OK && !(refused && names_the_cause(&error, s, p)))
            fail_msg("%s, padding %d, request %zu: %s", p->name, padding, s->first, error.message);
        assert_int_equal(test_memory.bytes, 0);
        assert_int_equal(tracked_made, tracked_taken + tracked_dropped);
        assert_int_equal(unjoined, 0);
        if (!refused) break;
    }
    assert_true(s->first > 1);
    s->first = 0;
}

static void each_allocation_can_fail(void **state) {
    memory.first = threads.first = 0;
    for (const program *p = programs; p < programs + PROGRAMS; p++)
        for (int padding = 0; padding < 48; padding++) {
            memory.lasts = padding % 2;
            refuse_each_request(p, &memory, padding);
        }
}

static void each_thread_creation_can_fail(void **state) {
    memory.first = threads.first = 0;
    for (const program *p = programs; p < programs + PROGRAMS; p++)
        refuse_each_request(p, &threads, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_allocation_can_fail),
        cmocka_unit_test(each_thread_creation_can_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
