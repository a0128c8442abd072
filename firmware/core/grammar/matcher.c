#include "matcher.h"

#include "../base/utf8.h"
#include "trigger.h"

#define MAX_LIMIT 4096u

/* The UTF-8 state is 0 between characters, and otherwise `bytes still due << 8 | lead byte`. The
 * lead byte limits only the second byte, and is 0 after that. */
#define UTF8_DUE_SHIFT 8
#define UTF8_INVALID   0xFFFFFFFFu

/* Puts the automaton at its start, which is where it waits while the grammar is dormant. */
static void rewind_automaton(tkm_matcher *matcher) {
    uint16_t start = (uint16_t)matcher->grammar->start;
    matcher->live.items[0] = (tkm_branch){start, TKM_ROUNDS_MET, TKM_NO_FRAME};
    matcher->live.count = 1;
    matcher->live_frames = matcher->utf8 = 0;
}

tkm_status tkm_matcher_init(tkm_matcher *matcher, const tkm_grammar *grammar, uint32_t nesting,
                            uint32_t alternatives, void *work, size_t work_size) {
    if (!tkm_is_aligned(work) || nesting == 0 || nesting > MAX_LIMIT || alternatives == 0 ||
        alternatives > MAX_LIMIT) {
        return TKM_ERR_ARGUMENT;
    }
    if (work_size < TKM_MATCHER_WORK_SIZE(nesting, alternatives, grammar->lookback) ||
        tkm_state_need(grammar, grammar->start) > nesting) {
        return TKM_ERR_SPACE;
    }
    *matcher = (tkm_matcher){
        .grammar = grammar, .frames = work, .nesting = nesting, .alternatives = alternatives};
    uint32_t frame_capacity = TKM_FRAME_CAPACITY(matcher);
    matcher->live.items = (tkm_branch *)(matcher->frames + frame_capacity);
    matcher->trial.items = matcher->live.items + alternatives;
    matcher->next.items = matcher->trial.items + alternatives;
    matcher->entered.items = matcher->next.items + alternatives;
    rewind_automaton(matcher);
    matcher->dormant = grammar->trigger.head != NULL;
    if (matcher->dormant) {
        uint8_t *unused = (uint8_t *)work + TKM_MATCHER_WORK_SIZE(nesting, alternatives, 0);
        tkm_trigger_start(matcher, (tkm_token *)unused);
    }
    return TKM_OK;
}

void tkm_matcher_prime(tkm_matcher *matcher, tkm_token token) {
    if (matcher->dormant && !matcher->started) {
        tkm_trigger_prime(matcher, token);
    }
}

tkm_bytes tkm_matcher_text(const tkm_matcher *matcher, tkm_token token) {
    tkm_bytes piece = tkm_vocab_piece(matcher->grammar->vocab, token);
    size_t size = 0;
    while (size < piece.size && piece.data[size] != 0) {
        size++;
    }
    return (tkm_bytes){piece.data, size};
}

bool tkm_matcher_names(const tkm_matcher *matcher, tkm_token token) {
    return matcher->grammar->set_count > 0 && tkm_set_has(matcher->grammar, TKM_NAMED_SET, token);
}

static uint32_t utf8_after(uint32_t state, tkm_bytes text) {
    for (size_t i = 0; i < text.size; i++) {
        uint8_t byte = text.data[i];
        uint8_t lead = (uint8_t)state;
        if (state == 0 && tkm_utf8_is_multibyte_lead(byte)) {
            state = (tkm_utf8_length(byte) - 1) << UTF8_DUE_SHIFT | byte;
        } else if (state != 0 && tkm_utf8_is_continuation(byte) &&
                   tkm_utf8_starts_in_range(lead, byte) && !tkm_utf8_starts_surrogate(lead, byte)) {
            state = ((state >> UTF8_DUE_SHIFT) - 1) << UTF8_DUE_SHIFT;
        } else if (state != 0 || byte >= 0x80) {
            return UTF8_INVALID;
        }
    }
    return state;
}

/* Leaves in the trial branches what the live ones become after an ordinary token. `text` is its
 * text, or the end of that. */
static tkm_status try_token(tkm_matcher *matcher, tkm_token token, tkm_bytes text) {
    /* Byte edges admit only valid UTF-8, but token links do not look at the text. */
    bool has_token_links = matcher->grammar->set_count > 0;
    if (text.size == 0 || (has_token_links && utf8_after(matcher->utf8, text) == UTF8_INVALID)) {
        return TKM_ERR_FORBIDDEN;
    }
    tkm_status status = TKM_OK;
    size_t matched = 0;
    tkm_trial_start(matcher);
    if (!tkm_matcher_names(matcher, token)) {
        status = tkm_trial_text(matcher, text, &matched, NULL);
    }
    if (matched < text.size) {
        matcher->trial.count = 0;
    }
    if (status == TKM_OK && has_token_links) {
        status = tkm_trial_add_token(matcher, token);
    }
    return status == TKM_OK && matcher->trial.count == 0 ? TKM_ERR_FORBIDDEN : status;
}

static void commit(tkm_matcher *matcher, tkm_bytes text) {
    tkm_trial_commit(matcher);
    matcher->utf8 = utf8_after(matcher->utf8, text);
}

/* Advances the automaton over a token from its byte `skipped` on. */
static tkm_status replay_token(tkm_matcher *matcher, tkm_token token, size_t skipped) {
    tkm_bytes text = tkm_matcher_text(matcher, token);
    skipped = tkm_min(skipped, text.size);
    text = (tkm_bytes){text.data + skipped, text.size - skipped};
    tkm_status status = try_token(matcher, token, text);
    if (status == TKM_OK) {
        commit(matcher, text);
    }
    return status;
}

/* Advances the automaton over the last `size` bytes of the recent tokens and `token`. The first
 * token may be cut, but keeps its id, as in llama.cpp. */
static tkm_status replay(tkm_matcher *matcher, tkm_token token, size_t size) {
    const tkm_grammar *grammar = matcher->grammar;
    size_t reach = tkm_vocab_piece(grammar->vocab, token).size;
    if (size > reach + grammar->lookback) {
        return TKM_ERR_LOOKBACK;
    }
    const tkm_token *recent = matcher->trigger.recent;
    size_t count = 0;
    while (reach < size && count < grammar->lookback) {
        reach += tkm_vocab_piece(grammar->vocab, recent[count++]).size;
    }
    size_t skipped = reach - size;
    for (; count > 0; count--, skipped = 0) {
        tkm_status status = replay_token(matcher, recent[count - 1], skipped);
        if (status != TKM_OK) {
            return status;
        }
    }
    return size == 0 ? TKM_OK : replay_token(matcher, token, skipped);
}

static tkm_status match_while_dormant(tkm_matcher *matcher, tkm_token token, bool advance) {
    tkm_trigger_outcome outcome;
    if (!tkm_trigger_try(matcher, token, &outcome)) {
        return TKM_ERR_FORBIDDEN;
    }
    tkm_status status = outcome.fires ? replay(matcher, token, outcome.replay_size) : TKM_OK;
    if (status == TKM_OK && advance) {
        tkm_trigger_advance(matcher, token, &outcome);
        matcher->dormant = !outcome.fires;
    } else {
        rewind_automaton(matcher);
    }
    return status == TKM_ERR_LOOKBACK && !advance ? TKM_OK : status;
}

/* Checks `token` and, if it is allowed and `advance` is set, accepts it. */
static tkm_status match_token(tkm_matcher *matcher, tkm_token token, bool advance) {
    const tkm_grammar *grammar = matcher->grammar;
    if (token >= grammar->vocab->size) {
        return TKM_ERR_TOKEN;
    }
    uint32_t attributes = tkm_vocab_attributes(grammar->vocab, token);
    if (attributes & TKM_ATTR_END) {
        return tkm_matcher_is_complete(matcher) ? TKM_OK : TKM_ERR_FORBIDDEN;
    }
    if (matcher->dormant) {
        return match_while_dormant(matcher, token, advance);
    }
    if (tkm_grammar_hides(grammar, token, attributes)) {
        return TKM_ERR_FORBIDDEN;
    }
    tkm_bytes text = tkm_matcher_text(matcher, token);
    tkm_status status = try_token(matcher, token, text);
    if (status == TKM_OK && advance) {
        commit(matcher, text);
    }
    return status;
}

bool tkm_matcher_is_complete(const tkm_matcher *matcher) {
    return matcher->dormant ? tkm_trigger_may_end(matcher) : tkm_pda_can_end(matcher);
}

tkm_status tkm_matcher_check(tkm_matcher *matcher, tkm_token token) {
    return match_token(matcher, token, false);
}

tkm_status tkm_matcher_accept(tkm_matcher *matcher, tkm_token token) {
    tkm_status status = match_token(matcher, token, true);
    matcher->started |= status == TKM_OK;
    return status;
}

uint32_t tkm_matcher_digest(const tkm_matcher *matcher) {
    if (matcher->dormant) {
        return tkm_mix(matcher->grammar->checksum, tkm_trigger_digest(matcher));
    }
    uint32_t digest = tkm_mix(matcher->grammar->checksum, matcher->utf8);
    for (uint32_t i = 0; i < matcher->live.count; i++) {
        const tkm_branch *branch = &matcher->live.items[i];
        for (;; branch = &matcher->frames[branch->frame].caller) {
            digest = tkm_mix(digest, (uint32_t)branch->rounds << 16 | branch->state);
            if (branch->frame == TKM_NO_FRAME) {
                break;
            }
        }
        digest = tkm_mix(digest, TKM_NO_FRAME);
    }
    return digest;
}
