/* One queue with four senders and four receivers, as threads, as actors and mixed. */
#include "../bench.h"

#include <pthread.h>

enum { PARTIES = 4, ITEMS = 500000, LARGE = 256 };

typedef struct {
    _Alignas(64) weir_sender *sender;
    weir_receiver *receiver;
    weir_out *out;
    weir_in *in;
    size_t size;
    u64 count;
    pthread_t thread;
    unsigned char item[LARGE];
} party;

static void *send_all(void *argument) {
    party *p = argument;
    for (; p->count < ITEMS; p->count++)
        must(weir_send_sized(p->sender, p->item, p->size, WEIR_NEVER));
    weir_sender_close(p->sender);
    return NULL;
}

static void *receive_all(void *argument) {
    party *p = argument;
    while (weir_receive_sized(p->receiver, p->item, p->size, WEIR_NEVER) == WEIR_OK) p->count++;
    weir_receiver_close(p->receiver);
    return NULL;
}

static weir_status send_one(weir_actor *self, void *state) {
    (void)self;
    party *p = state;
    weir_put_sized(p->out, p->item, p->size);
    return ++p->count == ITEMS ? WEIR_DONE : WEIR_OK;
}

static weir_status receive_one(weir_actor *self, void *state) {
    (void)self;
    party *p = state;
    if (!weir_take_sized(p->in, p->item, p->size)) return WEIR_DONE;
    p->count++;
    return WEIR_OK;
}

static void start_thread(party *p, void *(*body)(void *)) {
    int errnum = pthread_create(&p->thread, NULL, body, p);
    if (errnum) must(weir_fail_errno(errnum, "start a thread"));
}

/* The first `threads` of each end are threads, and the rest actors. */
static double measure(int threads, size_t size) {
    party senders[PARTIES], receivers[PARTIES];
    weir_type type = {.name = "item", .size = size, .align = 1};
    weir_time start = weir_now();
    weir_sender *sender;
    weir_receiver *receiver;
    must(weir_queue_new(&sender, &receiver, &type, CAPACITY, NULL));
    weir_graph *graph = weir_graph_new(NULL);
    for (int i = 0; i < PARTIES; i++) {
        party *s = &senders[i], *r = &receivers[i];
        *s = (party){.sender = weir_sender_retain(sender), .size = size};
        *r = (party){.receiver = weir_receiver_retain(receiver), .size = size};
        if (i < threads) {
            start_thread(s, send_all);
            start_thread(r, receive_all);
        } else {
            s->out = weir_out_new(weir_actor_new(graph, "send", send_one, s), &type);
            r->in = weir_in_new(weir_actor_new(graph, "receive", receive_one, r), &type);
            weir_link_sender(s->out, s->sender);
            weir_link_receiver(r->receiver, r->in);
        }
    }
    weir_sender_close(sender);
    weir_receiver_close(receiver);
    run_and_free(graph);
    u64 received = 0;
    for (int i = 0; i < PARTIES; i++) {
        if (i < threads) pthread_join(senders[i].thread, NULL);
        if (i < threads) pthread_join(receivers[i].thread, NULL);
        received += receivers[i].count;
    }
    if (received != (u64)PARTIES * ITEMS) must(weir_fail(WEIR_EFAIL, "items were lost or doubled"));
    return (double)(weir_now() - start) / (double)received;
}

int main(void) {
    static const char *const names[] = {"actors", "mixed", "threads"};
    printf("%-12s %10s %10s\n", "ns per item", "8 bytes", "256 bytes");
    for (int i = 0; i < 3; i++)
        printf("%-12s %10.1f %10.1f\n", names[i], measure(i * PARTIES / 2, 8),
               measure(i * PARTIES / 2, LARGE));
    return 0;
}
