/* A profile as tables of at most 80 columns. */
#include "monitor.h"

#include <weir/inspect.h>

enum { ACTOR_WIDTH = 23, LINK_WIDTH = 46, WORKERS_LISTED = 8 };

static weir__word total_of(const weir__profile *profile, const weir__tally *tally) {
    return profile->counted ? weir__amount(tally->total) : weir__word_of("-");
}

static void say_heading(weir__text *text, const weir__profile *profile, const weir_graph *graph) {
    weir__say(text, "graph ");
    weir__say_quoted(text, WEIR__TERMINAL, profile->shapes.at->name.text);
    weir__say(text, ": %s, %zu samples in %s\n",
              weir_graph_error(graph) ? "failed" : weir_graph_message(graph), profile->samples,
              weir__duration(profile->age).text);
    if (weir_graph_error(graph)) {
        weir__say_name(text, WEIR__PROSE, weir_graph_message(graph));
        weir__say(text, "\n");
    }
    for (size_t i = 1; i < profile->shapes.count; i++) {
        const weir__shape *shape = &profile->shapes.at[i];
        weir__say(text, "children ");
        weir__say_quoted(text, WEIR__TERMINAL, shape->name.text);
        weir__say(text, ": %s running", weir__amount(shape->graphs.live).text);
        weir__say(text, ", %s ended\n", weir__amount(shape->graphs.ended).text);
    }
    if (profile->partial) weir__say(text, "children of further shapes are left out\n");
}

static void say_actors(weir__text *text, const weir__profile *profile) {
    weir__say(text, "\n%-*s %7s %7s %7s  busy ready starved  held other\n", ACTOR_WIDTH, "actor",
              "turns", "taken", "put");
    for (size_t i = 0; i < profile->rows.count; i++) {
        const weir__row *row = &profile->rows.at[i];
        weir__say_column(text, weir__row_label(profile, i, true).text, ACTOR_WIDTH);
        /* These lanes work on items in place, in their operator's window. */
        bool borrows = row->lanes && !row->taken.total;
        weir__say(text, " %7s %7s %7s", total_of(profile, &row->turns).text,
                  borrows ? "-" : total_of(profile, &row->taken).text,
                  borrows ? "-" : total_of(profile, &row->put).text);
        for (size_t j = 0; j < WEIR__ENDED; j++)
            weir__say(text, " %*s", j == WEIR__STARVED ? 7 : 5,
                      weir__share(row->time[j], weir__row_time(row)).text);
        weir__say(text, "\n");
    }
}

static void say_links(weir__text *text, const weir__profile *profile) {
    bool any = false;
    for (size_t i = 0; i < profile->edges.count; i++) {
        const weir__edge *edge = &profile->edges.at[i];
        const weir__hub *hub = edge->hub == WEIR_NONE ? NULL : &profile->hubs.at[edge->hub];
        if ((hub && !hub->queue) || (edge->internal && !edge->drops.total)) continue;
        if (!any) weir__say(text, "\n%-*s capacity  fill    items    drops\n", LINK_WIDTH, "link");
        any = true;
        const weir__level *level = hub ? &hub->level : &edge->level;
        weir__say_column(text, weir__edge_label(profile, edge).text, LINK_WIDTH);
        weir__say(text, " %8s %5s %8s %8s\n", weir__amount(level->capacity).text,
                  weir__share(level->sum, level->time * (double)level->capacity).text,
                  total_of(profile, &edge->items).text, total_of(profile, &edge->drops).text);
    }
}

static void say_permits(weir__text *text, const weir__profile *profile) {
    bool any = false;
    for (size_t i = 0; i < profile->hubs.count; i++) {
        const weir__hub *hub = &profile->hubs.at[i];
        if (hub->queue) continue;
        if (!any)
            weir__say(text, "\n%-*s     mean free   free now awaited\n", LINK_WIDTH - 1, "permits");
        any = true;
        weir__say_column(text, hub->name.text, LINK_WIDTH);
        weir__say(text, " %12s %10s %7s\n", weir__mean_level(&hub->level).text,
                  weir__amount(hub->level.now).text, weir__share(hub->awaited, profile->time).text);
    }
}

static void say_workers(weir__text *text, const weir__profile *profile) {
    size_t count = profile->workers.count;
    weir__say(text, "\nworkers: %zu", count);
    if (profile->samples)
        weir__say(text, ", in turns %s of the time",
                  weir__share(weir__work_time(profile), profile->time * (double)count).text);
    for (size_t i = 0; profile->samples && count > 1 && count <= WORKERS_LISTED && i < count; i++)
        weir__say(text, "%s%s%s", i ? " " : " (",
                  weir__share(profile->workers.at[i], profile->time).text,
                  i + 1 < count ? "" : ")");
    weir__say(text, "\n");
}

static void say_report(weir__text *text, const weir__profile *profile, const weir_graph *graph) {
    say_heading(text, profile, graph);
    say_actors(text, profile);
    say_links(text, profile);
    say_permits(text, profile);
    say_workers(text, profile);
    weir__bottleneck bottleneck = weir__find_bottleneck(profile);
    weir__say(text, "bottleneck: ");
    weir__say_name(text, WEIR__TERMINAL, bottleneck.name.text);
    weir__say(text, " (");
    weir__say_name(text, WEIR__TERMINAL, bottleneck.evidence.text);
    weir__say(text, ")\n");
}

weir_status weir_print_report(weir_graph *graph, FILE *file) {
    return weir__print_profile(graph, say_report, true, file);
}
