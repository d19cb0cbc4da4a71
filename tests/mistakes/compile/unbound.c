/* A callback that is passed without being bound to its context.
 * Says: weir_typed_each ?(\(\*\))?\(long( int)? ?\*\) */
#include <weir/weir.h>

WEIR_EACH(add, int, long)(const int *n, long *sum) {
    *sum += *n;
    return WEIR_OK;
}

void add_up(weir_out *numbers, long *sum);

void add_up(weir_out *numbers, long *sum) {
#ifdef MISTAKE
    weir_for_each(numbers, add, NULL);
#else
    weir_for_each(numbers, add(sum), NULL);
#endif
}
