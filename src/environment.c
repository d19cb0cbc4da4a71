/* Ties what the environment asks for to each graph that has no parent.
 *
 * Each such graph has a section of each file, which is kept here as text, so that the file can be
 * replaced whole while they run. A stream, and the trace, are only added to, when a graph ends.
 * This is the library's only global state, which a program that sets none of the variables never
 * touches.
 */
#include "inspect/monitor.h"
#include "inspect/output.h"
#include "inspect/trace.h"
#include "run/run.h"

#include <limits.h>
#include <stdlib.h>
#include <weir/inspect.h>
#include <weir/thread.h>

enum { REPORT, DOT, METRICS, TRACE, OUTPUTS };

enum { MOST_ENDED = 100 };          /* graphs whose sections are kept */
#define LEAST_PAUSE (100 * WEIR_MS) /* between two updates of a file, however many graphs run */

typedef struct output {
    char path[PATH_MAX + 1]; /* a copy, for the program may change its environment meanwhile */
    weir__sections sections;
    unsigned graphs; /* that have had a section, or have been added */
    size_t ended;    /* of the sections */
    weir_time updated_at;
    bool complained;
} output;

static const char *const variables[OUTPUTS] = {"WEIR_REPORT", "WEIR_DOT", "WEIR_METRICS",
                                               "WEIR_TRACE"};
static weir__format *const formats[TRACE] = {weir__say_report, weir__say_dot, weir__say_metrics};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static output outputs[OUTPUTS]; /* under the mutex */

static void lock_outputs(void) { pthread_mutex_lock(&mutex); }
static void unlock_outputs(void) { pthread_mutex_unlock(&mutex); }
static void guard_forks(void) { pthread_atfork(lock_outputs, unlock_outputs, unlock_outputs); }

static void complain(size_t kind) {
    if (!outputs[kind].complained) {
        weir__text text = {0};
        weir__say(&text, "weir: %s=", variables[kind]);
        weir__say_name(&text, WEIR__PROSE, outputs[kind].path);
        weir__say(&text, ": %s\n", weir_last_error()->message);
        weir__text_print(&text, WEIR_OK, stderr);
    }
    outputs[kind].complained = true;
}

/* ---- Streams ---- */

static weir_status add_trace(const output *out, weir_graph *graph, FILE *file) {
    /* Back over the end of the trace so far, if that can be done, so that it stays one array. */
    bool goes_on = out->graphs && !weir__is_stream(out->path) &&
                   !fseeko(file, -(off_t)strlen(WEIR__TRACE_TAIL), SEEK_END);
    return weir__print_trace(graph, goes_on ? ",\n" : WEIR__TRACE_HEAD, out->graphs + 1, file);
}

static weir_status add(size_t kind, weir_graph *graph) {
    output *out = &outputs[kind];
    FILE *file = weir__open_output(out->path, !out->graphs);
    if (!file) return weir_last_error()->status;
    if (out->graphs && kind != TRACE) fputs("\n", file);
    weir_status status =
        weir__close_output(file, kind == TRACE ? add_trace(out, graph, file)
                                               : weir__print_profile(graph, formats[kind], file));
    out->graphs += status == WEIR_OK;
    return status;
}

/* ---- Files ---- */

static weir__section *section_of(output *out, const weir_graph *graph) {
    for (size_t i = 0; i < out->sections.count; i++)
        if (out->sections.at[i].graph == graph) return &out->sections.at[i];
    if (!weir__list_reserve(NULL, &out->sections, 1)) return NULL;
    out->sections.at[out->sections.count] =
        (weir__section){.graph = graph, .number = ++out->graphs};
    return &out->sections.at[out->sections.count++];
}

static void forget_oldest(output *out) {
    weir__section *oldest = out->sections.at;
    while (oldest->graph) oldest++;
    weir__text_free(&oldest->text);
    memmove(oldest, oldest + 1,
            (size_t)(out->sections.at + --out->sections.count - oldest) * sizeof *oldest);
    out->ended--;
}

/* If there is no memory, the section stays as it was. */
static weir_status renew_section(size_t kind, weir_graph *graph, bool ended) {
    output *out = &outputs[kind];
    weir__section *section = section_of(out, graph);
    if (!section) return weir_fail(WEIR_ENOMEM, "out of memory");
    weir__text text = {0};
    weir_status status = weir__say_profile(&text, graph, formats[kind]);
    weir__text_free(status == WEIR_OK ? &section->text : &text);
    if (status == WEIR_OK) section->text = text;
    if (ended) section->graph = NULL;
    if (ended && ++out->ended > MOST_ENDED) forget_oldest(out);
    return status;
}

static weir_status replace(size_t kind) {
    output *out = &outputs[kind];
    weir__text text = {0};
    if (kind == METRICS) weir__merge_metrics(&text, &out->sections);
    for (size_t i = 0; kind != METRICS && i < out->sections.count; i++)
        if (out->sections.at[i].text.bytes.count)
            weir__say(&text, "%s%s", i ? "\n" : "", out->sections.at[i].text.bytes.at);
    out->updated_at = weir__clock();
    return weir__replace_file(out->path, &text);
}

/* Returns WEIR_YIELD if the file is yet to show the graph as it is now. */
static weir_status update(size_t kind, weir_graph *graph, bool ended) {
    if (kind == TRACE || weir__is_stream(outputs[kind].path))
        return ended ? add(kind, graph) : WEIR_OK;
    weir_status status = renew_section(kind, graph, ended);
    if (status != WEIR_OK) return status;
    return ended || weir__clock() - outputs[kind].updated_at >= LEAST_PAUSE ? replace(kind)
                                                                            : WEIR_YIELD;
}

static bool show(weir_graph *graph, bool ended) {
    bool shown = true;
    sigset_t mask = weir_signals_block();
    lock_outputs();
    for (size_t i = 0; i < OUTPUTS; i++) {
        weir_status status = *outputs[i].path ? update(i, graph, ended) : WEIR_OK;
        if (status < 0) complain(i);
        shown &= status != WEIR_YIELD;
    }
    unlock_outputs();
    weir_signals_restore(&mask);
    return shown;
}

void weir__graph_meets_environment(weir_graph *graph) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    const char *paths[OUTPUTS];
    size_t asked = OUTPUTS; /* the last */
    for (size_t i = 0; i < OUTPUTS; i++)
        if ((paths[i] = weir__getenv(variables[i])) && *paths[i]) asked = i;
    if (asked == OUTPUTS) return;
    pthread_once(&once, guard_forks);
    weir_status status = weir__monitor_start(graph, asked == TRACE, show);
    lock_outputs();
    for (size_t i = 0; i < OUTPUTS; i++)
        snprintf(outputs[i].path, sizeof outputs[i].path, "%s", paths[i] ? paths[i] : "");
    if (status != WEIR_OK) complain(asked);
    unlock_outputs();
}
