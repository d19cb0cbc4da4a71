/* What weir itself reads of a NATS server's replies, and a server's URL. The parsers are private to
 * their files, and so those are included. */
#include "fuzz.h"

/* NOLINTBEGIN(bugprone-suspicious-include) */
#include "src/nats/client.c"
#include "src/nats/outbox.c"
#include "src/nats/server.c"
#include "src/nats/target.c"

#include "src/nats/inbox.c" /* last, since the others have parameters with its functions' names */
/* NOLINTEND(bugprone-suspicious-include) */

/* An address that is read and spelled again reads the same. */
static void try_reply_subject(const char *text) {
    static const client self = {.prefix = DEFAULT_PREFIX, .token = "0123456789abcdef"};
    address first = parse_address(&self, text);
    REQUIRE(strlen(first.rest) <= strlen(text));
    if (!first.kind) return;
    char subject[ADDRESS_SIZE];
    weir__client_address(subject, self.prefix, self.token, first);
    address second = parse_address(&self, subject);
    REQUIRE(second.kind == first.kind && second.tag == first.tag && second.number == first.number);
}

static void try_acknowledgement_subject(const char *text) {
    REQUIRE(!read_tries(text) || strstr(text, "$JS.ACK.") == text);
}

/* Only an answer with a sequence number may count as stored. */
static void try_answer(const char *text) {
    natsMsg *message = NULL;
    REQUIRE(natsMsg_Create(&message, "reply", NULL, text, (int)strlen(text)) == NATS_OK);
    uint64_t sequence = 0;
    const char *reason = NULL;
    answer said = read_answer(message, &sequence, &reason);
    REQUIRE(said != ANSWER_STORED || (sequence && strstr(text, "\"seq\":")));
    REQUIRE(strlen(reason) < strlen(text) + 80);
    natsMsg_Destroy(message);
}

/* A filter from a consumer's JSON, and what follows it as the subject. */
static void try_filter(const char *text) {
    char filter[SUBJECT_SIZE] = "";
    const char *subject = read_string(text, filter);
    REQUIRE(subject >= text && subject <= text + strlen(text) && matches(filter, filter));
    REQUIRE(strpbrk(filter, "*>") || matches(filter, subject) == !strcmp(filter, subject));
}

/* What an error shows of a URL has no password in it. */
static void try_url(const char *text) {
    REQUIRE(!is_url(text) || !has_plain_login(text, false) ||
            !strchr(weir__server_label(text), '@'));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static void (*const tries[])(const char *) = {try_reply_subject, try_acknowledgement_subject,
                                                  try_answer, try_filter, try_url};
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, open_client_library);
    size_t choice = fuzz_byte(&data, &size) % (sizeof tries / sizeof *tries);
    char *text = fuzz_string(data, size);
    tries[choice](text);
    free(text);
    return 0;
}
