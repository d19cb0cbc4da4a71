/* The parser of addresses, up to where it would look a name up. */
#include "fuzz.h"

#include "src/io/socket.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char *text = fuzz_string(data, size);
    weir_address address, again;
    host_and_port name;
    weir_status status = weir__address_split(&address, &name, text);
    if (status == WEIR_OK) {
        REQUIRE(address.size && address.size <= sizeof address.storage);
        REQUIRE(weir__address_split(&again, &name, address.text) == WEIR_OK);
        REQUIRE(again.port == address.port && !strcmp(again.text, address.text));
    } else if (status == WEIR_EAGAIN) {
        REQUIRE(*name.host && !strncmp(text + (*text == '['), name.host, strlen(name.host)));
        REQUIRE(name.port == strtoul(strrchr(text, ':') + 1, NULL, 10));
    } else {
        REQUIRE(status < 0 && weir_last_error()->status == status);
    }
    free(text);
    return 0;
}
