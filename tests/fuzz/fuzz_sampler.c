/* Any options, history and row. Chunked and sparse equal whole, confidence changes no choice, and a
 * refusal changes nothing. Passes are bounded, even if the row changes between them. */
#include "../../firmware/core/grammar/allowed.h"
#include "../../firmware/core/sampler/logits.h"
#include "../../firmware/core/sampler/options.h"
#include "fuzz.h"

#define MOST_BIASES 4u
#define MOST_WORK   (1u << 16)

typedef struct {
    tkm_sampler sampler;
    tkm_row row;
    void *work;
    size_t work_size;
    tkm_status status;
    tkm_choice choice;
    tkm_odds odds;
} contestant;

static float float_of(uint32_t bits) {
    float value = 0;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static tkm_sampler_config read_config(tkm_bytes *input, const tkm_vocab *vocab) {
    tkm_sampler_config config = tkm_sampler_defaults(vocab);
    for (uint32_t left = fuzz_byte(input) % 12u; left > 0; left--) {
        uint32_t key = fuzz_byte(input) % 26u;
        tkm_options_store(&config, key, fuzz_word(input));
    }
    tkm_bias *biases = fuzz_allocate(MOST_BIASES * sizeof *biases);
    config.biases = biases;
    config.bias_count = fuzz_byte(input) % (MOST_BIASES + 1);
    for (size_t i = 0; i < config.bias_count; i++) {
        biases[i].token = 2u * fuzz_byte(input);
        biases[i].value = float_of(fuzz_word(input));
    }
    tkm_bytes breakers = fuzz_bytes(input, fuzz_byte(input) % 16u);
    if (breakers.size > 0) {
        config.dry_breakers = (tkm_bytes){fuzz_copy(breakers), breakers.size};
    }
    return config;
}

static bool start(contestant *one, const tkm_sampler_config *config, tkm_bytes history,
                  size_t few) {
    size_t size = tkm_sampler_work_size(config);
    size = size < MOST_WORK ? size : MOST_WORK;
    uint32_t vocab_size = config->vocab->size;
    if (tkm_sampler_init(&one->sampler, config, vocab_size, fuzz_allocate(size), size) != TKM_OK) {
        return false;
    }
    for (size_t i = 0; i < history.size; i++) {
        REQUIRE(tkm_sampler_accept(&one->sampler, history.data[i]) == TKM_OK);
    }
    one->work_size = TKM_ROW_WORK_SIZE(config->top_k < 200 ? config->top_k : 200, few);
    one->work_size += config->top_n_sigma > 0.0f ? TKM_PASSES_WORK_SIZE : 0;
    one->work = fuzz_allocate(one->work_size);
    return true;
}

/* Feeds `chunk` logits at a time. A sparse row has only those above its bound. */
static void feed(contestant *one, const tkm_row_options *options, const uint8_t *logits,
                 size_t chunk) {
    size_t size = tkm_logit_size(options->type);
    for (tkm_token id = 0; size > 0 && id < one->sampler.vocab_size; id += (tkm_token)chunk) {
        float logit = tkm_logit_value(&one->row, tkm_logit_key(options->type, logits, id));
        if (!options->sparse || !(logit <= one->row.options.bound)) {
            tkm_row_feed(&one->row, logits + id * size, id, chunk);
        }
    }
}

/* Each pass reads the row from `drift` logits further on than the last. */
static void sample(contestant *one, const tkm_row_options *options, const uint8_t *logits,
                   size_t chunk, size_t drift) {
    uint32_t digest = tkm_sampler_digest(&one->sampler);
    tkm_row_begin(&one->row, &one->sampler, options, one->work, one->work_size);
    one->status = TKM_NEED_AGAIN;
    for (size_t pass = 0; one->status == TKM_NEED_AGAIN; pass++) {
        REQUIRE(pass < TKM_MAX_PASSES);
        feed(one, options, logits + pass * drift * tkm_logit_size(options->type), chunk);
        one->status = tkm_row_finish(&one->row, &one->choice);
        REQUIRE(one->status == TKM_OK || tkm_sampler_digest(&one->sampler) == digest);
    }
    REQUIRE(one->status != TKM_ERR_ROW || drift > 0);
    if (one->status == TKM_OK && options->mask != NULL) {
        REQUIRE(options->mask->check(options->mask->context, one->choice.chosen.token) == TKM_OK);
    }
    tkm_turn turn;
    tkm_turn_init(&turn, one->sampler.config.vocab, &one->sampler, NULL, &(tkm_turn_options){0});
    one->odds = tkm_turn_weigh(&turn, &one->row);
    REQUIRE(one->odds.probability >= 0.0f && one->odds.runner_up_probability >= 0.0f);
    REQUIRE(one->odds.probability + one->odds.runner_up_probability <= 1.000001f);
}

static void require_same_choice(const contestant *left, const contestant *right) {
    REQUIRE(left->status == right->status);
    if (left->status == TKM_OK) {
        const tkm_choice *choice = &left->choice;
        REQUIRE(choice->chosen.token == right->choice.chosen.token);
        REQUIRE(choice->chosen.probability >= 0.0f && choice->chosen.probability <= 1.0f);
        REQUIRE(choice->candidate_count == right->choice.candidate_count);
        REQUIRE(memcmp((const uint8_t *)choice->candidates,
                       (const uint8_t *)right->choice.candidates,
                       choice->candidate_count * sizeof *choice->candidates) == 0);
    }
}

static const tkm_mask *read_mask(tkm_bytes *input) {
    static tkm_matcher matcher;
    static tkm_mask mask;
    uint32_t choice = fuzz_byte(input);
    const size_t size = TKM_MATCHER_WORK_SIZE(16, 64, 255);
    REQUIRE(tkm_matcher_init(&matcher, fuzz_grammar(choice), 16, 64, fuzz_allocate(size), size) ==
            TKM_OK);
    mask = tkm_matcher_mask(&matcher);
    tkm_mask_permit_sieve(&mask, true);
    return choice >= 128 ? &mask : NULL;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static contestant whole;
    static contestant chunked;
    static contestant sparse;
    tkm_bytes input = {data, size};
    const tkm_vocab *vocab = fuzz_vocab(0);
    tkm_sampler_config config = read_config(&input, vocab);
    tkm_bytes history = fuzz_bytes(&input, fuzz_byte(&input) % 80u);
    tkm_row_options options = {.type = fuzz_byte(&input) % 9u, .stats = true};
    options.scale = float_of(fuzz_word(&input));
    options.zero_point = (int32_t)fuzz_word(&input);
    options.bound = float_of(fuzz_word(&input));
    options.mask = read_mask(&input);
    size_t chunk = 1u + fuzz_byte(&input);
    const bool weighs = chunk % 2 == 1;

    const size_t drift = chunk % 8;
    size_t row_size = (vocab->size + TKM_MAX_PASSES * drift) * tkm_logit_size(options.type);
    uint8_t *logits = fuzz_allocate(row_size);
    for (size_t i = 0; i < row_size; i++) {
        logits[i] = input.size > 0 ? input.data[i % input.size] : 0;
    }
    if (start(&whole, &config, history, 300) && start(&chunked, &config, history, chunk % 3 * 16) &&
        start(&sparse, &config, history, 300) && config.top_k <= 200) {
        sample(&whole, &options, logits, vocab->size, 0);
        options.confidence = weighs;
        sample(&chunked, &options, logits, chunk, 0);
        require_same_choice(&whole, &chunked);
        options.sparse = true;
        sample(&sparse, &options, logits, 1, 0);
        if (sparse.status == TKM_OK && whole.status != TKM_ERR_LOGIT) {
            require_same_choice(&whole, &sparse);
            REQUIRE(sparse.odds.probability == chunked.odds.probability);
            REQUIRE(sparse.odds.runner_up == chunked.odds.runner_up);
        }
        if (config.top_k == 0 || config.top_n_sigma > 0.0f) {
            options.sparse = false;
            sample(&whole, &options, logits, vocab->size, drift);
        }
    }
    fuzz_release();
    return 0;
}
