/* A line of progress on a terminal. */
#include "text.h"
#include "ticker.h"

#include <unistd.h>
#include <weir/inspect.h>

#define PERIOD WEIR_SECOND
#define ERASE_REST "\033[K"

typedef struct progress {
    weir__ticker ticker;
    const weir_port *stream;
    weir__word unit;
    uint64_t count; /* at `age` */
    weir_time age;
    bool shown;
} progress;

/* A job in the background must not write over the shell's line. */
static bool in_foreground(void) {
    pid_t owner = tcgetpgrp(STDERR_FILENO);
    return owner < 0 || owner == getpgrp();
}

static uint64_t count_of(progress *p, const weir_snapshot *snapshot) {
    for (size_t i = 0; p->stream && i < snapshot->port_count; i++)
        if (snapshot->ports[i].port == p->stream) return snapshot->ports[i].items;
    return atomic_load_explicit(&p->ticker.descendants_ended, memory_order_relaxed) +
           snapshot->graph_count - 1;
}

static weir_time draw(weir__ticker *ticker, const weir_snapshot *snapshot, weir_time age) {
    progress *p = (progress *)ticker;
    uint64_t count = count_of(p, snapshot), more = count > p->count ? count - p->count : 0;
    uint64_t rate = (uint64_t)((double)more * WEIR_SECOND / (double)(age - p->age) + 0.5);
    p->count = count;
    p->age = age;
    if (!in_foreground()) return PERIOD;

    weir__text text = {.allocator = weir_graph_allocator(ticker->graph)};
    weir__say(&text, "%lld s: %s ", (long long)(age / WEIR_SECOND), weir__amount(count).text);
    weir__say_name(&text, WEIR__TERMINAL, p->unit.text);
    if (!p->stream) weir__say(&text, ", %zu now", snapshot->graph_count - 1);
    /* With the cursor at the start, the program's own messages replace the line. */
    weir__say(&text, ", %s a second" ERASE_REST "\r", weir__amount(rate).text);
    p->shown |= weir__text_print(&text, WEIR_OK, stderr) == WEIR_OK;
    return PERIOD;
}

static void erase(weir__ticker *ticker) {
    if (((progress *)ticker)->shown && in_foreground()) fputs(ERASE_REST, stderr);
}

void weir_show_progress(weir_graph *graph, weir_out *stream, const char *unit) {
    static const weir__ticker_kind kind = {.tick = draw, .end = erase};
    progress *p = isatty(STDERR_FILENO) ? weir_graph_alloc(graph, sizeof *p) : NULL;
    if (!p) return;
    p->stream = WEIR_PORT(stream);
    p->unit = weir__word_of("%s", unit ? unit : "items");
    weir_status status = weir__ticker_start(&p->ticker, &kind, graph, PERIOD);
    if (status != WEIR_OK) weir_graph_fail(graph, status);
}
