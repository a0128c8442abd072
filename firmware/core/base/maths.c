#include "maths.h"

/* ln 2 in two parts. The first has 15 significant bits, so small multiples of it are exact. */
#define LN2_HIGH 0.693145751953125f
#define LN2_LOW  1.42860682e-6f
#define SQRT_2   1.41421356f

static float power_of_two(int32_t exponent) {
    return tkm_float_from_bits((uint32_t)(exponent + TKM_EXPONENT_BIAS) << TKM_FRACTION_BITS);
}

/* One step of Horner's rule. */
TKM_INLINE float horner(float coefficient, float x, float higher_terms) {
    return coefficient + tkm_multiply(x, higher_terms);
}

#if defined(__clang__) && __clang_major__ >= 14 && defined(__OPTIMIZE__)
void tkm_arithmetic_is_not_ieee(void)
    __attribute__((error("tokmote needs IEEE arithmetic: add -fno-fast-math after your flags")));

/* Clang has no macro for most parts of -ffast-math. The optimizer can settle one of these tests
 * only if such an option is on, and then the call stops the build. Otherwise no code is left. */
TKM_INLINE void require_ieee(void) {
    uint32_t unknown = 0;
    __asm__("" : "+r"(unknown));
    float x = tkm_float_from_bits(unknown);
    bool adds_nothing = tkm_float_bits(x + 0.0f) == unknown;
    bool divides_by_product = tkm_float_bits(x / 3.0f) == tkm_float_bits(x * (1.0f / 3.0f));
    if (__builtin_constant_p(adds_nothing) || __builtin_constant_p(divides_by_product)) {
        tkm_arithmetic_is_not_ieee();
    }
}
#else
TKM_INLINE void require_ieee(void) {
}
#endif

float tkm_exp(float x) {
    require_ieee();
    if (x < -104.0f) {
        return 0.0f;
    }
    /* x = n ln 2 + r with |r| <= ln 2 / 2; then Taylor's series for exp r. */
    int32_t n = (int32_t)(tkm_multiply(x, TKM_LOG2_E) - 0.5f);
    float high = x - tkm_multiply((float)n, LN2_HIGH);
    float low = tkm_multiply((float)n, LN2_LOW);
    float r = high - low;
    float series = horner(1.0f / 720, r, 1.0f / 5040);
    series = horner(1.0f / 120, r, series);
    series = horner(1.0f / 24, r, series);
    series = horner(1.0f / 6, r, series);
    series = horner(0.5f, r, series);
    float result = 1.0f + (high + (tkm_multiply(tkm_multiply(r, r), series) - low));
    /* The first scaling is exact, so a denormal result is rounded once. */
    return tkm_multiply(tkm_multiply(result, power_of_two(n / 2)), power_of_two(n - n / 2));
}

float tkm_log(float x) {
    int32_t n = -TKM_EXPONENT_BIAS;
    if (x < FLT_MIN) {
        x = tkm_multiply(x, power_of_two(TKM_FRACTION_BITS));
        n -= TKM_FRACTION_BITS;
    }
    /* x = 2^n (1 + f) with 1 + f near 1; then ln(1 + f) = 2 atanh s with s = f / (2 + f). */
    uint32_t bits = tkm_float_bits(x);
    n += (int32_t)(bits >> TKM_FRACTION_BITS);
    float mantissa = tkm_float_from_bits(bits % (1u << TKM_FRACTION_BITS) | tkm_float_bits(1.0f));
    if (mantissa > SQRT_2) {
        mantissa = tkm_multiply(mantissa, 0.5f);
        n++;
    }
    float f = mantissa - 1.0f;
    float s = f / (2.0f + f);
    float z = tkm_multiply(s, s);
    float series = horner(2.0f / 5, z, horner(2.0f / 7, z, 2.0f / 9));
    series = tkm_multiply(z, horner(2.0f / 3, z, series));
    float half_square = tkm_multiply(tkm_multiply(0.5f, f), f);
    float correction =
        half_square - (tkm_multiply(s, half_square + series) + tkm_multiply((float)n, LN2_LOW));
    return tkm_multiply((float)n, LN2_HIGH) + (f - correction);
}

float tkm_tanh(float x) {
    float decay = tkm_exp(tkm_multiply(-2.0f, tkm_abs(x)));
    float magnitude = (1.0f - decay) / (1.0f + decay);
    return x < 0.0f ? -magnitude : magnitude;
}
