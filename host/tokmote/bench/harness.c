/* Times tokmote and llama.cpp from C, so that Python's overhead is on neither side. Each function
 * does one job, leaves its ids in `out`, and returns the seconds that it took. */
#define _POSIX_C_SOURCE 199309L /* NOLINT: a standard way to ask for clock_gettime() */

#include "harness.h"

#include <math.h>
#include <string.h>
#include <time.h>

#include "tokmote/tokenizer.h"
#include "tokmote/turn.h"

#define TOP_K        40u
#define FEW_IDS      4096u
#define NESTING      64u
#define ALTERNATIVES 8u

static tkm_vocab vocab;
static tkm_grammar grammar;
static tkm_matcher matcher;
static tkm_sampler sampler;
static tkm_turn turn;
static uint32_t work[TKM_ROW_WORK_SIZE(TOP_K, FEW_IDS) / 4];
static uint32_t sampler_work[128];
static uint32_t matcher_work[TKM_MATCHER_WORK_SIZE(NESTING, ALTERNATIVES, 0) / 4];

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

int bench_open(const void *image, size_t size) {
    return (int)tkm_vocab_open(&vocab, image, size);
}

int bench_start(uint32_t seed, const void *image, size_t size) {
    tkm_sampler_config config = tkm_sampler_defaults(NULL);
    config.seed = seed;
    tkm_turn_init(&turn, &vocab, &sampler, NULL, &(tkm_turn_options){0});
    if (size > 0) {
        if (tkm_grammar_open(&grammar, &vocab, image, size) != TKM_OK ||
            tkm_matcher_init(&matcher, &grammar, NESTING, ALTERNATIVES, matcher_work,
                             sizeof matcher_work) != TKM_OK) {
            return -1;
        }
        tkm_turn_init(&turn, &vocab, &sampler, &matcher, &(tkm_turn_options){0});
    }
    return (int)tkm_sampler_init(&sampler, &config, vocab.size, sampler_work, sizeof sampler_work);
}

double bench_tokenize(const char *text, size_t size, int32_t *out, size_t room, size_t *count) {
    double start = now();
    tkm_encoder encoder;
    tkm_progress fed = {0, 0};
    tkm_progress flushed = {0, 0};
    tkm_token *ids = (tkm_token *)out;
    if (tkm_encoder_init(&encoder, &vocab, 0, work, sizeof work) == TKM_OK &&
        tkm_encoder_feed(&encoder, ids, room, (const uint8_t *)text, size, &fed) == TKM_OK) {
        tkm_encoder_finish(&encoder, ids + fed.written, room - fed.written, &flushed);
    }
    *count = fed.written + flushed.written;
    return now() - start;
}

double bench_step(const float *logits, int32_t *out) {
    double start = now();
    tkm_row row;
    tkm_choice choice;
    tkm_turn_begin_row(&turn, &row, &(tkm_row_options){.type = TKM_LOGITS_F32}, work, sizeof work);
    tkm_row_feed(&row, logits, 0, vocab.size);
    bool chose = tkm_turn_finish_row(&turn, &row, &choice) == TKM_OK &&
                 tkm_turn_accept(&turn, choice.chosen.token) == TKM_OK;
    *out = chose ? (int32_t)choice.chosen.token : -1;
    return now() - start;
}

void bench_repeat(const float *logits, int32_t *out, size_t times) {
    for (size_t i = 0; i < times; i++) {
        bench_step(logits, out + i);
    }
}

/* XORs the logits' bits together, which is the least work that reads a whole row. */
#if defined(__x86_64__) && defined(__GLIBC__)
__attribute__((target_clones("avx2", "default")))
#endif
static uint32_t
fold(const float *logits, size_t count) {
    uint32_t lanes[32] = {0};
    for (size_t at = 0; at + 32 <= count; at += 32) {
#pragma GCC unroll 32
        for (size_t lane = 0; lane < 32; lane++) {
            uint32_t bits;
            memcpy(&bits, &logits[at + lane], sizeof bits);
            lanes[lane] ^= bits;
        }
    }
    for (size_t lane = 1; lane < 32; lane++) {
        lanes[0] ^= lanes[lane];
    }
    return lanes[0];
}

double bench_read(const float *logits, int32_t *out) {
    double start = now();
    *out = (int32_t)fold(logits, vocab.size);
    return now() - start;
}

double bench_llama_tokenize(const bench_llama *llama, const char *text, size_t size, int32_t *out,
                            size_t room, size_t *count) {
    double start = now();
    *count = (size_t)llama->tokenize(llama->vocab, text, (int32_t)size, out, (int32_t)room, 0, 0);
    return now() - start;
}

/* With `mask`, only the allowed tokens become candidates, which is the quickest way to use one. */
static bench_candidates fill(const bench_llama *llama, const float *logits, const uint32_t *mask) {
    bench_candidate *entries = llama->entries;
    const uint32_t size = vocab.size;
    size_t count = 0;
    for (uint32_t id = 0; mask == NULL && id < size; id++) {
        entries[count++] = (bench_candidate){(int32_t)id, logits[id], 0.0f};
    }
    for (uint32_t first = 0; mask != NULL && first < size; first += 32) {
        for (uint32_t bits = mask[first / 32]; bits != 0; bits &= bits - 1) {
            uint32_t id = first + (uint32_t)__builtin_ctz(bits);
            entries[count++] = (bench_candidate){(int32_t)id, logits[id], 0.0f};
        }
    }
    return (bench_candidates){entries, count, -1, false};
}

static int32_t choose(const bench_llama *llama, const float *logits, const uint32_t *mask,
                      void *masking_grammar) {
    bench_candidates all = fill(llama, logits, mask);
    if (masking_grammar != NULL) {
        llama->apply(masking_grammar, &all);
    }
    llama->apply(llama->chain, &all);
    return all.data[all.selected].id;
}

static bool is_allowed(const bench_llama *llama, int32_t token) {
    bench_candidate one = {token, 1.0f, 0.0f};
    llama->apply(llama->grammar, &(bench_candidates){&one, 1, -1, false});
    return !isinf(one.logit);
}

double bench_llama_step(const bench_llama *llama, const float *logits, const uint32_t *mask,
                        bool check_after, int32_t accepted, int32_t *out) {
    double start = now();
    *out = choose(llama, logits, mask, check_after ? NULL : llama->grammar);
    if (check_after && !is_allowed(llama, *out)) {
        *out = choose(llama, logits, mask, llama->grammar);
    }
    if (llama->grammar != NULL) {
        llama->accept(llama->grammar, accepted);
    }
    llama->accept(llama->chain, accepted);
    return now() - start;
}
