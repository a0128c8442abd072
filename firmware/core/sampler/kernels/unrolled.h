/* The row scans in plain C, unrolled by hand because firmware is usually built with -Os. */
#ifndef TKM_UNROLLED_H
#define TKM_UNROLLED_H

#include "scan.h"

TKM_INLINE bool four_pass(const float *logits, uint32_t bar, bool negative_bar) {
    return tkm_scan_passes(logits[0], bar, negative_bar) &&
           tkm_scan_passes(logits[1], bar, negative_bar) &&
           tkm_scan_passes(logits[2], bar, negative_bar) &&
           tkm_scan_passes(logits[3], bar, negative_bar);
}

TKM_INLINE size_t skip_blocks(const float *logits, size_t count, uint32_t bar, bool negative_bar) {
    const float *block = logits;
    const float *end = logits + (count - count % 8);
    while (block != end && four_pass(block, bar, negative_bar) &&
           four_pass(block + 4, bar, negative_bar)) {
        block += 8;
    }
    return (size_t)(block - logits);
}

static inline size_t unrolled_f32(const float *logits, size_t count, uint32_t bar) {
    size_t at = bar & TKM_BITS_SIGN ? skip_blocks(logits, count, bar, true)
                                    : skip_blocks(logits, count, bar, false);
    return tkm_scan_singly(logits, at, count, bar);
}

TKM_INLINE bool four_bytes_pass(const uint8_t *logits, uint32_t bar, uint32_t flip) {
    return (logits[0] ^ flip) <= bar && (logits[1] ^ flip) <= bar && (logits[2] ^ flip) <= bar &&
           (logits[3] ^ flip) <= bar;
}

static inline size_t unrolled_bytes(const uint8_t *logits, size_t count, uint32_t bar,
                                    uint32_t flip) {
    const uint8_t *block = logits;
    const uint8_t *end = logits + (count - count % 8);
    while (block != end && four_bytes_pass(block, bar, flip) &&
           four_bytes_pass(block + 4, bar, flip)) {
        block += 8;
    }
    return tkm_scan_bytes_singly(logits, (size_t)(block - logits), count, bar, flip);
}

#endif
