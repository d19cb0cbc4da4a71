/* Operators that share a limit, with each other and with the permit stages. */
#include "program.h"

WEIR_MAP(plus_one, tracked, tracked, stage)(const tracked *item, tracked *result, stage *s) {
    weir_status status = react(s, *item->value);
    if (status == WEIR_OK) *result = tracked_make(*item->value + 1);
    return status;
}

static const weir_callback_options *limited(stage *s) {
    s->callback.limit = s->program->permits;
    return &s->callback;
}

BUILD(map) { return weir_map(*in, plus_one(s), limited(s)); }
BUILD(map_parallel) { return weir_map_parallel(*in, plus_one(s), limited(s)); }

/* An error waits only so long behind a permit. */
MODEL(limited) {
    model_map(t);
    t->escapes = t->stage->program->threaded;
}

KINDS({"limited map", 1, 1, map, model_limited, CALLS | LAST, NULL},
      {"limited map_parallel", 1, 1, map_parallel, model_limited, CALLS | LANES, NULL})
