#include "sigma.h"

void tkm_sigma_add(tkm_sigma *sigma, float logit) {
    float deviation = logit - sigma->mean;
    sigma->count++;
    sigma->sum += logit;
    sigma->mean += deviation / (float)sigma->count;
    sigma->squares += tkm_multiply(deviation, logit - sigma->mean);
}

/* Newton's method, for a finite x > 0. Halving the exponent gives a first guess that is not too
 * low, and from there each step falls until the root is reached. */
static float square_root(float x) {
    double root = (double)tkm_float_from_bits(tkm_float_bits(x) / 2 + 0x1FC00001u);
    for (;;) {
        double next = (root + (double)x / root) / 2;
        if (next >= root) {
            return (float)root;
        }
        root = next;
    }
}

float tkm_sigma_cutoff(const tkm_sigma *sigma, float peak, float n) {
    float variance = sigma->squares / (float)sigma->count;
    if (!tkm_is_finite(variance)) {
        return TKM_MINUS_INFINITY;
    }
    return variance > 0.0f ? peak - tkm_multiply(n, square_root(variance)) : peak;
}

void tkm_sigma_start_second_pass(tkm_sigma *sigma) {
    sigma->mean = sigma->sum / (float)sigma->count;
    sigma->squares = 0.0f;
}
