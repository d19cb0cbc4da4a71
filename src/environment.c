/* Ties what the environment asks for to each graph that has no parent. */
#include "core/core.h"

void weir__graph_meets_environment(weir_graph *graph) { (void)graph; }
