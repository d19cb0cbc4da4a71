/* The framers, against a plain loop over the whole input. The first bytes choose the framing, its
 * options, and the sizes of the items in which the rest arrives. */
#include "fuzz.h"

#include <weir/frame.h>
#include <weir/weir.h>

typedef enum framing { LINES, DELIMITED, PREFIXED, FRAMINGS } framing;

typedef struct trial {
    framing framing;
    weir_frame_options options;
    unsigned char delimiter[4];
    size_t width; /* of that, or of a prefix */
    size_t cuts[3];
    const uint8_t *data;
    size_t size;
    bool stopped;
    bool by_callback; /* weir_frame_with() does the work of the other calls */

    weir_out *source;
    size_t sent, items;
    weir_in *frames, *diverted;
    size_t at, overlong, overlong_bytes, diverted_bytes; /* `at` and the next two are the loop's */
} trial;

/* Each item is a block of its own, so that the sanitizer sees a read past it. */
static weir_status put_item(weir_actor *actor, void *state) {
    trial *self = state;
    size_t size = self->cuts[self->items++ % 3], left = self->size - self->sent;
    if (!left) return self->stopped ? WEIR_STOPPED : WEIR_DONE;
    weir_bytes item;
    REQUIRE(weir_bytes_new(&item, size < left ? size : left, NULL) == WEIR_OK);
    memcpy(item.data, self->data + self->sent, item.size);
    self->sent += item.size;
    weir_put(self->source, &item);
    return WEIR_OK;
}

typedef struct expected {
    size_t head, body, whole;
    bool finished;
} expected;

static expected expect_prefixed(const trial *self, const uint8_t *data, size_t left) {
    if (left < self->width) return (expected){.whole = left};
    size_t body = 0;
    for (size_t i = 0; i < self->width; i++)
        body = body << 8 | data[self->options.little_endian ? self->width - 1 - i : i];
    bool finished = body <= left - self->width;
    return (expected){self->width, body, finished ? self->width + body : left, finished};
}

static expected expect_frame(const trial *self) {
    const uint8_t *data = self->data + self->at;
    size_t left = self->size - self->at;
    if (self->framing == PREFIXED) return expect_prefixed(self, data, left);
    for (size_t end = 0; end + self->width <= left; end++)
        if (!memcmp(data + end, self->delimiter, self->width))
            return (expected){0, end - (self->framing == LINES && end && data[end - 1] == '\r'),
                              end + self->width, true};
    return (expected){0, left, left, !self->stopped};
}

/* Whether a callback is shown too little of the frame to find its end. */
static bool is_endless(const trial *self, expected frame) {
    return self->by_callback && self->framing == DELIMITED &&
           frame.whole + (frame.whole == frame.body) > self->options.limit + WEIR_MAX_DELIMITER;
}

static weir_status find_frame(void *context, weir_frame_search *search) {
    const trial *self = context;
    REQUIRE(search->size && search->seen <= search->size);
    if (self->framing == PREFIXED) {
        search->head = self->width;
        search->body = expect_prefixed(self, search->data, search->size).body;
        return search->size < self->width ? WEIR_EAGAIN : WEIR_OK;
    }
    size_t from = search->seen < self->width ? 0 : search->seen - self->width + 1;
    const unsigned char *end =
        memmem(search->data + from, search->size - from, self->delimiter, self->width);
    search->body = end ? (size_t)(end - search->data) : search->size;
    search->tail = end ? self->width : 0;
    return end || search->last ? WEIR_OK : WEIR_EAGAIN;
}

/* The next frame that should come out, past those that are skipped. */
static expected expect_next(trial *self) {
    for (;;) {
        expected next = expect_frame(self);
        if (!next.finished || next.body <= self->options.limit || !self->options.skip ||
            is_endless(self, next))
            return next;
        self->overlong++;
        self->overlong_bytes += next.whole;
        self->at += next.whole;
    }
}

static weir_status check_frame(weir_actor *actor, void *state) {
    trial *self = state;
    weir_bytes frame;
    if (!weir_take(self->frames, &frame)) return WEIR_DONE;
    expected next = expect_next(self);
    bool keep = self->options.keep;
    REQUIRE(next.finished && next.whole && next.body <= self->options.limit);
    REQUIRE(frame.size == (keep ? next.whole : next.body));
    REQUIRE(!memcmp(frame.data, self->data + self->at + (keep ? 0 : next.head), frame.size));
    self->at += next.whole;
    weir_bytes_release(&frame);
    return WEIR_OK;
}

static weir_status count_diverted(weir_actor *actor, void *state) {
    trial *self = state;
    weir_bytes piece;
    if (!weir_take(self->diverted, &piece)) return WEIR_DONE;
    self->diverted_bytes += piece.size;
    weir_bytes_release(&piece);
    return WEIR_OK;
}

static void check_ending(trial *self, weir_graph *graph, weir_status status) {
    if (self->framing == LINES && strstr(weir_graph_message(graph), "convert")) return;
    expected next = expect_next(self);
    bool overlong =
        is_endless(self, next) || (next.body > self->options.limit && !self->options.skip);
    REQUIRE(!next.whole || !next.finished || overlong);
    if (self->stopped && !next.finished) { /* the bytes so far may not prove it overlong */
        REQUIRE(status == WEIR_STOPPED || (status == WEIR_ELIMIT && overlong));
        return;
    }
    REQUIRE(status == (overlong ? WEIR_ELIMIT : next.whole ? WEIR_EINVAL : WEIR_OK));
    if (status != WEIR_OK || !self->options.skip) return;
    REQUIRE(weir_counter_read(self->options.skip) == self->overlong);
    REQUIRE(!self->diverted || self->diverted_bytes == self->overlong_bytes);
}

static weir_out *add_framer(trial *self) {
    if (self->framing == LINES) {
        self->delimiter[0] = '\n';
        self->width = 1;
        if (self->size >= 3 && !memcmp(self->data, "\xef\xbb\xbf", 3)) self->at = 3;
        return weir_frame_lines(self->source, &self->options);
    }
    if (self->framing == DELIMITED) self->width = (self->width - 1) % sizeof self->delimiter + 1;
    if (self->by_callback) return weir_frame_with(self->source, find_frame, self, &self->options);
    if (self->framing == PREFIXED)
        return weir_frame_prefixed(self->source, self->width, &self->options);
    return weir_frame_delimited(self->source, self->delimiter, self->width, &self->options);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    weir_counter skipped = {0};
    weir_out *diverted = NULL;
    unsigned flags = fuzz_byte(&data, &size);
    trial self = {.stopped = flags & 1,
                  .width = (flags >> 5) + 1,
                  .options = {.keep = flags & 2,
                              .skip = flags & 24 ? &skipped : NULL,
                              .divert = flags & 16 ? &diverted : NULL}};
    unsigned kind = fuzz_byte(&data, &size);
    self.framing = kind % FRAMINGS;
    self.by_callback = kind / FRAMINGS % 2;
    self.options.little_endian = flags & 4 && self.framing == PREFIXED && !self.by_callback;
    size_t root = fuzz_byte(&data, &size);
    self.options.limit = root * root / 8 + 1;
    for (size_t i = 0; i < 3; i++) self.cuts[i] = fuzz_byte(&data, &size) * (i ? 1 : 4) + !i;
    for (size_t i = 0; i < sizeof self.delimiter; i++) self.delimiter[i] = fuzz_byte(&data, &size);
    self.data = data;
    self.size = size;

    weir_runtime *runtime = weir_runtime_new(&(weir_runtime_options){.kind = WEIR_SIMULATION});
    weir_graph *graph = weir_graph_new(&(weir_graph_options){.runtime = runtime});
    self.source = weir_out_new(weir_actor_new(graph, "source", put_item, &self), &weir_bytes_type);
    weir_out *frames = add_framer(&self);
    self.frames = weir_in_from(weir_actor_new(graph, "check", check_frame, &self), frames, 2);
    if (diverted)
        self.diverted =
            weir_in_from(weir_actor_new(graph, "count", count_diverted, &self), diverted, 2);
    check_ending(&self, graph, weir_graph_run(graph));
    weir_graph_free(graph);
    weir_runtime_free(runtime);
    return 0;
}
