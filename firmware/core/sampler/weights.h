/* Softmax weights, for sums over a whole row. rough_weight.h says what a depth is. */
#ifndef TKM_WEIGHTS_H
#define TKM_WEIGHTS_H

#include "rough_weight.h"

/* A weight or a probability, or a sum of those, in units of 2^-40. Sums of integers do not depend
 * on their order, so one pass over a row can rely on what another found. */
typedef uint64_t tkm_mass;

#define TKM_MASS_BITS 40

/* `weight` is from 0 to 1. Rounds down. */
tkm_mass tkm_mass_of(float weight);

/* `factor` is from 0 to 1. Rounds down. */
tkm_mass tkm_mass_times(tkm_mass mass, double factor);

/* The weight at a depth of 0 or more. A deep token's is only within 1 part in 100,000, as most of
 * its bits are rounded away in any sum. */
float tkm_weight_at(float depth);

/* Adds the weights of `logits` to *sum, in order and as floats. Stops at a logit that is NaN or
 * above `peak`, and returns how many it added. */
size_t tkm_weights_add(float *sum, const float *logits, size_t count, float peak);

#endif
