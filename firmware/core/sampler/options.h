/* A sampler's options by their keys, as images and the protocol carry them. */
#ifndef TKM_OPTIONS_H
#define TKM_OPTIONS_H

#include "tokmote/sampler.h"

/* Stores the bits of `value`. Returns false if `key` is not a number in the configuration. */
bool tkm_options_store(tkm_sampler_config *config, uint32_t key, uint32_t value);

tkm_status tkm_options_check(const tkm_sampler_config *config, uint32_t vocab_size);

/* Covers the numbers, but not the biases or the breakers. */
uint32_t tkm_options_digest(const tkm_sampler_config *config);

#endif
