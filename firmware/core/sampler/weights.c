#include "weights.h"

/* From this depth on, weights come from the table. */
#define DEEP 9.0f

#define LN2 0.693147181f

tkm_mass tkm_mass_of(float weight) {
    uint32_t bits = tkm_float_bits(weight);
    uint32_t halvings = TKM_EXPONENT_BIAS - (bits >> TKM_FRACTION_BITS);
    tkm_mass significand = bits % (1u << TKM_FRACTION_BITS) | 1u << TKM_FRACTION_BITS;
    return halvings > TKM_MASS_BITS
               ? 0
               : significand << (TKM_MASS_BITS - TKM_FRACTION_BITS) >> halvings;
}

tkm_mass tkm_mass_times(tkm_mass mass, double factor) {
    return (tkm_mass)((double)mass * factor);
}

float tkm_weight_at(float depth) {
    return depth < DEEP ? tkm_exp(-depth) : tkm_rough_weight_at(depth);
}

/* The bits of a depth from which a weight is under half of the last place of `sum`, and so adding
 * it would change nothing. */
static uint32_t idle_depth(float sum) {
    int32_t exponent = (int32_t)(tkm_float_bits(sum) >> TKM_FRACTION_BITS) - TKM_EXPONENT_BIAS;
    float depth = tkm_multiply((float)(TKM_FRACTION_BITS + 1 - exponent), LN2) + 0.001f;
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
            total += tkm_interpolate_weight(depth);
        } else {
            total += tkm_exp(-depth);
            idle = idle_depth(total);
        }
    }
    *sum = total;
    return (size_t)(logit - logits);
}
