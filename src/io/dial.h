/* Connecting to whichever of a host's addresses answers first, for a socket's opener. */
#ifndef WEIR_IO_DIAL_H
#define WEIR_IO_DIAL_H

#include "socket.h"

typedef struct dial dial;

/* The `ready` of the opener's port. */
weir_status weir__dial_ready(dial *self, weir_port *port);

/* Does what is due, under the socket's lock. Returns WEIR_OK once it has given the socket a
 * connection, WEIR_EAGAIN, or a failure. */
weir_status weir__dial_advance(dial *self, weir_socket *socket);

/* Gives up whatever is still under way. Accepts NULL. */
void weir__dial_end(dial *self);

#endif
