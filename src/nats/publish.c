/* The sink: an outbox that lets go of each item once the server has stored it. */
#include "outbox.h"

/* What JetStream adds to a message when it counts bytes, apart from its subject and headers. */
enum { STORAGE_OVERHEAD = 34 };

typedef struct publisher {
    outbox outbox;
    bool lossy;
    bool acknowledges; /* the items are weir_nats_message */
} publisher;

static bool discards(const jsStreamConfig *config) {
    if (config->MaxMsgsPerSubject > 0 && !config->DiscardNewPerSubject) return true;
    return config->Discard == js_DiscardOld && (config->MaxMsgs > 0 || config->MaxBytes > 0);
}

static weir_status adopt(publisher *p, const jsStreamConfig *config) {
    outbox *o = &p->outbox;
    if (config->NoAck)
        return weir_fail(WEIR_EINVAL, "the stream \"%s\" acknowledges nothing", config->Name);
    if (discards(config) && !p->lossy)
        return weir_fail(WEIR_EINVAL,
                         "the stream \"%s\" discards old messages when it is full; have it discard "
                         "new ones, or set `lossy`",
                         config->Name);

    int64_t limit = (int64_t)o->client.max_payload;
    int64_t whole = config->MaxBytes - (int64_t)strlen(o->subject) - STORAGE_OVERHEAD;
    if (config->MaxMsgSize > 0 && config->MaxMsgSize < limit) limit = config->MaxMsgSize;
    if (config->MaxBytes > 0 && whole < limit) limit = whole;
    if (limit <= HEADER_ROOM)
        return weir_fail(WEIR_ELIMIT, "the stream \"%s\" has no room for a message with headers",
                         config->Name);
    o->limit = (size_t)limit - HEADER_ROOM;
    return WEIR_OK;
}

static weir_status attach(outbox *o) {
    jsErrCode code = 0;
    jsStreamNamesList *names = NULL;
    jsStreamInfo *info = NULL;
    jsOptions filter = {.Stream.Info.SubjectsFilter = o->subject};
    natsStatus s = js_StreamNames(&names, o->client.js, &filter, &code);
    if (s == NATS_OK && names->Count == 0) s = NATS_NOT_FOUND;
    if (s == NATS_OK) s = js_GetStreamInfo(&info, o->client.js, names->List[0], NULL, &code);

    weir_status status;
    if (s == NATS_OK)
        status = adopt((publisher *)o, info->Config);
    else if (s == NATS_NOT_FOUND)
        status = weir_fail(WEIR_EINVAL, "no stream at %s stores the subject \"%s\"",
                           o->client.label, o->subject);
    else
        status = weir__client_status(&o->client, s, code, "find the stream for", o->subject);
    jsStreamInfo_Destroy(info);
    jsStreamNamesList_Destroy(names);
    return status;
}

static weir_status turn(weir_actor *self, void *state) {
    publisher *p = state;
    outbox *o = &p->outbox;
    weir_status update = weir__outbox_update(o);
    while (o->first < o->stored) {
        if (p->acknowledges) {
            weir_nats_message *message = weir__outbox_item(o, o->first);
            o->bytes -= message->bytes.size;
            weir_nats_ack(message);
        }
        weir__outbox_retire(o);
    }
    return weir__outbox_advance(o, update);
}

static weir_status finish(weir_actor *self, void *state, weir_status outcome) {
    weir__outbox_close(state);
    return WEIR_OK;
}

static weir_status configure(publisher *p, const weir_type *type, const char *subject,
                             const weir_nats_publish_options *options) {
    p->acknowledges = weir_type_equal(type, &weir_nats_message_type);
    if (!p->acknowledges) TRY(weir__check_sendable(type));
    TRY(weir__check_subject(subject, false));
    TRY(weir__check_window(options->window));
    outbox *o = &p->outbox;
    (void)snprintf(o->subject, sizeof o->subject, "%s", subject);
    o->window_bytes = options->window_bytes ? options->window_bytes : (size_t)8 << 20;
    o->window = options->window ? options->window : 4096;
    /* The ring itself holds large plain items, so it must not be larger than the bound. */
    if (o->window > o->window_bytes / type->size) o->window = o->window_bytes / type->size + 1;
    o->ordered = !options->unordered;
    o->attach = attach;
    p->lossy = options->lossy;
    return WEIR_OK;
}

void weir_nats_publish(weir_out *stream, const weir_nats_server *server, const char *subject,
                       const weir_nats_publish_options *options) {
    weir_nats_publish_options o = options ? *options : (weir_nats_publish_options){0};
    weir_graph *graph = weir_actor_graph(weir_port_actor(stream));
    publisher *p = weir_graph_alloc(graph, sizeof *p);
    if (!p) return;
    weir_status status = configure(p, weir_out_type(stream), subject, &o);
    if (status != WEIR_OK) weir_graph_fail(graph, status);
    weir_actor *actor = weir_actor_new_with(graph, &(weir_actor_options){
                                                       .name = o.name ? o.name : "publish",
                                                       .turn = turn,
                                                       .state = p,
                                                       .finish = finish,
                                                       .blocking = true,
                                                   });
    weir__outbox_init(&p->outbox, actor, stream, o.capacity, server, weir__outbox_receive);
}
