/* Each sum has llama.cpp's order and width, because the token depends on their rounding.
 * Most softmax weights are computed again when needed, which saves the RAM to store them. */
#include "stages.h"

#include "../base/maths.h"
#include "generator.h"
#include "rough_weight.h"

typedef struct {
    const tkm_sampler_config *config;
    tkm_ranked *items;
    size_t count;
    bool is_shuffled; /* it may no longer be best first */
} shortlist;

typedef struct {
    float peak, total;
} softmax;

/* These two are asked at every row, so they compare ranks, which is cheap with no FPU. */
bool tkm_stages_has_xtc(const tkm_sampler_config *config) {
    return tkm_rank_of(config->xtc_probability) > 0 &&
           tkm_rank_of(config->xtc_threshold) <= tkm_rank_of(0.5f);
}

bool tkm_stages_are_greedy(const tkm_sampler_config *config) {
    return tkm_rank_of(config->temp) <= 0 && tkm_rank_of(config->dynatemp_range) <= 0 &&
           tkm_rank_of(config->typical_p) >= tkm_rank_of(1.0f) && !tkm_stages_has_xtc(config);
}

size_t tkm_stages_width(const tkm_sampler *sampler) {
    const tkm_sampler_config *config = &sampler->config;
    if (TOKMOTE_GREEDY_ONLY || tkm_stages_are_greedy(config)) {
        return 1;
    }
    return config->top_k == 0 ? TKM_SHORTLIST_SIZE : tkm_min(config->top_k, sampler->vocab_size);
}

static bool outranks(const tkm_ranked *item, const tkm_ranked *other) {
    return item->logit > other->logit ||
           (item->logit == other->logit && item->token < other->token);
}

TKM_INLINE void insertion_sort(tkm_ranked *items, size_t count, bool by_id) {
    for (size_t i = 1; i < count; i++) {
        tkm_ranked item = items[i];
        size_t at = i;
        for (;
             at > 0 && (by_id ? item.token < items[at - 1].token : outranks(&item, &items[at - 1]));
             at--) {
            items[at] = items[at - 1];
        }
        items[at] = item;
    }
}

void tkm_stages_sort(tkm_ranked *items, size_t count) {
    insertion_sort(items, count, false);
}

void tkm_stages_sort_by_id(tkm_ranked *items, size_t count) {
    insertion_sort(items, count, true);
}

static void sort(const shortlist *list) {
    if (list->is_shuffled) {
        tkm_stages_sort(list->items, list->count);
    }
}

static tkm_ranked *best_of(const shortlist *list) {
    tkm_ranked *best = list->items;
    for (size_t i = 1; list->is_shuffled && i < list->count; i++) {
        best = outranks(&list->items[i], best) ? &list->items[i] : best;
    }
    return best;
}

static softmax softmax_of(const shortlist *list) {
    softmax sums = {best_of(list)->logit, 0.0f};
    for (size_t i = 0; i < list->count; i++) {
        sums.total += tkm_exp(list->items[i].logit - sums.peak);
    }
    return sums;
}

static float probability_of(const tkm_ranked *item, softmax sums) {
    return tkm_exp(item->logit - sums.peak) / sums.total;
}

static float entropy_of(const shortlist *list, softmax sums) {
    float entropy = 0.0f;
    for (size_t i = 0; i < list->count; i++) {
        float probability = probability_of(&list->items[i], sums);
        entropy -= probability > 0.0f ? tkm_multiply(probability, tkm_log(probability)) : 0.0f;
    }
    return entropy;
}

/* How far the token's information content is from the entropy. */
static float atypicality(const tkm_ranked *item, softmax sums, float entropy) {
    float probability = probability_of(item, sums);
    return probability > 0.0f ? tkm_abs(-tkm_log(probability) - entropy) : FLT_MAX;
}

/* Of the equal logits that end at `item`, the first, which has the lowest id. */
static tkm_ranked *first_of_tie(const shortlist *list, tkm_ranked *item) {
    while (item > list->items && item[-1].logit == item->logit) {
        item--;
    }
    return item;
}

/* Keeps the most typical tokens. Atypicality falls and then rises along a sorted list, so the
 * survivors grow outwards from its minimum. They are kept in the order in which they join, as in
 * llama.cpp. */
static void apply_typical(shortlist *list) {
    if (list->config->typical_p >= 1.0f) {
        return;
    }
    softmax sums = softmax_of(list);
    float entropy = entropy_of(list, sums);
    tkm_ranked *end = list->items + list->count;
    tkm_ranked *first = list->items;
    while (first + 1 < end &&
           atypicality(first + 1, sums, entropy) <= atypicality(first, sums, entropy)) {
        first++;
    }
    first = first_of_tie(list, first);
    size_t kept = 1;
    float mass = probability_of(first, sums);
    for (; kept < list->count && (mass <= list->config->typical_p || kept < list->config->min_keep);
         kept++) {
        tkm_ranked *right = first + kept;
        if (right == end || (first > list->items && atypicality(first - 1, sums, entropy) <=
                                                        atypicality(right, sums, entropy))) {
            tkm_ranked *left = first_of_tie(list, --first);
            tkm_ranked joining = *left;
            memmove(left, left + 1, (size_t)(first + kept - left) * sizeof *left);
            first[kept] = joining;
        }
        mass += probability_of(first + kept, sums);
    }
    list->items = first;
    list->count = kept;
    list->is_shuffled = true;
}

/* Applies top-p to a sorted list by rough weights, which cost far less than exp, unless the cut is
 * so close that exact ones could move it. The margin is twice what the weights' errors and the
 * rounding of both ways' sums can come to. */
static bool settle_top_p_roughly(shortlist *list) {
    const float peak = list->items->logit;
    const float margin = tkm_multiply((float)(list->count + 128), 0x1p-21f);
    float total = 0.0f;
    for (size_t i = 0; i < list->count; i++) {
        total += tkm_rough_weight_at(peak - list->items[i].logit);
    }
    const float nearly = tkm_multiply(list->config->top_p - margin, total);
    float mass = 0.0f;
    for (size_t kept = 1; kept < list->count; kept++) {
        mass += tkm_rough_weight_at(peak - list->items[kept - 1].logit);
        if (mass >= nearly && kept >= list->config->min_keep) {
            bool is_clear = mass >= tkm_multiply(list->config->top_p + margin, total);
            list->count = is_clear ? kept : list->count;
            return is_clear;
        }
    }
    return true;
}

static void apply_top_p(shortlist *list) {
    const tkm_sampler_config *config = list->config;
    if (config->top_p >= 1.0f || (!list->is_shuffled && settle_top_p_roughly(list))) {
        return;
    }
    softmax sums = softmax_of(list);
    sort(list);
    float mass = 0.0f;
    size_t kept = 0;
    do {
        mass += probability_of(&list->items[kept++], sums);
    } while (kept < list->count && (mass < config->top_p || kept < config->min_keep));
    list->count = kept;
}

static void apply_min_p(shortlist *list) {
    if (list->config->min_p <= 0.0f) {
        return;
    }
    float lowest = best_of(list)->logit + tkm_log(list->config->min_p);
    size_t passing = 0;
    for (size_t i = 0; i < list->count; i++) {
        passing += list->items[i].logit >= lowest;
    }
    size_t least = list->config->min_keep > 0 ? list->config->min_keep : 1;
    if (passing < least) {
        sort(list);
        list->count = tkm_min(least, list->count);
        return;
    }
    for (size_t from = 0, to = 0; to < passing; from++) {
        if (list->items[from].logit >= lowest) {
            list->items[to++] = list->items[from];
        }
    }
    list->count = passing;
}

static void apply_xtc(shortlist *list, tkm_random_ *random) {
    const tkm_sampler_config *config = list->config;
    if (random == NULL || list->count < 2 ||
        tkm_random_uniform_float(random) > config->xtc_probability) {
        return;
    }
    sort(list);
    softmax sums = softmax_of(list);
    size_t dropped = 0;
    while (dropped + 1 < list->count &&
           probability_of(&list->items[dropped + 1], sums) >= config->xtc_threshold) {
        dropped++;
    }
    if (list->count - dropped >= config->min_keep) {
        list->items += dropped;
        list->count -= dropped;
    }
}

/* share^exponent, for a share from 0 to 1, give or take rounding, and an exponent of at least 0. */
static float power_of(float share, float exponent) {
    if (exponent == 1.0f) {
        return share;
    }
    if (exponent == 0.0f || share >= 1.0f) {
        return 1.0f;
    }
    return share > 0.0f ? tkm_exp(tkm_multiply(exponent, tkm_log(share))) : 0.0f;
}

static float temperature_for(const shortlist *list) {
    const tkm_sampler_config *config = list->config;
    if (config->dynatemp_range <= 0.0f) {
        return config->temp;
    }
    if (list->count == 1) {
        return 1.0f;
    }
    sort(list);
    float share = entropy_of(list, softmax_of(list)) / -tkm_log(1.0f / (float)list->count);
    float low =
        config->temp > config->dynatemp_range ? config->temp - config->dynatemp_range : 0.0f;
    float high = config->temp + config->dynatemp_range;
    return low + tkm_multiply(high - low, power_of(share, config->dynatemp_exp));
}

/* A temperature that makes the best logit overflow is greedy, like zero. */
static void apply_temperature(shortlist *list) {
    float temp = temperature_for(list);
    tkm_ranked *best = best_of(list);
    if (!tkm_is_finite(temp) || temp <= 0.0f || !tkm_is_finite(best->logit / temp)) {
        list->items = best;
        list->count = 1;
        return;
    }
    for (size_t i = 0; i < list->count; i++) {
        list->items[i].logit /= temp;
    }
}

/* The weights of the first tokens of a draw. With the default filters, few draws have more. */
#define KEPT_WEIGHTS 16

static int32_t draw(const shortlist *list, tkm_random_ *random, tkm_choice *choice) {
    const float peak = best_of(list)->logit;
    float weights[KEPT_WEIGHTS];
    double total = 0.0;
    for (size_t i = 0; i < list->count; i++) {
        float weight = tkm_exp(list->items[i].logit - peak);
        if (i < KEPT_WEIGHTS) {
            weights[i] = weight;
        }
        total += (double)weight;
    }
    const double target = total * tkm_random_uniform(random);
    double reached = 0.0;
    bool is_drawn = false;
    int32_t key = 0;
    for (size_t i = 0; i < list->count; i++) {
        tkm_ranked *item = &list->items[i];
        double weight = (double)(i < KEPT_WEIGHTS ? weights[i] : tkm_exp(item->logit - peak));
        float probability = (float)(weight / total);
        if (!is_drawn) {
            reached += weight;
            is_drawn = reached >= target;
            key = item->key;
            choice->chosen = (tkm_candidate){item->token, item->logit, probability};
        }
        item->key = (int32_t)tkm_float_bits(probability); /* which carries it through the sort */
    }
    sort(list);
    tkm_top_k_entry *entries = (void *)list->items;
    for (size_t i = 0; i < list->count; i++) {
        tkm_ranked item = list->items[i];
        entries[i].candidate =
            (tkm_candidate){item.token, item.logit, tkm_float_from_bits((uint32_t)item.key)};
    }
    choice->candidates = &entries->candidate;
    choice->candidate_count = list->count;
    return key;
}

int32_t tkm_stages_choose_greedily(tkm_sampler *sampler, tkm_choice *choice,
                                   tkm_top_k_entry *best) {
    const tkm_ranked winner = best->ranked;
    tkm_generator_skip(sampler);
    best->candidate = choice->chosen = (tkm_candidate){winner.token, winner.logit, 1.0f};
    choice->candidates = &best->candidate;
    choice->candidate_count = 1;
    return winner.key;
}

int32_t tkm_stages_choose(tkm_sampler *sampler, tkm_choice *choice, tkm_ranked *best,
                          size_t count) {
    shortlist list = {&sampler->config, best, count, false};
    apply_typical(&list);
    apply_top_p(&list);
    apply_min_p(&list);
    apply_xtc(&list, sampler->xtc_random);
    apply_temperature(&list);
    return draw(&list, tkm_generator_of(sampler), choice);
}

int32_t tkm_stages_draw(tkm_sampler *sampler, tkm_choice *choice, tkm_ranked *best, size_t count) {
    const bool in_id_order = sampler->config.top_p >= 1.0f; /* as only top-p sorts */
    shortlist list = {&sampler->config, best, count, in_id_order};
    if (in_id_order) {
        tkm_stages_sort_by_id(best, count);
    }
    apply_temperature(&list);
    return draw(&list, tkm_generator_of(sampler), choice);
}
