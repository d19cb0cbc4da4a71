/* From a weir_nats_server to the client's options. */
#ifndef WEIR_NATS_SERVER_H
#define WEIR_NATS_SERVER_H

#include <nats/nats.h>
#include <weir/nats.h>
#include <weir/thread.h>

/* The wait between two attempts at something that the server cannot do for now. */
#define RETRY_DELAY (250 * WEIR_MS)
/* The longest that the server may take over an answer. */
#define ANSWER_TIME (2 * WEIR_SECOND)

/* Makes `*options`, which the caller destroys even after a failure. */
weir_status weir__server_options(const weir_nats_server *server, natsOptions **options);

/* Fails in the child of a fork that came after weir__server_options(). The client starts its shared
 * threads once, and a child that lacks them would wait for them for ever. */
weir_status weir__check_process(void);

/* The end of a valid `url`, with no credentials in it. */
const char *weir__server_label(const char *url);

/* The client's words for the failure that it has just returned on this thread. */
const char *weir__nats_text(natsStatus status);

#endif
