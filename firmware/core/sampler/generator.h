/* A sampler's own random generator.
 *
 * It takes 2,500 bytes, and greedy sampling only advances it. So a build with TOKMOTE_GREEDY_ONLY
 * just counts the draws, and makes the generator on the stack if a digest is asked for. */
#ifndef TKM_GENERATOR_H
#define TKM_GENERATOR_H

#include "../base/base.h"
#include "random.h"

#if TOKMOTE_GREEDY_ONLY

/* For the stages that this build compiles but never runs. */
TKM_INLINE tkm_random_ *tkm_generator_of(tkm_sampler *sampler) {
    (void)sampler;
    return NULL;
}

TKM_INLINE void tkm_generator_skip(tkm_sampler *sampler) {
    sampler->draws++;
}

static inline uint32_t tkm_generator_digest(const tkm_sampler *sampler) {
    tkm_random_ random;
    tkm_random_seed(&random, sampler->config.seed);
    for (uint32_t i = 0; i < sampler->draws; i++) {
        tkm_random_skip(&random);
    }
    return tkm_random_digest(&random);
}

#else

TKM_INLINE tkm_random_ *tkm_generator_of(tkm_sampler *sampler) {
    return &sampler->random;
}

TKM_INLINE void tkm_generator_skip(tkm_sampler *sampler) {
    tkm_random_skip(&sampler->random);
}

TKM_INLINE uint32_t tkm_generator_digest(const tkm_sampler *sampler) {
    return tkm_random_digest(&sampler->random);
}

#endif
#endif
