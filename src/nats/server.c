#include "server.h"

#include "check.h"

#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

enum { MAX_URLS = 64, URLS_SIZE = 8192, LOGIN_SIZE = 4096 };

static pid_t client_process; /* the one that has the client's shared threads */

/* The client starts its shared threads on first use, and has the process ignore SIGPIPE. */
static void open_client_library(void) {
    sigset_t mask = weir_signals_block();
    struct sigaction action;
    sigaction(SIGPIPE, NULL, &action);
    nats_Open(-1); /* if this fails, so does the next call */
    sigaction(SIGPIPE, &action, NULL);
    weir_signals_restore(&mask);
    client_process = getpid();
}

weir_status weir__check_process(void) {
    if (getpid() == client_process) return WEIR_OK;
    return weir_fail(WEIR_EMISUSE, "the NATS client cannot work in a process that was forked after "
                                   "its parent had used it; fork first, or exec");
}

const char *weir__nats_text(natsStatus status) {
    natsStatus last = NATS_OK;
    const char *text = nats_GetLastError(&last);
    if (!text || last != status) return natsStatus_GetText(status);
    const char *end = strstr(text, "): "); /* of "(file.c:123): " */
    return end ? end + 3 : text;
}

const char *weir__server_label(const char *url) {
    const char *at = strrchr(url, '@');
    return at ? at + 1 : url;
}

/* The client would read a missing host as localhost, and quote a bad port, which may be a password
 * whose '@' was left out. */
static bool is_url(const char *url) {
    const char *scheme = strstr(url, "://");
    const char *host = weir__server_label(scheme ? scheme + 3 : url);
    size_t length = *host == '[' ? strcspn(host, "]") : strcspn(host, ":/ ");
    if (length == 0) return false;
    const char *rest = host + length + (host[length] == ']');
    if (*rest == ':') {
        size_t digits = strspn(++rest, "0123456789");
        if (digits == 0 || digits > 5 || strtol(rest, NULL, 10) > UINT16_MAX) return false;
        rest += digits;
    }
    return !*rest || strcmp(rest, "/") == 0;
}

static weir_status check(natsStatus status, const char *what) {
    if (status == NATS_OK) return WEIR_OK;
    return weir_fail(status == NATS_NO_MEMORY ? WEIR_ENOMEM : WEIR_EINVAL, "set %s: %s", what,
                     weir__nats_text(status));
}

/* The client copies a login into JSON without escaping it. */
static bool needs_escape(char c) { return c == '"' || c == '\\' || (unsigned char)c < ' '; }

static weir_status escape(char json[LOGIN_SIZE], const char *what, const char *text) {
    size_t size = 0;
    for (; text && *text; text++) {
        if (size + sizeof "\\u0000" > LOGIN_SIZE)
            return weir_fail(WEIR_ELIMIT, "%s is longer than a login can be", what);
        if (needs_escape(*text))
            size += (size_t)snprintf(json + size, LOGIN_SIZE - size, "\\u%04x", (unsigned)*text);
        else
            json[size++] = *text;
    }
    json[size] = '\0';
    return WEIR_OK;
}

/* A login with no scheme before it may be the rest of one that had a comma, whose first half the
 * client would look up as a host. */
static bool has_plain_login(const char *url, bool first) {
    const char *host = weir__server_label(url);
    for (const char *c = url; c < host; c++)
        if (needs_escape(*c)) return false;
    return host == url || first || strstr(url, "://");
}

static weir_status set_urls(natsOptions *options, const char *list) {
    char text[URLS_SIZE];
    const char *urls[MAX_URLS];
    int count = 0;
    if (snprintf(text, sizeof text, "%s", list) >= URLS_SIZE)
        return weir_fail(WEIR_ELIMIT, "the server's URL is longer than %d bytes", URLS_SIZE - 1);
    for (char *rest = text; rest;) {
        char *url = strsep(&rest, ",");
        url += strspn(url, " ");
        if (count == MAX_URLS) return weir_fail(WEIR_ELIMIT, "more than %d URLs", MAX_URLS);
        if (!is_url(url))
            return weir_fail(WEIR_EINVAL, "the server's URL is not of the form nats://host:port");
        if (!has_plain_login(url, count == 0))
            return weir_fail(WEIR_EINVAL, "a login in a URL cannot have a comma, a quote or a "
                                          "backslash; give it apart from the URL");
        if (strncasecmp(url, "tls://", 6) == 0)
            TRY(check(natsOptions_SetSecure(options, true), "TLS"));
        urls[count++] = url;
    }
    return check(natsOptions_SetServers(options, urls, count), "the servers");
}

static weir_status set_login(natsOptions *o, const weir_nats_server *s) {
    char user[LOGIN_SIZE], secret[LOGIN_SIZE];
    TRY(escape(user, "the user", s->user));
    TRY(escape(secret, "the password", s->password));
    if (*user || *secret) TRY(check(natsOptions_SetUserInfo(o, user, secret), "the user"));
    TRY(escape(secret, "the token", s->token));
    return *secret ? check(natsOptions_SetToken(o, secret), "the token") : WEIR_OK;
}

static weir_status set_credentials(natsOptions *o, const weir_nats_server *s) {
    TRY(set_login(o, s));
    if (s->credentials)
        TRY(check(natsOptions_SetUserCredentialsFromFiles(o, s->credentials, NULL),
                  "the credentials"));
    if (s->ca || s->certificate || s->key) TRY(check(natsOptions_SetSecure(o, true), "TLS"));
    if (s->ca) TRY(check(natsOptions_LoadCATrustedCertificates(o, s->ca), "the CA"));
    if (s->certificate || s->key)
        TRY(check(natsOptions_LoadCertificatesChain(o, s->certificate, s->key), "the certificate"));
    return WEIR_OK;
}

/* These setters fail only for NULL. */
static void set_timing(natsOptions *o) {
    natsOptions_SetMaxReconnect(o, INT_MAX); /* `patience` is what ends it */
    natsOptions_SetReconnectWait(o, RETRY_DELAY / WEIR_MS);
    natsOptions_SetReconnectBufSize(o, 64 << 10); /* whatever matters is sent again anyway */
    natsOptions_SetFailRequestsOnDisconnect(o, true);
    natsOptions_SetPingInterval(o, 10000); /* notices a dead peer in half a minute, not in six */
    natsOptions_SetWriteDeadline(o, 5000); /* nor does a write to one block for ever */
}

weir_status weir__server_options(const weir_nats_server *server, natsOptions **options) {
    if (!server || !server->url || !*server->url)
        return weir_fail(WEIR_EINVAL, "no server URL was given");
    if (server->patience != WEIR_NEVER) TRY(weir__check_duration("a patience", server->patience));

    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, open_client_library);
    TRY(weir__check_process());
    TRY(check(natsOptions_Create(options), "up the NATS client"));
    TRY(set_urls(*options, server->url));
    TRY(set_credentials(*options, server));
    set_timing(*options);
    return server->configure ? server->configure(server->context, *options) : WEIR_OK;
}
