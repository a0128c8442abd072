#include "options.h"

#include "../base/maths.h"
#include "dry.h"
#include "passes.h"
#include "stages.h"
#include "tokmote/protocol.h"

/* Keeps the work area's size far from overflow. */
#define MAX_ENTRIES (1u << 20)

/* The options up to this key are in every digest. Those after it count only when they are not at
 * their defaults, so that firmware which lacks them still gives the same digests. */
#define LAST_KEY_OF_FIRST_RELEASE TKM_SET_SOFTCAP

/* How a vocabulary stores top-k off. A stored 0 stands for defaults that cannot be run. */
#define STORED_TOP_K_OFF 0xFFFFFFFFu

typedef enum {
    TYPE_NONE, /* the key is not that of a member */
    TYPE_COUNT,
    TYPE_FLAG,
    TYPE_REAL
} value_type;

typedef struct {
    uint8_t offset, type;
} field;

typedef uint32_t c_type_COUNT;
typedef uint32_t c_type_FLAG;
typedef float c_type_REAL;

#define ASSERT_FITS_FIELD(name, key, member, type, initial, range)                                 \
    TKM_STATIC_ASSERT(sizeof((tkm_sampler_config *)0)->member == sizeof(uint32_t) &&               \
                          offsetof(tkm_sampler_config, member) <= UINT8_MAX,                       \
                      member##_fits_a_field);
TKM_SAMPLER_OPTIONS_(ASSERT_FITS_FIELD)

#define FIELD(name, key, member, type, initial, range)                                             \
    [name] = {offsetof(tkm_sampler_config, member), TYPE_##type},
static const field FIELDS[] = {TKM_SAMPLER_OPTIONS_(FIELD)};

#define KEY_LIMIT (sizeof FIELDS / sizeof *FIELDS)

#define DEFAULT(name, key, member, type, initial, range) .member = (c_type_##type)(initial),
static const tkm_sampler_config DEFAULTS = {TKM_SAMPLER_OPTIONS_(DEFAULT)};

static const uint8_t DEFAULT_BREAKERS[] = {1, 0, '\n', 1, 0, ':', 1, 0, '"', 1, 0, '*'};

tkm_sampler_config tkm_sampler_defaults(const tkm_vocab *vocab) {
    tkm_sampler_config config = DEFAULTS;
    config.dry_breakers = (tkm_bytes){DEFAULT_BREAKERS, sizeof DEFAULT_BREAKERS};
    config.vocab = vocab;
    for (uint32_t i = 0; vocab != NULL && i + 1 < vocab->defaults.count; i += 2) {
        tkm_options_store(&config, vocab->defaults.words[i], vocab->defaults.words[i + 1]);
    }
    config.asks_for_top_k = config.top_k == 0;
    if (config.top_k == STORED_TOP_K_OFF) {
        config.top_k = 0;
    }
    return config;
}

bool tkm_options_store(tkm_sampler_config *config, uint32_t key, uint32_t value) {
    if (key >= KEY_LIMIT || FIELDS[key].type == TYPE_NONE) {
        return false;
    }
    memcpy((uint8_t *)config + FIELDS[key].offset, &value, sizeof value);
    config->asks_for_top_k &= key != TKM_SET_TOP_K;
    return true;
}

static uint32_t bits_of(const tkm_sampler_config *config, size_t key) {
    uint32_t value = 0;
    memcpy(&value, (const uint8_t *)config + FIELDS[key].offset, sizeof value);
    return value;
}

static bool are_finite(const tkm_sampler_config *config) {
    for (size_t key = 0; key < KEY_LIMIT; key++) {
        if (FIELDS[key].type == TYPE_REAL &&
            !tkm_is_finite(tkm_float_from_bits(bits_of(config, key)))) {
            return false;
        }
    }
    return true;
}

/* Each range becomes a test of `value`, which is the member of that row. Floats are compared by
 * rank, which links no arithmetic where there is no FPU. */
#define ORDER(number) (is_real ? tkm_rank_of((float)(number)) : (int64_t)(number))

#define IS_ANY                true
#define IS_ADVISED(low, high) true
#define IS_AT_LEAST(low)      (ORDER(value) >= ORDER(low))
#define IS_ABOVE(low)         (ORDER(value) > ORDER(low))
#define IS_BETWEEN(low, high) (ORDER(value) >= ORDER(low) && ORDER(value) <= ORDER(high))
#define CHECK_RANGE(name, key, member, type, initial, range)                                       \
    {                                                                                              \
        const c_type_##type value = config->member;                                                \
        const bool is_real = TYPE_##type == TYPE_REAL;                                             \
        (void)value, (void)is_real;                                                                \
        in_range &= IS_##range;                                                                    \
    }

static bool are_in_range(const tkm_sampler_config *config) {
    bool in_range = are_finite(config);
    TKM_SAMPLER_OPTIONS_(CHECK_RANGE)
    return in_range && config->bias_count <= MAX_ENTRIES &&
           config->dry_breakers.size <= MAX_ENTRIES && tkm_dry_is_valid(config);
}

/* These stages need all of their candidates at once, which only top-k bounds. */
static bool needs_top_k(const tkm_sampler_config *config) {
    return config->asks_for_top_k || tkm_rank_of(config->typical_p) < tkm_rank_of(1.0f) ||
           tkm_stages_has_xtc(config) || tkm_rank_of(config->dynatemp_range) > 0 ||
           config->min_keep > 1;
}

/* Whether the row's best logit wins as it stands, and nothing need be remembered. */
static bool is_plainly_greedy(const tkm_sampler_config *config) {
    return tkm_stages_are_greedy(config) && tkm_is_zero(config->softcap) &&
           config->bias_count == 0 && !config->ignore_eos && config->repeat_last_n == 0 &&
           tkm_dry_window(config) == 0;
}

tkm_status tkm_options_check(const tkm_sampler_config *config, uint32_t vocab_size) {
    bool needs_vocab = config->ignore_eos || tkm_dry_window(config) > 0;
    if (vocab_size == 0 || vocab_size > TKM_MAX_VOCAB_SIZE || !are_in_range(config) ||
        (config->top_k == 0 && needs_top_k(config)) ||
        (needs_vocab && (config->vocab == NULL || config->vocab->size != vocab_size))) {
        return TKM_ERR_ARGUMENT;
    }
    if ((!TOKMOTE_WHOLE_ROW_SAMPLERS && tkm_passes_apply_to(config)) ||
        (TOKMOTE_GREEDY_ONLY && !is_plainly_greedy(config))) {
        return TKM_ERR_UNSUPPORTED;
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
    for (uint32_t key = TKM_SET_SEED; key < KEY_LIMIT; key++) {
        uint32_t bits = bits_of(config, key);
        if (key <= LAST_KEY_OF_FIRST_RELEASE) {
            digest = tkm_mix(digest, bits);
        } else if (FIELDS[key].type != TYPE_NONE && bits != bits_of(&DEFAULTS, key)) {
            digest = tkm_mix(tkm_mix(digest, key), bits);
        }
    }
    return digest;
}
