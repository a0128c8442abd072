#include "payload.h"

#define VARINT_CONTINUES 0x80u

static uint32_t get_byte(tkm_input *in) {
    if (in->left == 0) {
        in->failed = true;
        return 0;
    }
    in->left--;
    return *in->at++;
}

void tkm_get_bytes(tkm_input *in, void *to, size_t count) {
    for (size_t i = 0; i < count; i++) {
        ((uint8_t *)to)[i] = (uint8_t)get_byte(in);
    }
}

uint32_t tkm_get_word(tkm_input *in) {
    uint32_t word = 0;
    tkm_get_bytes(in, &word, sizeof word);
    return in->failed ? 0 : word;
}

uint32_t tkm_get_varint(tkm_input *in) {
    uint32_t value = 0;
    for (uint32_t i = 0; i < TKM_MAX_VARINT_SIZE; i++) {
        uint32_t byte = get_byte(in);
        value |= (byte % VARINT_CONTINUES) << (7 * i);
        if (byte < VARINT_CONTINUES) {
            return value;
        }
    }
    in->failed = true;
    return 0;
}

const void *tkm_get_words(tkm_input *in, size_t *count) {
    const uint8_t *words = in->at;
    *count = in->left / 4;
    in->at += *count * 4;
    in->left %= 4;
    return words;
}

void *tkm_reserve(tkm_output *out, size_t size) {
    uint8_t *reserved = out->at;
    out->at += size;
    out->left -= size;
    return reserved;
}

void tkm_put_word(tkm_output *out, uint32_t word) {
    memcpy(tkm_reserve(out, sizeof word), &word, sizeof word);
}

void tkm_put_varint(tkm_output *out, uint32_t value) {
    for (; value >= VARINT_CONTINUES; value >>= 7) {
        *(uint8_t *)tkm_reserve(out, 1) = (uint8_t)(value | VARINT_CONTINUES);
    }
    *(uint8_t *)tkm_reserve(out, 1) = (uint8_t)value;
}
