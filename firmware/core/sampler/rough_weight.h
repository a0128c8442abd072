/* Softmax weights from a table, at a fraction of the cost of tkm_exp(). A logit's "depth" is how
 * far it lies below the row's highest, and its weight is e^-depth. */
#ifndef TKM_ROUGH_WEIGHT_H
#define TKM_ROUGH_WEIGHT_H

#include "../base/maths.h"

/* From this depth on, a weight counts as 0. The largest vocabulary's tokens together would not
 * change a float sum that holds the highest logit's weight of 1. */
#define TKM_MAX_DEPTH 32.0f

/* The bits of the floats 2^(-i/64). */
extern const uint32_t tkm_powers_of_two[65];

/* A chord lies above the curve. This shift of the exponent, in units of 2^-24, cancels that on
 * average. */
#define TKM_CHORD_BIAS 237u

/* Interpolates between two powers. They share an exponent, so that can be done on their bits. */
TKM_INLINE float tkm_interpolate_weight(float depth) {
    uint32_t halvings =
        (uint32_t)(int32_t)tkm_multiply(depth, TKM_LOG2_E * 0x1p24f) + TKM_CHORD_BIAS;
    const uint32_t *power = &tkm_powers_of_two[(halvings >> 18) % 64];
    uint32_t fall = (power[0] - power[1]) * ((halvings >> 4) % (1u << 14)) >> 14;
    return tkm_float_from_bits(power[0] - fall - (halvings >> 24 << TKM_FRACTION_BITS));
}

/* Within 2 parts in 100,000 at any depth below TKM_MAX_DEPTH. */
float tkm_rough_weight_at(float depth);

#endif
