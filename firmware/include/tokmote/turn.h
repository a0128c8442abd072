/* One turn of generation: a sampler and a grammar in step, and how the turn ended.
 *
 * For each token: begin a row, feed it with tkm_row_feed(), finish it, and accept the choice.
 * Act on a call only if the turn ends as TKM_END_COMPLETE, with enough confidence.
 *
 * Two things are optional. To learn how sure the model was, begin each row with `confidence` set,
 * and call tkm_turn_weigh() after finishing it. To save the model's time, call tkm_turn_forced()
 * before each row, accept its ids, and feed them to the model in one batch. */
#ifndef TOKMOTE_TURN_H
#define TOKMOTE_TURN_H

#include "tokmote/grammar.h"
#include "tokmote/sampler.h"
#include "tokmote/tokenizer.h"

#ifdef __cplusplus
extern "C" {
#endif

/* These values also travel on the wire, and never change. */
typedef enum tkm_channel {
    TKM_CHANNEL_CONTENT = 0,
    TKM_CHANNEL_REASONING = 1, /* from the token that opens the block to the one that closes it */
    TKM_CHANNEL_CALL = 2       /* from the token that fires a lazy grammar, but for end of text */
} tkm_channel;

typedef enum tkm_end_reason {
    TKM_END_NONE = 0,      /* the turn goes on */
    TKM_END_COMPLETE = 1,  /* the grammar is satisfied, and the text has ended or cannot go on */
    TKM_END_TRUNCATED = 2, /* max_tokens came first */
    TKM_END_NO_CALL = 3,   /* the text has ended with no grammar in force */
    TKM_END_ERROR = 4      /* the last row or accept failed on the logits or at a grammar's limit */
} tkm_end_reason;

typedef struct tkm_turn_options {
    uint32_t max_tokens; /* 0 for no limit */
    bool penalize_calls; /* penalties and DRY are otherwise off in a call, where they spoil names */
} tkm_turn_options;

typedef struct tkm_turn_result {
    tkm_end_reason end_reason;
    uint32_t tokens; /* accepted so far */
    /* The log-probability of the tokens under the grammar, without end of text: the sum of each raw
     * logit minus its row's log-sum-exp. It is known only if each came from a row with statistics.
     */
    bool has_logprob;
    float logprob;
    /* The product of the tokens' probabilities, from tkm_turn_weigh(). Forced text counts as
     * certain. It is known only if there is a token, and each was weighed or forced. */
    bool has_confidence;
    float confidence;
    float weakest;         /* the lowest of those probabilities... */
    uint32_t weakest_step; /* ...and the index of the first token that had it */
} tkm_turn_result;

/* How sure the model was of one choice. Probabilities are at temperature 1, after bias and
 * penalties, among the chosen token and the TKM_WEIGHED_TOKENS best that are allowed.
 *
 * Tokens that bring a call no nearer count as one choice: those that end the text and, while a lazy
 * grammar is dormant, reasoning and any text that starts no trigger. So the wording of a reply
 * costs no confidence, but the decision whether to call does. */
typedef struct tkm_odds {
    float probability;
    tkm_token runner_up; /* the best other choice; TKM_NO_TOKEN if the step had none */
    float runner_up_probability;
} tkm_odds;

#define TKM_RECENT_TOKENS_ 3

typedef struct tkm_turn {
    /* private */
    const tkm_vocab *vocab;
    tkm_sampler *sampler;
    tkm_matcher *matcher;
    tkm_mask mask;
    tkm_turn_options options;
    uint32_t tokens, scored, weakest_step, forced_size;
    tkm_token chosen, weighed, recent[TKM_RECENT_TOKENS_];
    float logprob, chosen_logprob, confidence, weakest, weighed_probability;
    bool unscored, unweighed, ended, failed;
} tkm_turn;

/* `matcher` may be NULL. It, `vocab` and `sampler` must outlive `turn`, and are not reset. */
void tkm_turn_init(tkm_turn *turn, const tkm_vocab *vocab, tkm_sampler *sampler,
                   tkm_matcher *matcher, const tkm_turn_options *options);

/* Takes the prompt, in chunks of any size, for the penalty history and the reasoning block. */
tkm_status tkm_turn_prime(tkm_turn *turn, const tkm_token *tokens, size_t count);

/* Like tkm_row_begin(), but sets `mask` and `skip_penalties` itself. */
tkm_status tkm_turn_begin_row(tkm_turn *turn, tkm_row *row, const tkm_row_options *options,
                              void *work, size_t work_size);

/* Like tkm_row_finish(). Call it also when a feed has failed, so that the result shows it. */
tkm_status tkm_turn_finish_row(tkm_turn *turn, tkm_row *row, tkm_choice *choice);

/* Weighs the choice of a row that had `confidence` set and has just finished with TKM_OK. The turn
 * counts it if that token is accepted next. Any other row gives a probability of 0, and no count.
 */
tkm_odds tkm_turn_weigh(tkm_turn *turn, const tkm_row *row);

#define TKM_FORCED_RUN 96u   /* the bytes of forced text that are encoded at a time */
#define TKM_MAX_FORCED 4096u /* the most ids of forced text; accept them to get the rest */

/* A work area that is always enough for tkm_turn_forced(), from tkm_encoder_work_size() for a run
 * of TKM_FORCED_RUN, and from the matcher's TKM_MATCHER_WORK_SIZE(). It is used only during the
 * call, so a row's or an encoder's work area can serve. */
#define TKM_FORCED_WORK_SIZE(encoder_size, matcher_size)                                           \
    (5 * (size_t)TKM_FORCED_RUN + (encoder_size) + 2 * (sizeof(tkm_matcher) + (matcher_size)))

/* The same for this turn. */
size_t tkm_turn_forced_work_size(const tkm_turn *turn);

/* Writes the ids of the forced text: the bytes that the grammar leaves no choice about, tokenized
 * as the model would, less any last tokens that could merge with what may follow. It accepts
 * nothing. Each id can be accepted in turn, within max_tokens, and then counts as certain.
 *
 * The first `first` ids are left out. On TKM_OUTPUT_FULL there may be more: accept these and call
 * again, or call again with a higher `first`. Call it while no row is open. */
tkm_status tkm_turn_forced(tkm_turn *turn, tkm_token *ids, size_t capacity, size_t first,
                           size_t *count, void *work, size_t work_size);

/* The channel that `token` would be in if it were accepted next. */
tkm_channel tkm_turn_channel(const tkm_turn *turn, tkm_token token);

/* Advances the grammar and the history, or on an error neither. */
tkm_status tkm_turn_accept(tkm_turn *turn, tkm_token token);

tkm_turn_result tkm_turn_result_of(const tkm_turn *turn);

/* A hash of the sampler, the grammar and the count of tokens; equal on all targets. */
uint32_t tkm_turn_digest(const tkm_turn *turn);

#ifdef __cplusplus
}
#endif
#endif
