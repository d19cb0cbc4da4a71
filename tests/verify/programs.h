/* Whole programs that between them use most of the library, for the tests of lack of resources and
 * for the soak. They check nothing while they build, as a user need not. */
#ifndef WEIR_VERIFY_PROGRAMS_H
#define WEIR_VERIFY_PROGRAMS_H

#include "support.h"

typedef struct program {
    const char *name;
    /* Adds to the graph what should bring `*total` to `answer`. It may find the graph NULL. */
    void (*build)(weir_graph *graph, const weir_allocator *allocator, atomic_long *total);
    long answer;
    bool raises; /* errors, and catches them */
} program;

enum { PROGRAMS = 5 };
extern const program programs[PROGRAMS];

#endif
