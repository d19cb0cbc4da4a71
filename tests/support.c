#include "support.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>

static void check(weir_status actual, weir_status expected, const char *message, const char *file,
                  int line) {
    if (actual == expected) return;
    print_error("expected %d (%s), got %d (%s): %s\n", expected, weir_status_text(expected), actual,
                weir_status_text(actual), message);
    _fail(file, line);
}

void test_check_status(weir_status actual, weir_status expected, const char *file, int line) {
    check(actual, expected, weir_last_error()->message, file, line);
}

void test_check_run(weir_graph *graph, weir_status expected, const char *file, int line) {
    weir_status result = weir_graph_run(graph);
    check(result, expected, weir_graph_message(graph), file, line);
}

void test_check_contains(const char *text, const char *part, const char *file, int line) {
    if (strstr(text, part)) return;
    print_error("`%s` is not in `%s`\n", part, text);
    _fail(file, line);
}

static uint64_t setting(const char *name, uint64_t otherwise) {
    const char *text = getenv(name);
    return text ? strtoull(text, NULL, 10) : otherwise;
}

uint64_t test_seed(void) {
    static uint64_t seed;
    static bool chosen;
    if (!chosen) {
        chosen = true;
        seed = setting("WEIR_TEST_SEED", (uint64_t)weir_now());
        print_message("WEIR_TEST_SEED=%" PRIu64 "\n", seed);
    }
    return seed;
}

/* SplitMix64. */
uint64_t test_random(uint64_t *state) {
    uint64_t x = *state += UINT64_C(0x9e3779b97f4a7c15);
    x = (x ^ (x >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
    x = (x ^ (x >> 27)) * UINT64_C(0x94d049bb133111eb);
    return x ^ (x >> 31);
}

static void *heap_allocate(void *context, size_t size, size_t align) {
    test_heap *heap = context;
    if (atomic_fetch_add(&heap->calls, 1) + 1 == heap->fail_at) return NULL;
    void *block = weir_allocate(NULL, size, align);
    if (!block) return NULL;
    size_t bytes = atomic_fetch_add(&heap->bytes, size) + size;
    size_t peak = heap->peak;
    while (peak < bytes && !atomic_compare_exchange_weak(&heap->peak, &peak, bytes)) continue;
    return block;
}

static void heap_free(void *context, void *block, size_t size) {
    test_heap *heap = context;
    heap->bytes -= size;
    weir_deallocate(NULL, block, size);
}

const weir_allocator *test_heap_init(test_heap *heap) {
    heap->allocator = (weir_allocator){heap_allocate, heap_free, heap};
    heap->calls = heap->bytes = heap->peak = heap->fail_at = 0;
    return &heap->allocator;
}

weir_runtime *test_pool(const weir_allocator *allocator) {
    size_t workers = (size_t)setting("WEIR_TEST_WORKERS", 2);
    return weir_runtime_new(&(weir_runtime_options){.workers = workers, .allocator = allocator});
}

weir_runtime *test_simulation(uint64_t seed, const weir_allocator *allocator) {
    return weir_runtime_new(
        &(weir_runtime_options){.kind = WEIR_SIMULATION, .seed = seed, .allocator = allocator});
}

test_heap test_memory;
atomic_long tracked_made, tracked_taken, tracked_dropped;

static int setup(void **state, weir_runtime *runtime) {
    tracked_made = tracked_taken = tracked_dropped = 0;
    assert_non_null(runtime);
    *state = weir_graph_new(&(weir_graph_options){.runtime = runtime});
    return *state ? 0 : -1;
}

int test_pool_setup(void **state) { return setup(state, test_pool(test_heap_init(&test_memory))); }

int test_simulation_setup(void **state) {
    return setup(state, test_simulation(test_seed(), test_heap_init(&test_memory)));
}

int test_teardown(void **state) {
    weir_runtime *runtime = weir_graph_runtime(*state);
    assert_ok(weir_graph_free(*state));
    assert_ok(weir_runtime_free(runtime));
    assert_int_equal(test_memory.bytes, 0);
    assert_int_equal(tracked_made, tracked_taken + tracked_dropped);
    return 0;
}

tracked tracked_make(int value) {
    tracked item = {malloc(sizeof value)};
    if (!item.value) abort();
    *item.value = value;
    tracked_made++;
    return item;
}

int tracked_take(tracked item) {
    int value = *item.value;
    free(item.value);
    tracked_taken++;
    return value;
}

static void tracked_drop(void *item) {
    free(((tracked *)item)->value);
    tracked_dropped++;
}

static weir_status tracked_clone(void *copy, const void *item) {
    *(tracked *)copy = tracked_make(*((const tracked *)item)->value);
    return WEIR_OK;
}

const weir_type tracked_type = {"tracked",    sizeof(tracked), _Alignof(tracked),
                                tracked_drop, tracked_clone,   NULL};

typedef struct source {
    weir_out *out;
    int next, count;
    weir_status ending;
} source;

static weir_status source_turn(weir_actor *self, void *state) {
    source *s = state;
    if (s->next == s->count) {
        return s->ending < 0 ? weir_fail(s->ending, "source broke") : s->ending;
    }
    if (weir_out_type(s->out)->drop) {
        tracked item = tracked_make(s->next);
        weir_put(s->out, &item);
    } else {
        weir_put(s->out, &s->next);
    }
    s->next = s->next == INT32_MAX ? 0 : s->next + 1;
    return WEIR_OK;
}

weir_out *test_source(weir_graph *graph, const weir_type *type, int count, weir_status ending) {
    source *s = weir_graph_alloc(graph, sizeof *s);
    if (!s) return NULL;
    weir_out *out = weir_out_new(weir_actor_new(graph, "source", source_turn, s), type);
    *s = (source){.out = out, .count = count, .ending = ending};
    return out;
}

static weir_status sink_turn(weir_actor *self, void *state) {
    test_sink *s = state;
    int value = 0;
    tracked item;
    bool owning = weir_in_type(s->in)->drop;
    if (!(owning ? weir_take(s->in, &item) : weir_take(s->in, &value))) {
        s->ending = weir_in_status(s->in);
        return WEIR_DONE;
    }
    if (owning) value = tracked_take(item);
    if (value != s->count) s->ordered = false;
    if ((size_t)s->count < COUNT_OF(s->first)) s->first[s->count] = value;
    s->sum += value;
    return ++s->count == s->limit ? WEIR_DONE : WEIR_OK;
}

static weir_status sink_finish(weir_actor *self, void *state, weir_status outcome) {
    test_sink *s = state;
    s->outcome = outcome;
    s->finishes++;
    return WEIR_OK;
}

test_sink *test_sink_new(weir_graph *graph, const weir_type *type) {
    test_sink *s = weir_graph_alloc(graph, sizeof *s);
    if (!s) return NULL;
    weir_actor_options options = {
        .name = "sink", .turn = sink_turn, .state = s, .finish = sink_finish};
    s->ordered = true;
    s->in = weir_in_new(weir_actor_new_with(graph, &options), type);
    return s->in ? s : NULL;
}

test_sink *test_collect(weir_out *out) {
    test_sink *s = test_sink_new(weir_actor_graph(weir_port_actor(out)), weir_out_type(out));
    if (s) weir_link(out, s->in, 0);
    return s;
}

test_output test_run(const char *format, ...) {
    char command[4096];
    int start = snprintf(command, sizeof command, "PATH='%s':$PATH; ", WEIR_BIN_DIR);
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(command + start, sizeof command - (size_t)start, format, arguments);
    va_end(arguments);
    assert_in_range(start + length, 0, sizeof command - 1);

    FILE *stream = popen(command, "r"); /* NOLINT(cert-env33-c): running a command is the job */
    assert_non_null(stream);
    test_output output = {0};
    output.text[fread(output.text, 1, sizeof output.text - 1, stream)] = '\0';
    while (fread(command, 1, sizeof command, stream) > 0) continue;
    int status = pclose(stream);
    output.status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    return output;
}
