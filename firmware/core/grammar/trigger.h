/* Watches the text while a lazy grammar is dormant.
 *
 * Triggers and the reasoning block are compiled into one byte automaton. Its marks count the bytes
 * since each place from which text might have to be replayed. A trigger fires if a token ends in a
 * firing state, and then the first mark says how much to replay. */
#ifndef TKM_WATCH_H
#define TKM_WATCH_H

#include "automaton.h"

#define TKM_MAX_LOOKBACK 255u

typedef struct tkm_watch_head_ {
    uint16_t start;
    uint16_t opened_start; /* for when the prompt has opened the reasoning block */
    uint16_t prompt_start; /* of the states that read the prompt */
    uint16_t lookback;
    uint32_t budget;   /* of reasoning tokens */
    tkm_token closing; /* the block's closing tag as one token, or TKM_NO_TOKEN */
} tkm_watch_head;

typedef struct tkm_watch_edge_ {
    uint8_t low, high;
    uint16_t target;
    uint16_t first_source, mark_count; /* where each of the target's marks comes from */
} tkm_watch_edge;

/* What a token would do. */
typedef struct {
    tkm_watch_place_ place;
    bool fires;
    bool reasons; /* some of it is in the reasoning block */
    size_t replay_size;
} tkm_sighting;

/* `recent` has room for the grammar's lookback. It holds the newest token first. */
void tkm_watch_start(tkm_matcher *matcher, tkm_token *recent);

void tkm_watch_prime(tkm_matcher *matcher, tkm_token token);

/* Returns false if the token is not allowed here. Always sets *sighting. */
bool tkm_watch_look(const tkm_matcher *matcher, tkm_token token, tkm_sighting *sighting);

void tkm_watch_advance(tkm_matcher *matcher, tkm_token token, const tkm_sighting *sighting);

/* How many bytes of `text` are allowed. If not all, *next_byte is the lowest above the one refused
 * that might be allowed in its place, or 256. */
size_t tkm_watch_span(const tkm_matcher *matcher, tkm_bytes text, uint32_t *next_byte);

bool tkm_watch_takes_any_text(const tkm_matcher *matcher);

bool tkm_watch_may_end(const tkm_matcher *matcher);

/* The only token allowed, when the budget is spent and one token closes the block. */
tkm_token tkm_watch_forced_token(const tkm_matcher *matcher);

uint32_t tkm_watch_digest(const tkm_matcher *matcher);

#endif
