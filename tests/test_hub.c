#include "probe.h"

#include <stdlib.h>
#include <weir/hub.h>

#define HUB(...) (&(weir_hub_options){__VA_ARGS__})
#define LAG(...) (&(weir_from_hub_options){__VA_ARGS__})
#define TRACKED (&tracked_type)

/* A subscriber in a graph of its own, which has started. */
typedef struct guest {
    weir_graph *graph;
    test_sink *sink;
    weir_semaphore *gate; /* if it is slow: a permit for each item */
} guest;

static weir_status pass_with_permit(probe *p) {
    int value;
    if (!weir_take(p->in, &value)) return WEIR_DONE;
    weir_permit_take(p->port);
    weir_put(p->out, &value);
    return WEIR_OK;
}

static guest guest_new(weir_graph *g, weir_hub *hub, int limit) {
    guest s = {.graph = sibling_of(g)};
    s.sink = test_collect(weir_from_hub(s.graph, hub, NULL));
    s.sink->limit = limit;
    assert_ok(weir_graph_start(s.graph));
    return s;
}

/* Its link holds 2. */
static guest slow_guest_new(weir_graph *g, weir_hub *hub, const weir_from_hub_options *options) {
    guest s = {.graph = sibling_of(g), .gate = weir_semaphore_new(0, NULL)};
    probe *p = consumer_of(weir_from_hub(s.graph, hub, options), 2, pass_with_permit);
    p->port = weir_permit_new(p->actor, s.gate, 1);
    s.sink = test_collect(p->out = weir_out_new(p->actor, INT));
    assert_ok(weir_graph_start(s.graph));
    return s;
}

static void guest_free(guest s) {
    weir_graph_free(s.graph);
    weir_semaphore_free(s.gate);
}

/* Asserts that it ends with `result` and `count` items, of which the first is `first`. */
static void assert_got(guest s, weir_status result, int first, int count) {
    assert_result(s.graph, result);
    assert_int_equal(s.sink->count, count);
    for (int i = 0; i < count && i < 256; i++) assert_int_equal(s.sink->first[i], first + i);
    guest_free(s);
}

static weir_hub *queued_hub(weir_graph *g, weir_sender **sender, const weir_hub_options *options) {
    queue q = queue_of(INT, 0);
    *sender = q.sender;
    return weir_hub_new(weir_from_queue(g, q.receiver, NULL), options);
}

static void send_numbers(weir_graph *g, weir_sender *sender, int first, int count) {
    for (int i = first; i < first + count; i++) assert_ok(weir_try_send(sender, &i));
    settle(g);
}

static void assert_explains(weir_graph *g, const char *part) {
    char text[2048] = "";
    FILE *file = fmemopen(text, sizeof text - 1, "w");
    assert_ok(weir_explain(g, file));
    fclose(file);
    assert_contains(text, part);
}

static void every_subscriber_gets_every_item(void **state) {
    weir_hub *hub = weir_hub_new(test_source(*state, TRACKED, 3000, WEIR_DONE),
                                 HUB(.capacity = 7, .subscribers = 5));
    test_sink *inside = test_collect(weir_from_hub(*state, hub, NULL));
    assert_ok(weir_graph_start(*state));
    guest guests[4];
    for (int i = 0; i < 4; i++) guests[i] = guest_new(*state, hub, 0);
    assert_result(*state, WEIR_OK);
    assert_true(inside->ordered && inside->count == 3000);
    for (int i = 0; i < 4; i++) assert_got(guests[i], WEIR_OK, 0, 3000);
    assert_got(guest_new(*state, hub, 0), WEIR_OK, 0, 0);
    weir_hub_free(hub);
}

static void subscribers_come_and_go_while_items_flow(void **state) {
    weir_hub *hub = weir_hub_new(test_source(*state, TRACKED, -1, WEIR_DONE), HUB(.capacity = 16));
    assert_ok(weir_graph_start(*state));
    uint64_t seed = test_seed();
    guest guests[5] = {0};
    for (size_t i = 0; i < 100 + COUNT_OF(guests); i++) {
        guest *s = &guests[i % COUNT_OF(guests)];
        if (s->graph) {
            assert_result(s->graph, WEIR_OK);
            assert_got(*s, WEIR_OK, s->sink->first[0], s->sink->limit);
        }
        if (i < 100) *s = guest_new(*state, hub, 1 + (int)(test_random(&seed) % 200));
    }
    weir_hub_free(hub);
    assert_result(*state, WEIR_OK);
}

static void stream_waits_for_a_subscriber_who_gets_nothing_stale(void **state) {
    weir_sender *sender;
    weir_hub *hub = queued_hub(*state, &sender, NULL);
    start_and_settle(*state);
    send_numbers(*state, sender, 0, 10);
    assert_explains(*state, "for its new subscriber port");
    assert_got(guest_new(*state, hub, 10), WEIR_OK, 0, 10);
    guest slow = slow_guest_new(*state, hub, NULL);
    send_numbers(*state, sender, 10, 10);
    guest second = guest_new(*state, hub, 0);
    send_numbers(*state, sender, 20, 10);
    assert_explains(second.graph, "for an item from \"hub\"");
    weir_sender_close(sender);
    assert_got(second, WEIR_OK, 20, 10);
    weir_semaphore_release(slow.gate, 100);
    assert_got(slow, WEIR_OK, 10, 20);
    weir_hub_free(hub);
}

static void hub_that_discards_never_waits_for_a_subscriber(void **state) {
    weir_sender *sender;
    weir_hub *hub = queued_hub(*state, &sender, HUB(.capacity = 2, .discards = true));
    start_and_settle(*state);
    send_numbers(*state, sender, 0, 100);
    guest s = guest_new(*state, hub, 0);
    send_numbers(*state, sender, 100, 10);
    weir_sender_close(sender);
    assert_got(s, WEIR_OK, 100, 10);
    weir_hub_free(hub);
}

static void slow_subscriber_holds_the_stream_back_until_it_leaves(void **state) {
    weir_hub *hub = weir_hub_new(test_source(*state, INT, 100, WEIR_DONE), HUB(.capacity = 8));
    guest fast = guest_new(*state, hub, 0), slow = slow_guest_new(*state, hub, NULL);
    start_and_settle(*state);
    assert_int_equal(fast.sink->count, 8 + 2);
    assert_explains(*state, "for the readers of \"hub\"");
    weir_semaphore_release(slow.gate, 2);
    settle(*state);
    assert_int_equal(fast.sink->count, 8 + 2 + 2);
    weir_graph_fail(slow.graph, weir_fail(WEIR_EFAIL, "its own trouble"));
    assert_got(slow, WEIR_EFAIL, 0, 2);
    assert_got(fast, WEIR_OK, 0, 100);
    assert_result(*state, WEIR_OK);
    weir_hub_free(hub);
}

static void lagging_subscribers_lose_items_or_are_cut_off(void **state) {
    weir_counter dropped = {0};
    weir_hub *hub = weir_hub_new(test_source(*state, INT, 200, WEIR_DONE), HUB(.capacity = 8));
    guest fast = guest_new(*state, hub, 0);
    guest lossy = slow_guest_new(*state, hub, LAG(.lag = WEIR_LAG_DROPS, .dropped = &dropped));
    guest stalled = slow_guest_new(*state, hub, LAG(.lag = WEIR_LAG_FAILS));
    assert_run(*state, WEIR_OK);
    assert_got(fast, WEIR_OK, 0, 200);
    assert_result(stalled.graph, WEIR_ELIMIT);
    assert_contains(weir_graph_message(stalled.graph), "cut off from hub \"hub\", 8 items behind");
    guest_free(stalled);

    weir_semaphore_release(lossy.gate, 100);
    assert_result(lossy.graph, WEIR_OK);
    int count = lossy.sink->count;
    assert_in_range(count, 4, 2 + 8);
    assert_int_equal(weir_counter_read(&dropped), 200 - count);
    for (int i = 2; i < count; i++) assert_int_equal(lossy.sink->first[i], 200 - count + i);
    guest_free(lossy);
    weir_hub_free(hub);
}

static void weigh_by_value(const void *item, weir_weight *weight) {
    weight->bytes += *(const int *)item < 5 ? 1 : WEIR_DEFAULT_WEIGHT / 4;
}

static void buffer_is_bounded_in_bytes(void **state) {
    weir_type type = *INT;
    type.weigh = weigh_by_value;
    int items[50];
    for (int i = 0; i < 50; i++) items[i] = i;
    weir_hub *hub = weir_hub_new(weir_array(*state, &type, items, 50, NULL), NULL);
    probe *slow = stalled(consumer_of(weir_from_hub(*state, hub, NULL), 1, do_nothing));
    probe *fast = consumer_of(weir_from_hub(*state, hub, NULL), 0, note_items);
    weir_hub_free(hub);
    start_and_settle(*state);
    assert_int_equal(slow->turns, 0);
    assert_int_equal(fast->noted, 5 + 4);
}

WEIR_MAP(fill_buffer, uint64_t, weir_bytes, void)(const uint64_t *n, weir_bytes *b, void *context) {
    return WEIR_OK;
}

WEIR_EACH(count_buffer, weir_bytes, int)(const weir_bytes *buffer, int *count) {
    ++*count;
    return WEIR_OK;
}

static void item_that_all_have_had_is_dropped_at_once(void **state) {
    weir_pool *pool = weir_pool_new(1, 8, NULL);
    weir_hub *hub = weir_hub_new(weir_map(weir_range(*state, 0, 100, NULL), fill_buffer(NULL),
                                          &(weir_callback_options){.pool = pool}),
                                 NULL);
    int counts[2] = {0};
    for (int i = 0; i < 2; i++)
        weir_for_each(weir_from_hub(*state, hub, NULL), count_buffer(&counts[i]), NULL);
    assert_run(*state, WEIR_OK);
    assert_true(counts[0] == 100 && counts[1] == 100);
    assert_int_equal(weir_pool_available(pool), 1);
    weir_hub_free(hub);
    weir_pool_free(pool);
}

static void error_comes_behind_the_items(void **state) {
    weir_hub *hub = weir_hub_new(test_source(*state, TRACKED, 100, WEIR_EINVAL), NULL);
    test_sink *inside = test_collect(weir_from_hub(*state, hub, NULL));
    guest outside = guest_new(*state, hub, 0);
    assert_run(*state, WEIR_EINVAL);
    assert_int_equal(inside->count, 100);
    assert_status(inside->outcome, WEIR_EINVAL);
    assert_got(outside, WEIR_EINVAL, 0, 100);
    guest late = guest_new(*state, hub, 0);
    weir_hub_free(hub);
    assert_result(late.graph, WEIR_EINVAL);
    assert_contains(weir_graph_message(late.graph), "source broke");
    guest_free(late);
}

static void handle_outlives_a_cancelled_graph(void **state) {
    weir_graph *g = sibling_of(*state);
    weir_hub *hub = weir_hub_new(silence(g), HUB(.name = "ticks"));
    guest s = guest_new(g, hub, 0);
    assert_ok(weir_graph_start(g));
    weir_graph_free(g);
    assert_result(s.graph, WEIR_CANCELLED);
    assert_contains(weir_graph_message(s.graph), "hub \"ticks\" was cancelled");
    guest_free(s);
    assert_got(guest_new(*state, weir_hub_retain(hub), 0), WEIR_CANCELLED, 0, 0);
    weir_hub_free(hub);
    weir_hub_free(hub);
}

static void stop_ends_a_hub_without_subscribers(void **state) {
    weir_hub *hub = weir_hub_new(test_source(*state, TRACKED, -1, WEIR_DONE), NULL);
    start_and_settle(*state);
    weir_graph_stop(*state);
    assert_result(*state, WEIR_STOPPED);
    assert_got(guest_new(*state, hub, 0), WEIR_STOPPED, 0, 0);
    weir_hub_free(hub);
}

static void stop_of_a_subscriber_is_its_own(void **state) {
    weir_hub *hub = weir_hub_new(test_source(*state, TRACKED, -1, WEIR_DONE), NULL);
    guest s = guest_new(*state, hub, 0);
    assert_ok(weir_graph_start(*state));
    weir_graph_stop(s.graph);
    assert_result(s.graph, WEIR_STOPPED);
    assert_true(s.sink->ordered);
    guest_free(s);
    assert_running(*state);
    weir_hub_free(hub);
    assert_result(*state, WEIR_OK);
}

static void stop_reaches_children_through_a_queue_that_stays_open(void **state) {
    weir_sender *sender;
    weir_hub *hub = queued_hub(*state, &sender, NULL);
    start_and_settle(*state);
    guest child = {.graph = weir_graph_new(&(weir_graph_options){.parent = *state})};
    child.sink = test_collect(weir_from_hub(child.graph, hub, NULL));
    assert_ok(weir_graph_start(child.graph));
    for (int i = 0; i < 10; i++) assert_ok(weir_try_send(sender, &i));
    weir_graph_stop(*state);
    assert_got(child, WEIR_STOPPED, 0, 10);
    assert_result(*state, WEIR_STOPPED);
    weir_sender_close(sender);
    weir_hub_free(hub);
}

static void stop_ends_a_queue_that_a_full_child_waits_for(void **state) {
    queue open = queue_of(INT, 0), back = queue_of(INT, 1);
    weir_hub *hub = weir_hub_new(test_source(*state, INT, -1, WEIR_DONE), HUB(.capacity = 2));
    weir_out *streams[] = {weir_from_queue(*state, open.receiver, NULL),
                           weir_from_queue(*state, back.receiver, NULL)};
    test_collect(weir_concat(*state, streams, 2, NULL));
    start_and_settle(*state);
    weir_graph *child = weir_graph_new(&(weir_graph_options){.parent = *state});
    weir_link_sender(weir_from_hub(child, hub, NULL), back.sender);
    start_and_settle(child);
    weir_graph_release(child);
    weir_hub_free(hub);
    weir_graph_stop(*state);
    weir_time soon = weir_runtime_now(weir_graph_runtime(*state)) + PATIENCE;
    assert_status(weir_graph_wait(*state, soon), WEIR_STOPPED);
    weir_sender_close(open.sender);
}

static void deadlock_within_the_graph_is_reported(void **state) {
    weir_hub *hub = weir_hub_new(test_source(*state, INT, 100, WEIR_DONE), HUB(.capacity = 4));
    weir_out *twice[] = {weir_from_hub(*state, hub, LAG(.name = "first")),
                         weir_from_hub(*state, hub, LAG(.name = "second"))};
    test_collect(weir_concat(*state, twice, 2, NULL));
    assert_run(*state, WEIR_EDEADLOCK);
    assert_contains(weir_graph_message(*state), "\"second\" waits");
    weir_hub_free(hub);
}

static void misuse_is_a_construction_error(void **state) {
    weir_type unique = tracked_type;
    unique.clone = NULL;
    assert_null(weir_hub_new(weir_array(*state, &unique, NULL, 0, NULL), NULL));
    assert_contains(weir_graph_message(*state), "their type has no clone");

    weir_graph *g = sibling_of(*state), *other = sibling_of(*state);
    weir_hub *hub = weir_hub_new(silence(g), NULL);
    assert_null(weir_from_hub(other, NULL, NULL));
    assert_contains(weir_graph_message(other), "the hub is NULL");
    assert_null(weir_from_hub(g, hub, LAG(.lag = (weir_lag)3)));
    assert_contains(weir_graph_message(g), "no such `lag`");
    weir_graph_free(other);
    weir_graph_free(g);
    weir_hub_free(hub);
}

/* An item whose original, when it is dropped, keeps the hub in its turn as a busy machine might. */
typedef struct snag {
    probe *holder;
} snag;

static void drop_snag(snag *item) {
    if (item->holder) linger(item->holder);
}

static weir_status clone_snag(snag *copy, const snag *item) {
    copy->holder = NULL;
    return WEIR_OK;
}

WEIR_DEFINE_TYPE(snag_type, snag, drop_snag, clone_snag, NULL);

WEIR_EACH(count_snag, snag, int)(const snag *item, int *count) {
    ++*count;
    return WEIR_DONE;
}

static weir_status put_two_snags(probe *p) {
    if (p->turns > 1 && !linger(p)) return WEIR_EFAIL;
    if (p->turns == 3) return WEIR_DONE;
    weir_put(p->out, &(snag){p->turns == 1 ? p->context : NULL});
    return WEIR_OK;
}

static void item_that_comes_after_a_subscriber_is_not_discarded(void **state) {
    probe *source = blocking_probe_new(*state, "source", put_two_snags);
    probe *holder = source->context = probe_new(*state, "holder", end_at_once);
    source->out = weir_out_new(source->actor, &snag_type);
    weir_hub *hub = weir_hub_new(source->out, HUB(.discards = true));
    weir_graph *idler = sibling_of(*state), *first = sibling_of(*state), *last = sibling_of(*state);
    int count = 0;
    weir_from_hub(idler, hub, NULL);
    weir_for_each(weir_from_hub(first, hub, NULL), count_snag(&count), NULL);
    assert_ok(weir_graph_start(*state));
    assert_run(first, WEIR_OK);
    weir_graph_free(idler);
    assert_true(await(&holder->entered)); /* the hub has found that nobody is left */
    weir_for_each(weir_from_hub(last, hub, NULL), count_snag(&count), NULL);
    for (int turn = 2; turn <= 3; turn++) {
        assert_true(await(&source->entered));
        sem_post(&source->proceed);
    }
    sem_post(&holder->proceed);
    assert_run(last, WEIR_OK);
    assert_int_equal(count, 2);
    assert_result(*state, WEIR_OK);
    weir_graph_free(first), weir_graph_free(last);
    weir_hub_free(hub);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        BOTH_TEST(every_subscriber_gets_every_item),
        BOTH_TEST(subscribers_come_and_go_while_items_flow),
        SIM_TEST(stream_waits_for_a_subscriber_who_gets_nothing_stale),
        SIM_TEST(hub_that_discards_never_waits_for_a_subscriber),
        SIM_TEST(slow_subscriber_holds_the_stream_back_until_it_leaves),
        BOTH_TEST(lagging_subscribers_lose_items_or_are_cut_off),
        SIM_TEST(buffer_is_bounded_in_bytes),
        BOTH_TEST(item_that_all_have_had_is_dropped_at_once),
        BOTH_TEST(error_comes_behind_the_items),
        BOTH_TEST(handle_outlives_a_cancelled_graph),
        SIM_TEST(stop_ends_a_hub_without_subscribers),
        BOTH_TEST(stop_of_a_subscriber_is_its_own),
        SIM_TEST(stop_reaches_children_through_a_queue_that_stays_open),
        SIM_TEST(stop_ends_a_queue_that_a_full_child_waits_for),
        BOTH_TEST(deadlock_within_the_graph_is_reported),
        SIM_TEST(misuse_is_a_construction_error),
        POOL_TEST(item_that_comes_after_a_subscriber_is_not_discarded),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
