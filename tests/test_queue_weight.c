/* Queues that are bounded by the bytes that their items keep alive. */
#include "probe.h"

#include <weir/snapshot.h>

#define MIB ((size_t)1 << 20)

enum { ITEMS = 300 };

/* Blocks that take no memory, and count as if they did. */
typedef struct block {
    uint64_t size; /* the default capacities below are for items of 8 bytes */
} block;

static atomic_size_t alive, peak;

static void drop_block(block *b) { alive -= b->size; }

static void weigh_block(const block *b, weir_weight *weight) { weight->bytes += b->size; }

WEIR_DEFINE_TYPE(block_type, block, drop_block, NULL, weigh_block);

static block make_block(size_t size) {
    size_t bytes = atomic_fetch_add(&alive, size) + size;
    for (size_t most = peak; most < bytes;) atomic_compare_exchange_weak(&peak, &most, bytes);
    return (block){size};
}

static queue queue_of_blocks(size_t capacity, size_t max_weight) {
    queue q;
    assert_int_equal(alive, 0);
    peak = 0;
    weir_queue_options options = {.max_weight = max_weight, .allocator = &test_memory.allocator};
    assert_ok(weir_queue_new(&q.sender, &q.receiver, &block_type, capacity, &options));
    return q;
}

/* Sends blocks until the queue is full, and returns how many. */
static size_t fill(queue q, size_t size) {
    size_t count = 0;
    block b;
    while (b = make_block(size), weir_try_send(q.sender, &b) == WEIR_OK) count++;
    drop_block(&b);
    return count;
}

static void drain(queue q, size_t count) {
    for (block b; count--; drop_block(&b)) assert_ok(weir_try_receive(q.receiver, &b));
}

static void queue_is_full_at_its_count_or_its_weight(void **state) {
    static const struct {
        size_t capacity, max_weight, size, fit;
    } cases[] = {{0, 0, 10, 1024}, {0, 0, MIB / 8, 8},      {0, 0, 5 * MIB, 2},
                 {50, 0, MIB, 50}, {50, 2000, 100, 20},     {0, SIZE_MAX, MIB, 1024},
                 {1, 10, MIB, 1},  {0, 0, SIZE_MAX / 2, 2}, {5, 1, 0, 5}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        queue q = queue_of_blocks(cases[i].capacity, cases[i].max_weight);
        for (int round = 0; round < 3; round++) {
            assert_int_equal(fill(q, cases[i].size), cases[i].fit);
            drain(q, 1);
            assert_int_equal(fill(q, cases[i].size), 1);
            drain(q, cases[i].fit);
        }
        queue_close(q);
    }
}

static void slices_of_one_block_weigh_it_once(void **state) {
    queue q = queue_of(&weir_bytes_type, 0);
    weir_bytes whole, slice;
    assert_ok(weir_bytes_new(&whole, MIB / 2, NULL));
    size_t count = 0;
    while (slice = weir_bytes_slice(&whole, 0, 1), weir_try_send(q.sender, &slice) == WEIR_OK)
        count++;
    assert_int_equal(count, weir_type_capacity(&weir_bytes_type));
    weir_bytes_release(&slice);
    weir_bytes_release(&whole);
    queue_close(q);
}

static void send_many_stops_at_the_weight(void **state) {
    queue q = queue_of_blocks(0, 0);
    block blocks[ITEMS] = {0};
    for (size_t i = 0; i < ITEMS; i++) blocks[i] = make_block(MIB / 16);
    size_t sent;
    assert_status(weir_send_many(q.sender, blocks, ITEMS, &sent, 0), WEIR_EAGAIN);
    assert_in_range(sent, 16, 19);
    weir_type_drop(&block_type, blocks + sent, ITEMS - sent);
    queue_close(q);
}

static weir_status send_a_block(void *sender) {
    block b = make_block(1);
    return weir_send(sender, &b, WEIR_NEVER);
}

static void thread_waits_until_the_queue_is_light(void **state) {
    queue q = queue_of_blocks(0, 0);
    assert_int_equal(fill(q, MIB / 4), 4);
    caller c;
    caller_block(&c, send_a_block, q.sender);
    drain(q, 1);
    assert_ok(caller_join(&c));
    drain(q, 4);
    queue_close(q);
}

typedef struct contender {
    caller caller;
    weir_sender *sender;
    sem_t *sent;
    atomic_bool done;
} contender;

static weir_status send_and_say_so(void *context) {
    contender *c = context;
    block b = make_block(MIB / 256);
    weir_status status = weir_send(c->sender, &b, WEIR_NEVER);
    c->done = true;
    sem_post(c->sent);
    return status;
}

static void senders_that_wait_for_weight_are_served_in_order(void **state) {
    queue q = queue_of_blocks(0, 0);
    assert_int_equal(fill(q, MIB / 256), 256);
    sem_t sent;
    sem_init(&sent, 0, 0);
    contender line[16];
    for (size_t i = 0; i < COUNT_OF(line); i++) {
        line[i] = (contender){.sender = q.sender, .sent = &sent};
        caller_block(&line[i].caller, send_and_say_so, &line[i]);
    }
    size_t in_order = 0;
    for (size_t i = 0; i < COUNT_OF(line); i++) {
        drain(q, 1);
        in_order += await(&sent) && line[i].done;
    }
    for (size_t i = 0; i < COUNT_OF(line); i++) assert_ok(caller_join(&line[i].caller));
    queue_close(q);
    assert_int_equal(in_order, COUNT_OF(line));
}

/* Its `context` points to the size of its blocks. */
static weir_status put_while_there_is_room(probe *p) {
    for (; weir_room(p->out) && p->noted < ITEMS; p->noted++) {
        block b = make_block(*(size_t *)p->context);
        weir_put(p->out, &b);
    }
    return p->noted < ITEMS ? WEIR_OK : WEIR_DONE;
}

static weir_status put_three_at_once(probe *p) {
    if (weir_room(p->out) < 3) return WEIR_YIELD;
    for (int i = 0; i < 3; i++, p->noted++) {
        block b = make_block(*(size_t *)p->context);
        weir_put(p->out, &b);
    }
    return p->noted < ITEMS ? WEIR_OK : WEIR_DONE;
}

static weir_status take_slowly(probe *p) {
    block b;
    if (!weir_take(p->in, &b)) return WEIR_DONE;
    drop_block(&b);
    note(p, 0);
    if (p->port) weir_timer_after(p->port, WEIR_MS);
    return WEIR_OK;
}

/* Runs senders of blocks of `size` into receivers, which in a simulation are slower. */
static void run_through_a_queue(weir_graph *g, probe_turn *put, size_t size, size_t senders,
                                size_t receivers) {
    queue q = queue_of_blocks(0, 0);
    for (size_t i = 0; i < senders; i++) {
        probe *p = probe_new(g, "put", put);
        p->context = &size;
        weir_link_sender(p->out = weir_out_new(p->actor, &block_type),
                         weir_sender_retain(q.sender));
    }
    probe *takers[2];
    for (size_t i = 0; i < receivers; i++) {
        probe *p = takers[i] = probe_new(g, "take", take_slowly);
        p->in = weir_in_new(p->actor, &block_type);
        weir_link_receiver(weir_receiver_retain(q.receiver), p->in);
        if (weir_runtime_fd(weir_graph_runtime(g)) >= 0)
            weir_timer_after(p->port = weir_timer_new(p->actor), WEIR_MS);
    }
    queue_close(q);
    assert_run(g, WEIR_OK);
    size_t taken = 0;
    for (size_t i = 0; i < receivers; i++) taken += takers[i]->noted;
    assert_int_equal(taken, senders * ITEMS);
    assert_int_equal(alive, 0);
}

static void output_is_held_back_by_weight(void **state) {
    run_through_a_queue(*state, put_while_there_is_room, MIB / 16, 1, 1);
    assert_in_range(peak, MIB, MIB + MIB / 4);
}

static void crowd_of_outputs_is_held_back_by_weight(void **state) {
    run_through_a_queue(*state, put_while_there_is_room, 5 * MIB, 40, 2);
    /* Two in the queue, one with each receiver, and one for each sender that is at work or next. */
    assert_in_range(peak / (5 * MIB), 2, 5 + 2 * weir_runtime_workers(weir_graph_runtime(*state)));
}

static void output_that_waits_for_room_for_several_heavy_items_gets_it(void **state) {
    run_through_a_queue(*state, put_three_at_once, 5 * MIB, 1, 1);
    assert_int_equal(peak / (5 * MIB), 4);
}

static void wait_for_a_heavy_queue_can_be_a_deadlock(void **state) {
    queue q = queue_of_blocks(0, 0);
    assert_int_equal(fill(q, MIB), 2);
    probe *p = probe_new(*state, "cycle", do_nothing);
    weir_link_sender(weir_out_new(p->actor, &block_type), q.sender);
    weir_link_receiver(q.receiver, weir_in_new(p->actor, &block_type));
    assert_run(*state, WEIR_EDEADLOCK);
    assert_int_equal(p->turns, 0);
}

static void snapshot_shows_the_weight_and_that_the_queue_is_full(void **state) {
    queue q = queue_of_blocks(0, 0);
    assert_int_equal(fill(q, MIB / 4), 4);
    weir_link_sender(weir_out_new(probe_new(*state, "put", do_nothing)->actor, &block_type),
                     q.sender);
    start_and_settle(*state);
    weir_snapshot *snapshot = weir_snapshot_new(*state);
    assert_int_equal(snapshot->ports[0].limit, 4);
    assert_int_equal(snapshot->ports[0].bytes, MIB + 4 * sizeof(block));
    weir_snapshot_free(snapshot);
    weir_receiver_close(q.receiver);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SIM_TEST(queue_is_full_at_its_count_or_its_weight),
        cmocka_unit_test(slices_of_one_block_weigh_it_once),
        SIM_TEST(send_many_stops_at_the_weight),
        SIM_TEST(thread_waits_until_the_queue_is_light),
        SIM_TEST(senders_that_wait_for_weight_are_served_in_order),
        SIM_TEST(output_is_held_back_by_weight),
        BOTH_TEST(crowd_of_outputs_is_held_back_by_weight),
        SIM_TEST(output_that_waits_for_room_for_several_heavy_items_gets_it),
        BOTH_TEST(wait_for_a_heavy_queue_can_be_a_deadlock),
        SIM_TEST(snapshot_shows_the_weight_and_that_the_queue_is_full),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
