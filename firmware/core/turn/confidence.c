/* Weighs a chosen token against the best candidates of its row. */
#include "tokmote/turn.h"

#include "../grammar/trigger.h"
#include "../sampler/top_k.h"

/* Whether `token` ends the text, or is free text that brings a call no nearer. Which of those the
 * model picks says nothing about the call, so they count as one choice. */
static bool is_neutral(const tkm_turn *turn, tkm_token token) {
    const tkm_matcher *matcher = turn->matcher;
    return (tkm_vocab_attributes(turn->vocab, token) & TKM_ATTR_END) ||
           (matcher != NULL && matcher->dormant && tkm_trigger_ignores(matcher, token));
}

tkm_odds tkm_turn_weigh(tkm_turn *turn, const tkm_row *row) {
    tkm_odds odds = {0.0f, TKM_NO_TOKEN, 0.0f};
    if (row->best_count == 0 || row->chosen == TKM_NO_TOKEN) {
        return odds;
    }
    const float peak = row->best[0].ranked.logit;
    const bool neutral = is_neutral(turn, row->chosen);
    float own = tkm_exp(row->chosen_logit - peak);
    float others = 0.0f;
    for (size_t i = 0; i < row->best_count; i++) {
        const tkm_ranked *candidate = &row->best[i].ranked;
        if (candidate->token == row->chosen) {
            continue;
        }
        float weight = tkm_exp(candidate->logit - peak);
        if (neutral && is_neutral(turn, candidate->token)) {
            own += weight;
            continue;
        }
        others += weight;
        if (odds.runner_up == TKM_NO_TOKEN) {
            odds.runner_up = candidate->token;
            odds.runner_up_probability = weight;
        }
    }
    odds.probability = own / (own + others);
    odds.runner_up_probability /= own + others;
    turn->weighed = row->chosen;
    turn->weighed_probability = odds.probability;
    return odds;
}
