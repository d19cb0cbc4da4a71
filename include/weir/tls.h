/* TLS 1.2 and later on any socket, by way of OpenSSL. In libweir-tls.
 *
 * The socket's streams carry the plain text, and end as they do without TLS. The exception is a
 * peer that closes without close_notify, which fails the reader with WEIR_ECLOSED behind the bytes
 * that have come. A refused certificate, an alert or a broken record is WEIR_EFAIL. */
#ifndef WEIR_TLS_H
#define WEIR_TLS_H

#include <openssl/types.h>
#include <weir/socket.h>

WEIR_BEGIN

/* What one side's connections have in common. A counted handle, which any thread may use. */
typedef struct weir_tls weir_tls;

/* Zero is the default for each member. Files are in PEM, and are read at once. */
typedef struct weir_tls_options {
    const char *certificate; /* its own, followed by the chain. A server needs one */
    const char *key;         /* not encrypted. NULL: it is in the file of `certificate` */
    /* The peer's chain must lead to one of these certificates, which need not be roots. With them,
     * a server refuses clients that have none. NULL: for a client the system's, and a server does
     * not ask for a certificate. */
    const char *authorities;
    bool insecure; /* a client checks neither the chain nor the name, so anyone can be the server */
    /* For ALPN: names such as "http/1.1", best first, and then NULL. They are copied. A server
     * refuses a client that offers only others. */
    const char *const *protocols;
    weir_time handshake; /* how long that may take, before WEIR_EEXPIRED. 0: 10 seconds */
    WEIR_RESERVED;
} weir_tls_options;

/* Makes the client's side, or returns NULL and sets the last error. `options` may be NULL. */
WEIR_API weir_tls *weir_tls_client_new(const weir_tls_options *options);

/* Makes the server's side, likewise. */
WEIR_API weir_tls *weir_tls_server_new(const weir_tls_options *options);

/* Gives a server one more certificate, for clients that ask by SNI for a name which this has and no
 * earlier one has. `key` may be NULL, as above. Before the first connection. */
WEIR_API weir_status weir_tls_add_certificate(weir_tls *server, const char *certificate,
                                              const char *key);

/* The SSL_CTX, for other settings, or NULL for NULL. Change it only before the first connection. */
WEIR_API SSL_CTX *weir_tls_context(const weir_tls *tls);

/* Gives up a handle. Each connection has one of its own. Accepts NULL. */
WEIR_API void weir_tls_free(weir_tls *tls);

/* Zero is the default for each member. */
typedef struct weir_tls_start_options {
    /* The name or IP address that a client expects in the certificate. A name is also sent by SNI.
     * NULL: weir_socket_host(). */
    const char *name;
    /* Called when the handshake has succeeded, before any item moves, to learn from the SSL who the
     * peer is and what was agreed. It must not wait. A failure refuses the connection. */
    weir_status (*established)(SSL *ssl, void *context);
    void *context;
    WEIR_RESERVED;
} weir_tls_start_options;

/* Has the socket speak TLS from its first byte on, as the side that `tls` is. Before the start.
 * Returns the socket, or NULL after a construction error, or on making one, as a NULL `tls` does.
 * `options` may be NULL. */
WEIR_API weir_socket *weir_tls_start(weir_socket *socket, weir_tls *tls,
                                     const weir_tls_start_options *options);

/* The protocol that ALPN has chosen. NULL if there is none, as before the handshake has ended. It
 * lives as long as the graph. From any thread. */
WEIR_API const char *weir_tls_protocol(const weir_socket *socket);

WEIR_END
#endif
