/* What the example servers share: their address, their limit on descriptors, and their log. */
#ifndef SERVER_H
#define SERVER_H

#include <errno.h>
#include <stdio.h>
#include <sys/resource.h>
#include <weir/io.h>

/* As weir_address_parse(), and a port alone is one of 127.0.0.1. */
static inline weir_status server_parse_address(weir_address *address, const char *text) {
    char full[512];
    snprintf(full, sizeof full, "%s%s", strchr(text, ':') ? "" : "127.0.0.1:", text);
    return weir_address_parse(address, full);
}

/* Takes all the descriptors that the process may have, and returns how many those are. */
static inline size_t server_raise_limit(void) {
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    bool raised = !setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
    return raised ? limit.rlim_max : limit.rlim_cur;
}

/* For a listener's `done`. A peer that goes away is no news. Other failures are reported, one a
 * second at most. */
static inline void server_report(const char *program, weir_graph *child, weir_status result) {
    static _Atomic weir_time quiet_until;
    const weir_error *error = child ? weir_graph_error(child) : weir_last_error();
    if (!error || result == WEIR_CANCELLED || result == WEIR_ECLOSED) return;
    if (error->errnum == ECONNRESET || error->errnum == EPIPE || error->errnum == ENOTCONN) return;
    if (weir_now() < quiet_until) return;
    quiet_until = weir_after(WEIR_SECOND);
    fprintf(stderr, "%s: %s\n", program, error->message);
}

#endif
