/* Where a path leads a writer: to a descriptor that the process has, to a file that is written in
 * place, or to a temporary file that takes the name when it is whole. */
#ifndef WEIR_IO_DESTINATION_H
#define WEIR_IO_DESTINATION_H

#include "descriptor.h"

#include <limits.h>

/* Start with a `directory` of -1. */
typedef struct destination {
    int directory; /* of `temporary` and `name`, or -1 when writing in place */
    char temporary[32], name[NAME_MAX + 1];
} destination;

/* Opens the path of `sink`, in its actor's turn. */
weir_status weir__destination_open(destination *self, descriptor *sink, bool append);

/* Closes `sink`, and gives a temporary file its name if `keep`, or else removes it. Returns
 * `outcome`, or a failure. */
weir_status weir__destination_close(destination *self, descriptor *sink, weir_status outcome,
                                    bool keep);

#endif
