/* What the tests of files, pipes and terminals share. */
#ifndef WEIR_TESTS_IO_SUPPORT_FILE_H
#define WEIR_TESTS_IO_SUPPORT_FILE_H

#include "support.h"

enum { SIZE = 1000003 };

/* Makes a file of `size` bytes of the pattern. */
void make_file(const char *path, size_t size);

/* Each asserts that just `size` bytes of the pattern are there. The first closes `fd`. */
void assert_pattern_in(int fd, size_t size);
void assert_file(const char *path, size_t size);
void assert_received(const received *got, size_t size);

/* Asserts that no writer has left its hidden file in the current directory. */
void assert_no_temporary(void);

typedef struct ends {
    int read, write;
} ends;

ends make_pipe(void);
ends make_fifo(const char *path);
void close_ends(ends fds);

/* The program's side of a pseudo-terminal is `read`, and the user's is `write`. */
ends make_terminal(void);

#endif
