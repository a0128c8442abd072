#include "model.h"

#include "transformer.h"

/* The build spells weights.bin as this. */
extern const transformer_weights model_weights;

static transformer network;

static bool feed(void *context, const tkm_token *ids, size_t count, size_t position) {
    transformer *self = context;
    self->weights = &model_weights;
    for (size_t i = 0; i < count; i++) {
        if (!transformer_read(self, (uint16_t)ids[i], position + i, i + 1 == count)) {
            return false;
        }
    }
    return true;
}

static bool give_logits(void *context, void *out, const tkm_token *ids, tkm_token first,
                        size_t count) {
    int16_t *logits = out;
    for (size_t i = 0; i < count; i++) {
        logits[i] = transformer_logit(context, (uint16_t)(ids != NULL ? ids[i] : first + i));
    }
    return true;
}

/* The fixed prompt is one token, so there is nothing to gain from `rewind`. */
const tkm_model tiny_model = {
    .feed = feed,
    .logits = give_logits,
    .context = &network,
    .format = {.type = TKM_LOGITS_I16, .scale = 1.0f / TRANSFORMER_LOGIT_ONE},
};
