#include "support_file.h"

#include <sys/stat.h>

void make_file(const char *path, size_t size) {
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0644);
    pattern_write(fd, size);
    close(fd);
}

void assert_pattern_in(int fd, size_t size) {
    int error;
    assert_int_equal(pattern_read(fd, &error), size);
    assert_int_equal(error, 0);
    close(fd);
}

void assert_file(const char *path, size_t size) { assert_pattern_in(open(path, O_RDONLY), size); }

void assert_no_temporary(void) { assert_int_equal(test_run("ls -A | grep weir-").status, 1); }

void assert_received(const received *got, size_t size) {
    assert_int_equal(got->size, size);
    assert_true(got->is_pattern);
}

ends make_pipe(void) {
    int fds[2];
    assert_int_equal(pipe(fds), 0);
    return (ends){fds[0], fds[1]};
}

ends make_fifo(const char *path) {
    assert_int_equal(mkfifo(path, 0600), 0);
    int reader = open(path, O_RDONLY | O_NONBLOCK);
    assert_int_equal(fcntl(reader, F_SETFL, 0), 0);
    return (ends){reader, open(path, O_WRONLY)};
}

void close_ends(ends fds) {
    close(fds.read);
    close(fds.write);
}

ends make_terminal(void) {
    int user = posix_openpt(O_RDWR | O_NOCTTY);
    assert_int_equal(unlockpt(user), 0);
    return (ends){open(ptsname(user), O_RDWR | O_NOCTTY), user};
}
