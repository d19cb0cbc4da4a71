/* A callback's result that memcpy cannot move.
 * Says: weir moves items by memcpy */
#include <string>
#include <weir/weir.h>

#ifdef MISTAKE
typedef std::string text;
#else
typedef std::string *text;
#endif

WEIR_GENERATE(blank, text, void)(text *result, void *) {
    *result = text();
    return WEIR_OK;
}

weir_out *blanks(weir_graph *graph) { return weir_generate(graph, blank(nullptr), nullptr); }
