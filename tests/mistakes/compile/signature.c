/* A callback whose parameters are not the types that it names.
 * Says: weir_body_halve
 * Says: conflicting types|no declaration matches|does not match any declaration */
#include <weir/weir.h>

#ifdef MISTAKE
typedef double number;
#else
typedef uint64_t number;
#endif

WEIR_MAP(halve, uint64_t, double, void)(const number *n, double *half, void *context) {
    *half = (double)*n / 2;
    return WEIR_OK;
}

weir_out *halves(weir_out *numbers);

weir_out *halves(weir_out *numbers) { return weir_map(numbers, halve(NULL), NULL); }
