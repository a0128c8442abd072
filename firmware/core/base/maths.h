/* Float arithmetic that gives the same bits on every target, whatever the compiler's flags.
 *
 * The library uses only IEEE add, multiply and divide, each rounded on its own. Options that let
 * the compiler rewrite those are refused, below and in maths.c. Fused multiply-add, which compilers
 * use by default and with no macro to show it, is prevented by tkm_multiply(). */
#ifndef TKM_MATHS_H
#define TKM_MATHS_H

#include <float.h>

#include "base.h"

#if FLT_EVAL_METHOD != 0 && FLT_EVAL_METHOD != 16
#error "tokmote needs float arithmetic without excess precision"
#endif
#if defined(__FAST_MATH__) || defined(__ASSOCIATIVE_MATH__) || defined(__RECIPROCAL_MATH__) ||     \
    defined(__NO_SIGNED_ZEROS__) || (defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__) ||     \
    defined(_M_FP_FAST)
#error "tokmote needs IEEE arithmetic: build its files with -fno-fast-math after your own flags"
#endif

TKM_STATIC_ASSERT(sizeof(float) == 4 && FLT_MANT_DIG == 24, float_is_ieee_binary32);
TKM_STATIC_ASSERT(DBL_MANT_DIG == 53, double_is_ieee_binary64);

/* The inline assembly constraint for the kind of register that holds a float. */
#if !defined(__GNUC__)
#elif defined(__aarch64__)
#define TKM_FLOAT_REGISTER "w"
#elif defined(__ARM_FP)
#define TKM_FLOAT_REGISTER "t"
#elif defined(__riscv_flen)
#define TKM_FLOAT_REGISTER "f"
#elif defined(__arm__) || defined(__riscv)
#define TKM_FLOAT_REGISTER "r"
#elif defined(__SSE_MATH__)
#define TKM_FLOAT_REGISTER "x"
#endif

/* The rounded product. Every float multiplication in the library must go through this, which hides
 * the result from the optimizer so that it cannot be fused with a later addition. A pragma would
 * not do: GCC ignores the standard one, and Clang does under -ffp-contract=fast. */
TKM_INLINE float tkm_multiply(float left, float right) {
#ifdef TKM_FLOAT_REGISTER
    float product = left * right;
    __asm__("" : "+" TKM_FLOAT_REGISTER(product));
#else
    volatile float product = left * right;
#endif
    return product;
}

#define TKM_FRACTION_BITS 23
#define TKM_EXPONENT_BIAS 127

#define TKM_BITS_SIGN           0x80000000u
#define TKM_BITS_INFINITY       0x7F800000u
#define TKM_BITS_MINUS_INFINITY 0xFF800000u
#define TKM_MINUS_INFINITY      tkm_float_from_bits(TKM_BITS_MINUS_INFINITY)

#define TKM_LOG2_E 1.44269504f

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

/* As value == 0, which would be a call with no FPU. */
TKM_INLINE bool tkm_is_zero(float value) {
    return tkm_float_bits(value) << 1 == 0;
}

/* Whether a row may hold `value`: it is finite or -infinity. */
TKM_INLINE bool tkm_is_logit(float value) {
    return tkm_is_finite(value) || tkm_float_bits(value) == TKM_BITS_MINUS_INFINITY;
}

/* e^x for x <= 0, -infinity included. Within one unit in the last place. */
float tkm_exp(float x);

/* The natural logarithm of a finite x > 0. Within one unit in the last place. */
float tkm_log(float x);

/* Within 2^-23. A higher x never gives a lower result. */
float tkm_tanh(float x);

TKM_INLINE float tkm_abs(float x) {
    return tkm_float_from_bits(tkm_float_bits(x) & ~TKM_BITS_SIGN);
}

#endif
