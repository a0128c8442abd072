#include "random.h"

#include "../base/maths.h"

#define WORD_COUNT 624u
#define SHIFT      397u

void tkm_random_seed(tkm_random_ *random, uint32_t seed) {
    for (uint32_t i = 0; i < WORD_COUNT; i++) {
        random->words[i] = seed;
        seed = 1812433253u * (seed ^ (seed >> 30)) + i + 1;
    }
    random->index = 0;
}

static uint32_t wrap(uint32_t index) {
    return index < WORD_COUNT ? index : index - WORD_COUNT;
}

/* The next value of word `i` of the state. It does not depend on that of the word before. */
static uint32_t twist(const uint32_t *words, uint32_t i) {
    uint32_t joined = (words[i] & 0x80000000u) | (words[wrap(i + 1)] & 0x7FFFFFFFu);
    return words[wrap(i + SHIFT)] ^ (joined >> 1) ^ (joined & 1 ? 0x9908B0DFu : 0);
}

static uint32_t temper(uint32_t word) {
    word ^= word >> 11;
    word ^= (word << 7) & 0x9D2C5680u;
    word ^= (word << 15) & 0xEFC60000u;
    return word ^ (word >> 18);
}

/* Renews one word of state for each word drawn, so that every draw costs the same. */
static uint32_t next_word(tkm_random_ *random) {
    uint32_t i = random->index;
    random->words[i] = twist(random->words, i);
    random->index = wrap(i + 1);
    return temper(random->words[i]);
}

static double uniform_of(uint32_t low, uint32_t high) {
    volatile double scaled = (double)high * 0x1p32; /* volatile: see tkm_multiply() */
    double uniform = ((double)low + scaled) * 0x1p-64;
    return uniform < 1.0 ? uniform : 1.0 - DBL_EPSILON / 2;
}

double tkm_random_uniform(tkm_random_ *random) {
    uint32_t low = next_word(random);
    return uniform_of(low, next_word(random));
}

void tkm_random_skip(tkm_random_ *random) {
    next_word(random);
    next_word(random);
}

double tkm_random_peek(const tkm_random_ *random) {
    return uniform_of(temper(twist(random->words, random->index)),
                      temper(twist(random->words, wrap(random->index + 1))));
}

float tkm_random_uniform_float(tkm_random_ *random) {
    float uniform = tkm_multiply((float)next_word(random), 0x1p-32f);
    return uniform < 1.0f ? uniform : 1.0f - FLT_EPSILON / 2;
}

uint32_t tkm_random_digest(const tkm_random_ *random) {
    return tkm_mix(random->index, random->words[random->index]);
}
