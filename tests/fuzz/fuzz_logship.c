/* What weir-logship parses: lines of a log, syslog messages, and their framing over TCP. */
#include "fuzz.h"

#include "examples/logship_parse.h"

static void check_fields(field text, const field *fields, bool is_syslog) {
    REQUIRE(fields[LEVEL].at && fields[MESSAGE].at);
    for (int i = 0; i < FIELDS; i++) {
        if (!fields[i].at || (is_syslog && i == LEVEL)) continue;
        REQUIRE(text.at <= fields[i].at && fields[i].at <= fields[i].end &&
                fields[i].end <= text.end);
        REQUIRE(i == MESSAGE || fields[i].end <= fields[MESSAGE].at);
    }
}

/* The answer is the same whether the bytes come at once or one by one. */
static void check_framing(const uint8_t *data, size_t size) {
    weir_frame_search whole = {.data = data, .size = size}, part = {0};
    weir_status status = WEIR_EAGAIN;
    for (size_t seen = 0; seen < size && status == WEIR_EAGAIN; seen++) {
        part = (weir_frame_search){.data = data, .size = seen + 1, .seen = seen};
        status = find_syslog(NULL, &part);
    }
    REQUIRE(find_syslog(NULL, &whole) == status);
    if (status == WEIR_EAGAIN) return;
    REQUIRE(part.head == whole.head && part.body == whole.body && part.tail == whole.tail);
    REQUIRE(part.head + part.body + part.tail > 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    field text = {(const char *)data, (const char *)data + size};
    field line[FIELDS] = {{0}}, message[FIELDS] = {{0}};
    if (parse_line(text, line)) check_fields(text, line, false);
    if (parse_syslog(text, message)) check_fields(text, message, true);
    if (size) check_framing(data, size);
    return 0;
}
