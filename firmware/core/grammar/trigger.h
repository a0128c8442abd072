/* Watches the text while a lazy grammar is dormant.
 *
 * Triggers and the reasoning block are compiled into one byte automaton. Its marks count the bytes
 * since each place from which text might have to be replayed. A trigger fires if a token ends in a
 * firing state, and then the first mark says how much to replay. */
#ifndef TKM_TRIGGER_H
#define TKM_TRIGGER_H

#include "automaton.h"

#define TKM_MAX_LOOKBACK 255u

typedef struct tkm_trigger_head_ {
    uint16_t start;
    uint16_t opened_start; /* for when the prompt has opened the reasoning block */
    uint16_t prompt_start; /* of the states that read the prompt */
    uint16_t lookback;
    uint32_t budget;   /* of reasoning tokens */
    tkm_token closing; /* the block's closing tag as one token, or TKM_NO_TOKEN */
} tkm_trigger_head;

typedef struct tkm_trigger_edge_ {
    uint8_t low, high;
    uint16_t target;
    uint16_t first_source, mark_count; /* where each of the target's marks comes from */
} tkm_trigger_edge;

/* What a token would do. */
typedef struct {
    tkm_trigger_state_ place;
    bool fires;
    bool reasons; /* some of it is in the reasoning block */
    size_t replay_size;
} tkm_trigger_outcome;

/* `recent` has room for the grammar's lookback. It holds the newest token first. */
void tkm_trigger_start(tkm_matcher *matcher, tkm_token *recent);

void tkm_trigger_prime(tkm_matcher *matcher, tkm_token token);

/* Returns false if the token is not allowed here. Always sets *outcome. */
bool tkm_trigger_try(const tkm_matcher *matcher, tkm_token token, tkm_trigger_outcome *outcome);

void tkm_trigger_advance(tkm_matcher *matcher, tkm_token token, const tkm_trigger_outcome *outcome);

/* How many bytes of `text` are allowed. If not all, *next_byte is the lowest above the one refused
 * that might be allowed in its place, or 256. */
size_t tkm_trigger_span(const tkm_matcher *matcher, tkm_bytes text, uint32_t *next_byte);

bool tkm_trigger_takes_any_text(const tkm_matcher *matcher);

bool tkm_trigger_may_end(const tkm_matcher *matcher);

/* The only token allowed, when the budget is spent and one token closes the block. */
tkm_token tkm_trigger_forced_token(const tkm_matcher *matcher);

uint32_t tkm_trigger_digest(const tkm_matcher *matcher);

#endif
