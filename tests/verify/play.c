/* Running a random graph. Order and bounds are checked as the items move. */
#include "random.h"

/* It may carry the permits that its producer had in hand, as a pooled buffer would. */
typedef struct item {
    struct link_end *from;
    int *number;
    int permits[SEMAPHORES];
} item;

static void start(struct plan *plan);

static void release(struct plan *plan, int permits[SEMAPHORES]) {
    for (int i = 0; i < SEMAPHORES; i++) {
        if (!permits[i]) continue;
        ADD(plan->permits_out[i], -permits[i]);
        expect(weir_semaphore_release(plan->semaphores[i], (size_t)permits[i]) == WEIR_OK);
        permits[i] = 0;
    }
}

static item make(struct link_end *output) {
    item made = {output, weir_allocate(NULL, sizeof(int), _Alignof(int)), {0}};
    expect(made.number);
    *made.number = output->next[output->place]++;
    if (!random_below(&output->node->random, 3)) {
        memcpy(made.permits, output->node->hand, sizeof made.permits);
        memset(output->node->hand, 0, sizeof made.permits);
    }
    ADD(output->channel->balance, *made.number);
    ADD(output->channel->put, 1);
    return made;
}

static int unwrap(const item *wrapped) {
    int number = *wrapped->number;
    weir_deallocate(NULL, wrapped->number, sizeof number);
    ADD(wrapped->from->channel->balance, -number);
    return number;
}

static void drop(void *pointer) {
    item *dropped = pointer;
    unwrap(dropped);
    ADD(dropped->from->channel->dropped, 1);
    release(dropped->from->node->plan, dropped->permits);
}

static const weir_type item_type = {"item", sizeof(item), _Alignof(item), drop, NULL, NULL};

static void consume(struct link_end *input, const item *taken) {
    struct channel *channel = input->channel;
    expect(taken->from->channel == channel);
    int number = unwrap(taken), *next = &input->next[taken->from->place];
    if (channel->receiver_count == 1) expect(number == (*next)++);
    ADD(channel->taken, 1);
    for (int i = 0; i < SEMAPHORES; i++) input->node->hand[i] += taken->permits[i];
}

static bool lazy(struct node *node) { return random_below(&node->random, 8) < node->laziness; }

static void take_more(struct link_end *input) {
    item taken;
    if (random_below(&input->node->random, 2)) {
        for (int i = 0; i < 3 && weir_try_take(input->in, &taken); i++) consume(input, &taken);
        return;
    }
    size_t count;
    const item *span = weir_in_span(input->in, &count);
    expect(count <= (size_t)input->channel->capacity);
    for (size_t i = 0; i < count; i++) consume(input, &span[i]);
    weir_in_advance(input->in, count);
}

static int culprit_of(const weir_error *error) {
    return error && error->status == WEIR_EFAIL ? error->actor[0] - 'a' : -1;
}

static void take(struct link_end *input) {
    struct node *node = input->node;
    item taken;
    if (lazy(node) && weir_peek(input->in)) return;
    if (weir_take(input->in, &taken)) {
        consume(input, &taken);
        if (node->greedy) take_more(input);
        return;
    }
    weir_status status = weir_in_status(input->in);
    expect(status != WEIR_OK);
    if (status > 0) {
        judge_clean_end(input, status);
    } else if (input->sees_errors && random_below(&node->random, 4)) {
        int culprit = culprit_of(weir_in_catch(input->in));
        if (culprit >= 0) SET(node->plan->nodes[culprit].caught, true);
    } else {
        node->saw_failure = true; /* and takes it for a clean end, which must not work */
    }
    SET(input->off, true);
    weir_port_switch(input->in, false);
}

static void put(struct link_end *output) {
    const struct channel *channel = output->channel;
    if (lazy(output->node)) return;
    item made = make(output);
    weir_put(output->out, &made);
    if (output->node->greedy) {
        size_t count;
        item *span = weir_out_span(output->out, &count);
        count = count < 2 ? count : 2;
        for (size_t i = 0; i < count; i++) span[i] = make(output);
        weir_out_advance(output->out, count);
    }
    if (channel->queue) return;
    expect(GET(channel->put) - GET(channel->taken) - GET(channel->dropped) <= channel->capacity);
}

static void take_permits(struct node *node, int semaphore) {
    struct plan *plan = node->plan;
    int count = node->wants[semaphore];
    if (lazy(node)) return;
    weir_permit_take(node->permits[semaphore]);
    node->hand[semaphore] += count;
    expect(ADD(plan->permits_out[semaphore], count) + count <= plan->permits[semaphore]);
}

static void serve_inputs(struct node *node) {
    int pick = node->merges ? weir_group_pick(node->merge) : -1, member = node->input_count;
    if (node->merges && pick < 0) weir_port_switch(node->merge, false);
    for (int i = 0; i < node->input_count; i++) {
        if (GET(node->inputs[i].off)) continue;
        if (!node->merges || i == pick) {
            take(&node->inputs[i]);
        } else if (node->greedy && lazy(node)) {
            take_more(&node->inputs[i]);
        }
    }
    for (int i = 0; i < SEMAPHORES; i++)
        if (node->wants[i] && (!node->optional_permits || member++ == pick)) take_permits(node, i);
}

static void serve_outputs(struct node *node) {
    int pick = node->balances ? weir_group_pick(node->balance) : -1;
    if (node->balances && pick < 0) weir_port_switch(node->balance, false);
    for (int i = 0; i < node->output_count; i++)
        if (node->balances ? i == pick : !GET(node->outputs[i].off)) put(&node->outputs[i]);
}

static void signal_graph(struct plan *plan, enum deed deed) {
    if (deed == STOP) {
        SET(plan->stopped, true);
        weir_graph_stop(plan->graph);
    } else if (deed == CANCEL) {
        SET(plan->cancelled, true);
        weir_graph_cancel(plan->graph);
    }
}

static void mark_closed(struct link_end *end) {
    SET(end->off, true);
    SET(end->closed, true);
}

static void do_deed(struct node *node) {
    signal_graph(node->plan, node->deed);
    if (node->deed == START_CHILD) start(node->plan->child);
    if (node->deed == CANCEL_INPUT && node->input_count) {
        mark_closed(node->inputs);
        weir_in_cancel(node->inputs->in);
    }
    if (node->deed == END_OUTPUT && node->output_count) {
        mark_closed(node->outputs);
        weir_out_end(node->outputs->out);
    }
}

static bool has_run_dry(const struct node *node) {
    bool dry = false;
    for (int i = 0; i < node->input_count; i++) {
        if (node->inputs[i].channel->background) continue;
        if (!GET(node->inputs[i].off)) return false;
        dry = true;
    }
    return dry;
}

static weir_status leave(struct node *node) {
    SET(node->leaving, true);
    if (node->ending == STOPS) return WEIR_STOPPED;
    if (node->ending != FAILS || node->saw_failure) return WEIR_DONE;
    SET(node->failed, true);
    return weir_fail(WEIR_EFAIL, "as planned");
}

static weir_status turn(weir_actor *self, void *state) {
    struct node *node = state;
    expect(!node->in_turn && !GET(node->leaving) && !GET(node->finishes));
    if (node->turns == node->last_turn) return leave(node);
    node->in_turn = true;
    serve_inputs(node);
    serve_outputs(node);
    release(node->plan, node->hand);
    if (node->turns++ == node->deed_turn) do_deed(node);
    node->in_turn = false;
    if (node->saw_failure || has_run_dry(node)) return leave(node);
    return random_below(&node->random, 16) ? WEIR_OK : WEIR_YIELD;
}

static weir_status finish(weir_actor *self, void *state, weir_status outcome) {
    struct node *node = state;
    expect(!node->in_turn);
    expect(outcome < 0 || !node->saw_failure);
    bool fails = node->ending == FAILS_IN_FINISH && outcome >= 0;
    if (fails) SET(node->failed, true);
    SET(node->outcome, fails ? WEIR_EFAIL : outcome);
    SET(node->ended_first, !weir_actor_interrupted(node->plan->canary));
    ADD(node->finishes, 1);
    return fails ? weir_fail(WEIR_EFAIL, "as planned") : WEIR_OK;
}

static void done(weir_graph *graph, weir_status result, void *context) {
    struct plan *plan = context;
    for (int i = 0; i < plan->node_count; i++) expect(GET(plan->nodes[i].finishes) == 1);
    if (plan->child) expect(GET(plan->child->reports) == GET(plan->child->started));
    plan->result = result;
    plan->culprit = culprit_of(weir_graph_error(graph));
    ADD(plan->reports, 1);
}

static void build_node(struct node *node) {
    struct plan *plan = node->plan;
    weir_actor *actor =
        weir_actor_new_with(plan->graph, &(weir_actor_options){.name = node->name,
                                                               .turn = turn,
                                                               .state = node,
                                                               .finish = finish,
                                                               .blocking = node->blocking,
                                                               .background = node->background});
    weir_group_order order = random_below(&node->random, 2) ? WEIR_FAIR : WEIR_PRIORITY;
    if (node->timed) weir_timer_every(weir_timer_new(actor), 5 * WEIR_US);
    if (node->merges) node->merge = weir_group_new(actor, order);
    if (node->balances) node->balance = weir_group_new(actor, order);
    for (struct link_end *end = node->inputs; end < node->inputs + node->input_count; end++) {
        end->in = weir_in_new(actor, &item_type);
        if (end->ends_actor) weir_in_set_ends_actor(end->in);
        if (end->sees_errors) weir_in_set_sees_errors(end->in);
        if (end->channel->background) weir_port_set_background(end->in);
        if (node->merges) weir_group_add(node->merge, end->in);
    }
    for (struct link_end *end = node->outputs; end < node->outputs + node->output_count; end++) {
        end->out = weir_out_new(actor, &item_type);
        if (node->balances) weir_group_add(node->balance, end->out);
    }
    for (int i = 0; i < SEMAPHORES; i++) {
        if (!node->wants[i]) continue;
        node->permits[i] = weir_permit_new(actor, plan->semaphores[i], (size_t)node->wants[i]);
        if (node->optional_permits) weir_group_add(node->merge, node->permits[i]);
    }
}

static void build_channel(struct channel *channel) {
    if (!channel->queue) {
        weir_link(channel->senders[0]->out, channel->receivers[0]->in, (size_t)channel->capacity);
        for (int i = 0; i < channel->preloaded; i++) {
            item made = make(channel->senders[0]);
            expect(weir_preload(channel->senders[0]->out, &made));
        }
        return;
    }
    weir_sender *sender;
    weir_receiver *receiver;
    expect(!weir_queue_new(&sender, &receiver, &item_type, (size_t)channel->capacity, NULL));
    for (int i = 0; i < channel->sender_count; i++)
        weir_link_sender(channel->senders[i]->out, weir_sender_retain(sender));
    for (int i = 0; i < channel->receiver_count; i++)
        weir_link_receiver(weir_receiver_retain(receiver), channel->receivers[i]->in);
    weir_sender_close(sender);
    weir_receiver_close(receiver);
}

static weir_status sit_still(weir_actor *self, void *state) {
    weir_port_switch(*(weir_port **)state, false);
    return WEIR_OK;
}

/* The canary does nothing, and is told to end only when the graph as a whole is cut short. */
static void add_canary(struct plan *plan) {
    weir_port **stop = weir_graph_alloc(plan->graph, sizeof *stop);
    expect(stop);
    weir_actor_options options = {
        .name = "canary", .turn = sit_still, .state = stop, .background = true};
    plan->canary = weir_actor_new_with(plan->graph, &options);
    *stop = weir_stop_port_new(plan->canary);
    weir_timer_new(plan->canary);
}

static void start(struct plan *plan) {
    plan->graph = weir_graph_new(&(weir_graph_options){
        .runtime = plan->options->runtime,
        .parent = plan->parent ? plan->parent->graph : NULL,
        .done = done,
        .context = plan,
    });
    for (int i = 0; i < SEMAPHORES; i++) {
        size_t permits = (size_t)plan->permits[i];
        plan->semaphores[i] =
            weir_semaphore_new(permits, &(weir_semaphore_options){.limit = permits});
    }
    if (plan->watched) add_canary(plan);
    for (int i = 0; i < plan->node_count; i++) build_node(&plan->nodes[i]);
    for (int i = 0; i < plan->channel_count; i++) build_channel(&plan->channels[i]);
    SET(plan->started, true);
    weir_graph *graph = plan->graph;
    expect(weir_graph_start(graph) == WEIR_OK);
    if (plan->parent && !plan->keeps_handle) weir_graph_release(graph);
}

static void conclude(struct plan *plan) {
    if (!GET(plan->started)) return;
    judge_ending(plan);
    if (!plan->parent || plan->keeps_handle) expect(weir_graph_free(plan->graph) == WEIR_OK);
    for (int i = 0; i < SEMAPHORES; i++) weir_semaphore_free(plan->semaphores[i]);
}

/* A graph that waits for a permit or on an empty queue may rightly wait for ever, and is then
 * cancelled. Any other must end by itself, or it has lost a wake-up or missed a deadlock. */
static weir_status see_out(struct plan *plan) {
    weir_runtime *runtime = plan->options->runtime;
    weir_time hung = weir_after(plan->options->patience);
    for (;;) {
        weir_status result = weir_graph_wait(plan->graph, weir_runtime_now(runtime) + WEIR_MS / 2);
        if (result != WEIR_ETIMEOUT) return result;
        if (judge_at_rest(plan) && judge_at_rest(plan->child)) signal_graph(plan, CANCEL);
        expect(weir_now() < hung);
    }
}

static struct plan plans[2];

void random_print(void) {
    if (GET(plans->started)) plan_print(plans);
}

weir_status random_run(uint64_t seed, const random_options *options) {
    struct plan *plan = &plans[0], *child = &plans[1];
    *plan = (struct plan){.options = options, .child = child};
    *child = (struct plan){.options = options, .parent = plan};
    plan_draw(plan, seed);
    plan_draw(child, ~seed);
    start(plan);
    if (plan->outside_deed) {
        weir_time delay = random_below(&seed, 100) * WEIR_US;
        weir_graph_wait(plan->graph, weir_runtime_now(options->runtime) + delay);
        signal_graph(plan, plan->outside_deed);
    }
    weir_status result = see_out(plan);
    expect(result == plan->result);
    conclude(child);
    conclude(plan);
    SET(plan->started, false);
    return result;
}
