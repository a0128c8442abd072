/* Reads and writes the fields of a payload. A payload lies in the work area, which is an array of
 * uint32_t, and starts on one of its words. So it may be accessed as bytes or as whole words. */
#ifndef TKM_PAYLOAD_H
#define TKM_PAYLOAD_H

#include "../core/base/maths.h"

/* An id needs 20 bits, so its gap from the one before takes three bytes at most. */
#define TKM_MAX_GAP_SIZE 3u

typedef struct {
    const uint8_t *at;
    size_t left;
    bool broken; /* some read failed, and gave 0 */
} tkm_input;

typedef struct {
    uint8_t *at;
    size_t left;
} tkm_output;

void tkm_get_bytes(tkm_input *in, void *to, size_t count);
uint32_t tkm_get_word(tkm_input *in);

/* Seven bits a byte, lowest first; the top bit says that more follow. */
uint32_t tkm_get_gap(tkm_input *in);

/* Takes all that is left as aligned words, and sets *count. */
const void *tkm_get_words(tkm_input *in, size_t *count);

/* Whether the payload was exactly the fields that were read. */
static inline bool tkm_input_is_spent(const tkm_input *in) {
    return !in->broken && in->left == 0;
}

/* For all of these, the caller makes sure of the room. Reserving returns where the bytes go. */
void *tkm_reserve(tkm_output *out, size_t size);
void tkm_put_word(tkm_output *out, uint32_t word);
void tkm_put_gap(tkm_output *out, uint32_t gap);

static inline float tkm_get_float(tkm_input *in) {
    return tkm_float_from_bits(tkm_get_word(in));
}

static inline void tkm_put_float(tkm_output *out, float value) {
    tkm_put_word(out, tkm_float_bits(value));
}

#endif
