/* An HTTP/1.1 server. Each connection is a child graph of four light actors, which read, parse,
 * respond and write on a loop's own thread. Uploads are compressed on a pool that they all share.
 *
 *     cc http.c $(pkg-config --cflags --libs weir-tls zlib) -lhttp_parser
 *
 * with the examples' headers beside it. */
#include "http_gzip.h"
#include "http_parse.h"
#include "server.h"

#include <getopt.h>
#include <time.h>
#include <weir/tls.h>
#include <zlib.h>

static const char usage[] =
    "usage: weir-http [--cert FILE --key FILE] PORT\n"
    "Serves HTTP/1.1 on a port of 127.0.0.1. In its place, give HOST:PORT, [IPV6]:PORT or "
    "unix:PATH.\n"
    "GET / answers hello, and POST /gzip sends the body back compressed.\n"
    "SIGINT or SIGTERM finishes the requests under way; a second one ends them.\n"
    "  --cert FILE --key FILE  speak TLS, with this certificate and key in PEM\n";

/* How long a request that is under way at a stop may stall. */
#define STOP_PATIENCE (3 * WEIR_SECOND)

typedef struct responder {
    weir_in *in;
    weir_out *out;
    weir_port *either;
    size_t window;
    http_head head;
    http_upload upload;
    bool compresses; /* the request is for /gzip */
    bool has_begun;  /* its response */
    bool has_ended;  /* its body */
} responder;

enum { PIECE, PART };

static const char *date(void) {
    static _Thread_local char text[32];
    static _Thread_local time_t written;
    time_t now = time(NULL);
    if (now != written)
        strftime(text, sizeof text, "%a, %d %b %Y %T GMT", gmtime_r(&now, &(struct tm){0}));
    written = now;
    return text;
}

/* Writes a response's head, from its status and headers, and returns where that ends. */
static char *write_head(const responder *self, char *at, const char *start) {
    at = stpcpy(stpcpy(stpcpy(stpcpy(at, "HTTP/1.1 "), start), "Date: "), date());
    return stpcpy(at, self->head.is_last ? "\r\nConnection: close\r\n\r\n" : "\r\n\r\n");
}

/* Starts an item with room for a head, for the lines around a chunk, and for `size` more bytes. */
static char *begin_item(const responder *self, weir_bytes *item, size_t size) {
    return weir_bytes_new(item, 256 + size, self->upload.allocator) < 0 ? NULL : (char *)item->data;
}

static weir_status put_item(responder *self, weir_bytes *item, const char *end) {
    item->size = (size_t)(end - (char *)item->data);
    weir_put(self->out, item);
    return WEIR_OK;
}

static weir_status reply(responder *self, const char *start, const char *body) {
    weir_bytes item;
    char *at = begin_item(self, &item, strlen(body));
    if (!at) return WEIR_ENOMEM;
    at = write_head(self, at, start);
    return put_item(self, &item, self->head.method == HTTP_HEAD ? at : stpcpy(at, body));
}

/* Sends and releases some of the gzip file. HTTP/1.0 has no chunks, and ends with the connection.
 */
static weir_status stream(responder *self, weir_bytes bytes, bool is_trailer) {
    bool chunked = !self->head.is_old;
    weir_bytes item;
    char *at = begin_item(self, &item, bytes.size);
    if (at && !self->has_begun)
        at = write_head(self, at,
                        chunked ? "200 OK\r\nContent-Type: application/gzip\r\n"
                                  "Transfer-Encoding: chunked\r\n"
                                : "200 OK\r\nContent-Type: application/gzip\r\n");
    self->has_begun = true;
    if (at && chunked) at += sprintf(at, "%zx\r\n", bytes.size);
    if (at && bytes.size) at = (char *)memcpy(at, bytes.data, bytes.size) + bytes.size;
    if (at && chunked) at = stpcpy(at, is_trailer ? "\r\n0\r\n\r\n" : "\r\n");
    weir_bytes_release(&bytes);
    return at ? put_item(self, &item, at) : WEIR_ENOMEM;
}

static weir_status begin_request(responder *self, const http_head *head) {
    static unsigned char go_on[] = "HTTP/1.1 100 Continue\r\n\r\n";
    self->head = *head;
    self->compresses = head->method == HTTP_POST && !strcmp(head->path, "/gzip");
    if (head->continues) weir_put(self->out, &((weir_bytes){go_on, sizeof go_on - 1, NULL}));
    return WEIR_OK;
}

static weir_status end_request(responder *self) {
    const http_head *head = &self->head;
    if (self->compresses) {
        self->has_ended = true;
        return http_upload_flush(&self->upload);
    }
    if (!strcmp(head->path, "/gzip"))
        return reply(self, "405 Method Not Allowed\r\nAllow: POST\r\nContent-Length: 0\r\n", "");
    if (strcmp(head->path, "/") != 0)
        return reply(self, "404 Not Found\r\nContent-Length: 0\r\n", "");
    if (head->method != HTTP_GET && head->method != HTTP_HEAD)
        return reply(self, "405 Method Not Allowed\r\nAllow: GET, HEAD\r\nContent-Length: 0\r\n",
                     "");
    return reply(self, "200 OK\r\nContent-Type: text/plain\r\nContent-Length: 6\r\n", "hello\n");
}

static weir_status refuse_request(responder *self) {
    if (self->has_begun) return weir_fail(WEIR_EINVAL, "an upload's chunks are malformed");
    self->head.is_last = true;
    weir_status status = reply(self, "400 Bad Request\r\nContent-Length: 0\r\n", "");
    return status == WEIR_OK ? WEIR_DONE : status;
}

static weir_status use_part(responder *self) {
    http_part part;
    if (!weir_take(self->in, &part)) return WEIR_DONE;
    if (part.kind == HTTP_PART_HEAD) return begin_request(self, &part.head);
    if (part.kind == HTTP_PART_END) return end_request(self);
    if (part.kind == HTTP_PART_BAD) return refuse_request(self);
    weir_status status = self->compresses ? http_upload_add(&self->upload, part.body) : WEIR_OK;
    weir_bytes_release(&part.body);
    return status;
}

/* Only an upload that has reached its end gets here. */
static weir_status end_upload(responder *self) {
    weir_bytes trailer;
    weir_status status = http_upload_end(&self->upload, &trailer);
    if (status == WEIR_OK) status = stream(self, trailer, true);
    self->compresses = self->has_begun = self->has_ended = false;
    return status;
}

/* Later requests wait in the link until an upload has been answered, which keeps the order. */
static weir_status respond(weir_actor *actor, void *state) {
    responder *self = state;
    http_upload *upload = &self->upload;
    bool compressed = self->compresses;
    int pick = weir_group_pick(self->either);
    weir_status status = pick == PART    ? use_part(self)
                         : pick == PIECE ? stream(self, http_upload_take(upload), false)
                                         : end_upload(self);
    if (!compressed && !self->compresses) return status;
    bool takes_parts = !self->has_ended && upload->under_way < self->window;
    weir_port_switch(self->in, takes_parts);
    weir_port_switch(upload->jobs, takes_parts && self->compresses);
    weir_port_switch(upload->pieces, upload->under_way > 0);
    return status;
}

typedef struct server {
    weir_address address;
    weir_tls *tls;
    http_compressor compressor;
} server;

static void serve(weir_graph *child, weir_socket *socket, void *context) {
    const server *shared = context;
    if (shared->tls) weir_tls_start(socket, shared->tls, NULL);
    responder *self = weir_graph_alloc(child, sizeof *self);
    if (!self) return;
    self->window = shared->compressor.window;
    weir_actor *actor = weir_actor_new(child, "respond", respond, self);
    self->out = weir_out_new(actor, &weir_bytes_type);
    http_upload_init(&self->upload, actor, &shared->compressor);
    self->either = weir_group_new(actor, WEIR_PRIORITY);
    weir_group_add(self->either, self->upload.pieces);
    weir_group_add(self->either, self->in = weir_in_from(actor, http_parse(child, socket), 0));
    weir_port_switch(self->upload.pieces, false);
    weir_out_set_capacity(self->out, 16);
    weir_write_socket(self->out, socket);
}

static void report(weir_graph *child, weir_status result, void *context) {
    server_report("weir-http", child, result);
}

static int fail(const char *why) {
    fprintf(stderr, "weir-http: %s\n", why);
    return 1;
}

static int listen_and_serve(server *self) {
    weir_loop *loop = weir_loop_new(&(weir_loop_options){.threads = WEIR_EACH_CPU});
    if (!loop) return fail(weir_last_error()->message);
    weir_graph *graph = weir_graph_new(&(weir_graph_options){.runtime = weir_loop_runtime(loop)});
    weir_stop_on_signals(graph);
    weir_listen(graph, loop, &self->address, serve, self,
                &(weir_listen_options){.done = report,
                                       .grace = HTTP_LAST_CALL,
                                       .stop_patience = STOP_PATIENCE,
                                       .bound = &self->address});
    if (weir_graph_start(graph) == WEIR_OK)
        fprintf(stderr, "weir-http: serving %s\n", self->address.text);
    int status = weir_graph_wait(graph, WEIR_NEVER) < 0 ? fail(weir_graph_message(graph)) : 0;
    weir_graph_free(graph);
    weir_loop_free(loop);
    return status;
}

static int run(server *self) {
    weir_graph *pool = weir_graph_new(&(weir_graph_options){.name = "compressor"});
    self->compressor = http_compressor_new(pool);
    int status = weir_graph_start(pool) == WEIR_OK ? listen_and_serve(self) : 1;
    weir_sender_close(self->compressor.jobs);
    if (weir_graph_wait(pool, WEIR_NEVER) < 0) status = fail(weir_graph_message(pool));
    weir_graph_free(pool);
    return status;
}

static int refuse(const char *why) {
    fprintf(stderr, "weir-http: %s\n%s", why, usage);
    return 2;
}

int main(int argc, char **argv) {
    static const struct option names[] = {{"cert", required_argument, NULL, 'c'},
                                          {"key", required_argument, NULL, 'k'},
                                          {"help", no_argument, NULL, 'h'},
                                          {0}};
    weir_tls_options tls = {.protocols = (const char *[]){"http/1.1", "http/1.0", NULL}};
    for (int option; (option = getopt_long(argc, argv, "h", names, NULL)) != -1;) {
        if (option == 'h') return fputs(usage, stdout) < 0;
        if (option == '?') return refuse("bad option");
        *(option == 'c' ? &tls.certificate : &tls.key) = optarg;
    }
    server self = {0};
    if (argc - optind != 1) return refuse("it needs one port");
    if (!tls.certificate != !tls.key) return refuse("--cert and --key go together");
    if (server_parse_address(&self.address, argv[optind]) != WEIR_OK)
        return refuse(weir_last_error()->message);
    if (tls.certificate && !(self.tls = weir_tls_server_new(&tls)))
        return fail(weir_last_error()->message);
    server_raise_limit();
    int status = run(&self);
    weir_tls_free(self.tls);
    return status;
}
