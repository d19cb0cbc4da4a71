/* What weir-summary is measured against: one thread, one loop, and the same parser. */
#include "../../examples/summary.h"

enum { SLOTS = 1 << 16 };

static struct slot {
    reading first;
    figures figures;
} slots[SLOTS], *in_order[SLOTS / 2];
static size_t used;

/* NULL if the table is full. */
static struct slot *slot_for(const reading *r) {
    uint32_t hash = 2166136261U;
    for (size_t i = 0; i < r->sensor_size; i++)
        hash = (hash ^ (unsigned char)r->sensor[i]) * 16777619U;
    for (;; hash++) {
        struct slot *slot = &slots[hash % SLOTS];
        if (!slot->figures.count) {
            slot->first = *r;
            return used < SLOTS / 2 ? in_order[used++] = slot : NULL;
        }
        if (slot->first.sensor_size == r->sensor_size &&
            !memcmp(slot->first.sensor, r->sensor, r->sensor_size))
            return slot;
    }
}

int main(int argc, char **argv) {
    FILE *input = argc == 3 ? fopen(argv[1], "re") : NULL,
         *output = input ? fopen(argv[2], "we") : NULL;
    if (!output) return fputs("usage: weir-bench-summary READINGS.csv SUMMARY.csv\n", stderr), 2;
    char *line = NULL, text[LINE_SIZE];
    size_t space = 0;
    ssize_t size = getline(&line, &space, input);
    while (size > 0 && (size = getline(&line, &space, input)) > 0) {
        reading r;
        const char *fault = read_row(line, (size_t)size - (line[size - 1] == '\n'), &r);
        struct slot *slot = fault ? NULL : slot_for(&r);
        if (slot)
            add_value(&slot->figures, r.value);
        else
            fprintf(stderr, "%s: %s", fault ? fault : "too many sensors", line);
    }
    free(line);
    for (size_t i = 0; i < used; i++) {
        const struct slot *s = in_order[i];
        fwrite(text, format_figures(text, s->first.sensor, s->first.sensor_size, &s->figures), 1,
               output);
    }
    return ferror(input) | fclose(input) | fclose(output) ? 1 : 0;
}
