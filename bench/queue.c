/* A thread sends to an actor, which sends to another thread. */
#include "stages.h"

#include <pthread.h>

typedef struct {
    weir_sender *sender;
    u64 n;
} feed;

static void *send_all(void *argument) {
    const feed f = *(feed *)argument;
    for (u64 i = 0; i < f.n; i++) must(weir_send(f.sender, &i, WEIR_NEVER));
    weir_sender_close(f.sender);
    return NULL;
}

static u64 bridge(u64 n) {
    feed f = {.n = n};
    weir_sender *results;
    weir_receiver *inbound, *outbound;
    must(weir_queue_new(&f.sender, &inbound, WEIR_TYPE(u64), CAPACITY, NULL));
    must(weir_queue_new(&results, &outbound, WEIR_TYPE(u64), CAPACITY, NULL));
    weir_graph *graph = weir_graph_new(NULL);
    stage *s = add_stage(graph, "step", step_many, NULL, 0, true);
    s->in = weir_in_new(weir_port_actor(s->out), WEIR_TYPE(u64));
    weir_link_receiver(inbound, s->in);
    weir_link_sender(s->out, results);
    must(weir_graph_start(graph));

    pthread_t thread;
    int errnum = pthread_create(&thread, NULL, send_all, &f);
    if (errnum) must(weir_fail_errno(errnum, "start a thread"));
    u64 sum = 0, x;
    while (weir_receive(outbound, &x, WEIR_NEVER) == WEIR_OK) sum += x;
    pthread_join(thread, NULL);
    weir_receiver_close(outbound);
    must(weir_graph_wait(graph, WEIR_NEVER));
    weir_graph_free(graph);
    return sum;
}
WORKLOAD("bridge", bridge, 30000000)
