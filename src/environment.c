/* Ties what the environment asks for to each graph that has no parent.
 *
 * The first graph to end replaces a file, and the later ones of the process add to it. That takes
 * the library's only global state, which a program that sets none of the variables never touches.
 */
#include "inspect/monitor.h"
#include "inspect/trace.h"
#include "run/run.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>
#include <weir/inspect.h>

enum { REPORT, DOT, TRACE, OUTPUTS };

static const char *const variables[OUTPUTS] = {"WEIR_REPORT", "WEIR_DOT", "WEIR_TRACE"};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static unsigned written[OUTPUTS]; /* graphs, under the mutex */
static bool complained[OUTPUTS];

static const char *path_of(size_t output) {
    const char *path = secure_getenv(variables[output]);
    return path && *path ? path : NULL;
}

static void complain(size_t output) {
    if (!complained[output]) {
        weir__text text = {0};
        weir__say(&text, "weir: %s=", variables[output]);
        weir__say_name(&text, WEIR__PROSE, path_of(output));
        weir__say(&text, ": %s\n", weir_last_error()->message);
        weir__text_print(&text, WEIR_OK, stderr);
    }
    complained[output] = true;
}

static bool is_open_as(const char *path, int fd) {
    struct stat named, held;
    return !stat(path, &named) && !fstat(fd, &held) && named.st_dev == held.st_dev &&
           named.st_ino == held.st_ino;
}

/* Opening /dev/stderr anew would empty the log that it leads to, and a FIFO would wait. */
static int open_output(const char *path, bool first) {
    for (int fd = STDERR_FILENO; fd >= STDOUT_FILENO; fd--)
        if (is_open_as(path, fd)) return fcntl(fd, F_DUPFD_CLOEXEC, 0);
    int fd = open(
        path, O_WRONLY | O_CREAT | O_CLOEXEC | O_NOCTTY | O_NONBLOCK | (first ? O_TRUNC : 0), 0666);
    if (fd >= 0) {
        fcntl(fd, F_SETFL, 0);
        lseek(fd, 0, SEEK_END);
    }
    return fd;
}

/* Goes back over the end of the trace so far, if that can be done, so that it stays one array. */
static bool reopen_trace(const char *path, FILE *file) {
    off_t tail = sizeof WEIR__TRACE_TAIL - 1;
    return !is_open_as(path, STDOUT_FILENO) && !is_open_as(path, STDERR_FILENO) &&
           !fseeko(file, -tail, SEEK_END);
}

static weir_status print(weir_graph *graph, size_t output, const char *path, FILE *file) {
    bool first = !written[output];
    if (output == TRACE)
        return weir__print_trace(graph,
                                 first || !reopen_trace(path, file) ? WEIR__TRACE_HEAD : ",\n",
                                 written[output] + 1, file);
    if (!first) fputs("\n", file);
    return output == REPORT ? weir_print_report(graph, file) : weir_print_dot(graph, file);
}

static weir_status write_output(weir_graph *graph, size_t output, const char *path) {
    int fd = open_output(path, !written[output]);
    FILE *file = fd < 0 ? NULL : fdopen(fd, "w");
    if (!file) {
        weir_status status = weir_fail_errno(errno, "open");
        if (fd >= 0) close(fd);
        return status;
    }
    weir_status status = print(graph, output, path, file);
    if (fclose(file) && status == WEIR_OK) status = weir_fail_errno(errno, "close");
    written[output] += status == WEIR_OK;
    return status;
}

static void write_all(weir_graph *graph) {
    pthread_mutex_lock(&mutex);
    for (size_t i = 0; i < OUTPUTS; i++) {
        const char *path = path_of(i);
        if (path && write_output(graph, i, path) != WEIR_OK) complain(i);
    }
    pthread_mutex_unlock(&mutex);
}

void weir__graph_meets_environment(weir_graph *graph) {
    size_t asked = 0;
    while (asked < OUTPUTS && !path_of(asked)) asked++;
    if (asked == OUTPUTS || weir__monitor_start(graph, path_of(TRACE), write_all) == WEIR_OK)
        return;
    pthread_mutex_lock(&mutex);
    complain(asked);
    pthread_mutex_unlock(&mutex);
}
