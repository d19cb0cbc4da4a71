/* Gzip in blocks that can be compressed at the same time. Each is given the 32 KiB before it, so it
 * loses nothing by the cut, and ends on a whole byte, so the pieces join into one gzip member. */
#ifndef GZIP_H
#define GZIP_H

#include <weir/operators.h>
#include <weir/pool.h>
#include <zlib.h>

enum { GZIP_BLOCK = 128 << 10, GZIP_HISTORY = 32 << 10 };

/* Room for any block at any level, with 32 bytes for the header and the flush. How far random bytes
 * grow is the library's to say: at level 1, zlib-ng adds up to an eighth. */
#define GZIP_PIECE ((size_t)deflateBound(NULL, GZIP_BLOCK) + 32)

/* Up to GZIP_BLOCK bytes of input, and those before them: none for the first block. */
typedef struct gzip_block {
    weir_bytes data, history;
} gzip_block;

/* A compressed block, with the checksum and the size that it had. */
typedef struct gzip_piece {
    weir_bytes bytes;
    uint32_t crc, size;
} gzip_piece;

static void gzip_drop_block(gzip_block *block) {
    weir_bytes_release(&block->data);
    weir_bytes_release(&block->history);
}

static void gzip_drop_piece(gzip_piece *piece) { weir_bytes_release(&piece->bytes); }

static void gzip_weigh_block(const gzip_block *block, weir_weight *weight) {
    weir_bytes_weigh(&block->history, weight);
    weir_bytes_weigh(&block->data, weight);
}

static void gzip_weigh_piece(const gzip_piece *piece, weir_weight *weight) {
    weir_bytes_weigh(&piece->bytes, weight);
}

WEIR_DEFINE_TYPE(gzip_block_type, gzip_block, gzip_drop_block, NULL, gzip_weigh_block);
WEIR_DEFINE_TYPE(gzip_piece_type, gzip_piece, gzip_drop_piece, NULL, gzip_weigh_piece);

static const unsigned char gzip_header[10] = {0x1f, 0x8b, Z_DEFLATED, 0, 0, 0, 0, 0, 0, 3};

WEIR_MAP(gzip_remember, weir_bytes, gzip_block, void, weir_bytes)
(const weir_bytes *data, gzip_block *block, void *context, weir_bytes *history) {
    *block = (gzip_block){*data, *history};
    size_t from = data->size > GZIP_HISTORY ? data->size - GZIP_HISTORY : 0;
    *history = weir_bytes_slice(data, from, GZIP_HISTORY);
    return weir_kept(WEIR_OK);
}

WEIR_FINISH(gzip_forget, gzip_remember)(weir_status outcome, void *context, weir_bytes *history) {
    weir_bytes_release(history);
    return outcome;
}

/* From bytes in items of GZIP_BLOCK to gzip_block. */
static inline weir_out *gzip_split(weir_out *bytes) {
    weir_callback_options options = {.name = "split", .capacity = 4, .finish = gzip_forget};
    return weir_map(bytes, gzip_remember(NULL), &options);
}

/* Sets up a zeroed z_stream. */
static inline weir_status gzip_open(const int *level, z_stream *z) {
    int code = deflateInit2(z, *level, Z_DEFLATED, -MAX_WBITS, 8, Z_DEFAULT_STRATEGY);
    return code == Z_OK ? WEIR_OK : weir_fail(WEIR_EFAIL, "zlib: %s", zError(code));
}

static inline weir_status gzip_close(z_stream *z, weir_status outcome) {
    deflateEnd(z);
    return outcome;
}

/* Compresses a block into a piece whose `bytes` are a buffer of GZIP_PIECE already. */
static inline weir_status gzip_deflate(z_stream *z, const gzip_block *block, gzip_piece *piece) {
    size_t header = block->history.size ? 0 : sizeof gzip_header;
    memcpy(piece->bytes.data, gzip_header, header);
    deflateReset(z);
    if (!header) deflateSetDictionary(z, block->history.data, (uInt)block->history.size);
    z->next_in = block->data.data;
    z->avail_in = piece->size = (uInt)block->data.size;
    z->next_out = piece->bytes.data + header;
    z->avail_out = (uInt)(piece->bytes.size - header);
    if (deflate(z, Z_SYNC_FLUSH) != Z_OK || !z->avail_out)
        return weir_fail(WEIR_EFAIL, "zlib: a block of %zu bytes did not fit", block->data.size);
    piece->bytes.size -= z->avail_out;
    piece->crc = (uint32_t)crc32(0, block->data.data, piece->size);
    return WEIR_OK;
}

typedef struct gzip_total {
    uLong crc;
    uint64_t size;
} gzip_total;

static void gzip_add(gzip_total *total, const gzip_piece *piece, weir_bytes *bytes) {
    total->crc = crc32_combine(total->crc, piece->crc, piece->size);
    total->size += piece->size;
    *bytes = piece->bytes;
}

/* The header if no piece has brought it, an empty last block, the checksum and the size. */
static weir_status gzip_trailer(const gzip_total *total, weir_status ending, weir_bytes *end) {
    if (ending != WEIR_DONE) return weir_fail(WEIR_EFAIL, "stopped before the end of the input");
    size_t header = total->size ? 0 : sizeof gzip_header;
    if (weir_bytes_new(end, header + 10, NULL) < 0) return WEIR_ENOMEM;
    memcpy(end->data, gzip_header, header);
    end->data[header] = 3;
    end->data[header + 1] = 0;
    uint64_t sums = total->size << 32 | total->crc;
    for (size_t i = 0; i < 8; i++) end->data[header + 2 + i] = (unsigned char)(sums >> 8 * i);
    return WEIR_OK;
}

WEIR_MAP(gzip_append, gzip_piece, weir_bytes, void, gzip_total)
(const gzip_piece *piece, weir_bytes *bytes, void *context, gzip_total *total) {
    gzip_add(total, piece, bytes);
    return weir_kept(WEIR_OK);
}

WEIR_LAST(gzip_end, gzip_append)
(weir_status ending, weir_bytes *end, void *context, gzip_total *total) {
    return gzip_trailer(total, ending, end);
}

/* From gzip_piece, in order, to the bytes of a gzip file. Only a complete stream gets a trailer. */
static inline weir_out *gzip_join(weir_out *pieces) {
    weir_callback_options options = {.name = "join", .capacity = 4, .last = gzip_end};
    return weir_map(pieces, gzip_append(NULL), &options);
}

#endif
