/* A hop between two actors takes less time than reading the clock, so times come from samples. */
#include "monitor.h"

#include "bottleneck.h"
#include "ticker.h"
#include "trace.h"
#include "waits.h"

#include <time.h>
#include <weir/inspect.h>

/* The period grows with the graph's age, so that a short run has enough samples too, and with the
 * time for which nothing has happened. */
#define SHORTEST_PERIOD (500 * WEIR_US)
#define LONGEST_PERIOD (10 * WEIR_MS)
#define IDLE_PERIOD WEIR_SECOND
enum { AGE_PERIODS = 64, IDLE_PERIODS = 4 };

/* Counting a child that has ended can cost more than running it did. So in each second only so many
 * are counted, and of the rest one in so many, at random. */
enum { EXACT_CHILDREN = 2000, SAMPLED_CHILDREN = 64 };

#define VIEW_PERIOD WEIR_SECOND

/* A graph that is still running is reported on for the last one or two of these, each of which
 * is stretched until it has samples enough for a verdict. */
#define MARK_PERIOD (10 * WEIR_SECOND)

/* For a graph without a monitor. */
#define GLANCE (100 * WEIR_MS)
#define GLANCE_PERIOD WEIR_MS

typedef struct monitor {
    weir__ticker ticker;
    weir__viewer *viewer;
    weir__trace *trace;
    weir_time sampled_at, moved_at, viewed_at, marked_at;
    bool shown; /* the viewer has shown all that it saw then */
    uint64_t movement;
    atomic_size_t ended_before; /* descendants, when this second began */
    pthread_mutex_t mutex;      /* for the rest */
    weir__profile profile;
    weir__profile marks[2]; /* earlier copies of that, the older first */
    bool ended;
} monitor;

static weir_time clamp(weir_time value, weir_time least, weir_time most) {
    return value < least ? least : value > most ? most : value;
}

static bool occupies_a_worker(const weir_snapshot *snapshot) {
    for (size_t i = 0; i < snapshot->actor_count; i++)
        if (snapshot->actors[i].worker != WEIR_NONE) return true;
    return false;
}

static bool work_is_pending(const weir_snapshot *snapshot) {
    for (size_t i = 0; i < snapshot->actor_count; i++)
        if (weir__has_work(snapshot, &snapshot->actors[i])) return true;
    return false;
}

static weir_time next_delay(monitor *m, const weir_snapshot *snapshot, weir_time age) {
    uint64_t movement = weir__ticker_movement(&m->ticker, snapshot);
    if (movement != m->movement || occupies_a_worker(snapshot)) m->moved_at = age;
    m->movement = movement;
    weir_time period = clamp(age / AGE_PERIODS, SHORTEST_PERIOD, LONGEST_PERIOD);
    period = clamp((age - m->moved_at) / IDLE_PERIODS, period, IDLE_PERIOD);
    /* At random, so as not to keep step with a timer. */
    return period / 2 + (weir_time)(weir__mix(0, (uint64_t)age) % (uint64_t)period);
}

/* With the monitor's mutex held, so that no child is counted both as live and as ended. */
static weir_status count(weir__profile *profile, weir_graph *graph) {
    weir_snapshot *snapshot = weir_snapshot_abridged(graph);
    weir_status status =
        snapshot ? weir__profile_count(profile, snapshot) : weir_last_error()->status;
    weir_snapshot_free(snapshot);
    return status;
}

static void mark(monitor *m, weir_time age) {
    weir__profile copy = {0};
    m->profile.age = age;
    if (count(&m->profile, m->ticker.graph) != WEIR_OK || !weir__profile_copy(&copy, &m->profile)) {
        weir__profile_free(&copy);
        return;
    }
    weir__profile_free(&m->marks[0]);
    m->marks[0] = m->marks[1];
    m->marks[1] = copy;
    m->marked_at = age;
    weir__profile_limit_votes(&m->profile);
}

static weir_time sample(weir__ticker *ticker, const weir_snapshot *snapshot, weir_time age) {
    monitor *m = (monitor *)ticker;
    weir_time delay = next_delay(m, snapshot, age);
    /* A sample stands for half the time since the last one, and half of that until the next. */
    double weight = (double)(age - m->sampled_at + delay) / 2 / WEIR_SECOND;
    if (age / WEIR_SECOND != m->sampled_at / WEIR_SECOND)
        atomic_store_explicit(
            &m->ended_before,
            atomic_load_explicit(&ticker->descendants_ended, memory_order_relaxed),
            memory_order_relaxed);
    m->sampled_at = age;
    pthread_mutex_lock(&m->mutex);
    weir__profile_sample(&m->profile, snapshot, weight);
    if (m->trace) weir__trace_fills(m->trace, &m->profile);
    if (age - m->marked_at >= MARK_PERIOD &&
        m->profile.samples - m->marks[1].samples >= WEIR__FEWEST_SAMPLES)
        mark(m, age);
    pthread_mutex_unlock(&m->mutex);
    /* The view of a stalled graph must not stay that of its last good moment. */
    if (m->viewer && age - m->viewed_at >= VIEW_PERIOD &&
        (!m->shown || m->moved_at > m->viewed_at || work_is_pending(snapshot))) {
        m->shown = m->viewer(ticker->graph, false);
        m->viewed_at = age;
    }
    return delay;
}

static void retire(weir__ticker *ticker, weir_graph *descendant, size_t number) {
    monitor *m = (monitor *)ticker;
    bool exact =
        number < atomic_load_explicit(&m->ended_before, memory_order_relaxed) + EXACT_CHILDREN;
    if (!exact && weir__mix(0, number) % SAMPLED_CHILDREN) return;
    weir_snapshot *snapshot = weir_snapshot_abridged(descendant);
    pthread_mutex_lock(&m->mutex);
    if (snapshot && (m->profile.shapes.count || count(&m->profile, ticker->graph) == WEIR_OK)) {
        weir__profile_retire(&m->profile, snapshot, exact ? 1 : SAMPLED_CHILDREN);
    } else {
        m->profile.partial = true;
    }
    pthread_mutex_unlock(&m->mutex);
    weir_snapshot_free(snapshot);
}

static void end(weir__ticker *ticker) {
    monitor *m = (monitor *)ticker;
    pthread_mutex_lock(&m->mutex);
    m->ended = true;
    pthread_mutex_unlock(&m->mutex);
    if (m->viewer) m->viewer(ticker->graph, true);
}

static const weir__ticker_kind monitor_kind = {sample, end, retire, .abridged = true};

static void destroy(void *context) {
    monitor *m = context;
    weir__profile_free(&m->profile);
    weir__profile_free(&m->marks[0]);
    weir__profile_free(&m->marks[1]);
    pthread_mutex_destroy(&m->mutex);
}

weir_status weir__monitor_start(weir_graph *graph, bool trace, weir__viewer *viewer) {
    /* Whatever fails before the thread has failed the graph already. */
    if (!weir_graph_observe(graph, &(weir_observer){.uncounted = true})) return WEIR_OK;
    monitor *m = weir_graph_observer(graph, &monitor_kind);
    if (!m) {
        if (!(m = weir_graph_alloc(graph, sizeof *m))) return WEIR_OK;
        m->viewer = viewer;
        m->profile.allocator = weir_graph_allocator(graph);
        pthread_mutex_init(&m->mutex, NULL);
        if (!weir_graph_defer(graph, destroy, m)) return WEIR_OK;
        weir_status status = weir__ticker_start(&m->ticker, &monitor_kind, graph, SHORTEST_PERIOD);
        if (status != WEIR_OK) return status;
    }
    if (trace && !m->trace) m->trace = weir__trace_new(graph);
    return WEIR_OK;
}

void weir_inspect(weir_graph *graph, const weir_inspect_options *options) {
    WEIR_CHECK_RESERVED(graph, options);
    weir_status status = weir__monitor_start(graph, options && options->trace, NULL);
    if (status != WEIR_OK) weir_graph_fail(graph, status);
}

static bool is_running(const weir_snapshot *snapshot) {
    for (size_t i = 0; i < snapshot->actor_count; i++)
        if (snapshot->actors[i].state != WEIR_ACTOR_ENDED) return true;
    return false;
}

static void glance(weir__profile *profile, weir_graph *graph) {
    weir_time began = weir__real_time();
    for (int i = 0; i < WEIR__FEWEST_SAMPLES || profile->age < GLANCE; i++) {
        weir_snapshot *snapshot = weir_snapshot_new(graph);
        bool running = snapshot && is_running(snapshot);
        if (running) weir__profile_sample(profile, snapshot, (double)GLANCE_PERIOD / WEIR_SECOND);
        weir_snapshot_free(snapshot);
        if (!running) break;
        nanosleep(&(struct timespec){.tv_nsec = GLANCE_PERIOD}, NULL);
        profile->age = weir__real_time() - began;
    }
}

/* What a service did an hour ago says little about what holds it back now. */
static void say_recent(weir__text *text, const monitor *m, weir__format *format) {
    weir__profile recent;
    if (weir__profile_copy(&recent, &m->profile)) {
        weir__profile_subtract(&recent, &m->marks[0]);
        recent.recent = true;
        format(text, &recent, m->ticker.graph);
    } else {
        text->failed = true;
    }
    weir__profile_free(&recent);
}

weir_status weir__say_profile(weir__text *text, weir_graph *graph, weir__format *format) {
    monitor *m = weir_graph_observer(graph, &monitor_kind);
    weir__profile own = {.allocator = weir_graph_allocator(graph)},
                  *profile = m ? &m->profile : &own;
    bool shares = format != weir__say_metrics; /* which has totals instead */
    if (m) {
        pthread_mutex_lock(&m->mutex);
        profile->age = weir__ticker_age(&m->ticker);
    } else if (shares) {
        glance(profile, graph);
    }
    weir_status status = count(profile, graph);
    if (status == WEIR_OK && shares && m && m->marks[0].age && !m->ended) {
        say_recent(text, m, format);
    } else if (status == WEIR_OK) {
        format(text, profile, graph);
    }
    if (m) pthread_mutex_unlock(&m->mutex);
    weir__profile_free(&own);
    return status == WEIR_OK && text->failed ? weir_fail(WEIR_ENOMEM, "out of memory") : status;
}

weir_status weir__print_profile(weir_graph *graph, weir__format *format, FILE *file) {
    weir__text text = {.allocator = weir_graph_allocator(graph)};
    return weir__text_print(&text, weir__say_profile(&text, graph, format), file);
}

weir_status weir__print_trace(weir_graph *graph, const char *head, unsigned process, FILE *file) {
    weir_snapshot *snapshot = weir_snapshot_abridged(graph);
    if (!snapshot) return weir_last_error()->status;
    monitor *m = weir_graph_observer(graph, &monitor_kind);
    weir__text text = {.allocator = weir_graph_allocator(graph)};
    weir_status status = WEIR_OK;
    if (m && m->trace) {
        weir__say(&text, "%s", head);
        weir__say_trace(&text, m->trace, snapshot->graphs->name, process);
        weir__say(&text, WEIR__TRACE_TAIL);
    } else {
        status = weir_fail(WEIR_EMISUSE, "weir_print_trace needs weir_inspect() with `trace`");
    }
    weir_snapshot_free(snapshot);
    return weir__text_print(&text, status, file);
}

weir_status weir_print_trace(weir_graph *graph, FILE *file) {
    return weir__print_trace(graph, WEIR__TRACE_HEAD, 1, file);
}
