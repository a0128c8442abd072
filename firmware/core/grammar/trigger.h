/* Follows the text while a lazy grammar is dormant, to learn when a trigger fires.
 *
 * The triggers and the reasoning block are compiled into one byte automaton. When a token ends in a
 * firing state, the matcher wakes, and replays the text from where the trigger's match began. No
 * text is kept for that. Instead a state has "marks", one for each place where a match may have
 * begun, and each holds its age: the number of bytes read since. On firing, the first mark's age is
 * how much to replay. */
#ifndef TKM_TRIGGER_H
#define TKM_TRIGGER_H

#include "automaton.h"

#define TKM_MAX_LOOKBACK 255u

typedef struct tkm_trigger_head_ {
    uint32_t starts, prompt; /* two halves each, which the functions below read */
    uint32_t budget;         /* of reasoning tokens */
    tkm_token closing;       /* the block's closing tag as one token, or TKM_NO_TOKEN */
} tkm_trigger_head;

/* The first state of a turn. `reasoning` says that the prompt has left the block open. */
TKM_INLINE uint16_t tkm_trigger_first_state(const tkm_trigger_head *head, bool reasoning) {
    return reasoning ? tkm_high_half(head->starts) : tkm_low_half(head->starts);
}

/* The first of the states that read the prompt. */
TKM_INLINE uint16_t tkm_trigger_prompt_state(const tkm_trigger_head *head) {
    return tkm_low_half(head->prompt);
}

TKM_INLINE uint32_t tkm_trigger_lookback(const tkm_trigger_head *head) {
    return tkm_high_half(head->prompt);
}

typedef struct tkm_trigger_edge_ {
    uint32_t range; /* a byte range and its target, as in the grammar's own edges */
    /* The high half counts the target's marks. The low half is the index of as many entries in
     * `sources`, which say where each gets its age. */
    uint32_t marks;
} tkm_trigger_edge;

/* What accepting a token would do. */
typedef struct {
    tkm_trigger_state_ place; /* where the automaton would be */
    bool fires;
    bool reasons;       /* some of the token is in the reasoning block */
    size_t replay_size; /* in bytes, if it fires */
} tkm_trigger_outcome;

/* `recent` has room for as many tokens as the grammar's lookback. It holds the newest first. */
void tkm_trigger_start(tkm_matcher *matcher, tkm_token *recent);

/* Reads one token of the prompt, which can only open or close the reasoning block. */
void tkm_trigger_prime(tkm_matcher *matcher, tkm_token token);

/* Works out *outcome without advancing. Returns false if the token is not allowed here. */
bool tkm_trigger_try(const tkm_matcher *matcher, tkm_token token, tkm_trigger_outcome *outcome);

/* Accepts the token that `outcome` was worked out for. */
void tkm_trigger_advance(tkm_matcher *matcher, tkm_token token, const tkm_trigger_outcome *outcome);

/* How many bytes of `text` are allowed. If not all, *next_byte is the lowest above the one refused
 * that might be allowed in its place, or 256. */
size_t tkm_trigger_span(const tkm_matcher *matcher, tkm_bytes text, uint32_t *next_byte);

/* Moves *place over `text`, which must be allowed there. Returns whether a trigger has fired. */
bool tkm_trigger_fires_in(const tkm_matcher *matcher, tkm_trigger_state_ *place, tkm_bytes text);

/* Whether `token` brings a call no nearer: it is reasoning, or leaves no trigger partly matched. */
bool tkm_trigger_ignores(const tkm_matcher *matcher, tkm_token token);

/* Whether any byte may come next. That is false only on the way to a required call, or while a
 * spent budget closes the block. */
bool tkm_trigger_takes_any_text(const tkm_matcher *matcher);

/* A token's piece. A control token that is not a marker never reaches a parser, so it has none. */
tkm_bytes tkm_trigger_visible_text(const tkm_grammar *grammar, tkm_token token);

/* If `text` came next, how many of the turn's last bytes would follow its reasoning: those after
 * the closing tag, or from the start of a call that ends the block. Inside the block, it is as many
 * as could be such a start. SIZE_MAX if `text` has no reasoning. */
size_t tkm_trigger_past_reasoning(const tkm_matcher *matcher, tkm_bytes text);

/* Whether the turn may end here with no call. */
bool tkm_trigger_may_end(const tkm_matcher *matcher);

/* The only token allowed, when the budget is spent and one token closes the block. Otherwise
 * TKM_NO_TOKEN. */
tkm_token tkm_trigger_forced_token(const tkm_matcher *matcher);

uint32_t tkm_trigger_digest(const tkm_matcher *matcher);

#endif
