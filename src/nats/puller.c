/* The actor that speaks to the server for an inbox. */
#include "inbox.h"
#include "target.h"

#include <limits.h>

/* The server cuts off a client that is 64 MiB behind, so one pull must stay well below that. */
#define PULL_BYTES ((size_t)8 << 20)

/* Attaching to the consumer. */

static weir_status check_consumer(const inbox *in, const jsConsumerConfig *config) {
    const char *fault = NULL;
    if (config->DeliverSubject && *config->DeliverSubject) fault = "is not a pull consumer";
    if (config->AckPolicy != js_AckExplicit) fault = "does not take explicit acknowledgements";
    if (config->HeadersOnly) fault = "delivers only the headers of messages";
    if (config->MaxDeliver > 0 && config->MaxDeliver <= in->tries)
        fault = "gives up on a message before it can be set aside; raise its max_deliver";
    if (*in->filter && (!config->FilterSubject || strcmp(config->FilterSubject, in->filter) != 0))
        fault = "has another filter";
    return fault ? weir_fail(WEIR_EINVAL, "the consumer \"%s\" %s", in->consumer, fault) : WEIR_OK;
}

static weir_status adopt(inbox *in, const jsConsumerInfo *info) {
    const jsConsumerConfig *config = info->Config;
    TRY(check_consumer(in, config));
    if (in->tries != UINT_MAX) TRY(weir__target_check_counting(&in->client, in->stream));
    in->ack_wait = in->expiry = config->AckWait;
    if (config->MaxRequestExpires > 0 && config->MaxRequestExpires < in->expiry)
        in->expiry = config->MaxRequestExpires;
    in->max_batch = config->MaxRequestBatch > 0 ? (size_t)config->MaxRequestBatch : SIZE_MAX;
    /* The server counts subjects too, and sends nothing at all if the next message does not fit. */
    in->max_bytes = (in->window_bytes < PULL_BYTES ? in->window_bytes : PULL_BYTES) +
                    in->client.max_payload + 4 * SUBJECT_SIZE;
    if (config->MaxRequestMaxBytes > 0 && (size_t)config->MaxRequestMaxBytes < in->max_bytes)
        in->max_bytes = (size_t)config->MaxRequestMaxBytes;
    if (!in->client.reached && in->role->isolates && info->NumRedelivered > 0) {
        pthread_mutex_lock(&in->client.lock);
        in->limit = 1;
        in->isolate_until = weir_after(in->ack_wait + in->ack_wait / 4);
        pthread_mutex_unlock(&in->client.lock);
    }
    in->client.reached = in->attached = true;
    return WEIR_OK;
}

static weir_status attach(inbox *in) {
    client *c = &in->client;
    if (in->role->prepare) TRY(in->role->prepare(in));
    jsErrCode code = 0;
    jsConsumerInfo *info = NULL;
    natsStatus s = js_GetConsumerInfo(&info, c->js, in->stream, in->consumer, NULL, &code);
    if (s == NATS_NOT_FOUND && c->reached && !in->role->remakes)
        TRY(weir__client_confirm_missing(c));
    /* A new one would have neither its place nor the rest of its configuration. */
    if (code == JSConsumerNotFoundErr && c->reached && !in->role->remakes)
        return weir_fail(WEIR_ECLOSED, "the consumer \"%s\" of \"%s\" was deleted", in->consumer,
                         in->stream);
    if (code == JSConsumerNotFoundErr) {
        jsConsumerConfig config;
        jsConsumerConfig_Init(&config);
        config.Durable = in->consumer;
        config.DeliverPolicy = js_DeliverAll;
        config.ReplayPolicy = js_ReplayInstant;
        config.AckPolicy = js_AckExplicit;
        config.AckWait = in->ack_wait;
        config.FilterSubject = *in->filter ? in->filter : NULL;
        config.MaxAckPending = 1 << 20; /* each source bounds its own */
        config.MaxWaiting = 1 << 14;
        s = js_AddConsumer(&info, c->js, in->stream, &config, NULL, &code);
        if (code == JSConsumerMaxPendingAckExcessErr) {
            config.MaxAckPending = 0; /* the account's limit */
            s = js_AddConsumer(&info, c->js, in->stream, &config, NULL, &code);
        }
    }
    if (code == JSStreamNotFoundErr) {
        /* A node of a cluster may not have heard yet of a stream that has just been made. */
        if (in->role->remakes)
            return weir__client_trouble(c, "there is no stream \"%s\"", in->stream);
        TRY(weir__client_confirm_missing(c));
        return weir_fail(WEIR_EINVAL, "there is no stream \"%s\" at %s", in->stream, c->label);
    }
    TRY(weir__client_status(c, s, code, "open the consumer", in->consumer));
    c->missing_until = 0;
    weir_status status = adopt(in, info);
    jsConsumerInfo_Destroy(info);
    return status;
}

/* Pulling. */

/* Gives the pulls up for lost if the server has refused one, or cannot have them any more. */
static weir_status review_pulls(inbox *in) {
    client *c = &in->client;
    weir_status status = WEIR_OK;
    pthread_mutex_lock(&c->lock);
    if (in->heard) c->trouble_until = 0;
    in->heard = false;
    if (*in->refusal || (in->asked && weir_now() >= in->overdue)) {
        status = weir__client_trouble(c, "pull from \"%s\": %s", in->consumer,
                                      *in->refusal ? in->refusal : "no answer");
        in->retry = weir_after(RETRY_DELAY);
    }
    if (status != WEIR_OK || in->reconnects != c->reconnects) {
        in->reconnects = c->reconnects;
        in->attached = false;
        in->epoch++;
        in->asked = 0;
        *in->refusal = '\0';
    }
    pthread_mutex_unlock(&c->lock);
    return status;
}

/* natsSubscription_Fetch() blocks until its batch has come. The request behind it does not. */
static weir_status request(inbox *in, size_t batch) {
    char subject[SUBJECT_SIZE], reply[ADDRESS_SIZE], body[128];
    (void)snprintf(subject, sizeof subject, "$JS.API.CONSUMER.MSG.NEXT.%s.%s", in->stream,
                   in->consumer);
    weir__client_address(reply, in->client.prefix, in->client.token,
                         (address){.kind = PULL, .tag = in->epoch});
    (void)snprintf(body, sizeof body, "{\"batch\":%zu,\"max_bytes\":%zu,\"expires\":%" PRId64 "}",
                   batch, in->max_bytes, in->expiry);
    in->overdue = weir_after(in->expiry + ANSWER_TIME);
    natsStatus s = natsConnection_PublishRequestString(in->client.connection, subject, reply, body);
    weir_status status = weir__client_status(&in->client, s, 0, "pull from", in->consumer);
    if (status == WEIR_OK) weir__client_flush(&in->client);
    return status;
}

static weir_status pull(inbox *in) {
    client *c = &in->client;
    TRY(review_pulls(in));
    if (!in->attached) {
        if (weir_now() < in->retry) {
            weir__client_wake_by(c, in->retry);
            return WEIR_OK;
        }
        in->retry = weir_after(RETRY_DELAY);
        TRY(attach(in));
    }
    pthread_mutex_lock(&c->lock);
    size_t batch = weir__inbox_wanted(in);
    if (batch > in->max_batch) batch = in->max_batch;
    in->asked += batch;
    if (batch) in->last_batch = batch;
    bool expecting = in->asked > 0;
    pthread_mutex_unlock(&c->lock);
    weir_status status = batch ? request(in, batch) : WEIR_OK;
    if (expecting)
        weir__client_wake_by(c, in->overdue);
    else
        c->trouble_until = 0;
    return status;
}

/* Settling. */

void weir__puller_reply(inbox *in, const char *ack, const char *text) {
    natsConnection_PublishString(in->client.connection, ack, text);
}

void weir__puller_ack(inbox *in, const receipt *r) {
    const char *ack = natsMsg_GetReply(r->message);
    weir__puller_reply(in, ack, "");
    size_t size = strlen(ack) + 1;
    if (size <= sizeof in->last_ack) memcpy(in->last_ack, ack, size);
}

static void send_nak(inbox *in, const receipt *r) {
    char text[48] = "-NAK";
    unsigned doublings = r->tries < in->tries ? r->tries - 1 : 0; /* no try is left to wait for */
    if (!in->drained)
        (void)snprintf(text, sizeof text, "-NAK {\"delay\":%" PRId64 "}",
                       in->backoff << (doublings < 6 ? doublings : 6));
    weir__puller_reply(in, natsMsg_GetReply(r->message), text);
}

static void release_block(void *owner) { weir_bytes_release(&(weir_bytes){.owner = owner}); }

/* A message that cannot be concluded for now is let go, and so comes again. */
static weir_status send_settled(inbox *in) {
    pthread_mutex_lock(&in->client.lock);
    receipt *list = in->settled.head;
    in->settled.head = NULL;
    pthread_mutex_unlock(&in->client.lock);

    weir_status status = WEIR_OK;
    for (receipt *r = list; r; r = r->next) {
        in->moved = true;
        if (r->disposition == DROPPED) {
            send_nak(in, r);
        } else if (r->disposition == ACKNOWLEDGED || status == WEIR_OK) {
            weir_status concluded = in->role->conclude(in, r);
            if (status == WEIR_OK) status = concluded;
        }
    }
    for (receipt *r = list; r; r = r->next) {
        garbage_add(&in->garbage, release_block, r->bytes.owner, r->bytes.size);
        r->bytes.owner = NULL;
    }
    weir__inbox_recycle(in, list);
    return status == WEIR_EAGAIN ? WEIR_OK : status;
}

/* Four times in each `ack_wait`, tells the server that work goes on with all that it held at the
 * tick before. Only this actor recycles receipts, so they stay valid without the lock. */
static void tick(inbox *in) {
    receipt *old = NULL;
    pthread_mutex_lock(&in->client.lock);
    bool holding = in->held > 0;
    if (weir_now() >= in->tick) {
        for (receipt *r = in->all; r < in->all + in->used; r++) {
            if (r->old) {
                r->next_old = old;
                old = r;
            }
            r->old = r->message;
        }
        /* Whoever waits for several messages before settling any must get them in the end. */
        if (old && !in->moved && in->limit < in->window) {
            in->limit = 2 * in->limit < in->window ? 2 * in->limit : in->window;
            weir__client_notify(&in->client);
        }
        in->moved = false;
        in->tick = weir_after(in->ack_wait / 4);
    }
    pthread_mutex_unlock(&in->client.lock);
    for (; old; old = old->next_old) weir__puller_reply(in, natsMsg_GetReply(old->message), "+WPI");
    if (holding) weir__client_wake_by(&in->client, in->tick);
}

/* Ending. */

/* Stops listening, after the messages that are on their way, so that what it hands back does not go
 * to a pull of its own. */
static void drain(inbox *in) {
    if (in->drained) return;
    in->drained = true;
    if (in->role->leave) in->role->leave(in);
    natsSubscription *subscription = in->client.subscription;
    if (natsSubscription_DrainTimeout(subscription, ANSWER_TIME / WEIR_MS) == NATS_OK)
        natsSubscription_WaitForDrainCompletion(subscription, 0);
    /* nats-server 2.9 would spend a try on such a pull, though nobody listens. A question about the
     * consumer makes it forget them. */
    jsConsumerInfo *info = NULL;
    js_GetConsumerInfo(&info, in->client.js, in->stream, in->consumer, NULL, NULL);
    jsConsumerInfo_Destroy(info);
}

/* The server takes acknowledgements in order, so its answer to the last one stands for all. */
static weir_status confirm(inbox *in) {
    if (!*in->last_ack) return WEIR_DONE;
    natsMsg *answer = NULL;
    natsStatus s = natsConnection_RequestString(&answer, in->client.connection, in->last_ack, "",
                                                ANSWER_TIME / WEIR_MS);
    natsMsg_Destroy(answer);
    TRY(weir__client_status(&in->client, s, 0, "acknowledge to", in->consumer));
    *in->last_ack = '\0';
    return WEIR_DONE;
}

static bool all_settled(void *state) {
    const inbox *in = state;
    return in->source_ended && in->lent == 0;
}

static weir_status advance(inbox *in) {
    client *c = &in->client;
    pthread_mutex_lock(&c->lock);
    bool ended = in->source_ended, last = all_settled(in), owes = in->held > 0 || *in->last_ack;
    pthread_mutex_unlock(&c->lock);
    if (ended && !owes) return WEIR_DONE;

    TRY(weir__client_check(c));
    if (ended) drain(in);
    TRY(send_settled(in));
    if (last) return confirm(in);
    tick(in);
    return ended ? WEIR_OK : pull(in);
}

weir_status weir__puller_turn(weir_actor *self, void *state) {
    inbox *in = state;
    in->client.alarm = WEIR_NEVER;
    weir_status status = advance(in);
    if (status >= 0 || status == WEIR_EAGAIN) return status == WEIR_DONE ? WEIR_DONE : WEIR_OK;

    /* The failure belongs in the stream, if there still is one. */
    pthread_mutex_lock(&in->client.lock);
    if (!in->source_ended) {
        in->error = *weir_last_error();
        weir_port_wake(in->source_flag);
        status = WEIR_DONE;
    }
    pthread_mutex_unlock(&in->client.lock);
    return status;
}

/* When the graph fails, the actors behind the failure still finish their items. */
weir_status weir__puller_finish(weir_actor *self, void *state, weir_status outcome) {
    inbox *in = state;
    client *c = &in->client;
    if (c->reached && weir__client_check(c) == WEIR_OK) {
        weir__client_await(c, all_settled, in);
        drain(in);
        send_settled(in);
    }
    if (!in->drained && in->role->leave) in->role->leave(in);
    weir__client_close(c);
    garbage_free(&in->garbage, release_block);

    pthread_mutex_lock(&c->lock);
    in->puller_ended = true;
    receipt *unsent = in->settled.head;
    in->settled.head = NULL;
    pthread_mutex_unlock(&c->lock);
    weir__inbox_recycle(in, unsent);
    return WEIR_OK;
}
