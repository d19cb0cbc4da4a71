#include "outbox.h"

#include <weir/group.h>

#define ORDER_HEADER "Nats-Expected-Last-Msg-Id"

enum {
    ID_SIZE = 49, /* holds "TOKEN.ROUND.NUMBER" */
    STRIDE = 32,  /* of messages in order, one in so many asks for a verdict */
    SMALL = 2048  /* if they have no more bytes than this */
};

static void destroy(void *state) { weir__client_destroy(state); }

weir_port *weir__outbox_init(outbox *o, weir_actor *actor, weir_out *stream, size_t capacity,
                             const weir_nats_server *server, client_receive *receive) {
    weir_graph *graph = weir_actor_graph(actor);
    if (!graph) return NULL;
    weir_status status = weir__client_init(&o->client, server, receive, o);
    if (status != WEIR_OK) weir_graph_fail(graph, status);
    if (!weir_graph_defer(graph, destroy, &o->client)) return NULL;

    o->type = weir_out_type(stream);
    o->flight = o->window;
    o->items = weir_graph_alloc(graph, o->window * o->type->size);
    o->safe = weir_graph_alloc(graph, o->window * sizeof *o->safe);
    o->places = weir_graph_alloc(graph, o->window * sizeof *o->places);
    o->in = weir_in_from(actor, stream, capacity);
    weir_in_set_sees_errors(o->in);
    weir_port *group = weir_group_new(actor, WEIR_FAIR);
    weir_group_add(group, o->in);
    return weir_group_add(group, weir__bell_new(&o->client.bell, actor, &o->client.lock)) < 0
               ? NULL
               : group;
}

void *weir__outbox_item(const outbox *o, uint64_t number) {
    return o->items + number % o->window * o->type->size;
}

static void discard(garbage *l, natsMsg *message) {
    garbage_add(l, weir__message_destroy, message, (size_t)natsMsg_GetDataLength(message));
}

/* Hearing from the server. */

/* A verdict is {"stream":"S","seq":1} or
 * {"error":{"code":503,"err_code":10077,"description":"..."}}. The client ends the data of each
 * message with a NUL. */
static refusal read_verdict(natsMsg *message, uint64_t *place, const char **reason) {
    const char *json = natsMsg_GetDataLength(message) ? natsMsg_GetData(message) : "";
    static const char stored[] = "{\"stream\":", sequence[] = "\"seq\":", code[] = "\"err_code\":",
                      description[] = "\"description\":\"";
    if (strncmp(json, stored, sizeof stored - 1) == 0) {
        const char *number = strstr(json, sequence);
        *place = number ? strtoull(number + sizeof sequence - 1, NULL, 10) : 0;
        return REFUSAL_NONE;
    }

    const char *text = strstr(json, description), *number = strstr(json, code);
    *reason = text ? text + sizeof description - 1 : "no stream answers";
    switch (number ? strtol(number + sizeof code - 1, NULL, 10) : 0) {
    case JSStreamWrongLastMsgIDErr: return REFUSAL_WAIT;
    case JSStreamStoreFailedErr: /* "maximum messages exceeded" and the like */
        return strncmp(*reason, "maximum ", 8) == 0 ? REFUSAL_WAIT : REFUSAL_TROUBLE;
    case JSAccountResourcesExceededErr: return REFUSAL_TROUBLE;
    default: return strstr(json, "\"code\":400") ? REFUSAL_FINAL : REFUSAL_TROUBLE;
    }
}

void weir__outbox_receive(void *owner, natsMsg *message, address to) {
    outbox *o = owner;
    const char *reason = "";
    uint64_t place = 0;
    refusal verdict = read_verdict(message, &place, &reason);
    pthread_mutex_lock(&o->client.lock);
    if (to.kind == VERDICT) {
        bool current = to.tag == o->epoch;
        if (current && o->unanswered) o->unanswered--;
        if (to.number >= o->stored && to.number < o->end) {
            if (verdict == REFUSAL_NONE) {
                o->safe[to.number % o->window] = true;
                o->places[to.number % o->window] = place;
                if (o->ordered && to.number >= o->vouched) o->vouched = to.number + 1;
            }
            if (current && verdict > o->refusal) {
                o->refusal = verdict;
                (void)snprintf(o->reason, sizeof o->reason, "%.*s", (int)strcspn(reason, "\""),
                               reason);
            }
        }
        /* Wakes the actor when half of the verdicts are in, not for each one. */
        if (++o->unread >= o->unanswered || o->refusal) weir__client_notify(&o->client);
    }
    pthread_mutex_unlock(&o->client.lock);
    discard(&o->verdicts, message);
}

/* Goes back to the oldest item that is not stored. It then sends as many at once as got through the
 * last time, and waits the longer the more often none did. With the lock held. */
static void go_back(outbox *o) {
    o->epoch++;
    o->unanswered = 0;
    o->refusal = REFUSAL_NONE;
    o->sent = o->stored;
    o->flight = o->run / 2 + 1;
    o->pause = o->run ? 0 : 2 * o->pause + WEIR_MS;
    if (o->pause > RETRY_DELAY) o->pause = RETRY_DELAY;
    o->resume = weir_after(o->pause);
    o->run = 0;
}

void weir__outbox_start_over(outbox *o) {
    o->round++;
    o->stored = o->first;
    go_back(o);
}

/* With the lock held. */
static void count_stored(outbox *o) {
    uint64_t before = o->stored;
    o->unread = 0;
    if (o->stored < o->vouched) o->stored = o->vouched;
    while (o->stored < o->end && o->safe[o->stored % o->window]) o->stored++;
    if (o->stored == before) return;
    o->run += o->stored - before;
    if (o->flight < o->window) o->flight += o->stored - before;
    if (o->sent < o->stored) o->sent = o->stored;
    o->silent = weir_after(ANSWER_TIME);
    o->client.trouble_until = 0;
}

/* With the lock held. */
static weir_status react(outbox *o) {
    client *c = &o->client;
    weir_status status = WEIR_OK;
    if (o->refusal == REFUSAL_FINAL)
        return weir_fail(WEIR_EINVAL, "publish to \"%s\": %s", o->subject, o->reason);
    if (o->refusal == REFUSAL_WAIT)
        c->trouble_until = 0;
    else if (o->refusal == REFUSAL_TROUBLE)
        status = weir__client_trouble(c, "publish to \"%s\": %s", o->subject, o->reason);
    else if (o->sent > o->stored && weir_now() >= o->silent)
        status = weir__client_trouble(c, "publish to \"%s\": no answer", o->subject);
    else if (o->reconnects == c->reconnects)
        return WEIR_OK;
    o->reconnects = c->reconnects;
    if (status != WEIR_OK) o->attached = false;
    go_back(o);
    return status;
}

weir_status weir__outbox_update(outbox *o) {
    client *c = &o->client;
    weir__bell_clear(&c->bell);
    weir_status status = weir__client_check(c);
    pthread_mutex_lock(&c->lock);
    count_stored(o);
    if (status == WEIR_OK) status = react(o);
    pthread_mutex_unlock(&c->lock);
    if (status != WEIR_OK || o->attached) return status;
    status = o->attach(o);
    /* A stream that was there may work again before the cluster can answer questions about it. */
    if (status != WEIR_OK && (status != WEIR_EAGAIN || !c->reached)) return status;
    o->attached = c->reached = true;
    if (o->stored == o->end) c->trouble_until = 0;
    return WEIR_OK;
}

/* Taking and sending. */

static bool has_room(const outbox *o, uint64_t end) {
    return !o->closed && end - o->first < o->window && o->bytes < o->window_bytes;
}

static void take(outbox *o) {
    uint64_t end = o->end;
    while (has_room(o, end)) {
        void *item = weir__outbox_item(o, end);
        if (!weir_try_take_sized(o->in, item, o->type->size)) {
            o->closed = weir_in_status(o->in) != WEIR_OK;
            break;
        }
        size_t size = weir__payload(o->type, item).size;
        if (size > o->limit) {
            weir_type_drop(o->type, item, 1);
            o->too_big = size;
            o->closed = true;
            break;
        }
        o->bytes += size;
        end++;
    }
    pthread_mutex_lock(&o->client.lock);
    for (; o->end < end; o->end++) {
        o->safe[o->end % o->window] = false;
        o->places[o->end % o->window] = 0;
    }
    pthread_mutex_unlock(&o->client.lock);
}

static natsStatus set_id(const outbox *o, natsMsg *message, const char *header, uint64_t number) {
    char id[ID_SIZE];
    memcpy(id, o->client.token, TOKEN_LENGTH);
    weir__append_number(weir__append_number(id + TOKEN_LENGTH, o->round), number);
    return natsMsgHeader_Set(message, header, id);
}

static natsStatus send_item(outbox *o, uint64_t number, bool asks) {
    char reply[ADDRESS_SIZE];
    if (asks)
        weir__client_address(reply, o->client.token,
                             (address){.kind = VERDICT, .tag = o->epoch, .number = number});
    weir_bytes payload = weir__payload(o->type, weir__outbox_item(o, number));
    natsMsg *message = NULL;
    natsStatus s = natsMsg_Create(&message, o->subject, asks ? reply : NULL,
                                  (const char *)payload.data, (int)payload.size);
    if (s == NATS_OK) s = set_id(o, message, ID_HEADER, number);
    bool follows = o->ordered && number > o->stored;
    if (s == NATS_OK && follows) s = set_id(o, message, ORDER_HEADER, number - 1);
    if (s == NATS_OK) s = natsConnection_PublishMsg(o->client.connection, message);
    if (!message) return s;
    /* Freed on this thread, their small blocks are the next message's, and need no lock. */
    natsMsgHeader_Delete(message, ID_HEADER);
    if (follows) natsMsgHeader_Delete(message, ORDER_HEADER);
    discard(&o->used, message);
    return s;
}

/* The oldest tells why a message is refused, and the others how far the server has come. */
static bool needs_verdict(const outbox *o, uint64_t number) {
    if (!o->ordered || number == o->stored || o->flight < 2 * STRIDE) return true;
    return number % STRIDE == 0 ||
           weir__payload(o->type, weir__outbox_item(o, number)).size > SMALL;
}

/* Counts the next message as unanswered, unless the server has it already. */
static bool claim(outbox *o) {
    pthread_mutex_lock(&o->client.lock);
    bool needed = !o->safe[o->sent % o->window];
    o->unanswered += needed;
    pthread_mutex_unlock(&o->client.lock);
    return needed;
}

static weir_status send_items(outbox *o) {
    if (o->sent == o->stored) {
        if (o->sent == o->end) return WEIR_OK;
        if (weir_now() < o->resume) {
            weir__bell_alarm(&o->client.bell, o->resume);
            return WEIR_OK;
        }
        o->silent = weir_after(ANSWER_TIME);
    }
    weir__bell_alarm(&o->client.bell, o->silent);
    uint64_t end = o->end - o->stored < o->flight ? o->end : o->stored + o->flight;
    for (; o->sent < end; o->sent++) {
        bool asks = o->sent + 1 == end || needs_verdict(o, o->sent);
        if (asks && !claim(o)) continue;
        natsStatus s = send_item(o, o->sent, asks);
        TRY(weir__client_status(&o->client, s, 0, "publish to", o->subject));
    }
    return WEIR_OK;
}

static weir_status ending(outbox *o) {
    if (o->too_big)
        return weir_fail(WEIR_ELIMIT, "an item of %zu bytes is over the limit of %zu at %s",
                         o->too_big, o->limit, o->client.label);
    const weir_error *error = weir_in_catch(o->in);
    return error ? weir_fail_with(error) : weir_in_status(o->in);
}

weir_status weir__outbox_advance(outbox *o, weir_status update) {
    if (update != WEIR_OK && update != WEIR_EAGAIN) return update;
    if (o->limit) take(o);
    if (o->closed && o->first == o->end) return ending(o);
    weir_port_switch(o->in, o->limit && has_room(o, o->end));
    weir_status status = update == WEIR_OK ? send_items(o) : update;
    return status == WEIR_EAGAIN ? WEIR_OK : status;
}

void weir__outbox_retire(outbox *o) {
    void *item = weir__outbox_item(o, o->first++);
    o->bytes -= weir__payload(o->type, item).size;
    weir_type_drop(o->type, item, 1);
}

void weir__outbox_close(outbox *o) {
    weir__client_close(&o->client);
    garbage_free(&o->used, weir__message_destroy);
    garbage_free(&o->verdicts, weir__message_destroy);
    while (o->first < o->end) weir__outbox_retire(o);
}
