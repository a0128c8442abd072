/* The accepted tokens. They are kept twice: in a ring buffer by age, and those within the penalty
 * window also sorted by id, so that a row can find them in its own order. */
#ifndef TKM_HISTORY_H
#define TKM_HISTORY_H

#include "../base/base.h"
#include "tokmote/sampler.h"

/* The token accepted `age` tokens before the newest. `age` is below history_size. */
TKM_INLINE tkm_token tkm_history_at(const tkm_sampler *sampler, uint32_t age) {
    uint32_t next = sampler->history_next;
    return sampler->history[(age < next ? next : next + sampler->history_capacity) - 1 - age];
}

/* How many tokens history_sorted holds. */
TKM_INLINE size_t tkm_history_window(const tkm_sampler *sampler) {
    return tkm_min(sampler->history_size, sampler->config.repeat_last_n);
}

/* Adds the newest token, and forgets the oldest once the history is full. */
void tkm_history_push(tkm_sampler *sampler, tkm_token token);

#endif
