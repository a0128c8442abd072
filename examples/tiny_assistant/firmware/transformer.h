/* A small decoder-only transformer in integers, which gives the same logits on every processor.
 * ../training/network.py is the same network in floating point. */
#ifndef TRANSFORMER_H
#define TRANSFORMER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "tokmote/images.h"

enum {
    WIDTH = 64,
    HIDDEN = 160,
    HEADS = 4,
    LAYERS = 3,
    WINDOW = 3,  /* a position's input is made from this many tokens: its own, and those before */
    CONTEXT = 96 /* the most tokens in a sentence and its answer */
};

/* The logit that stands for 1. */
#define TRANSFORMER_LOGIT_ONE 256

/* Each matrix has a row for each of its outputs. */
typedef struct {
    int8_t query[WIDTH * WIDTH], key[WIDTH * WIDTH], value[WIDTH * WIDTH];
    int8_t attended[WIDTH * WIDTH];
    int8_t up[HIDDEN * WIDTH], down[WIDTH * HIDDEN];
} layer_weights;

/* The layout of weights.bin. */
typedef struct {
    int8_t window[WIDTH * WINDOW * WIDTH];
    layer_weights layers[LAYERS];
    int8_t embeddings[TOKMOTE_VOCAB_TOKENS][WIDTH]; /* which also give the logits */
} transformer_weights;

/* What a layer keeps of each position, for later ones to attend to. */
typedef struct {
    int8_t keys[CONTEXT][WIDTH], values[CONTEXT][WIDTH];
} layer_cache;

/* Set `weights`. The rest needs no setting up. */
typedef struct {
    const transformer_weights *weights;
    uint16_t tokens[CONTEXT];
    layer_cache cache[LAYERS];
    int16_t output[WIDTH];
} transformer;

/* Reads a token of the vocabulary at `position`, in place of all that was read from there on.
 * Every earlier position must have been read. Without `wants_logits` it does less work.
 * Returns false, and changes nothing, if `position` is beyond the context. */
bool transformer_read(transformer *self, uint16_t token, size_t position, bool wants_logits);

/* Returns the logit of `token` as the next one. The latest read must have wanted logits. */
int16_t transformer_logit(const transformer *self, uint16_t token);

#endif
