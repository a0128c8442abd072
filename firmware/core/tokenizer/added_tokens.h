/* The normalizer's first and last stages, which cut special tokens out as the `tokenizers` library
 * does. The leftmost match wins, and then the longest. Tokens with TKM_ATTR_NORMALIZED are found in
 * the last stage, and the others in the first. */
#ifndef TKM_ADDED_TOKENS_H
#define TKM_ADDED_TOKENS_H

#include "char_queue.h"

/* Reads the stage's next character, or the special token that starts with it. Returns false if
 * that must wait for more text. */
bool tkm_added_tokens_step(tkm_encoder *encoder, uint32_t stage);

#endif
