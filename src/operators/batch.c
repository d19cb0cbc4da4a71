#include "operator.h"

typedef struct batch {
    weir__operator op;
    weir_port *timer;
    weir_time age;
    size_t full;
    weir_bundle empty;
    unsigned char *items; /* of the bundle that is not full yet */
    size_t held;
} batch;

/* Puts a bundle of the items held and `more` from the input. False if there is no room. */
static bool put_bundle(batch *b, size_t more) {
    size_t room, size = b->op.item.size;
    weir_bundle *bundle = weir_out_span(b->op.out, &room);
    if (room == 0) return false;
    *bundle = b->empty;
    bundle->count = b->held + more;
    unsigned char *items = weir_bundle_items(bundle);
    memcpy(items, b->items, b->held * size);
    weir__take_many(b->op.in, items + b->held * size, size, more);
    weir_out_advance(b->op.out, 1);
    if (b->held && b->age != WEIR_NEVER) weir_timer_at(b->timer, WEIR_NEVER);
    b->held = 0;
    return true;
}

static weir_status batch_turn(weir_actor *self, void *state) {
    (void)self;
    batch *b = state;
    bool ended = weir_in_status(b->op.in) != WEIR_OK;
    size_t available = weir_available(b->op.in), size = b->op.item.size;
    if (b->held && (ended || weir_timer_ticks(b->timer))) {
        put_bundle(b, weir__min(available, b->full - b->held));
        return WEIR_OK;
    }
    if (ended) return weir__pass_ending(b->op.in);
    for (size_t more; available >= (more = b->full - b->held); available -= more)
        if (!put_bundle(b, more)) return WEIR_OK;
    if (available && !b->held && b->age != WEIR_NEVER) weir_timer_after(b->timer, b->age);
    weir__take_many(b->op.in, b->items + b->held * size, size, available);
    b->held += available;
    return WEIR_OK;
}

static weir_status batch_finish(weir_actor *self, void *state, weir_status outcome) {
    (void)self, (void)outcome;
    batch *b = state;
    weir_type_drop(&b->op.item, b->items, b->held);
    return WEIR_OK;
}

weir_out *weir_batch(weir_out *stream, size_t count, weir_time age,
                     const weir_operator_options *options) {
    static const weir__kind kind = {"batch", sizeof(batch), batch_turn, batch_finish};
    batch *b = weir__operator_new(weir__graph_of(stream), &kind, options);
    weir__operator *op = (weir__operator *)b;
    weir_type type;
    if (!weir__require(op, count > 0, "the count must be positive") ||
        !weir__require(op, age > 0, "the age must be positive") || !weir__add_input(op, stream) ||
        !weir__bundle_type(op, count, &type, &b->empty))
        return NULL;
    b->age = age;
    b->full = count;
    b->items = weir__array_new(op, count - 1, op->item.size);
    b->timer = weir_timer_new(op->actor);
    weir_timer_set_flushes(b->timer);
    weir_in_set_sees_errors(op->in);
    weir__either(op, b->timer, WEIR_PORT(op->in));
    return weir__add_output(op, &type);
}
