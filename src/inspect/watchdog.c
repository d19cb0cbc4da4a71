/* Noticing that a graph has stalled. */
#include "ticker.h"
#include "waits.h"

#include <weir/inspect.h>
#include <weir/thread.h>

enum { LOOKS = 4 }; /* in the time of the limit */

typedef struct watchdog {
    weir__ticker ticker;
    weir_time limit;
    weir_stall_fn *stalled;
    void *context;
    uint64_t movement;
    weir_time still_since; /* since when the same work has been pending, or 0 */
    bool barked;           /* at this stall */
} watchdog;

static weir_time period_of(weir_time limit) { return limit / LOOKS + 100 * WEIR_US; }

static bool has_work(const weir_snapshot *snapshot, const weir_actor_snapshot *actor) {
    if (actor->background || actor->state == WEIR_ACTOR_ENDED) return false;
    if (actor->state == WEIR_ACTOR_READY) return true;
    for (size_t i = actor->first_port; i < actor->first_port + actor->port_count; i++) {
        const weir_port_snapshot *port = &snapshot->ports[i];
        if (port->background || port->closed) continue;
        bool waiting = actor->state == WEIR_ACTOR_WAITING;
        bool awaited =
            waiting && port->on && (actor->waits_on == i || actor->waits_on == port->group);
        if (awaited && (port->role == WEIR_PORT_OUTPUT || weir__is_permit(port))) return true;
        if (port->role == WEIR_PORT_INPUT && (port->fill || !waiting)) return true;
    }
    /* A lane's input is in the background, but what it works on is not. */
    return actor->state == WEIR_ACTOR_RUNNING && actor->port_count &&
           snapshot->ports[actor->first_port].role == WEIR_PORT_INPUT;
}

/* Returns whether there was the memory for it. */
static bool bark(watchdog *dog, const weir_snapshot *snapshot, const weir_actor_snapshot *hog,
                 weir_time still) {
    weir__text text = {.allocator = weir__allocator_of(snapshot)};
    if (hog) {
        weir__say(&text, "a turn of ");
        weir__say_quoted(&text, WEIR__TERMINAL, hog->name);
        weir__say(&text, " has held a worker for %s\n", weir__duration(hog->running_for).text);
    } else {
        weir__say(&text, "work is pending, and nothing has moved for %s\n",
                  weir__duration(still).text);
    }
    bool whole = weir__say_waits(&text, snapshot) == WEIR_OK && !text.failed;
    if (whole) dog->stalled(dog->context, dog->ticker.graph, text.bytes.at);
    weir__text_free(&text);
    return whole;
}

static weir_time look(weir__ticker *ticker, const weir_snapshot *snapshot, weir_time age) {
    watchdog *dog = (watchdog *)ticker;
    const weir_actor_snapshot *hog = NULL;
    bool pending = false;
    for (size_t i = 0; i < snapshot->actor_count; i++) {
        const weir_actor_snapshot *actor = &snapshot->actors[i];
        pending = pending || has_work(snapshot, actor);
        if (!actor->blocking && actor->running_for >= dog->limit) hog = actor;
    }
    uint64_t movement = weir__ticker_movement(ticker, snapshot);
    if (!pending || movement != dog->movement || !dog->still_since)
        dog->still_since = pending ? age : 0;
    dog->movement = movement;
    weir_time still = pending ? age - dog->still_since : 0;
    dog->barked = (hog || still >= dog->limit) && (dog->barked || bark(dog, snapshot, hog, still));
    return period_of(dog->limit);
}

static void tell_stderr(void *context, weir_graph *graph, const char *explanation) {
    (void)context, (void)graph;
    sigset_t mask = weir_signals_block();
    fprintf(stderr, "weir: %s", explanation);
    weir_signals_restore(&mask);
}

void weir_watchdog(weir_graph *graph, weir_time limit, weir_stall_fn *stalled, void *context) {
    static const weir__ticker_kind kind = {.tick = look};
    watchdog *dog = weir_graph_alloc(graph, sizeof *dog);
    if (!dog) return;
    dog->limit = limit;
    dog->stalled = stalled ? stalled : tell_stderr;
    dog->context = context;
    weir_status status = limit > 0
                             ? weir__ticker_start(&dog->ticker, &kind, graph, period_of(limit))
                             : weir_fail(WEIR_EINVAL, "weir_watchdog: the limit must be positive");
    if (status != WEIR_OK) weir_graph_fail(graph, status);
}
