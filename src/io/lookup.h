/* The look-up of a name, which libuv makes on a thread of its own. */
#ifndef WEIR_IO_LOOKUP_H
#define WEIR_IO_LOOKUP_H

#include "socket.h"

typedef struct lookup lookup;

/* Starts a look-up, whose end wakes `port`. NULL sets the last error. From any thread. */
lookup *weir__lookup_new(weir_loop *loop, const host_and_port *name, weir_port *port);

/* Whether it has ended. */
bool weir__lookup_has_ended(lookup *self);

/* After that, the addresses in the system's order of preference. NULL sets the last error. */
const struct addrinfo *weir__lookup_result(const lookup *self);

/* Gives it up without waiting. The port is not woken after this. Accepts NULL. */
void weir__lookup_free(lookup *self);

#endif
