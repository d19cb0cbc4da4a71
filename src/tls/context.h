/* What a side's connections have in common. */
#ifndef WEIR_TLS_CONTEXT_H
#define WEIR_TLS_CONTEXT_H

#include <openssl/ssl.h>
#include <stdatomic.h>
#include <weir/tls.h>

/* A certificate with its key and chain, in an SSL_CTX that serves only to hold them. */
typedef struct identity {
    SSL_CTX *holder;
    struct identity *next;
} identity;

struct weir_tls {
    atomic_size_t handles;
    SSL_CTX *context;
    BIO_METHOD *wire;
    bool is_server, insecure;
    weir_time handshake;
    unsigned char *protocols; /* each behind its length, as ALPN has them */
    size_t protocols_size;
    identity *others;
};

/* Makes the kind of BIO through which a connection reaches its socket. NULL for lack of memory. */
BIO_METHOD *weir__tls_wire_new(void);

/* Fails with the first of this thread's errors in OpenSSL, which are cleared, after `format`. */
weir_status weir__tls_fail(const char *format, ...) WEIR_PRINTF(1);

#endif
