/* Decides, at the end of each pass, whether the token is settled or which pass comes next.
 *
 * Each filter raises a cutoff, and the shortlist is cut to it. A shortlist that is not full holds
 * every token that is left, and the row is then not needed again. The functions that start or end a
 * pass return TKM_OK once only the draw from the shortlist remains, or the winner is known.
 *
 * As in llama.cpp, the draw goes through the tokens best first after top-p, and otherwise in id
 * order. Float sums are taken in llama.cpp's order wherever that needs no sorted row. */
#include "passes.h"

#include "generator.h"

#define ALIGNMENT sizeof(tkm_mass)

TKM_STATIC_ASSERT(sizeof(tkm_passes) % ALIGNMENT == 0 &&
                      ALIGNMENT - 4 + sizeof(tkm_passes) <= TKM_PASSES_WORK_SIZE,
                  passes_fit);

void tkm_passes_begin(tkm_row *row, void *work) {
    const tkm_sampler_config *config = &row->sampler->config;
    tkm_passes *passes = (void *)((uint8_t *)work + (uintptr_t)work % ALIGNMENT);
    *passes = (tkm_passes){.peak = TKM_MINUS_INFINITY, .cutoff = TKM_MINUS_INFINITY};
    if (config->top_n_sigma > 0.0f) {
        passes->pass = TKM_PASS_MEAN;
    } else if (config->top_p >= 1.0f && config->min_p <= 0.0f) {
        passes->pass = TKM_PASS_ESTIMATE;
    }
    row->passes = passes;
    row->feeds_passes = passes->pass != TKM_PASS_SHORTLIST;
    row->work = (void *)(passes + 1);
    row->heap = (void *)row->work;
}

static tkm_ranked *shortlist_of(const tkm_row *row) {
    return (void *)row->work;
}

static bool holds_all(const tkm_row *row) {
    return row->heap_size < tkm_stages_width(row->sampler);
}

static tkm_status ask_for(tkm_passes *passes, tkm_pass pass) {
    passes->pass = (uint8_t)pass;
    passes->scans = false;
    return TKM_NEED_AGAIN;
}

/* The best token always stays. */
static void raise_cutoff(tkm_row *row, float cutoff) {
    tkm_passes *passes = row->passes;
    if (cutoff > passes->cutoff) {
        passes->cutoff = cutoff < passes->peak ? cutoff : passes->peak;
    }
    while (shortlist_of(row)[row->heap_size - 1].logit < passes->cutoff) {
        row->heap_size--;
    }
}

static void apply_min_p(tkm_row *row) {
    float min_p = row->sampler->config.min_p;
    if (min_p > 0.0f) {
        raise_cutoff(row, row->passes->peak + tkm_log(min_p));
    }
}

/* Where the next random number falls among weights of this total, without using it up. */
static tkm_mass target_in(const tkm_row *row, tkm_mass total) {
    return tkm_mass_times(total, tkm_random_peek(tkm_generator_of(row->sampler))) + 1;
}

/* A temperature that makes the best logit overflow is greedy, which the shortlist settles. */
static bool can_draw_from_shortlist(const tkm_row *row) {
    return holds_all(row) || !tkm_is_finite(row->passes->peak / row->sampler->config.temp);
}

static tkm_status start_walk(const tkm_row *row) {
    tkm_passes *passes = row->passes;
    passes->target = target_in(row, passes->total);
    passes->total = 0;
    return ask_for(passes, TKM_PASS_WALK);
}

static tkm_status start_draw_in_id_order(tkm_row *row) {
    apply_min_p(row);
    if (can_draw_from_shortlist(row)) {
        return TKM_OK;
    }
    return row->passes->total > 0 ? start_walk(row) : ask_for(row->passes, TKM_PASS_TOTAL);
}

/* How many of the shortlist top-p keeps, if the row's weights sum to `softmax`. A higher sum never
 * gives fewer. */
static size_t nucleus_size(const tkm_row *row, float softmax) {
    float mass = 0.0f;
    size_t kept = 0;
    do {
        mass += tkm_weight_at(row->passes->peak - shortlist_of(row)[kept++].logit) / softmax;
    } while (kept < row->heap_size && mass < row->sampler->config.top_p);
    return kept;
}

/* Cuts the shortlist to what top-p and min-p keep, if that is within it and is the same for any sum
 * of weights from `least` to `most`. */
static bool settle_nucleus(tkm_row *row, float least, float most) {
    const size_t count = row->heap_size;
    const float cutoff = row->passes->cutoff;
    apply_min_p(row);
    size_t kept = nucleus_size(row, most);
    bool is_settled = kept < TKM_SHORTLIST_SIZE && kept == nucleus_size(row, least);
    row->heap_size = is_settled ? kept : count;
    row->passes->cutoff = cutoff;
    return is_settled;
}

static float shortlist_softmax(const tkm_row *row) {
    float sum = 0.0f;
    for (size_t i = 0; i < row->heap_size; i++) {
        sum += tkm_weight_at(row->passes->peak - shortlist_of(row)[i].logit);
    }
    return sum;
}

/* More than the share of a sum of the shortlist's weights that rounding can change. */
#define ROUNDING 0x1p-15f

/* No token outside the shortlist outweighs its last, and adding a weight to a float adds at most
 * twice as much. On a sharply peaked row, those bounds settle the nucleus with no further pass. */
static tkm_status start_top_p(tkm_row *row) {
    tkm_passes *passes = row->passes;
    raise_cutoff(row, passes->peak - TKM_MAX_DEPTH);
    if (holds_all(row)) {
        tkm_stages_sort_by_id(shortlist_of(row), row->heap_size);
        float softmax = shortlist_softmax(row);
        tkm_stages_sort(shortlist_of(row), row->heap_size);
        settle_nucleus(row, softmax, softmax);
        return TKM_OK;
    }
    float known = shortlist_softmax(row);
    float lightest = tkm_weight_at(passes->peak - shortlist_of(row)[row->heap_size - 1].logit);
    float unknown = tkm_multiply(lightest, (float)(2 * row->sampler->vocab_size));
    bool has_estimate = passes->softmax >= 1.0f;
    if (settle_nucleus(row, tkm_multiply(known, 1.0f - ROUNDING),
                       tkm_multiply(known + unknown, 1.0f + ROUNDING)) ||
        (has_estimate && settle_nucleus(row, passes->softmax, passes->softmax))) {
        return TKM_OK;
    }
    passes->softmax = 0.0f;
    return ask_for(passes, TKM_PASS_SOFTMAX);
}

static tkm_status start_after_sigma(tkm_row *row) {
    const tkm_sampler_config *config = &row->sampler->config;
    if (config->top_k > 0) {
        return TKM_OK;
    }
    return config->top_p < 1.0f ? start_top_p(row) : start_draw_in_id_order(row);
}

static float sigma_cutoff(const tkm_row *row) {
    const tkm_passes *passes = row->passes;
    return tkm_sigma_cutoff(&passes->aid.sigma, passes->peak, row->sampler->config.top_n_sigma);
}

static tkm_status end_variance(tkm_row *row) {
    row->passes->cutoff = TKM_MINUS_INFINITY;
    raise_cutoff(row, sigma_cutoff(row));
    return start_after_sigma(row);
}

/* The second pass also sums top-p's weights, above an estimate of the cutoff. That sum is used only
 * for a nucleus within the shortlist, where one token at the cutoff hardly counts. */
static tkm_status end_mean(tkm_row *row) {
    const tkm_sampler_config *config = &row->sampler->config;
    tkm_passes *passes = row->passes;
    passes->cutoff = config->top_k == 0 && config->top_p < 1.0f ? sigma_cutoff(row) : FLT_MAX;
    tkm_sigma_start_second_pass(&passes->aid.sigma);
    if (!holds_all(row)) {
        return ask_for(passes, TKM_PASS_VARIANCE);
    }
    tkm_stages_sort_by_id(shortlist_of(row), row->heap_size);
    for (size_t i = 0; i < row->heap_size; i++) {
        tkm_sigma_add_again(&passes->aid.sigma, shortlist_of(row)[i].logit);
    }
    tkm_stages_sort(shortlist_of(row), row->heap_size);
    return end_variance(row);
}

static tkm_status start_search(const tkm_row *row, tkm_pass pass, tkm_place last) {
    tkm_quantile_start(&row->passes->search, tkm_passes_pool(row), last);
    return ask_for(row->passes, pass);
}

static tkm_place last_place(const tkm_passes *passes) {
    return tkm_place_of(passes->peak, passes->cutoff, TKM_MAX_VOCAB_SIZE - 1);
}

/* Tokens so light that a whole vocabulary of them would not reach 1 - top_p cannot be in the
 * nucleus, so the search leaves them out. Half of that weight allows for rounding. */
static tkm_status end_softmax(tkm_row *row) {
    tkm_passes *passes = row->passes;
    const float top_p = row->sampler->config.top_p;
    if (passes->softmax < 1.0f) {
        return TKM_ERR_ROW;
    }
    if (settle_nucleus(row, passes->softmax, passes->softmax)) {
        return TKM_OK;
    }
    apply_min_p(row);
    float share = (1.0f - top_p) / (float)(2 * row->sampler->vocab_size);
    raise_cutoff(row, passes->peak + tkm_log(tkm_multiply(share, passes->softmax)));
    if (can_draw_from_shortlist(row)) {
        return TKM_OK;
    }
    return start_search(row, TKM_PASS_OUTLINE, last_place(passes));
}

/* The token at which the collected masses reach the target, or else the last. There is at least one
 * unless the row has changed. */
static tkm_status find_in_collected(const tkm_row *row, tkm_ranked *found) {
    const tkm_quantile *search = &row->passes->search;
    tkm_ranked *items = shortlist_of(row);
    tkm_stages_sort(items, search->count);
    tkm_mass reached = 0;
    for (size_t i = 0; i < search->count && reached < search->target; i++) {
        reached += tkm_passes_mass(row, items[i].logit);
        *found = items[i];
    }
    return search->count > 0 ? TKM_OK : TKM_ERR_ROW;
}

/* If the range ends before top_p is reached, the nucleus ends with it. */
static tkm_status end_nucleus_step(const tkm_row *row, tkm_pass next) {
    tkm_passes *passes = row->passes;
    tkm_place last = passes->search.last;
    if (passes->search.collects) {
        tkm_ranked found = {0};
        if (find_in_collected(row, &found) != TKM_OK) {
            return TKM_ERR_ROW;
        }
        last = tkm_place_of(passes->peak, found.logit, found.token);
    } else if (tkm_quantile_narrow(&passes->search, tkm_passes_pool(row))) {
        return ask_for(passes, next);
    }
    return start_search(row, TKM_PASS_WINNER, last);
}

static tkm_status end_outline(const tkm_row *row) {
    tkm_passes *passes = row->passes;
    const float top_p = row->sampler->config.top_p;
    tkm_rounding_start(&passes->aid.rounding, &passes->search, tkm_passes_pool(row), top_p);
    passes->search.target = tkm_mass_of(top_p);
    return end_nucleus_step(row, TKM_PASS_RECOUNT);
}

/* If rounding has moved the nucleus's end to before the range, its first token stands in. */
static tkm_status end_recount(const tkm_row *row) {
    tkm_passes *passes = row->passes;
    tkm_mass target = tkm_mass_of(row->sampler->config.top_p);
    passes->search.target = target > passes->total ? target - passes->total : 1;
    passes->total = 0;
    return end_nucleus_step(row, TKM_PASS_NUCLEUS);
}

/* The search's first histogram also gives the total, and so the target. */
static tkm_status end_winner_step(const tkm_row *row) {
    tkm_passes *passes = row->passes;
    if (passes->search.collects) {
        return find_in_collected(row, &passes->winner);
    }
    if (passes->total == 0) {
        passes->total = tkm_quantile_total(tkm_passes_pool(row));
        passes->search.target = target_in(row, passes->total);
    }
    return tkm_quantile_narrow(&passes->search, tkm_passes_pool(row))
               ? ask_for(passes, TKM_PASS_WINNER)
               : TKM_ERR_ROW;
}

static tkm_status end_pass(tkm_row *row) {
    tkm_passes *passes = row->passes;
    if (tkm_passes_are_first(passes)) {
        passes->peak = shortlist_of(row)->logit + 0.0f; /* never -0, so that no depth is either */
    }
    switch (passes->pass) {
    case TKM_PASS_MEAN:
        return end_mean(row);
    case TKM_PASS_VARIANCE:
        return end_variance(row);
    case TKM_PASS_SOFTMAX:
        return end_softmax(row);
    case TKM_PASS_OUTLINE:
        return end_outline(row);
    case TKM_PASS_RECOUNT:
        return end_recount(row);
    case TKM_PASS_NUCLEUS:
        return end_nucleus_step(row, TKM_PASS_NUCLEUS);
    case TKM_PASS_WINNER:
        return end_winner_step(row);
    case TKM_PASS_TOTAL:
        return start_walk(row);
    case TKM_PASS_WALK:
        return passes->total > 0 ? TKM_OK : TKM_ERR_ROW;
    default:
        return start_after_sigma(row);
    }
}

static tkm_candidate candidate_of(const tkm_row *row, const tkm_ranked *item) {
    const tkm_passes *passes = row->passes;
    float temp = row->sampler->config.temp;
    double weight = (double)tkm_exp(item->logit / temp - passes->peak / temp);
    double total = (double)passes->total / (double)((tkm_mass)1 << TKM_MASS_BITS);
    return (tkm_candidate){item->token, item->logit / temp, (float)(weight / total)};
}

/* Reports a draw from more tokens than the shortlist holds, and uses up its random number. */
static int32_t report_winner(const tkm_row *row, tkm_choice *choice) {
    tkm_generator_skip(row->sampler);
    choice->chosen = candidate_of(row, &row->passes->winner);
    for (size_t i = 0; i < TKM_WEIGHED_TOKENS; i++) {
        row->work[i].candidate = candidate_of(row, &row->best[i].ranked);
    }
    choice->candidates = &row->work->candidate;
    choice->candidate_count = TKM_WEIGHED_TOKENS;
    return row->passes->winner.key;
}

tkm_status tkm_passes_finish(tkm_row *row, tkm_choice *choice, int32_t *key) {
    const bool has_top_k = row->sampler->config.top_k > 0;
    if (!has_top_k && tkm_passes_are_first(row->passes)) {
        memcpy(row->best, row->work,
               tkm_min(row->heap_size, TKM_WEIGHED_TOKENS) * sizeof *row->best);
    }
    tkm_status status = end_pass(row);
    if (status != TKM_OK) {
        return status;
    }
    if (row->passes->pass >= TKM_PASS_WINNER) {
        *key = report_winner(row, choice);
    } else if (has_top_k) {
        *key = tkm_stages_choose(row->sampler, choice, shortlist_of(row), row->heap_size);
    } else {
        *key = tkm_stages_draw(row->sampler, choice, shortlist_of(row), row->heap_size);
    }
    return TKM_OK;
}
