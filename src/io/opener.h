/* The actor that dials a socket and makes its layer's handshake, whatever its halves wait for.
 *
 * It leaves its failure with the socket, so that this takes its place in the streams as any other
 * would. It fails too only if there is no reader, since a writer that has no input would not
 * notice. It keeps nothing alive, and a stop does not end it. */
#ifndef WEIR_IO_OPENER_H
#define WEIR_IO_OPENER_H

#include "socket.h"

typedef struct opener {
    weir_socket *socket;
    weir_port *port;
    grace_waiter waiter;
    struct dial *dial;         /* NULL: none is under way */
    weir_time limit, deadline; /* of the handshake. 0: it has not begun */
    atomic_bool unwanted;
    bool failed; /* to be read once the socket is open */
    weir_error failure;
} opener;

/* The socket's opener, which the first call adds. NULL after a construction error, or on making
 * one. */
opener *weir__opener_of(weir_socket *socket);

/* Makes the last error, which goes with `status`, the socket's failure. Under its lock. */
void weir__opener_keep_failure(weir_socket *socket, weir_status status);

#endif
