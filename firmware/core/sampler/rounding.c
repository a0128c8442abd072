#include "rounding.h"

/* The highest power of two that is below `value`. */
static float power_below(float value) {
    return tkm_float_from_bits((tkm_float_bits(value) - 1) & TKM_BITS_INFINITY);
}

void tkm_rounding_start(tkm_rounding *rounding, const tkm_quantile *search,
                        const tkm_quantile_pool *pool, float top_p) {
    float power = top_p;
    for (size_t i = 0; i < TKM_ROUNDING_POWERS; i++) {
        power = power_below(power);
        tkm_place place = tkm_quantile_estimate(search, pool, tkm_mass_of(power));
        rounding->crossings[i] = (uint32_t)(place >> TKM_PLACE_ID_BITS);
    }
}

float tkm_rounding_apply(const tkm_rounding *rounding, float probability, tkm_place place,
                         float top_p) {
    float power = top_p;
    for (size_t i = 0; i < TKM_ROUNDING_POWERS; i++) {
        power = power_below(power);
        if (place >> TKM_PLACE_ID_BITS > rounding->crossings[i]) {
            return (power + probability) - power;
        }
    }
    return probability;
}
