#include "logits.h"

#include "scan.h"

#define HALF_SIGN     0x8000
#define F16_INFINITY  0x7C00
#define BF16_INFINITY 0x7F80

size_t tkm_logit_size(uint32_t type) {
    static const uint8_t SIZES[] = {
        [TKM_LOGITS_F32] = 4, [TKM_LOGITS_F16] = 2, [TKM_LOGITS_BF16] = 2, [TKM_LOGITS_I8] = 1,
        [TKM_LOGITS_U8] = 1,  [TKM_LOGITS_I16] = 2, [TKM_LOGITS_U16] = 2,  [TKM_LOGITS_I32] = 4,
    };
    return type < sizeof SIZES ? SIZES[type] : 0;
}

bool tkm_logit_is_integer(uint32_t type) {
    return type >= TKM_LOGITS_I8;
}

/* The key of a 16-bit float. Negative values count down from -1, so that -0 stays apart from +0.
 * A NaN of either sign is above infinity. */
TKM_INLINE int32_t half_key(int32_t bits, int32_t infinity) {
    int32_t magnitude = bits & (HALF_SIGN - 1);
    return bits < HALF_SIGN || magnitude > infinity ? magnitude : -1 - magnitude;
}

TKM_INLINE int32_t key_at(uint32_t type, const void *logits, size_t index) {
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

int32_t tkm_logit_key(uint32_t type, const void *logits, size_t index) {
    return key_at(type, logits, index);
}

int32_t tkm_logit_highest_key(uint32_t type) {
    if (tkm_logit_size(type) == 1) {
        return type == TKM_LOGITS_I8 ? INT8_MAX : UINT8_MAX;
    }
    if (tkm_logit_is_integer(type)) {
        return INT32_MAX;
    }
    int32_t half_infinity = type == TKM_LOGITS_F16 ? F16_INFINITY : BF16_INFINITY;
    return (type == TKM_LOGITS_F32 ? (int32_t)TKM_BITS_INFINITY : half_infinity) - 1;
}

/* Inlined with a constant type, this becomes one tight loop for each. */
TKM_INLINE size_t scan(uint32_t type, const void *logits, size_t count, int32_t threshold) {
    size_t at = 0;
    while (at < count && key_at(type, logits, at) <= threshold) {
        at++;
    }
    return at;
}

size_t tkm_logit_scan(uint32_t type, const void *logits, size_t count, int32_t threshold) {
    switch (type) {
    case TKM_LOGITS_F32:
        return tkm_scan_f32(logits, count, (uint32_t)threshold);
    case TKM_LOGITS_F16:
        return scan(TKM_LOGITS_F16, logits, count, threshold);
    case TKM_LOGITS_BF16:
        return scan(TKM_LOGITS_BF16, logits, count, threshold);
    case TKM_LOGITS_I8:
        return tkm_scan_bytes(logits, count, (uint32_t)(threshold - INT8_MIN), TKM_SCAN_SIGNED);
    case TKM_LOGITS_U8:
        return tkm_scan_bytes(logits, count, (uint32_t)threshold, 0);
    case TKM_LOGITS_I16:
        return scan(TKM_LOGITS_I16, logits, count, threshold);
    case TKM_LOGITS_U16:
        return scan(TKM_LOGITS_U16, logits, count, threshold);
    default:
        return scan(TKM_LOGITS_I32, logits, count, threshold);
    }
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
    return tkm_soft_cap(row->sampler->config.softcap, uncapped(&row->options, key));
}
