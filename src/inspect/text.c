#include "text.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>

static bool reserve(weir__text *text, size_t size) {
    text->failed = text->failed || !weir__list_reserve(text->allocator, &text->bytes, size + 1);
    return !text->failed;
}

void weir__say(weir__text *text, const char *format, ...) {
    for (size_t size = 128; reserve(text, size);) {
        size_t room = text->bytes.room - text->bytes.count;
        va_list arguments;
        va_start(arguments, format);
        size = (size_t)vsnprintf(text->bytes.at + text->bytes.count, room, format, arguments);
        va_end(arguments);
        if (size >= room) continue;
        text->bytes.count += size;
        return;
    }
}

/* The length of the character at `bytes`, or 0 if that is a control, or no character in UTF-8. */
static size_t printable_length(const unsigned char *bytes) {
    static const uint32_t least[] = {0, 0x20, 0xA0, 0x800, 0x10000};
    unsigned first = bytes[0];
    if (first >= 0xF8 || (first >= 0x7F && first < 0xC0)) return 0;
    size_t length = first >= 0xF0 ? 4 : first >= 0xE0 ? 3 : first >= 0xC0 ? 2 : 1;
    uint32_t code = length == 1 ? first : first & 0x7FU >> length;
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xC0) != 0x80) return 0;
        code = code << 6 | (bytes[i] & 0x3F);
    }
    bool barred = code >> 11 == 0xD800 >> 11 || code >> 1 == 0xFFFE >> 1 || code > 0x10FFFF;
    return code < least[length] || barred ? 0 : length;
}

/* One character as it is to be written, and how many columns that takes on a terminal. */
typedef struct spelling {
    char text[8];
    size_t width;
} spelling;

/* Spells the next character of `*name`, and moves on. */
static spelling spell(const char **name, weir__syntax syntax) {
    size_t length = printable_length((const unsigned char *)*name);
    unsigned char first = (unsigned char)**name;
    const char *backslash = syntax <= WEIR__PROSE ? "\\" : "\\\\";
    spelling s = {0};
    if ((first == '"' || first == '\\') && syntax != WEIR__PROSE) {
        snprintf(s.text, sizeof s.text, "\\%c", first);
    } else if (first == '\n') {
        snprintf(s.text, sizeof s.text, "%sn", syntax == WEIR__DOT ? backslash : "\\");
    } else if (first == '&' && syntax == WEIR__DOT) {
        snprintf(s.text, sizeof s.text, "&amp;");
    } else if (length) {
        memcpy(s.text, *name, length);
        s.width = 1;
    } else if (first < 0x80 && syntax == WEIR__JSON) {
        snprintf(s.text, sizeof s.text, "\\u%04x", first);
    } else {
        snprintf(s.text, sizeof s.text, "%sx%02x", backslash, first);
    }
    if (!s.width) s.width = strlen(s.text);
    *name += length ? length : 1;
    return s;
}

static void append(weir__text *text, spelling s) {
    if (!reserve(text, sizeof s.text)) return;
    memcpy(text->bytes.at + text->bytes.count, s.text, sizeof s.text);
    text->bytes.count += strlen(s.text);
}

void weir__say_name(weir__text *text, weir__syntax syntax, const char *name) {
    while (*name) append(text, spell(&name, syntax));
}

void weir__say_quoted(weir__text *text, weir__syntax syntax, const char *name) {
    append(text, (spelling){.text = "\""});
    weir__say_name(text, syntax, name);
    append(text, (spelling){.text = "\""});
}

size_t weir__column_width(const char *name) {
    size_t width = 0;
    while (*name) width += spell(&name, WEIR__TERMINAL).width;
    return width;
}

void weir__say_column(weir__text *text, const char *name, size_t width) {
    /* The middle goes, because the end is often all that tells two names apart. */
    size_t left = weir__column_width(name), head = left > width ? width / 2 : width, used = 0;
    for (bool cut = false; *name;) {
        spelling s = spell(&name, WEIR__TERMINAL);
        if (cut ? used + left <= width : used + s.width <= head) {
            append(text, s);
            used += s.width;
        } else if (!cut) {
            append(text, (spelling){.text = "…"});
            used++;
            cut = true;
        }
        left -= s.width;
    }
    weir__say(text, "%*s", (int)(width - used), "");
}

void weir__say_right(weir__text *text, weir__word word, size_t width) {
    size_t used = weir__column_width(word.text);
    weir__say(text, " %*s%s", used < width ? (int)(width - used) : 0, "", word.text);
}

void weir__text_free(weir__text *text) { weir__list_free(text->allocator, &text->bytes); }

weir_status weir__text_print(weir__text *text, weir_status status, FILE *file) {
    if (status == WEIR_OK && text->failed) status = weir_fail(WEIR_ENOMEM, "out of memory");
    if (status == WEIR_OK && !file) status = weir_fail(WEIR_EINVAL, "the file is NULL");
    if (status == WEIR_OK && (fputs(text->bytes.at, file) < 0 || fflush(file)))
        status = weir_fail_errno(errno, "write");
    weir__text_free(text);
    return status;
}

weir__word weir__word_of(const char *format, ...) {
    weir__word word;
    va_list arguments;
    va_start(arguments, format);
    size_t size = (size_t)vsnprintf(word.text, sizeof word.text, format, arguments);
    va_end(arguments);
    if (size < sizeof word.text) return word;
    size_t end = sizeof word.text - sizeof "…";
    for (int i = 0; i < 3 && (word.text[end] & 0xC0) == 0x80; i++) end--;
    memcpy(word.text + end, "…", sizeof "…");
    return word;
}

/* `value` in `unit`s, with one decimal if it is less than `coarse` of them. */
static weir__word scaled(uint64_t value, uint64_t unit, uint64_t coarse, const char *suffix) {
    uint64_t whole = value / unit;
    if (whole >= coarse) return weir__word_of("%" PRIu64 "%s", whole, suffix);
    return weir__word_of("%" PRIu64 ".%" PRIu64 "%s", whole, value % unit * 10 / unit, suffix);
}

weir__word weir__duration(weir_time time) {
    uint64_t ns = time > 0 ? (uint64_t)time : 0;
    return time >= WEIR_SECOND ? scaled(ns, WEIR_SECOND, 10, " s")
           : time >= WEIR_MS   ? scaled(ns, WEIR_MS, 10, " ms")
           : time >= WEIR_US   ? scaled(ns, WEIR_US, 10, " µs")
                               : scaled(ns, 1, 0, " ns");
}

weir__word weir__seconds(double seconds) {
    enum { LONGEST = 1000000000 };
    return seconds <= 0 || seconds > LONGEST ? weir__word_of("-")
                                             : weir__duration((weir_time)(seconds * WEIR_SECOND));
}

weir__word weir__amount(uint64_t count) {
    static const char *const suffixes[] = {"M", "G", "T", "P", "E"};
    if (count < 10000000) return weir__word_of("%" PRIu64, count);
    uint64_t unit = 1000000;
    size_t i = 0;
    for (; count / unit >= 1000; i++) unit *= 1000;
    return scaled(count, unit, 1000, suffixes[i]);
}

weir__word weir__size(double bytes) {
    static const char *const suffixes[] = {" B", " KiB", " MiB", " GiB", " TiB", " PiB", " EiB"};
    uint64_t count = bytes < 0x1p63 ? (uint64_t)(bytes + 0.5) : UINT64_C(1) << 63;
    unsigned i = 0;
    while (count >> 10 * i >= 1000) i++;
    return scaled(count, UINT64_C(1) << 10 * i, i ? 10 : 0, suffixes[i]);
}

weir__word weir__share(double part, double whole) {
    if (whole <= 0) return weir__word_of("-");
    return weir__word_of("%d%%", part >= whole ? 100 : (int)(100 * part / whole + 0.5));
}
