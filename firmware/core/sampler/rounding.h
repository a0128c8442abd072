/* Rounds probabilities as llama.cpp's top-p does, without adding them in its order.
 *
 * llama.cpp adds them best first into a float, which rounds each to the last place of the sum so
 * far. Over a nucleus of thousands of tokens, that moves its end. The last place changes only where
 * the sum passes a power of two, so it is enough to know roughly at which tokens that happens. */
#ifndef TKM_ROUNDING_H
#define TKM_ROUNDING_H

#include "quantile.h"

/* Below this many powers of two under top_p, the sum has too few terms to matter. */
#define TKM_ROUNDING_POWERS 4

/* Where the sum passes each power, highest first: the upper bits of a place. */
typedef struct {
    uint32_t crossings[TKM_ROUNDING_POWERS];
} tkm_rounding;

/* Estimates the crossings from a histogram of probabilities that starts at the best token. */
void tkm_rounding_start(tkm_rounding *rounding, const tkm_quantile *search,
                        const tkm_quantile_pool *pool, float top_p);

/* What the token at `place` adds to the sum. */
float tkm_rounding_apply(const tkm_rounding *rounding, float probability, tkm_place place,
                         float top_p);

#endif
