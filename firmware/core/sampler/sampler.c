/* What a sampler keeps from one row to the next: options, biases, history and the generators. */
#include "../base/maths.h"
#include "dry.h"
#include "generator.h"
#include "history.h"
#include "options.h"
#include "stages.h"

TKM_STATIC_ASSERT(TKM_SAMPLER_WORK_SIZE_(0, true) == sizeof(tkm_random_), generator_fits);

/* How many accepted tokens must be remembered, for the penalties and for DRY. */
static uint32_t history_capacity(const tkm_sampler_config *config) {
    uint32_t dry_window = tkm_dry_window(config);
    return config->repeat_last_n > dry_window ? config->repeat_last_n : dry_window;
}

static size_t breaker_words(const tkm_sampler_config *config) {
    return tkm_dry_window(config) > 0 ? (config->dry_breakers.size + 3) / 4 : 0;
}

size_t tkm_sampler_work_size(const tkm_sampler_config *config) {
    size_t dry_words = history_capacity(config) - config->repeat_last_n +
                       2 * (size_t)tkm_dry_window(config) + breaker_words(config);
    return TKM_SAMPLER_WORK_SIZE_((size_t)config->repeat_last_n, tkm_stages_has_xtc(config)) +
           (2 * config->bias_count + dry_words) * sizeof(uint32_t);
}

/* Hands out the next `count` words of the work area. */
static uint32_t *take_words(uint32_t **unused, size_t count) {
    uint32_t *words = *unused;
    *unused += count;
    return words;
}

/* A stable sort, because float sums depend on the order of an id's biases. */
static void copy_biases_sorted(tkm_sampler *sampler, const tkm_bias *biases, size_t count) {
    for (size_t i = 0; i < count; i++) {
        size_t at = i;
        for (; at > 0 && sampler->bias_ids[at - 1] > biases[i].token; at--) {
            sampler->bias_ids[at] = sampler->bias_ids[at - 1];
            sampler->bias_bits[at] = sampler->bias_bits[at - 1];
        }
        sampler->bias_ids[at] = biases[i].token;
        sampler->bias_bits[at] = tkm_float_bits(biases[i].value);
    }
    sampler->config.biases = NULL;
}

static void start_dry(tkm_sampler *sampler, uint32_t **unused) {
    tkm_dry_ *dry = &sampler->dry;
    dry->window = tkm_dry_window(&sampler->config);
    dry->repeat_count = 0;
    dry->matches = memset(take_words(unused, dry->window), 0, dry->window * sizeof(uint32_t));
    dry->repeats = take_words(unused, dry->window);
    tkm_bytes *breakers = &sampler->config.dry_breakers;
    size_t count = breaker_words(&sampler->config);
    if (count > 0) {
        breakers->data = memmove(take_words(unused, count), breakers->data, breakers->size);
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
    if (TOKMOTE_GREEDY_ONLY) { /* whose options have passed only if they need no arrays */
        memset(sampler, 0, sizeof *sampler);
        sampler->config = *config;
        sampler->config.dry_breakers.size = 0;
        sampler->vocab_size = vocab_size;
        return TKM_OK;
    }
    if (tkm_sampler_work_size(config) > (work != NULL ? work_size : 0)) {
        return TKM_ERR_SPACE;
    }
    /* With no work area every array is empty, but C still wants each to point somewhere. */
    uint32_t *unused = work != NULL ? work : &sampler->accepted;
    sampler->config = *config;
    sampler->vocab_size = vocab_size;
    sampler->accepted = sampler->history_size = sampler->history_next = 0;
    sampler->history_capacity = history_capacity(config);
    sampler->history = take_words(&unused, sampler->history_capacity);
    sampler->history_sorted = take_words(&unused, config->repeat_last_n);
    sampler->bias_ids = take_words(&unused, config->bias_count);
    sampler->bias_bits = take_words(&unused, config->bias_count);
    copy_biases_sorted(sampler, config->biases, config->bias_count);
    start_dry(sampler, &unused);
    tkm_random_seed(tkm_generator_of(sampler), config->seed);
    sampler->xtc_random = NULL;
    if (tkm_stages_has_xtc(config)) {
        sampler->xtc_random = (tkm_random_ *)unused;
        tkm_random_seed(sampler->xtc_random, config->seed);
    }
    return TKM_OK;
}

tkm_status tkm_sampler_accept(tkm_sampler *sampler, tkm_token token) {
    if (token >= sampler->vocab_size) {
        return TKM_ERR_TOKEN;
    }
    sampler->accepted++;
    if (!TOKMOTE_GREEDY_ONLY) {
        tkm_history_push(sampler, token);
        tkm_dry_update(sampler);
    }
    return TKM_OK;
}

uint32_t tkm_sampler_digest(const tkm_sampler *sampler) {
    const tkm_sampler_config *config = &sampler->config;
    uint32_t digest = tkm_mix(tkm_options_digest(config), sampler->accepted);
    digest = tkm_mix(digest, tkm_generator_digest(sampler));
    if (sampler->xtc_random != NULL) {
        digest = tkm_mix(digest, tkm_random_digest(sampler->xtc_random));
    }
    for (size_t i = 0; i < config->bias_count; i++) {
        digest = tkm_mix(digest, sampler->bias_ids[i]);
        digest = tkm_mix(digest, sampler->bias_bits[i]);
    }
    for (size_t i = 0; i < config->dry_breakers.size; i++) {
        digest = tkm_mix(digest, config->dry_breakers.data[i]);
    }
    for (uint32_t age = 0; age < sampler->history_size; age++) {
        digest = tkm_mix(digest, tkm_history_at(sampler, age));
    }
    return digest;
}
