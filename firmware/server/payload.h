/* Reads and writes the fields of a payload. A payload lies in the work area, which is an array of
 * uint32_t, and starts on one of its words. So it may be accessed as bytes or as whole words. */
#ifndef TKM_PAYLOAD_H
#define TKM_PAYLOAD_H

#include "../core/base/maths.h"

/* A varint carries the difference between two token ids, which have 20 bits. */
#define TKM_MAX_VARINT_SIZE 3u

typedef struct {
    const uint8_t *at;
    size_t left;
    bool failed; /* some read ran past the end or was malformed, and gave 0 */
} tkm_input;

typedef struct {
    uint8_t *at;
    size_t left;
} tkm_output;

void tkm_get_bytes(tkm_input *in, void *to, size_t count);
uint32_t tkm_get_word(tkm_input *in);

/* A varint is unsigned LEB128: seven bits a byte, lowest first, with the top bit set if more
 * follow. */
uint32_t tkm_get_varint(tkm_input *in);

/* Returns the rest of the input in place as whole words, and sets *count. Only words may have
 * been read before. */
const void *tkm_get_words(tkm_input *in, size_t *count);

/* Whether every read succeeded and nothing is left over. */
static inline bool tkm_input_is_complete(const tkm_input *in) {
    return !in->failed && in->left == 0;
}

/* None of these checks for room: the caller must. tkm_reserve() advances by `size`, and returns
 * the bytes that it passed for the caller to fill. */
void *tkm_reserve(tkm_output *out, size_t size);
void tkm_put_word(tkm_output *out, uint32_t word);
void tkm_put_varint(tkm_output *out, uint32_t value);

static inline float tkm_get_float(tkm_input *in) {
    return tkm_float_from_bits(tkm_get_word(in));
}

static inline void tkm_put_float(tkm_output *out, float value) {
    tkm_put_word(out, tkm_float_bits(value));
}

#endif
