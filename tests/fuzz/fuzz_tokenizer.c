/* Any text. Chunked equals whole, a small work area is never wrong, decoding undoes encoding,
 * untrusted text gives no control token, and a compact image equals the ordinary one. */
#include "fuzz.h"

static bool is_ascii(tkm_bytes text) {
    for (size_t i = 0; i < text.size; i++) {
        if (text.data[i] >= 0x80) {
            return false;
        }
    }
    return true;
}

static bool are_equal(tkm_bytes left, tkm_bytes right) {
    return left.size == right.size && memcmp(left.data, right.data, left.size) == 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    tkm_bytes text = {data, size};
    const uint8_t choice = fuzz_byte(&text);
    const tkm_vocab *vocab = fuzz_vocab(choice);
    const tkm_vocab *other_layout = fuzz_vocab(choice + FUZZ_VOCABS / 2);
    const uint8_t mode = fuzz_byte(&text);
    fuzz_encoding tight = {.options = mode % 8u, .untrusted = mode % 16u >= 8};
    tight.run = 4u + fuzz_byte(&text);
    tight.chunk = 1u + fuzz_byte(&text) % 16u;
    tight.room = 1u + fuzz_byte(&text) % 8u;
    const fuzz_encoding roomy = {tight.options, 4 * text.size + 16, text.size + 1, 8 * size + 16,
                                 tight.untrusted};

    tkm_token *whole = NULL;
    tkm_token *chunked = NULL;
    size_t count = 0;
    size_t chunked_count = 0;
    REQUIRE(fuzz_encode(vocab, roomy, text, &whole, &count) == TKM_OK);
    tkm_status status = fuzz_encode(other_layout, tight, text, &chunked, &chunked_count);
    REQUIRE(status == TKM_OK ? chunked_count == count : status == TKM_ERR_RUN_TOO_LONG);
    REQUIRE(chunked_count <= count && memcmp(whole, chunked, chunked_count * sizeof *whole) == 0);
    for (size_t i = 0; tight.untrusted && !(tight.options & TKM_ENCODE_ADD_SPECIAL) && i < count;
         i++) {
        REQUIRE(!(tkm_vocab_attributes(vocab, whole[i]) & TKM_ATTR_CONTROL));
    }

    tkm_bytes decoded = fuzz_decode(vocab, TKM_DECODE_SPECIAL, whole, count, 8 * size + 64);
    REQUIRE(are_equal(decoded,
                      fuzz_decode(other_layout, TKM_DECODE_SPECIAL, whole, count, 3 + tight.room)));
    if (tight.options == 0 && vocab == fuzz_vocab(0) && is_ascii(text)) {
        REQUIRE(are_equal(decoded, text));
    }
    fuzz_release();
    return 0;
}
