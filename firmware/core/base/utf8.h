#ifndef TKM_UTF8_H
#define TKM_UTF8_H

#include "base.h"

static inline bool tkm_is_ascii_space(uint8_t byte) {
    return byte == ' ' || (byte >= '\t' && byte <= '\r');
}

TKM_INLINE bool tkm_utf8_is_continuation(uint8_t byte) {
    return (byte & 0xC0) == 0x80;
}

/* The length that a lead byte announces; 1 for a stray continuation byte. */
TKM_INLINE uint32_t tkm_utf8_length(uint8_t lead) {
    return lead < 0xC0 ? 1 : lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
}

/* Whether the `size` bytes of `text` end inside a character. */
static inline bool tkm_utf8_is_unfinished(const uint8_t *text, size_t size) {
    size_t start = size;
    while (start > 0 && tkm_utf8_is_continuation(text[--start])) {
    }
    return size > 0 && size - start < tkm_utf8_length(text[start]);
}

/* Decodes `length` bytes, 2 to 4, without checking them. */
static inline uint32_t tkm_utf8_decode(const uint8_t *bytes, uint32_t length) {
    uint32_t code_point = bytes[0] & (0x7Fu >> length);
    for (uint32_t i = 1; i < length; i++) {
        code_point = code_point << 6 | (bytes[i] & 0x3Fu);
    }
    return code_point;
}

/* Writes a code point as 1 to 4 bytes, and returns how many. */
static inline uint32_t tkm_utf8_encode(uint8_t *out, uint32_t code_point) {
    if (code_point < 0x80) {
        out[0] = (uint8_t)code_point;
        return 1;
    }
    uint32_t length = 2u + (code_point > 0x7FF) + (code_point > 0xFFFF);
    for (uint32_t i = length - 1; i > 0; i--, code_point >>= 6) {
        out[i] = (uint8_t)(0x80 | (code_point & 0x3F));
    }
    out[0] = (uint8_t)(0xF00u >> length | code_point);
    return length;
}

static inline bool tkm_utf8_is_multibyte_lead(uint8_t byte) {
    return byte >= 0xC2 && byte <= 0xF4;
}

/* Whether `second` after `lead` avoids overlong forms and stays within U+10FFFF. */
static inline bool tkm_utf8_starts_in_range(uint8_t lead, uint8_t second) {
    return !(lead == 0xE0 && second < 0xA0) && !(lead == 0xF0 && second < 0x90) &&
           !(lead == 0xF4 && second > 0x8F);
}

static inline bool tkm_utf8_starts_surrogate(uint8_t lead, uint8_t second) {
    return lead == 0xED && second >= 0xA0;
}

#endif
