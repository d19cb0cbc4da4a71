#include "context.h"

#include <limits.h>
#include <openssl/err.h>
#include <openssl/x509v3.h>
#include <stdarg.h>
#include <stdio.h>

#define HANDSHAKE (10 * WEIR_SECOND)

weir_status weir__tls_fail(const char *format, ...) {
    char story[sizeof weir_last_error()->message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(story, sizeof story, format, arguments);
    va_end(arguments);
    unsigned long code = ERR_get_error();
    ERR_clear_error();
    if (ERR_SYSTEM_ERROR(code)) return weir_fail_errno(ERR_GET_REASON(code), "%s", story);
    const char *reason = ERR_reason_error_string(code);
    return weir_fail(WEIR_EFAIL, "%s: %s", story, reason ? reason : "OpenSSL gives no reason");
}

/* OpenSSL would ask at the terminal. */
static int refuse_passphrase(char *buffer, int size, int writing, void *was_asked) {
    if (was_asked) *(bool *)was_asked = true;
    return -1;
}

static weir_status load_identity(SSL_CTX *context, const char *certificate, const char *key) {
    if (!key) key = certificate;
    if (!SSL_CTX_use_certificate_chain_file(context, certificate))
        return weir__tls_fail("load a certificate in PEM from %s", certificate);
    bool encrypted = false;
    SSL_CTX_set_default_passwd_cb(context, refuse_passphrase);
    SSL_CTX_set_default_passwd_cb_userdata(context, &encrypted);
    bool loaded = SSL_CTX_use_PrivateKey_file(context, key, SSL_FILETYPE_PEM);
    SSL_CTX_set_default_passwd_cb_userdata(context, NULL);
    if (!loaded && !encrypted) return weir__tls_fail("load a key in PEM from %s", key);
    if (loaded && SSL_CTX_check_private_key(context)) return WEIR_OK;
    ERR_clear_error();
    return encrypted ? weir_fail(WEIR_EINVAL, "the key in %s is encrypted", key)
                     : weir_fail(WEIR_EINVAL, "the key in %s is not that of %s", key, certificate);
}

static bool has_name(const SSL_CTX *holder, const char *name) {
    return X509_check_host(SSL_CTX_get0_certificate(holder), name, 0, 0, NULL) == 1;
}

static int choose_identity(SSL *ssl, int *alert, void *context) {
    const weir_tls *self = context;
    const char *name = SSL_get_servername(ssl, TLSEXT_NAMETYPE_host_name);
    if (!name || has_name(self->context, name)) return SSL_TLSEXT_ERR_OK;
    const identity *choice = self->others;
    while (choice && !has_name(choice->holder, name)) choice = choice->next;
    if (!choice) return SSL_TLSEXT_ERR_NOACK;
    STACK_OF(X509) *chain = NULL;
    SSL_CTX_get0_chain_certs(choice->holder, &chain);
    SSL_certs_clear(ssl);
    *alert = SSL_AD_INTERNAL_ERROR;
    return SSL_use_cert_and_key(ssl, SSL_CTX_get0_certificate(choice->holder),
                                SSL_CTX_get0_privatekey(choice->holder), chain, true)
               ? SSL_TLSEXT_ERR_OK
               : SSL_TLSEXT_ERR_ALERT_FATAL;
}

weir_status weir_tls_add_certificate(weir_tls *server, const char *certificate, const char *key) {
    if (!server || !server->is_server || !certificate)
        return weir_fail(WEIR_EINVAL, "weir_tls_add_certificate needs a server and a certificate");
    ERR_clear_error();
    identity **end = &server->others;
    while (*end) end = &(*end)->next;
    identity *added = OPENSSL_zalloc(sizeof *added);
    SSL_CTX *holder = added ? SSL_CTX_new(TLS_server_method()) : NULL;
    weir_status status =
        holder ? load_identity(holder, certificate, key) : weir__tls_fail("set up TLS");
    if (status != WEIR_OK) {
        SSL_CTX_free(holder);
        OPENSSL_free(added);
        return status;
    }
    added->holder = holder;
    *end = added;
    SSL_CTX_set_tlsext_servername_callback(server->context, choose_identity);
    SSL_CTX_set_tlsext_servername_arg(server->context, server);
    return WEIR_OK;
}

static int choose_protocol(SSL *ssl, const unsigned char **choice, unsigned char *length,
                           const unsigned char *offered, unsigned size, void *context) {
    const weir_tls *self = context;
    unsigned char *found;
    if (SSL_select_next_proto(&found, length, self->protocols, (unsigned)self->protocols_size,
                              offered, size) != OPENSSL_NPN_NEGOTIATED)
        return SSL_TLSEXT_ERR_ALERT_FATAL;
    *choice = found;
    return SSL_TLSEXT_ERR_OK;
}

static weir_status set_protocols(weir_tls *self, const char *const *names) {
    for (size_t i = 0; names && names[i]; i++) {
        size_t length = strlen(names[i]);
        if (!length || length > UCHAR_MAX)
            return weir_fail(WEIR_EINVAL, "the name of a protocol has 1 to 255 bytes, not %zu",
                             length);
        unsigned char *list = OPENSSL_realloc(self->protocols, self->protocols_size + 1 + length);
        if (!list) return weir_fail(WEIR_ENOMEM, "out of memory for the names of protocols");
        list[self->protocols_size] = (unsigned char)length;
        memcpy(list + self->protocols_size + 1, names[i], length);
        self->protocols = list;
        self->protocols_size += 1 + length;
    }
    if (!self->protocols) return WEIR_OK;
    if (self->is_server)
        SSL_CTX_set_alpn_select_cb(self->context, choose_protocol, self);
    else if (SSL_CTX_set_alpn_protos(self->context, self->protocols,
                                     (unsigned)self->protocols_size)) /* 0 is a success */
        return weir__tls_fail("set the protocols");
    return WEIR_OK;
}

static weir_status set_trust(weir_tls *self, const char *authorities) {
    SSL_CTX *context = self->context;
    if (self->insecure || (self->is_server && !authorities)) return WEIR_OK;
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, NULL);
    if (!authorities)
        return SSL_CTX_set_default_verify_paths(context)
                   ? WEIR_OK
                   : weir__tls_fail("load the system's authorities");
    if (!SSL_CTX_load_verify_file(context, authorities))
        return weir__tls_fail("load authorities in PEM from %s", authorities);
    /* Otherwise only those that have signed themselves would count. */
    X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(context), X509_V_FLAG_PARTIAL_CHAIN);
    if (!self->is_server) return WEIR_OK;
    SSL_CTX_set_client_CA_list(context, SSL_load_client_CA_file(authorities));
    /* Without one, a server that checks its clients fails those that resume a session. */
    SSL_CTX_set_session_id_context(context, (const unsigned char *)"weir", 4);
    return WEIR_OK;
}

static weir_status configure(weir_tls *self, const weir_tls_options *options) {
    self->context = SSL_CTX_new(self->is_server ? TLS_server_method() : TLS_client_method());
    self->wire = weir__tls_wire_new();
    if (!self->context || !self->wire) return weir__tls_fail("set up TLS");
    /* The system's configuration may ask for more. */
    if (SSL_CTX_get_min_proto_version(self->context) < TLS1_2_VERSION)
        SSL_CTX_set_min_proto_version(self->context, TLS1_2_VERSION);
    SSL_CTX_set_options(self->context, SSL_OP_NO_RENEGOTIATION);
    SSL_CTX_set_mode(self->context, SSL_MODE_RELEASE_BUFFERS);
    SSL_CTX_set_read_ahead(self->context, true);
    weir_status status = set_trust(self, options->authorities);
    if (status == WEIR_OK) status = set_protocols(self, options->protocols);
    if (status == WEIR_OK && options->certificate)
        status = load_identity(self->context, options->certificate, options->key);
    return status;
}

static const char *fault_in(const weir_tls_options *options, bool is_server) {
    if (is_server && !options->certificate) return "a TLS server needs a certificate";
    if (options->key && !options->certificate) return "a key needs its certificate";
    if (options->insecure && is_server) return "only a TLS client can be insecure";
    if (options->insecure && options->authorities) return "an insecure client has no authorities";
    return options->handshake < 0 ? "a handshake's time limit is negative" : NULL;
}

static weir_tls *make(const weir_tls_options *given, bool is_server) {
    weir_tls_options options = given ? *given : (weir_tls_options){0};
    const char *fault = fault_in(&options, is_server);
    weir_tls *self = fault ? NULL : OPENSSL_malloc(sizeof *self);
    if (!self) {
        weir_fail(fault ? WEIR_EINVAL : WEIR_ENOMEM, "%s", fault ? fault : "out of memory for TLS");
        return NULL;
    }
    *self = (weir_tls){.handles = 1,
                       .is_server = is_server,
                       .insecure = options.insecure,
                       .handshake = options.handshake ? options.handshake : HANDSHAKE};
    ERR_clear_error();
    if (configure(self, &options) == WEIR_OK) return self;
    weir_tls_free(self);
    return NULL;
}

weir_tls *weir_tls_client_new(const weir_tls_options *options) {
    return WEIR_CHECK_RESERVED(NULL, options) ? make(options, false) : NULL;
}

weir_tls *weir_tls_server_new(const weir_tls_options *options) {
    return WEIR_CHECK_RESERVED(NULL, options) ? make(options, true) : NULL;
}

SSL_CTX *weir_tls_context(const weir_tls *tls) { return tls ? tls->context : NULL; }

void weir_tls_free(weir_tls *tls) {
    if (!tls || atomic_fetch_sub(&tls->handles, 1) != 1) return;
    for (identity *each = tls->others, *next; each; each = next) {
        next = each->next;
        SSL_CTX_free(each->holder);
        OPENSSL_free(each);
    }
    SSL_CTX_free(tls->context);
    BIO_meth_free(tls->wire);
    OPENSSL_free(tls->protocols);
    OPENSSL_free(tls);
}
