/* The stages before top-k, which change the logits of a few known ids: bias, penalties and DRY. */
#ifndef TKM_PENALTIES_H
#define TKM_PENALTIES_H

#include "tokmote/sampler.h"

/* The lowest id from `first` up that one of the stages may change, or TKM_NO_TOKEN. */
tkm_token tkm_penalties_next(const tkm_sampler *sampler, tkm_token first);

/* The logit after the stages. A higher logit never gives a lower result. */
float tkm_penalties_apply(const tkm_sampler *sampler, tkm_token token, float logit,
                          bool skip_penalties);

#endif
