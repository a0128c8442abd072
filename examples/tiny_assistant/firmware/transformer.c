/* All numbers are fixed-point: each _ONE below is the integer that stands for 1. Matrices take and
 * give int16, so that no sum can overflow 32 bits, whatever the weights are. */
#include "transformer.h"

#define WEIGHT_ONE     128
#define ACTIVATION_ONE 1024
#define CACHE_ONE      16
#define SCORE_ONE      (ACTIVATION_ONE * CACHE_ONE * 4) /* 4 is the square root of HEAD_WIDTH */
#define SHARE_ONE      32768

#define HEAD_WIDTH  ((size_t)WIDTH / HEADS)
#define CACHE_STEP  (ACTIVATION_ONE / CACHE_ONE)
#define CACHE_LIMIT (INT8_MAX * CACHE_STEP)

/* Rounds to the nearest. `divisor` is positive. */
static int32_t divide(int32_t value, int32_t divisor) {
    return (value < 0 ? value - divisor / 2 : value + divisor / 2) / divisor;
}

static int16_t clamp(int32_t value, int32_t limit) {
    value = value > limit ? limit : value;
    return (int16_t)(value < -limit ? -limit : value);
}

/* Nearly all the time goes here. `count` is a multiple of 4. */
static int32_t dot(const int8_t *a, const int16_t *b, size_t count) {
    int32_t sum = 0;
    for (const int8_t *end = a + count; a != end; a += 4, b += 4) {
        sum += a[0] * b[0] + a[1] * b[1] + a[2] * b[2] + a[3] * b[3];
    }
    return sum;
}

/* Returns one element of a matrix times a vector. */
static int16_t project(const int8_t *matrix, size_t row, const int16_t *in, size_t columns) {
    return clamp(divide(dot(matrix + row * columns, in, columns), WEIGHT_ONE), INT16_MAX);
}

static int32_t square_root(uint64_t value) {
    uint32_t root = 0;
    for (uint32_t bit = 1u << 20; bit != 0; bit >>= 1) {
        if ((uint64_t)(root | bit) * (root | bit) <= value) {
            root |= bit;
        }
    }
    return (int32_t)root;
}

/* Scales a vector to a root mean square of 1. */
static void normalize(int16_t *out, const int32_t *in) {
    uint64_t squares = 0;
    for (size_t i = 0; i < WIDTH; i++) {
        squares += (uint64_t)((int64_t)in[i] * in[i]);
    }
    const int32_t root = square_root(squares / WIDTH);
    for (size_t i = 0; i < WIDTH; i++) {
        out[i] = clamp(divide(in[i] * ACTIVATION_ONE, root > 0 ? root : 1), INT16_MAX);
    }
}

/* Returns e to the power of -`gap`, as a share: a power of two, times a parabola for the rest. */
static int32_t exp_minus(int32_t gap) {
    const int32_t halvings = gap / (SCORE_ONE / 1024) * 1477 / 1024; /* in 1024ths; log2(e) */
    const int32_t whole = halvings / 1024;
    const int32_t part = halvings % 1024;
    const int32_t share = SHARE_ONE - part * (22007 - part * 5623 / 1024) / 1024;
    return whole < 16 ? share >> whole : 0;
}

static void embed(int32_t *stream, const transformer *self, size_t position) {
    int16_t recent[WINDOW * WIDTH] = {0};
    for (size_t back = 0; back < WINDOW && back <= position; back++) {
        const int8_t *embedding = self->weights->embeddings[self->tokens[position - back]];
        for (size_t i = 0; i < WIDTH; i++) {
            recent[back * WIDTH + i] = (int16_t)(embedding[i] * (ACTIVATION_ONE / WEIGHT_ONE));
        }
    }
    for (size_t i = 0; i < WIDTH; i++) {
        stream[i] = project(self->weights->window, i, recent, (size_t)WINDOW * WIDTH);
    }
}

static void store_in_cache(int8_t *out, const int8_t *matrix, const int16_t *in) {
    for (size_t i = 0; i < WIDTH; i++) {
        out[i] = (int8_t)clamp(divide(project(matrix, i, in, WIDTH), CACHE_STEP), INT8_MAX);
    }
}

/* Fills one head's part of `out` with a mean of the cached values, weighted by the softmax of how
 * well their keys match the query. Each head prefers near positions less than the last (ALiBi). */
static void attend(int16_t *out, const layer_cache *cache, const int16_t *query, size_t head,
                   size_t position) {
    const size_t first = head * HEAD_WIDTH;
    const int32_t slope = SCORE_ONE / 2 >> 2 * head;
    int32_t scores[CONTEXT];
    int32_t best = INT32_MIN;
    for (size_t at = 0; at <= position; at++) {
        scores[at] = dot(&cache->keys[at][first], &query[first], HEAD_WIDTH) + slope * (int32_t)at;
        best = scores[at] > best ? scores[at] : best;
    }
    int32_t sums[HEAD_WIDTH] = {0};
    int32_t total = 0;
    for (size_t at = 0; at <= position; at++) {
        const int32_t share = exp_minus(best - scores[at]);
        total += share;
        for (size_t i = 0; share != 0 && i < HEAD_WIDTH; i++) {
            sums[i] += share * cache->values[at][first + i];
        }
    }
    for (size_t i = 0; i < HEAD_WIDTH; i++) {
        out[first + i] = (int16_t)divide(sums[i], total / CACHE_STEP);
    }
}

static void add_attention(int32_t *stream, const layer_weights *layer, const layer_cache *cache,
                          const int16_t *in, size_t position) {
    int16_t query[WIDTH];
    int16_t heads[WIDTH];
    for (size_t i = 0; i < WIDTH; i++) {
        query[i] = clamp(project(layer->query, i, in, WIDTH), CACHE_LIMIT);
    }
    for (size_t head = 0; head < HEADS; head++) {
        attend(heads, cache, query, head, position);
    }
    for (size_t i = 0; i < WIDTH; i++) {
        stream[i] += project(layer->attended, i, heads, WIDTH);
    }
}

static void add_feed_forward(int32_t *stream, const layer_weights *layer, const int16_t *in) {
    int16_t hidden[HIDDEN];
    for (size_t i = 0; i < HIDDEN; i++) {
        const int16_t value = project(layer->up, i, in, WIDTH);
        hidden[i] = (int16_t)(value > 0 ? value : 0);
    }
    for (size_t i = 0; i < WIDTH; i++) {
        stream[i] += project(layer->down, i, hidden, HIDDEN);
    }
}

bool transformer_read(transformer *self, uint16_t token, size_t position, bool wants_logits) {
    if (position >= CONTEXT) {
        return false;
    }
    int32_t stream[WIDTH]; /* the residual stream, which each layer adds to */
    int16_t normal[WIDTH];
    self->tokens[position] = token;
    embed(stream, self, position);
    for (size_t index = 0; index < LAYERS; index++) {
        const layer_weights *layer = &self->weights->layers[index];
        layer_cache *cache = &self->cache[index];
        normalize(normal, stream);
        store_in_cache(cache->keys[position], layer->key, normal);
        store_in_cache(cache->values[position], layer->value, normal);
        if (index == LAYERS - 1 && !wants_logits) {
            return true; /* later positions need only the cache */
        }
        add_attention(stream, layer, cache, normal, position);
        normalize(normal, stream);
        add_feed_forward(stream, layer, normal);
    }
    normalize(self->output, stream);
    return true;
}

int16_t transformer_logit(const transformer *self, uint16_t token) {
    const int32_t sum = dot(self->weights->embeddings[token], self->output, WIDTH);
    return clamp(divide(sum, WEIGHT_ONE * ACTIVATION_ONE / TRANSFORMER_LOGIT_ONE), INT16_MAX);
}
