/* A connection's layer.
 *
 * Whatever keeps the socket from moving bytes, OpenSSL is only told to try again, and the layer
 * passes the real cause on. After a failed write, which OpenSSL would take as the end of the whole
 * connection, the reader can therefore still deliver what has arrived, or the peer's alert. */
#include "context.h"

#include <limits.h>
#include <openssl/err.h>
#include <openssl/x509v3.h>
#include <weir/layer.h>

/* In one call of the layer. A peer could otherwise keep that from ever returning, with a flood of
 * records that carry no text. */
enum { MOST_RECEIVES = 4 };

typedef struct connection {
    weir_socket *socket;
    weir_tls *tls;
    SSL *ssl;
    weir_status (*established)(SSL *ssl, void *context);
    void *context;
    weir_status receiving, sending; /* what the socket has last said in this call of the layer */
    unsigned receives;
    _Atomic(const char *) protocol; /* NULL, or `protocol_text` */
    char protocol_text[UCHAR_MAX + 1];
} connection;

static int wire_read(BIO *wire, char *data, size_t size, size_t *moved) {
    connection *self = BIO_get_data(wire);
    *moved = self->receiving == WEIR_OK && self->receives++ < MOST_RECEIVES ? size : 0;
    if (*moved) self->receiving = weir_layer_receive(self->socket, data, moved);
    BIO_clear_retry_flags(wire);
    if (!*moved) BIO_set_retry_read(wire);
    return *moved > 0;
}

/* A handshake goes on without the messages that it cannot send, for the sake of what has arrived: a
 * client may have sent its text and gone before the server's session tickets. The socket keeps the
 * error for its streams. */
static int wire_write(BIO *wire, const char *data, size_t size, size_t *moved) {
    connection *self = BIO_get_data(wire);
    *moved = self->sending == WEIR_OK ? size : 0;
    if (*moved) self->sending = weir_layer_send(self->socket, data, moved);
    if (self->sending == WEIR_ESYSTEM && SSL_in_init(self->ssl)) *moved = size;
    BIO_clear_retry_flags(wire);
    if (!*moved) BIO_set_retry_write(wire);
    return *moved > 0;
}

static long wire_control(BIO *wire, int command, long number, void *pointer) {
    return command == BIO_CTRL_FLUSH;
}

BIO_METHOD *weir__tls_wire_new(void) {
    BIO_METHOD *method = BIO_meth_new(BIO_TYPE_SOURCE_SINK, "weir socket");
    if (!method) return NULL;
    BIO_meth_set_read_ex(method, wire_read);
    BIO_meth_set_write_ex(method, wire_write);
    BIO_meth_set_ctrl(method, wire_control);
    return method;
}

/* SSL_get_error() needs an empty queue of errors, and looking costs less than clearing. */
static connection *begin_call(void *state) {
    connection *self = state;
    self->receiving = self->sending = WEIR_OK;
    self->receives = 0;
    if (ERR_peek_error()) ERR_clear_error();
    return self;
}

static const char *peer_of(const connection *self) { return weir_socket_peer(self->socket)->text; }

static weir_status fail_protocol(const connection *self) {
    long verdict = SSL_get_verify_result(self->ssl);
    if (verdict == X509_V_OK || SSL_get_verify_mode(self->ssl) == SSL_VERIFY_NONE)
        return weir__tls_fail("TLS with %s", peer_of(self));
    ERR_clear_error();
    const char *name = X509_VERIFY_PARAM_get0_host(SSL_get0_param(self->ssl), 0);
    return weir_fail(WEIR_EFAIL, "TLS with %s: its certificate is refused%s%s: %s", peer_of(self),
                     name ? " for " : "", name ? name : "", X509_verify_cert_error_string(verdict));
}

/* Why a call that has returned `result` did not succeed. */
static weir_status explain(const connection *self, int result) {
    switch (SSL_get_error(self->ssl, result)) {
    case SSL_ERROR_ZERO_RETURN: return WEIR_DONE;
    case SSL_ERROR_WANT_WRITE: return self->sending == WEIR_OK ? WEIR_EAGAIN : self->sending;
    case SSL_ERROR_WANT_READ:
        if (self->receiving != WEIR_DONE)
            return self->receiving == WEIR_OK ? WEIR_EAGAIN : self->receiving;
        return weir_fail(WEIR_ECLOSED, "TLS with %s: it closed the connection %s", peer_of(self),
                         SSL_is_init_finished(self->ssl) ? "without close_notify"
                                                         : "during the handshake");
    default: return fail_protocol(self);
    }
}

static weir_status handshake(void *state) {
    connection *self = begin_call(state);
    int result = SSL_do_handshake(self->ssl);
    if (result != 1) return explain(self, result);
    const unsigned char *chosen;
    unsigned length;
    SSL_get0_alpn_selected(self->ssl, &chosen, &length);
    if (length) atomic_store(&self->protocol, memcpy(self->protocol_text, chosen, length));
    return self->established ? self->established(self->ssl, self->context) : WEIR_OK;
}

static weir_status read_text(void *state, void *data, size_t *size) {
    connection *self = begin_call(state);
    size_t room = *size, count;
    for (*size = 0; *size < room; *size += count) {
        if (self->receiving == WEIR_EAGAIN && !SSL_has_pending(self->ssl)) return WEIR_EAGAIN;
        if (!SSL_read_ex(self->ssl, (char *)data + *size, room - *size, &count))
            return explain(self, 0);
    }
    return WEIR_OK;
}

/* Only the reader can make use of an end that a call for the writer has come upon. */
static weir_status explain_write(const connection *self, int result) {
    weir_status status = explain(self, result);
    if (status < 0) return status;
    return weir_fail(WEIR_ECLOSED, "TLS with %s: it ended in the middle of a message",
                     peer_of(self));
}

static weir_status write_text(void *state, const void *data, size_t *size) {
    connection *self = begin_call(state);
    size_t all = *size, count;
    for (*size = 0; *size < all; *size += count)
        if (!SSL_write_ex(self->ssl, (const char *)data + *size, all - *size, &count))
            return explain_write(self, 0);
    return WEIR_OK;
}

/* 0 says that close_notify has gone, and that the peer's is still to come, for the reader. */
static weir_status end(void *state) {
    connection *self = begin_call(state);
    int result = SSL_shutdown(self->ssl);
    return result < 0 ? explain_write(self, result) : WEIR_OK;
}

static void release(void *state) {
    connection *self = state;
    SSL_free(self->ssl);
    weir_tls_free(self->tls);
}

static const weir_layer_kind kind = {
    .handshake = handshake, .read = read_text, .write = write_text, .end = end, .free = release};

/* To OpenSSL an empty name means any, and one that starts with a dot any below that. RFC 6066 keeps
 * IP addresses and a final dot out of SNI. */
static weir_status expect_name(const connection *self, const char *given) {
    if (!given && self->tls->insecure) return WEIR_OK;
    if (!given)
        return weir_fail(WEIR_EINVAL, "TLS with %s: a client needs the name to check",
                         peer_of(self));
    char name[TLSEXT_MAXLEN_host_name + 1];
    size_t length = strlen(given);
    if (!length || given[0] == '.' || length >= sizeof name)
        return weir_fail(WEIR_EINVAL, "TLS with %s: \"%s\" is no host's name", peer_of(self),
                         given);
    length -= given[length - 1] == '.';
    memcpy(name, given, length);
    name[length] = '\0';
    X509_VERIFY_PARAM *checks = SSL_get0_param(self->ssl);
    if (X509_VERIFY_PARAM_set1_ip_asc(checks, name)) return WEIR_OK;
    X509_VERIFY_PARAM_set_hostflags(checks, X509_VERIFY_PARAM_get_hostflags(checks) |
                                                X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    if (X509_VERIFY_PARAM_set1_host(checks, name, length) &&
        SSL_set_tlsext_host_name(self->ssl, name))
        return WEIR_OK;
    return weir__tls_fail("TLS with %s", peer_of(self));
}

static weir_status set_up(connection *self, const char *name) {
    ERR_clear_error();
    self->ssl = SSL_new(self->tls->context);
    BIO *wire = self->ssl ? BIO_new(self->tls->wire) : NULL;
    if (!wire) return weir__tls_fail("TLS with %s", peer_of(self));
    BIO_set_data(wire, self);
    BIO_set_init(wire, true);
    SSL_set_bio(self->ssl, wire, wire);
    SSL_set_mode(self->ssl, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER |
                                SSL_MODE_AUTO_RETRY);
    if (self->tls->is_server) {
        SSL_set_accept_state(self->ssl);
        return name ? weir_fail(WEIR_EINVAL, "only a TLS client checks a name") : WEIR_OK;
    }
    SSL_set_connect_state(self->ssl);
    return expect_name(self, name ? name : weir_socket_host(self->socket));
}

weir_socket *weir_tls_start(weir_socket *socket, weir_tls *tls,
                            const weir_tls_start_options *given) {
    weir_tls_start_options options = given ? *given : (weir_tls_start_options){0};
    weir_graph *graph = weir_socket_graph(socket);
    WEIR_CHECK_RESERVED(graph, given);
    if (graph && !tls) weir_graph_fail(graph, weir_fail(WEIR_EINVAL, "the weir_tls is NULL"));
    connection *self = tls ? weir_graph_alloc(graph, sizeof *self) : NULL;
    if (!self) return NULL;
    atomic_fetch_add(&tls->handles, 1);
    self->socket = socket;
    self->tls = tls;
    self->established = options.established;
    self->context = options.context;
    weir_status status = set_up(self, options.name);
    if (status != WEIR_OK) weir_graph_fail(graph, status);
    return weir_layer_add(socket, &kind, self, tls->handshake) ? socket : NULL;
}

const char *weir_tls_protocol(const weir_socket *socket) {
    const connection *self = weir_layer_state(socket, &kind);
    return self ? atomic_load(&self->protocol) : NULL;
}
