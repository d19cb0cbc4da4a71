#include "output.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define WRITING (O_WRONLY | O_CREAT | O_CLOEXEC | O_NOCTTY)

/* Standard error or output, if that is open on the path's file, or else -1. */
static int standard_descriptor(const char *path) {
    struct stat named, held;
    for (int fd = STDERR_FILENO; fd >= STDOUT_FILENO; fd--)
        if (!stat(path, &named) && !fstat(fd, &held) && named.st_dev == held.st_dev &&
            named.st_ino == held.st_ino)
            return fd;
    return -1;
}

bool weir__is_stream(const char *path) {
    struct stat info;
    return !stat(path, &info) && (!S_ISREG(info.st_mode) || standard_descriptor(path) >= 0);
}

static FILE *file_of(int fd) {
    FILE *file = fd < 0 ? NULL : fdopen(fd, "w");
    if (file) return file;
    weir_fail_errno(errno, "open");
    if (fd >= 0) close(fd);
    return NULL;
}

/* Opening /dev/stderr anew would empty the log that it leads to, and a FIFO would wait. */
FILE *weir__open_output(const char *path, bool fresh) {
    int fd = standard_descriptor(path);
    if (fd >= 0) return file_of(fcntl(fd, F_DUPFD_CLOEXEC, 0));
    fd = open(path, WRITING | O_NONBLOCK | (fresh ? O_TRUNC : 0), 0666);
    if (fd >= 0) {
        fcntl(fd, F_SETFL, 0);
        lseek(fd, 0, SEEK_END);
    }
    return file_of(fd);
}

weir_status weir__close_output(FILE *file, weir_status status) {
    return fclose(file) && status == WEIR_OK ? weir_fail_errno(errno, "close") : status;
}

static weir_status write_and_close(FILE *file, weir__text *text) {
    if (file) return weir__close_output(file, weir__text_print(text, WEIR_OK, file));
    weir__text_free(text);
    return weir_last_error()->status;
}

/* Opens a new file beside `target`, with the mode of that if it exists. Its name does not end as
 * the target's does, so a collector passes it over. */
static int open_beside(const char *target, char *name, size_t size) {
    if ((size_t)snprintf(name, size, "%s.%ld.tmp", target, (long)getpid()) >= size) return -1;
    unlink(name); /* which a killed process with this number may have left */
    int fd = open(name, WRITING | O_EXCL, 0666);
    struct stat info;
    if (fd >= 0 && !stat(target, &info)) fchmod(fd, info.st_mode & 0777);
    return fd;
}

weir_status weir__replace_file(const char *path, weir__text *text) {
    char resolved[PATH_MAX], temporary[PATH_MAX];
    const char *target = realpath(path, resolved) ? resolved : path;
    struct stat info;
    bool dangles = !lstat(target, &info) && S_ISLNK(info.st_mode);
    int fd = dangles ? -1 : open_beside(target, temporary, sizeof temporary);
    /* The file may be writable though its folder is not. */
    if (fd < 0) return write_and_close(weir__open_output(path, true), text);
    weir_status status = write_and_close(file_of(fd), text);
    if (status == WEIR_OK && rename(temporary, target)) status = weir_fail_errno(errno, "rename");
    if (status != WEIR_OK) unlink(temporary);
    return status;
}
