/* The row scan in plain C, for any processor. It is unrolled by hand because firmware is usually
 * built with -Os. */
#ifndef TKM_SCAN_PORTABLE_H
#define TKM_SCAN_PORTABLE_H

#include "../scan.h"

TKM_INLINE bool four_pass(const float *logits, uint32_t threshold, bool negative_threshold) {
    return tkm_scan_passes(logits[0], threshold, negative_threshold) &&
           tkm_scan_passes(logits[1], threshold, negative_threshold) &&
           tkm_scan_passes(logits[2], threshold, negative_threshold) &&
           tkm_scan_passes(logits[3], threshold, negative_threshold);
}

TKM_INLINE size_t skip_blocks(const float *logits, size_t count, uint32_t threshold,
                              bool negative_threshold) {
    const float *block = logits;
    const float *end = logits + (count - count % 8);
    while (block != end && four_pass(block, threshold, negative_threshold) &&
           four_pass(block + 4, threshold, negative_threshold)) {
        block += 8;
    }
    return (size_t)(block - logits);
}

static inline size_t portable_f32(const float *logits, size_t count, uint32_t threshold) {
    size_t at = threshold & TKM_BITS_SIGN ? skip_blocks(logits, count, threshold, true)
                                          : skip_blocks(logits, count, threshold, false);
    return tkm_scan_singly(logits, at, count, threshold);
}

TKM_INLINE bool four_bytes_pass(const uint8_t *logits, uint32_t threshold, uint32_t flip) {
    return (logits[0] ^ flip) <= threshold && (logits[1] ^ flip) <= threshold &&
           (logits[2] ^ flip) <= threshold && (logits[3] ^ flip) <= threshold;
}

static inline size_t portable_bytes(const uint8_t *logits, size_t count, uint32_t threshold,
                                    uint32_t flip) {
    const uint8_t *block = logits;
    const uint8_t *end = logits + (count - count % 8);
    while (block != end && four_bytes_pass(block, threshold, flip) &&
           four_bytes_pass(block + 4, threshold, flip)) {
        block += 8;
    }
    return tkm_scan_bytes_singly(logits, (size_t)(block - logits), count, threshold, flip);
}

static inline size_t portable_halves(const void *logits, size_t count, uint32_t threshold,
                                     uint32_t flip) {
    const uint8_t *block = logits;
    const uint8_t *end = block + 2 * (count - count % 4);
    while (block != end && (tkm_half_at(block, 0) ^ flip) <= threshold &&
           (tkm_half_at(block, 1) ^ flip) <= threshold &&
           (tkm_half_at(block, 2) ^ flip) <= threshold &&
           (tkm_half_at(block, 3) ^ flip) <= threshold) {
        block += 8;
    }
    size_t at = (size_t)(block - (const uint8_t *)logits) / 2;
    return tkm_scan_halves_singly(logits, at, count, threshold, flip);
}

static inline size_t portable_i32(const int32_t *logits, size_t count, int32_t threshold) {
    const int32_t *block = logits;
    const int32_t *end = logits + (count - count % 4);
    while (block != end && block[0] <= threshold && block[1] <= threshold &&
           block[2] <= threshold && block[3] <= threshold) {
        block += 4;
    }
    return tkm_scan_i32_singly(logits, (size_t)(block - logits), count, threshold);
}

#endif
