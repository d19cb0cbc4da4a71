/* Writing a descriptor, or a file that appears only when it is whole. */
#include "destination.h"
#include "file_read.h"

#include <weir/file.h>

typedef struct writer {
    descriptor sink;
    weir_in *in;
    bool append, keep_stopped;
    destination place;
} writer;

static weir_status write_items(weir_actor *actor, void *state) {
    writer *self = state;
    return weir__descriptor_write_items(&self->sink, self->in);
}

/* The first turn, which waits for no item, so that a bad path fails at once. */
static weir_status begin(weir_actor *actor, void *state) {
    writer *self = state;
    weir_actor_become(actor, write_items);
    weir_port_switch(self->in, true);
    weir_status status = self->sink.by_name
                             ? weir__destination_open(&self->place, &self->sink, self->append)
                             : WEIR_OK;
    return status == WEIR_OK ? weir__refuse_own_input(&self->sink) : status;
}

static weir_status finish(weir_actor *actor, void *state, weir_status outcome) {
    writer *self = state;
    bool keep = outcome == WEIR_OK || (outcome == WEIR_STOPPED && self->keep_stopped);
    return weir__destination_close(&self->place, &self->sink, outcome, keep);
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
    self->place.directory = -1;
    weir_actor *actor = weir__descriptor_actor(graph, &self->sink, options.name, begin, finish);
    self->in = stream_consume(stream, actor, options.capacity);
    weir_port_switch(self->in, false);
}

void weir_write_fd(weir_out *stream, int fd, const weir_write_options *options) {
    WEIR_CHECK_RESERVED(weir_out_graph(stream), options);
    add_writer(stream, false, NULL, fd, options);
}

void weir_write_file(weir_out *stream, const char *path, const weir_write_options *options) {
    WEIR_CHECK_RESERVED(weir_out_graph(stream), options);
    add_writer(stream, true, path, -1, options);
}
