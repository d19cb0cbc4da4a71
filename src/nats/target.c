#include "target.h"

#include <string.h>

weir_status weir__target_check(const jsStreamConfig *config, bool old_server) {
    bool limited = config->MaxMsgs > 0 || config->MaxBytes > 0;
    if ((limited && config->Discard == js_DiscardOld) ||
        (config->MaxMsgsPerSubject > 0 && !config->DiscardNewPerSubject))
        return weir_fail(WEIR_EINVAL,
                         "the stream \"%s\" discards old messages when it is full; have it discard "
                         "new ones, or set `lossy`",
                         config->Name);
    /* There each replica decides for itself whether to store a message. After a restart, or when it
     * is behind in removing messages from a full stream, it leaves out some that the leader has
     * acknowledged, and so does a consumer that reads from it. */
    if (old_server && config->Replicas > 1)
        return weir_fail(WEIR_EINVAL,
                         "nats-server 2.9 loses messages on the replicas of \"%s\"; use a newer "
                         "server or one replica, or set `lossy`",
                         config->Name);
    /* It notes removals on disk only now and then, so after a crash acknowledged messages are back.
     * It then deletes the oldest to get within the limits, whether they are acknowledged or not. */
    if (old_server && (limited || config->MaxMsgsPerSubject > 0) &&
        config->Retention != js_LimitsPolicy && config->Storage == js_FileStorage)
        return weir_fail(WEIR_EINVAL,
                         "after a crash nats-server 2.9 loses messages of \"%s\", a queue on disk "
                         "with limits; use a newer server or no limits, or set `lossy`",
                         config->Name);
    return WEIR_OK;
}

/* Asks the JetStream API directly, for what the NATS client leaves out of its structs. */
static weir_status ask(client *c, const char *subject, natsMsg **json) {
    natsStatus s =
        natsConnection_RequestString(json, c->connection, subject, "", ANSWER_TIME / WEIR_MS);
    TRY(weir__client_status(c, s, 0, "ask", subject));
    if (natsMsg_GetDataLength(*json) && !strstr(natsMsg_GetData(*json), "\"error\":{"))
        return WEIR_OK;
    natsMsg_Destroy(*json);
    return weir__client_trouble(c, "ask \"%s\": the server cannot say", subject);
}

static weir_status ask_about(client *c, const char *stream, natsMsg **json) {
    char subject[SUBJECT_SIZE];
    (void)snprintf(subject, sizeof subject, "$JS.API.STREAM.INFO.%s", stream);
    return ask(c, subject, json);
}

/* The NATS client does not show the server's version. From 2.10 this answer has a time stamp. */
static bool is_old(natsMsg *json) { return !strstr(natsMsg_GetData(json), "\"ts\":"); }

weir_status weir__target_is_old(client *c, const char *stream, bool *old_server) {
    natsMsg *json;
    TRY(ask_about(c, stream, &json));
    *old_server = is_old(json);
    natsMsg_Destroy(json);
    return WEIR_OK;
}

/* When the route to another node closes, nats-server 2.9 keeps that node's subscriptions a moment
 * longer. Meanwhile it sends a message to a pull from there, fails, and at once sends it again,
 * until the pull is used up. Each time counts as a delivery, so the message arrives at last with no
 * try left, though nobody has seen it. */
weir_status weir__target_check_counting(client *c, const char *stream) {
    natsMsg *json;
    TRY(ask_about(c, stream, &json));
    bool miscounts = is_old(json) && strstr(natsMsg_GetData(json), "\"cluster\":{\"name\":");
    natsMsg_Destroy(json);
    if (!miscounts) return WEIR_OK;
    return weir_fail(WEIR_EINVAL,
                     "a cluster of nats-server 2.9 can use up the tries of a message in \"%s\" "
                     "without delivering it; use a newer server, or set `tries` to UINT_MAX",
                     stream);
}

static bool matches(const char *filter, const char *subject) {
    for (;;) {
        size_t wanted = strcspn(filter, "."), given = strcspn(subject, ".");
        if (strcmp(filter, ">") == 0) return true;
        bool any = wanted == 1 && *filter == '*';
        if (!any && (wanted != given || strncmp(filter, subject, given) != 0)) return false;
        if (!filter[wanted] || !subject[given]) return filter[wanted] == subject[given];
        filter += wanted + 1;
        subject += given + 1;
    }
}

/* Reads the JSON string whose text starts at `json`, and returns what follows it. The server writes
 * a few characters of ASCII, such as '>', as numbers. */
static const char *read_string(const char *json, char text[SUBJECT_SIZE]) {
    size_t size = 0;
    while (*json && *json != '"') {
        char c = *json++;
        if (c == '\\' && strncmp(json, "u00", 3) == 0 && json[3] && json[4]) {
            c = (char)strtol((char[]){json[3], json[4], '\0'}, NULL, 16);
            json += 5;
        } else if (c == '\\' && *json) {
            c = *json++;
        }
        if (size < SUBJECT_SIZE - 1) text[size++] = c;
    }
    text[size] = '\0';
    return json + (*json == '"');
}

static weir_status wants(client *c, const jsConsumerInfo *consumer, const char *subject,
                         bool *wanted) {
    static const char list[] = "\"filter_subjects\":[";
    const char *filter = consumer->Config->FilterSubject;
    if (filter && *filter) {
        *wanted = matches(filter, subject);
        return WEIR_OK;
    }

    char text[SUBJECT_SIZE];
    natsMsg *json;
    (void)snprintf(text, sizeof text, "$JS.API.CONSUMER.INFO.%s.%s", consumer->Stream,
                   consumer->Name);
    TRY(ask(c, text, &json));
    const char *next = strstr(natsMsg_GetData(json), list);
    *wanted = !next;
    for (next = next ? next + sizeof list - 1 : ""; !*wanted && *next == '"';
         next += *next == ',') {
        next = read_string(next + 1, text);
        *wanted = matches(text, subject);
    }
    natsMsg_Destroy(json);
    return WEIR_OK;
}

weir_status weir__target_check_interest(client *c, const char *stream, const char *subject) {
    jsErrCode code = 0;
    jsConsumerInfoList *consumers = NULL;
    natsStatus s = js_Consumers(&consumers, c->js, stream, NULL, &code);
    weir_status status = weir__client_status(c, s == NATS_NOT_FOUND ? NATS_OK : s, code,
                                             "list the consumers of", stream);
    bool wanted = false;
    for (int i = 0; status == WEIR_OK && !wanted && consumers && i < consumers->Count; i++)
        status = wants(c, consumers->List[i], subject, &wanted);
    jsConsumerInfoList_Destroy(consumers);
    if (status != WEIR_OK || wanted) return status;
    return weir_fail(WEIR_EINVAL,
                     "the stream \"%s\" has interest retention and no consumer for \"%s\", so it "
                     "would store nothing; make the consumer first, or set `lossy`",
                     stream, subject);
}
