/* Drawing a random program, and printing it. */
#include "program.h"

#include <stdio.h>
#include <stdlib.h>

enum { MOST_MIDDLE_STAGES = 8 };

/* A stream that has no consumer yet. */
typedef struct loose_end {
    size_t stream;
    size_t most;  /* items */
    bool coupled; /* leaving it unread may hold up another stream */
} loose_end;

typedef struct planner {
    program *program;
    uint64_t random;
    loose_end ends[MOST_STREAMS];
    size_t loose, streams;
    unsigned trouble; /* one in so many callbacks has a twist */
    unsigned shunned; /* traits, since a program that has them leaves less to compare */
} planner;

static size_t below(planner *p, size_t bound) { return test_random(&p->random) % bound; }
static bool one_in(planner *p, size_t count) { return below(p, count) == 0; }

typedef enum role { SOURCE, MIDDLE, SINK } role;

static role role_of(const kind *k) { return !k->inputs ? SOURCE : k->outputs ? MIDDLE : SINK; }

static const kind *kinds[256];
static size_t kind_count;

void plan_add_kind(const kind *k) {
    if (kind_count == COUNT_OF(kinds)) abort();
    kinds[kind_count++] = k;
}

static const kind *draw_kind(planner *p, role wanted) {
    const kind *chosen = NULL;
    for (size_t i = 0, found = 0; i < kind_count; i++)
        if (role_of(kinds[i]) == wanted && !(kinds[i]->traits & p->shunned) && one_in(p, ++found))
            chosen = kinds[i];
    return chosen;
}

static void draw_options(planner *p, stage *s) {
    static const size_t capacities[] = {0, 1, 1, 2, 3, 8};
    unsigned traits = s->kind->traits;
    s->first = (int)below(p, 100);
    s->count = below(p, one_in(p, 4) ? 4 : COUNT_OF(s->array));
    s->capacity = capacities[below(p, COUNT_OF(capacities))];
    s->lanes = traits & LANES ? 1 + below(p, 3) : 1;
    s->period = 2 + (int)below(p, 20);
    s->variant = one_in(p, 3);
    s->blocking = one_in(p, 5);
    /* A source has no item to try again or to divert. */
    bool has_policy = traits & CALLS && s->inputs;
    if (traits & (DECIDES | CALLS) && one_in(p, p->trouble))
        s->twist = (twist)(1 + below(p, has_policy ? FAILS_AND_DIVERTS : FAILS));
    if (s->twist == ENDS && traits & NEVER_ENDS) s->twist = FAILS;
    if (s->twist == FAILS_AND_DIVERTS && p->program->count > MOST_STAGES / 2) s->twist = SKIPS;
    s->retries = has_policy && one_in(p, 4);
    s->has_last = traits & LAST && one_in(p, 3);
    /* A sink needs its finish to be called. */
    s->has_init = traits & CALLS && s->outputs && one_in(p, 4);
    s->init_fails = s->has_init && one_in(p, 2 * p->trouble);
    s->has_finish = traits & CALLS && one_in(p, 3);
    s->finish_fails = s->has_finish && one_in(p, 2 * p->trouble);
}

static size_t add_stream(planner *p, loose_end end) {
    end.stream = p->streams++;
    p->ends[p->loose++] = end;
    return end.stream;
}

static size_t draw_ports(planner *p, int count) {
    return count == SEVERAL ? 2 + below(p, MOST_PORTS - 1) : (size_t)count;
}

static size_t loose_items(const planner *p) {
    size_t most = 0;
    for (size_t i = 0; i < p->loose; i++) most += p->ends[i].most;
    return most;
}

static void add_stage(planner *p, const kind *k, size_t inputs) {
    stage *s = &p->program->stages[p->program->count++];
    *s = (stage){.kind = k, .inputs = inputs, .outputs = draw_ports(p, k->outputs)};
    draw_options(p, s);
    loose_end end = {.most = inputs ? 1 : s->count};
    for (size_t i = 0; i < inputs; i++) {
        loose_end *taken = &p->ends[below(p, p->loose)];
        s->in[i] = taken->stream;
        end.most += k->traits & DOUBLES ? 2 * taken->most : taken->most;
        end.coupled |= taken->coupled;
        *taken = p->ends[--p->loose];
    }
    /* With short links, this would be a deadlock that is the program's own fault. */
    if (end.coupled && k->traits & SELECTIVE) s->capacity = MOST_ITEMS;
    end.coupled |= s->outputs > 1 || s->twist == FAILS_AND_DIVERTS;
    for (size_t i = 0; i < s->outputs; i++) s->out[i] = add_stream(p, end);
    if (s->twist == FAILS_AND_DIVERTS) s->dead_letters = add_stream(p, end);
}

void plan_draw(program *plan, uint64_t seed) {
    planner p = {.program = plan, .random = seed};
    plan->count = 0;
    p.trouble = 1 + (unsigned)below(&p, 4);
    p.shunned = one_in(&p, 2) ? LOSES | SHUFFLES : one_in(&p, 2) ? LOSES : 0;
    plan->upset = one_in(&p, 3)    ? STOP
                  : !one_in(&p, 6) ? UNDISTURBED
                  : one_in(&p, 2)  ? CANCEL
                                   : ABORT;
    plan->ticks = one_in(&p, 2);
    plan->moment = (long)below(&p, one_in(&p, 2) ? 10 : 80);
    plan->latest = (weir_time)(1 + below(&p, 500)) * WEIR_US;
    for (size_t left = 1 + below(&p, MOST_MIDDLE_STAGES); left > 0; left--) {
        if (loose_items(&p) >= MOST_ITEMS / 2 || plan->count > MOST_STAGES / 3) break;
        const kind *k = draw_kind(&p, MIDDLE);
        size_t inputs = draw_ports(&p, k->inputs);
        while (p.loose < inputs) add_stage(&p, draw_kind(&p, SOURCE), 0);
        add_stage(&p, k, inputs);
    }
    while (p.loose) add_stage(&p, draw_kind(&p, SINK), 1);
}

static void print_stage(const stage *s) {
    static const char *const twists[] = {"",       " skips",           " ends",
                                         " fails", " fails and skips", " fails and diverts"};
    for (size_t i = 0; i < s->outputs; i++) printf("s%zu ", s->out[i]);
    if (s->twist == FAILS_AND_DIVERTS) printf("(s%zu) ", s->dead_letters);
    printf("= %s", s->kind->name);
    for (size_t i = 0; i < s->inputs; i++) printf(" s%zu", s->in[i]);
    printf(": first %d count %zu capacity %zu lanes %zu period %d%s%s%s%s%s%s%s%s", s->first,
           s->count, s->capacity, s->lanes, s->period, twists[s->twist],
           s->variant ? " variant" : "", s->blocking ? " blocking" : "",
           s->retries ? " retries" : "", s->has_last ? " last" : "",
           s->init_fails ? " init fails"
           : s->has_init ? " init"
                         : "",
           s->finish_fails ? " finish fails"
           : s->has_finish ? " finish"
                           : "",
           s->raised ? " (raised)" : "");
    if (s->seen.ending)
        printf("\n    saw %zu items, %s", s->seen.count, weir_status_text(s->seen.ending));
    printf("\n");
}

void plan_print(const program *p) {
    for (size_t i = 0; i < p->count; i++) print_stage(&p->stages[i]);
    static const char *const upsets[] = {"", "stop", "cancel", "abort"};
    if (p->was_upset) printf("%s at call %ld\n", upsets[p->upset], p->moment);
    printf("result: %s %s\n", weir_status_text(p->result), p->error.message);
}
