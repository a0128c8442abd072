/* Any text, read by descriptors that the host has made or by any others that open. */
#include "fuzz.h"
#include "tokmote/call.h"

#define FORMATS 15u

static tkm_bytes descriptors_of(uint32_t format) {
    static tkm_bytes loaded[FORMATS];
    if (loaded[format].data == NULL) {
        loaded[format] = fuzz_fixture("descriptors", format);
    }
    return loaded[format];
}

static void read_calls(const tkm_tools *tools, tkm_bytes text, size_t capacity) {
    size_t size = capacity * tools->call_size;
    size_t count = 1;
    uint8_t *calls = memset(fuzz_allocate(size), 0xA5, size);
    tkm_status status = tkm_tools_read_calls(tools, text, calls, capacity, &count);
    REQUIRE(status == TKM_OK || status == TKM_ERR_CALL || status == TKM_ERR_SPACE);
    REQUIRE(count <= (status == TKM_OK ? capacity : 0));

    /* A call's bytes travel in replies, so none may depend on what the memory held before. */
    size_t count_again = 0;
    uint8_t *again = memset(fuzz_allocate(size), 0, size);
    REQUIRE(tkm_tools_read_calls(tools, text, again, capacity, &count_again) == status);
    REQUIRE(count_again == count && memcmp(calls, again, count * tools->call_size) == 0);
}

/* The input is a format, a capacity, changes to that format's descriptors, and then the text. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    tkm_bytes text = {data, size};
    tkm_bytes good = descriptors_of(fuzz_byte(&text) % FORMATS);
    size_t capacity = fuzz_byte(&text) % 5u;
    uint8_t *descriptors = fuzz_copy(good);
    size_t changes = fuzz_byte(&text) % 16u;
    for (size_t i = 0; i < changes; i++) {
        uint32_t change = fuzz_word(&text);
        descriptors[(change >> 8) % good.size] = (uint8_t)change;
    }
    text.data = fuzz_copy(text);
    tkm_tools tools;
    tkm_status status = tkm_tools_open(&tools, descriptors, good.size);
    REQUIRE(status == TKM_OK || changes > 0);
    if (status == TKM_OK) {
        read_calls(&tools, text, capacity);
    }
    fuzz_release();
    return 0;
}
