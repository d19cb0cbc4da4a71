/* The command line of an example whose arguments are all optional whole numbers. */
#ifndef WEIR_EXAMPLES_ARGUMENTS_H
#define WEIR_EXAMPLES_ARGUMENTS_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* One argument. `*value` holds its default. */
typedef struct argument {
    long *value;
    long least, most;
} argument;

/* Reads the arguments in `list`, which ends with a zeroed one. Exits for --help or a bad one. */
static inline void read_arguments(int argc, char **argv, const char *usage, const argument *list) {
    for (int i = 1; i < argc; i++, list++) {
        if (strcmp(argv[i], "--help") == 0) exit(fputs(usage, stdout) < 0);
        if (!list->value) {
            fprintf(stderr, "too many arguments\n%s", usage);
            exit(2);
        }
        char *end;
        *list->value = strtol(argv[i], &end, 10);
        if (end == argv[i] || *end || *list->value < list->least || *list->value > list->most) {
            fprintf(stderr, "\"%s\" is not a number from %ld to %ld\n%s", argv[i], list->least,
                    list->most, usage);
            exit(2);
        }
    }
}

#endif
