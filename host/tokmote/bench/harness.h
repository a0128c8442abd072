/* What harness.c offers. cffi reads this too, without the lines that start with a hash. */
#ifndef BENCH_HARNESS_H
#define BENCH_HARNESS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Laid out as llama.cpp's candidates are. */
typedef struct {
    int32_t id;
    float logit, probability;
} bench_candidate;

typedef struct {
    bench_candidate *data;
    size_t size;
    int64_t selected;
    bool sorted;
} bench_candidates;

typedef struct {
    int32_t (*tokenize)(const void *, const char *, int32_t, int32_t *, int32_t, bool, bool);
    void (*apply)(void *, bench_candidates *);
    void (*accept)(void *, int32_t);
    void *vocab, *chain, *grammar;
    bench_candidate *entries;
} bench_llama;

/* Both return 0 on success. The second starts a turn, with a grammar unless `size` is 0. */
int bench_open(const void *image, size_t size);
int bench_start(uint32_t seed, const void *image, size_t size);

double bench_tokenize(const char *text, size_t size, int32_t *out, size_t room, size_t *count);
double bench_step(const float *logits, int32_t *out);
double bench_read(const float *logits, int32_t *out);

/* Takes `times` steps on one row, for the caller to time. */
void bench_repeat(const float *logits, int32_t *out, size_t times);

double bench_llama_tokenize(const bench_llama *llama, const char *text, size_t size, int32_t *out,
                            size_t room, size_t *count);

/* Accepts `accepted` whatever it chose, so that every library follows the same tokens. */
double bench_llama_step(const bench_llama *llama, const float *logits, const uint32_t *mask,
                        bool check_after, int32_t accepted, int32_t *out);

#endif
