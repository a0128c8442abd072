/* Top-n-sigma: finds the logit that lies n standard deviations below a row's highest.
 *
 * llama.cpp sums the logits, and then their squared distances from the mean, both as floats. The
 * same rounding takes two passes. The first also gives a close estimate, by Welford's method. */
#ifndef TKM_SIGMA_H
#define TKM_SIGMA_H

#include "../base/maths.h"

/* Starts from zero. */
typedef struct {
    uint32_t count;
    float sum, mean, squares;
} tkm_sigma;

/* Takes a finite logit of the first pass. */
void tkm_sigma_add(tkm_sigma *sigma, float logit);

/* The lowest logit to keep: an estimate after the first pass, and exact after the second. If a sum
 * has overflowed, it is -infinity. */
float tkm_sigma_cutoff(const tkm_sigma *sigma, float peak, float n);

void tkm_sigma_start_second_pass(tkm_sigma *sigma);

TKM_INLINE void tkm_sigma_add_again(tkm_sigma *sigma, float logit) {
    float deviation = logit - sigma->mean;
    sigma->squares += tkm_multiply(deviation, deviation);
}

#endif
