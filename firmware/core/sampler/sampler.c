/* What a sampler keeps from one row to the next: options, biases, history and the generators. */
#include "../base/maths.h"
#include "dry.h"
#include "history.h"
#include "options.h"
#include "random.h"
#include "stages.h"

/* The parts of the work area, in order. */
enum {
    RING,
    SORTED,
    BIAS_IDS,
    BIAS_VALUES,
    MATCHES,
    REPEATS,
    BREAKERS,
    XTC_RANDOM,
    PART_COUNT
};

/* Sets where each part starts, and returns where the last ends; all in words. */
static size_t lay_out(const tkm_sampler_config *config, size_t starts[PART_COUNT]) {
    uint32_t dry_window = tkm_dry_window(config);
    const size_t sizes[PART_COUNT] = {
        [RING] = config->repeat_last_n > dry_window ? config->repeat_last_n : dry_window,
        [SORTED] = config->repeat_last_n,
        [BIAS_IDS] = config->bias_count,
        [BIAS_VALUES] = config->bias_count,
        [MATCHES] = dry_window,
        [REPEATS] = dry_window,
        [BREAKERS] = dry_window > 0 ? (config->dry_breakers.size + 3) / 4 : 0,
        [XTC_RANDOM] = tkm_stages_has_xtc(config) ? sizeof(tkm_random_) / 4 : 0,
    };
    size_t end = 0;
    for (size_t part = 0; part < PART_COUNT; part++) {
        starts[part] = end;
        end += sizes[part];
    }
    return end;
}

size_t tkm_sampler_work_size(const tkm_sampler_config *config) {
    size_t starts[PART_COUNT];
    return lay_out(config, starts) * sizeof(uint32_t);
}

/* A stable sort, because float sums depend on the order of an id's biases. */
static void copy_biases_sorted(tkm_sampler *sampler, const tkm_bias *biases, size_t count) {
    for (size_t i = 0; i < count; i++) {
        size_t at = i;
        for (; at > 0 && sampler->bias_ids[at - 1] > biases[i].token; at--) {
            sampler->bias_ids[at] = sampler->bias_ids[at - 1];
            sampler->bias_values[at] = sampler->bias_values[at - 1];
        }
        sampler->bias_ids[at] = biases[i].token;
        sampler->bias_values[at] = biases[i].value;
    }
    sampler->config.biases = NULL;
}

static void start_dry(tkm_sampler *sampler, uint32_t *words, const size_t starts[PART_COUNT]) {
    uint32_t window = tkm_dry_window(&sampler->config);
    sampler->dry = (tkm_dry_){words + starts[MATCHES], words + starts[REPEATS], window, 0};
    memset(sampler->dry.matches, 0, window * sizeof *words);
    tkm_bytes *breakers = &sampler->config.dry_breakers;
    if (window > 0 && breakers->size > 0) {
        breakers->data = memmove(words + starts[BREAKERS], breakers->data, breakers->size);
    } else {
        *breakers = (tkm_bytes){NULL, 0};
    }
}

tkm_status tkm_sampler_init(tkm_sampler *sampler, const tkm_sampler_config *config,
                            uint32_t vocab_size, void *work, size_t work_size) {
    tkm_status status =
        tkm_is_aligned(work) ? tkm_options_check(config, vocab_size) : TKM_ERR_ARGUMENT;
    if (status != TKM_OK) {
        return status;
    }
    size_t starts[PART_COUNT];
    if (lay_out(config, starts) > work_size / sizeof(uint32_t)) {
        return TKM_ERR_SPACE;
    }
    uint32_t *words = work;
    sampler->config = *config;
    sampler->vocab_size = vocab_size;
    sampler->accepted = sampler->history_size = sampler->history_next = 0;
    sampler->history_capacity = (uint32_t)starts[SORTED];
    sampler->history = words;
    sampler->history_sorted = words + starts[SORTED];
    sampler->bias_ids = words + starts[BIAS_IDS];
    sampler->bias_values = (float *)(words + starts[BIAS_VALUES]);
    copy_biases_sorted(sampler, config->biases, config->bias_count);
    start_dry(sampler, words, starts);
    tkm_random_seed(&sampler->random, config->seed);
    sampler->xtc_random = NULL;
    if (tkm_stages_has_xtc(config)) {
        sampler->xtc_random = (tkm_random_ *)(words + starts[XTC_RANDOM]);
        tkm_random_seed(sampler->xtc_random, config->seed);
    }
    return TKM_OK;
}

tkm_status tkm_sampler_accept(tkm_sampler *sampler, tkm_token token) {
    if (token >= sampler->vocab_size) {
        return TKM_ERR_TOKEN;
    }
    sampler->accepted++;
    tkm_history_push(sampler, token);
    tkm_dry_update(sampler);
    return TKM_OK;
}

uint32_t tkm_sampler_digest(const tkm_sampler *sampler) {
    const tkm_sampler_config *config = &sampler->config;
    uint32_t digest = tkm_mix(tkm_options_digest(config), sampler->accepted);
    digest = tkm_mix(digest, tkm_random_digest(&sampler->random));
    if (sampler->xtc_random != NULL) {
        digest = tkm_mix(digest, tkm_random_digest(sampler->xtc_random));
    }
    for (size_t i = 0; i < config->bias_count; i++) {
        digest = tkm_mix(digest, sampler->bias_ids[i]);
        digest = tkm_mix(digest, tkm_float_bits(sampler->bias_values[i]));
    }
    for (size_t i = 0; i < config->dry_breakers.size; i++) {
        digest = tkm_mix(digest, config->dry_breakers.data[i]);
    }
    for (uint32_t age = 0; age < sampler->history_size; age++) {
        digest = tkm_mix(digest, tkm_history_at(sampler, age));
    }
    return digest;
}
