#include "quantile.h"

TKM_STATIC_ASSERT(TKM_MAX_VOCAB_SIZE == 1u << TKM_PLACE_ID_BITS, a_place_holds_any_id);
TKM_STATIC_ASSERT(sizeof(tkm_quantile_pool) == TKM_SHORTLIST_SIZE * sizeof(tkm_top_k_entry),
                  histogram_fits_in_the_shortlist);

TKM_INLINE int32_t fixed_point(float value) {
    return (int32_t)tkm_multiply(value, 0x1p24f);
}

/* Subtracting first would round away the difference between close logits, unless the peak is so far
 * from zero that the subtraction is exact. Only then could fixed point overflow. */
tkm_place tkm_place_of(float peak, float logit, tkm_token token) {
    int32_t depth = tkm_float_bits(tkm_abs(peak)) < tkm_float_bits(2 * TKM_MAX_DEPTH)
                        ? fixed_point(peak) - fixed_point(logit)
                        : fixed_point(peak - logit);
    return (tkm_place)(uint32_t)depth << TKM_PLACE_ID_BITS | token;
}

bool tkm_quantile_is_past(const tkm_quantile *search, tkm_place place) {
    return place >> TKM_PLACE_ID_BITS > search->last >> TKM_PLACE_ID_BITS;
}

static void start_histogram(tkm_quantile *search, tkm_quantile_pool *pool) {
    search->shift = 0;
    for (tkm_place span = search->last - search->first; span >= TKM_BUCKET_COUNT; span /= 2) {
        search->shift++;
    }
    search->first_seen = search->last;
    search->last_seen = search->first;
    memset(&pool->histogram, 0, sizeof pool->histogram);
}

void tkm_quantile_start(tkm_quantile *search, tkm_quantile_pool *pool, tkm_place last) {
    *search = (tkm_quantile){.last = last};
    start_histogram(search, pool);
}

void tkm_quantile_add(tkm_quantile *search, tkm_quantile_pool *pool, const tkm_ranked *item,
                      tkm_place place, tkm_mass mass) {
    if (search->collects) {
        if (search->count < TKM_SHORTLIST_SIZE) { /* always so, unless the row has changed */
            pool->entries[search->count++].ranked = *item;
        }
        return;
    }
    size_t bucket = (size_t)((place - search->first) >> search->shift);
    pool->histogram.masses[bucket] += mass;
    pool->histogram.counts[bucket]++;
    search->first_seen = place < search->first_seen ? place : search->first_seen;
    search->last_seen = place > search->last_seen ? place : search->last_seen;
}

tkm_mass tkm_quantile_total(const tkm_quantile_pool *pool) {
    tkm_mass total = 0;
    for (size_t i = 0; i < TKM_BUCKET_COUNT; i++) {
        total += pool->histogram.masses[i];
    }
    return total;
}

/* The bucket in which the masses reach *mass, or else TKM_BUCKET_COUNT. Takes the buckets before it
 * from *mass. */
static size_t find_bucket(const tkm_quantile_pool *pool, tkm_mass *mass) {
    size_t bucket = 0;
    while (bucket < TKM_BUCKET_COUNT && pool->histogram.masses[bucket] < *mass) {
        *mass -= pool->histogram.masses[bucket++];
    }
    return bucket;
}

tkm_place tkm_quantile_estimate(const tkm_quantile *search, const tkm_quantile_pool *pool,
                                tkm_mass mass) {
    size_t bucket = find_bucket(pool, &mass);
    if (bucket == TKM_BUCKET_COUNT) {
        return search->last;
    }
    tkm_place width = (tkm_place)1 << search->shift;
    double share = (double)mass / (double)pool->histogram.masses[bucket];
    return search->first + ((tkm_place)bucket << search->shift) + tkm_mass_times(width, share);
}

/* Clipping the bucket to the places that were seen gets past a run of equal logits at once. */
bool tkm_quantile_narrow(tkm_quantile *search, tkm_quantile_pool *pool) {
    size_t bucket = find_bucket(pool, &search->target);
    if (bucket == TKM_BUCKET_COUNT) {
        return false;
    }
    tkm_place first = search->first + ((tkm_place)bucket << search->shift);
    tkm_place last = first + ((tkm_place)1 << search->shift) - 1;
    search->first = first > search->first_seen ? first : search->first_seen;
    search->last = last < search->last_seen ? last : search->last_seen;
    search->collects = pool->histogram.counts[bucket] <= TKM_SHORTLIST_SIZE;
    if (!search->collects) {
        start_histogram(search, pool);
    }
    return true;
}
