#include "weights.h"

#define FRACTION_BITS 23
#define EXPONENT_BIAS 127

/* From this depth on, weights come from the table. */
#define DEEP 9.0f

#define LN2    0.693147181f
#define LOG2_E 1.44269504f

/* The bits of the floats 2^(-i/64). */
static const uint32_t POWERS[] = {
    0x3F800000, 0x3F7D3E0C, 0x3F7A83B3, 0x3F77D0DF, 0x3F75257D, 0x3F728177, 0x3F6FE4BA, 0x3F6D4F30,
    0x3F6AC0C7, 0x3F68396A, 0x3F65B907, 0x3F633F89, 0x3F60CCDF, 0x3F5E60F5, 0x3F5BFBB8, 0x3F599D16,
    0x3F5744FD, 0x3F54F35B, 0x3F52A81E, 0x3F506334, 0x3F4E248C, 0x3F4BEC15, 0x3F49B9BE, 0x3F478D75,
    0x3F45672A, 0x3F4346CD, 0x3F412C4D, 0x3F3F179A, 0x3F3D08A4, 0x3F3AFF5B, 0x3F38FBAF, 0x3F36FD92,
    0x3F3504F3, 0x3F3311C4, 0x3F3123F6, 0x3F2F3B79, 0x3F2D583F, 0x3F2B7A3A, 0x3F29A15B, 0x3F27CD94,
    0x3F25FED7, 0x3F243516, 0x3F227043, 0x3F20B051, 0x3F1EF532, 0x3F1D3EDA, 0x3F1B8D3A, 0x3F19E046,
    0x3F1837F0, 0x3F16942D, 0x3F14F4F0, 0x3F135A2B, 0x3F11C3D3, 0x3F1031DC, 0x3F0EA43A, 0x3F0D1ADF,
    0x3F0B95C2, 0x3F0A14D5, 0x3F08980F, 0x3F071F62, 0x3F05AAC3, 0x3F043A29, 0x3F02CD87, 0x3F0164D2,
    0x3F000000,
};

/* A chord lies above the curve. This shift of the exponent, in units of 2^-24, cancels that on
 * average. */
#define CHORD_BIAS 237u

tkm_mass tkm_mass_of(float weight) {
    uint32_t bits = tkm_float_bits(weight);
    uint32_t halvings = EXPONENT_BIAS - (bits >> FRACTION_BITS);
    tkm_mass significand = bits % (1u << FRACTION_BITS) | 1u << FRACTION_BITS;
    return halvings > TKM_MASS_BITS ? 0
                                    : significand << (TKM_MASS_BITS - FRACTION_BITS) >> halvings;
}

tkm_mass tkm_mass_times(tkm_mass mass, double factor) {
    return (tkm_mass)((double)mass * factor);
}

/* Interpolates between two powers. They share an exponent, so that can be done on their bits. */
TKM_INLINE float deep_weight(float depth) {
    uint32_t halvings = (uint32_t)(int32_t)tkm_multiply(depth, LOG2_E * 0x1p24f) + CHORD_BIAS;
    const uint32_t *power = &POWERS[(halvings >> 18) % 64];
    uint32_t fall = (power[0] - power[1]) * ((halvings >> 4) % (1u << 14)) >> 14;
    return tkm_float_from_bits(power[0] - fall - (halvings >> 24 << FRACTION_BITS));
}

float tkm_rough_weight_at(float depth) {
    return depth < TKM_MAX_DEPTH ? deep_weight(depth) : 0.0f;
}

float tkm_weight_at(float depth) {
    return depth < DEEP ? tkm_exp(-depth) : tkm_rough_weight_at(depth);
}

/* The bits of a depth from which a weight is under half of the last place of `sum`, and so adding
 * it would change nothing. */
static uint32_t idle_depth(float sum) {
    int32_t exponent = (int32_t)(tkm_float_bits(sum) >> FRACTION_BITS) - EXPONENT_BIAS;
    float depth = tkm_multiply((float)(FRACTION_BITS + 1 - exponent), LN2) + 0.001f;
    return tkm_float_bits(depth < TKM_MAX_DEPTH ? depth : TKM_MAX_DEPTH);
}

/* Depths are compared by their bits, which is cheap with or without an FPU. The bits of a negative
 * depth or a NaN are above those of infinity. */
size_t tkm_weights_add(float *sum, const float *logits, size_t count, float peak) {
    const float *logit = logits;
    const float *end = logits + count;
    float total = *sum;
    uint32_t idle = idle_depth(total);
    for (; logit != end; logit++) {
        float depth = peak - *logit;
        uint32_t bits = tkm_float_bits(depth);
        if (bits >= idle) {
            if (bits > TKM_BITS_INFINITY) {
                break;
            }
        } else if (bits >= tkm_float_bits(DEEP)) {
            total += deep_weight(depth);
        } else {
            total += tkm_exp(-depth);
            idle = idle_depth(total);
        }
    }
    *sum = total;
    return (size_t)(logit - logits);
}
