/* A graph with cycles that ends cleanly. It finds the longest Collatz trajectory: a job goes round
 * `step`, halved if even and tripled plus one if odd, until it reaches 1.
 *
 *                 +- again -+
 *                 v         |
 *     admit ---> step ------+---> record
 *       ^                           |
 *       +--------- tickets ---------+
 *
 * A cycle must not fill up: the tickets, which are initial items, keep the jobs fewer than the
 * slots of `again`. And no ending ever arrives on a feedback edge: `step` counts the jobs inside,
 * and ends when its outside input has ended and none is left. */
#include "arguments.h"

#include <weir/weir.h>

static const char usage[] =
    "usage: weir-feedback [LAST]\n"
    "Finds the number up to LAST (10000) that takes most steps to reach 1.\n";

enum { TICKETS = 16 };

typedef char ticket;

typedef struct job {
    long start, steps;
    uint64_t value;
} job;

typedef struct admitter {
    weir_in *tickets;
    weir_out *jobs;
    long number, last;
} admitter;

typedef struct stepper {
    weir_port *either;
    weir_in *fresh, *back;
    weir_out *again, *finished;
    int inside;
} stepper;

typedef struct recorder {
    weir_in *jobs;
    weir_out *tickets;
    job longest;
} recorder;

static weir_status admit(weir_actor *self, void *state) {
    admitter *a = state;
    ticket t;
    if (!weir_take(a->tickets, &t) || ++a->number > a->last) return WEIR_DONE;
    job j = {.start = a->number, .value = (uint64_t)a->number};
    weir_put(a->jobs, &j);
    return WEIR_OK;
}

static weir_status step(weir_actor *self, void *state) {
    stepper *s = state;
    weir_in *in = weir_group_pick(s->either) == 0 ? s->fresh : s->back;
    job j;
    if (weir_take(in, &j)) {
        if (in == s->fresh) s->inside++;
        if (j.value == 1) {
            s->inside--;
            weir_put(s->finished, &j);
        } else {
            j.value = j.value % 2 ? 3 * j.value + 1 : j.value / 2;
            j.steps++;
            weir_put(s->again, &j);
        }
    } else {
        weir_port_switch(in, false);
    }
    return s->inside == 0 && weir_in_status(s->fresh) != WEIR_OK ? WEIR_DONE : WEIR_OK;
}

static weir_status record(weir_actor *self, void *state) {
    recorder *r = state;
    job j;
    if (!weir_take(r->jobs, &j)) return WEIR_DONE;
    if (j.steps > r->longest.steps || (j.steps == r->longest.steps && j.start < r->longest.start)) {
        r->longest = j;
    }
    weir_put(r->tickets, &(ticket){0});
    return WEIR_OK;
}

int main(int argc, char **argv) {
    admitter a = {.last = 10000};
    stepper s = {0};
    recorder r = {.longest.start = 1};
    read_arguments(argc, argv, usage, (argument[]){{&a.last, 1, 1000000000}, {0}});

    weir_graph *g = weir_graph_new(NULL);
    weir_actor *actor = weir_actor_new(g, "admit", admit, &a);
    a.tickets = weir_in_new(actor, WEIR_TYPE(ticket));
    a.jobs = weir_out_new(actor, WEIR_TYPE(job));

    actor = weir_actor_new(g, "step", step, &s);
    s.either = weir_group_new(actor, WEIR_FAIR);
    weir_group_add(s.either, s.fresh = weir_in_new(actor, WEIR_TYPE(job)));
    weir_group_add(s.either, s.back = weir_in_new(actor, WEIR_TYPE(job)));
    s.again = weir_out_new(actor, WEIR_TYPE(job));
    s.finished = weir_out_new(actor, WEIR_TYPE(job));

    actor = weir_actor_new(g, "record", record, &r);
    r.jobs = weir_in_new(actor, WEIR_TYPE(job));
    r.tickets = weir_out_new(actor, WEIR_TYPE(ticket));

    weir_link(a.jobs, s.fresh, TICKETS);
    weir_link(s.finished, r.jobs, TICKETS);
    weir_link(s.again, s.back, TICKETS + 1); /* a turn needs a free slot before it takes */
    weir_link(r.tickets, a.tickets, TICKETS);
    weir_port_set_background(s.again);
    weir_port_set_background(r.tickets);
    for (int i = 0; i < TICKETS; i++) weir_preload(r.tickets, &(ticket){0});

    weir_status status = weir_graph_run(g);
    if (status == WEIR_OK) {
        printf("%ld takes %ld steps\n", r.longest.start, r.longest.steps);
    } else {
        fprintf(stderr, "weir-feedback: %s\n", weir_graph_message(g));
    }
    weir_graph_free(g);
    return status != WEIR_OK;
}
