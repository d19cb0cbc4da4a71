/* Telling UTF-16 and UTF-32 that have no byte order mark from text that agrees with ASCII. */
#ifndef WEIR_IO_WIDE_H
#define WEIR_IO_WIDE_H

#include <weir/bytes.h>

/* Whether a text that starts with `first` and goes on with `second` reads as UTF-16 or UTF-32.
 * Never if it has no byte below TAB, and plain text has none. */
bool weir__reads_as_wide(weir_bytes first, weir_bytes second);

#endif
