/* What each pass does with the tokens that stream past. */
#include "logits.h"
#include "passes.h"
#include "row.h"

static bool seeks_nucleus(const tkm_passes *passes) {
    return passes->pass >= TKM_PASS_OUTLINE && passes->pass <= TKM_PASS_NUCLEUS;
}

static float nucleus_probability(const tkm_passes *passes, float logit, float top_p) {
    float probability = tkm_weight_at(passes->peak - logit) / passes->softmax;
    if (passes->pass == TKM_PASS_OUTLINE) {
        return probability;
    }
    tkm_place place = tkm_place_of(passes->peak, logit, 0);
    return tkm_rounding_apply(&passes->aid.rounding, probability, place, top_p);
}

tkm_mass tkm_passes_mass(const tkm_row *row, float logit) {
    const tkm_passes *passes = row->passes;
    const tkm_sampler_config *config = &row->sampler->config;
    if (seeks_nucleus(passes)) {
        return tkm_mass_of(nucleus_probability(passes, logit, config->top_p));
    }
    float depth = passes->peak / config->temp - logit / config->temp;
    return depth < TKM_MAX_DEPTH ? tkm_mass_of(tkm_exp(-depth)) : 0;
}

/* The first pass knows only the highest logit so far, so it scales the total when that rises. */
static void add_to_estimate(const tkm_row *row, float logit) {
    tkm_passes *passes = row->passes;
    if (logit > passes->peak) {
        float temp = row->sampler->config.temp;
        float rise = logit / temp - passes->peak / temp;
        float shrink = rise < TKM_MAX_DEPTH ? tkm_exp(-rise) : 0.0f;
        passes->total = tkm_mass_times(passes->total, (double)shrink);
        passes->peak = logit;
    }
    passes->total += tkm_passes_mass(row, logit);
}

/* If rounding leaves the target out of reach, the last token with any weight wins. */
static void walk(const tkm_row *row, const tkm_ranked *item) {
    tkm_passes *passes = row->passes;
    tkm_mass mass = tkm_passes_mass(row, item->logit);
    if (mass > 0 && passes->total < passes->target) {
        passes->winner = *item;
    }
    passes->total += mass;
}

/* Adds an allowed token to the sum of any pass but a search. */
TKM_OUTLINE void add(const tkm_row *row, const tkm_ranked *item) {
    tkm_passes *passes = row->passes;
    if (passes->pass == TKM_PASS_MEAN) {
        tkm_sigma_add(&passes->aid.sigma, item->logit);
    } else if (passes->pass == TKM_PASS_ESTIMATE) {
        add_to_estimate(row, item->logit);
    } else if (passes->pass >= TKM_PASS_TOTAL) {
        walk(row, item);
    } else {
        if (passes->pass == TKM_PASS_VARIANCE) {
            tkm_sigma_add_again(&passes->aid.sigma, item->logit);
        }
        if (item->logit >= passes->cutoff) {
            passes->softmax += tkm_weight_at(passes->peak - item->logit);
        }
    }
}

TKM_OUTLINE void add_to_search(const tkm_row *row, const tkm_ranked *item, tkm_place place) {
    tkm_passes *passes = row->passes;
    tkm_mass mass = tkm_passes_mass(row, item->logit);
    if (place < passes->search.first) {
        passes->total += mass;
    } else {
        tkm_quantile_add(&passes->search, tkm_passes_pool(row), item, place, mass);
    }
}

/* Whether a search's step has a use for the token at `place`. */
TKM_INLINE bool is_sought(const tkm_passes *passes, tkm_place place) {
    return place <= passes->search.last &&
           (place >= passes->search.first || passes->pass == TKM_PASS_RECOUNT);
}

TKM_INLINE tkm_status unless_masked(tkm_status status) {
    return status == TKM_ERR_FORBIDDEN ? TKM_OK : status;
}

/* As tkm_passes_take(). If the pass has no use for this logit or a lower one, and `is_plain` says
 * that no bias or penalty changed it, the scan skips those from now on. */
static tkm_status take(tkm_row *row, const tkm_ranked *item, bool is_plain) {
    tkm_passes *passes = row->passes;
    const bool searches = passes->pass >= TKM_PASS_OUTLINE && passes->pass <= TKM_PASS_WINNER;
    const int32_t rank = tkm_rank_of(item->logit);
    if (!tkm_passes_are_first(passes) && rank > tkm_rank_of(passes->peak)) {
        /* Only a masked token can be above the peak, unless the row has changed. */
        tkm_status status = tkm_row_check_mask(row, item->token);
        return unless_masked(status == TKM_OK ? TKM_ERR_ROW : status);
    }
    bool is_too_low =
        rank == TKM_RANK_OF_MINUS_INFINITY || rank < tkm_rank_of(tkm_passes_lowest_needed(passes));
    tkm_place place = 0;
    if (searches && !is_too_low) {
        place = tkm_place_of(passes->peak, item->logit, item->token);
        is_too_low = tkm_quantile_is_past(&passes->search, place);
    }
    if (is_too_low && is_plain) {
        passes->scan_threshold = item->key;
        passes->scans = true;
    }
    if (is_too_low || (searches && !is_sought(passes, place))) {
        return TKM_OK;
    }
    tkm_status status = tkm_row_check_mask(row, item->token);
    if (status == TKM_OK && searches) {
        add_to_search(row, item, place);
    } else if (status == TKM_OK) {
        add(row, item);
    }
    return unless_masked(status);
}

tkm_status tkm_passes_take(tkm_row *row, tkm_token token, float logit, int32_t key) {
    return take(row, &(tkm_ranked){token, logit, key}, false);
}

/* Whether top-p's sum can read the logits as they are, with no test but for depth. */
static bool sums_in_bulk(const tkm_row *row) {
    const tkm_sampler_config *config = &row->sampler->config;
    return row->passes->pass == TKM_PASS_SOFTMAX && row->options.type == TKM_LOGITS_F32 &&
           row->options.mask == NULL && config->softcap == 0.0f && config->top_n_sigma <= 0.0f;
}

tkm_status tkm_passes_take_run(tkm_row *row, const void *logits, size_t count) {
    tkm_passes *passes = row->passes;
    const uint32_t type = row->options.type;
    const size_t size = tkm_logit_size(type);
    size_t at =
        sums_in_bulk(row) ? tkm_weights_add(&passes->softmax, logits, count, passes->peak) : 0;
    for (; at < count; at++) {
        if (passes->scans) {
            at += tkm_logit_scan(type, (const uint8_t *)logits + at * size, count - at,
                                 passes->scan_threshold);
            if (at == count) {
                break;
            }
        }
        tkm_ranked item = {row->next + (tkm_token)at, 0.0f, tkm_logit_key(type, logits, at)};
        item.logit = tkm_logit_value(row, item.key);
        tkm_status status = tkm_is_logit(item.logit) ? take(row, &item, true) : TKM_ERR_LOGIT;
        if (status != TKM_OK) {
            return status;
        }
    }
    return TKM_OK;
}
