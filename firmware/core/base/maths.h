/* Float helpers that give the same bits on every target: they use only IEEE add, multiply and
 * divide, so they must be built without fused multiply-add (-ffp-contract=off). */
#ifndef TKM_MATHS_H
#define TKM_MATHS_H

#include <float.h>

#include "base.h"

#if FLT_EVAL_METHOD != 0 && FLT_EVAL_METHOD != 16
#error "tokmote needs float arithmetic without excess precision"
#endif
#ifdef __FAST_MATH__
#error "tokmote needs IEEE arithmetic: build it without -ffast-math"
#endif

#define TKM_BITS_SIGN           0x80000000u
#define TKM_BITS_INFINITY       0x7F800000u
#define TKM_BITS_MINUS_INFINITY 0xFF800000u
#define TKM_MINUS_INFINITY      tkm_float_from_bits(TKM_BITS_MINUS_INFINITY)

typedef union {
    float value;
    uint32_t bits;
} tkm_float_view;

TKM_INLINE uint32_t tkm_float_bits(float value) {
    return (tkm_float_view){.value = value}.bits;
}

TKM_INLINE float tkm_float_from_bits(uint32_t bits) {
    return (tkm_float_view){.bits = bits}.value;
}

TKM_INLINE bool tkm_is_finite(float value) {
    return (tkm_float_bits(value) & TKM_BITS_INFINITY) != TKM_BITS_INFINITY;
}

/* Finite or -infinity. */
TKM_INLINE bool tkm_is_logit(float value) {
    return tkm_is_finite(value) || tkm_float_bits(value) == TKM_BITS_MINUS_INFINITY;
}

/* For x <= 0, -infinity included. Within one unit in the last place. */
float tkm_exp(float x);

/* For finite x > 0. Within one unit in the last place. */
float tkm_log(float x);

/* Within 2^-23. A higher x never gives a lower result. */
float tkm_tanh(float x);

TKM_INLINE float tkm_abs(float x) {
    return tkm_float_from_bits(tkm_float_bits(x) & ~TKM_BITS_SIGN);
}

#endif
