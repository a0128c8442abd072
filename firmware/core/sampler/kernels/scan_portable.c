/* The row scan for any processor. */
#include "unrolled.h"

size_t tkm_scan_f32(const float *logits, size_t count, uint32_t threshold) {
    return unrolled_f32(logits, count, threshold);
}

size_t tkm_scan_bytes(const uint8_t *logits, size_t count, uint32_t threshold, uint32_t flip) {
    return unrolled_bytes(logits, count, threshold, flip);
}
