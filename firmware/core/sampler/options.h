/* A sampler's options by their keys, as images and the protocol carry them. */
#ifndef TKM_OPTIONS_H
#define TKM_OPTIONS_H

#include "tokmote/sampler.h"

/* Sets the member that has this key to the bits of `value`. Returns false if no member has it. */
bool tkm_options_store(tkm_sampler_config *config, uint32_t key, uint32_t value);

/* Returns TKM_ERR_TOKEN for a bias outside the vocabulary, and TKM_ERR_ARGUMENT for any other
 * value that is out of range. */
tkm_status tkm_options_check(const tkm_sampler_config *config, uint32_t vocab_size);

/* A hash of the numeric options, without the biases or DRY's sequence breakers. */
uint32_t tkm_options_digest(const tkm_sampler_config *config);

#endif
