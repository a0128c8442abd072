/* Small tools that the whole core uses. */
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

#define TKM_MAX_VOCAB_SIZE (1u << 20)

TKM_INLINE bool tkm_is_aligned(const void *pointer) {
    return (uintptr_t)pointer % 4 == 0;
}

TKM_INLINE size_t tkm_min(size_t left, size_t right) {
    return left < right ? left : right;
}

TKM_INLINE bool tkm_bit(const uint32_t *bitmap, uint32_t index) {
    return (bitmap[index / 32] >> (index % 32)) & 1;
}

/* Folds one word into a digest. A change to either argument always changes the result. */
static inline uint32_t tkm_mix(uint32_t digest, uint32_t word) {
    digest = (digest ^ word) * 0x9E3779B1u + 1;
    return digest ^ (digest >> 15);
}

/* How many of the ascending `values` are below `value`. */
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
