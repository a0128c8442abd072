/* A sampler's options by their keys, as images and the protocol carry them. */
#ifndef TKM_SETTINGS_H
#define TKM_SETTINGS_H

#include "tokmote/sampler.h"

/* Stores the bits of `value`. Returns false if `key` is not a number in the configuration. */
bool tkm_settings_store(tkm_sampler_config *config, uint32_t key, uint32_t value);

tkm_status tkm_settings_check(const tkm_sampler_config *config, uint32_t vocab_size);

/* Covers the numbers, but not the biases or the breakers. */
uint32_t tkm_settings_digest(const tkm_sampler_config *config);

#endif
