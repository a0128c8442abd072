/* The stages after top-k: typical, top-p, min-p, XTC, temperature and the draw. */
#ifndef TKM_STAGES_H
#define TKM_STAGES_H

#include "tokmote/sampler.h"

/* As large as a tkm_candidate, which takes its place after the draw. */
typedef struct {
    tkm_token token;
    float logit;
    int32_t key; /* the logit as it came: see logits.h */
} tkm_ranked;

bool tkm_stages_has_xtc(const tkm_sampler_config *config);

/* How many of the best logits the chain needs. */
size_t tkm_stages_width(const tkm_sampler *sampler);

/* `best` are finite, sorted best first, and at least one. Sets the chosen token and the candidates,
 * advances the generators, and returns the chosen token's key. */
int32_t tkm_stages_choose(tkm_sampler *sampler, tkm_choice *choice, tkm_ranked *best, size_t count);

#endif
