/* Operators that choose items and change none. */
#include "operator.h"

typedef struct filter {
    weir__operator op;
    weir_test_fn *test;
    void *context;
} filter;

static weir_status filter_turn(weir_actor *self, void *state) {
    const filter f = *(filter *)state;
    size_t count, room, kept = 0, size = f.op.item.size;
    unsigned char *item = weir_in_span(f.op.in, &count);
    if (count == 0) return weir_in_status(f.op.in);
    unsigned char *slots = weir_out_span(f.op.out, &room);
    count = weir_actor_budget(self, weir__min(count, room));
    for (size_t i = 0; i < count; i++, item += size) {
        if (f.test(f.context, item))
            weir__copy(slots + kept++ * size, item, size);
        else if (f.op.item.drop)
            weir_type_discard(&((filter *)state)->op.item, item, 1);
    }
    weir_in_advance(f.op.in, count);
    weir_out_advance(f.op.out, kept);
    return WEIR_OK;
}

static weir_status take_while_turn(weir_actor *self, void *state) {
    const filter *f = state;
    size_t count, passed = 0, size = f->op.item.size;
    const unsigned char *items = weir_in_span(f->op.in, &count);
    if (count == 0) return weir_in_status(f->op.in);
    count = weir_actor_budget(self, weir__min(count, weir_room(f->op.out)));
    while (passed < count && f->test(f->context, items + passed * size)) passed++;
    weir__put_many(f->op.out, items, size, passed);
    weir_in_advance(f->op.in, passed);
    return passed == count ? WEIR_OK : WEIR_DONE;
}

static weir_out *filter_new(weir_out *stream, const weir__kind *kind, weir_test_fn *test,
                            void *context, const weir_operator_options *options) {
    filter *f = weir__relay_new(stream, kind, options);
    if (!f || !weir__require(&f->op, test, "the callback is NULL")) return NULL;
    f->test = test;
    f->context = context;
    return f->op.out;
}

weir_out *weir_filter(weir_out *stream, weir_test_fn *test, void *context,
                      const weir_operator_options *options) {
    static const weir__kind kind = {"filter", sizeof(filter), filter_turn, NULL};
    return filter_new(stream, &kind, test, context, options);
}

weir_out *weir_take_while(weir_out *stream, weir_test_fn *test, void *context,
                          const weir_operator_options *options) {
    static const weir__kind kind = {"take while", sizeof(filter), take_while_turn, NULL};
    return filter_new(stream, &kind, test, context, options);
}

typedef struct first {
    weir__operator op;
    uint64_t left;
} first;

static weir_status take_first_turn(weir_actor *self, void *state) {
    (void)self;
    first *f = state;
    if (f->left == 0) return WEIR_DONE;
    size_t moved = weir__move(f->op.in, f->op.out, f->op.item.size, weir__limit(f->left));
    if (moved == 0) return weir_in_status(f->op.in);
    f->left -= moved;
    return f->left ? WEIR_OK : WEIR_DONE;
}

weir_out *weir_take_first(weir_out *stream, uint64_t count, const weir_operator_options *options) {
    static const weir__kind kind = {"take first", sizeof(first), take_first_turn, NULL};
    first *f = weir__relay_new(stream, &kind, options);
    if (!f) return NULL;
    f->left = count;
    weir_port_switch(f->op.in, count > 0);
    return f->op.out;
}

static weir_status skip_first_turn(weir_actor *self, void *state) {
    first *f = state;
    if (f->left == 0) return weir__relay(self, state);
    size_t dropped =
        weir__discard(f->op.in, weir__min(weir_available(f->op.in), weir__limit(f->left)));
    f->left -= dropped;
    return dropped ? WEIR_OK : weir_in_status(f->op.in);
}

weir_out *weir_skip_first(weir_out *stream, uint64_t count, const weir_operator_options *options) {
    static const weir__kind kind = {"skip first", sizeof(first), skip_first_turn, NULL};
    first *f = weir__relay_new(stream, &kind, options);
    if (!f) return NULL;
    f->left = count;
    return f->op.out;
}
