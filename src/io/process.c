/* A child process. The reader starts it, reads its output, and ends and reaps it. The writer feeds
 * it through a pipe that is made beforehand. A link from the writer to the reader carries no items:
 * it takes the input's error downstream, and the output's cancellation upstream.
 *
 * uv_spawn() would install a handler for SIGCHLD. A pidfd tells of the exit without one. */
#include "descriptor.h"
#include "slicer.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>
#include <weir/process.h>

enum { BUFFER_SIZE = 128 << 10, SMALLEST_READ = 32 << 10 };

#define GRACE WEIR_SECOND

typedef struct process process;

typedef struct feeder {
    descriptor pipe;
    weir_in *in;
    process *child;
} feeder;

struct process {
    descriptor output;
    weir_out *out;
    slicer items;
    char **arguments, **environment;
    char *directory;
    weir_time grace;
    int input;   /* the child's end of the pipe, until it has started, or -1 */
    pid_t pid;   /* 0: it has not started, or has been reaped */
    int exit_fd; /* readable once it has exited, or -1 */

    feeder *writer;    /* or NULL */
    weir_in *ending;   /* the link from that */
    atomic_int fed;    /* WEIR_DONE, or how the input ended if it was not complete */
    atomic_int actors; /* that have not finished */
};

/* Each actor touches the other's descriptor, so the last to finish closes what is left. */
static weir_status let_go(process *self, weir_status outcome) {
    if (atomic_fetch_sub(&self->actors, 1) > 1) return outcome;
    if (self->writer) weir__descriptor_close(&self->writer->pipe, WEIR_CANCELLED);
    return weir__descriptor_close(&self->output, outcome);
}

/* The writer. */

static weir_status feed(weir_actor *actor, void *state) {
    feeder *self = state;
    weir_status status = weir__descriptor_write_items(&self->pipe, self->in);
    return status == WEIR_ESYSTEM && weir_last_error()->errnum == EPIPE ? WEIR_DONE : status;
}

static weir_status finish_writer(weir_actor *actor, void *state, weir_status outcome) {
    feeder *self = state;
    if (outcome != WEIR_OK) atomic_store(&self->child->fed, outcome);
    if (outcome < 0) {
        weir__descriptor_interrupt(&self->child->output);
    } else {
        close(self->pipe.fd);
        self->pipe.owned = false;
    }
    return let_go(self->child, outcome);
}

/* The reader. */

static weir_status await_error(weir_actor *actor, void *state) {
    return weir_in_status(((process *)state)->ending);
}

/* Discards the output meanwhile, for a child that writes as it ends would wait on a full pipe. */
static void await_grace(process *self) {
    struct pollfd waits[] = {{self->exit_fd, POLLIN, 0}, {self->output.fd, POLLIN, 0}};
    for (weir_time left = self->grace, deadline = weir_after(left); left > 0 && !waits[0].revents;
         left = deadline - weir_now()) {
        struct timespec wait = {left / WEIR_SECOND, left % WEIR_SECOND};
        if (ppoll(waits, 2, &wait, NULL) < 0 && errno != EINTR) return;
        char discarded[PIPE_BUF];
        if (waits[1].revents && !read(waits[1].fd, discarded, sizeof discarded)) waits[1].fd = -1;
    }
}

/* Signals go to the group, whose number is not given to another before its leader is reaped. */
static void end_child(process *self) {
    if (!self->pid) return;
    kill(-self->pid, SIGTERM);
    kill(-self->pid, SIGCONT);
    await_grace(self);
    kill(-self->pid, SIGKILL);
    kill(self->pid, SIGKILL); /* it may have left the group */
    while (waitpid(self->pid, NULL, 0) < 0 && errno == EINTR) continue;
    self->pid = 0;
}

/* What a turn returns for `status`, unless the input has failed. */
static weir_status unless_input_failed(process *self, weir_status status) {
    if (atomic_load(&self->fed) >= 0) return status;
    end_child(self);
    weir_port_switch(self->ending, true);
    weir_actor_become(self->output.actor, await_error);
    return WEIR_OK;
}

static weir_status reaped_elsewhere(process *self) {
    self->pid = 0;
    return weir_fail(
        WEIR_EFAIL,
        "cannot learn how %s ended: SIGCHLD is ignored, or another wait() has taken the child",
        self->arguments[0]);
}

static weir_status reap(process *self) {
    const char *name = self->arguments[0];
    int status;
    if (waitpid(self->pid, &status, 0) < 0) return reaped_elsewhere(self);
    self->pid = 0;
    if (WIFSIGNALED(status))
        return weir_fail(WEIR_EFAIL, "%s was killed by signal %d (%s)", name, WTERMSIG(status),
                         strsignal(WTERMSIG(status)));
    if (WEXITSTATUS(status))
        return weir_fail(WEIR_EFAIL, "%s exited with status %d", name, WEXITSTATUS(status));
    return atomic_load(&self->fed);
}

static weir_status await_exit(weir_actor *actor, void *state) {
    process *self = state;
    weir_status status = weir__descriptor_wait_on(&self->output, self->exit_fd, -1);
    return unless_input_failed(self, status == WEIR_OK ? reap(self) : status);
}

static weir_status read_output(weir_actor *actor, void *state) {
    process *self = state;
    weir_bytes *space = &self->items.space;
    size_t size = 0;
    weir_status status = slicer_reserve(&self->items, SMALLEST_READ);
    if (status == WEIR_OK)
        status = weir__descriptor_read(&self->output, space->data, space->size, &size);
    if (size) {
        weir_bytes item = slicer_cut(&self->items, size);
        weir_put(self->out, &item);
    }
    if (status == WEIR_DONE) weir_actor_become(actor, await_exit);
    return unless_input_failed(self, status == WEIR_DONE ? WEIR_OK : status);
}

/* Returns 0 or an errno. What the program blocks is not the child's affair, nor that it ignores
 * SIGPIPE, as servers do. */
static int spawn(process *self, int output) {
    sigset_t none, reset;
    sigemptyset(&none);
    sigemptyset(&reset);
    sigaddset(&reset, SIGPIPE);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &reset);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK |
                                              POSIX_SPAWN_SETSIGDEF);

    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    int error =
        self->input < 0
            ? posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0)
            : posix_spawn_file_actions_adddup2(&actions, self->input, STDIN_FILENO);
    if (!error) error = posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    if (!error && self->directory)
        error = posix_spawn_file_actions_addchdir_np(&actions, self->directory);
    pid_t pid;
    if (!error)
        error = posix_spawnp(&pid, self->arguments[0], &actions, &attributes, self->arguments,
                             self->environment ? self->environment : environ);
    if (!error) self->pid = pid;
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return error;
}

/* Makes a pipe, of which `own` takes its end and the other is returned, or else -1. */
static int make_pipe(descriptor *own) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC)) {
        weir_fail_errno(errno, "make a pipe for %s", own->label);
        return -1;
    }
    own->fd = ends[own->writing];
    own->owned = true;
    own->kind = PIPE_KIND;
    fcntl(own->fd, F_SETFL, O_NONBLOCK);
    return ends[!own->writing];
}

static void close_if_open(int *fd) {
    if (*fd >= 0) close(*fd);
    *fd = -1;
}

static weir_status start(weir_actor *actor, void *state) {
    process *self = state;
    weir_actor_become(actor, read_output);
    int output = make_pipe(&self->output);
    if (output < 0) return WEIR_ESYSTEM;
    int error = spawn(self, output);
    close(output);
    if (error)
        return weir_fail_errno(error, "run %s%s%s", self->arguments[0],
                               self->directory ? " in " : "",
                               self->directory ? self->directory : "");
    close_if_open(&self->input);
    self->exit_fd = (int)syscall(SYS_pidfd_open, self->pid, 0);
    if (self->exit_fd >= 0) return WEIR_OK;
    if (errno == ESRCH) return reaped_elsewhere(self);
    return weir_fail_errno(errno, "watch the process of %s", self->arguments[0]);
}

static weir_status finish_reader(weir_actor *actor, void *state, weir_status outcome) {
    process *self = state;
    end_child(self);
    close_if_open(&self->input);
    close_if_open(&self->exit_fd);
    slicer_clear(&self->items);
    return let_go(self, outcome);
}

/* Building it. */

static char *copy_string(weir_graph *graph, const char *text) {
    char *copy = text ? weir_graph_alloc(graph, strlen(text) + 1) : NULL;
    return copy ? memcpy(copy, text, strlen(text) + 1) : NULL;
}

static char **copy_list(weir_graph *graph, const char *const *list) {
    if (!list) return NULL;
    size_t count = 0;
    while (list[count]) count++;
    char **copy = weir_graph_alloc(graph, (count + 1) * sizeof *copy);
    for (size_t i = 0; copy && i < count; i++) copy[i] = copy_string(graph, list[i]);
    return copy;
}

static void add_writer(process *self, weir_graph *graph, weir_out *input) {
    input = weir__stream_pack(input);
    feeder *writer =
        weir__descriptor_new(graph, sizeof *writer, true, true, self->output.label, -1);
    if (!writer) return;
    writer->child = self;
    self->writer = writer;
    self->input = make_pipe(&writer->pipe);
    if (self->input < 0) weir_graph_fail(graph, WEIR_ESYSTEM);
    atomic_fetch_add(&self->actors, 1);
    weir_actor *actor =
        weir__descriptor_actor(graph, &writer->pipe, "write to process", feed, finish_writer);
    writer->in = stream_consume(input, actor, 0);
    self->ending = weir_in_from(self->output.actor, weir_out_new(actor, WEIR_TYPE(char)), 1);
    weir_port_switch(self->ending, false);
}

weir_out *weir_process(weir_graph *graph, weir_out *input, const char *const *arguments,
                       const weir_process_options *given) {
    WEIR_CHECK_RESERVED(graph, given);
    weir_process_options options = given ? *given : (weir_process_options){0};
    if (!arguments || !arguments[0] || options.grace < 0) {
        weir_graph_fail(graph, weir_fail(WEIR_EINVAL, options.grace < 0
                                                          ? "a process's grace time is negative"
                                                          : "a process needs a program to run"));
        return NULL;
    }
    process *self = weir__descriptor_new(graph, sizeof *self, false, true, arguments[0], -1);
    if (!self) return NULL;
    self->items.buffers.size = BUFFER_SIZE;
    self->items.buffers.allocator = weir_graph_allocator(graph);
    self->arguments = copy_list(graph, arguments);
    self->environment = copy_list(graph, options.environment);
    self->directory = copy_string(graph, options.directory);
    self->grace = options.grace ? options.grace : GRACE;
    self->input = self->exit_fd = -1;
    atomic_init(&self->fed, WEIR_DONE);
    atomic_init(&self->actors, 1);
    const char *name = options.name ? options.name : arguments[0];
    weir_actor *reader = weir__descriptor_actor(graph, &self->output, name, start, finish_reader);
    if (input) add_writer(self, graph, input);
    return self->out = weir_out_new(reader, &weir_bytes_type);
}
