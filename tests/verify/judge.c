/* What the record of a random graph has to look like. This reads the record alone, and works out
 * from the rules in the headers which actors could still move. */
#include "random.h"

/* In hindsight, a deadlocked graph is seen as it was before its actors were cancelled. */
enum view { NOW, IN_HINDSIGHT };

static bool is_alive(const struct node *node, enum view view) {
    return view == NOW ? !GET(node->finishes) : !GET(node->ended_first);
}

static bool all_gone(struct link_end *const *ends, int count, enum view view) {
    for (int i = 0; i < count; i++)
        if (!GET(ends[i]->closed) && is_alive(ends[i]->node, view)) return false;
    return true;
}

static int held_by(const struct channel *channel) {
    return GET(channel->put) - GET(channel->taken);
}

/* One sender's failure closes a queue to the others. */
static bool is_cancelled(const struct link_end *output, enum view view) {
    const struct channel *channel = output->channel;
    for (int i = 0; i < channel->sender_count; i++) {
        const struct link_end *other = channel->senders[i];
        if (!GET(other->closed) && !is_alive(other->node, view) && GET(other->node->outcome) < 0)
            return true;
    }
    return all_gone(channel->receivers, channel->receiver_count, view);
}

static bool input_is_ready(const struct link_end *input, enum view view) {
    const struct channel *channel = input->channel;
    if (held_by(channel) > 0) return true;
    /* A group may put off a cancel, for the sake of an error that is on its way. */
    if (input->node->merges && GET(channel->senders[0]->node->outcome) == WEIR_CANCELLED)
        return false;
    return all_gone(channel->senders, channel->sender_count, view);
}

static bool inputs_are_ready(const struct node *node, enum view view) {
    int on = 0, ready = 0;
    for (const struct link_end *end = node->inputs; end < node->inputs + node->input_count; end++) {
        if (GET(end->off)) continue;
        on++;
        ready += input_is_ready(end, view);
    }
    if (node->optional_permits && (node->wants[0] || node->wants[1])) on++;
    return ready == on || (node->merges && ready);
}

static bool outputs_are_ready(const struct node *node, enum view view) {
    int on = 0, ready = 0;
    for (const struct link_end *end = node->outputs; end < node->outputs + node->output_count;
         end++) {
        if (is_cancelled(end, view)) continue;
        if (held_by(end->channel) > end->channel->capacity) return false; /* it may owe a queue */
        if (GET(end->off)) continue;
        on++;
        /* A group passes over an output whose queue a stop has ended. */
        if (node->balances && end->channel->queue && GET(node->plan->stopped)) continue;
        ready += held_by(end->channel) < end->channel->capacity;
    }
    return ready == on || (node->balances && ready);
}

static bool is_ready_but_for_permits(const struct node *node, enum view view) {
    return is_alive(node, view) && inputs_are_ready(node, view) && outputs_are_ready(node, view);
}

static bool is_unwanted(const struct node *node, enum view view) {
    bool some_cancelled = false;
    for (const struct link_end *end = node->outputs; end < node->outputs + node->output_count;
         end++) {
        const struct channel *channel = end->channel;
        bool to_background = channel->receivers[0]->node->background && !node->background;
        if (channel->background || (to_background && !channel->queue)) continue;
        if (GET(end->closed) && !channel->queue) continue;
        if (!is_cancelled(end, view)) return false;
        some_cancelled |= !GET(end->closed);
    }
    return some_cancelled;
}

/* A bit for the node, and for each that its items can reach. */
static unsigned downstream_of(const struct node *node, unsigned found) {
    unsigned bit = 1U << (node - node->plan->nodes);
    if (found & bit) return found;
    found |= bit;
    for (const struct link_end *end = node->outputs; end < node->outputs + node->output_count;
         end++)
        for (int i = 0; i < end->channel->receiver_count; i++)
            found = downstream_of(end->channel->receivers[i]->node, found);
    return found;
}

static bool reaches(const struct node *from, const struct node *to) {
    return downstream_of(from, 0) >> (to - to->plan->nodes) & 1;
}

/* A stop ends a queue, or a cycle that has run empty, under senders that have not finished. */
static bool stop_can_end(const struct channel *channel) {
    const struct node *producer = channel->senders[0]->node;
    return GET(producer->plan->stopped) &&
           (channel->queue || reaches(channel->receivers[0]->node, producer));
}

/* Such senders are not cancelled when their receivers go. */
static bool has_to_leave(const struct node *node, enum view view) {
    for (int i = 0; i < node->output_count; i++)
        if (stop_can_end(node->outputs[i].channel)) return false;
    return is_unwanted(node, view);
}

static bool is_running(const struct plan *plan) {
    return plan && GET(plan->started) && !GET(plan->reports);
}

/* That is no deadlock, for a stop ends it as soon as no child can send any more. */
static bool waits_on_a_queue(const struct node *node) {
    for (const struct link_end *end = node->inputs; end < node->inputs + node->input_count; end++)
        if (end->channel->queue && !GET(end->off) && !input_is_ready(end, NOW))
            return !GET(node->plan->stopped) || is_running(node->plan->child);
    return false;
}

static bool uses_a_queue(const struct node *node) {
    for (int i = 0; i < node->input_count; i++)
        if (node->inputs[i].channel->queue && !GET(node->inputs[i].off)) return true;
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i].channel->queue) return true;
    return false;
}

/* An actor keeps its place in line when a competitor takes the item or the room in its queue. And
 * the record does not show whether a stop has ended an empty cycle, which makes an input ready. */
static bool may_be_in_line(const struct node *node) {
    return is_alive(node, NOW) && (node->optional_permits || uses_a_queue(node) ||
                                   GET(node->plan->stopped) || is_ready_but_for_permits(node, NOW));
}

/* Whether somebody waits for more permits than are free, so that others may wait behind it. */
static bool permits_are_short(const struct plan *plan) {
    for (const struct node *node = plan->nodes; node < plan->nodes + plan->node_count; node++)
        for (int i = 0; i < SEMAPHORES; i++)
            if (node->wants[i] > plan->permits[i] - GET(plan->permits_out[i]) &&
                may_be_in_line(node))
                return true;
    return false;
}

bool judge_at_rest(const struct plan *plan) {
    if (!is_running(plan)) return true;
    bool short_of_permits = permits_are_short(plan), can_be_helped = false, foreground = false;
    for (const struct node *node = plan->nodes; node < plan->nodes + plan->node_count; node++) {
        if (!is_alive(node, NOW)) continue;
        bool wants_permits = node->wants[0] || node->wants[1];
        bool held_up = short_of_permits && wants_permits;
        bool ready = is_ready_but_for_permits(node, NOW);
        if (has_to_leave(node, NOW) || (ready && !(held_up && !node->optional_permits)))
            return false;
        can_be_helped |= waits_on_a_queue(node) || (held_up && may_be_in_line(node));
        foreground |= !node->background;
    }
    return foreground ? can_be_helped : is_running(plan->child);
}

void judge_clean_end(const struct link_end *input, weir_status status) {
    const struct channel *channel = input->channel;
    if (status == WEIR_STOPPED && stop_can_end(channel)) return;
    for (int i = 0; i < channel->sender_count; i++) {
        const struct link_end *output = channel->senders[i];
        const struct node *producer = output->node;
        if (GET(output->closed)) continue;
        weir_status outcome = GET(producer->outcome);
        expect(GET(producer->finishes));
        /* An actor that is no longer wanted ends its other outputs cleanly. */
        expect(outcome >= 0 || (outcome == WEIR_CANCELLED && is_unwanted(producer, NOW)));
        expect(outcome != WEIR_STOPPED || status == WEIR_STOPPED);
    }
    if (channel->receiver_count == 1) expect(held_by(channel) == 0);
}

static void judge_conservation(const struct plan *plan) {
    for (int i = 0; i < plan->channel_count; i++) {
        const struct channel *channel = &plan->channels[i];
        expect(GET(channel->put) == GET(channel->taken) + GET(channel->dropped));
        expect(GET(channel->balance) == 0);
    }
    for (int i = 0; i < SEMAPHORES; i++)
        expect(weir_semaphore_available(plan->semaphores[i]) == (size_t)plan->permits[i]);
    for (int i = 0; i < plan->node_count; i++) expect(GET(plan->nodes[i].finishes) == 1);
    expect(GET(plan->reports) == 1);
}

static void judge_deadlock(const struct plan *plan) {
    bool stuck = false;
    for (const struct node *node = plan->nodes; node < plan->nodes + plan->node_count; node++) {
        /* A background actor with no input or output only attends, and hides no deadlock. */
        bool attends = node->background && !node->input_count && !node->output_count;
        if (attends || !is_alive(node, IN_HINDSIGHT)) continue;
        expect(!is_ready_but_for_permits(node, IN_HINDSIGHT));
        expect(!has_to_leave(node, IN_HINDSIGHT));
        stuck |= !node->background;
    }
    expect(stuck);
}

/* A plain sink gets all that was put before the graph's only error, and then that error. */
static void judge_sink(const struct node *node) {
    if (node->input_count != 1 || node->output_count || node->background) return;
    if (node->wants[0] || node->wants[1] || GET(node->leaving) || GET(node->inputs->off)) return;
    const struct channel *channel = node->inputs->channel;
    const struct link_end *output = channel->senders[0];
    if (channel->queue || GET(output->closed) || GET(output->node->outcome) != WEIR_EFAIL) return;
    if (!GET(output->node->failed) || (channel->background && GET(node->plan->stopped))) return;
    expect(GET(node->outcome) == WEIR_EFAIL);
    expect(held_by(channel) == 0);
}

static int count_failures(const struct plan *plan) {
    int failures = 0;
    for (int i = 0; i < plan->node_count; i++) failures += GET(plan->nodes[i].failed);
    return failures;
}

/* Whether an actor has failed by putting items into a queue that the stop had ended. */
static bool sent_too_late(const struct plan *plan) {
    for (const struct node *node = plan->nodes; node < plan->nodes + plan->node_count; node++)
        for (int i = 0; i < node->output_count; i++) {
            const struct channel *channel = node->outputs[i].channel;
            if (GET(node->outcome) == WEIR_EDEADLOCK && channel->queue && GET(channel->dropped))
                return GET(plan->stopped);
        }
    return false;
}

static void judge_result(const struct plan *plan) {
    weir_status result = plan->result;
    bool cancelled = GET(plan->cancelled) ||
                     (plan->parent && (plan->parent->result < 0 || GET(plan->parent->cancelled)));
    /* Behind a background port, a cancel can travel downstream, and a queue makes it an error. */
    bool disturbed = cancelled || plan->has_background, may_stop = GET(plan->stopped);
    bool late = sent_too_late(plan);
    for (const struct node *node = plan->nodes; node < plan->nodes + plan->node_count; node++) {
        weir_status outcome = GET(node->outcome);
        may_stop |= node->ending == STOPS;
        if (GET(node->failed) && !GET(node->caught))
            expect(result == WEIR_EFAIL || (result == WEIR_CANCELLED && disturbed) ||
                   (result == WEIR_EDEADLOCK && late));
        if (outcome == WEIR_STOPPED && !node->background) expect(result != WEIR_OK);
        if (result >= 0 && !node->output_count && !disturbed) expect(outcome >= 0);
        if (count_failures(plan) == 1 && !plan->catches && !disturbed && !late) judge_sink(node);
    }
    if (result == WEIR_EFAIL) {
        expect(plan->culprit >= 0 && GET(plan->nodes[plan->culprit].failed));
    } else if (result == WEIR_EDEADLOCK) {
        if (plan->watched && !cancelled && !late) judge_deadlock(plan);
    } else {
        expect(result == WEIR_OK || (result == WEIR_STOPPED && may_stop) ||
               (result == WEIR_CANCELLED && disturbed));
    }
}

void judge_ending(const struct plan *plan) {
    judge_conservation(plan);
    judge_result(plan);
}
