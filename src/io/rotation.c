/* A rotation renames several files in a row, and a directory cannot be read as of one moment. So it
 * is scanned until two scans agree, and the file that they choose must still be the same when it is
 * open. */
#include "rotation.h"
#include "hash.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { MOST_LINKS = 40 };

/* In "app.log.12" the number counts rotations since. A longer one is a date or a time. */
enum { MOST_COUNT_DIGITS = 3 };

/* Removing or replacing a file changes its count of links, which is an attribute. */
#define FILE_EVENTS (IN_MODIFY | IN_ATTRIB | IN_MOVE_SELF | IN_DONT_FOLLOW)

typedef struct entry {
    uint64_t inode, birth, modified;
    bool regular, empty;
    char name[NAME_MAX + 1]; /* "": none */
} entry;

static uint64_t nanoseconds(struct statx_timestamp time) {
    return (uint64_t)time.tv_sec * WEIR_SECOND + time.tv_nsec;
}

/* Fills in all but the name. False sets errno. */
static bool examine(int directory, const char *path, int flags, entry *found) {
    struct statx info;
    if (statx(directory, path, flags, STATX_BASIC_STATS | STATX_BTIME, &info)) return false;
    found->inode = info.stx_ino;
    found->birth = info.stx_mask & STATX_BTIME ? nanoseconds(info.stx_btime) : 0;
    found->modified = nanoseconds(info.stx_mtime);
    found->regular = S_ISREG(info.stx_mode);
    found->empty = !info.stx_size;
    return true;
}

/* An inode's number is soon given to another file, and a device's can change with a reboot. */
static bool is_same(const entry *file, uint64_t inode, uint64_t birth) {
    return file->inode == inode && file->birth == birth;
}

static const char *base_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

/* The path of `name` in the directory of `path`. False sets errno. */
static bool beside(const char *path, const char *name, char result[PATH_MAX]) {
    int length = *name == '/' ? 0 : (int)(base_name(path) - path);
    errno = ENAMETOOLONG;
    return snprintf(result, PATH_MAX, "%.*s%s", length, path, name) < PATH_MAX;
}

static weir_status not_regular(const char *path) {
    return weir_fail(WEIR_EINVAL, "cannot follow %s: it is not a regular file", path);
}

weir_status weir__rotation_start(const char *path, weir_file_place *place) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME_COARSE, &now); /* the clock that stamps files */
    entry file;
    if (examine(AT_FDCWD, path, 0, &file)) {
        *place = (weir_file_place){.inode = file.inode, .birth = file.birth};
        return file.regular ? WEIR_OK : not_regular(path);
    }
    char directory[PATH_MAX];
    if (errno != ENOENT || !*path || !beside(path, ".", directory) || access(directory, F_OK))
        return weir_fail_errno(errno, "follow %s", path);
    *place = (weir_file_place){.birth = (uint64_t)now.tv_sec * WEIR_SECOND + (uint64_t)now.tv_nsec};
    return WEIR_OK;
}

static weir_status cannot_watch(const char *path, int error) {
    return weir_fail_errno(error, "watch %s%s", path,
                           error == ENOSPC ? ", past the sysctl fs.inotify.max_user_watches" : "");
}

/* Returns 0 or an errno. */
static int add_watch(const rotation *self, const char *path, uint32_t events) {
    return inotify_add_watch(self->events, path, events) < 0 ? errno : 0;
}

static bool is_out_of_reach(int error) { return error == ENOENT || error == EACCES; }

/* Watches each directory on the way to the target, from the top. Any of them may be made anew. */
static weir_status watch_directories(rotation *self, uint32_t events) {
    int error = add_watch(self, *self->target == '/' ? "/" : ".", events);
    for (char *slash = self->target;
         (!error || is_out_of_reach(error)) && (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        error = add_watch(self, self->target, events);
        *slash = '/';
    }
    return !error || is_out_of_reach(error) ? WEIR_OK : cannot_watch(self->target, error);
}

/* What goes on in the directories wakes us only while the target itself cannot be watched: because
 * it is missing, or has been made and not yet given its permissions. */
static weir_status watch_target(rotation *self) {
    for (int error = add_watch(self, self->target, FILE_EVENTS), former;;) {
        if (error && !is_out_of_reach(error)) return cannot_watch(self->target, error);
        uint32_t events = IN_MOVE_SELF | (error ? IN_CREATE | IN_MOVED_TO : 0) |
                          (error == EACCES ? IN_ATTRIB | IN_MODIFY : 0);
        weir_status status = watch_directories(self, events);
        former = error;
        error = add_watch(self, self->target, FILE_EVENTS);
        if (status != WEIR_OK || error == former) return status;
    }
}

weir_status weir__rotation_watch(rotation *self) {
    snprintf(self->target, sizeof self->target, "%s", self->path);
    for (int links = 0; links < MOST_LINKS; links++) {
        weir_status status = watch_target(self);
        char text[PATH_MAX], next[PATH_MAX];
        ssize_t size = readlink(self->target, text, sizeof text - 1);
        if (status != WEIR_OK || size < 0) return status;
        text[size] = '\0';
        if (!beside(self->target, text, next)) return cannot_watch(self->path, errno);
        memcpy(self->target, next, sizeof next);
    }
    return cannot_watch(self->path, ELOOP);
}

/* A search of the target's directory. */
typedef struct search {
    const char *base; /* the target's name */
    entry known;      /* the file to find, or to find the successor of. Inode 0: only a moment */
    const weir_file_place *previous; /* NULL: it is `known` that is wanted */
    entry best;
    uint64_t archived; /* when the first compressed file after `known` was last written, or 0 */
    uint64_t sum;      /* of all that the choice rests on */
} search;

/* What follows the base and a number or a date in `name`, as in "app.log-2031-05-17", or NULL. */
static const char *after_number(const search *self, const char *name) {
    size_t length = strlen(self->base);
    if (strncmp(name, self->base, length) != 0) return NULL;
    const char *rest = name + length;
    if (!*rest || !strchr(".-_", *rest) || !strspn(rest + 1, "0123456789")) return NULL;
    return rest + strspn(rest, "0123456789.-_:TZ");
}

static bool is_rotated(const search *self, const char *name) {
    const char *rest = after_number(self, name);
    return rest && !*rest;
}

static bool is_compressed(const search *self, const char *name) {
    const char *rest = after_number(self, name);
    return rest && (!strcmp(rest, "gz") || !strcmp(rest, "bz2") || !strcmp(rest, "xz") ||
                    !strcmp(rest, "zst"));
}

static int compare(uint64_t a, uint64_t b) { return (a > b) - (a < b); }

/* Whether `a` had the name after `b`. Their times of birth and of last change say, unless a late
 * write, a copy or a coarse clock makes those disagree or tie. Then their names do. */
static bool is_later(const search *self, const entry *a, const entry *b) {
    if (!b->inode) return b->birth && (a->birth ? a->birth : a->modified) >= b->birth;
    int times = compare(a->birth, b->birth) + compare(a->modified, b->modified);
    if (times) return times > 0;
    if (!is_rotated(self, b->name)) return a->birth >= b->birth;
    bool counts = strlen(a->name) <= strlen(self->base) + 1 + MOST_COUNT_DIGITS;
    return counts ? strverscmp(a->name, b->name) < 0 : strverscmp(a->name, b->name) > 0;
}

static bool is_better(const search *self, const entry *file) {
    if (is_same(file, self->known.inode, self->known.birth)) return !self->previous;
    if (!self->previous || is_same(file, self->previous->inode, self->previous->birth))
        return false;
    /* While the new file is empty, the writer may well be at the old one still. */
    if (!strcmp(file->name, self->base))
        return !*self->best.name && (!file->regular || !file->empty || !self->known.inode);
    return file->regular && !file->empty && is_later(self, file, &self->known) &&
           (!is_rotated(self, self->best.name) || is_later(self, &self->best, file));
}

/* logrotate and gzip give a compressed file the time of the original's last change. If that is not
 * before its birth, something else made it, and the time says nothing. */
static void note_compressed(search *self, int directory, const char *name) {
    entry file;
    if (self->known.modified && examine(directory, name, 0, &file) &&
        file.modified > self->known.modified && file.modified < file.birth &&
        (!self->archived || file.modified < self->archived))
        self->archived = file.modified;
}

/* The name of `known` may come too late for this scan, but not for the one that confirms it. */
static void consider(search *self, int directory, const char *name) {
    if (is_compressed(self, name)) note_compressed(self, directory, name);
    bool related = !strcmp(name, self->base) || is_rotated(self, name);
    entry file = {0};
    if ((!related && self->previous) || !examine(directory, name, AT_SYMLINK_NOFOLLOW, &file))
        return;
    bool known = is_same(&file, self->known.inode, self->known.birth);
    if (!related && !known) return;
    snprintf(file.name, sizeof file.name, "%s", name);
    self->sum += hash_more(HASH_START + file.inode + file.birth + file.empty, name, strlen(name));
    if (known) memcpy(self->known.name, file.name, sizeof file.name);
    if (is_better(self, &file)) self->best = file;
}

static weir_status scan(const rotation *files, search *self) {
    self->best = (entry){0};
    self->sum = self->archived = 0;
    char path[PATH_MAX];
    DIR *directory = beside(files->target, ".", path) ? opendir(path) : NULL;
    if (directory) {
        for (const struct dirent *next; errno = 0, next = readdir(directory);)
            consider(self, dirfd(directory), next->d_name);
    }
    int error = errno;
    if (directory) closedir(directory);
    if (!error || error == ENOENT) return WEIR_OK;
    return weir_fail_errno(error, "look for the rotated files of %s", files->target);
}

/* WEIR_EAGAIN if the name is no longer that file's. */
static weir_status open_entry(const rotation *self, const entry *wanted, log_file *file) {
    char path[PATH_MAX];
    if (!beside(self->target, wanted->name, path)) return cannot_watch(self->target, errno);
    if (!wanted->regular) return not_regular(path);
    int watch = inotify_add_watch(self->events, path, FILE_EVENTS);
    if (watch < 0) return errno == ENOENT ? WEIR_EAGAIN : cannot_watch(path, errno);
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < 0) return errno == ENOENT ? WEIR_EAGAIN : weir_fail_errno(errno, "open %s", path);
    entry opened;
    if (!examine(fd, "", AT_EMPTY_PATH, &opened) ||
        !is_same(&opened, wanted->inode, wanted->birth)) {
        close(fd);
        return WEIR_EAGAIN;
    }
    file->fd = fd;
    file->watch = watch;
    file->place.inode = wanted->inode;
    file->place.birth = wanted->birth;
    return WEIR_OK;
}

static weir_status open_best(const rotation *files, search *self, log_file *file) {
    self->base = base_name(files->target);
    weir_status status = scan(files, self);
    while (status == WEIR_OK) {
        uint64_t sum = self->sum;
        status = scan(files, self);
        if (status != WEIR_OK || sum != self->sum) continue;
        weir_status opened = *self->best.name ? open_entry(files, &self->best, file) : WEIR_OK;
        if (opened != WEIR_EAGAIN) return opened;
    }
    return status;
}

static bool has_the_name(const rotation *self, const log_file *file, entry *target) {
    snprintf(target->name, sizeof target->name, "%.*s", NAME_MAX, base_name(self->target));
    return examine(AT_FDCWD, self->target, 0, target) &&
           is_same(target, file->place.inode, file->place.birth);
}

weir_status weir__rotation_find(const rotation *self, log_file *file) {
    if (!file->place.inode) return WEIR_OK;
    entry target;
    weir_status status =
        has_the_name(self, file, &target) ? open_entry(self, &target, file) : WEIR_EAGAIN;
    search query = {.known = {.inode = file->place.inode, .birth = file->place.birth}};
    return status == WEIR_EAGAIN ? open_best(self, &query, file) : status;
}

weir_status weir__rotation_next(const rotation *self, const log_file *current,
                                const log_file *previous, log_file *next, bool *missed) {
    *missed = false;
    entry target;
    if (has_the_name(self, current, &target)) return WEIR_OK;
    search query = {.known.birth = current->place.birth, .previous = &previous->place};
    if (current->fd >= 0 && !examine(current->fd, "", AT_EMPTY_PATH, &query.known))
        return weir_fail_errno(errno, "examine %s", self->path);
    weir_status status = open_best(self, &query, next);
    *missed = next->fd >= 0 && query.archived && query.archived < query.best.modified;
    return status;
}

void weir__rotation_close(const rotation *self, log_file *file) {
    if (file->fd >= 0) {
        inotify_rm_watch(self->events, file->watch);
        close(file->fd);
    }
    *file = NO_LOG_FILE;
}
