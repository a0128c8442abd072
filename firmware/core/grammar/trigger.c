#include "trigger.h"

#include "../base/utf8.h"

/* A state's word, above its first edge. */
#define CLOSING_BYTE_SHIFT 16 /* in the reasoning block: the closing tag's next byte */
#define FIRES              (1u << 24)
#define REASONING          (1u << 25)
#define MAY_END            (1u << 26)
#define ANY_BYTE           (1u << 27)

/* A source is a constant age, or this plus the index of an earlier mark. */
#define FROM_MARK 0x8000u
#define MAX_AGE   0xFFFFu

/* A spent budget waits this many tokens at most for a character to be finished. */
#define GRACE_TOKENS 3u

static bool is_in(const tkm_matcher *matcher, uint32_t state, uint32_t flag) {
    return (matcher->grammar->watch.states[state] & flag) != 0;
}

static bool is_forcing(const tkm_matcher *matcher) {
    const tkm_watch_ *watch = &matcher->watch;
    uint32_t budget = matcher->grammar->watch.head->budget;
    return is_in(matcher, watch->place.state, REASONING) && watch->reasoned >= budget &&
           (watch->bytes_due == 0 || watch->reasoned - budget >= GRACE_TOKENS);
}

/* The state's first edge that is not wholly below `byte`, or NULL. */
static const tkm_watch_edge *edge_from(const tkm_watch_tables_ *tables, uint32_t state,
                                       uint8_t byte) {
    const tkm_watch_edge *edge = tables->edges + tkm_state_first_edge(tables->states[state]);
    const tkm_watch_edge *end = tables->edges + tkm_state_first_edge(tables->states[state + 1]);
    while (edge < end && edge->high < byte) {
        edge++;
    }
    return edge < end ? edge : NULL;
}

/* Returns false if no edge takes the byte. */
static bool step(const tkm_watch_tables_ *tables, tkm_watch_place_ *place, uint8_t byte) {
    const tkm_watch_edge *edge = edge_from(tables, place->state, byte);
    if (edge == NULL || byte < edge->low) {
        return false;
    }
    uint16_t ages[TKM_WATCH_MARKS_];
    for (uint32_t i = 0; i < edge->mark_count; i++) {
        uint32_t source = tables->sources[edge->first_source + i];
        uint32_t age = source < FROM_MARK ? source : place->ages[source % TKM_WATCH_MARKS_] + 1u;
        ages[i] = (uint16_t)tkm_min(age, MAX_AGE);
    }
    for (uint32_t i = 0; i < edge->mark_count; i++) {
        place->ages[i] = ages[i];
    }
    place->state = edge->target;
    return true;
}

/* Returns how many bytes were taken. With `forcing`, the block takes only its closing tag. */
static size_t follow(const tkm_matcher *matcher, tkm_watch_place_ *place, tkm_bytes text,
                     bool forcing) {
    const tkm_watch_tables_ *tables = &matcher->grammar->watch;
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

/* A control token that is not a marker never reaches the host's parser, so it has no text here. */
static tkm_bytes visible_text(const tkm_grammar *grammar, tkm_token token) {
    return tkm_vocab_piece(grammar->vocab, is_hidden(grammar, token) ? TKM_NO_TOKEN : token);
}

void tkm_watch_start(tkm_matcher *matcher, tkm_token *recent) {
    const tkm_watch_head *head = matcher->grammar->watch.head;
    matcher->watch = (tkm_watch_){
        .place.state = head->start, .prompt_state = head->prompt_start, .recent = recent};
    memset(recent, 0xFF, head->lookback * sizeof *recent);
}

/* A hidden control token starts a new message, so a tag quoted in an earlier one opens nothing. */
void tkm_watch_prime(tkm_matcher *matcher, tkm_token token) {
    const tkm_grammar *grammar = matcher->grammar;
    const tkm_watch_head *head = grammar->watch.head;
    tkm_watch_ *watch = &matcher->watch;
    tkm_watch_place_ place = {.state = watch->prompt_state};
    follow(matcher, &place, visible_text(grammar, token), false);
    watch->prompt_state = is_hidden(grammar, token) ? head->prompt_start : place.state;
    bool opened = is_in(matcher, watch->prompt_state, REASONING);
    watch->place.state = opened ? head->opened_start : head->start;
}

tkm_token tkm_watch_forced_token(const tkm_matcher *matcher) {
    return is_forcing(matcher) ? matcher->grammar->watch.head->closing : TKM_NO_TOKEN;
}

bool tkm_watch_takes_any_text(const tkm_matcher *matcher) {
    return is_in(matcher, matcher->watch.place.state, ANY_BYTE) && !is_forcing(matcher);
}

bool tkm_watch_may_end(const tkm_matcher *matcher) {
    return is_in(matcher, matcher->watch.place.state, MAY_END);
}

size_t tkm_watch_span(const tkm_matcher *matcher, tkm_bytes text, uint32_t *next_byte) {
    const tkm_watch_tables_ *tables = &matcher->grammar->watch;
    tkm_watch_place_ place = matcher->watch.place;
    size_t taken = follow(matcher, &place, text, is_forcing(matcher));
    if (taken < text.size) {
        const tkm_watch_edge *edge = edge_from(tables, place.state, text.data[taken]);
        uint32_t lowest = edge == NULL ? 0 : edge->low;
        if (is_in(matcher, place.state, REASONING)) {
            lowest = (uint8_t)(tables->states[place.state] >> CLOSING_BYTE_SHIFT);
        }
        *next_byte = lowest > text.data[taken] ? lowest : 256;
    }
    return taken;
}

bool tkm_watch_look(const tkm_matcher *matcher, tkm_token token, tkm_sighting *sighting) {
    const tkm_watch_tables_ *tables = &matcher->grammar->watch;
    tkm_bytes text = visible_text(matcher->grammar, token);
    tkm_token forced = tkm_watch_forced_token(matcher);
    tkm_watch_place_ *place = &sighting->place;
    *place = matcher->watch.place;
    sighting->reasons = is_in(matcher, place->state, REASONING);
    sighting->fires = tkm_contains(tables->tokens.words, tables->tokens.count, token);
    sighting->replay_size = text.size;
    if (sighting->fires) {
        return true;
    }
    size_t taken = follow(matcher, place, text, is_forcing(matcher) && forced == TKM_NO_TOKEN);
    sighting->reasons |= is_in(matcher, place->state, REASONING);
    sighting->fires = is_in(matcher, place->state, FIRES);
    sighting->replay_size = place->ages[0];
    if (forced != TKM_NO_TOKEN) {
        return token == forced;
    }
    return text.size > 0 ? taken == text.size : tkm_watch_takes_any_text(matcher);
}

void tkm_watch_advance(tkm_matcher *matcher, tkm_token token, const tkm_sighting *sighting) {
    const tkm_grammar *grammar = matcher->grammar;
    tkm_watch_ *watch = &matcher->watch;
    watch->reasoned += is_in(matcher, watch->place.state, REASONING);
    watch->place = sighting->place;
    tkm_bytes text = visible_text(grammar, token);
    for (size_t i = 0; i < text.size; i++) {
        bool continues = tkm_utf8_is_continuation(text.data[i]) && watch->bytes_due > 0;
        watch->bytes_due = (continues ? watch->bytes_due : tkm_utf8_length(text.data[i])) - 1;
    }
    if (text.size > 0 && grammar->lookback > 0) {
        memmove(watch->recent + 1, watch->recent, (grammar->lookback - 1) * sizeof token);
        watch->recent[0] = token;
    }
}

uint32_t tkm_watch_digest(const tkm_matcher *matcher) {
    const tkm_watch_ *watch = &matcher->watch;
    uint32_t digest = tkm_mix(watch->place.state, watch->prompt_state);
    digest = tkm_mix(tkm_mix(digest, watch->reasoned), watch->bytes_due);
    for (uint32_t i = 0; i < TKM_WATCH_MARKS_; i++) {
        digest = tkm_mix(digest, watch->place.ages[i]);
    }
    for (uint32_t i = 0; i < matcher->grammar->lookback; i++) {
        digest = tkm_mix(digest, watch->recent[i]);
    }
    return digest;
}
