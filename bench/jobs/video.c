/* Draws frames of 2 MB, smooths each, and adds up how much it differs from the one before. */
#include "jobs.h"

enum { FRAMES = 40, WIDTH = 1920, PIXELS = WIDTH * 1080 };

static void draw(unsigned char *restrict frame, u64 number) {
    for (size_t i = 0; i < PIXELS; i++) frame[i] = (unsigned char)(i * i >> 12 ^ number);
}

static void smooth(const unsigned char *restrict frame, unsigned char *restrict result) {
    memcpy(result, frame, WIDTH);
    for (size_t i = WIDTH; i < PIXELS; i++)
        result[i] = (unsigned char)((2 * frame[i] + frame[i - 1] + frame[i - WIDTH]) / 4);
}

typedef struct motion {
    u64 total;
    unsigned char last[PIXELS];
} motion;

static motion seen;

static void compare(motion *restrict m, const unsigned char *restrict frame) {
    u64 sum = 0;
    for (size_t i = 0; i < PIXELS; i++) sum += (u64)abs(frame[i] - m->last[i]);
    memcpy(m->last, frame, PIXELS);
    m->total += sum;
}

static u64 loop(void) {
    static unsigned char drawn[PIXELS], smoothed[PIXELS];
    memset(&seen, 0, sizeof seen);
    for (u64 number = 0; number < FRAMES; number++) {
        draw(drawn, number);
        smooth(drawn, smoothed);
        compare(&seen, smoothed);
    }
    return seen.total;
}

WEIR_MAP(drawing, uint64_t, weir_bytes, void)(const u64 *number, weir_bytes *frame, void *context) {
    draw(frame->data, *number);
    return WEIR_OK;
}

WEIR_MAP(smoothing, weir_bytes, weir_bytes, void)
(const weir_bytes *frame, weir_bytes *result, void *context) {
    smooth(frame->data, result->data);
    return WEIR_OK;
}

WEIR_EACH(comparing, weir_bytes, motion)(const weir_bytes *frame, motion *m) {
    compare(m, frame->data);
    return WEIR_OK;
}

static u64 pipeline(void) {
    memset(&seen, 0, sizeof seen);
    const weir_callback_options into_buffers = {.pool = weir_pool_new(8, PIXELS, NULL)};
    weir_graph *graph = weir_graph_new(NULL);
    weir_out *s = weir_map(weir_range(graph, 0, FRAMES, NULL), drawing(NULL), &into_buffers);
    weir_for_each(weir_map(s, smoothing(NULL), &into_buffers), comparing(&seen), NULL);
    run_and_free(graph);
    weir_pool_free(into_buffers.pool);
    return seen.total;
}

const struct job video_job = {"video", "three stages on frames of 2 MB", NULL, loop, pipeline};
