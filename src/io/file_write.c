/* Writing a descriptor, or a file that appears only when it is whole. */
#include "descriptor.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>
#include <weir/file.h>

typedef struct writer {
    descriptor sink;
    weir_in *in;
    bool append, keep_stopped;
    int directory; /* of `temporary` and `name`, or -1 when writing in place */
    char temporary[32], name[NAME_MAX + 1];
} writer;

static weir_status write_items(weir_actor *actor, void *state) {
    writer *self = state;
    gather items;
    weir__stream_gather(&items, self->in);
    if (!items.count) return weir_in_status(self->in);
    size_t written = 0;
    weir_status status =
        items.size ? weir__descriptor_write(&self->sink, &items, &written) : WEIR_OK;
    weir__stream_advance(&items, self->in, written);
    return status;
}

/* Opens the directory that the file is to be in, and finds its name there. False sets errno. */
static bool find_place(writer *self, bool exists) {
    const char *label = self->sink.label;
    char path[PATH_MAX];
    if (exists && !realpath(label, path)) return false;
    if (!exists) snprintf(path, sizeof path, "%s", label);
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    size_t length = strlen(name);
    if (!length || length >= sizeof self->name) {
        errno = length ? ENAMETOOLONG : ENOENT;
        return false;
    }
    memcpy(self->name, name, length + 1);
    self->directory = open(dirname(path), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return self->directory >= 0;
}

/* Makes the hidden file that is to replace `old`, which may be NULL. -1 sets errno. */
static int open_temporary(writer *self, const struct stat *old) {
    uint64_t noise;
    if (old && faccessat(AT_FDCWD, self->sink.label, W_OK, AT_EACCESS)) return -1;
    if (!find_place(self, old) || getrandom(&noise, sizeof noise, 0) < 0) return -1;
    snprintf(self->temporary, sizeof self->temporary, ".weir-%016" PRIx64, noise);
    int fd = openat(self->directory, self->temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                    old ? 0600 : 0666);
    if (fd < 0 || !old) return fd;
    /* The group's permissions must not pass to another group. Only root can keep the owner. */
    bool same_group = !fchown(fd, old->st_uid, old->st_gid) || !fchown(fd, (uid_t)-1, old->st_gid);
    fchmod(fd, old->st_mode & (same_group ? 0777 : 0707));
    return fd;
}

static int open_sink(writer *self) {
    struct stat old;
    bool exists = !stat(self->sink.label, &old);
    if (!exists && errno != ENOENT) return -1;
    if (!self->append && (!exists || S_ISREG(old.st_mode)))
        return open_temporary(self, exists ? &old : NULL);
    /* With O_NONBLOCK a FIFO that has no reader is ENXIO, not a wait that nothing interrupts. */
    int flags = O_WRONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;
    return open(self->sink.label, self->append ? flags | O_APPEND | O_CREAT : flags, 0666);
}

/* The first turn, which waits for no item, so that a bad path fails at once. */
static weir_status open_file(weir_actor *actor, void *state) {
    writer *self = state;
    weir_actor_become(actor, write_items);
    weir_port_switch(self->in, true);
    return weir__descriptor_adopt(&self->sink, open_sink(self));
}

static bool succeeded(const writer *self, weir_status outcome) {
    return outcome == WEIR_OK || (outcome == WEIR_STOPPED && self->keep_stopped);
}

static weir_status finish(weir_actor *actor, void *state, weir_status outcome) {
    writer *self = state;
    descriptor *sink = &self->sink;
    if (self->directory < 0) return weir__descriptor_close(sink, outcome);

    if (succeeded(self, outcome) && fsync(sink->fd))
        outcome = weir_fail_errno(errno, "sync %s", sink->label);
    outcome = weir__descriptor_close(sink, outcome);
    if (succeeded(self, outcome) &&
        renameat(self->directory, self->temporary, self->directory, self->name))
        outcome = weir_fail_errno(errno, "rename to %s", sink->label);
    /* The file has its name by now, so a directory that cannot be synced is no failure. */
    if (succeeded(self, outcome))
        fsync(self->directory);
    else if (sink->fd >= 0)
        unlinkat(self->directory, self->temporary, 0);
    close(self->directory);
    return outcome;
}

static void add_writer(weir_out *stream, bool by_name, const char *path, int fd,
                       const weir_write_options *given) {
    weir_write_options options = given ? *given : (weir_write_options){0};
    weir_graph *graph = stream_graph(stream);
    if (!by_name && (options.append || options.keep_stopped))
        weir_graph_fail(graph, weir_fail(WEIR_EINVAL, "only weir_write_file() has a use for "
                                                      "`append` or `keep_stopped`"));
    if (!options.capacity) stream = weir__stream_pack(stream);
    writer *self = weir__descriptor_new(graph, sizeof *self, true, by_name, path, fd);
    if (!self) return;
    self->append = options.append;
    self->keep_stopped = options.keep_stopped;
    self->directory = -1;
    weir_actor *actor = weir__descriptor_actor(graph, &self->sink, options.name,
                                               by_name ? open_file : write_items, finish);
    self->in = stream_consume(stream, actor, options.capacity);
    weir_port_switch(self->in, !by_name);
}

void weir_write_fd(weir_out *stream, int fd, const weir_write_options *options) {
    add_writer(stream, false, NULL, fd, options);
}

void weir_write_file(weir_out *stream, const char *path, const weir_write_options *options) {
    add_writer(stream, true, path, -1, options);
}
