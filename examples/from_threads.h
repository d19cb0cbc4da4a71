/* The three stages of weir-from-threads, each written twice: as a thread and as an actor. */
#ifndef WEIR_EXAMPLES_FROM_THREADS_H
#define WEIR_EXAMPLES_FROM_THREADS_H

#include <errno.h>
#include <stdio.h>
#include <weir/weir.h>

/* The work, which is the same either way. */

typedef struct factors {
    long number;
    int count;
    int primes[31];
} factors;

static factors factorise(long number) {
    factors f = {.number = number};
    for (long p = 2; p * p <= number; p++) {
        for (; number % p == 0; number /= p) f.primes[f.count++] = (int)p;
    }
    if (number > 1) f.primes[f.count++] = (int)number;
    return f;
}

static weir_status print_factors(const factors *f) {
    printf("%ld:", f->number);
    for (int i = 0; i < f->count; i++) printf(" %d", f->primes[i]);
    putchar('\n');
    return ferror(stdout) ? weir_fail_errno(errno, "write") : WEIR_OK;
}

/* As threads. Each owns its ends of the queues, and closes them when it is through. */

typedef struct thread_stage {
    weir_receiver *from;
    weir_sender *to;
    long last;        /* the counter's */
    weir_error error; /* the printer's */
} thread_stage;

static void *count_thread(void *state) {
    thread_stage *s = state;
    for (long number = 1; number <= s->last; number++) {
        if (weir_send(s->to, &number, WEIR_NEVER) != WEIR_OK) break;
    }
    weir_sender_close(s->to);
    return NULL;
}

static void *factor_thread(void *state) {
    thread_stage *s = state;
    long number;
    weir_status status;
    while ((status = weir_receive(s->from, &number, WEIR_NEVER)) == WEIR_OK) {
        factors f = factorise(number);
        if (weir_send(s->to, &f, WEIR_NEVER) != WEIR_OK) break;
    }
    weir_sender_fail(s->to, status); /* passes on how its input ended */
    weir_receiver_close(s->from);
    return NULL;
}

static void *print_thread(void *state) {
    thread_stage *s = state;
    factors f;
    weir_status status = WEIR_OK;
    while (status == WEIR_OK) {
        status = weir_receive(s->from, &f, WEIR_NEVER);
        if (status == WEIR_OK) status = print_factors(&f);
    }
    if (status < 0) weir_error_capture(&s->error, status);
    weir_receiver_close(s->from);
    return NULL;
}

/* As actors. A turn is the body of the thread's loop; weir does the waiting and the closing. */

typedef struct actor_stage {
    weir_in *in;
    weir_out *out;
    long number, last; /* the counter's */
} actor_stage;

static weir_status count_turn(weir_actor *self, void *state) {
    actor_stage *s = state;
    if (++s->number > s->last) return WEIR_DONE;
    weir_put(s->out, &s->number);
    return WEIR_OK;
}

static weir_status factor_turn(weir_actor *self, void *state) {
    actor_stage *s = state;
    long number;
    if (!weir_take(s->in, &number)) return WEIR_DONE;
    factors f = factorise(number);
    weir_put(s->out, &f);
    return WEIR_OK;
}

static weir_status print_turn(weir_actor *self, void *state) {
    actor_stage *s = state;
    factors f;
    return weir_take(s->in, &f) ? print_factors(&f) : WEIR_DONE;
}

static void add_counter(weir_graph *g, actor_stage *s) {
    s->out = weir_out_new(weir_actor_new(g, "count", count_turn, s), WEIR_TYPE(long));
}

static void add_factorer(weir_graph *g, actor_stage *s) {
    weir_actor *actor = weir_actor_new(g, "factor", factor_turn, s);
    s->in = weir_in_new(actor, WEIR_TYPE(long));
    s->out = weir_out_new(actor, WEIR_TYPE(factors));
}

static void add_printer(weir_graph *g, actor_stage *s) {
    weir_actor_options options = {
        .name = "print", .turn = print_turn, .state = s, .blocking = true};
    s->in = weir_in_new(weir_actor_new_with(g, &options), WEIR_TYPE(factors));
}

#endif
