#include "support_tls.h"

#include <signal.h>

static void make_certificate(const char *name, const char *subject, const char *extension,
                             const char *issuer) {
    char signing[64] = "";
    if (issuer) snprintf(signing, sizeof signing, "-CA %s.pem -CAkey %s.key", issuer, issuer);
    test_output made =
        test_run("openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc "
                 "-keyout %s.key -out %s.pem -subj /CN=%s -addext %s %s 2>&1",
                 name, name, subject, extension, signing);
    if (made.status) fail_msg("%s", made.text);
}

int certificates_setup(void **state) {
    if (scratch_setup(state)) return -1;
    const char *here = "subjectAltName=DNS:localhost,IP:127.0.0.1";
    make_certificate("root", "root", "keyUsage=keyCertSign", NULL);
    make_certificate("middle", "middle", "keyUsage=keyCertSign", "root");
    make_certificate("server", "server", here, "root");
    make_certificate("other", "other", "subjectAltName=DNS:other.test", "middle");
    make_certificate("client", "alice", "extendedKeyUsage=clientAuth", "root");
    make_certificate("stranger", "stranger", here, NULL);
    return test_run("cat middle.pem >>other.pem").status;
}

/* OpenSSL's own socket BIO would raise SIGPIPE in this thread. */
SSL *tls_peer_new(const weir_address *address) {
    sigset_t pipe;
    sigemptyset(&pipe);
    sigaddset(&pipe, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &pipe, NULL);
    SSL_CTX *context = SSL_CTX_new(TLS_client_method());
    assert_int_equal(SSL_CTX_load_verify_file(context, "root.pem"), 1);
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
    SSL *ssl = SSL_new(context);
    SSL_CTX_free(context);
    BIO *wire = BIO_new_socket(peer_connect(address), BIO_CLOSE);
    SSL_set_bio(ssl, wire, wire);
    return ssl;
}

SSL *tls_peer_connect(const weir_address *address) {
    SSL *ssl = tls_peer_new(address);
    assert_int_equal(SSL_connect(ssl), 1);
    return ssl;
}
