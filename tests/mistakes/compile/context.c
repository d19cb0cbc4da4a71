/* A context of another type. A compiler of C may only warn of it, so there it is given -Werror.
 * Says: 'int ?\*'
 * Says: 'long( int)? ?\*' */
#include <weir/weir.h>

#ifdef MISTAKE
typedef struct totals {
    int sum;
} totals;
#else
typedef struct totals {
    long sum;
} totals;
#endif

WEIR_EACH(add, char, long)(const char *n, long *sum) {
    *sum += *n;
    return WEIR_OK;
}

void add_up(weir_out *numbers, totals *all);

void add_up(weir_out *numbers, totals *all) { weir_for_each(numbers, add(&all->sum), NULL); }
