/* The interpreter on lists, and the comparison of a run with it. */
#include "program.h"

#include <stdio.h>
#include <stdlib.h>

typedef struct expectation {
    list streams[MOST_STREAMS];
    list sinks[MOST_STAGES]; /* by stage */
    bool escapes;            /* an error may be the result though no sink gets it */
} expectation;

static bool is_stopped(const program *p) { return p->upset == STOP && p->was_upset; }

static bool is_cut_short(const program *p) { return p->upset >= CANCEL && p->was_upset; }

static bool may_cut(const stage *s) {
    return s->kind->traits & CUTS || s->twist == ENDS || s->twist == FAILS || s->init_fails;
}

/* Whether every stage is wanted to its end, so that its dead letters are complete. */
static bool runs_out(const program *p) {
    for (size_t i = 0; i < p->count; i++)
        if (may_cut(&p->stages[i]) || p->stages[i].raised) return false;
    return !p->was_upset;
}

/* The doubts about a stage's results, from those about its inputs and from its traits. */
static unsigned doubts_of(const step *t) {
    const stage *s = t->stage;
    unsigned traits = s->kind->traits | (s->has_last ? WHOLE : 0), given = 0;
    for (size_t i = 0; i < s->inputs; i++) given |= t->in[i]->doubts;
    unsigned doubts = given | t->out->doubts;
    if (traits & SHUFFLES) doubts |= SHUFFLED;
    if (traits & LOSES) doubts |= SHUFFLED | PARTIAL;
    if (doubts & SHUFFLED && (traits & POSITIONAL || t->cut)) doubts |= OTHER_ITEMS;
    if (given & (PARTIAL | OTHER_ITEMS) && may_cut(s)) doubts |= OTHER_ENDING;
    if (given & SHUFFLED && may_cut(s) && s->inputs > 1) doubts |= OTHER_ENDING;
    if (given & MAY_STOP && traits & SELECTIVE) doubts |= PARTIAL | OTHER_ENDING;
    if (traits & WHOLE && (given & PARTIAL || (given | (t->cut ? doubts : 0)) & OTHER_ENDING))
        doubts |= OTHER_ITEMS;
    if (traits & HASTY && (t->out->ending < 0 || doubts & OTHER_ENDING)) doubts |= PARTIAL;
    if (is_stopped(s->program) && (traits & QUEUES || may_cut(s))) doubts |= MAY_STOP;
    return doubts;
}

static void interpret(const stage *s, expectation *e) {
    step t = {.stage = s};
    for (size_t i = 0; i < s->inputs; i++) t.in[i] = &e->streams[s->in[i]];
    for (size_t i = 0; i < MOST_PORTS; i++)
        t.out[i].ending = s->inputs ? t.in[0]->ending : WEIR_DONE;
    if (s->init_fails && s->kind->traits & TWO_PARTS) {
        step ahead = t;
        s->kind->model(&ahead);
        t.dead_letters = ahead.dead_letters;
    }
    if (s->init_fails)
        t.out->ending = WEIR_EFAIL;
    else
        s->kind->model(&t);
    if (s->has_last && t.out->ending > 0) append(t.out, s->first);
    if (s->finish_fails && !s->init_fails) t.out->ending = WEIR_EINVAL;
    /* A source that was stopped gave what it had come to, and its finish may then have failed. */
    if (!s->inputs &&
        (s->seen.ending == WEIR_STOPPED || (s->finish_fails && s->seen.ending == WEIR_EINVAL))) {
        t.cut = s->seen.count < t.out->count;
        if (t.cut) t.out->count = s->seen.count;
        t.out->ending = s->seen.ending;
    }

    unsigned doubts = doubts_of(&t);
    bool meets_error =
        t.out->ending < 0 || doubts & OTHER_ENDING || (t.in[0] && t.in[0]->ending < 0);
    e->escapes |= t.escapes || (s->kind->traits & ESCAPES && meets_error);
    for (size_t i = 0; i < MOST_PORTS; i++) t.out[i].doubts = doubts;
    for (size_t i = 0; i < s->outputs; i++) e->streams[s->out[i]] = t.out[i];
    if (!s->outputs) e->sinks[s - s->program->stages] = t.out[0];
    if (s->twist != FAILS_AND_DIVERTS) return;
    t.dead_letters.ending = t.out->ending;
    t.dead_letters.doubts = doubts | (s->lanes > 1 ? SHUFFLED : 0) |
                            (runs_out(s->program) ? 0 : PARTIAL | OTHER_ENDING);
    e->streams[s->dead_letters] = t.dead_letters;
}

static int ascending(const void *a, const void *b) { return *(const int *)a - *(const int *)b; }

/* Whether `part` is a prefix of `whole`, or if that is shuffled, any part of it. */
static bool is_part_of(list part, list whole) {
    bool shuffled = whole.doubts & SHUFFLED;
    if (shuffled) {
        qsort(part.items, part.count, sizeof(int), ascending);
        qsort(whole.items, whole.count, sizeof(int), ascending);
    }
    size_t found = 0;
    for (size_t i = 0; i < whole.count && found < part.count && (shuffled || found == i); i++)
        found += whole.items[i] == part.items[found];
    return found == part.count;
}

/* `may_break_off` if something elsewhere in the program may have ended the sink early. */
static const char *judge_sink(const list *seen, const list *due, bool may_break_off) {
    if (!(due->doubts & OTHER_ITEMS) && !is_part_of(*seen, *due))
        return "a sink gets the right items";
    if (may_break_off && seen->ending < 0) return NULL;
    if (!(due->doubts & (OTHER_ITEMS | PARTIAL)) && seen->count < due->count)
        return "a sink gets all its items";
    if (due->doubts & OTHER_ENDING || seen->ending == due->ending) return NULL;
    if (due->ending < 0)
        return seen->ending < 0 && seen->ending != WEIR_CANCELLED ? NULL
                                                                  : "a sink learns of an error";
    if (due->doubts & MAY_STOP && seen->ending == WEIR_STOPPED) return NULL;
    return "a sink learns how its stream ended";
}

static bool is_failure(weir_status status) { return status < 0 && status != WEIR_CANCELLED; }

static void print_list(const char *name, const list *l) {
    printf("%s:", name);
    for (size_t i = 0; i < l->count; i++) printf(" %d", l->items[i]);
    printf(", %s, doubts %#x\n", weir_status_text(l->ending), l->doubts);
}

/* What the sinks and the failures of a run come to. */
typedef struct tally {
    size_t sinks, raised, risks;       /* the last are the places where an error is planned */
    bool due_to_fail, failed, stopped; /* any sink */
    unsigned doubts;
} tally;

static const char *judge_result(const program *p, const tally *all, bool escapes) {
    bool cancelled = is_cut_short(p);
    if (p->result == WEIR_CANCELLED && !(cancelled && p->upset == CANCEL))
        return "only a cancel cancels";
    if (p->result == WEIR_STOPPED && !is_stopped(p)) return "only a stop stops";
    if (p->result == WEIR_OK && all->stopped) return "a stop is in the result";
    if (p->result >= 0 && all->failed) return "the sinks of a success end cleanly";
    if (p->result >= 0 && p->unforgettable && !p->caught)
        return "what a finish saw is not forgotten";
    if (!is_failure(p->result)) return NULL;
    if (!(all->raised || (cancelled && p->upset == ABORT)) ||
        (p->result != WEIR_EEXPIRED && !strstr(p->error.message, " is bad")))
        return "the result is an error that was raised";
    if (all->due_to_fail || all->doubts & OTHER_ENDING || escapes || p->unforgettable || cancelled)
        return NULL;
    return "an error that is caught or cut off is not the result";
}

const char *judge(const program *p, bool *exact) {
    static expectation e;
    e.escapes = false;
    tally all = {0};
    for (size_t i = 0; i < p->count; i++) {
        const stage *s = &p->stages[i];
        interpret(s, &e);
        all.raised += s->raised;
        all.risks += (size_t)(s->twist == FAILS) + s->init_fails + s->finish_fails;
        if (!s->inputs && s->seen.ending > 0 && s->seen.count < s->made)
            return "a stop delivers all that was taken in";
        if (s->outputs) continue;
        all.sinks++;
        all.due_to_fail |= e.sinks[i].ending < 0;
        all.failed |= s->seen.ending < 0;
        all.stopped |= s->seen.ending == WEIR_STOPPED;
        all.doubts |= e.sinks[i].doubts;
    }
    const char *broken = judge_result(p, &all, e.escapes);
    bool lone_error = all.sinks == 1 && all.due_to_fail && all.risks == 1 && !e.escapes &&
                      !(all.doubts & OTHER_ENDING);
    bool may_break_off = is_cut_short(p) || (p->result < 0 && !lone_error);
    *exact = !may_break_off && !all.doubts;
    for (size_t i = 0; i < p->count && !broken; i++) {
        const stage *s = &p->stages[i];
        broken = s->outputs ? NULL : judge_sink(&s->seen, &e.sinks[i], may_break_off);
        if (!broken) continue;
        printf("the sink of s%zu\n", s->in[0]);
        print_list("got", &s->seen);
        print_list("due", &e.sinks[i]);
    }
    return broken;
}
