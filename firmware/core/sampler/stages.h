/* The stages after top-k: typical, top-p, min-p, XTC, temperature and the draw. */
#ifndef TKM_STAGES_H
#define TKM_STAGES_H

#include "top_k.h"

bool tkm_stages_has_xtc(const tkm_sampler_config *config);

/* Whether the best logit always wins. */
bool tkm_stages_are_greedy(const tkm_sampler_config *config);

/* How many of the best logits the stages need: top_k, or 1 if sampling is greedy. With top-k off it
 * is the size of the shortlist. */
size_t tkm_stages_width(const tkm_sampler *sampler);

/* Runs the stages on `best`: at least one finite logit, sorted best first. Sets the chosen token
 * and the candidates, advances the generators, and returns the chosen token's key. */
int32_t tkm_stages_choose(tkm_sampler *sampler, tkm_choice *choice, tkm_ranked *best, size_t count);

/* The same where tkm_stages_are_greedy(). It needs no float arithmetic. */
int32_t tkm_stages_choose_greedily(tkm_sampler *sampler, tkm_choice *choice, tkm_top_k_entry *best);

/* The same for top-k off, once the filters have been applied: only temperature and the draw. */
int32_t tkm_stages_draw(tkm_sampler *sampler, tkm_choice *choice, tkm_ranked *best, size_t count);

/* These sort by insertion: best first, and by ascending id. */
void tkm_stages_sort(tkm_ranked *items, size_t count);
void tkm_stages_sort_by_id(tkm_ranked *items, size_t count);

#endif
