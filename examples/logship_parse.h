/* The formats that weir-logship reads: lines of a log, and syslog (RFC 5424, 3164 and 6587). */
#ifndef WEIR_EXAMPLES_LOGSHIP_PARSE_H
#define WEIR_EXAMPLES_LOGSHIP_PARSE_H

#include <ctype.h>
#include <weir/frame.h>

enum { SYSLOG_LIMIT = 64 << 10 };

/* The columns of a row. A line of a log has only the first three. */
enum { TIME, LEVEL, MESSAGE, HOST, APP, PID, MSGID, DATA, FIELDS };

/* Some of a text, or with NULL, a field that is absent. */
typedef struct field {
    const char *at, *end;
} field;

/* Each of these takes something from the start of `rest`, or says that it is not there. */

static inline bool take(field *rest, const char *text) {
    size_t size = strlen(text);
    bool there = (size_t)(rest->end - rest->at) >= size && !memcmp(rest->at, text, size);
    if (there) rest->at += size;
    return there;
}

static inline field take_while(field *rest, int (*test)(int), bool wanted) {
    const char *start = rest->at;
    while (rest->at < rest->end && !test((unsigned char)*rest->at) == !wanted) rest->at++;
    return (field){rest->at > start ? start : NULL, rest->at};
}

/* In `shape`, 0 is a digit, A a letter, _ a digit or a space, and T itself or a space. */
static inline bool take_shape(field *rest, const char *shape) {
    const char *at = rest->at;
    for (; *shape && at < rest->end; shape++, at++) {
        int c = (unsigned char)*at;
        bool fits = *shape == '0' || *shape == '_' ? isdigit(c)
                    : *shape == 'A'                ? isalpha(c)
                                                   : c == *shape;
        if (!fits && !(c == ' ' && (*shape == '_' || *shape == 'T'))) return false;
    }
    if (!*shape) rest->at = at;
    return !*shape;
}

/* A number of 1 to `most` digits, or else -1. */
static inline long take_number(field *rest, int most) {
    long number = 0;
    int digits = 0;
    for (; digits < most && rest->at < rest->end && isdigit((unsigned char)*rest->at); digits++)
        number = 10 * number + *rest->at++ - '0';
    return digits ? number : -1;
}

static inline bool take_iso_time(field *rest) {
    if (!take_shape(rest, "0000-00-00T00:00")) return false;
    take_while(rest, isblank, false);
    return true;
}

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* "2031-05-17T09:30:00Z WARN disk is full" */
static inline bool parse_line(field rest, field *fields) {
    if (memchr(rest.at, 0, (size_t)(rest.end - rest.at))) return false;
    take(&rest, BYTE_ORDER_MARK); /* of logs that were joined */
    take_while(&rest, isblank, true);
    const char *start = rest.at;
    if (!take_iso_time(&rest)) return false;
    fields[TIME] = (field){start, rest.at};
    take_while(&rest, isblank, true);
    take(&rest, "[");
    fields[LEVEL] = take_while(&rest, isalpha, true);
    if (!take(&rest, "]")) take(&rest, ":");
    bool apart = take_while(&rest, isblank, true).at || rest.at == rest.end;
    fields[MESSAGE] = rest;
    return fields[LEVEL].at && apart;
}

static inline field unless_nil(field text) {
    return text.at && text.end - text.at == 1 && *text.at == '-' ? (field){0} : text;
}

/* Any number of [name key="value"...], in whose values a backslash escapes. */
static inline bool take_structured_data(field *rest) {
    if (rest->at == rest->end || *rest->at != '[') return take(rest, "-");
    while (take(rest, "["))
        for (bool quoted = false; quoted || !take(rest, "]"); rest->at++) {
            bool escaped = quoted && take(rest, "\\");
            if (rest->at == rest->end) return false;
            quoted ^= !escaped && *rest->at == '"';
        }
    return true;
}

/* "2031-05-17T09:30:00Z host app 42 - [origin ip="::1"] started" */
static inline bool parse_rfc5424(field rest, field *fields) {
    static const int header[] = {TIME, HOST, APP, PID, MSGID};
    for (size_t i = 0; i < sizeof header / sizeof *header; i++) {
        field word = take_while(&rest, isblank, false);
        if (!word.at || !take(&rest, " ")) return false;
        fields[header[i]] = unless_nil(word);
    }
    const char *start = rest.at;
    if (!take_structured_data(&rest)) return false;
    fields[DATA] = unless_nil((field){start, rest.at});
    if (rest.at < rest.end && !take(&rest, " ")) return false;
    take(&rest, BYTE_ORDER_MARK);
    fields[MESSAGE] = rest;
    return true;
}

static inline int ends_tag(int c) { return c == ':' || c == '[' || c == ' '; }

/* "app[42]: " or "app: " */
static inline bool take_tag(field *rest, field *fields) {
    field after = *rest, app = take_while(&after, ends_tag, false), pid = {0};
    if (take(&after, "[") && (pid = take_while(&after, isalnum, true), !take(&after, "]")))
        return false;
    if (!app.at || !take(&after, ":") || !(take(&after, " ") || after.at == after.end))
        return false;
    fields[APP] = app;
    fields[PID] = pid;
    *rest = after;
    return true;
}

/* "May 17 09:30:00 host app[42]: started". Senders leave out any part but the last. */
static inline void parse_rfc3164(field rest, field *fields) {
    const char *start = rest.at;
    if (take_shape(&rest, "AAA _0 00:00:00") || take_iso_time(&rest)) {
        fields[TIME] = (field){start, rest.at};
        take(&rest, " ");
    }
    if (!take_tag(&rest, fields) && fields[TIME].at) {
        field after = rest, host = take_while(&after, isblank, false);
        if (take(&after, " ")) {
            fields[HOST] = host;
            rest = after;
            take_tag(&rest, fields);
        }
    }
    fields[MESSAGE] = rest;
}

/* "<30>" and then either of those. The lowest three bits of the number are the level. */
static inline bool parse_syslog(field rest, field *fields) {
    static const char *const levels[] = {"EMERG", "ALERT",  "CRIT", "ERROR",
                                         "WARN",  "NOTICE", "INFO", "DEBUG"};
    while (rest.at < rest.end && (!rest.end[-1] || rest.end[-1] == '\n' || rest.end[-1] == '\r'))
        rest.end--;
    long priority = take(&rest, "<") ? take_number(&rest, 3) : -1;
    if (priority < 0 || priority > 191 || !take(&rest, ">")) return false;
    field after = rest;
    if (!take(&after, "1 ") || !parse_rfc5424(after, fields)) {
        memset(fields, 0, FIELDS * sizeof *fields);
        parse_rfc3164(rest, fields);
    }
    const char *level = levels[priority % 8];
    fields[LEVEL] = (field){level, level + strlen(level)};
    return true;
}

/* Over TCP a message follows its length and a space, or else ends in LF or NUL. Of a line that is
 * too long this gives up the start, and the rest then counts as a bad message. */
static inline weir_status find_syslog(void *context, weir_frame_search *search) {
    const char *start = (const char *)search->data;
    field rest = {start, start + search->size};
    long length = take_number(&rest, 9);
    if (length > 0 && take(&rest, " <")) {
        search->head = (size_t)(rest.at - 1 - start);
        search->body = (size_t)length;
        return WEIR_OK;
    }
    size_t size = search->size > SYSLOG_LIMIT ? SYSLOG_LIMIT + 1 : search->size;
    const char *from = start + search->seen, *feed = memchr(from, '\n', size - search->seen);
    search->body = search->seen + strnlen(from, (size_t)((feed ? feed : start + size) - from));
    search->tail = search->body < size;
    return search->tail || search->last || size > SYSLOG_LIMIT ? WEIR_OK : WEIR_EAGAIN;
}

#endif
