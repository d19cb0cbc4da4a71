/* What weir 0.1.0 left on a server. The requests and messages here are those that it sent. */
#include "support_server.h"

#define TOKEN "0123456789abcdef"

static void request(const char *subject, const char *json) {
    natsMsg *answer = NULL;
    server_js(&shared);
    assert_int_equal(natsConnection_RequestString(&answer, shared.connection, subject, json, 60000),
                     NATS_OK);
    assert_null(strstr(natsMsg_GetData(answer), "\"error\""));
    natsMsg_Destroy(answer);
}

static void add_old_stream(const char *name, const char *subjects, weir_time max_age) {
    char subject[64], json[400];
    snprintf(subject, sizeof subject, "$JS.API.STREAM.CREATE.%s", name);
    snprintf(json, sizeof json,
             "{\"name\":\"%s\",\"subjects\":[\"%s\"],\"retention\":\"workqueue\","
             "\"max_consumers\":-1,\"max_msgs\":-1,\"max_bytes\":-1,\"max_age\":%" PRId64 ","
             "\"max_msg_size\":-1,\"discard\":\"new\",\"storage\":\"file\",\"num_replicas\":1}",
             name, subjects, max_age);
    request(subject, json);
}

static void store(const char *subject, int number, const char *const headers[4]) {
    natsMsg *message = NULL;
    natsMsg_Create(&message, subject, NULL, (const char *)&number, sizeof number);
    for (int i = 0; i < 4 && headers[i]; i += 2)
        natsMsgHeader_Set(message, headers[i], headers[i + 1]);
    assert_int_equal(js_PublishMsg(NULL, server_js(&shared), message, NULL, NULL), NATS_OK);
    natsMsg_Destroy(message);
}

/* Its sink had each message name the one before. */
static void store_in_order(const char *subject, int count) {
    for (int i = 0; i < count; i++) {
        char id[48], before[48];
        snprintf(id, sizeof id, TOKEN ".0.%d", i);
        snprintf(before, sizeof before, TOKEN ".0.%d", i - 1);
        store(subject, i,
              (const char *[]){"Nats-Msg-Id", id, i ? "Nats-Expected-Last-Msg-Id" : NULL, before});
    }
}

static void its_stream_takes_more_and_its_consumer_delivers_all(void **state) {
    add_old_stream("old", "old", 0);
    request(
        "$JS.API.CONSUMER.DURABLE.CREATE.old.c",
        "{\"stream_name\":\"old\",\"config\":{\"durable_name\":\"c\",\"deliver_policy\":\"all\","
        "\"ack_policy\":\"explicit\",\"ack_wait\":4000000000,\"replay_policy\":\"instant\","
        "\"max_waiting\":16384,\"max_ack_pending\":1048576}}");
    store_in_order("old", 100);
    stream_fill(&shared, "old", 0);

    /* A relay does not pass the old conditions on. */
    assert_ok(weir_nats_stream_add(&shared.at, "new", "new", NULL));
    weir_nats_publish(weir_array(*state, WEIR_TYPE(int), (int[]){100, 101}, 2, NULL), &shared.at,
                      "old", NULL);
    weir_out *messages = weir_nats_consume(*state, &shared.at, "old", "c", NULL);
    weir_nats_publish(weir_take_first(messages, 102, NULL), &shared.at, "new", NULL);
    assert_run(*state, WEIR_OK);
    assert_stream_counts_to(&shared, "new", 102);
    assert_int_equal(stream_size(&shared, "old"), 0);
}

static weir_status try_again(void *context, void *item) {
    weir_nats_drop(item);
    return WEIR_OK;
}

static void its_failed_messages_are_read_and_joined_by_more(void **state) {
    add_old_stream("bad", "bad", 0);
    add_old_stream("bad-failed", "weir.failed.bad.>", 0);
    store("weir.failed.bad.c.bad", 7, (const char *[4]){"Colour", "green"});
    store_in_order("bad", 2);
    weir_nats_consume_options once = {.tries = 1, .backoff = WEIR_MS};
    weir_for_each(weir_nats_consume(*state, &shared.at, "bad", "c", &once), try_again, NULL, NULL);
    weir_receiver *failed =
        receiver_of(weir_nats_consume(*state, &shared.at, "bad-failed", "c", NULL), 4);
    assert_ok(weir_graph_start(*state));

    unsigned numbers = 0;
    for (int i = 0; i < 3; i++) {
        weir_nats_message message;
        assert_ok(weir_receive(failed, &message, weir_after(60 * WEIR_SECOND)));
        assert_string_equal(message.subject, "weir.failed.bad.c.bad");
        if (i == 0) assert_string_equal(weir_nats_header(&message, "Colour"), "green");
        numbers |= 1U << (unsigned)message_number(&message);
        weir_nats_ack(&message);
    }
    assert_int_equal(numbers, 1 << 7 | 1 << 0 | 1 << 1);
    weir_graph_stop(*state);
    assert_ends(*state, WEIR_STOPPED);
    weir_receiver_close(failed);
}

static void its_job_gets_results_from_a_new_worker(void **state) {
    add_old_stream("weir-map-s", "weir.map.s.*", 3600 * WEIR_SECOND);
    natsSubscription *job = NULL;
    assert_int_equal(natsConnection_SubscribeSync(&job, shared.connection, "_INBOX." TOKEN ".>"),
                     NATS_OK);
    store("weir.map.s." TOKEN, 42, (const char *[4]){"Nats-Msg-Id", TOKEN ".0.5"});
    weir_nats_serve(*state, &shared.at, "s", WEIR_TYPE(int), WEIR_TYPE(int), map_same, NULL, NULL);
    assert_ok(weir_graph_start(*state));

    natsMsg *result = NULL;
    assert_int_equal(natsSubscription_NextMsg(&result, job, 60000), NATS_OK);
    assert_string_equal(natsMsg_GetSubject(result), "_INBOX." TOKEN ".r.0.5");
    assert_memory_equal(natsMsg_GetData(result), &(int){42}, sizeof(int));
    assert_contains(natsMsg_GetReply(result), "$JS.ACK.");
    natsMsg_Destroy(result);
    natsSubscription_Destroy(job);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        POOL_TEST(its_stream_takes_more_and_its_consumer_delivers_all),
        POOL_TEST(its_failed_messages_are_read_and_joined_by_more),
        POOL_TEST(its_job_gets_results_from_a_new_worker),
    };
    return cmocka_run_group_tests(tests, shared_setup, shared_teardown);
}
