/* The tables of a grammar image.
 *
 * A grammar is a set of byte automata, called procedures, that can call one another. A procedure
 * never matches empty text, and never calls itself without first reading a byte. A state's edges
 * are its byte ranges, in ascending order, and then its links.
 *
 * Most states of a real grammar spell keys and names, and take just one byte. Those are numbered
 * after the others, and stored as that byte alone, in runs that each end with where to go next.
 * The gates of key_set.h are numbered last. */
#ifndef TKM_AUTOMATON_H
#define TKM_AUTOMATON_H

#include "../vocab/lookup.h"
#include "tokmote/grammar.h"

typedef enum {
    TKM_LINK_RETURN, /* the procedure may end here */
    TKM_LINK_AGAIN,  /* a round may end here, and one of counted procedure `operand` begin */
    TKM_LINK_CALL,   /* match procedure `operand`, then go to the target */
    TKM_LINK_TOKEN   /* match one whole token of set `operand`, then go to the target */
} tkm_link_kind;

/* The target of a call with nothing after it, which therefore needs no stack frame. */
#define TKM_TAIL_CALL 0xFFFFu

#define TKM_MAX_ROUNDS 0x7FFFu

/* Ends a run of literal states. The next state follows as two base-255 digits, low digit first. */
#define TKM_RUN_END      0xFFu
#define TKM_RUN_END_SIZE 3u

/* A flag of the image: a control token is never text, and matches only through a token link. */
#define TKM_GRAMMAR_HIDES_CONTROL 0x1u

/* Set 0 holds every id that the grammar names. Those ids never match as text. */
#define TKM_NAMED_SET 0u

/* Stands for every id that the grammar does not name, so only a negated set holds it. */
#define TKM_ANY_UNNAMED_TOKEN (TKM_NO_TOKEN - 1)

/* A procedure may be counted: it then matches between a least and a most number of rounds. */
typedef struct tkm_procedure_ {
    uint32_t start, rounds;         /* two halves each, which the functions below read */
    uint32_t first_bytes[256 / 32]; /* a bitmap of the bytes that it can start with */
} tkm_procedure;

TKM_INLINE uint16_t tkm_procedure_entry(const tkm_procedure *procedure) {
    return tkm_low_half(procedure->start);
}

TKM_INLINE bool tkm_procedure_starts_with_token(const tkm_procedure *procedure) {
    return tkm_high_half(procedure->start) != 0;
}

/* The fewest rounds, which is at least 1. */
TKM_INLINE uint32_t tkm_procedure_min_rounds(const tkm_procedure *procedure) {
    return tkm_low_half(procedure->rounds);
}

/* The most rounds, or 0 for no limit. */
TKM_INLINE uint32_t tkm_procedure_max_rounds(const tkm_procedure *procedure) {
    return tkm_high_half(procedure->rounds);
}

/* These two read the fields of a state's word. */
TKM_INLINE uint32_t tkm_state_first_edge(uint32_t state) {
    return state & 0xFFFF;
}

TKM_INLINE uint32_t tkm_state_range_count(uint32_t state) {
    return (state >> 16) & 0xFF;
}

/* The fewest further stack frames with which the procedure can be finished from this state. A
 * literal state is only reached from one that needs as many. */
TKM_INLINE uint32_t tkm_state_need(const tkm_grammar *grammar, uint32_t state) {
    return state < grammar->state_count ? (grammar->states[state] >> 24) & 0x7F : 0;
}

/* No links, gates or overlapping ranges: a byte leads to one state at most. */
TKM_INLINE bool tkm_state_is_plain(const tkm_grammar *grammar, uint32_t state) {
    return state >= grammar->state_count || grammar->states[state] >> 31;
}

TKM_INLINE uint32_t tkm_range_low(uint32_t edge) {
    return edge & 0xFF;
}

TKM_INLINE uint32_t tkm_range_high(uint32_t edge) {
    return (edge >> 8) & 0xFF;
}

TKM_INLINE tkm_link_kind tkm_link_kind_of(uint32_t edge) {
    return (tkm_link_kind)((edge >> 14) & 3);
}

TKM_INLINE uint32_t tkm_link_operand(uint32_t edge) {
    return edge & 0x3FFF;
}

TKM_INLINE uint16_t tkm_edge_target(uint32_t edge) {
    return (uint16_t)(edge >> 16);
}

typedef struct {
    const uint32_t *ranges, *links, *end;
} tkm_edges;

TKM_INLINE uint32_t tkm_run_target(const uint8_t *run_end) {
    return run_end[1] + TKM_RUN_END * run_end[2];
}

/* The one byte that a literal state takes. */
TKM_INLINE uint32_t tkm_literal_byte(const tkm_grammar *grammar, uint32_t state) {
    return grammar->literals[state - grammar->state_count];
}

/* The one edge of a literal state. */
uint32_t tkm_literal_edge(const tkm_grammar *grammar, uint32_t state);

/* The edges of any state. A literal state stores none, so its one edge is built in *room. */
TKM_BULKY_INLINE tkm_edges tkm_edges_of(const tkm_grammar *grammar, uint32_t state,
                                        uint32_t *room) {
    if (state >= grammar->state_count) {
        *room = tkm_literal_edge(grammar, state);
        return (tkm_edges){room, room + 1, room + 1};
    }
    const uint32_t *entry = grammar->states + state;
    const uint32_t *ranges = grammar->edges + tkm_state_first_edge(entry[0]);
    return (tkm_edges){ranges, ranges + tkm_state_range_count(entry[0]),
                       grammar->edges + tkm_state_first_edge(entry[1])};
}

/* Whether `token`, which has `attributes`, is a control token that this grammar cannot match. */
static inline bool tkm_grammar_hides(const tkm_grammar *grammar, tkm_token token,
                                     uint32_t attributes) {
    return (grammar->flags & TKM_GRAMMAR_HIDES_CONTROL) && (attributes & TKM_ATTR_HIDDEN) &&
           !tkm_contains(grammar->markers, grammar->marker_count, token);
}

/* A set of tokens is stored as ascending bounds: ids from the first bound up to the second are in
 * it, those from the second up to the third are not, and so on. */
static inline tkm_words_ tkm_set_bounds(const tkm_grammar *grammar, uint32_t set) {
    const uint32_t *start = grammar->set_starts + set;
    return (tkm_words_){grammar->set_bounds + start[0], start[1] - start[0]};
}

static inline bool tkm_set_has(const tkm_grammar *grammar, uint32_t set, tkm_token token) {
    tkm_words_ bounds = tkm_set_bounds(grammar, set);
    return tkm_count_below(bounds.words, bounds.count, token + 1) % 2;
}

#endif
