/* What a real thermostat would supply: its model, its microphone and its display. */
#ifndef PLATFORM_H
#define PLATFORM_H

#include "tokmote/assistant.h"

#define TEXT(literal) ((tkm_bytes){(const uint8_t *)(literal), sizeof(literal) - 1})

/* The functions of a tkm_model. Their context is the vocabulary. */
bool model_feed(void *context, const tkm_token *ids, size_t count, size_t position);
bool model_logits(void *context, void *out, const tkm_token *ids, tkm_token first, size_t count);
bool model_rewind(void *context, size_t position);

/* Waits for a sentence, which stays valid until the next. Returns false if there are no more. */
bool listen(tkm_bytes *sentence);

void say(tkm_bytes text);
void show(const char *label, int value);

#endif
