/* The row scan: the one loop that sees every logit. It finds the next logit above a threshold.
 *
 * Kernels compare bit patterns as integers, which needs no FPU and treats denormals exactly. A
 * logit is skipped if it passes two tests:
 * - Unsigned, its bits are at most those of -infinity. That rules out NaNs with the sign bit set.
 * - For a positive threshold, its bits are at most the threshold's, signed. For a negative one,
 *   they are at least the threshold's, unsigned. */
#ifndef TKM_SCAN_H
#define TKM_SCAN_H

#include "../base/maths.h"

/* The index of the first logit that is above the float with bits `threshold` (+0 counts as above
 * -0), or is NaN; `count` if there is none. The threshold is finite or -infinity. */
size_t tkm_scan_f32(const float *logits, size_t count, uint32_t threshold);

/* The index of the first byte that is above `threshold` once `flip` is XORed in; `count` if there
 * is none. `flip` is 0 for unsigned logits, and TKM_SCAN_SIGNED to put signed ones in that order.
 */
size_t tkm_scan_bytes(const uint8_t *logits, size_t count, uint32_t threshold, uint32_t flip);

#define TKM_SCAN_SIGNED 0x80u

/* The same for 16-bit items, with any `flip` of 16 bits. */
size_t tkm_scan_halves(const void *logits, size_t count, uint32_t threshold, uint32_t flip);

/* The index of the first logit that is above `threshold`; `count` if there is none. */
size_t tkm_scan_i32(const int32_t *logits, size_t count, int32_t threshold);

/* Whether the scan may skip `logit`. */
TKM_INLINE bool tkm_scan_passes(float logit, uint32_t threshold, bool negative_threshold) {
    uint32_t bits = tkm_float_bits(logit);
    if (negative_threshold) {
        return bits - threshold <= TKM_BITS_MINUS_INFINITY - threshold;
    }
    return (int32_t)bits <= (int32_t)threshold && bits <= TKM_BITS_MINUS_INFINITY;
}

/* The plain loop, from index `at`. Kernels use it for the block that stopped them. */
TKM_INLINE size_t tkm_scan_singly(const float *logits, size_t at, size_t count,
                                  uint32_t threshold) {
    if (threshold & TKM_BITS_SIGN) {
        while (at < count && tkm_scan_passes(logits[at], threshold, true)) {
            at++;
        }
    } else {
        while (at < count && tkm_scan_passes(logits[at], threshold, false)) {
            at++;
        }
    }
    return at;
}

TKM_INLINE size_t tkm_scan_bytes_singly(const uint8_t *logits, size_t at, size_t count,
                                        uint32_t threshold, uint32_t flip) {
    while (at < count && (logits[at] ^ flip) <= threshold) {
        at++;
    }
    return at;
}

TKM_INLINE size_t tkm_scan_halves_singly(const void *logits, size_t at, size_t count,
                                         uint32_t threshold, uint32_t flip) {
    while (at < count && (tkm_half_at(logits, at) ^ flip) <= threshold) {
        at++;
    }
    return at;
}

TKM_INLINE size_t tkm_scan_i32_singly(const int32_t *logits, size_t at, size_t count,
                                      int32_t threshold) {
    while (at < count && logits[at] <= threshold) {
        at++;
    }
    return at;
}

#endif
