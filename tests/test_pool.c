#include "support.h"

#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

static weir_pool *pool_of(size_t count, size_t size) {
    weir_pool_options options = {.name = "blocks", .allocator = &test_memory.allocator};
    weir_pool *pool = weir_pool_new(count, size, &options);
    assert_non_null(pool);
    return pool;
}

/* Puts `count` buffers that each start with their number. */
typedef struct filler {
    weir_port *port;
    weir_out *out;
    int next, count;
    size_t size;
} filler;

static weir_status fill(weir_actor *self, void *state) {
    (void)self;
    filler *f = state;
    if (f->next == f->count) return WEIR_DONE;
    weir_bytes buffer;
    weir_status status = weir_pool_take(f->port, &buffer, f->size);
    if (status != WEIR_OK) return status;
    memcpy(buffer.data, &f->next, sizeof f->next);
    f->next++;
    weir_put(f->out, &buffer);
    return WEIR_OK;
}

static filler *add_filler(weir_graph *graph, weir_pool *pool, int count) {
    filler *f = weir_graph_alloc(graph, sizeof *f);
    weir_actor *actor = weir_actor_new(graph, "fill", fill, f);
    *f = (filler){weir_pool_port_new(actor, pool), weir_out_new(actor, &weir_bytes_type), 0, count,
                  sizeof(int)};
    return f;
}

/* Passes on the number in every tenth buffer. */
typedef struct filter {
    weir_in *in;
    weir_out *out;
} filter;

static weir_status keep_a_tenth(weir_actor *self, void *state) {
    (void)self;
    filter *f = state;
    weir_bytes buffer;
    int number;
    if (!weir_take(f->in, &buffer)) return WEIR_DONE;
    memcpy(&number, buffer.data, sizeof number);
    weir_bytes_release(&buffer);
    if (number % 10 == 0) weir_put(f->out, &(int){number / 10});
    return WEIR_OK;
}

static test_sink *add_filter(weir_graph *graph, weir_out *buffers) {
    filter *f = weir_graph_alloc(graph, sizeof *f);
    weir_actor *actor = weir_actor_new(graph, "filter", keep_a_tenth, f);
    *f = (filter){weir_in_new(actor, &weir_bytes_type), weir_out_new(actor, WEIR_TYPE(int))};
    weir_link(buffers, f->in, 0);
    return test_collect(f->out);
}

static void absurd_pools_are_refused(void **state) {
    (void)state;
    const size_t shapes[][3] = {{0, 1, 0},        {1, 0, 0}, {WEIR_MAX_BUFFERS + 1, 1, 0},
                                {1, SIZE_MAX, 0}, {1, 1, 3}, {4, SIZE_MAX / 2, 0},
                                {1, 1, 8192}};
    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        weir_pool_options options = {.name = "odd", .align = shapes[i][2]};
        assert_null(weir_pool_new(shapes[i][0], shapes[i][1], &options));
        assert_contains(weir_last_error()->message, "pool \"odd\"");
    }
}

static void lack_of_memory_leaves_nothing_behind(void **state) {
    (void)state;
    test_heap heap;
    weir_pool *pool = NULL;
    for (size_t call = 1; !pool; call++) {
        weir_pool_options options = {.allocator = test_heap_init(&heap)};
        heap.fail_at = call;
        pool = weir_pool_new(4, 100, &options);
        if (!pool) assert_status(weir_last_error()->status, WEIR_ENOMEM);
        weir_pool_free(pool);
        assert_int_equal(heap.bytes, 0);
    }
}

static void buffers_are_aligned_and_apart(void **state) {
    (void)state;
    weir_pool *pool = weir_pool_new(3, 700, &(weir_pool_options){.align = 512});
    weir_bytes buffers[3];
    for (int i = 0; i < 3; i++) {
        assert_ok(weir_pool_try_acquire(pool, &buffers[i], weir_pool_buffer_size(pool)));
        assert_int_equal(buffers[i].size, 700);
        assert_int_equal((uintptr_t)buffers[i].data % 512, 0);
        memset(buffers[i].data, i, 700);
    }
    for (int i = 0; i < 3; i++) assert_true(buffers[i].data[0] == i && buffers[i].data[699] == i);
    weir_bytes_release_many(buffers, 3);
    weir_pool_free(pool);
}

static void permit_returns_with_the_last_slice(void **state) {
    (void)state;
    weir_pool *pool = pool_of(1, 16);
    weir_bytes buffer, other;
    assert_ok(weir_pool_acquire(pool, &buffer, 16, WEIR_NEVER));
    weir_bytes slice = weir_bytes_slice(&buffer, 4, 4);
    weir_bytes_release(&buffer);
    assert_status(weir_pool_try_acquire(pool, &other, 1), WEIR_EAGAIN);
    assert_status(weir_pool_acquire(pool, &other, 1, weir_after(WEIR_MS)), WEIR_ETIMEOUT);
    assert_null(other.owner);
    weir_bytes_release(&slice);
    assert_int_equal(weir_pool_available(pool), 1);
    weir_pool_free(pool);
}

static void buffer_keeps_its_pool_alive(void **state) {
    (void)state;
    weir_pool *pool = pool_of(2, 16);
    weir_bytes buffer;
    assert_ok(weir_pool_try_acquire(pool, &buffer, 16));
    weir_pool_free(weir_pool_retain(pool));
    weir_pool_free(pool);
    size_t before = test_memory.bytes;
    memset(buffer.data, 0, buffer.size);
    weir_bytes_release(&buffer);
    assert_true(test_memory.bytes < before);
}

static void *map_pages(void *context, size_t size, size_t align) {
    (void)context, (void)align;
    void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return pages == MAP_FAILED ? NULL : pages;
}

static void unmap_pages(void *context, void *pages, size_t size) {
    (void)context;
    munmap(pages, size);
}

static void only_buffers_in_use_at_once_become_resident(void **state) {
    (void)state;
    enum { SIZE = 1 << 20, COUNT = 32 };
    const weir_allocator pages = {map_pages, unmap_pages, NULL};
    weir_pool *pool = weir_pool_new(COUNT, SIZE, &(weir_pool_options){.allocator = &pages});
    weir_bytes buffers[COUNT];
    for (int round = 0; round < COUNT; round++) {
        assert_ok(weir_pool_try_acquire(pool, buffers, SIZE));
        memset(buffers->data, 1, SIZE);
        weir_bytes_release(buffers);
    }
    int resident = 0;
    for (int i = 0; i < COUNT; i++) {
        assert_ok(weir_pool_try_acquire(pool, &buffers[i], SIZE));
        unsigned char *middle = buffers[i].data + SIZE / 2, flags;
        middle -= (uintptr_t)middle % (size_t)sysconf(_SC_PAGESIZE);
        assert_int_equal(mincore(middle, 1, &flags), 0);
        resident += flags & 1;
    }
    assert_in_range(resident, 1, 4); /* a huge page may cover its neighbours */
    weir_bytes_release_many(buffers, COUNT);
    weir_pool_free(pool);
}

static void oversized_item_is_refused_at_once_with_both_sizes(void **state) {
    weir_pool *pool = pool_of(1, 100);
    weir_bytes held, buffer;
    assert_ok(weir_pool_try_acquire(pool, &held, 100));
    assert_status(weir_pool_acquire(pool, &buffer, 101, WEIR_NEVER), WEIR_ELIMIT);
    assert_contains(weir_last_error()->message, "101 bytes");
    assert_contains(weir_last_error()->message, "100 bytes");
    assert_status(weir_pool_try_acquire(pool, &buffer, 101), WEIR_ELIMIT);
    weir_bytes_release(&held);

    filler *f = add_filler(*state, pool, 1);
    f->size = 4242;
    add_filter(*state, f->out);
    assert_run(*state, WEIR_ELIMIT);
    assert_contains(weir_graph_message(*state), "4242 bytes");
    assert_int_equal(weir_pool_available(pool), 1);
    weir_pool_free(pool);
}

static void filter_that_discards_keeps_the_source_going(void **state) {
    weir_pool *pool = pool_of(2, 64);
    test_sink *sink = add_filter(*state, add_filler(*state, pool, 10000)->out);
    assert_run(*state, WEIR_OK);
    assert_int_equal(sink->count, 1000);
    assert_true(sink->ordered);
    assert_int_equal(weir_pool_available(pool), 2); /* with the claim of the last turn */
    weir_pool_free(pool);
}

static void actors_share_one_buffer_of_a_pool_that_only_they_hold(void **state) {
    weir_pool *pool = pool_of(1, 64);
    test_sink *sinks[5];
    for (int i = 0; i < 5; i++) sinks[i] = add_filter(*state, add_filler(*state, pool, 500)->out);
    weir_pool_free(pool);
    assert_run(*state, WEIR_OK);
    for (int i = 0; i < 5; i++) assert_true(sinks[i]->count == 50 && sinks[i]->ordered);
}

static weir_status never(weir_actor *self, void *state) {
    (void)self, (void)state;
    return WEIR_EFAIL;
}

static void add_stalled_sink(weir_graph *graph, weir_out *buffers, size_t capacity) {
    weir_actor *actor = weir_actor_new(graph, "stalled", never, NULL);
    weir_timer_new(actor);
    weir_link(buffers, weir_in_new(actor, &weir_bytes_type), capacity);
}

static void stall_holds_no_more_than_it_must_and_cancel_returns_it(void **state) {
    weir_pool *roomy = pool_of(8, 64), *tight = pool_of(3, 64);
    filler *blocked = add_filler(*state, roomy, -1), *starved = add_filler(*state, tight, -1);
    add_stalled_sink(*state, blocked->out, 2);
    add_stalled_sink(*state, starved->out, 100);
    assert_ok(weir_graph_start(*state));
    assert_ok(weir_runtime_step(weir_graph_runtime(*state), WEIR_NEVER));
    assert_int_equal(weir_pool_available(roomy), 6); /* a full output claims nothing */
    assert_int_equal(starved->next, 3);

    weir_graph_cancel(*state);
    assert_status(weir_graph_wait(*state, WEIR_NEVER), WEIR_CANCELLED);
    assert_int_equal(weir_pool_available(roomy), 8);
    assert_int_equal(weir_pool_available(tight), 3);
    weir_pool_free(roomy);
    weir_pool_free(tight);
}

static void close_fails_those_who_wait(void **state) {
    weir_pool *pool = pool_of(1, 64);
    weir_bytes held, buffer;
    assert_ok(weir_pool_try_acquire(pool, &held, 1));
    add_filter(*state, add_filler(*state, pool, 1)->out);
    assert_ok(weir_graph_start(*state));
    weir_pool_close(pool);
    assert_status(weir_graph_wait(*state, WEIR_NEVER), WEIR_ECLOSED);
    assert_contains(weir_graph_message(*state), "blocks");
    assert_status(weir_pool_acquire(pool, &buffer, 1, WEIR_NEVER), WEIR_ECLOSED);
    weir_bytes_release(&held);
    weir_pool_free(pool);
}

static weir_status take_twice(weir_actor *self, void *port) {
    (void)self;
    weir_bytes buffers[2];
    weir_pool_take(*(weir_port **)port, &buffers[0], 1);
    weir_status status = weir_pool_take(*(weir_port **)port, &buffers[1], 1);
    weir_bytes_release_many(buffers, 2);
    return status == WEIR_OK ? WEIR_DONE : status;
}

static void second_take_in_a_turn_is_misuse(void **state) {
    weir_pool *pool = pool_of(2, 64);
    weir_port *port = weir_pool_port_new(weir_actor_new(*state, "greedy", take_twice, &port), pool);
    assert_run(*state, WEIR_EMISUSE);
    assert_contains(weir_graph_message(*state), "greedy");
    assert_int_equal(weir_pool_available(pool), 2);
    weir_pool_free(pool);
}

static void take_from_another_kind_of_port_is_misuse(void **state) {
    weir_semaphore *semaphore = weir_semaphore_new(2, NULL);
    weir_port *port =
        weir_permit_new(weir_actor_new(*state, "mistaken", take_twice, &port), semaphore, 1);
    assert_run(*state, WEIR_EMISUSE);
    assert_int_equal(weir_semaphore_available(semaphore), 2);
    weir_semaphore_free(semaphore);
}

static void missing_pool_is_a_construction_error(void **state) {
    assert_null(weir_pool_port_new(weir_actor_new(*state, "reader", never, NULL), NULL));
    assert_run(*state, WEIR_EINVAL);
    assert_contains(weir_graph_message(*state), "pool");
}

typedef struct racer {
    pthread_t thread;
    weir_pool *pool;
    uint64_t random;
    bool clashed;
} racer;

static void *race(void *state) {
    racer *r = state;
    for (int i = 0; i < 10000; i++) {
        uint64_t mark = test_random(&r->random);
        weir_time deadline = mark % 3 ? weir_after((weir_time)(mark % 20000)) : WEIR_NEVER;
        weir_bytes held[2];
        if (weir_pool_acquire(r->pool, &held[0], sizeof mark, deadline) != WEIR_OK) continue;
        memcpy(held[0].data, &mark, sizeof mark);
        if (weir_pool_try_acquire(r->pool, &held[1], sizeof mark) == WEIR_OK) {
            memset(held[1].data, 0, sizeof mark);
        }
        if (mark % 64 == 0) sched_yield();
        r->clashed |= memcmp(held[0].data, &mark, sizeof mark) != 0;
        weir_bytes_release_many(held, 2);
    }
    return NULL;
}

static void racing_threads_and_actors_never_share_or_lose_a_buffer(void **state) {
    weir_pool *pool = pool_of(3, 8);
    test_sink *sink = add_filter(*state, add_filler(*state, pool, 5000)->out);
    racer racers[4];
    for (size_t i = 0; i < COUNT_OF(racers); i++) {
        racers[i] = (racer){.pool = pool, .random = test_seed() + i};
        assert_int_equal(pthread_create(&racers[i].thread, NULL, race, &racers[i]), 0);
    }
    assert_run(*state, WEIR_OK);
    for (size_t i = 0; i < COUNT_OF(racers); i++) {
        pthread_join(racers[i].thread, NULL);
        assert_false(racers[i].clashed);
    }
    assert_true(sink->count == 500 && sink->ordered);
    assert_int_equal(weir_pool_available(pool), 3);
    weir_pool_free(pool);
}

static void port_that_claims_no_permit_gets_no_buffer(void **state) {
    weir_pool *pool = pool_of(1, 64);
    weir_bytes held;
    assert_ok(weir_pool_try_acquire(pool, &held, 1));
    weir_port *port = weir_pool_port_new(weir_actor_new(*state, "greedy", take_twice, &port), pool);
    weir_permit_set_count(port, 0);
    assert_run(*state, WEIR_EMISUSE);
    assert_contains(weir_graph_message(*state), "it claims one buffer");
    assert_int_equal(weir_pool_available(pool), 0);
    weir_bytes_release(&held);
    weir_pool_free(pool);
}

static weir_status take_the_permit(weir_actor *self, void *port) {
    (void)self;
    weir_permit_take(*(weir_port **)port);
    return WEIR_DONE;
}

static void permit_cannot_be_taken_without_its_buffer(void **state) {
    weir_pool *pool = pool_of(1, 64);
    weir_port *port =
        weir_pool_port_new(weir_actor_new(*state, "bare", take_the_permit, &port), pool);
    assert_run(*state, WEIR_EMISUSE);
    assert_int_equal(weir_pool_available(pool), 1);
    weir_pool_free(pool);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(absurd_pools_are_refused),
        cmocka_unit_test(lack_of_memory_leaves_nothing_behind),
        cmocka_unit_test(buffers_are_aligned_and_apart),
        cmocka_unit_test(only_buffers_in_use_at_once_become_resident),
        POOL_TEST(permit_returns_with_the_last_slice),
        POOL_TEST(buffer_keeps_its_pool_alive),
        BOTH_TEST(oversized_item_is_refused_at_once_with_both_sizes),
        BOTH_TEST(filter_that_discards_keeps_the_source_going),
        BOTH_TEST(actors_share_one_buffer_of_a_pool_that_only_they_hold),
        SIM_TEST(stall_holds_no_more_than_it_must_and_cancel_returns_it),
        BOTH_TEST(close_fails_those_who_wait),
        BOTH_TEST(second_take_in_a_turn_is_misuse),
        SIM_TEST(take_from_another_kind_of_port_is_misuse),
        SIM_TEST(missing_pool_is_a_construction_error),
        POOL_TEST(racing_threads_and_actors_never_share_or_lose_a_buffer),
        SIM_TEST(port_that_claims_no_permit_gets_no_buffer),
        SIM_TEST(permit_cannot_be_taken_without_its_buffer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
