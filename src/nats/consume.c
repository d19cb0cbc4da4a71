/* The source: an inbox that acknowledges what is done, and sets aside what has failed too often. */
#include "inbox.h"

/* Leaves out JetStream's own, which would be orders to the stream that it goes to. */
static natsStatus copy_headers(natsMsg *to, natsMsg *from) {
    const char **names = NULL;
    int count = 0;
    natsStatus s = natsMsgHeader_Keys(from, &names, &count);
    if (s == NATS_NOT_FOUND) return NATS_OK;
    for (int i = 0; s == NATS_OK && i < count; i++) {
        if (strncmp(names[i], "Nats-", 5) == 0) continue;
        const char **values = NULL;
        int value_count = 0;
        s = natsMsgHeader_Values(from, names[i], &values, &value_count);
        for (int k = 0; s == NATS_OK && k < value_count; k++)
            s = natsMsgHeader_Add(to, names[i], values[k]);
        free((void *)values);
    }
    free((void *)names);
    return s;
}

static weir_status set_aside(inbox *in, natsMsg *message) {
    client *c = &in->client;
    char name[STREAM_SIZE + 8], subject[3 * SUBJECT_SIZE];
    (void)snprintf(name, sizeof name, "%s-failed", in->stream);
    (void)snprintf(subject, sizeof subject, "weir.failed.%s.>", in->stream);
    TRY(weir__stream_add(c, name, subject, &(weir_nats_stream_options){0}, 0));

    (void)snprintf(subject, sizeof subject, "weir.failed.%s.%s.%s", in->stream, in->consumer,
                   natsMsg_GetSubject(message));
    jsErrCode code = 0;
    natsMsg *copy = NULL;
    natsStatus s = natsMsg_Create(&copy, subject, NULL, natsMsg_GetData(message),
                                  natsMsg_GetDataLength(message));
    if (s == NATS_OK) s = copy_headers(copy, message);
    if (s == NATS_OK) s = js_PublishMsg(NULL, c->js, copy, NULL, &code);
    weir_status status = weir__client_status(c, s, code, "set a message aside in", name);
    natsMsg_Destroy(copy);
    return status;
}

static weir_status conclude(inbox *in, receipt *r) {
    if (r->disposition == EXHAUSTED) TRY(set_aside(in, r->message));
    weir__puller_ack(in, r);
    return WEIR_OK;
}

static const inbox_role consumer_role = {.conclude = conclude, .isolates = true};

static weir_status check(const char *stream, const char *consumer,
                         const weir_nats_consume_options *options) {
    TRY(weir__check_name("stream name", stream));
    TRY(weir__check_name("consumer name", consumer));
    if (options->filter) TRY(weir__check_subject(options->filter, true));
    TRY(weir__check_window(options->window));
    TRY(weir__check_duration("a backoff", options->backoff));
    return weir__check_duration("an ack_wait", options->ack_wait);
}

weir_out *weir_nats_consume(weir_graph *graph, const weir_nats_server *server, const char *stream,
                            const char *consumer, const weir_nats_consume_options *options) {
    WEIR_CHECK_RESERVED(graph, options);
    WEIR_CHECK_RESERVED(graph, server);
    weir_nats_consume_options o = options ? *options : (weir_nats_consume_options){0};
    if (!graph) return NULL;
    if (!o.name) o.name = "consume";
    if (!o.window) o.window = 4096;
    if (!o.window_bytes) o.window_bytes = (size_t)16 << 20;
    weir_status status = check(stream, consumer, &o);
    if (status == WEIR_OK)
        return weir__inbox_new(graph, server, stream, consumer, &o, &consumer_role, NULL);
    weir_graph_fail(graph, status);
    return NULL;
}
