/* From a prompt to a finished tool call through the C API, with no server and no heap. It needs:
 *   tokmote build --export DIR --vocab MODEL --grammar tools.tkg
 *
 * It shows the parts one by one. For a product, start from tokmote/assistant.h, which also makes
 * the prompt, saves most of the model's work, and reads the call into a struct. */
#ifndef TOOL_CALL_H
#define TOOL_CALL_H

#include "tokmote/types.h"

/* Yours: give the model one token, and fetch part of its logits for the next. */
void model_feed(tkm_token token);
void model_logits(float *logits, tkm_token first, size_t count);

/* Checks the images. Call it once. */
bool tool_call_open(void);

/* Runs one turn on a prompt that is already in the model's chat format. Returns the size of the
 * text written to `reply`, or 0 if the turn did not end in a whole call. */
size_t tool_call_run(uint8_t *reply, size_t capacity, const uint8_t *prompt, size_t prompt_size,
                     uint32_t seed);

#endif
