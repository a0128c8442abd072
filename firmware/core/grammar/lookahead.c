#include "lookahead.h"

#include "../base/utf8.h"
#include "matcher.h"
#include "trigger.h"

/* What lasts from one token to the next, besides the matcher's own struct. */
typedef struct {
    void *data;
    size_t size;
} region;

#define REGION_COUNT 3u

static region region_of(const tkm_matcher *matcher, size_t index) {
    if (index == 0) {
        return (region){matcher->live.items, matcher->live.count * sizeof(tkm_branch)};
    }
    if (index == 1) {
        return (region){matcher->frames, matcher->live_frames * sizeof(tkm_frame)};
    }
    size_t count = matcher->dormant ? matcher->grammar->lookback : 0;
    return (region){count > 0 ? (void *)matcher->trigger.recent : matcher->frames,
                    count * sizeof(tkm_token)};
}

size_t tkm_snapshot_size(const tkm_matcher *matcher) {
    size_t size = sizeof *matcher;
    for (size_t i = 0; i < REGION_COUNT; i++) {
        size += region_of(matcher, i).size;
    }
    return size;
}

void tkm_snapshot_save(const tkm_matcher *matcher, uint8_t *snapshot) {
    memcpy(snapshot, matcher, sizeof *matcher);
    snapshot += sizeof *matcher;
    for (size_t i = 0; i < REGION_COUNT; i++) {
        region part = region_of(matcher, i);
        memcpy(snapshot, part.data, part.size);
        snapshot += part.size;
    }
}

void tkm_snapshot_restore(tkm_matcher *matcher, const uint8_t *snapshot) {
    memcpy(matcher, snapshot, sizeof *matcher);
    snapshot += sizeof *matcher;
    for (size_t i = 0; i < REGION_COUNT; i++) {
        region part = region_of(matcher, i);
        memcpy(part.data, snapshot, part.size);
        snapshot += part.size;
    }
}

/* Steps a new trial over `text`, and returns whether all of it matched. */
static bool try_text(tkm_matcher *matcher, tkm_bytes text) {
    size_t matched = 0;
    tkm_trial_start(matcher);
    return tkm_trial_text(matcher, text, &matched, NULL) == TKM_OK && matched == text.size;
}

size_t tkm_lookahead_span(tkm_matcher *matcher, tkm_bytes text, uint32_t *next_byte) {
    if (matcher->dormant) {
        return tkm_trigger_span(matcher, text, next_byte);
    }
    size_t matched = 0;
    tkm_trial_start(matcher);
    if (tkm_trial_text(matcher, text, &matched, NULL) != TKM_OK) {
        return text.size; /* too many readings to follow, so the text cannot be ruled out */
    }
    if (matched < text.size) {
        *next_byte = tkm_trial_next_byte(matcher, text.data[matched]);
    }
    return matched;
}

uint32_t tkm_lookahead_next_byte(tkm_matcher *matcher, uint8_t *text, size_t size, uint32_t byte) {
    for (byte++; byte < TKM_NO_BYTE;) {
        text[size] = (uint8_t)byte;
        if (tkm_lookahead_span(matcher, (tkm_bytes){text, size + 1}, &byte) > size) {
            break;
        }
    }
    return byte;
}

static bool takes_whole(tkm_matcher *matcher, tkm_token token) {
    tkm_trial_start(matcher);
    matcher->trial.count = 0;
    return tkm_trial_add_token(matcher, token) != TKM_OK || matcher->trial.count > 0;
}

/* Counts, up to 2, the tokens that may come next by their id but not by their text. Sets *last to
 * one of them. */
static size_t count_unspelled(tkm_matcher *matcher, tkm_token *last) {
    if (matcher->dormant) {
        *last = tkm_trigger_forced_token(matcher);
        return matcher->grammar->trigger.tokens.count > 0 ? 2 : *last != TKM_NO_TOKEN;
    }
    if (matcher->grammar->set_count == 0 || !tkm_pda_may_take_token(matcher)) {
        return 0;
    }
    size_t count = takes_whole(matcher, TKM_ANY_UNNAMED_TOKEN) ? 2 : 0;
    tkm_words_ bounds = tkm_set_bounds(matcher->grammar, TKM_NAMED_SET);
    for (uint32_t i = 0; i + 1 < bounds.count; i += 2) {
        for (tkm_token id = bounds.words[i]; count < 2 && id < bounds.words[i + 1]; id++) {
            if (takes_whole(matcher, id) && !try_text(matcher, tkm_matcher_text(matcher, id))) {
                *last = id;
                count++;
            }
        }
    }
    return count;
}

tkm_token tkm_lookahead_sole_token(tkm_matcher *matcher) {
    tkm_token token = TKM_NO_TOKEN;
    uint8_t byte = 0;
    bool is_sole =
        !tkm_matcher_is_complete(matcher) && count_unspelled(matcher, &token) == 1 &&
        (matcher->dormant || tkm_lookahead_next_byte(matcher, &byte, 0, 0) == TKM_NO_BYTE);
    return is_sole ? token : TKM_NO_TOKEN;
}

/* Advances over text[from] and what follows it. A trigger that fires there replays earlier bytes
 * too. Returns false if those are not at hand, or the text cannot be followed. */
static bool advance(tkm_matcher *matcher, tkm_bytes text, size_t from) {
    size_t size = text.size - from;
    tkm_trigger_state_ place = matcher->trigger.place;
    if (matcher->dormant) {
        if (!tkm_trigger_fires_in(matcher, &place, (tkm_bytes){text.data + from, size})) {
            matcher->trigger.place = place;
            return true;
        }
        size = place.ages[0];
    }
    if (size > text.size || !try_text(matcher, (tkm_bytes){text.data + text.size - size, size})) {
        return false;
    }
    tkm_trial_commit(matcher);
    matcher->dormant = false;
    return true;
}

size_t tkm_lookahead_follow(tkm_matcher *matcher, uint8_t *text, size_t size, size_t capacity) {
    tkm_token token = TKM_NO_TOKEN;
    for (size_t end = size; end < capacity;) {
        if (end == size &&
            (tkm_matcher_is_complete(matcher) || count_unspelled(matcher, &token) > 0)) {
            break;
        }
        /* The search starts above NUL, which no token can spell. */
        uint32_t byte = tkm_lookahead_next_byte(matcher, text + size, end - size, 0);
        if (byte == TKM_NO_BYTE ||
            tkm_lookahead_next_byte(matcher, text + size, end - size, byte) != TKM_NO_BYTE) {
            break;
        }
        text[end++] = (uint8_t)byte;
        if (!tkm_utf8_is_unfinished(text, end)) {
            if (!advance(matcher, (tkm_bytes){text, end}, size)) {
                break;
            }
            size = end;
        }
    }
    return size;
}
