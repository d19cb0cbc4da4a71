/* Writing to a path that the environment names. Signals must be blocked. */
#ifndef WEIR_INSPECT_OUTPUT_H
#define WEIR_INSPECT_OUTPUT_H

#include "text.h"

/* Whether the path leads to what can only be added to: standard output or error, whatever is behind
 * them, a pipe, or a device. */
bool weir__is_stream(const char *path);

/* Opens it at its end, emptied if `fresh`. NULL and sets the last error on failure. */
FILE *weir__open_output(const char *path, bool fresh);

/* Closes that, and returns `status` or else its own failure. */
weir_status weir__close_output(FILE *file, weir_status status);

/* Replaces a file that is no stream with the text, in one step, and frees the text. */
weir_status weir__replace_file(const char *path, weir__text *text);

#endif
