/* A table of words and their counts. It knows nothing of threads, or of weir. */
#ifndef WORDCOUNT_H
#define WORDCOUNT_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct word {
    const unsigned char *text;
    size_t size;
    uint64_t hash, count;
} word;

/* The words' text is kept in a list of pages. */
typedef struct page {
    struct page *next;
    size_t left;
    unsigned char text[];
} page;

/* Open addressing, at most half full while it counts. All zero is an empty table. */
typedef struct table {
    _Alignas(64) word *slots;
    size_t capacity, used;
    page *pages;
} table;

static inline bool is_space(unsigned char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }

static inline word *table_find(const table *self, const word *key) {
    for (size_t i = key->hash;; i++) {
        word *slot = &self->slots[i & (self->capacity - 1)];
        if (!slot->count || (slot->hash == key->hash && slot->size == key->size &&
                             !memcmp(slot->text, key->text, key->size)))
            return slot;
    }
}

/* Makes room for `count` words. This and the others return false for lack of memory. */
static bool table_reserve(table *self, size_t count) {
    table old = *self;
    size_t capacity = old.capacity ? old.capacity : 64;
    while (capacity < 2 * count) capacity *= 2;
    if (capacity == old.capacity) return true;
    word *slots = aligned_alloc(64, capacity * sizeof *slots);
    if (!slots) return false;
    self->slots = memset(slots, 0, capacity * sizeof *slots);
    self->capacity = capacity;
    for (size_t i = 0; i < old.capacity; i++)
        if (old.slots[i].count) *table_find(self, &old.slots[i]) = old.slots[i];
    free(old.slots);
    return true;
}

static const unsigned char *table_keep(table *self, const word *key) {
    if (!self->pages || self->pages->left < key->size) {
        size_t size = key->size + (self->capacity < 65536 ? self->capacity : 65536);
        page *fresh = malloc(sizeof *fresh + size);
        if (!fresh) return NULL;
        fresh->next = self->pages;
        fresh->left = size;
        self->pages = fresh;
    }
    self->pages->left -= key->size;
    return memcpy(self->pages->text + self->pages->left, key->text, key->size);
}

/* Counts the words of `text`, each in the one of `parts` tables that its hash chooses. */
static inline bool count_words(table *tables, size_t parts, const unsigned char *text,
                               size_t size) {
    for (size_t at = 0; at < size; at++) {
        word key = {.text = text + at, .hash = UINT64_C(0xcbf29ce484222325)};
        for (; at < size && !is_space(text[at]); at++)
            key.hash = (key.hash ^ text[at]) * UINT64_C(0x9e3779b97f4a7c15);
        key.size = (size_t)(text + at - key.text);
        if (!key.size) continue;
        key.hash ^= key.hash >> 32;
        table *self = &tables[(key.hash >> 32) * parts >> 32];
        if (2 * self->used >= self->capacity && !table_reserve(self, self->used + 1)) return false;
        word *slot = table_find(self, &key);
        if (!slot->count) {
            key.text = table_keep(self, &key);
            if (!key.text) return false;
            *slot = key;
            self->used++;
        }
        slot->count++;
    }
    return true;
}

/* Adds the counts of `other`, which must be kept for its text. */
static inline bool table_merge(table *self, const table *other) {
    /* Most words are in both. If none is, the table ends up seven eighths full, which will do. */
    if (!table_reserve(self, (self->used + other->used) * 4 / 7 + 1)) return false;
    for (size_t i = 0; i < other->capacity; i++) {
        word key = other->slots[i];
        if (!key.count) continue;
        word *slot = table_find(self, &key);
        self->used += !slot->count;
        key.count += slot->count;
        *slot = key;
    }
    return true;
}

/* The most frequent first, and ties in byte order. */
static int word_order(const void *left, const void *right) {
    const word *a = left, *b = right;
    if (a->count != b->count) return a->count > b->count ? -1 : 1;
    int order = memcmp(a->text, b->text, a->size < b->size ? a->size : b->size);
    return order ? order : (a->size > b->size) - (a->size < b->size);
}

/* Turns the table into a sorted array: the first `used` of its slots. */
static inline void table_sort(table *self) {
    for (size_t from = 0, to = 0; from < self->capacity; from++)
        if (self->slots[from].count) self->slots[to++] = self->slots[from];
    if (self->used) qsort(self->slots, self->used, sizeof(word), word_order);
}

static inline bool print_words(const word *words, size_t count) {
    flockfile(stdout);
    for (const word *self = words; count--; self++) {
        char digits[20], *end = digits;
        for (uint64_t rest = self->count; rest; rest /= 10) *end++ = (char)('0' + rest % 10);
        while (end > digits) putchar_unlocked(*--end);
        putchar_unlocked(' ');
        fwrite(self->text, self->size, 1, stdout);
        putchar_unlocked('\n');
    }
    funlockfile(stdout);
    return !fflush(stdout) && !ferror(stdout);
}

static inline void table_free(table *self) {
    free(self->slots);
    for (page *next; self->pages; self->pages = next) {
        next = self->pages->next;
        free(self->pages);
    }
}

#endif
