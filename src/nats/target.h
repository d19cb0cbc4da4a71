/* Whether a stream and its server can be relied on, by a sink or by a source. */
#ifndef WEIR_NATS_TARGET_H
#define WEIR_NATS_TARGET_H

#include "client.h"

/* Fails if the stream's configuration lets it lose messages. `old_server`: as below. */
weir_status weir__target_check(const jsStreamConfig *config, bool old_server);

/* Fails unless a consumer of `stream` wants `subject`. */
weir_status weir__target_check_interest(client *c, const char *stream, const char *subject);

/* Fails if the server of `stream` may count deliveries that it has not made. */
weir_status weir__target_check_counting(client *c, const char *stream);

/* Finds out whether the server of `stream` is older than 2.10. */
weir_status weir__target_is_old(client *c, const char *stream, bool *old_server);

#endif
