/* Giving a socket its address, and the file that a Unix one then has. */
#ifndef WEIR_IO_BIND_H
#define WEIR_IO_BIND_H

#include <weir/socket.h>

/* Binds `fd`, in place of a Unix socket's file that nobody has open, and updates `address` with the
 * port that it got. False sets errno. */
bool weir__bind(int fd, weir_address *address);

/* Removes the file of a Unix address. */
void weir__unbind(const weir_address *address);

#endif
