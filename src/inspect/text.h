/* Text that is put together in memory, so that no lock is held while a file is written. Numbers
 * are spelled without floating point, which would follow the program's locale. */
#ifndef WEIR_INSPECT_TEXT_H
#define WEIR_INSPECT_TEXT_H

#include "store.h"

#include <stdio.h>

/* Lack of memory sticks, so only the end needs a check. */
typedef struct weir__text {
    const weir_allocator *allocator;
    WEIR__LIST(char) bytes; /* followed by a zero */
    bool failed;
} weir__text;

/* What a user's text has to be safe in. Bytes that are not UTF-8 show as \xNN in all of them. */
typedef enum weir__syntax {
    WEIR__TERMINAL,
    WEIR__PROSE, /* on a terminal, but not between quotes */
    WEIR__DOT,
    WEIR__JSON,
    WEIR__PROMETHEUS
} weir__syntax;

void weir__say(weir__text *text, const char *format, ...) WEIR_PRINTF(2);

/* Adds a user's text, for use between double quotes. */
void weir__say_name(weir__text *text, weir__syntax syntax, const char *name);

/* The same with the quotes. */
void weir__say_quoted(weir__text *text, weir__syntax syntax, const char *name);

/* The same for a terminal, cut or padded to `width` characters. */
void weir__say_column(weir__text *text, const char *name, size_t width);

/* How many characters weir__say_column() needs for `name`. */
size_t weir__column_width(const char *name);

/* Writes the text, if `status` is WEIR_OK, and frees it. Returns the first failure. */
weir_status weir__text_print(weir__text *text, weir_status status, FILE *file);

void weir__text_free(weir__text *text);

/* A short text by value. */
typedef struct weir__word {
    char text[96];
} weir__word;

/* As for printf(), cut between characters if it is too long. */
weir__word weir__word_of(const char *format, ...) WEIR_PRINTF(1);

/* "42 s", "1.5 ms". */
weir__word weir__duration(weir_time time);

/* The same from seconds, or "-" unless they are positive. */
weir__word weir__seconds(double seconds);

/* Adds a space, and a word of our own at the right of `width` characters. */
void weir__say_right(weir__text *text, weir__word word, size_t width);

/* In at most 7 characters: "1234567", "12.3M". */
weir__word weir__amount(uint64_t count);

/* In at most 7 characters: "512 B", "1.5 MiB", "200 KiB". */
weir__word weir__size(double bytes);

/* "97%", and at most "100%". */
weir__word weir__share(double part, double whole);

#endif
