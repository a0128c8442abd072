/* The row scan for a desktop: AVX2 where the processor turns out to have it, and else plain C. */
#ifndef TKM_SCAN_HOST_H
#define TKM_SCAN_HOST_H

#include "scan_portable.h"

#if defined(__x86_64__) && defined(__GNUC__)
#include <immintrin.h>

#define HAS_AVX2() __builtin_cpu_supports("avx2")
#define AVX2       __attribute__((target("avx2")))

#define BLOCK_SIZE 256u /* eight vectors */
#define WORDS      8u
#define HALVES     16u
#define BYTES      32u

#define HALF_SIGN 0x8000u

AVX2 TKM_INLINE __m256i load(const void *from) {
    return _mm256_loadu_si256((const __m256i *)from);
}

/* A bit for each lane that does not pass. `nearest` and `highest` may be extremes of many. */
AVX2 TKM_INLINE uint32_t failing(__m256i nearest, __m256i highest, uint32_t threshold,
                                 bool negative) {
    __m256i limit = _mm256_set1_epi32((int32_t)threshold);
    __m256i lowest = _mm256_set1_epi32((int32_t)TKM_BITS_MINUS_INFINITY);
    __m256i clipped =
        negative ? _mm256_min_epu32(nearest, limit) : _mm256_max_epi32(nearest, limit);
    __m256i passing =
        _mm256_and_si256(_mm256_cmpeq_epi32(clipped, limit),
                         _mm256_cmpeq_epi32(_mm256_max_epu32(highest, lowest), lowest));
    return (uint32_t)_mm256_movemask_ps(_mm256_castsi256_ps(passing)) ^ 0xFFu;
}

AVX2 TKM_INLINE size_t vector_f32(const float *logits, size_t count, uint32_t threshold,
                                  bool negative) {
    const size_t block = BLOCK_SIZE / sizeof *logits;
    size_t at = 0;
    for (; at + block <= count; at += block) {
        __m256i nearest = load(logits + at);
        __m256i highest = nearest;
#pragma GCC unroll 8
        for (size_t i = WORDS; i < block; i += WORDS) {
            __m256i next = load(logits + at + i);
            nearest = negative ? _mm256_min_epu32(nearest, next) : _mm256_max_epi32(nearest, next);
            highest = _mm256_max_epu32(highest, next);
        }
        if (failing(nearest, highest, threshold, negative)) {
            break;
        }
    }
    for (; at + WORDS <= count; at += WORDS) {
        uint32_t lanes = failing(load(logits + at), load(logits + at), threshold, negative);
        if (lanes) {
            return at + (size_t)__builtin_ctz(lanes);
        }
    }
    return tkm_scan_singly(logits, at, count, threshold);
}

AVX2 static size_t avx2_f32(const float *logits, size_t count, uint32_t threshold) {
    return threshold & TKM_BITS_SIGN ? vector_f32(logits, count, threshold, true)
                                     : vector_f32(logits, count, threshold, false);
}

AVX2 static size_t avx2_bytes(const uint8_t *logits, size_t count, uint32_t threshold,
                              uint32_t flip) {
    /* AVX2 compares signed bytes. */
    __m256i to_signed = _mm256_set1_epi8((char)(flip ^ TKM_SCAN_SIGNED));
    __m256i limit = _mm256_set1_epi8((char)(threshold ^ TKM_SCAN_SIGNED));
    size_t at = 0;
    for (; at + BYTES <= count; at += BYTES) {
        __m256i above = _mm256_cmpgt_epi8(_mm256_xor_si256(load(logits + at), to_signed), limit);
        uint32_t lanes = (uint32_t)_mm256_movemask_epi8(above);
        if (lanes) {
            return at + (size_t)__builtin_ctz(lanes);
        }
    }
    return tkm_scan_bytes_singly(logits, at, count, threshold, flip);
}

AVX2 static size_t avx2_halves(const void *logits, size_t count, uint32_t threshold,
                               uint32_t flip) {
    __m256i to_signed = _mm256_set1_epi16((short)(flip ^ HALF_SIGN));
    __m256i limit = _mm256_set1_epi16((short)(threshold ^ HALF_SIGN));
    size_t at = 0;
    for (; at + HALVES <= count; at += HALVES) {
        __m256i halves = _mm256_xor_si256(load((const uint8_t *)logits + 2 * at), to_signed);
        if (_mm256_movemask_epi8(_mm256_cmpgt_epi16(halves, limit))) {
            break;
        }
    }
    return tkm_scan_halves_singly(logits, at, count, threshold, flip);
}

AVX2 static size_t avx2_i32(const int32_t *logits, size_t count, int32_t threshold) {
    __m256i limit = _mm256_set1_epi32(threshold);
    size_t at = 0;
    while (at + WORDS <= count &&
           !_mm256_movemask_epi8(_mm256_cmpgt_epi32(load(logits + at), limit))) {
        at += WORDS;
    }
    return tkm_scan_i32_singly(logits, at, count, threshold);
}

#else
#define HAS_AVX2()  false
#define avx2_f32    portable_f32
#define avx2_bytes  portable_bytes
#define avx2_halves portable_halves
#define avx2_i32    portable_i32
#endif

static inline size_t kernel_f32(const float *logits, size_t count, uint32_t threshold) {
    return HAS_AVX2() ? avx2_f32(logits, count, threshold) : portable_f32(logits, count, threshold);
}

static inline size_t kernel_bytes(const uint8_t *logits, size_t count, uint32_t threshold,
                                  uint32_t flip) {
    return HAS_AVX2() ? avx2_bytes(logits, count, threshold, flip)
                      : portable_bytes(logits, count, threshold, flip);
}

static inline size_t kernel_halves(const void *logits, size_t count, uint32_t threshold,
                                   uint32_t flip) {
    return HAS_AVX2() ? avx2_halves(logits, count, threshold, flip)
                      : portable_halves(logits, count, threshold, flip);
}

static inline size_t kernel_i32(const int32_t *logits, size_t count, int32_t threshold) {
    return HAS_AVX2() ? avx2_i32(logits, count, threshold) : portable_i32(logits, count, threshold);
}

#endif
