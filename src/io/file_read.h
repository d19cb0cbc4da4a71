/* What a file's writer needs to know of the readers. */
#ifndef WEIR_IO_FILE_READ_H
#define WEIR_IO_FILE_READ_H

#include "descriptor.h"

/* Fails if `sink` appends to a file that its graph reads. In the turn of its actor. */
weir_status weir__refuse_own_input(const descriptor *sink);

#endif
