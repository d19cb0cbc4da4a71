/* A callback of one kind, given to an operator that takes another.
 * Says: weir_typed_test
 * Says: weir_typed_map */
#include <weir/weir.h>

WEIR_TEST(is_odd, int, void)(const int *n, void *context) { return *n % 2; }

weir_out *odd_ones(weir_out *numbers);

weir_out *odd_ones(weir_out *numbers) {
#ifdef MISTAKE
    return weir_map(numbers, is_odd(NULL), NULL);
#else
    return weir_filter(numbers, is_odd(NULL), NULL);
#endif
}
