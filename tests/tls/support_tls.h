/* What the tests of TLS share. */
#ifndef WEIR_TESTS_TLS_SUPPORT_H
#define WEIR_TESTS_TLS_SUPPORT_H

#include "../io/support_socket.h"

#include <openssl/ssl.h>
#include <weir/tls.h>

/* A group's set-up, for scratch_teardown(). In the new current directory it makes NAME.pem and
 * NAME.key for the authority "root", and for these, which that has signed:
 *
 *   server   localhost and 127.0.0.1
 *   other    other.test, by way of an intermediate authority, which its file includes
 *   client   alice
 *
 * "stranger" is for localhost too, but has signed itself. */
int certificates_setup(void **state);

/* A blocking OpenSSL client that trusts the root, before its handshake. It owns its descriptor. */
SSL *tls_peer_new(const weir_address *address);

/* The same after a handshake that must succeed. */
SSL *tls_peer_connect(const weir_address *address);

#endif
