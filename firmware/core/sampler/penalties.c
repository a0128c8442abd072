#include "penalties.h"

#include "../base/maths.h"
#include "../vocab/lookup.h"
#include "dry.h"
#include "history.h"

static bool has_penalties(const tkm_sampler_config *config) {
    return tkm_float_bits(config->repeat_penalty) != tkm_float_bits(1.0f) ||
           !tkm_is_zero(config->frequency_penalty) || !tkm_is_zero(config->presence_penalty);
}

static tkm_token next_in(const tkm_token *ids, size_t count, tkm_token first) {
    size_t index = tkm_count_below(ids, count, first);
    return index < count ? ids[index] : TKM_NO_TOKEN;
}

static tkm_token next_banned_end(const tkm_sampler_config *config, tkm_token first) {
    return config->ignore_eos ? tkm_vocab_next_end(config->vocab, first) : TKM_NO_TOKEN;
}

tkm_token tkm_penalties_next(const tkm_sampler *sampler, tkm_token first) {
    const tkm_sampler_config *config = &sampler->config;
    size_t penalized = has_penalties(config) ? tkm_history_window(sampler) : 0;
    size_t next = tkm_min(next_in(sampler->bias_ids, config->bias_count, first),
                          next_in(sampler->history_sorted, penalized, first));
    next = tkm_min(next, next_banned_end(config, first));
    return (tkm_token)tkm_min(next, tkm_dry_next(sampler, first));
}

static float add_biases(const tkm_sampler *sampler, tkm_token token, float logit) {
    size_t count = sampler->config.bias_count;
    size_t i = tkm_count_below(sampler->bias_ids, count, token);
    for (; i < count && sampler->bias_ids[i] == token; i++) {
        logit += tkm_float_from_bits(sampler->bias_bits[i]);
    }
    return logit;
}

static uint32_t times_seen(const tkm_sampler *sampler, tkm_token token) {
    size_t window = tkm_history_window(sampler);
    return (uint32_t)(tkm_count_below(sampler->history_sorted, window, token + 1) -
                      tkm_count_below(sampler->history_sorted, window, token));
}

static float flat_penalty(const tkm_sampler_config *config, uint32_t seen) {
    return tkm_multiply((float)seen, config->frequency_penalty) + config->presence_penalty;
}

float tkm_penalties_apply(const tkm_sampler *sampler, tkm_token token, float logit,
                          bool skip_penalties) {
    const tkm_sampler_config *config = &sampler->config;
    if (tkm_is_finite(logit) && next_banned_end(config, token) == token) {
        return TKM_MINUS_INFINITY;
    }
    logit = add_biases(sampler, token, logit);
    if (skip_penalties || !tkm_is_finite(logit)) {
        return logit;
    }
    uint32_t seen = times_seen(sampler, token);
    if (seen > 0) {
        logit = logit <= 0.0f ? tkm_multiply(logit, config->repeat_penalty)
                              : logit / config->repeat_penalty;
        logit -= flat_penalty(config, seen);
    }
    return logit - tkm_dry_penalty(sampler, token);
}

static bool can_rise(const tkm_sampler *sampler, tkm_token token) {
    const tkm_sampler_config *config = &sampler->config;
    size_t i = tkm_count_below(sampler->bias_ids, config->bias_count, token);
    for (; i < config->bias_count && sampler->bias_ids[i] == token; i++) {
        if (tkm_float_from_bits(sampler->bias_bits[i]) > 0.0f) {
            return true;
        }
    }
    uint32_t seen = times_seen(sampler, token);
    return (seen > 0 && (config->repeat_penalty < 1.0f || flat_penalty(config, seen) < 0.0f)) ||
           tkm_dry_penalty(sampler, token) < 0.0f;
}

tkm_status tkm_sampler_boosted(const tkm_sampler *sampler, tkm_token *ids, size_t capacity,
                               tkm_token first, size_t *count) {
    *count = 0;
    for (tkm_token id = tkm_penalties_next(sampler, first); id != TKM_NO_TOKEN;
         id = tkm_penalties_next(sampler, id + 1)) {
        if (can_rise(sampler, id)) {
            if (*count == capacity) {
                return TKM_OUTPUT_FULL;
            }
            ids[(*count)++] = id;
        }
    }
    return TKM_OK;
}
