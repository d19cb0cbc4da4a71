/* Processes and servers that die in the middle of the work. */
#include "support_server.h"

#include <limits.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#define ACK_WAIT WEIR_SECOND

static test_server servers[3];

static int teardown(void **state) {
    test_teardown(state);
    for (size_t i = 0; i < COUNT_OF(servers); i++) server_free(&servers[i]);
    return 0;
}

#define FAULT_TEST(test) cmocka_unit_test_setup_teardown(test, test_pool_setup, teardown)

static test_server *start_one(void) {
    server_init(&servers[0]);
    server_configure(&servers[0], "\n");
    server_start(&servers[0]);
    return &servers[0];
}

/* This program is also the process that gets killed. */

static weir_status freeze_at_100(void *context, void *item, void *result) {
    if (*(int *)item >= 100) raise(SIGSTOP);
    return map_same(NULL, item, result);
}

static int be_victim(const char *role, const char *url) {
    weir_nats_server at = {.url = url};
    weir_graph *g = weir_graph_new(NULL);
    if (strcmp(role, "worker") == 0)
        weir_nats_serve(g, &at, "s", WEIR_TYPE(int), WEIR_TYPE(int), freeze_at_100, NULL, NULL);
    else
        test_collect(weir_nats_map(test_source(g, WEIR_TYPE(int), -1, WEIR_DONE), WEIR_TYPE(int),
                                   &at, "s", NULL));
    return weir_graph_run(g) != WEIR_OK;
}

static pid_t start_victim(const char *role, const test_server *server) {
    return child_start((const char *[]){"/proc/self/exe", role, server->url, NULL});
}

static weir_graph *start_worker(weir_graph *beside, const weir_nats_server *at) {
    weir_graph *g = graph_beside(beside);
    weir_nats_serve(g, at, "s", WEIR_TYPE(int), WEIR_TYPE(int), map_same, NULL,
                    &(weir_nats_serve_options){.ack_wait = ACK_WAIT});
    assert_ok(weir_graph_start(g));
    return g;
}

static void the_items_of_a_killed_worker_go_to_another(void **state) {
    test_server *server = start_one();
    test_sink *sink =
        test_collect(weir_nats_map(test_source(*state, WEIR_TYPE(int), 300, WEIR_DONE),
                                   WEIR_TYPE(int), &server->at, "s", NULL));
    assert_ok(weir_graph_start(*state));
    pid_t victim = start_victim("worker", server);
    assert_int_equal(waitpid(victim, NULL, WUNTRACED), victim);
    child_end(victim, SIGKILL);

    /* The victim made the consumer, with the defaults. Two such waits fit into ten seconds. */
    jsConsumerInfo *info = NULL;
    assert_int_equal(
        js_GetConsumerInfo(&info, server_js(server), "weir-map-s", "workers", NULL, NULL), NATS_OK);
    assert_true(info->NumAckPending > 0);
    assert_true(info->Config->AckWait < 5 * WEIR_SECOND);
    jsConsumerInfo_Destroy(info);

    weir_graph *worker = start_worker(*state, &server->at);
    assert_ends(*state, WEIR_OK);
    assert_int_equal(sink->count, 300);
    assert_true(sink->ordered);
    weir_graph_free(worker);
}

static void workers_clear_away_the_items_of_a_killed_job(void **state) {
    test_server *server = start_one();
    pid_t victim = start_victim("job", server);
    await(stream_size(server, "weir-map-s") == 64);
    child_end(victim, SIGKILL);
    weir_graph *worker = start_worker(*state, &server->at);
    await(stream_size(server, "weir-map-s") == 0);
    weir_graph_free(worker);
}

/* A remote map, a sink and a source, all busy until they are told to end. */
typedef struct traffic {
    weir_graph *producers, *consumer, *worker;
    test_counter mapped, published;
    test_sink *results;
    atomic_int consumed; /* one more than the highest number so far */
    unsigned char seen[1 << 20];
} traffic;

static traffic load;

static weir_status note(void *context, void *item) {
    int number = message_number(item);
    load.seen[number] = true;
    if (number >= load.consumed) load.consumed = number + 1;
    weir_nats_ack(item);
    return WEIR_OK;
}

/* Waits until all three have made more progress than their buffers could account for. */
static void await_progress(void) {
    int mapped = load.mapped.count, published = load.published.count;
    await((load.mapped.count > mapped + 100 && load.consumed > published + 100) ||
          weir_graph_wait(load.producers, 0) != WEIR_ETIMEOUT);
}

static void start_traffic(weir_graph *g, const weir_nats_server *at) {
    memset(&load, 0, sizeof load);
    load.mapped.limit = INT_MAX;
    load.published.limit = COUNT_OF(load.seen);
    load.producers = g;
    assert_ok(weir_nats_stream_add(at, "log", "log", &(weir_nats_stream_options){.keep = true}));

    load.results = test_collect(weir_nats_map(counter_source(g, &load.mapped), WEIR_TYPE(int), at,
                                              "s", &(weir_nats_map_options){.capacity = 4}));
    weir_nats_publish(weir_throttle(counter_source(g, &load.published), 500, WEIR_SECOND,
                                    &(weir_throttle_options){.capacity = 4}),
                      at, "log", &(weir_nats_publish_options){.capacity = 4, .window = 64});
    assert_ok(weir_graph_start(g));

    load.worker = start_worker(g, at);
    load.consumer = graph_beside(g);
    weir_for_each(weir_nats_consume(load.consumer, at, "log", "c",
                                    &(weir_nats_consume_options){.ack_wait = ACK_WAIT}),
                  note, NULL, NULL);
    assert_ok(weir_graph_start(load.consumer));
    await_progress();
}

static void end_traffic(test_server *server) {
    await_progress();
    load.mapped.limit = load.published.limit = 0;
    assert_ends(load.producers, WEIR_OK);
    assert_int_equal(load.results->count, load.mapped.count);
    assert_true(load.results->ordered);
    assert_stream_counts_to(server, "log", load.published.count);

    await(load.consumed == load.published.count &&
          consumer_state(server, "log", "c").unacknowledged == 0);
    weir_graph_stop(load.consumer);
    weir_graph_stop(load.worker);
    assert_ends(load.consumer, WEIR_STOPPED);
    assert_ends(load.worker, WEIR_STOPPED);
    for (int i = 0; i < load.published.count; i++) assert_true(load.seen[i]);
    weir_graph_free(load.consumer);
    weir_graph_free(load.worker);
}

static void all_is_exact_when_the_server_restarts(void **state) {
    test_server *server = start_one();
    start_traffic(*state, &server->at);
    server_end(server, SIGINT);
    server_start(server);
    await_progress();
    server_end(server, SIGKILL);
    server_start(server);
    end_traffic(server);
}

/* The server that leads `stream`, or NULL. */
static test_server *leader_of(const char *stream) {
    jsStreamInfo *info = NULL;
    test_server *leader = NULL;
    js_GetStreamInfo(&info, server_js(&servers[0]), stream, NULL, NULL);
    for (size_t i = 0; info && info->Cluster && info->Cluster->Leader && i < 3; i++)
        if (strtol(info->Cluster->Leader + 1, NULL, 10) == servers[i].port.number)
            leader = &servers[i];
    jsStreamInfo_Destroy(info);
    return leader;
}

/* Makes `server` the leader of `stream` too, by having others step down. */
static bool hand_over(const char *stream, test_server *server) {
    test_server *leader = leader_of(stream);
    if (leader && leader != server) {
        char subject[96];
        natsMsg *answer = NULL;
        snprintf(subject, sizeof subject, "$JS.API.STREAM.LEADER.STEPDOWN.%s", stream);
        natsConnection_RequestString(&answer, servers[0].connection, subject, "", 2000);
        natsMsg_Destroy(answer);
    }
    return leader == server;
}

static void all_is_exact_when_the_leader_of_a_cluster_is_killed(void **state) {
    test_port routes[] = {port_reserve(), port_reserve(), port_reserve()};
    for (size_t i = 0; i < 3; i++) {
        server_init(&servers[i]);
        server_configure(&servers[i],
                         "cluster { name: c, listen: 127.0.0.1:%d, routes: [nats://127.0.0.1:%d, "
                         "nats://127.0.0.1:%d] }\n",
                         routes[i].number, routes[(i + 1) % 3].number, routes[(i + 2) % 3].number);
        server_start(&servers[i]);
    }
    char urls[200];
    snprintf(urls, sizeof urls, "%s,%s,%s", servers[0].url, servers[1].url, servers[2].url);
    start_traffic(*state, &(weir_nats_server){.url = urls});

    test_server *leader;
    await((leader = leader_of("log")));
    await(hand_over("weir-map-s", leader));
    await_progress();
    server_end(leader, SIGKILL);
    end_traffic(&servers[leader == &servers[0]]);
    for (size_t i = 0; i < 3; i++) close(routes[i].socket);
}

int main(int argc, char **argv) {
    if (argc == 3) return be_victim(argv[1], argv[2]);
    const struct CMUnitTest tests[] = {
        FAULT_TEST(the_items_of_a_killed_worker_go_to_another),
        FAULT_TEST(workers_clear_away_the_items_of_a_killed_job),
        FAULT_TEST(all_is_exact_when_the_server_restarts),
        FAULT_TEST(all_is_exact_when_the_leader_of_a_cluster_is_killed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
