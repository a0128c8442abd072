/* DRY ("don't repeat yourself") penalizes a token that would lengthen a repetition of something
 * earlier in the history.
 *
 * The work is done on accept, and leaves a short sorted list for rows to look ids up in. */
#ifndef TKM_DRY_H
#define TKM_DRY_H

#include "tokmote/sampler.h"

/* How many tokens of history DRY sees; 0 if it is off. */
uint32_t tkm_dry_window(const tkm_sampler_config *config);

/* Whether the window is within its limit and the breakers are well formed. */
bool tkm_dry_is_valid(const tkm_sampler_config *config);

/* Call after each token that enters the history. */
void tkm_dry_update(tkm_sampler *sampler);

/* The lowest id from `first` up that DRY penalizes, or TKM_NO_TOKEN. */
tkm_token tkm_dry_next(const tkm_sampler *sampler, tkm_token first);

/* What DRY subtracts from the token's logit. */
float tkm_dry_penalty(const tkm_sampler *sampler, tkm_token token);

#endif
