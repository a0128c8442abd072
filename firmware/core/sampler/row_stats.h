/* Whole-row statistics in one pass: a running log-sum-exp, and Welford's mean and variance. */
#ifndef TKM_ROW_STATS_H
#define TKM_ROW_STATS_H

#include "tokmote/sampler.h"

/* Adds logits of the row's type to its totals, which starts as zeros. Skips those not finite. */
void tkm_row_stats_add(tkm_row *row, const void *logits, size_t count);

tkm_stats tkm_row_stats_finish(const tkm_row_stats_ *totals);

#endif
