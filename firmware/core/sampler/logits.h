/* Logits as the hardware gives them.
 *
 * A logit is held as a key: an integer's value, a 16-bit float's place in order, or a float32's
 * bits. Keys only prefilter. Ranking is by the float that a key stands for, and a higher logit
 * never stands for a lower float. */
#ifndef TKM_LOGITS_H
#define TKM_LOGITS_H

#include "tokmote/sampler.h"

/* In bytes; 0 for an unknown type. */
size_t tkm_logit_size(uint32_t type);

bool tkm_logit_is_integer(uint32_t type);

int32_t tkm_logit_key(uint32_t type, const void *logits, size_t index);

/* A floor that every valid logit is at or below. */
int32_t tkm_logit_ceiling(uint32_t type);

/* The index of the first logit that is above `floor` or is NaN; `count` if there is none. */
size_t tkm_logit_scan(uint32_t type, const void *logits, size_t count, int32_t floor);

/* The logit after scale and soft cap. */
float tkm_logit_value(const tkm_row *row, int32_t key);

/* Leaves infinities and NaN as they are. */
float tkm_soft_cap(float cap, float logit);

#endif
