/* Counts the words of standard input on every core, with no lock.
 *
 * In a first graph, each lane counts the text that it is dealt in a row of tables of its own. A
 * word's hash chooses the column, so in a second graph each lane can add up and sort one column. */
#include "wordcount.h"

#include <errno.h>
#include <unistd.h>
#include <weir/io.h>
#include <weir/operators.h>

static const char usage[] =
    "usage: weir-wordcount < FILE\n"
    "Prints COUNT WORD for each word, the most frequent first and ties in\n"
    "byte order. A word is a run of bytes that are not ASCII white space.\n";

enum { MOST_LANES = 32 };

static size_t lanes;
static table tables[MOST_LANES + 1][MOST_LANES]; /* the last row is for words that were cut */

static weir_status count(void *row, void *item) {
    weir_bytes *text = item;
    if (!count_words(row, lanes, text->data, text->size)) return WEIR_ENOMEM;
    weir_bytes_release(text);
    return WEIR_OK;
}

/* The ends of the items, joined up. */
typedef struct scraps {
    unsigned char *text;
    size_t size, capacity;
    bool begun; /* the first of them have been counted */
} scraps;

static bool scraps_add(scraps *self, const unsigned char *text, size_t size) {
    if (self->size + size >= self->capacity) {
        self->capacity = 2 * (self->size + size) + 1;
        unsigned char *larger = realloc(self->text, self->capacity);
        if (!larger) return false;
        self->text = larger;
    }
    memcpy(self->text + self->size, text, size);
    self->size += size;
    return true;
}

/* The first scraps are the start of the input, where a byte order mark would be. */
static weir_status scraps_count(scraps *self) {
    size_t size = self->size, skip = 0;
    if (!self->begun && size >= 2 && self->text[0] >= 0xfe && (self->text[0] ^ self->text[1]) == 1)
        return weir_fail(WEIR_EINVAL, "the text is in UTF-16 or UTF-32; convert it to UTF-8");
    if (!self->begun && size >= 3 && !memcmp(self->text, "\xef\xbb\xbf", 3)) skip = 3;
    self->begun = true;
    self->size = 0;
    bool counted = !size || count_words(tables[lanes], lanes, self->text + skip, size - skip);
    return counted ? WEIR_OK : WEIR_ENOMEM;
}

/* Narrows an item to its whole words, and counts the word that it completes. */
static weir_status trim(void *state, void *item, void *result) {
    scraps *self = state;
    weir_bytes *text = item;
    size_t start = 0, end = text->size;
    while (start < end && !is_space(text->data[start])) start++;
    while (start < end && !is_space(text->data[end - 1])) end--;
    if (!scraps_add(self, text->data, start)) return WEIR_ENOMEM;
    if (start < end) {
        weir_status status = scraps_count(self);
        if (status != WEIR_OK) return status;
        if (!scraps_add(self, text->data + end, text->size - end)) return WEIR_ENOMEM;
    }
    *(weir_bytes *)result = (weir_bytes){text->data + start, end - start, text->owner};
    return WEIR_OK;
}

static weir_status count_last(void *state, weir_status outcome) {
    scraps *self = state;
    if (outcome == WEIR_OK) outcome = scraps_count(self);
    free(self->text);
    return outcome;
}

static void build_counting(weir_graph *graph) {
    weir_callback_options trimming = {
        .name = "trim", .capacity = 8, .state_size = sizeof(scraps), .finish = count_last};
    weir_out *text = weir_read_fd(graph, STDIN_FILENO, NULL), *dealt[MOST_LANES];
    text = weir_map(text, &weir_bytes_type, trim, NULL, &trimming);
    weir_show_progress(graph, text, "blocks");
    weir_balance(text, dealt, lanes, &(weir_operator_options){.capacity = 2});
    for (size_t i = 0; i < lanes; i++)
        weir_for_each(dealt[i], count, tables[i],
                      &(weir_callback_options){.name = "count", .capacity = 4});
}

/* A lane that hands out the words of one column, which it first gathers in the top table. */
typedef struct column {
    table *top;
    size_t next;
} column;

static weir_status sort_column(void *top, void *state) {
    table *self = ((column *)state)->top = top;
    for (size_t row = 1; row <= lanes; row++)
        if (!table_merge(self, &tables[row][self - tables[0]])) return WEIR_ENOMEM;
    table_sort(self);
    return WEIR_OK;
}

static weir_status next_word(void *state, void *result) {
    column *self = state;
    if (self->next == self->top->used) return WEIR_DONE;
    *(word *)result = self->top->slots[self->next++];
    return WEIR_OK;
}

static int compare(void *context, const void *a, const void *b) { return word_order(a, b); }

static weir_status print(void *context, void *item) {
    weir_bundle *batch = item;
    bool printed = print_words(weir_bundle_items(batch), batch->count);
    return printed ? WEIR_OK : weir_fail_errno(errno, "write to standard output");
}

static void build_sorting(weir_graph *graph) {
    weir_callback_options sorting = {
        .name = "sort", .state_size = sizeof(column), .init = sort_column};
    weir_callback_options printing = {.name = "print", .blocking = true};
    weir_out *sorted[MOST_LANES];
    for (size_t i = 0; i < lanes; i++)
        sorted[i] = weir_generate(graph, WEIR_TYPE(word), next_word, &tables[0][i], &sorting);
    weir_out *words = weir_merge_sorted(graph, sorted, lanes, compare, NULL, NULL);
    weir_for_each(weir_batch(words, 4096, WEIR_NEVER, NULL), print, NULL, &printing);
}

static bool run(weir_runtime *runtime, void (*build)(weir_graph *graph)) {
    weir_graph *graph = weir_graph_new(&(weir_graph_options){.runtime = runtime});
    build(graph);
    bool succeeded = weir_graph_run(graph) == WEIR_OK;
    if (!succeeded) fprintf(stderr, "weir-wordcount: %s\n", weir_graph_message(graph));
    weir_graph_free(graph);
    return succeeded;
}

int main(int argc, char **argv) {
    if (argc > 1) {
        bool asked = !strcmp(argv[1], "--help") || !strcmp(argv[1], "-h");
        fputs(usage, asked ? stdout : stderr);
        return asked ? 0 : 2;
    }
    weir_runtime *runtime = weir_runtime_new(NULL);
    if (!runtime) {
        fprintf(stderr, "weir-wordcount: %s\n", weir_last_error()->message);
        return 1;
    }
    lanes = weir_runtime_workers(runtime);
    if (lanes > MOST_LANES) lanes = MOST_LANES;
    bool succeeded = run(runtime, build_counting) && run(runtime, build_sorting);
    weir_runtime_free(runtime);
    for (size_t row = 0; row <= lanes; row++)
        for (size_t i = 0; i < lanes; i++) table_free(&tables[row][i]);
    return !succeeded;
}
