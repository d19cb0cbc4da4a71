/* Snapshots of one graph as text, so that a verdict can be had again without running the graph.
 *
 * A recording starts with a line that says what it is of. Then comes a line for each graph, actor
 * and port, with what does not change, and one for each sample, with what does. In a sample a
 * number is left out if it is as before, and only the first and the last have up-to-date counts. */
#ifndef WEIR_BENCH_RECORDING_H
#define WEIR_BENCH_RECORDING_H

#include <stdio.h>
#include <weir/snapshot.h>

enum { MOST_SAMPLES = 256, MOST_GRAPHS = 16, MOST_ACTORS = 64, MOST_PORTS = 256, NAME_SIZE = 64 };

/* A snapshot that is no graph's. */
typedef struct sample {
    weir_snapshot view;
    weir_graph_snapshot graphs[MOST_GRAPHS];
    weir_actor_snapshot actors[MOST_ACTORS];
    weir_port_snapshot ports[MOST_PORTS];
} sample;

typedef struct recording {
    char title[256];
    size_t count;
    weir_snapshot *snapshots[MOST_SAMPLES];
    sample samples[MOST_SAMPLES];
    char names[MOST_GRAPHS + MOST_ACTORS + 3 * MOST_PORTS][NAME_SIZE];
    size_t name_count;
} recording;

/* Writes `count` snapshots, which all show the same parts. */
void write_recording(FILE *file, const char *title, weir_snapshot *const *snapshots, size_t count);

/* Reads one. The caller frees it. NULL if the file cannot be read or is no recording. */
recording *read_recording(const char *path);

/* Whether a report has the verdict in `title`, which is "CAUSE: NAME". A namesake will do. */
bool has_verdict(const char *report, const char *title);

#endif
