#include "history.h"

/* Puts `token` at `hole` among `count` ascending tokens, then moves it to its place. */
static void place_sorted(tkm_token *sorted, size_t count, size_t hole, tkm_token token) {
    for (; hole > 0 && sorted[hole - 1] > token; hole--) {
        sorted[hole] = sorted[hole - 1];
    }
    for (; hole + 1 < count && sorted[hole + 1] < token; hole++) {
        sorted[hole] = sorted[hole + 1];
    }
    sorted[hole] = token;
}

void tkm_history_push(tkm_sampler *sampler, tkm_token token) {
    tkm_token *sorted = sampler->history_sorted;
    size_t count = tkm_history_window(sampler);
    if (count < sampler->config.repeat_last_n) {
        place_sorted(sorted, count + 1, count, token);
    } else if (count > 0) {
        tkm_token leaving = tkm_history_at(sampler, (uint32_t)count - 1);
        place_sorted(sorted, count, tkm_count_below(sorted, count, leaving), token);
    }
    if (sampler->history_capacity > 0) {
        sampler->history[sampler->history_next] = token;
        sampler->history_next = (sampler->history_next + 1) % sampler->history_capacity;
        sampler->history_size += sampler->history_size < sampler->history_capacity;
    }
}
