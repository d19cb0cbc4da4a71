/* Making actors, and what a turn may ask of its own. */
#include "core/core.h"

/* Until a graph is this large, its actors are kept from sharing cache lines. Beyond that they
 * seldom run beside their neighbours in memory, and memory matters more. */
enum { PADDED_BYTES = 1 << 20 };

static size_t alignment_for(weir_graph *graph, const weir_actor *owner, size_t align) {
    bool apart = (!owner || graph->last_owner != owner) && graph->arena.total < PADDED_BYTES;
    graph->last_owner = owner;
    return apart ? MAX(align, CACHE_LINE) : align;
}

void *weir__actor_alloc(const weir_actor *owner, size_t size, size_t align) {
    weir_graph *graph = graph_of(owner);
    return weir__graph_alloc(graph, owner, size, alignment_for(graph, owner, align));
}

struct actor_info *weir__actor_unshare(weir_actor *actor) {
    if (!actor->info->shared) return actor->info;
    struct actor_info *info = weir__actor_alloc(actor, sizeof *info, _Alignof(struct actor_info));
    if (!info) return NULL;
    *info = *actor->info;
    info->shared = false;
    return actor->info = info;
}

static struct actor_info *shared_info(weir_graph *graph, const weir_actor_options *options,
                                      const weir_actor *draft) {
    struct actor_info *info = graph->shared_actor;
    if (info && info->finish == options->finish && info->background == options->background &&
        !strcmp(info->name, draft->info->name))
        return info;
    info = weir__graph_alloc(graph, draft, sizeof *info, _Alignof(struct actor_info));
    if (!info) return NULL;
    *info = *draft->info;
    info->name = weir__graph_copy(graph, draft, info->name);
    return info->name ? graph->shared_actor = info : NULL;
}

static weir_actor *make(weir_graph *graph, const weir_actor_options *options) {
    /* The draft gives errors a name to put to an actor that does not exist yet. */
    struct actor_info info = {.graph = graph,
                              .name = options->name ? options->name : "actor",
                              .finish = options->finish,
                              .shared = true,
                              .background = options->background};
    const weir_actor draft = {.info = &info};
    if (!graph || !weir__graph_building(graph, &draft, NULL, "weir_actor_new")) return NULL;
    if (!options->turn || (options->interrupt && !options->blocking)) {
        weir__refuse(&draft, NULL, WEIR_EINVAL, "%s",
                     options->turn ? "only a blocking actor can be interrupted"
                                   : "the turn function is NULL");
        return NULL;
    }
    struct actor_info *shared = shared_info(graph, options, &draft);
    if (!shared) return NULL;
    weir_actor *actor = weir__graph_alloc(graph, &draft, sizeof *actor,
                                          alignment_for(graph, NULL, _Alignof(weir_actor)));
    if (!actor) return NULL;
    graph->last_owner = actor;
    actor->turn = options->turn;
    actor->state = options->state;
    actor->info = shared;
    struct worker *builder = worker_in(graph->runtime);
    atomic_set(&actor->home, builder ? builder : graph->runtime->workers, RELAXED);
    graph->has_background |= options->background;
    atomic_set(&actor->weight, WEIGHT_FULL, RELAXED);
    if (options->blocking &&
        (!weir__actor_unshare(actor) || !weir__blocking_new(actor, options->interrupt)))
        return NULL;
    if (options->blocking) actor->info->on_demand = options->on_demand;
    *(graph->last_actor ? &graph->last_actor->next : &graph->actors) = actor;
    graph->actor_count++;
    return graph->last_actor = actor;
}

weir_actor *weir_actor_new_with(weir_graph *graph, const weir_actor_options *options) {
    static const weir_actor_options none;
    if (!options) options = &none;
    weir_actor *actor = make(graph, options);
    if (!actor && options->finish) {
        /* Once the graph has started, the refusal itself is the last error. */
        const weir_error *error = weir_graph_error(graph);
        options->finish(NULL, options->state, weir_fail_with(error ? error : weir_last_error()));
    }
    return actor;
}

weir_actor *weir_actor_new(weir_graph *graph, const char *name, weir_turn_fn *turn, void *state) {
    return make(graph, &(weir_actor_options){.name = name, .turn = turn, .state = state});
}

weir_graph *weir_actor_graph(const weir_actor *actor) { return actor ? graph_of(actor) : NULL; }

const char *weir_actor_name(const weir_actor *actor) { return actor ? actor->info->name : ""; }

bool weir__actor_is_unstarted(weir_actor *actor, const weir_port *port, const char *call) {
    if (!actor) return false;
    int phase = atomic_get(&graph_of(actor)->phase, RELAXED);
    if (phase == STARTED)
        weir__refuse(actor, port, WEIR_EMISUSE, "%s outside the actor's turn", call);
    return phase == BUILDING;
}

void weir_actor_become(weir_actor *self, weir_turn_fn *turn) {
    if (!actor_may_act(self, NULL, "weir_actor_become")) return;
    if (!turn) {
        weir__refuse(self, NULL, WEIR_EINVAL, "weir_actor_become: the turn function is NULL");
        return;
    }
    if (current_actor() == self) worker_of(self)->turn.progress |= self->turn != turn;
    self->turn = turn;
}

bool weir_actor_interrupted(const weir_actor *self) {
    return self && weir__actor_verdict(self) != WEIR_OK;
}
