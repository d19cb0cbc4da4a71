#include "profile.h"

#include "waits.h"

/* One graph of a snapshot, and where its parts go. */
typedef struct placing {
    weir__profile *profile;
    const weir_snapshot *snapshot;
    const weir_graph_snapshot *graph;
    weir__shape *shape;
} placing;

static placing place(weir__profile *profile, const weir_snapshot *snapshot, size_t index,
                     bool first) {
    const weir_graph_snapshot *graph = &snapshot->graphs[index];
    return (placing){profile, snapshot, graph, weir__shape_of(profile, snapshot, graph, first)};
}

static weir__row *row_of(const placing *p, size_t actor) {
    return &p->profile->rows.at[p->shape->places.at[actor - p->graph->first_actor]];
}

static weir__edge *edge_of(const placing *p, size_t port) {
    size_t first_port = p->snapshot->actors[p->graph->first_actor].first_port;
    size_t edge = p->shape->places.at[p->graph->actor_count + port - first_port];
    return edge == WEIR_NONE ? NULL : &p->profile->edges.at[edge];
}

/* Returns the level that the port's fill belongs to. */
static weir__level *note_fill(const placing *p, weir__edge *edge, const weir_port_snapshot *port) {
    if (edge->hub == WEIR_NONE) {
        edge->level.now += port->fill;
        return &edge->level;
    }
    weir__level *level = &p->profile->hubs.at[edge->hub].level;
    level->now = edge->level.now = port->fill;
    return level;
}

static weir__activity activity_of(const weir_snapshot *snapshot, const weir__wait *waits,
                                  size_t actor) {
    weir_actor_state state = snapshot->actors[actor].state;
    if (state != WEIR_ACTOR_WAITING)
        return state == WEIR_ACTOR_RUNNING ? WEIR__BUSY
               : state == WEIR_ACTOR_READY ? WEIR__READY
                                           : WEIR__ENDED;
    weir_port_role role = snapshot->ports[waits[actor].port].role;
    return role == WEIR_PORT_INPUT    ? WEIR__STARVED
           : role == WEIR_PORT_OUTPUT ? WEIR__HELD
                                      : WEIR__OTHER_WAIT;
}

/* ---- Sampling ---- */

/* For an actor whose wait no other actor can end. */
static void sample_outside(const placing *p, weir__row *row, size_t awaited, bool has_item,
                           double weight) {
    weir__profile *profile = p->profile;
    const weir_port_snapshot *port = &p->snapshot->ports[awaited];
    if (weir__is_permit(port)) {
        weir__hub *hub = &profile->hubs.at[edge_of(p, awaited)->hub];
        if (hub->sample != profile->samples && !row->background) hub->awaited += weight;
        hub->sample = profile->samples;
        hub->claimant = (size_t)(row - profile->rows.at);
        return;
    }
    row->outside += weight;
    if (has_item) row->hindered += weight;
    if (strcmp(row->awaited.text, port->kind) != 0) row->awaited = weir__word_of("%s", port->kind);
}

static void sample_actor(const placing *p, const weir__wait *waits, size_t index, double weight) {
    const weir_actor_snapshot *actor = &p->snapshot->actors[index];
    weir__row *row = row_of(p, index);
    weir__activity activity = activity_of(p->snapshot, waits, index);
    row->time[activity] += weight;
    size_t runner = row->lanes && waits[index].next != WEIR_NONE ? waits[index].next : index;
    if (p->snapshot->actors[runner].state == WEIR_ACTOR_READY) row->delayed += weight;
    /* One that is only ready has had no chance to be slow. */
    if (activity != WEIR__READY) row->blame += weight * (double)waits[index].dependants;
    if (actor->worker < p->profile->workers.count) p->profile->workers.at[actor->worker] += weight;

    bool has_item = false;
    for (size_t i = actor->first_port; i < actor->first_port + actor->port_count; i++) {
        const weir_port_snapshot *port = &p->snapshot->ports[i];
        has_item |= port->role == WEIR_PORT_INPUT && port->fill && !port->background;
        weir__edge *edge = edge_of(p, i);
        if (!edge) continue;
        weir__level *level = note_fill(p, edge, port);
        level->sum += weight * (double)port->fill;
        level->time += weight;
    }
    if (actor->state == WEIR_ACTOR_WAITING && waits[index].next == WEIR_NONE)
        sample_outside(p, row, waits[index].port, has_item, weight);
}

static bool know_workers(weir__profile *profile, size_t count) {
    if (profile->workers.count) return true;
    if (!weir__list_reserve(profile->allocator, &profile->workers, count)) return false;
    while (profile->workers.count < count) profile->workers.at[profile->workers.count++] = 0;
    return true;
}

/* Returns the snapshot's waits, or NULL and sets the last error. */
static weir__wait *prepare(weir__profile *profile, const weir_snapshot *snapshot) {
    for (size_t i = 0; i < profile->edges.count; i++) profile->edges.at[i].level.now = 0;
    if (know_workers(profile, snapshot->graphs->workers) && place(profile, snapshot, 0, true).shape)
        return weir__waits_new(snapshot);
    weir_fail(WEIR_ENOMEM, "out of memory");
    return NULL;
}

void weir__profile_sample(weir__profile *profile, const weir_snapshot *snapshot, double weight) {
    weir__wait *waits = prepare(profile, snapshot);
    if (!waits) return;
    profile->samples++;
    profile->time += weight;
    for (size_t i = 0; i < snapshot->graph_count; i++) {
        placing p = place(profile, snapshot, i, i == 0);
        for (size_t j = 0; p.shape && j < p.graph->actor_count; j++)
            sample_actor(&p, waits, p.graph->first_actor + j, weight);
    }
    weir__waits_free(snapshot, waits);
}

/* ---- Counting ---- */

static void add(weir__tally *tally, uint64_t more, bool ended) {
    *(ended ? &tally->ended : &tally->live) += more;
    if (ended) tally->live = 0; /* which may include the same graph */
    if (tally->total < tally->ended + tally->live) tally->total = tally->ended + tally->live;
}

/* `waits` is NULL for a graph that has ended. */
static void count_actor(const placing *p, const weir__wait *waits, size_t index) {
    const weir_actor_snapshot *actor = &p->snapshot->actors[index];
    weir__row *row = row_of(p, index);
    add(&row->turns, actor->turns, !waits);
    if (waits) row->now[activity_of(p->snapshot, waits, index)]++;
    for (size_t i = actor->first_port; i < actor->first_port + actor->port_count; i++) {
        const weir_port_snapshot *port = &p->snapshot->ports[i];
        if (port->role != WEIR_PORT_OTHER && !weir__is_internal(port))
            add(port->role == WEIR_PORT_INPUT ? &row->taken : &row->put, port->items, !waits);
        weir__edge *edge = edge_of(p, i);
        if (!edge) continue;
        add(&edge->items, port->items, !waits);
        add(&edge->drops, port->drops, !waits);
        if (waits) note_fill(p, edge, port);
    }
}

static void count_graph(placing p, const weir__wait *waits) {
    if (p.shape) add(&p.shape->graphs, 1, !waits);
    for (size_t i = 0; p.shape && i < p.graph->actor_count; i++)
        count_actor(&p, waits, p.graph->first_actor + i);
}

static void forget_live(weir__profile *profile) {
    for (size_t i = 0; i < profile->shapes.count; i++) profile->shapes.at[i].graphs.live = 0;
    for (size_t i = 0; i < profile->rows.count; i++) {
        weir__row *row = &profile->rows.at[i];
        row->turns.live = row->taken.live = row->put.live = 0;
        memset(row->now, 0, sizeof row->now);
    }
    for (size_t i = 0; i < profile->edges.count; i++) {
        weir__edge *edge = &profile->edges.at[i];
        edge->items.live = edge->drops.live = 0;
    }
}

weir_status weir__profile_count(weir__profile *profile, const weir_snapshot *snapshot) {
    weir__wait *waits = prepare(profile, snapshot);
    if (!waits) return WEIR_ENOMEM;
    forget_live(profile);
    for (size_t i = 0; i < snapshot->graph_count; i++)
        count_graph(place(profile, snapshot, i, i == 0), waits);
    profile->counted = snapshot->graphs->observed;
    weir__waits_free(snapshot, waits);
    return WEIR_OK;
}

void weir__profile_retire(weir__profile *profile, const weir_snapshot *snapshot) {
    count_graph(place(profile, snapshot, 0, false), NULL);
}

void weir__profile_free(weir__profile *profile) {
    for (size_t i = 0; i < profile->shapes.count; i++)
        weir__list_free(profile->allocator, &profile->shapes.at[i].places);
    weir__list_free(profile->allocator, &profile->shapes);
    weir__list_free(profile->allocator, &profile->rows);
    weir__list_free(profile->allocator, &profile->edges);
    weir__list_free(profile->allocator, &profile->hubs);
    weir__list_free(profile->allocator, &profile->workers);
    weir__index_free(profile->allocator, &profile->hub_index);
}

/* ---- Reading ---- */

weir__word weir__row_label(const weir__profile *profile, size_t index, bool with_graph) {
    const weir__row *row = &profile->rows.at[index];
    bool prefixed = with_graph && row->shape;
    return weir__word_of("%s%s%s%s", prefixed ? profile->shapes.at[row->shape].name.text : "",
                         prefixed ? "/" : "", row->name.text,
                         row->folded ? weir__word_of(" ×%zu", row->members).text : "");
}

weir__word weir__edge_label(const weir__profile *profile, const weir__edge *edge) {
    weir__word from = edge->from == WEIR_NONE ? profile->hubs.at[edge->hub].name
                                              : weir__row_label(profile, edge->from, true);
    weir__word to = edge->to == WEIR_NONE
                        ? profile->hubs.at[edge->hub].name
                        : weir__row_label(profile, edge->to, edge->from == WEIR_NONE);
    return weir__word_of("%s → %s", from.text, to.text);
}

weir__word weir__mean_level(const weir__level *level) {
    if (level->time <= 0) return weir__word_of("-");
    double mean = level->sum / level->time;
    if (mean >= 100) return weir__amount((uint64_t)mean);
    unsigned tenths = (unsigned)(10 * mean + 0.5);
    return weir__word_of("%u.%u", tenths / 10, tenths % 10);
}

double weir__row_time(const weir__row *row) {
    double time = 0;
    for (size_t i = 0; i < WEIR__ACTIVITIES; i++) time += row->time[i];
    return time;
}

double weir__work_time(const weir__profile *profile) {
    double time = 0;
    for (size_t i = 0; i < profile->workers.count; i++) time += profile->workers.at[i];
    return time;
}
