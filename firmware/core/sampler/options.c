#include "options.h"

#include "../base/maths.h"
#include "dry.h"
#include "tokmote/protocol.h"

typedef struct {
    uint8_t offset;
    bool is_float;
} field;

#define COUNT(name)                                                                                \
    { offsetof(tkm_sampler_config, name), false }
#define REAL(name)                                                                                 \
    { offsetof(tkm_sampler_config, name), true }
#define KEY_LIMIT (sizeof FIELDS / sizeof *FIELDS)

static const field FIELDS[] = {
    [TKM_SET_SEED] = COUNT(seed),
    [TKM_SET_TOP_K] = COUNT(top_k),
    [TKM_SET_TOP_P] = REAL(top_p),
    [TKM_SET_MIN_P] = REAL(min_p),
    [TKM_SET_TEMP] = REAL(temp),
    [TKM_SET_REPEAT_LAST_N] = COUNT(repeat_last_n),
    [TKM_SET_REPEAT_PENALTY] = REAL(repeat_penalty),
    [TKM_SET_FREQUENCY_PENALTY] = REAL(frequency_penalty),
    [TKM_SET_PRESENCE_PENALTY] = REAL(presence_penalty),
    [TKM_SET_TYPICAL_P] = REAL(typical_p),
    [TKM_SET_MIN_KEEP] = COUNT(min_keep),
    [TKM_SET_XTC_PROBABILITY] = REAL(xtc_probability),
    [TKM_SET_XTC_THRESHOLD] = REAL(xtc_threshold),
    [TKM_SET_DYNATEMP_RANGE] = REAL(dynatemp_range),
    [TKM_SET_DYNATEMP_EXP] = REAL(dynatemp_exp),
    [TKM_SET_DRY_MULTIPLIER] = REAL(dry_multiplier),
    [TKM_SET_DRY_BASE] = REAL(dry_base),
    [TKM_SET_DRY_ALLOWED_LENGTH] = COUNT(dry_allowed_length),
    [TKM_SET_DRY_PENALTY_LAST_N] = COUNT(dry_penalty_last_n),
    [TKM_SET_IGNORE_EOS] = COUNT(ignore_eos),
    [TKM_SET_SOFTCAP] = REAL(softcap),
};

/* Keeps the work area's size far from overflow. */
#define MAX_ENTRIES (1u << 20)

static const uint8_t DEFAULT_BREAKERS[] = {1, 0, '\n', 1, 0, ':', 1, 0, '"', 1, 0, '*'};

tkm_sampler_config tkm_sampler_defaults(const tkm_vocab *vocab) {
    tkm_sampler_config config = {
        .repeat_last_n = 64,
        .repeat_penalty = 1.0f,
        .dry_base = 1.75f,
        .dry_allowed_length = 2,
        .dry_penalty_last_n = 64,
        .dry_breakers = {DEFAULT_BREAKERS, sizeof DEFAULT_BREAKERS},
        .top_k = 40,
        .typical_p = 1.0f,
        .top_p = 0.95f,
        .min_p = 0.05f,
        .xtc_threshold = 0.1f,
        .temp = 0.8f,
        .dynatemp_exp = 1.0f,
        .vocab = vocab,
    };
    for (uint32_t i = 0; vocab != NULL && i + 1 < vocab->defaults.count; i += 2) {
        tkm_options_store(&config, vocab->defaults.words[i], vocab->defaults.words[i + 1]);
    }
    return config;
}

bool tkm_options_store(tkm_sampler_config *config, uint32_t key, uint32_t value) {
    if (key < TKM_SET_SEED || key >= KEY_LIMIT) {
        return false;
    }
    memcpy((uint8_t *)config + FIELDS[key].offset, &value, sizeof value);
    return true;
}

static uint32_t bits_of(const tkm_sampler_config *config, size_t key) {
    uint32_t value = 0;
    memcpy(&value, (const uint8_t *)config + FIELDS[key].offset, sizeof value);
    return value;
}

static bool are_in_range(const tkm_sampler_config *config) {
    for (size_t key = TKM_SET_SEED; key < KEY_LIMIT; key++) {
        if (FIELDS[key].is_float && !tkm_is_finite(tkm_float_from_bits(bits_of(config, key)))) {
            return false;
        }
    }
    return config->top_k > 0 && config->repeat_penalty > 0.0f && config->softcap >= 0.0f &&
           config->dynatemp_exp >= 0.0f && config->repeat_last_n <= MAX_ENTRIES &&
           config->bias_count <= MAX_ENTRIES && config->dry_breakers.size <= MAX_ENTRIES &&
           tkm_dry_is_valid(config);
}

tkm_status tkm_options_check(const tkm_sampler_config *config, uint32_t vocab_size) {
    bool needs_vocab = config->ignore_eos || tkm_dry_window(config) > 0;
    if (vocab_size == 0 || vocab_size > TKM_MAX_VOCAB_SIZE || !are_in_range(config) ||
        (needs_vocab && (config->vocab == NULL || config->vocab->size != vocab_size))) {
        return TKM_ERR_ARGUMENT;
    }
    for (size_t i = 0; i < config->bias_count; i++) {
        if (config->biases[i].token >= vocab_size) {
            return TKM_ERR_TOKEN;
        }
        if (!tkm_is_logit(config->biases[i].value)) {
            return TKM_ERR_ARGUMENT;
        }
    }
    return TKM_OK;
}

uint32_t tkm_options_digest(const tkm_sampler_config *config) {
    uint32_t digest = 0;
    for (size_t key = TKM_SET_SEED; key < KEY_LIMIT; key++) {
        digest = tkm_mix(digest, bits_of(config, key));
    }
    return digest;
}
