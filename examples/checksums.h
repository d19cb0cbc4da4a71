/* The part of weir-checksums that has nothing to do with weir: hashing, and the line for a file. */
#ifndef WEIR_EXAMPLES_CHECKSUMS_H
#define WEIR_EXAMPLES_CHECKSUMS_H

/* These calls cannot fail, and share no lock, as the newer ones do. */
#define OPENSSL_API_COMPAT 10101

#include <fcntl.h>
#include <openssl/sha.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { SUM_SIZE = SHA256_DIGEST_LENGTH };

static inline void hash_bytes(const void *data, size_t size, unsigned char sum[SUM_SIZE]) {
    SHA256_CTX state;
    SHA256_Init(&state);
    SHA256_Update(&state, data, size);
    SHA256_Final(sum, &state);
}

/* False, with errno set, if a read fails. */
static inline bool hash_descriptor(int fd, unsigned char sum[SUM_SIZE]) {
    unsigned char buffer[64 << 10];
    SHA256_CTX state;
    SHA256_Init(&state);
    ssize_t got;
    while ((got = read(fd, buffer, sizeof buffer)) > 0) SHA256_Update(&state, buffer, (size_t)got);
    SHA256_Final(sum, &state);
    return got == 0;
}

/* The most bytes in the line for a path of this size. */
static inline size_t line_size(size_t path_size) { return 2 * (SUM_SIZE + path_size) + 4; }

/* Returns the size of the line. One whose path needs escapes starts with a backslash. */
static inline size_t format_line(char *line, const unsigned char sum[SUM_SIZE], const char *path) {
    char *end = line;
    if (strpbrk(path, "\\\n\r")) *end++ = '\\';
    for (int i = 0; i < 2 * SUM_SIZE; i++)
        *end++ = "0123456789abcdef"[sum[i / 2] >> (i % 2 ? 0 : 4) & 15];
    *end++ = ' ';
    *end++ = ' ';
    for (; *path; path++) {
        if (*path == '\\' || *path == '\n' || *path == '\r') *end++ = '\\';
        *end++ = (char)(*path == '\n' ? 'n' : *path == '\r' ? 'r' : *path);
    }
    *end++ = '\n';
    return (size_t)(end - line);
}

#endif
