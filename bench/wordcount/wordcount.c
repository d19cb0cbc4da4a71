/* What weir-wordcount is measured against: one thread, one loop, and the same table. */
#include "../../examples/wordcount.h"

#include <unistd.h>

enum { BUFFER = 128 << 10 };

static bool count_input(table *words) {
    static unsigned char buffer[BUFFER];
    size_t held = 0;
    ssize_t got;
    while ((got = read(STDIN_FILENO, buffer + held, BUFFER - held)) > 0) {
        size_t size = held + (size_t)got, end = size;
        while (end && !is_space(buffer[end - 1])) end--;
        held = size - end;
        if (held == BUFFER || !count_words(words, 1, buffer, end)) return false;
        memmove(buffer, buffer + end, held);
    }
    return !got && count_words(words, 1, buffer, held);
}

int main(void) {
    table words = {0};
    bool good = count_input(&words);
    table_sort(&words);
    good = good && print_words(words.slots, words.used);
    table_free(&words);
    if (good) return 0;
    fputs("weir-bench-wordcount: an I/O error, no memory, or a word of 128 KiB\n", stderr);
    return 1;
}
