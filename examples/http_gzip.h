/* A pool that compresses blocks for all the connections, and each connection's side of it. */
#ifndef HTTP_GZIP_H
#define HTTP_GZIP_H

#include "gzip.h"

#include <weir/weir.h>

/* More would take more memory than they gain. */
enum { HTTP_MOST_LANES = 32 };

/* A block, the buffer for its piece, and the queue of the connection that is to get that. */
typedef struct http_job {
    gzip_block block;
    gzip_piece piece;
    weir_sender *owner;
} http_job;

static void http_drop_job(http_job *job) {
    gzip_drop_block(&job->block);
    gzip_drop_piece(&job->piece);
    weir_sender_close(job->owner);
}

WEIR_DEFINE_TYPE(http_job_type, http_job, http_drop_job, NULL, NULL);

WEIR_MAP(http_compress, http_job, http_job, void, z_stream)
(const http_job *job, http_job *result, void *context, z_stream *z) {
    *result = *job;
    weir_status status = gzip_deflate(z, &job->block, &result->piece);
    if (status == WEIR_OK) gzip_drop_block(&result->block);
    return weir_kept(status);
}

WEIR_INIT(http_open_lane, http_compress)(void *context, z_stream *z) {
    return gzip_open(&(int){Z_DEFAULT_COMPRESSION}, z);
}

WEIR_FINISH(http_close_lane, http_compress)(weir_status outcome, void *context, z_stream *z) {
    return gzip_close(z, outcome);
}

/* A connection has room for all that it has asked for, so this fails only if it has gone. */
WEIR_EACH(http_deliver, http_job, void)(const http_job *job, void *context) {
    if (weir_try_send(job->owner, &job->piece) != WEIR_OK) return WEIR_OK;
    weir_sender_close(job->owner);
    return weir_kept(WEIR_OK);
}

typedef struct http_compressor {
    weir_sender *jobs;
    size_t window; /* the blocks that one upload needs under way to keep every lane busy */
} http_compressor;

/* Adds the lanes to `graph`, which must outlast the connections. Close `jobs` afterwards. */
static http_compressor http_compressor_new(weir_graph *graph) {
    size_t lanes = graph ? weir_runtime_workers(weir_graph_runtime(graph)) : 1;
    if (lanes > HTTP_MOST_LANES) lanes = HTTP_MOST_LANES;
    http_compressor self = {.window = lanes + lanes / 2 + 4};
    weir_receiver *jobs;
    if (weir_queue_new(&self.jobs, &jobs, &http_job_type, self.window, NULL) != WEIR_OK)
        weir_graph_fail(graph, weir_last_error()->status);
    weir_callback_options options = {
        .lanes = lanes, .window = self.window, .init = http_open_lane, .finish = http_close_lane};
    weir_out *done =
        weir_map_parallel(weir_from_queue(graph, jobs, NULL), http_compress(NULL), &options);
    weir_for_each(done, http_deliver(NULL), NULL);
    return self;
}

/* A connection's upload, on its way through the compressor. */
typedef struct http_upload {
    const weir_allocator *allocator;
    weir_out *jobs;
    weir_in *pieces;
    weir_sender *owner;
    gzip_block block; /* that is being filled */
    size_t under_way;
    gzip_total total;
} http_upload;

static void http_upload_clear(http_upload *self) {
    gzip_drop_block(&self->block);
    self->total = (gzip_total){0};
}

static void http_upload_free(void *upload) {
    http_upload_clear(upload);
    weir_sender_close(((http_upload *)upload)->owner);
}

/* Gives `actor` the two ports. `jobs` is off until there is an upload. */
static void http_upload_init(http_upload *self, weir_actor *actor, const http_compressor *pool) {
    weir_graph *graph = weir_actor_graph(actor);
    self->allocator = weir_graph_allocator(graph);
    weir_receiver *pieces;
    if (weir_queue_new(&self->owner, &pieces, &gzip_piece_type, pool->window, NULL) != WEIR_OK)
        weir_graph_fail(graph, weir_last_error()->status);
    weir_graph_defer(graph, http_upload_free, self);
    weir_link_receiver(pieces, self->pieces = weir_in_new(actor, &gzip_piece_type));
    weir_link_sender(self->jobs = weir_out_new(actor, &http_job_type),
                     weir_sender_retain(pool->jobs));
    weir_port_switch(self->jobs, false);
}

/* Hands over the block that is being filled, if there is one. */
static weir_status http_upload_flush(http_upload *self) {
    weir_bytes *data = &self->block.data;
    if (!data->size) return WEIR_OK;
    http_job job = {.block = self->block};
    if (weir_bytes_new(&job.piece.bytes, GZIP_PIECE, self->allocator) < 0) return WEIR_ENOMEM;
    size_t from = data->size > GZIP_HISTORY ? data->size - GZIP_HISTORY : 0;
    self->block = (gzip_block){.history = weir_bytes_slice(data, from, GZIP_HISTORY)};
    job.owner = weir_sender_retain(self->owner);
    weir_put(self->jobs, &job);
    self->under_way++;
    return WEIR_OK;
}

/* Takes in no more than a block's worth of bytes, and so hands over at most one. */
static weir_status http_upload_add(http_upload *self, weir_bytes bytes) {
    weir_bytes *data = &self->block.data;
    while (bytes.size) {
        if (!data->size) {
            if (weir_bytes_new(data, GZIP_BLOCK, self->allocator) < 0) return WEIR_ENOMEM;
            data->size = 0;
        }
        size_t size = bytes.size < GZIP_BLOCK - data->size ? bytes.size : GZIP_BLOCK - data->size;
        memcpy(data->data + data->size, bytes.data, size);
        data->size += size;
        bytes.data += size;
        bytes.size -= size;
        if (data->size == GZIP_BLOCK && http_upload_flush(self) < 0) return WEIR_ENOMEM;
    }
    return WEIR_OK;
}

/* The next bytes of the gzip file, in a turn for which `pieces` is ready. */
static weir_bytes http_upload_take(http_upload *self) {
    gzip_piece piece = {0};
    weir_bytes bytes;
    weir_take(self->pieces, &piece);
    self->under_way--;
    gzip_add(&self->total, &piece, &bytes);
    return bytes;
}

/* Its last bytes, once nothing is under way. */
static weir_status http_upload_end(http_upload *self, weir_bytes *trailer) {
    weir_status status = gzip_trailer(&self->total, WEIR_DONE, trailer);
    http_upload_clear(self);
    return status;
}

#endif
