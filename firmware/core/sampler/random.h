/* The Mersenne Twister (MT19937), turned into uniform numbers as libstdc++ does for llama.cpp. */
#ifndef TKM_RANDOM_H
#define TKM_RANDOM_H

#include "tokmote/sampler.h"

void tkm_random_seed(tkm_random_ *random, uint32_t seed);

/* Uniform in [0, 1), from two words. */
double tkm_random_uniform(tkm_random_ *random);

/* Advances as tkm_random_uniform() does. */
void tkm_random_skip(tkm_random_ *random);

/* What tkm_random_uniform() will return next. */
double tkm_random_peek(const tkm_random_ *random);

/* Uniform in [0, 1), from one word. */
float tkm_random_uniform_float(tkm_random_ *random);

uint32_t tkm_random_digest(const tkm_random_ *random);

#endif
