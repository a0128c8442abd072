#include "logits.h"

#include "scan.h"

#define HALF_SIGN     0x8000
#define F16_INFINITY  0x7C00
#define BF16_INFINITY 0x7F80

/* The range of each type's valid keys. The lowest of a float is that of -infinity. */
static const struct {
    int32_t lowest, highest;
} KEYS[] = {
    [TKM_LOGITS_F32] = {(int32_t)TKM_BITS_MINUS_INFINITY, (int32_t)TKM_BITS_INFINITY - 1},
    [TKM_LOGITS_F16] = {-1 - F16_INFINITY, F16_INFINITY - 1},
    [TKM_LOGITS_BF16] = {-1 - BF16_INFINITY, BF16_INFINITY - 1},
    [TKM_LOGITS_I8] = {INT8_MIN, INT8_MAX},
    [TKM_LOGITS_U8] = {0, UINT8_MAX},
    [TKM_LOGITS_I16] = {INT16_MIN, INT16_MAX},
    [TKM_LOGITS_U16] = {0, UINT16_MAX},
    [TKM_LOGITS_I32] = {INT32_MIN, INT32_MAX},
};

size_t tkm_logit_size(uint32_t type) {
    static const uint8_t SIZES[] = {
        [TKM_LOGITS_F32] = 4, [TKM_LOGITS_F16] = 2, [TKM_LOGITS_BF16] = 2, [TKM_LOGITS_I8] = 1,
        [TKM_LOGITS_U8] = 1,  [TKM_LOGITS_I16] = 2, [TKM_LOGITS_U16] = 2,  [TKM_LOGITS_I32] = 4,
    };
    return type < sizeof SIZES ? SIZES[type] : 0;
}

/* The key of a 16-bit float. Negative values count down from -1, so that -0 stays apart from +0.
 * A NaN of either sign is above infinity. */
TKM_INLINE int32_t half_key(int32_t bits, int32_t infinity) {
    int32_t magnitude = bits & (HALF_SIGN - 1);
    return bits < HALF_SIGN || magnitude > infinity ? magnitude : -1 - magnitude;
}

int32_t tkm_logit_key(uint32_t type, const void *logits, size_t index) {
    switch (type) {
    case TKM_LOGITS_F32:
        return (int32_t)tkm_float_bits(((const float *)logits)[index]);
    case TKM_LOGITS_F16:
        return half_key(tkm_half_at(logits, index), F16_INFINITY);
    case TKM_LOGITS_BF16:
        return half_key(tkm_half_at(logits, index), BF16_INFINITY);
    case TKM_LOGITS_I8:
        return ((const int8_t *)logits)[index];
    case TKM_LOGITS_U8:
        return ((const uint8_t *)logits)[index];
    case TKM_LOGITS_I16:
        return ((const int16_t *)logits)[index];
    case TKM_LOGITS_U16:
        return ((const uint16_t *)logits)[index];
    default:
        return ((const int32_t *)logits)[index];
    }
}

int32_t tkm_logit_highest_key(uint32_t type) {
    return KEYS[type].highest;
}

/* Two scans of the bits as integers. The first finds a higher logit or a positive NaN, and the
 * second a negative NaN. Inverting the bits puts the negative floats in order, below the others. */
TKM_OUTLINE size_t scan_half_floats(uint32_t type, const void *logits, size_t count,
                                    int32_t threshold) {
    uint32_t infinity = type == TKM_LOGITS_F16 ? F16_INFINITY : BF16_INFINITY;
    count = tkm_scan_halves(logits, count, (uint32_t)(threshold + HALF_SIGN),
                            threshold < 0 ? UINT16_MAX : HALF_SIGN);
    return tkm_scan_halves(logits, count, HALF_SIGN | infinity, 0);
}

size_t tkm_logit_scan(uint32_t type, const void *logits, size_t count, int32_t threshold) {
    if (type == TKM_LOGITS_F32) {
        return tkm_scan_f32(logits, count, (uint32_t)threshold);
    }
    if (type == TKM_LOGITS_I8 || type == TKM_LOGITS_U8) {
        uint32_t flip = type == TKM_LOGITS_I8 ? TKM_SCAN_SIGNED : 0;
        return tkm_scan_bytes(logits, count, (uint32_t)threshold + flip, flip);
    }
    if (TOKMOTE_GREEDY_ONLY || type == TKM_LOGITS_I32) { /* a greedy build takes no 16-bit type */
        return tkm_scan_i32(logits, count, threshold);
    }
    if (type == TKM_LOGITS_I16 || type == TKM_LOGITS_U16) {
        uint32_t flip = type == TKM_LOGITS_I16 ? HALF_SIGN : 0;
        return tkm_scan_halves(logits, count, (uint32_t)threshold + flip, flip);
    }
    return scan_half_floats(type, logits, count, threshold);
}

static float f16_magnitude(uint32_t bits) {
    if (bits >= F16_INFINITY) {
        return tkm_float_from_bits(TKM_BITS_INFINITY | bits << 13);
    }
    /* The scaling is exact, and corrects the exponent's bias for denormals too. */
    return tkm_multiply(tkm_float_from_bits(bits << 13), 0x1p112f);
}

static float uncapped(const tkm_row_options *options, int32_t key) {
    if (options->type == TKM_LOGITS_F32) {
        return tkm_float_from_bits((uint32_t)key);
    }
    if (TOKMOTE_GREEDY_ONLY) {
        return (float)key; /* it takes only unscaled integers besides */
    }
    if (tkm_logit_is_integer(options->type)) {
        return tkm_multiply((float)key - (float)options->zero_point, options->scale);
    }
    uint32_t bits = (uint32_t)(key < 0 ? -1 - key : key);
    float magnitude =
        options->type == TKM_LOGITS_F16 ? f16_magnitude(bits) : tkm_float_from_bits(bits << 16);
    return key < 0 ? -magnitude : magnitude;
}

float tkm_soft_cap(float cap, float logit) {
    return tkm_is_zero(cap) || !tkm_is_finite(logit) ? logit
                                                     : tkm_multiply(cap, tkm_tanh(logit / cap));
}

float tkm_logit_value(const tkm_row *row, int32_t key) {
    const float *cap = &row->sampler->config.softcap;
    float logit = uncapped(&row->options, key);
    return TOKMOTE_GREEDY_ONLY || tkm_is_zero(*cap) ? logit : tkm_soft_cap(*cap, logit);
}

/* The highest key of one or more logits. Meaningless if one of them is invalid. */
static int32_t highest_key_in(uint32_t type, const uint8_t *logits, size_t count) {
    const size_t size = tkm_logit_size(type);
    int32_t key = 0;
    for (size_t at = 0; at < count;
         at += tkm_logit_scan(type, logits + at * size, count - at, key)) {
        key = tkm_logit_key(type, logits, at++);
    }
    return key;
}

bool tkm_logit_find_threshold(const tkm_row *row, const uint8_t *logits, size_t block,
                              int32_t *threshold) {
    const uint32_t type = row->options.type;
    int32_t weakest = 0;
    for (size_t i = 0; i < row->heap_capacity; i++, logits += block * tkm_logit_size(type)) {
        if (i == 0 || tkm_logit_scan(type, logits, block, *threshold) == block) {
            weakest = highest_key_in(type, logits, block);
            if (weakest == KEYS[type].lowest || !tkm_is_finite(tkm_logit_value(row, weakest))) {
                return false;
            }
            /* The next key down. A float32 has a sign and a magnitude, and +0 is next to -0. */
            bool is_magnitude = type == TKM_LOGITS_F32 && weakest <= 0;
            *threshold = is_magnitude ? (weakest | INT32_MIN) + 1 : weakest - 1;
        }
    }
    /* Two keys can stand for one logit, and a tie would go to the lower id. */
    return tkm_logit_value(row, *threshold) < tkm_logit_value(row, weakest);
}
