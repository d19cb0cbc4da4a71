/* The part of weir-summary that has nothing to do with weir: a row, and the figures of a sensor. */
#ifndef WEIR_EXAMPLES_SUMMARY_H
#define WEIR_EXAMPLES_SUMMARY_H

#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { NAME_SIZE = 23, LINE_SIZE = 160 };

typedef struct reading {
    double value;
    char sensor[NAME_SIZE];
    unsigned char sensor_size;
} reading;

typedef struct figures {
    uint64_t count;
    double least, sum, most;
} figures;

/* Plain decimals of up to 15 digits are exact with one division, and the rest go to strtod(). */
static inline bool read_number(const char *text, size_t size, double *number) {
    static const double powers[] = {1,   1e1, 1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                    1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15};
    size_t start = size && *text == '-', at = start, point = size;
    int64_t digits = 0;
    for (; at < size && size < sizeof powers / sizeof *powers; at++) {
        if (text[at] == '.' && point == size)
            point = at;
        else if (text[at] >= '0' && text[at] <= '9')
            digits = 10 * digits + text[at] - '0';
        else
            break;
    }
    if (at == size && size > start + (point < size)) {
        *number = (double)(start ? -digits : digits) / powers[point < size ? size - point - 1 : 0];
        return true;
    }
    char copy[64], *end;
    if (!size || size >= sizeof copy) return false;
    memcpy(copy, text, size);
    copy[size] = 0;
    *number = strtod(copy, &end);
    return end == copy + size && isfinite(*number);
}

/* Reads "SENSOR,TIME,VALUE" and ignores further fields. Returns NULL, or what is wrong. */
static inline const char *read_row(const char *line, size_t size, reading *r) {
    const char *end = line + size, *time = memchr(line, ',', size);
    const char *value = time ? memchr(time + 1, ',', (size_t)(end - time - 1)) : NULL;
    if (!value) return "fewer than three fields";
    value++;
    if (*line == '"' || time[1] == '"') return "a field in quotes";
    if (time == line || time - line > NAME_SIZE) return "a sensor's name must have 1 to 23 bytes";
    const char *rest = memchr(value, ',', (size_t)(end - value));
    if (!read_number(value, (size_t)((rest ? rest : end) - value), &r->value))
        return "a value that is no number";
    memcpy(r->sensor, line, r->sensor_size = (unsigned char)(time - line));
    return NULL;
}

static inline void add_value(figures *f, double value) {
    if (!f->count++) f->least = f->most = value;
    f->least = value < f->least ? value : f->least;
    f->most = value > f->most ? value : f->most;
    f->sum += value;
}

/* Writes a line of up to LINE_SIZE bytes, and returns its size. */
static inline size_t format_figures(char *line, const char *sensor, size_t size, const figures *f) {
    memcpy(line, sensor, size);
    return size + (size_t)snprintf(line + size, LINE_SIZE - size, ",%llu,%.10g,%.10g,%.10g\n",
                                   (unsigned long long)f->count, f->least,
                                   f->sum / (double)f->count, f->most);
}

#endif
