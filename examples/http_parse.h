/* From a connection's bytes to the parts of its HTTP requests. After a stop of the listener, it
 * finishes the request under way and ends. */
#ifndef HTTP_PARSE_H
#define HTTP_PARSE_H

#include <http_parser.h>
#include <strings.h>
#include <weir/io.h>

/* How long after a stop a connection may still begin a request, which may be on its way already. */
#define HTTP_LAST_CALL (250 * WEIR_MS)

typedef struct http_head {
    enum http_method method;
    char path[32];  /* "" if it is longer */
    bool is_old;    /* HTTP/1.0 */
    bool continues; /* the client waits for "100 Continue" */
    bool is_last;
} http_head;

/* A request is a head, any number of bodies, and an end. Nothing follows a part that is bad. */
typedef struct http_part {
    enum { HTTP_PART_HEAD, HTTP_PART_BODY, HTTP_PART_END, HTTP_PART_BAD } kind;
    http_head head;
    weir_bytes body;
} http_part;

static void http_drop_part(http_part *part) { weir_bytes_release(&part->body); }

WEIR_DEFINE_TYPE(http_part_type, http_part, http_drop_part, NULL, NULL);

/* The start of a text that arrives in pieces. */
typedef struct http_text {
    char data[128];
    size_t size;
} http_text;

typedef struct http_reader {
    weir_in *in;
    weir_out *out;
    weir_port *either, *stop, *last_call;
    http_parser parser;
    const weir_bytes *item; /* that is being parsed */
    http_text url, name, value;
    http_head head;
    bool in_request, in_value, has_host, closing, done;
} http_reader;

enum { HTTP_STOP, HTTP_LAST_CALL_DUE, HTTP_INPUT };

static int http_append(http_text *text, const char *data, size_t size) {
    if (size >= sizeof text->data - text->size) size = sizeof text->data - text->size - 1;
    memcpy(text->data + text->size, data, size);
    text->data[text->size += size] = '\0';
    return 0;
}

static int http_put(http_reader *self, http_part part) {
    weir_put(self->out, &part);
    if (!weir_room(self->out) || self->done) http_parser_pause(&self->parser, true);
    return 0;
}

static int http_on_begin(http_parser *parser) {
    http_reader *self = parser->data;
    self->in_request = true;
    self->has_host = self->head.continues = false;
    self->url.size = 0;
    return 0;
}

static int http_on_url(http_parser *parser, const char *data, size_t size) {
    return http_append(&((http_reader *)parser->data)->url, data, size);
}

static void http_end_header(http_reader *self) {
    if (!self->in_value) return;
    self->has_host |= !strcasecmp(self->name.data, "host");
    self->head.continues |= !strcasecmp(self->name.data, "expect") &&
                            !strncasecmp(self->value.data, "100-continue", 12);
    self->name.size = self->value.size = 0;
    self->in_value = false;
}

static int http_on_name(http_parser *parser, const char *data, size_t size) {
    http_reader *self = parser->data;
    http_end_header(self);
    return http_append(&self->name, data, size);
}

static int http_on_value(http_parser *parser, const char *data, size_t size) {
    http_reader *self = parser->data;
    self->in_value = true;
    return http_append(&self->value, data, size);
}

static int http_on_head(http_parser *parser) {
    http_reader *self = parser->data;
    http_head *head = &self->head;
    http_end_header(self);
    head->method = parser->method;
    head->is_old = !parser->http_minor;
    head->continues &= !head->is_old;
    head->is_last = head->is_old || self->closing || !http_should_keep_alive(parser);
    if (parser->http_major != 1 || !(self->has_host || head->is_old)) return -1;

    struct http_parser_url url = {0};
    bool parsed = !http_parser_parse_url(self->url.data, self->url.size, false, &url);
    size_t size = url.field_data[UF_PATH].len;
    if (!parsed || size >= sizeof head->path) size = 0;
    memcpy(head->path, self->url.data + url.field_data[UF_PATH].off, size);
    head->path[size] = '\0';
    return http_put(self, (http_part){.kind = HTTP_PART_HEAD, .head = *head});
}

static int http_on_body(http_parser *parser, const char *data, size_t size) {
    http_reader *self = parser->data;
    size_t offset = (size_t)(data - (const char *)self->item->data);
    weir_bytes body = weir_bytes_slice(self->item, offset, size);
    return http_put(self, (http_part){.kind = HTTP_PART_BODY, .body = body});
}

static int http_on_end(http_parser *parser) {
    http_reader *self = parser->data;
    http_end_header(self); /* a trailer's */
    self->in_request = false;
    self->done = self->head.is_last;
    return http_put(self, (http_part){.kind = HTTP_PART_END});
}

/* An item stays in its link, and shrinks, until all of it is parsed. */
static weir_status http_parse_item(http_reader *self) {
    static const http_parser_settings settings = {.on_message_begin = http_on_begin,
                                                  .on_url = http_on_url,
                                                  .on_header_field = http_on_name,
                                                  .on_header_value = http_on_value,
                                                  .on_headers_complete = http_on_head,
                                                  .on_body = http_on_body,
                                                  .on_message_complete = http_on_end};
    size_t count;
    weir_bytes *item = weir_in_span(self->in, &count);
    if (!count && !self->in_request) return WEIR_DONE;
    if (!count) return weir_fail(WEIR_ECLOSED, "the client left in the middle of a request");
    self->item = item;
    size_t used = http_parser_execute(&self->parser, &settings, (char *)item->data, item->size);
    if (HTTP_PARSER_ERRNO(&self->parser) == HPE_PAUSED) http_parser_pause(&self->parser, false);
    if (HTTP_PARSER_ERRNO(&self->parser) != HPE_OK) {
        weir_put(self->out, &(http_part){.kind = HTTP_PART_BAD});
        return WEIR_DONE;
    }
    item->data += used;
    item->size -= used;
    if (!item->size) {
        weir_bytes_release(item);
        weir_in_advance(self->in, 1);
    }
    return self->done ? WEIR_DONE : WEIR_OK;
}

static weir_status http_read(weir_actor *actor, void *state) {
    http_reader *self = state;
    weir_status status = WEIR_OK;
    switch (weir_group_pick(self->either)) {
    case HTTP_STOP:
        weir_port_switch(self->stop, false);
        weir_timer_after(self->last_call, HTTP_LAST_CALL);
        break;
    case HTTP_LAST_CALL_DUE: self->closing = true; break;
    default: status = http_parse_item(self);
    }
    if (status != WEIR_OK || !self->closing || self->in_request) return status;
    return weir_available(self->in) ? WEIR_OK : WEIR_STOPPED;
}

/* The stream of http_part from a socket that a listener has accepted. */
static weir_out *http_parse(weir_graph *graph, weir_socket *socket) {
    http_reader *self = weir_graph_alloc(graph, sizeof *self);
    if (!self) return NULL;
    http_parser_init(&self->parser, HTTP_REQUEST);
    self->parser.data = self;
    weir_actor *actor = weir_actor_new(graph, "parse", http_read, self);
    self->out = weir_out_new(actor, &http_part_type);
    weir_out_set_capacity(self->out, 8);
    self->either = weir_group_new(actor, WEIR_PRIORITY);
    weir_group_add(self->either, self->stop = weir_socket_stop_port_new(actor, socket));
    weir_group_add(self->either, self->last_call = weir_timer_new(actor));
    weir_group_add(self->either, self->in = weir_in_from(actor, weir_read_socket(socket), 0));
    return self->out;
}

#endif
