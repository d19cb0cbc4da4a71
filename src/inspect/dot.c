/* A profile as a picture. */
#include "bottleneck.h"
#include "monitor.h"

#include <weir/inspect.h>

#define RED "\"#c0392b\""
#define MARKED "color=" RED ", fillcolor=\"#fadbd8\", penwidth=2"

static void say_line(weir__text *text, const char *line) {
    weir__say_name(text, WEIR__DOT, line);
    if (*line) weir__say(text, "\\n");
}

static void say_row(weir__text *text, const weir__profile *profile, size_t index, bool marked) {
    const weir__row *row = &profile->rows.at[index];
    weir__say(text, "  a%zu [label=\"", index);
    say_line(text, weir__row_label(profile, index, false).text);
    say_line(text, row->ports.text);
    if (weir__row_time(row) > 0)
        weir__say(text, "%s %s", row->blocking ? "in calls" : "busy",
                  weir__share(row->time[WEIR__BUSY], weir__row_time(row)).text);
    weir__say(
        text, "\"%s%s%s];\n", row->folded ? ", shape=box3d, style=filled, margin=\"0.2,0.12\"" : "",
        row->background ? ", style=\"rounded,filled,dashed\"" : "", marked ? ", " MARKED : "");
}

static void say_fill(weir__text *text, const weir__level *level) {
    weir__word fill = level->time > 0 ? weir__mean_level(level) : weir__amount(level->now);
    weir__say(text, "%s", fill.text);
    if (level->capacity) weir__say(text, " of %s", weir__amount(level->capacity).text);
    if (level->bytes > 0) weir__say(text, ", %s", weir__mean_bytes(level).text);
}

static void say_shared(weir__text *text, const weir__shared *object, size_t index, bool marked) {
    weir__say(text, "  h%zu [shape=%s, style=filled, label=\"", index,
              object->queue ? "cylinder" : "ellipse");
    bool opaque = object->queue && !object->level.capacity;
    if (!opaque && strcmp(object->name.text, object->kind) != 0)
        weir__say(text, "%s ", object->kind);
    say_line(text, object->name.text);
    if (!opaque) say_fill(text, &object->level);
    weir__say(text, "%s\", %s];\n", object->queue ? "" : " free",
              marked ? MARKED : "fillcolor=\"#fcf3cf\"");
}

static void say_end(weir__text *text, const weir__edge *edge, size_t row) {
    weir__say(text, "%c%zu", row == WEIR_NONE ? 'h' : 'a', row == WEIR_NONE ? edge->shared : row);
}

static void say_port(weir__text *text, const char *attribute, const char *name) {
    if (!*name) return;
    weir__say(text, ", %s=", attribute);
    weir__say_quoted(text, WEIR__DOT, name);
}

static void say_edge(weir__text *text, const weir__profile *profile, const weir__edge *edge,
                     bool marked) {
    const weir__level *level = &edge->level;
    bool link = edge->shared == WEIR_NONE && !edge->internal;
    bool permit = edge->shared != WEIR_NONE && !profile->shared.at[edge->shared].queue;
    weir__say(text, "  ");
    say_end(text, edge, edge->from);
    weir__say(text, " -> ");
    say_end(text, edge, edge->to);
    weir__say(text, " [label=\"");
    if (link) say_line(text, edge->type.text);
    if (link) say_fill(text, level);
    double stay = edge->internal || permit ? -1 : weir__mean_stay(profile, edge);
    if (stay > 0) weir__say(text, "%swait %s", link ? "\\n" : "", weir__seconds(stay).text);
    if (edge->drops.total) weir__say(text, "\\n%s dropped", weir__amount(edge->drops.total).text);
    weir__say(text, "\"");
    /* The fuller, the thicker. */
    if (link) weir__say(text, ", penwidth=%d", 1 + (int)(2.5 * weir__fullness(level)));
    if (link) weir__say(text, ", weight=4");
    if (marked) weir__say(text, ", color=" RED ", fontcolor=" RED);
    if (permit || edge->internal || edge->background) weir__say(text, ", style=dashed");
    /* Lanes go below their operator, out of the way of the stream. */
    if (edge->internal) weir__say(text, ", constraint=false");
    say_port(text, "taillabel", edge->from_port.text);
    say_port(text, "headlabel", edge->to_port.text);
    weir__say(text, "];\n");
    if (edge->internal && profile->rows.at[edge->to].lanes)
        weir__say(text, "  {rank=same; a%zu; a%zu}\n", edge->from, edge->to);
}

static size_t shape_of(const weir__profile *profile, const weir__edge *edge) {
    return edge->shared == WEIR_NONE ? profile->rows.at[edge->from].shape : 0;
}

/* The edges of shared objects go with the first shape, or they would draw the object into a child's
 * box. */
static void say_shape(weir__text *text, const weir__profile *profile, size_t shape,
                      const weir__bottleneck *marked) {
    for (size_t i = 0; i < profile->rows.count; i++)
        if (profile->rows.at[i].shape == shape) say_row(text, profile, i, i == marked->row);
    for (size_t i = 0; i < profile->edges.count; i++)
        if (shape_of(profile, &profile->edges.at[i]) == shape)
            say_edge(text, profile, &profile->edges.at[i], i == marked->edge);
}

void weir__say_dot(weir__text *text, const weir__profile *profile, const weir_graph *graph) {
    (void)graph;
    weir__bottleneck bottleneck = weir__find_bottleneck(profile);
    weir__say(text, "digraph weir {\n"
                    "  graph [rankdir=LR, fontname=Helvetica, fontsize=12, ranksep=0.25, "
                    "nodesep=0.4, pad=0.15];\n"
                    "  node [shape=box, style=\"rounded,filled\", color=\"#34495e\", "
                    "fillcolor=\"#eaf2f8\", fontname=Helvetica, fontsize=12];\n"
                    "  edge [color=\"#566573\", arrowsize=0.7, fontname=Helvetica, fontsize=10];\n"
                    "  label=\"\\n");
    weir__say_name(text, WEIR__DOT, profile->shapes.at->name.text);
    weir__say(text, " — bottleneck: ");
    weir__say_name(text, WEIR__DOT, bottleneck.name.text);
    weir__say(text, " (%s)\\n", bottleneck.cause);
    weir__say_name(text, WEIR__DOT, bottleneck.evidence.text);
    weir__say(text, "\";\n");
    for (size_t i = 0; i < profile->shared.count; i++)
        say_shared(text, &profile->shared.at[i], i, i == bottleneck.shared);
    for (size_t i = 1; i < profile->shapes.count; i++) {
        const weir__shape *shape = &profile->shapes.at[i];
        weir__say(text, "  subgraph cluster%zu {\n  style=dashed; label=\"", i);
        weir__say_name(text, WEIR__DOT, shape->name.text);
        weir__say(text, " ×%s\";\n", weir__amount(shape->graphs.total).text);
        say_shape(text, profile, i, &bottleneck);
        weir__say(text, "  }\n");
    }
    say_shape(text, profile, 0, &bottleneck);
    weir__say(text, "}\n");
}

weir_status weir_print_dot(weir_graph *graph, FILE *file) {
    return weir__print_profile(graph, weir__say_dot, file);
}
