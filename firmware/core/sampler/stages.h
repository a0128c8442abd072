/* The stages after top-k: typical, top-p, min-p, XTC, temperature and the draw. */
#ifndef TKM_STAGES_H
#define TKM_STAGES_H

#include "top_k.h"

bool tkm_stages_has_xtc(const tkm_sampler_config *config);

/* How many of the best logits the stages need: top_k, or 1 if sampling is greedy. */
size_t tkm_stages_width(const tkm_sampler *sampler);

/* Runs the stages on `best`: at least one finite logit, sorted best first. Sets the chosen token
 * and the candidates, advances the generators, and returns the chosen token's key. */
int32_t tkm_stages_choose(tkm_sampler *sampler, tkm_choice *choice, tkm_ranked *best, size_t count);

#endif
