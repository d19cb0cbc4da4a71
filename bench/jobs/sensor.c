/* Smooths a signal, counts its spikes, and finds the strength of one tone in each block of it. */
#include "jobs.h"

#include <math.h>

enum { SAMPLES = 8 << 20, BLOCK = 256 };

static float sample(u64 i) { return sinf((float)(i % 6283) / 100) + (float)(mix(i, 1) >> 58) / 64; }

static float smoothed(float level, float x) { return level + (x - level) / 8; }

static bool is_spike(float level) { return level > 1.5F; }

/* Goertzel's algorithm. */
static u64 tone(const float *block, size_t count) {
    float last = 0, before = 0;
    for (size_t i = 0; i < count; i++) {
        float next = block[i] + 1.9F * last - before;
        before = last;
        last = next;
    }
    return (u64)fabsf(last * last + before * before - 1.9F * last * before);
}

static u64 loop(void) {
    float level = 0, block[BLOCK];
    u64 spikes = 0, tones = 0;
    for (u64 i = 0; i < SAMPLES; i++) {
        block[i % BLOCK] = level = smoothed(level, sample(i));
        spikes += is_spike(level);
        if (i % BLOCK == BLOCK - 1) tones += tone(block, BLOCK);
    }
    return spikes + tones;
}

WEIR_MAP(sampling, uint64_t, float, void)(const u64 *i, float *x, void *context) {
    *x = sample(*i);
    return WEIR_OK;
}

WEIR_FOLD(smoothing, float, float, void)(const float *x, float *level, void *context) {
    *level = smoothed(*level, *x);
    return WEIR_OK;
}

WEIR_TEST(spiking, float, void)(const float *level, void *context) { return is_spike(*level); }

WEIR_EACH(counting, float, u64)(const float *level, u64 *count) {
    ++*count;
    return WEIR_OK;
}

WEIR_EACH_BATCH(listening, float, u64)(const float *block, size_t count, u64 *tones) {
    *tones += tone(block, count);
    return WEIR_OK;
}

static u64 pipeline(void) {
    u64 spikes = 0, tones = 0;
    weir_graph *graph = weir_graph_new(NULL);
    weir_out *both[2], *s = weir_map(weir_range(graph, 0, SAMPLES, NULL), sampling(NULL), NULL);
    weir_broadcast(weir_scan(s, smoothing(NULL, NULL), NULL), both, 2, NULL);
    weir_for_each(weir_filter(both[0], spiking(NULL), NULL), counting(&spikes), NULL);
    weir_for_each(weir_batch(both[1], BLOCK, WEIR_NEVER, NULL), listening(&tones), NULL);
    run_and_free(graph);
    return spikes + tones;
}

const struct job sensor_job = {"sensor", "a scan, a broadcast, a filter and batches of floats",
                               NULL, loop, pipeline};
