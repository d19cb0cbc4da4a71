/* The one-shot actor. Its arguments are members of a group, so that it hears at once of one that
 * fails. Each arrival is a turn, and the last of them calls the function. */
#include "sync/promise.h"

#include <weir/group.h>
#include <weir/once.h>

struct argument {
    weir_future *future;
    weir_port *port;
};

struct once {
    weir_once_fn *function;
    void *context;
    weir_promise *promise; /* until it is settled */
    weir_port *group;      /* NULL unless there are several arguments */
    size_t count, arrived;
    void **values; /* room for each argument, and then for the result */
    struct argument arguments[];
};

static weir_status call_function(struct once *once) {
    weir_status status = WEIR_OK;
    size_t held = 0;
    bool stopped = false;
    while (held < once->count && status == WEIR_OK) {
        weir_future *future = once->arguments[held].future;
        status = weir_future_get_sized(future, once->values[held], future->type.size, 0);
        stopped |= status == WEIR_STOPPED;
        if (status == WEIR_STOPPED) status = WEIR_OK;
        held += status == WEIR_OK;
    }
    void *result = once->values[once->count];
    if (status == WEIR_OK) status = once->function(once->context, once->values, result);
    while (held--) weir_type_drop(&once->arguments[held].future->type, once->values[held], 1);
    if (status < 0) return status;
    /* Such as the WEIR_DONE of a receive that had nothing to write. */
    if (status != WEIR_OK)
        return weir_fail(WEIR_EMISUSE,
                         "its function returned \"%s\", and only WEIR_OK has a result",
                         weir_status_text(status));
    (stopped ? weir_promise_stop_sized
             : weir_promise_fulfil_sized)(once->promise, result, once->promise->future.type.size);
    once->promise = NULL;
    return WEIR_DONE;
}

static weir_status turn(weir_actor *self, void *state) {
    (void)self;
    struct once *once = state;
    if (once->group) {
        const struct argument *argument = &once->arguments[weir_group_pick(once->group)];
        weir_port_switch(argument->port, false);
        weir_status status = weir_future_wait(argument->future, 0);
        if (++once->arrived < once->count) return MIN(status, WEIR_OK);
    }
    return call_function(once);
}

static weir_status finish(weir_actor *self, void *state, weir_status outcome) {
    struct once *once = state;
    if (!once->promise) return WEIR_OK;
    /* Seq_cst: pairs with the store in make_result(). */
    const struct fault *failure = self ? atomic_get(&graph_of(self)->failure, SEQ_CST) : NULL;
    if (outcome == WEIR_CANCELLED && failure) {
        outcome = weir_fail_with(&failure->error);
    } else if (outcome == WEIR_CANCELLED || outcome == WEIR_STOPPED) {
        outcome = weir_fail(WEIR_CANCELLED, "%s before it had a result", weir_status_text(outcome));
    }
    weir_promise_fail(once->promise, outcome);
    return WEIR_OK;
}

static void *room_for(weir_graph *graph, const weir_future *future) {
    return future && future->type.size ? weir_graph_alloc(graph, future->type.size) : NULL;
}

static weir_status check(weir_future *const *arguments, size_t count, weir_once_fn *function,
                         const char *name) {
    if (!function || (count && !arguments))
        return weir_fail(WEIR_EINVAL, "weir_once \"%s\": the %s NULL", name,
                         function ? "arguments are" : "function is");
    if (count > INT32_MAX / sizeof(struct argument))
        return weir_fail(WEIR_ELIMIT, "weir_once \"%s\": %zu arguments are past the limit of %zu",
                         name, count, INT32_MAX / sizeof(struct argument));
    return WEIR_OK;
}

weir_future *weir_once(weir_graph *graph, weir_future *const *arguments, size_t count,
                       const weir_type *type, weir_once_fn *function, void *context,
                       const weir_once_options *options) {
    WEIR_CHECK_RESERVED(graph, options);
    if (!graph) return NULL;
    const char *name = options && options->name ? options->name : "once";
    weir_promise *promise = NULL;
    weir_future *future = NULL;
    weir_promise_options own = {.name = name, .allocator = weir_graph_allocator(graph)};
    weir_status status = check(arguments, count, function, name);
    if (status == WEIR_OK) status = weir_promise_new(&promise, &future, type, &own);
    if (status != WEIR_OK) weir_graph_fail(graph, status);
    struct once *once = NULL;
    if (status == WEIR_OK && weir__future_give(future, graph))
        once = weir_graph_alloc(graph, sizeof *once + count * sizeof *once->arguments);
    void **values = once ? weir_graph_alloc(graph, (count + 1) * sizeof(void *)) : NULL;
    if (!values) {
        weir_promise_free(promise);
        return NULL;
    }
    *once = (struct once){function, context, promise, .count = count, .values = values};
    weir_actor *actor =
        weir_actor_new_with(graph, &(weir_actor_options){.name = name,
                                                         .turn = turn,
                                                         .state = once,
                                                         .finish = finish,
                                                         .blocking = options && options->blocking});
    if (count > 1) once->group = weir_group_new(actor, WEIR_FAIR);
    for (size_t i = 0; i < count; i++) {
        weir_port *port = weir__argument_port_new(actor, arguments[i]);
        if (once->group) weir_group_add(once->group, port);
        once->arguments[i] = (struct argument){arguments[i], port};
        values[i] = room_for(graph, arguments[i]);
    }
    values[count] = room_for(graph, future);
    return actor && !weir_graph_error(graph) ? future : NULL;
}
