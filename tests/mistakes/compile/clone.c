/* A function of another kind in the place of `clone`.
 * Says: weir_status ?\(\*\)\(text ?\*, (const text|text const) ?\*\) */
#include <weir/weir.h>

typedef struct text {
    char *letters;
} text;

void drop_text(text *item);
weir_status clone_text(text *copy, const text *item);
void weigh_text(const text *item, weir_weight *weight);

#ifdef MISTAKE
WEIR_DEFINE_TYPE(text_type, text, drop_text, weigh_text, weigh_text);
#else
WEIR_DEFINE_TYPE(text_type, text, drop_text, clone_text, weigh_text);
#endif
