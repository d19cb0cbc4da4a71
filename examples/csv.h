/* Reading the fields of a line of CSV. They may be quoted, and have blanks around them, but cannot
 * hold a quote or a line break. */
#ifndef WEIR_EXAMPLES_CSV_H
#define WEIR_EXAMPLES_CSV_H

#include <ctype.h>
#include <string.h>
#include <weir/weir.h>

typedef struct csv_field {
    const unsigned char *start, *end;
} csv_field;

static inline csv_field csv_trim(csv_field f) {
    while (f.start < f.end && isblank(*f.start)) f.start++;
    while (f.start < f.end && isblank(f.end[-1])) f.end--;
    return f;
}

/* Whether the line has `count` fields, and after them only empty ones. */
static inline bool csv_split(const weir_bytes *line, csv_field *fields, size_t count) {
    const unsigned char *at = line->data, *end = at + line->size;
    for (size_t i = 0;; i++, at++) {
        const unsigned char *start = at;
        for (bool quoted = false; at < end && (quoted || *at != ','); at++) quoted ^= *at == '"';
        csv_field f = csv_trim((csv_field){start, at});
        if (f.end - f.start >= 2 && *f.start == '"' && f.end[-1] == '"')
            f = csv_trim((csv_field){f.start + 1, f.end - 1});
        if (i < count) fields[i] = f;
        if (i >= count && f.start < f.end) return false;
        if (at == end) return i + 1 >= count;
    }
}

/* Reads a whole number of up to 18 digits. */
static inline bool csv_number(csv_field f, int64_t *number) {
    bool negative = f.start < f.end && *f.start == '-';
    f.start += negative || (f.start < f.end && *f.start == '+');
    if (f.start == f.end || f.end - f.start > 18) return false;
    for (*number = 0; f.start < f.end && isdigit(*f.start); f.start++)
        *number = *number * 10 + (*f.start - '0');
    if (negative) *number = -*number;
    return f.start == f.end;
}

/* Copies a text that is not empty, and fits in `size` bytes with a zero after it. */
static inline bool csv_text(csv_field f, char *text, size_t size) {
    size_t length = (size_t)(f.end - f.start);
    if (length == 0 || length >= size) return false;
    memcpy(text, f.start, length);
    text[length] = '\0';
    return strcspn(text, "\"") == length;
}

/* What a callback returns for a line that is no record: WEIR_SKIP if that is blank or is the
 * header `names`, in lower case, or else a failure. */
static inline weir_status csv_reject(const weir_bytes *line, const char *names) {
    const char *next = names;
    size_t at = 0;
    for (; at < line->size; at++) {
        int c = tolower(line->data[at]);
        if (c && c == *next)
            next++;
        else if (!isblank(c) && c != '"' && c != ',')
            break;
    }
    if (at == line->size && (next == names || !*next)) return WEIR_SKIP;
    return weir_fail(WEIR_EINVAL, "expected %s, with commas and whole numbers, but got: %.*s",
                     names, line->size < 200 ? (int)line->size : 200, (const char *)line->data);
}

#endif
