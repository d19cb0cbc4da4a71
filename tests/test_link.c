/* Links, and taking and putting items. */
#include "probe.h"

static void link_keeps_order_at_any_capacity(void **state) {
    const size_t capacities[] = {0, 1, 2, 3, 7, 64, 1000, 100000};
    test_sink *sinks[COUNT_OF(capacities)];
    for (size_t i = 0; i < COUNT_OF(capacities); i++) {
        probe *relay = relay_of(test_source(*state, INT, 10000, WEIR_DONE), capacities[i]);
        sinks[i] = test_collect(relay->out);
    }
    assert_run(*state, WEIR_OK);
    for (size_t i = 0; i < COUNT_OF(capacities); i++) {
        assert_int_equal(sinks[i]->count, 10000);
        assert_true(sinks[i]->ordered);
    }
}

static void link_holds_exactly_its_capacity(void **state) {
    const size_t capacities[] = {0, 1, 2, 3, 100, 1025};
    probe *producers[COUNT_OF(capacities)];
    for (size_t i = 0; i < COUNT_OF(capacities); i++) {
        producers[i] = producer_new(*state, put_numbers);
        stalled(consumer_of(producers[i]->out, capacities[i], note_items));
    }
    start_and_settle(*state);
    assert_int_equal(producers[0]->turns, weir_type_capacity(INT));
    for (size_t i = 1; i < COUNT_OF(capacities); i++) {
        assert_int_equal(producers[i]->turns, capacities[i]);
    }
}

static void output_can_set_the_default_capacity_of_its_link(void **state) {
    probe *producers[2];
    for (size_t i = 0; i < 2; i++) {
        producers[i] = producer_new(*state, put_numbers);
        weir_out_set_capacity(producers[i]->out, 3);
        stalled(consumer_of(producers[i]->out, i == 0 ? 0 : 5, note_items));
    }
    start_and_settle(*state);
    assert_int_equal(producers[0]->turns, 3);
    assert_int_equal(producers[1]->turns, 5);
}

static void nothing_is_allocated_per_item(void **state) {
    test_collect(relay_of(test_source(*state, INT, 100000, WEIR_DONE), 8)->out);
    size_t before = test_memory.calls;
    assert_run(*state, WEIR_OK);
    assert_in_range(test_memory.calls - before, 0, 8);
}

static void taken_items_are_not_dropped(void **state) {
    test_sink *sink = test_collect(test_source(*state, &tracked_type, 5000, WEIR_DONE));
    assert_run(*state, WEIR_OK);
    assert_true(sink->ordered);
    assert_int_equal(tracked_taken, 5000);
    assert_int_equal(tracked_dropped, 0);
}

enum { LARGEST = 8192, PATTERNS = 50 };

static weir_status put_pattern(probe *p) {
    unsigned char item[LARGEST];
    memset(item, p->turns, sizeof item);
    weir_put_sized(p->out, item, weir_out_type(p->out)->size);
    return p->turns == PATTERNS ? WEIR_DONE : WEIR_OK;
}

static weir_status check_pattern(probe *p) {
    const weir_type *type = weir_in_type(p->in);
    unsigned char item[LARGEST];
    if ((uintptr_t)weir_peek(p->in) % type->align) return weir_fail(WEIR_EFAIL, "misaligned");
    if (!weir_take_sized(p->in, item, type->size)) {
        return p->turns == PATTERNS + 1 ? WEIR_DONE : weir_fail(WEIR_EFAIL, "too few");
    }
    for (size_t i = 0; i < type->size; i++) {
        if (item[i] != p->turns) return weir_fail(WEIR_EFAIL, "damaged");
    }
    return WEIR_OK;
}

static void items_of_any_size_arrive_whole_and_aligned(void **state) {
    const size_t shapes[][2] = {{1, 1}, {3, 1}, {8, 8}, {24, 8}, {256, 256}, {LARGEST, 4096}};
    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        probe *p = probe_new(*state, "producer", put_pattern);
        p->out =
            weir_out_new(p->actor, &(weir_type){"blob", shapes[i][0], shapes[i][1], 0, 0, NULL});
        consumer_of(p->out, 3, check_pattern);
    }
    assert_run(*state, WEIR_OK);
}

static void initial_items_come_first(void **state) {
    weir_out *out = test_source(*state, INT, 2, WEIR_DONE);
    probe *p = consumer_of(out, 2, note_items);
    assert_true(weir_preload(out, &(int){7}));
    assert_true(weir_preload(out, &(int){8}));
    assert_run(*state, WEIR_OK);
    assert_notes(p, 7, 8, 0, 1);
}

static weir_status count_round_the_cycle(probe *p) {
    int value;
    if (!weir_take(p->in, &value)) return WEIR_EFAIL;
    if (value == 1000) return WEIR_DONE;
    weir_put(p->out, &(int){value + 1});
    return WEIR_OK;
}

static void item_goes_round_a_cycle(void **state) {
    probe *p = producer_new(*state, count_round_the_cycle);
    p->in = weir_in_from(p->actor, relay_of(relay_of(p->out, 1)->out, 1)->out, 1);
    weir_preload(p->out, &(int){0});
    assert_run(*state, WEIR_OK);
    assert_int_equal(p->turns, 1001);
}

static void actor_can_be_linked_to_itself(void **state) {
    probe *p = producer_new(*state, count_round_the_cycle);
    p->in = weir_in_from(p->actor, p->out, 2);
    weir_preload(p->out, &(int){0});
    assert_run(*state, WEIR_OK);
    assert_int_equal(p->turns, 1001);
}

static weir_status peek_then_take(probe *p) {
    const int *next = weir_peek(p->in);
    if (!next) return WEIR_DONE;
    note(p, *next);
    int value;
    if (p->turns % 2 == 0) weir_take(p->in, &value);
    return WEIR_OK;
}

static void peeked_item_stays_for_the_next_turn(void **state) {
    probe *p = consumer_of(test_source(*state, INT, 3, WEIR_DONE), 2, peek_then_take);
    assert_run(*state, WEIR_OK);
    assert_notes(p, 0, 0, 1, 1, 2, 2);
}

static weir_status fill_with_try_put(probe *p) {
    note(p, (int64_t)weir_room(p->out));
    tracked item = tracked_make(0);
    int count = 0;
    for (; weir_try_put(p->out, &item); count++) item = tracked_make(0);
    note(p, count);
    note(p, (int64_t)weir_room(p->out));
    tracked_take(item);
    return WEIR_DONE;
}

static void refused_try_put_leaves_the_item_with_the_caller(void **state) {
    probe *p = probe_new(*state, "producer", fill_with_try_put);
    stalled(consumer_of(p->out = weir_out_new(p->actor, &tracked_type), 5, do_nothing));
    start_and_settle(*state);
    assert_notes(p, 5, 5, 0);
    assert_int_equal(tracked_dropped, 0);
}

static weir_status drain_with_try_take(probe *p) {
    note(p, (int64_t)weir_available(p->in));
    for (int value; weir_try_take(p->in, &value);) note(p, value);
    note(p, (int64_t)weir_available(p->in));
    note(p, weir_peek(p->in) == NULL);
    note(p, weir_in_status(p->in));
    return WEIR_DONE;
}

static void try_take_stops_at_what_is_there(void **state) {
    weir_out *out = silence(*state);
    probe *p = consumer_of(out, 4, drain_with_try_take);
    weir_preload(out, &(int){7});
    weir_preload(out, &(int){8});
    assert_run(*state, WEIR_OK);
    assert_notes(p, 2, 7, 8, 0, true, WEIR_OK);
}

enum { STREAM = 50000 };

/* Puts a random part of the room, by a random method. `context` is the generator. */
static weir_status put_some(probe *p) {
    int64_t *next = &p->notes[0];
    size_t room;
    int *slots = NULL;
    if (test_random(p->context) % 2) {
        slots = weir_out_span(p->out, &room);
    } else {
        room = weir_room(p->out);
    }
    if (room == 0) return weir_fail(WEIR_EFAIL, "no room in a turn");
    size_t wanted = test_random(p->context) % (room + 1);
    size_t count = 0;
    for (; count < wanted && *next < STREAM; count++) {
        int value = (int)(*next)++;
        if (slots) {
            slots[count] = value;
        } else {
            weir_put(p->out, &value);
        }
    }
    if (slots) weir_out_advance(p->out, count);
    return *next == STREAM ? WEIR_DONE : WEIR_OK;
}

static weir_status take_some(probe *p) {
    int64_t *next = &p->notes[0];
    size_t there;
    const int *items = NULL;
    if (test_random(p->context) % 2) {
        items = weir_in_span(p->in, &there);
    } else {
        there = weir_available(p->in);
    }
    if (there == 0) return weir_in_status(p->in) == WEIR_DONE ? WEIR_DONE : WEIR_EFAIL;
    size_t count = test_random(p->context) % (there + 1);
    for (size_t i = 0; i < count; i++) {
        int value = items ? items[i] : -1;
        if (!items) weir_take(p->in, &value);
        if (value != (*next)++) return weir_fail(WEIR_EFAIL, "%d is out of order", value);
    }
    if (items) weir_in_advance(p->in, count);
    return WEIR_OK;
}

static void spans_and_loops_mix_across_the_end_of_the_ring(void **state) {
    uint64_t seeds[] = {test_seed(), ~test_seed()};
    probe *producer = producer_new(*state, put_some);
    probe *consumer = consumer_of(producer->out, 37, take_some);
    producer->context = &seeds[0];
    consumer->context = &seeds[1];
    assert_run(*state, WEIR_OK);
    assert_int_equal(consumer->notes[0], STREAM);
}

static weir_status change_in_place_then_take(probe *p) {
    if (p->turns > 1) return note_items(p);
    size_t count;
    *(int *)weir_in_span(p->in, &count) = 9;
    return WEIR_OK;
}

static void span_can_be_changed_in_place(void **state) {
    probe *p = consumer_of(test_source(*state, INT, 2, WEIR_DONE), 2, change_in_place_then_take);
    assert_run(*state, WEIR_OK);
    assert_notes(p, 9, 1);
}

static void inline_calls_exist_as_symbols(void **state) {
    void (*volatile symbols[])(void) = {
        (void (*)(void))weir_take_sized, (void (*)(void))weir_try_take_sized,
        (void (*)(void))weir_put_sized, (void (*)(void))weir_try_put_sized};
    for (size_t i = 0; i < COUNT_OF(symbols); i++) assert_true(symbols[i] != NULL);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        BOTH_TEST(link_keeps_order_at_any_capacity),
        SIM_TEST(link_holds_exactly_its_capacity),
        SIM_TEST(output_can_set_the_default_capacity_of_its_link),
        BOTH_TEST(nothing_is_allocated_per_item),
        BOTH_TEST(taken_items_are_not_dropped),
        BOTH_TEST(items_of_any_size_arrive_whole_and_aligned),
        BOTH_TEST(initial_items_come_first),
        BOTH_TEST(item_goes_round_a_cycle),
        BOTH_TEST(actor_can_be_linked_to_itself),
        BOTH_TEST(peeked_item_stays_for_the_next_turn),
        SIM_TEST(refused_try_put_leaves_the_item_with_the_caller),
        BOTH_TEST(try_take_stops_at_what_is_there),
        BOTH_TEST(spans_and_loops_mix_across_the_end_of_the_ring),
        BOTH_TEST(span_can_be_changed_in_place),
        cmocka_unit_test(inline_calls_exist_as_symbols),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
