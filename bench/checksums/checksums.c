/* What weir-checksums is measured against: one thread, one loop, and the same hash. */
#include "../../examples/checksums.h"

#include <fts.h>
#include <limits.h>

static int by_name(const FTSENT **a, const FTSENT **b) {
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

static bool print_sum(const char *path) {
    static char line[2 * (SUM_SIZE + PATH_MAX) + 4];
    unsigned char sum[SUM_SIZE];
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0) return false;
    bool good = hash_descriptor(fd, sum);
    close(fd);
    return good && fwrite(line, format_line(line, sum, path), 1, stdout);
}

int main(int argc, char **argv) {
    FTS *walk =
        argc == 2 ? fts_open(argv + 1, FTS_PHYSICAL | FTS_NOCHDIR | FTS_NOSTAT, by_name) : NULL;
    if (!walk) return fputs("usage: weir-bench-checksums DIRECTORY\n", stderr), 2;
    for (const FTSENT *entry; (entry = fts_read(walk));) {
        if ((entry->fts_info != FTS_NSOK && entry->fts_info != FTS_F) || print_sum(entry->fts_path))
            continue;
        perror(entry->fts_path);
        return 1;
    }
    return fts_close(walk) || fflush(stdout);
}
