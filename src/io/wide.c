#include "wide.h"

enum { LAST_CODE_POINT = 0x10ffff };

/* Latin, Greek, Cyrillic, Hebrew and Arabic lie below this, so that their upper byte is a control
 * character below TAB. */
enum { ALPHABETS_END = '\t' << 8, FEWEST_LETTERS = 3 };

static bool has_byte_below_tab(weir_bytes bytes) {
    bool found = false;
    for (size_t i = 0; i < bytes.size; i++) found |= bytes.data[i] < '\t';
    return found;
}

/* Whether every unit is a character other than NUL, and one is LF or most are of those alphabets.
 */
static bool decodes(weir_bytes first, weir_bytes second, size_t width, bool little_endian) {
    size_t units = (first.size + second.size) / width, letters = 0;
    bool has_feed = false;
    for (size_t i = 0; i < units; i++) {
        uint32_t unit = 0;
        for (size_t j = 0; j < width; j++) {
            size_t at = i * width + (little_endian ? width - 1 - j : j);
            unit = unit << 8 | (at < first.size ? first.data[at] : second.data[at - first.size]);
        }
        if (!unit || unit > LAST_CODE_POINT) return false;
        has_feed |= unit == '\n';
        letters += width == 4 || unit < ALPHABETS_END;
    }
    return has_feed || (letters >= FEWEST_LETTERS && letters > units / 2);
}

bool weir__reads_as_wide(weir_bytes first, weir_bytes second) {
    if (!has_byte_below_tab(first) && !has_byte_below_tab(second)) return false;
    return decodes(first, second, 2, false) || decodes(first, second, 2, true) ||
           decodes(first, second, 4, false) || decodes(first, second, 4, true);
}
