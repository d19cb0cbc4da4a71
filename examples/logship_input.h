/* Where weir-logship's records come from: standard input, a file that it follows, or syslog. */
#ifndef WEIR_EXAMPLES_LOGSHIP_INPUT_H
#define WEIR_EXAMPLES_LOGSHIP_INPUT_H

#include "logship_parse.h"

#include <stdio.h>
#include <unistd.h>
#include <weir/io.h>
#include <weir/operators.h>

typedef struct record {
    weir_bytes text;
    field fields[FIELDS];   /* in that */
    weir_position position; /* behind it, if it is from a file */
} record;

static inline void drop_record(record *self) { weir_bytes_release(&self->text); }

static inline void weigh_record(const record *self, weir_weight *weight) {
    weir_bytes_weigh(&self->text, weight);
}

WEIR_DEFINE_TYPE(record_type, record, drop_record, NULL, weigh_record);

typedef struct input {
    weir_counter overlong, dropped;
    bool (*parse)(field text, field *fields);
    uint64_t count, bad, first_bad; /* these are the parser's */
    weir_address address;           /* that it listens at */
    weir_sender *from_connections;
} input;

static inline weir_status parse(input *self, const weir_bytes *text, record *result) {
    const char *start = (const char *)text->data;
    *result = (record){.text = *text};
    if (!text->size && self->parse == parse_syslog) return WEIR_SKIP; /* as between LF and NUL */
    self->count++;
    if (self->parse((field){start, start + text->size}, result->fields)) return weir_kept(WEIR_OK);
    if (!self->bad++) self->first_bad = self->count;
    return WEIR_SKIP;
}

WEIR_MAP(parse_bytes, weir_bytes, record, input)
(const weir_bytes *text, record *result, input *self) { return parse(self, text, result); }

WEIR_MAP(parse_followed, weir_followed, record, input)
(const weir_followed *line, record *result, input *self) {
    weir_status status = parse(self, &line->bytes, result);
    result->position = line->position;
    return status;
}

static inline weir_out *read_records(input *self, weir_graph *graph) {
    self->parse = parse_line;
    weir_out *lines = weir_frame_lines(weir_read_fd(graph, STDIN_FILENO, NULL),
                                       &(weir_frame_options){.skip = &self->overlong});
    return weir_map(lines, parse_bytes(self), NULL);
}

static inline weir_status report_gap(void *context, const char *message) {
    fprintf(stderr, "weir-logship: %s\n", message);
    return WEIR_OK;
}

static inline weir_out *follow_records(input *self, weir_graph *graph, const char *path,
                                       weir_position *from) {
    self->parse = parse_line;
    weir_follow_options options = {.from = from, .skip = &self->overlong, .gap = report_gap};
    return weir_map(weir_follow_file(graph, path, &options), parse_followed(self), NULL);
}

static inline void serve(weir_graph *child, weir_socket *socket, void *context) {
    input *self = context;
    weir_frame_options options = {.limit = SYSLOG_LIMIT, .skip = &self->overlong};
    weir_link_sender(weir_frame_with(weir_read_socket(socket), find_syslog, NULL, &options),
                     weir_sender_retain(self->from_connections));
}

static inline void report_failure(weir_graph *child, weir_status result, void *context) {
    if (result < 0 && result != WEIR_CANCELLED)
        fprintf(stderr, "weir-logship: %s\n", weir_graph_message(child));
}

WEIR_MAP(payload, weir_datagram, weir_bytes, void)
(const weir_datagram *datagram, weir_bytes *bytes, void *unused) {
    *bytes = datagram->bytes;
    return weir_kept(WEIR_OK);
}

static inline void close_sender(void *sender) { weir_sender_close(sender); }

static inline weir_out *accept_messages(input *self, weir_graph *graph, weir_loop *loop) {
    weir_receiver *messages;
    weir_status status =
        weir_queue_new(&self->from_connections, &messages, &weir_bytes_type, 0, NULL);
    if (status != WEIR_OK) weir_graph_fail(graph, status);
    weir_graph_defer(graph, close_sender, self->from_connections);
    weir_listen(graph, loop, &self->address, serve, self,
                &(weir_listen_options){.bound = &self->address, .done = report_failure});
    return weir_from_queue(graph, messages, NULL);
}

/* Takes TCP and UDP at one port, or the datagrams of a Unix socket, as /dev/log does. */
static inline weir_out *receive_records(input *self, weir_graph *graph, weir_loop *loop) {
    self->parse = parse_syslog;
    weir_out *messages[2];
    size_t count = 0;
    if (strncmp(self->address.text, "unix:", 5) != 0)
        messages[count++] = accept_messages(self, graph, loop);
    weir_datagram_options options = {
        .limit = SYSLOG_LIMIT, .skip = &self->overlong, .dropped = &self->dropped};
    weir_out *datagrams = weir_read_datagrams(weir_bind(graph, loop, &self->address, &options));
    messages[count++] = weir_map(datagrams, payload(NULL), NULL);
    return weir_map(weir_merge(graph, messages, count, NULL), parse_bytes(self), NULL);
}

#endif
