/* Pointers that are used for too long or too far, which only AddressSanitizer can notice.
 *
 * usage: mistake_pointers NAME right|wrong */
#include <weir/weir.h>

enum { COUNT = 100 };

static bool wrong;

/* Adds up each number as the next one comes: rightly from a copy, or wrongly where it was. */
typedef struct adder {
    const uint64_t *previous;
    uint64_t copy, sum;
    weir_in *in;
} adder;

static void add_previous(adder *a, const uint64_t *n) {
    if (a->previous) a->sum += *a->previous;
    a->copy = *n;
    a->previous = wrong ? n : &a->copy;
}

WEIR_EACH(keep_item, uint64_t, adder)(const uint64_t *n, adder *a) {
    add_previous(a, n);
    return WEIR_OK;
}

WEIR_MAP(keep_result, uint64_t, uint64_t, adder)(const uint64_t *n, uint64_t *result, adder *a) {
    *result = *n;
    add_previous(a, result);
    return WEIR_OK;
}

WEIR_EACH(ignore, uint64_t, void)(const uint64_t *n, void *context) { return WEIR_OK; }

static weir_status keep_peek(weir_actor *self, void *state) {
    adder *a = state;
    uint64_t taken;
    const uint64_t *n = weir_peek(a->in);
    if (n) add_previous(a, n);
    return weir_take(a->in, &taken) ? WEIR_OK : WEIR_DONE;
}

static weir_status keep_span(weir_actor *self, void *state) {
    adder *a = state;
    size_t count;
    const uint64_t *span = weir_in_span(a->in, &count);
    if (!count) return WEIR_DONE;
    add_previous(a, span);
    weir_in_advance(a->in, 1);
    return WEIR_OK;
}

static void write_result(uint64_t *result, uint64_t n) {
    result[0] = n;
    result[wrong] = n;
}

WEIR_MAP(copy, uint64_t, uint64_t, void)(const uint64_t *n, uint64_t *result, void *context) {
    write_result(result, *n);
    return WEIR_OK;
}

static weir_status copy_untyped(void *context, void *n, void *result) {
    write_result(result, *(uint64_t *)n);
    return WEIR_OK;
}

WEIR_MAP(pack, uint64_t, weir_bytes, void)(const uint64_t *n, weir_bytes *bytes, void *context) {
    weir_status status = weir_bytes_new(bytes, sizeof *n, NULL);
    if (status == WEIR_OK) memcpy(bytes->data, n, sizeof *n);
    return status;
}

WEIR_MAP(pass_on, weir_bytes, weir_bytes, void)
(const weir_bytes *bytes, weir_bytes *result, void *c) {
    *result = *bytes;
    return wrong ? WEIR_OK : weir_kept(WEIR_OK);
}

WEIR_EACH(unpack, weir_bytes, adder)(const weir_bytes *bytes, adder *a) {
    a->sum += *(const uint64_t *)bytes->data;
    return WEIR_OK;
}

static void build(const char *name, weir_graph *g, adder *a) {
    weir_out *s = weir_range(g, 0, COUNT, NULL);
    if (!strcmp(name, "kept_item"))
        weir_for_each(s, keep_item(a), NULL);
    else if (!strcmp(name, "kept_result"))
        weir_for_each(weir_map(s, keep_result(a), NULL), ignore(NULL), NULL);
    else if (!strcmp(name, "kept_peek"))
        a->in = weir_in_from(weir_actor_new(g, name, keep_peek, a), s, 0);
    else if (!strcmp(name, "kept_span"))
        a->in = weir_in_from(weir_actor_new(g, name, keep_span, a), s, 0);
    else if (!strcmp(name, "not_kept"))
        weir_for_each(weir_map(weir_map(s, pack(NULL), NULL), pass_on(NULL), NULL), unpack(a),
                      NULL);
    else if (!strcmp(name, "past_result"))
        weir_for_each(weir_map(s, copy(NULL), NULL), keep_item(a), NULL);
    else if (!strcmp(name, "past_parallel_result"))
        weir_for_each(weir_map_parallel(s, copy(NULL), NULL), keep_item(a), NULL);
    else if (!strcmp(name, "past_untyped_result"))
        weir_for_each(weir_map(s, WEIR_TYPE(uint64_t), copy_untyped, NULL, NULL), keep_item(a),
                      NULL);
}

int main(int argc, char **argv) {
    if (argc != 3) return 2;
    wrong = !strcmp(argv[2], "wrong");
    adder a = {0};
    weir_graph *graph = weir_graph_new(NULL);
    build(argv[1], graph, &a);
    weir_status status = weir_graph_run(graph);
    weir_graph_free(graph);
    return status != WEIR_OK || a.sum + a.copy != COUNT * (COUNT - 1) / 2;
}
