/* Making streams on the server. */
#ifndef WEIR_NATS_STREAM_H
#define WEIR_NATS_STREAM_H

#include "client.h"

/* Holds the name of a stream that is derived from another name. */
enum { STREAM_SIZE = NAME_SIZE + 16 };

/* As weir_nats_stream_add(), in one attempt. `options` is not NULL; a `max_age` of 0 is none. */
weir_status weir__stream_add(client *c, const char *name, const char *subject,
                             const weir_nats_stream_options *options, weir_time max_age);

weir_status weir__check_replicas(unsigned replicas);

#endif
