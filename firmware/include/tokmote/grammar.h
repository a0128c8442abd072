/* A grammar image (.tkg, made by `tokmote grammar`) and the pushdown automaton that follows it.
 *
 * A lazy grammar is dormant until one of its triggers fires in the accepted text. Until then it
 * also tracks the reasoning block, if it was compiled with one. */
#ifndef TOKMOTE_GRAMMAR_H
#define TOKMOTE_GRAMMAR_H

#include "tokmote/vocab.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct {
    const struct tkm_trigger_head_ *head; /* NULL unless the grammar is lazy */
    const uint32_t *states, *sources;
    const struct tkm_trigger_edge_ *edges;
    tkm_words_ tokens;
} tkm_trigger_tables_;

typedef struct tkm_grammar {
    uint32_t checksum;        /* identifies the image */
    uint32_t lookback;        /* how many tokens its triggers may replay; at most 255 */
    const tkm_token *markers; /* the control tokens that are part of its text, ascending */
    size_t marker_count;

    /* private */
    const tkm_vocab *vocab;
    const uint32_t *states, *edges, *set_starts, *set_bounds, *keys;
    const struct tkm_procedure_ *procedures;
    const struct tkm_gate_ *gates;
    const struct tkm_key_set_ *key_sets;
    const uint8_t *literals;
    uint32_t start, flags, state_count, first_gate, set_count;
    tkm_trigger_tables_ trigger;
} tkm_grammar;

/* Checks the whole image once. `image` and `vocab` must outlive `grammar`. */
tkm_status tkm_grammar_open(tkm_grammar *grammar, const tkm_vocab *vocab, const void *image,
                            size_t size);

/* The same without the checks or their code, on the terms of tkm_vocab_open_trusted(). It still
 * refuses a grammar that was built for another vocabulary. */
tkm_status tkm_grammar_open_trusted(tkm_grammar *grammar, const tkm_vocab *vocab, const void *image,
                                    size_t size);

typedef struct {
    struct tkm_branch_ *items;
    uint32_t count;
} tkm_branches_;

#define TKM_TRIGGER_MARKS_ 8

typedef struct {
    uint16_t state, ages[TKM_TRIGGER_MARKS_];
} tkm_trigger_state_;

typedef struct {
    tkm_trigger_state_ place;
    uint16_t prompt_state;
    tkm_token *recent;
    uint32_t reasoned, bytes_due;
} tkm_trigger_;

typedef struct tkm_matcher {
    /* private */
    const tkm_grammar *grammar;
    struct tkm_frame_ *frames;
    tkm_branches_ live, trial, next, entered;
    uint32_t nesting, alternatives, live_frames, frame_count, utf8;
    tkm_trigger_ trigger;
    bool dormant, started;
} tkm_matcher;

/* `nesting` bounds the stack: JSON takes one level for each open bracket, and one more. An object
 * whose keys come in any order takes another for each 16 keys past the first 14.
 * `alternatives` bounds how many readings of the text are followed at once: JSON needs 2.
 * Each is from 1 to 4,096. `tokmote grammar` prints all three for a grammar. */
#define TKM_MATCHER_WORK_SIZE(nesting, alternatives, lookback)                                     \
    (16 * (size_t)(nesting) + 40 * (size_t)(alternatives) + 4 * (size_t)(lookback))

/* Starts at the grammar's beginning. `grammar` and `work` must outlive `matcher`.
 * TKM_ERR_SPACE: `work` is too small, or no text of the grammar fits in `nesting`. */
tkm_status tkm_matcher_init(tkm_matcher *matcher, const tkm_grammar *grammar, uint32_t nesting,
                            uint32_t alternatives, void *work, size_t work_size);

/* Reads one token of the prompt, only to learn whether the prompt leaves a reasoning block open.
 * Does nothing once a token has been accepted. */
void tkm_matcher_prime(tkm_matcher *matcher, tkm_token token);

/* Returns TKM_OK if `token` may come next, and TKM_ERR_FORBIDDEN if not. A token after which the
 * text could not be finished within `nesting` is forbidden. Never advances. */
tkm_status tkm_matcher_check(tkm_matcher *matcher, tkm_token token);

/* Like tkm_matcher_check(), but advances on TKM_OK. An end-of-generation token changes nothing.
 * TKM_ERR_LOOKBACK, which no check foretells, can come only from a trigger that repeats space. */
tkm_status tkm_matcher_accept(tkm_matcher *matcher, tkm_token token);

/* Whether the text may end here, which is when end-of-generation tokens are allowed. */
bool tkm_matcher_is_complete(const tkm_matcher *matcher);

/* Writes the allowed ids from `first` up, in ascending order. On TKM_OUTPUT_FULL there may be
 * more: call again from the last id plus one. Far quicker when they all fit in `ids`. */
tkm_status tkm_matcher_allowed(tkm_matcher *matcher, tkm_token *ids, size_t capacity,
                               tkm_token first, size_t *count);

/* A mask for tkm_row_begin() that follows `matcher` as it advances. */
tkm_mask tkm_matcher_mask(tkm_matcher *matcher);

/* A hash of the grammar and the place in it; equal on all targets, whatever their limits. */
uint32_t tkm_matcher_digest(const tkm_matcher *matcher);

#ifdef __cplusplus
}
#endif
#endif
