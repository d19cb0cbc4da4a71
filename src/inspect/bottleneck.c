/* Naming what limits a graph's speed. Waiting proves little by itself: behind a slow stage, a
 * source waits for permits just as it does when there are too few. So this asks first what is
 * saturated, and only then what is waited for. */
#include "profile.h"

enum { FEWEST_SAMPLES = 4 };
#define SATURATED 0.8 /* of the time */
#define MOSTLY 0.5
#define OFTEN 0.25

typedef double measure(const weir__profile *profile, const weir__row *row);

/* The foreground row that measures most, if that is more than `least`. */
static size_t foremost(const weir__profile *profile, measure *of, double least) {
    size_t best = WEIR_NONE;
    for (size_t i = 0; i < profile->rows.count; i++) {
        double value = profile->rows.at[i].background ? 0 : of(profile, &profile->rows.at[i]);
        if (value <= least) continue;
        least = value;
        best = i;
    }
    return best;
}

/* A child that is busy for all of a short life does not count. */
static double saturation(const weir__profile *profile, const weir__row *row) {
    double occupied = row->time[WEIR__BUSY] + row->hindered;
    return occupied < MOSTLY * profile->time ? 0 : occupied / weir__row_time(row);
}

/* On a crowded machine, a stage that never lacks work spends part of its time waiting for a CPU. */
static double backlog(const weir__profile *profile, const weir__row *row) {
    (void)profile;
    double time = weir__row_time(row), occupied = row->time[WEIR__BUSY] + row->hindered;
    bool always = occupied + row->delayed > SATURATED * time;
    return always && occupied > OFTEN * time ? occupied : 0;
}

static double work(const weir__profile *profile, const weir__row *row) {
    (void)profile;
    return row->blocking ? 0 : row->time[WEIR__BUSY];
}

static double blame(const weir__profile *profile, const weir__row *row) {
    (void)profile;
    return row->blame;
}

static double busy(const weir__profile *profile, const weir__row *row) {
    (void)profile;
    return row->time[WEIR__BUSY];
}

static size_t scarcest(const weir__profile *profile) {
    size_t best = WEIR_NONE;
    double most = MOSTLY * profile->time;
    for (size_t i = 0; i < profile->hubs.count; i++)
        if (profile->hubs.at[i].awaited > most) most = profile->hubs.at[best = i].awaited;
    return best;
}

/* What the row does with its time. */
static weir__word conduct(const weir__row *row) {
    double time = weir__row_time(row);
    if (row->outside > row->time[WEIR__BUSY])
        return weir__word_of("waits for its %s %s of the time", row->awaited.text,
                             weir__share(row->outside, time).text);
    weir__word share = weir__share(row->time[WEIR__BUSY], time);
    if (row->members == 1) return weir__word_of("busy %s of the time", share.text);
    if (row->lanes)
        return weir__word_of("%zu lanes, busy %s of the time", row->members, share.text);
    weir__level crowd = {.sum = row->time[WEIR__BUSY] * (double)row->members, .time = time};
    return weir__word_of("%s of its %zu actors busy on average", weir__mean_level(&crowd).text,
                         row->members);
}

static weir__bottleneck at_row(const weir__profile *profile, size_t index, weir__word evidence) {
    const weir__row *row = &profile->rows.at[index];
    weir__word name = row->name;
    if (row->shape)
        name = weir__word_of("%s/%s", profile->shapes.at[row->shape].name.text, name.text);
    return (weir__bottleneck){index, WEIR_NONE, name, evidence};
}

static weir__bottleneck at_hub(const weir__profile *profile, size_t index) {
    const weir__hub *hub = &profile->hubs.at[index];
    return (weir__bottleneck){
        WEIR_NONE, index, hub->name,
        weir__word_of("too few %s: %s waits %s of the time, and no stage is saturated",
                      strcmp(hub->kind, "pool") ? "permits" : "buffers",
                      profile->rows.at[hub->claimant].name.text,
                      weir__share(hub->awaited, profile->time).text)};
}

static weir__bottleneck nowhere(const char *name, const char *why) {
    return (weir__bottleneck){WEIR_NONE, WEIR_NONE, weir__word_of("%s", name),
                              weir__word_of("%s", why)};
}

weir__bottleneck weir__find_bottleneck(const weir__profile *profile) {
    if (profile->samples < FEWEST_SAMPLES) return nowhere("unknown", "too few samples");
    const weir__row *rows = profile->rows.at;
    size_t row = foremost(profile, saturation, SATURATED);
    if (row != WEIR_NONE) return at_row(profile, row, conduct(&rows[row]));

    double capacity = profile->time * (double)profile->workers.count;
    row = foremost(profile, work, 0);
    if (row != WEIR_NONE && weir__work_time(profile) > SATURATED * capacity)
        return at_row(profile, row,
                      weir__word_of("the workers are saturated, and it has %s of their time",
                                    weir__share(rows[row].time[WEIR__BUSY], capacity).text));

    row = foremost(profile, backlog, OFTEN * profile->time);
    if (row != WEIR_NONE)
        return at_row(
            profile, row,
            weir__word_of("%s, and short of a CPU %s", conduct(&rows[row]).text,
                          weir__share(rows[row].delayed, weir__row_time(&rows[row])).text));

    size_t hub = scarcest(profile);
    if (hub != WEIR_NONE) return at_hub(profile, hub);

    row = foremost(profile, blame, 0);
    if (row != WEIR_NONE)
        return at_row(profile, row,
                      weir__word_of("the others wait most for it; %s", conduct(&rows[row]).text));
    row = foremost(profile, busy, 0);
    if (row != WEIR_NONE) return at_row(profile, row, conduct(&rows[row]));
    return nowhere("none", "no actor was seen to work or to hold another up");
}
