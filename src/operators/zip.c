#include "operator.h"

typedef struct zip_state {
    weir__operator op;
    weir_zip_fn *zip;
    void *context;
    size_t count;
    weir_in **ins;
    size_t *sizes;
    void **items; /* the next of each input */
} zip_state;

static weir_status zip_turn(weir_actor *self, void *state) {
    const zip_state z = *(zip_state *)state;
    size_t rows, taken = 0, made = 0;
    unsigned char *results = weir_out_span(z.op.out, &rows);
    for (size_t i = 0; i < z.count; i++) {
        size_t count;
        z.items[i] = weir_in_span(z.ins[i], &count);
        rows = weir__min(rows, count);
    }
    weir_status status = WEIR_OK;
    for (rows = weir_actor_budget(self, rows); taken < rows && status == WEIR_OK; taken++) {
        status = z.zip(z.context, z.items, results + made * z.op.result.size);
        if (status < 0) break;
        made += status == WEIR_OK;
        if (status == WEIR_SKIP) status = WEIR_OK;
        for (size_t i = 0; i < z.count; i++) z.items[i] = (char *)z.items[i] + z.sizes[i];
    }
    for (size_t i = 0; i < z.count; i++) weir_in_advance(z.ins[i], taken);
    weir_out_advance(z.op.out, made);
    return status;
}

weir_out *weir_zip(weir_graph *graph, weir_out *const *streams, size_t count, const weir_type *type,
                   weir_zip_fn *zip, void *context, const weir_operator_options *options) {
    static const weir__kind kind = {"zip", sizeof(zip_state), zip_turn, NULL};
    zip_state *z = weir__operator_new(graph, &kind, options);
    if (!z || !weir__require(&z->op, count > 0 && streams, "it needs at least one stream") ||
        !weir__require(&z->op, zip, "the callback is NULL"))
        return NULL;
    z->zip = zip;
    z->context = context;
    z->count = count;
    z->ins = weir__array_new(&z->op, count, sizeof(weir_in *));
    z->sizes = weir__array_new(&z->op, count, sizeof *z->sizes);
    z->items = weir__array_new(&z->op, count, sizeof *z->items);
    for (size_t i = 0; i < count; i++) {
        weir_in *in = z->items ? weir__add_input(&z->op, streams[i]) : NULL;
        if (!in) return NULL;
        weir_in_set_ends_actor(in);
        z->ins[i] = in;
        z->sizes[i] = weir_in_type(in)->size;
    }
    return weir__add_output(&z->op, type);
}
