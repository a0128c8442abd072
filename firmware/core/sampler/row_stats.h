/* Whole-row statistics in one pass: a running log-sum-exp, and Welford's mean and variance. */
#ifndef TKM_TALLY_H
#define TKM_TALLY_H

#include "tokmote/sampler.h"

/* Adds logits of the row's type to its tally, which starts as zeros. Skips those not finite. */
void tkm_tally_add(tkm_row *row, const void *logits, size_t count);

tkm_stats tkm_tally_stats(const tkm_tally_ *tally);

#endif
