/* The stages whose items go through a hub. */
#include "program.h"

#include <weir/hub.h>

static weir_hub *hub_of(stage *s, weir_out *stream, size_t subscribers) {
    return weir_hub_new(stream, &(weir_hub_options){.capacity = s->capacity,
                                                    .subscribers = subscribers,
                                                    .discards = s->count % 2});
}

/* The variant keeps its handle, so that the hub outlasts its subscribers. */
BUILD(hub) {
    s->own = hub_of(s, *in, 0);
    for (size_t i = 0; i < s->outputs; i++) s->branches[i] = weir_from_hub(GRAPH, s->own, NULL);
    if (!s->variant || s->count % 2 == 0) {
        weir_hub_free(s->own);
        s->own = NULL;
    }
    return s->branches[0];
}

static void free_hub(stage *s) { weir_hub_free(s->own); }

BUILD(lossy) {
    weir_hub *h = hub_of(s, *in, 0);
    weir_out *stream = weir_from_hub(GRAPH, h, &(weir_from_hub_options){.lag = WEIR_LAG_DROPS});
    weir_hub_free(h);
    return stream;
}

MODEL(hub) {
    for (size_t i = 0; i < t->stage->outputs; i++) append_all(&t->out[i], t->in[0]);
}

/* Subscribes a child, which sends the items back, even after a stop. */
static weir_status subscribe(weir_actor *self, void *state) {
    stage *s = state;
    weir_graph *child = weir_graph_new(&(weir_graph_options){.parent = GRAPH});
    weir_link_sender(weir_from_hub(child, s->own, NULL), s->sender);
    s->sender = NULL;
    weir_status status = weir_graph_start(child);
    weir_graph_release(child);
    return status < 0 ? status : WEIR_DONE;
}

static weir_status let_go(weir_actor *self, void *state, weir_status outcome) {
    stage *s = state;
    weir_hub_free(s->own);
    weir_sender_fail(s->sender, outcome);
    return WEIR_OK;
}

BUILD(through_child) {
    assert_ok(weir_queue_new(&s->sender, &s->receiver, ITEM, s->capacity, NULL));
    s->own = hub_of(s, *in, 1);
    weir_actor *actor = weir_actor_new_with(
        GRAPH, &(weir_actor_options){.turn = subscribe, .state = s, .finish = let_go});
    weir_port_switch(weir_stop_port_new(actor), false);
    return weir_from_queue(GRAPH, s->receiver, NULL);
}

/* A stop that comes before the child ends a hub that has no subscriber. */
MODEL(through_child) {
    model_same(t);
    if (t->stage->program->upset == STOP) t->out->doubts |= PARTIAL | OTHER_ENDING;
}

KINDS({"hub", 1, SEVERAL, hub, model_hub, ESCAPES, free_hub},
      {"lossy hub", 1, 1, lossy, model_hub, ESCAPES | LOSES, NULL},
      {"hub to a child", 1, 1, through_child, model_through_child, QUEUES | ESCAPES | HASTY, NULL})
