/* One semaphore bounds a whole pipeline: the producer takes a permit for each item and the
 * consumer gives it back, however many stages and buffers lie between them.
 *
 *     producer -> transformer -> ... -> transformer -> consumer
 *        ^                                                |
 *        +-------------------- permits -------------------+
 */
#include "arguments.h"

#include <weir/weir.h>

static const char usage[] =
    "usage: weir-permit-loop [TRANSFORMERS [PERMITS [ITEMS]]]\n"
    "Sends ITEMS (100000) through TRANSFORMERS (3), with at most PERMITS (8) in flight.\n";

typedef struct producer {
    weir_port *permit;
    weir_out *out;
    long left;
} producer;

typedef struct transformer {
    weir_in *in;
    weir_out *out;
} transformer;

typedef struct consumer {
    weir_in *in;
    weir_semaphore *permits;
    long items, sum;
} consumer;

static weir_status produce(weir_actor *self, void *state) {
    producer *p = state;
    if (p->left == 0) return WEIR_DONE; /* the permit that it did not take goes back */
    weir_permit_take(p->permit);
    weir_put(p->out, &p->left);
    p->left--;
    return WEIR_OK;
}

static weir_status transform(weir_actor *self, void *state) {
    transformer *t = state;
    long item;
    if (!weir_take(t->in, &item)) return WEIR_DONE;
    item++;
    weir_put(t->out, &item);
    return WEIR_OK;
}

static weir_status consume(weir_actor *self, void *state) {
    consumer *c = state;
    long item;
    if (!weir_take(c->in, &item)) return WEIR_DONE;
    c->items++;
    c->sum += item;
    return weir_semaphore_release(c->permits, 1);
}

/* Adds a transformer behind `stream`, and returns the stream that comes out of it. */
static weir_out *add_transformer(weir_graph *g, weir_out *stream) {
    transformer *t = weir_graph_alloc(g, sizeof *t);
    if (!t) return NULL;
    weir_actor *actor = weir_actor_new(g, "transform", transform, t);
    t->in = weir_in_from(actor, stream, 0);
    t->out = weir_out_new(actor, WEIR_TYPE(long));
    return t->out;
}

int main(int argc, char **argv) {
    long transformers = 3;
    long permits = 8;
    producer p = {.left = 100000};
    read_arguments(
        argc, argv, usage,
        (argument[]){
            {&transformers, 0, 10000}, {&permits, 1, 1000000}, {&p.left, 0, 1000000000}, {0}});

    consumer c = {.permits = weir_semaphore_new((size_t)permits, NULL)};
    weir_graph *g = weir_graph_new(NULL);
    weir_actor *source = weir_actor_new(g, "produce", produce, &p);
    p.permit = weir_permit_new(source, c.permits, 1);
    weir_out *stream = p.out = weir_out_new(source, WEIR_TYPE(long));
    for (long i = 0; i < transformers; i++) stream = add_transformer(g, stream);
    c.in = weir_in_from(weir_actor_new(g, "consume", consume, &c), stream, 0);

    weir_status status = weir_graph_run(g);
    if (status == WEIR_OK) {
        printf("%ld items with sum %ld; %zu permits came back\n", c.items, c.sum,
               weir_semaphore_available(c.permits));
    } else {
        fprintf(stderr, "weir-permit-loop: %s\n", weir_graph_message(g));
    }
    weir_graph_free(g);
    weir_semaphore_free(c.permits);
    return status != WEIR_OK;
}
