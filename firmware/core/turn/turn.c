#include "tokmote/turn.h"

#include "../base/maths.h"
#include "../base/sieve.h"
#include "../grammar/allowed.h"
#include "../grammar/pda.h"
#include "../grammar/trigger.h"
#include "recent.h"

/* The rows of a greedy build have neither statistics nor confidence. */
#define HAS_PROBABILITIES (!TOKMOTE_GREEDY_ONLY)

void tkm_turn_init(tkm_turn *turn, const tkm_vocab *vocab, tkm_sampler *sampler,
                   tkm_matcher *matcher, const tkm_turn_options *options) {
    *turn = (tkm_turn){
        .vocab = vocab,
        .sampler = sampler,
        .matcher = matcher,
        .mask = tkm_matcher_mask(matcher),
        .options = *options,
        .chosen = TKM_NO_TOKEN,
        .unscored = matcher != NULL && matcher->started && !matcher->dormant,
        .weighed = TKM_NO_TOKEN,
        .confidence = 1.0f,
        .weakest = 1.0f,
    };
    turn->unweighed = turn->unscored;
    memset(turn->recent, 0xFF, sizeof turn->recent);
}

tkm_status tkm_turn_prime(tkm_turn *turn, const tkm_token *tokens, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (tokens[i] >= turn->sampler->vocab_size) {
            return TKM_ERR_TOKEN;
        }
    }
    for (size_t i = 0; i < count; i++) {
        tkm_sampler_accept(turn->sampler, tokens[i]);
        if (turn->matcher != NULL) {
            tkm_matcher_prime(turn->matcher, tokens[i]);
        }
    }
    return TKM_OK;
}

static bool is_constrained(const tkm_turn *turn) {
    return turn->matcher != NULL && !turn->matcher->dormant;
}

static bool is_in_call(const tkm_turn *turn) {
    return is_constrained(turn) && turn->matcher->grammar->trigger.head != NULL;
}

static bool is_at_limit(const tkm_turn *turn) {
    return turn->options.max_tokens != 0 && turn->tokens >= turn->options.max_tokens;
}

static bool ends_generation(const tkm_turn *turn, tkm_token token) {
    return (tkm_vocab_attributes(turn->vocab, token) & TKM_ATTR_END) != 0;
}

/* Marks the turn as failed if `status` comes from the logits or a grammar's limit. A caller's own
 * mistake, such as a forbidden accept, leaves the turn as it was. */
static tkm_status note_failure(tkm_turn *turn, tkm_status status) {
    if (status == TKM_ERR_LOGIT || status == TKM_ERR_NO_CHOICE || status == TKM_ERR_ALTERNATIVES ||
        status == TKM_ERR_LOOKBACK) {
        turn->failed = true;
    }
    return status;
}

/* A sieve covers only the grammar's vocabulary, and is wasted on a row of a few best logits. */
static bool may_sieve(const tkm_turn *turn, const tkm_row_options *options) {
    return turn->sampler->vocab_size <= turn->matcher->grammar->vocab->size &&
           !(options->sparse && tkm_is_finite(options->bound));
}

tkm_status tkm_turn_begin_row(tkm_turn *turn, tkm_row *row, const tkm_row_options *options,
                              void *work, size_t work_size) {
    if (is_at_limit(turn)) {
        row->status = TKM_ERR_TRUNCATED;
        return row->status;
    }
    tkm_row_options own = *options;
    own.mask = turn->matcher != NULL ? &turn->mask : NULL;
    if (TKM_HAS_SIEVES && own.mask != NULL) {
        tkm_mask_permit_sieve(&turn->mask, may_sieve(turn, options));
    }
    own.skip_penalties = is_in_call(turn) && !turn->options.penalize_calls;
    return note_failure(turn, tkm_row_begin(row, turn->sampler, &own, work, work_size));
}

tkm_status tkm_turn_finish_row(tkm_turn *turn, tkm_row *row, tkm_choice *choice) {
    tkm_status status = tkm_row_finish(row, choice);
    if (status == TKM_OK) {
        turn->failed = false;
        turn->weighed = TKM_NO_TOKEN;
        turn->chosen = TKM_NO_TOKEN;
        if (HAS_PROBABILITIES && choice->stats.count > 0) {
            turn->chosen = choice->chosen.token;
            turn->chosen_logprob = choice->raw_logit - choice->stats.log_sum_exp;
        }
    }
    return note_failure(turn, status);
}

tkm_channel tkm_turn_channel(const tkm_turn *turn, tkm_token token) {
    const tkm_matcher *matcher = turn->matcher;
    if (matcher == NULL || ends_generation(turn, token)) {
        return TKM_CHANNEL_CONTENT;
    }
    if (!matcher->dormant) {
        return is_in_call(turn) ? TKM_CHANNEL_CALL : TKM_CHANNEL_CONTENT;
    }
    tkm_trigger_outcome outcome;
    tkm_trigger_try(matcher, token, &outcome);
    if (outcome.fires) {
        return TKM_CHANNEL_CALL;
    }
    return outcome.reasons ? TKM_CHANNEL_REASONING : TKM_CHANNEL_CONTENT;
}

/* Counts a token that the matcher has just accepted towards the confidence. With no row, it is
 * certain if it lies within the forced text, or ends a text that cannot go on. */
static void count_confidence(tkm_turn *turn, tkm_token token) {
    size_t size = tkm_vocab_piece(turn->vocab, token).size;
    bool is_forced = size > 0 && size <= turn->forced_size;
    turn->forced_size = is_forced ? turn->forced_size - (uint32_t)size : 0;
    if (HAS_PROBABILITIES && token == turn->weighed) {
        turn->confidence = tkm_multiply(turn->confidence, turn->weighed_probability);
        if (turn->weighed_probability < turn->weakest) {
            turn->weakest = turn->weighed_probability;
            turn->weakest_step = turn->tokens;
        }
    } else if (!is_forced) {
        turn->unweighed = !turn->ended || !is_constrained(turn) || tkm_pda_can_go_on(turn->matcher);
    }
    turn->weighed = TKM_NO_TOKEN;
}

tkm_status tkm_turn_accept(tkm_turn *turn, tkm_token token) {
    tkm_status status = token < turn->sampler->vocab_size ? TKM_OK : TKM_ERR_TOKEN;
    if (status == TKM_OK && is_at_limit(turn)) {
        status = TKM_ERR_TRUNCATED;
    }
    if (status == TKM_OK && turn->matcher != NULL) {
        status = tkm_matcher_accept(turn->matcher, token);
    }
    if (status != TKM_OK) {
        return note_failure(turn, status);
    }
    turn->failed = false;
    turn->ended = ends_generation(turn, token);
    if (!turn->unweighed) {
        count_confidence(turn, token);
    }
    turn->tokens++;
    tkm_recent_push(turn->recent, token);
    if (HAS_PROBABILITIES && is_constrained(turn) && !turn->ended) {
        turn->scored++;
        turn->unscored |= token != turn->chosen;
        turn->logprob += turn->chosen_logprob;
    }
    turn->chosen = TKM_NO_TOKEN;
    return tkm_sampler_accept(turn->sampler, token);
}

static tkm_end_reason end_reason_of(const tkm_turn *turn) {
    if (turn->failed) {
        return TKM_END_ERROR;
    }
    if (is_constrained(turn) && tkm_pda_can_end(turn->matcher) &&
        (turn->ended || !tkm_pda_can_go_on(turn->matcher))) {
        return TKM_END_COMPLETE;
    }
    if (turn->ended) {
        return TKM_END_NO_CALL;
    }
    return is_at_limit(turn) ? TKM_END_TRUNCATED : TKM_END_NONE;
}

tkm_turn_result tkm_turn_result_of(const tkm_turn *turn) {
    bool known = HAS_PROBABILITIES && turn->scored > 0 && !turn->unscored;
    tkm_turn_result result = {
        .end_reason = end_reason_of(turn),
        .tokens = turn->tokens,
        .has_logprob = known,
        .logprob = known ? turn->logprob : 0.0f,
    };
    if (turn->tokens > 0 && !turn->unweighed) {
        result.has_confidence = true;
        result.confidence = turn->confidence;
        result.weakest = turn->weakest;
        result.weakest_step = turn->weakest_step;
    }
    return result;
}

uint32_t tkm_turn_digest(const tkm_turn *turn) {
    uint32_t digest = tkm_mix(tkm_sampler_digest(turn->sampler), turn->tokens);
    digest = tkm_mix(tkm_mix(digest, turn->options.max_tokens), turn->options.penalize_calls);
    return tkm_mix(digest, turn->matcher != NULL ? tkm_matcher_digest(turn->matcher) : 0);
}
