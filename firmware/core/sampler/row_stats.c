#include "row_stats.h"

#include "../base/maths.h"
#include "logits.h"

/* Kahan's compensated sum. Plain float sums lose several digits over 262,144 terms. */
TKM_INLINE void accumulate(tkm_kahan_ *total, float term) {
    float corrected = term - total->error;
    float sum = total->sum + corrected;
    total->error = (sum - total->sum) - corrected;
    total->sum = sum;
}

void tkm_row_stats_add(tkm_row *row, const void *logits, size_t count) {
    const uint32_t type = row->options.type;
    const bool needs_no_conversion = type == TKM_LOGITS_F32 && row->sampler->config.softcap == 0.0f;
    tkm_row_stats_ running = row->totals;
    for (size_t i = 0; i < count; i++) {
        float logit = needs_no_conversion ? ((const float *)logits)[i]
                                          : tkm_logit_value(row, tkm_logit_key(type, logits, i));
        if (!tkm_is_finite(logit)) {
            continue;
        }
        if (running.count++ == 0) {
            running.peak = logit;
        } else if (logit > running.peak) {
            float shrink = tkm_exp(running.peak - logit);
            running.mass.sum = tkm_multiply(running.mass.sum, shrink);
            running.mass.error = tkm_multiply(running.mass.error, shrink);
            running.peak = logit;
        }
        accumulate(&running.mass, tkm_exp(logit - running.peak));

        float deviation = logit - running.mean.sum;
        accumulate(&running.mean, deviation / (float)running.count);
        accumulate(&running.squares, tkm_multiply(deviation, logit - running.mean.sum));
    }
    row->totals = running;
}

/* Logits near FLT_MAX can overflow a sum into NaN, whose bits differ between processors. */
static float or_infinity(float value) {
    return tkm_is_finite(value) ? value : tkm_float_from_bits(TKM_BITS_INFINITY);
}

tkm_stats tkm_row_stats_finish(const tkm_row_stats_ *totals) {
    if (totals->count == 0) {
        return (tkm_stats){0};
    }
    return (tkm_stats){
        .count = totals->count,
        .log_sum_exp = totals->peak + tkm_log(totals->mass.sum),
        .mean = or_infinity(totals->mean.sum),
        .variance = or_infinity(totals->squares.sum / (float)totals->count),
    };
}
