#include "trigger.h"

#include "../base/utf8.h"

/* The low half of a state's word is the index of its first edge. These fill the high half. */
#define CLOSING_BYTE_SHIFT 16 /* in the reasoning block: the closing tag's next byte */
#define FIRES              (1u << 24)
#define REASONING          (1u << 25)
#define MAY_END            (1u << 26)
#define ANY_BYTE           (1u << 27)

/* A mark's source is a constant age, or this bit plus the index of a mark of the state before. */
#define FROM_MARK 0x8000u
#define MAX_AGE   0xFFFFu

/* A spent budget waits this many tokens at most for a character to be finished. */
#define GRACE_TOKENS 3u

/* In bytes: more than any tool format needs to show that a call begins. */
#define LONGEST_OPENER 64u

static bool is_in(const tkm_matcher *matcher, uint32_t state, uint32_t flag) {
    return (matcher->grammar->trigger.states[state] & flag) != 0;
}

/* Whether the reasoning budget is spent, so that only the closing tag may follow. */
static bool is_forcing(const tkm_matcher *matcher) {
    const tkm_trigger_ *trigger = &matcher->trigger;
    uint32_t budget = matcher->grammar->trigger.head->budget;
    return is_in(matcher, trigger->place.state, REASONING) && trigger->reasoned >= budget &&
           (trigger->bytes_due == 0 || trigger->reasoned - budget >= GRACE_TOKENS);
}

/* The state's first edge that is not wholly below `byte`, or NULL. */
static const tkm_trigger_edge *edge_from(const tkm_trigger_tables_ *tables, uint32_t state,
                                         uint8_t byte) {
    const tkm_trigger_edge *edge = tables->edges + tkm_state_first_edge(tables->states[state]);
    const tkm_trigger_edge *end = tables->edges + tkm_state_first_edge(tables->states[state + 1]);
    while (edge < end && tkm_range_high(edge->range) < byte) {
        edge++;
    }
    return edge < end ? edge : NULL;
}

/* Returns false if no edge takes the byte. */
static bool step(const tkm_trigger_tables_ *tables, tkm_trigger_state_ *place, uint8_t byte) {
    const tkm_trigger_edge *edge = edge_from(tables, place->state, byte);
    if (edge == NULL || byte < tkm_range_low(edge->range)) {
        return false;
    }
    uint32_t mark_count = tkm_high_half(edge->marks);
    uint16_t ages[TKM_TRIGGER_MARKS_];
    for (uint32_t i = 0; i < mark_count; i++) {
        uint32_t source = tkm_half_at(tables->sources, tkm_low_half(edge->marks) + i);
        uint32_t age = source < FROM_MARK ? source : place->ages[source % TKM_TRIGGER_MARKS_] + 1u;
        ages[i] = (uint16_t)tkm_min(age, MAX_AGE);
    }
    for (uint32_t i = 0; i < mark_count; i++) {
        place->ages[i] = ages[i];
    }
    place->state = tkm_edge_target(edge->range);
    return true;
}

/* Returns how many bytes were taken. With `forcing`, the block takes only its closing tag. */
static size_t follow(const tkm_matcher *matcher, tkm_trigger_state_ *place, tkm_bytes text,
                     bool forcing) {
    const tkm_trigger_tables_ *tables = &matcher->grammar->trigger;
    for (size_t i = 0; i < text.size; i++) {
        uint32_t word = tables->states[place->state];
        bool strays =
            forcing && (word & REASONING) && text.data[i] != (uint8_t)(word >> CLOSING_BYTE_SHIFT);
        if (strays || !step(tables, place, text.data[i])) {
            return i;
        }
    }
    return text.size;
}

static bool is_hidden(const tkm_grammar *grammar, tkm_token token) {
    return tkm_grammar_hides(grammar, token, tkm_vocab_attributes(grammar->vocab, token));
}

tkm_bytes tkm_trigger_visible_text(const tkm_grammar *grammar, tkm_token token) {
    return tkm_vocab_piece(grammar->vocab, is_hidden(grammar, token) ? TKM_NO_TOKEN : token);
}

void tkm_trigger_start(tkm_matcher *matcher, tkm_token *recent) {
    const tkm_trigger_head *head = matcher->grammar->trigger.head;
    matcher->trigger = (tkm_trigger_){.place.state = tkm_trigger_first_state(head, false),
                                      .prompt_state = tkm_trigger_prompt_state(head),
                                      .recent = recent};
    memset(recent, 0xFF, matcher->grammar->lookback * sizeof *recent);
}

/* A hidden control token starts a new message, so a tag quoted in an earlier one opens nothing. */
void tkm_trigger_prime(tkm_matcher *matcher, tkm_token token) {
    const tkm_grammar *grammar = matcher->grammar;
    const tkm_trigger_head *head = grammar->trigger.head;
    tkm_trigger_ *trigger = &matcher->trigger;
    tkm_trigger_state_ place = {.state = trigger->prompt_state};
    follow(matcher, &place, tkm_trigger_visible_text(grammar, token), false);
    trigger->prompt_state =
        is_hidden(grammar, token) ? tkm_trigger_prompt_state(head) : place.state;
    bool opened = is_in(matcher, trigger->prompt_state, REASONING);
    trigger->place.state = tkm_trigger_first_state(head, opened);
}

tkm_token tkm_trigger_forced_token(const tkm_matcher *matcher) {
    return is_forcing(matcher) ? matcher->grammar->trigger.head->closing : TKM_NO_TOKEN;
}

bool tkm_trigger_takes_any_text(const tkm_matcher *matcher) {
    return is_in(matcher, matcher->trigger.place.state, ANY_BYTE) && !is_forcing(matcher);
}

size_t tkm_trigger_past_reasoning(const tkm_matcher *matcher, tkm_bytes text) {
    tkm_trigger_state_ place = matcher->trigger.place;
    size_t past = SIZE_MAX;
    for (size_t i = 0; matcher->dormant && i < text.size; i++) {
        bool was_reasoning = is_in(matcher, place.state, REASONING);
        follow(matcher, &place, (tkm_bytes){text.data + i, 1}, false);
        size_t rest = text.size - i - 1;
        if (is_in(matcher, place.state, REASONING)) {
            past = LONGEST_OPENER;
        } else if (was_reasoning) {
            past = rest + (is_in(matcher, place.state, FIRES) ? place.ages[0] : 0);
        }
    }
    return past;
}

bool tkm_trigger_may_end(const tkm_matcher *matcher) {
    return is_in(matcher, matcher->trigger.place.state, MAY_END);
}

size_t tkm_trigger_span(const tkm_matcher *matcher, tkm_bytes text, uint32_t *next_byte) {
    const tkm_trigger_tables_ *tables = &matcher->grammar->trigger;
    tkm_trigger_state_ place = matcher->trigger.place;
    size_t taken = follow(matcher, &place, text, is_forcing(matcher));
    if (taken < text.size) {
        const tkm_trigger_edge *edge = edge_from(tables, place.state, text.data[taken]);
        uint32_t lowest = edge == NULL ? 0 : tkm_range_low(edge->range);
        if (is_in(matcher, place.state, REASONING)) {
            lowest = (uint8_t)(tables->states[place.state] >> CLOSING_BYTE_SHIFT);
        }
        *next_byte = lowest > text.data[taken] ? lowest : 256;
    }
    return taken;
}

bool tkm_trigger_try(const tkm_matcher *matcher, tkm_token token, tkm_trigger_outcome *outcome) {
    const tkm_trigger_tables_ *tables = &matcher->grammar->trigger;
    tkm_bytes text = tkm_trigger_visible_text(matcher->grammar, token);
    tkm_token forced = tkm_trigger_forced_token(matcher);
    tkm_trigger_state_ *place = &outcome->place;
    *place = matcher->trigger.place;
    outcome->reasons = is_in(matcher, place->state, REASONING);
    outcome->fires = tkm_contains(tables->tokens.words, tables->tokens.count, token);
    outcome->replay_size = text.size;
    if (outcome->fires) {
        return true;
    }
    size_t taken = follow(matcher, place, text, is_forcing(matcher) && forced == TKM_NO_TOKEN);
    outcome->reasons |= is_in(matcher, place->state, REASONING);
    outcome->fires = is_in(matcher, place->state, FIRES);
    outcome->replay_size = place->ages[0];
    if (forced != TKM_NO_TOKEN) {
        return token == forced;
    }
    return text.size > 0 ? taken == text.size : tkm_trigger_takes_any_text(matcher);
}

bool tkm_trigger_fires_in(const tkm_matcher *matcher, tkm_trigger_state_ *place, tkm_bytes text) {
    follow(matcher, place, text, false);
    return is_in(matcher, place->state, FIRES);
}

/* UTF-8 has no byte 0xFF, so that byte ends any partial match. If it leaves the automaton where it
 * was, there was none. */
bool tkm_trigger_ignores(const tkm_matcher *matcher, tkm_token token) {
    static const uint8_t NOT_TEXT = 0xFF;
    tkm_trigger_outcome outcome;
    tkm_trigger_try(matcher, token, &outcome);
    uint16_t state = outcome.place.state;
    return !outcome.fires &&
           (is_in(matcher, matcher->trigger.place.state, REASONING) ||
            (follow(matcher, &outcome.place, (tkm_bytes){&NOT_TEXT, 1}, false) == 1 &&
             outcome.place.state == state));
}

void tkm_trigger_advance(tkm_matcher *matcher, tkm_token token,
                         const tkm_trigger_outcome *outcome) {
    const tkm_grammar *grammar = matcher->grammar;
    tkm_trigger_ *trigger = &matcher->trigger;
    trigger->reasoned += is_in(matcher, trigger->place.state, REASONING);
    trigger->place = outcome->place;
    tkm_bytes text = tkm_trigger_visible_text(grammar, token);
    for (size_t i = 0; i < text.size; i++) {
        bool continues = tkm_utf8_is_continuation(text.data[i]) && trigger->bytes_due > 0;
        trigger->bytes_due = (continues ? trigger->bytes_due : tkm_utf8_length(text.data[i])) - 1;
    }
    if (text.size > 0 && grammar->lookback > 0) {
        memmove(trigger->recent + 1, trigger->recent, (grammar->lookback - 1) * sizeof token);
        trigger->recent[0] = token;
    }
}

uint32_t tkm_trigger_digest(const tkm_matcher *matcher) {
    const tkm_trigger_ *trigger = &matcher->trigger;
    uint32_t digest = tkm_mix(trigger->place.state, trigger->prompt_state);
    digest = tkm_mix(tkm_mix(digest, trigger->reasoned), trigger->bytes_due);
    for (uint32_t i = 0; i < TKM_TRIGGER_MARKS_; i++) {
        digest = tkm_mix(digest, trigger->place.ages[i]);
    }
    for (uint32_t i = 0; i < matcher->grammar->lookback; i++) {
        digest = tkm_mix(digest, trigger->recent[i]);
    }
    return digest;
}
