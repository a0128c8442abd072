/* Reads logits of every type that hardware gives.
 *
 * A logit of any type fits in a 32-bit "key": an integer's value, a 16-bit float's place in order,
 * or a float32's bits. The scan compares keys, and so converts nothing. The few logits that get
 * past it are converted to floats and ranked as those; the conversion never reverses an order. */
#ifndef TKM_LOGITS_H
#define TKM_LOGITS_H

#include "../base/base.h"
#include "tokmote/sampler.h"

/* In bytes; 0 for an unknown type. */
size_t tkm_logit_size(uint32_t type);

TKM_INLINE bool tkm_logit_is_integer(uint32_t type) {
    return type >= TKM_LOGITS_I8;
}

/* The key of logits[index]. */
int32_t tkm_logit_key(uint32_t type, const void *logits, size_t index);

/* The key of the highest valid logit. A scan with this threshold stops only at an invalid one. */
int32_t tkm_logit_highest_key(uint32_t type);

/* The index of the first logit that is above `threshold` or is NaN; `count` if there is none. */
size_t tkm_logit_scan(uint32_t type, const void *logits, size_t count, int32_t threshold);

/* The logit after scale and soft cap. */
float tkm_logit_value(const tkm_row *row, int32_t key);

/* Finds a key such that no logit at or below it can be in the row's top k. `logits` holds k blocks
 * of `block` logits. The top k are at least as high as the k blocks' maxima, so the key is just
 * under the least of those. Returns false if there is none. An invalid logit is always above it. */
bool tkm_logit_find_threshold(const tkm_row *row, const uint8_t *logits, size_t block,
                              int32_t *threshold);

/* cap * tanh(logit / cap). A cap of 0, an infinity and a NaN leave the logit as it is. */
float tkm_soft_cap(float cap, float logit);

#endif
