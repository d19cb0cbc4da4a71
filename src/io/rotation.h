/* The files that have had one name, one after another: finding them, and hearing of changes. */
#ifndef WEIR_IO_ROTATION_H
#define WEIR_IO_ROTATION_H

#include <limits.h>
#include <weir/follow.h>

typedef struct rotation {
    int events; /* an inotify instance, which is the caller's */
    const char *path;
    char target[PATH_MAX]; /* `path`, or where its symbolic links lead */
} rotation;

/* One of those files. With no `fd` it is only a moment, `place.birth`, after which others came. */
typedef struct log_file {
    int fd;
    int watch; /* in `events` */
    weir_file_place place;
} log_file;

#define NO_LOG_FILE ((log_file){.fd = -1, .watch = -1})

/* The start of the file at `path`, or if its directory has none, the present moment. */
weir_status weir__rotation_start(const char *path, weir_file_place *place);

/* Updates `target`, and sees to it that an event comes when the name is given to another file, or
 * when the file that has it grows. Call it before either of the next two. */
weir_status weir__rotation_watch(rotation *self);

/* Opens and watches the file of `file->place`, under any name beside the target, if it is there. */
weir_status weir__rotation_find(const rotation *self, log_file *file);

/* Opens and watches the first file after `current` that has been written to, if there is one.
 * `previous` came before. `*missed` says whether one between the two has been compressed. */
weir_status weir__rotation_next(const rotation *self, const log_file *current,
                                const log_file *previous, log_file *next, bool *missed);

/* Closes a file, if it is open, and makes it NO_LOG_FILE. */
void weir__rotation_close(const rotation *self, log_file *file);

#endif
