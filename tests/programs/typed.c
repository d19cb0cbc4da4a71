/* The operators again, with typed callbacks, which borrow their items or say that they keep them.
 */
#include "program.h"

WEIR_GENERATE(next, tracked, stage)(tracked *result, stage *s) { return count_up(s, result); }

WEIR_MAP(plus_one, tracked, tracked, stage)(const tracked *item, tracked *result, stage *s) {
    weir_status status = react(s, *item->value);
    if (status != WEIR_OK) return status;
    bool keeps = *item->value % 3 == 0;
    *result = keeps ? *item : tracked_make(*item->value);
    ++*result->value;
    return keeps ? weir_kept(WEIR_OK) : WEIR_OK;
}

WEIR_KEY(key, tracked, stage)(const tracked *item, stage *s) { return (uint64_t)*item->value; }

WEIR_FOLD(sum, tracked, tracked, stage)(const tracked *item, tracked *total, stage *s) {
    weir_status status = react(s, *item->value);
    if (status == WEIR_OK) *total->value = (*total->value + *item->value) % MODULUS;
    return status;
}

BUILD(generate) { return weir_generate(GRAPH, next(s), &s->callback); }
BUILD(map) { return weir_map(*in, plus_one(s), &s->callback); }
BUILD(map_parallel) { return weir_map_parallel(*in, plus_one(s), &s->callback); }
BUILD(map_unordered) { return weir_map_unordered(*in, plus_one(s), &s->callback); }
BUILD(map_by_key) { return weir_map_by_key(*in, key(s), plus_one(s), &s->callback); }

BUILD(scan) {
    tracked zero = tracked_make(0);
    return weir_scan(*in, sum(&zero, s), &s->callback);
}

BUILD(fold) {
    tracked zero = tracked_make(0);
    return weir_fold(*in, sum(&zero, s), &s->callback);
}

KINDS({"typed generate", 0, 1, generate, model_source, CALLS, NULL},
      {"typed map", 1, 1, map, model_map, CALLS | LAST, NULL},
      {"typed map_parallel", 1, 1, map_parallel, model_map, CALLS | LANES, NULL},
      {"typed map_unordered", 1, 1, map_unordered, model_map, CALLS | LANES | SHUFFLES, NULL},
      {"typed map_by_key", 1, 1, map_by_key, model_map,
       CALLS | NEVER_ENDS | LANES | SHUFFLES | HASTY, NULL},
      {"typed scan", 1, 1, scan, model_scan, CALLS | POSITIONAL, NULL},
      {"typed fold", 1, 1, fold, model_fold, CALLS | WHOLE, NULL})
