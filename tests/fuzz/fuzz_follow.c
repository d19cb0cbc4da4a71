/* How a followed file is cut into lines as it grows, against a plain loop over all of it. That is
 * private to its source file, which is therefore included. */
#include "fuzz.h"

#include "src/io/follow.c" /* NOLINT(bugprone-suspicious-include) */

typedef struct model {
    const uint8_t *at, *end;
    size_t limit;
    uint64_t overlong;
} model;

/* The next line within the limit, or one without data. */
static weir_bytes next_line(model *self) {
    while (self->at < self->end) {
        const uint8_t *start = self->at, *feed = memchr(start, '\n', (size_t)(self->end - start));
        size_t size =
            (size_t)((feed ? feed - (feed > start && feed[-1] == '\r') : self->end) - start);
        self->at = feed ? feed + 1 : self->end;
        if (size <= self->limit) return (weir_bytes){(uint8_t *)start, size, NULL};
        self->overlong++;
    }
    return (weir_bytes){0};
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static follower self;
    weir_counter skipped = {0};
    size_t limit = fuzz_byte(&data, &size) + 1, growth = fuzz_byte(&data, &size) + 1;
    model lines = {data, data + size, limit, 0};
    self.options = (weir_follow_options){.limit = limit, .skip = &skipped};
    cursor *at = &self.current;
    *at = (cursor){.unused.data = (uint8_t *)data};

    for (bool last = false; !last;) {
        size_t more = size - at->end < growth ? size - at->end : growth;
        at->end += more;
        at->unused.size += more;
        last = !more;
        weir_frame_search found;
        for (weir_status status;
             at->unused.size && (status = find_frame(&self, at, last, &found)) != WEIR_EAGAIN;) {
            if (status == WEIR_YIELD) continue;
            REQUIRE(status == WEIR_OK);
            weir_followed frame;
            cut_frame(&self, at, &found, &frame);
            weir_bytes expected = next_line(&lines);
            REQUIRE(frame.bytes.data == expected.data && frame.bytes.size == expected.size);
            REQUIRE(frame.position.current.offset == (uint64_t)(lines.at - data));
        }
    }
    REQUIRE(!next_line(&lines).data && skipped.value == lines.overlong);
    return 0;
}
