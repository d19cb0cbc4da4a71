/* The SHA-256 of every file in a tree, in order, as sha256sum prints it.
 *
 *     cc checksums.c $(pkg-config --cflags --libs weir-io libcrypto)   with checksums.h beside it
 */
#include "checksums.h"

#include <errno.h>
#include <sys/stat.h>
#include <weir/io.h>

static const char usage[] = "usage: weir-checksums DIRECTORY > SUMS\n";

enum { READERS = 4, LARGE_FILE = 1 << 20 };

typedef struct file {
    weir_bytes path, content;
    bool is_hashed; /* as it was read, for it is too large to hold */
    unsigned char sum[SUM_SIZE];
} file;

static void drop_file(file *f) {
    weir_bytes_release(&f->path);
    weir_bytes_release(&f->content);
}

static void weigh_file(const file *f, weir_weight *weight) {
    weir_bytes_weigh(&f->path, weight);
    weir_bytes_weigh(&f->content, weight);
}

WEIR_DEFINE_TYPE(file_type, file, drop_file, NULL, weigh_file);

/* Reads all of a small file, and returns false if it has grown, or does not tell its size. */
static bool read_whole(int fd, file *f) {
    struct stat info;
    if (fstat(fd, &info) || info.st_size >= LARGE_FILE ||
        weir_bytes_new(&f->content, (size_t)info.st_size + 1, NULL) != WEIR_OK)
        return false;
    if (pread(fd, f->content.data, f->content.size--, 0) == info.st_size) return true;
    weir_bytes_release(&f->content);
    return false;
}

WEIR_MAP(load, weir_bytes, file, void)(const weir_bytes *path, file *f, void *context) {
    int fd = open((const char *)path->data, O_RDONLY | O_CLOEXEC);
    if (fd < 0) return weir_fail_errno(errno, "open %s", path->data);
    *f = (file){.path = *path};
    f->is_hashed = !read_whole(fd, f);
    weir_status status = WEIR_OK;
    if (f->is_hashed && !hash_descriptor(fd, f->sum))
        status = weir_fail_errno(errno, "read %s", path->data);
    close(fd);
    return weir_kept(status);
}

WEIR_MAP(hash, file, weir_bytes, void)(const file *f, weir_bytes *line, void *context) {
    unsigned char sum[SUM_SIZE];
    if (!f->is_hashed) hash_bytes(f->content.data, f->content.size, sum);
    weir_status status = weir_bytes_new(line, line_size(f->path.size), NULL);
    if (status == WEIR_OK)
        line->size =
            format_line((char *)line->data, f->is_hashed ? f->sum : sum, (char *)f->path.data);
    return status;
}

int main(int argc, char **argv) {
    if (argc == 2 && strcmp(argv[1], "--help") == 0) return fputs(usage, stdout) < 0;
    if (argc != 2) return fputs(usage, stderr), 2;

    weir_graph *graph = weir_graph_new(NULL);
    weir_out *paths =
        weir_read_directory(graph, argv[1], &(weir_directory_options){.sorted = true});
    weir_out *files = weir_map_parallel(
        paths, load(NULL), &(weir_callback_options){.lanes = READERS, .blocking = true});
    weir_write_fd(weir_map_parallel(files, hash(NULL), NULL), STDOUT_FILENO, NULL);

    weir_status status = weir_graph_run(graph);
    if (status != WEIR_OK) fprintf(stderr, "weir-checksums: %s\n", weir_graph_message(graph));
    weir_graph_free(graph);
    return status != WEIR_OK;
}
