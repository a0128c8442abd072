/* One turn of generation: a sampler and a grammar in step, and how the turn ended.
 *
 * For each token: begin a row, feed it with tkm_row_feed(), finish it, and accept the choice.
 * Act on a call only if the turn ends as TKM_END_COMPLETE. */
#ifndef TOKMOTE_TURN_H
#define TOKMOTE_TURN_H

#include "tokmote/grammar.h"
#include "tokmote/sampler.h"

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
} tkm_turn_result;

typedef struct tkm_turn {
    /* private */
    const tkm_vocab *vocab;
    tkm_sampler *sampler;
    tkm_matcher *matcher;
    tkm_mask mask;
    tkm_turn_options options;
    uint32_t tokens, scored;
    tkm_token chosen;
    float logprob, chosen_logprob;
    bool unscored, ended, failed;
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
