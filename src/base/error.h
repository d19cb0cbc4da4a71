/* What the engine adds to weir/error.h. */
#ifndef WEIR_BASE_ERROR_H
#define WEIR_BASE_ERROR_H

#include "os/os.h"

/* Puts the name of an actor in an error and before its message. */
void weir__error_blame(weir_error *error, const char *name);

/* Call up: the actor whose turn this thread is in, and its `*name`, or else NULL. */
const void *weir__error_author(const char **name);

#endif
