/* Helpers that the whole library uses, and what it assumes of the compiler. */
#ifndef TKM_BASE_H
#define TKM_BASE_H

#include "tokmote/types.h"

#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "tokmote reads little-endian images in place"
#endif

/* All that the core asks of libc. A freestanding toolchain has no <string.h>. */
#if __STDC_HOSTED__
#include <string.h>
#else
void *memcpy(void *to, const void *from, size_t size);
void *memmove(void *to, const void *from, size_t size);
void *memset(void *to, int value, size_t size);
int memcmp(const void *left, const void *right, size_t size);
#endif

/* For helpers in inner loops, which -Os would otherwise call. */
#if defined(__GNUC__)
#define TKM_INLINE static inline __attribute__((always_inline))
#else
#define TKM_INLINE static inline
#endif

/* For such a helper that is large and has many callers. The smallest build calls it after all. */
#if TOKMOTE_GREEDY_ONLY
#define TKM_BULKY_INLINE static inline
#else
#define TKM_BULKY_INLINE TKM_INLINE
#endif

/* Prevents inlining, so that a function's variables leave the stack when it returns. */
#if defined(__GNUC__)
#define TKM_OUTLINE static __attribute__((noinline))
#else
#define TKM_OUTLINE static
#endif

/* Stops the build unless `condition` holds. C99 has no keyword, so the error names a type. */
#define TKM_STATIC_ASSERT(condition, name) typedef char tkm_assert_##name[(condition) ? 1 : -1]

TKM_STATIC_ASSERT(sizeof(int) >= 4 && sizeof(size_t) >= 4, int_and_size_t_have_32_bits);

#define TKM_MAX_VOCAB_SIZE (1u << 20)

TKM_INLINE bool tkm_is_aligned(const void *pointer) {
    return (uintptr_t)pointer % 4 == 0;
}

TKM_INLINE size_t tkm_min(size_t left, size_t right) {
    return left < right ? left : right;
}

/* Item `index` of a table of 16-bit items. Images are arrays of words, so a uint16_t pointer into
 * one would break the aliasing rules. This copy compiles to the same single load. */
TKM_INLINE uint16_t tkm_half_at(const void *table, size_t index) {
    uint16_t half = 0;
    const uint8_t *bytes = (const uint8_t *)table + index * sizeof half;
#if defined(__GNUC__)
    __builtin_memcpy(&half, __builtin_assume_aligned(bytes, sizeof half), sizeof half);
#else
    memcpy(&half, bytes, sizeof half);
#endif
    return half;
}

TKM_INLINE uint16_t tkm_low_half(uint32_t word) {
    return (uint16_t)word;
}

TKM_INLINE uint16_t tkm_high_half(uint32_t word) {
    return (uint16_t)(word >> 16);
}

TKM_INLINE bool tkm_bit(const uint32_t *bitmap, uint32_t index) {
    return (bitmap[index / 32] >> (index % 32)) & 1;
}

/* Folds one word into a digest. A change to either argument always changes the result. */
static inline uint32_t tkm_mix(uint32_t digest, uint32_t word) {
    digest = (digest ^ word) * 0x9E3779B1u + 1;
    return digest ^ (digest >> 15);
}

/* Binary search: how many of the ascending `values` are below `value`. */
static inline size_t tkm_count_below(const uint32_t *values, size_t count, uint32_t value) {
    size_t low = 0;
    while (low < count) {
        size_t middle = (low + count) / 2;
        if (values[middle] < value) {
            low = middle + 1;
        } else {
            count = middle;
        }
    }
    return low;
}

static inline bool tkm_contains(const uint32_t *ascending, size_t count, uint32_t value) {
    size_t index = tkm_count_below(ascending, count, value);
    return index < count && ascending[index] == value;
}

#endif
