#include "added_tokens.h"

#include "../base/utf8.h"

/* Whether this stage sees text in which each space has become U+2581. */
static bool sees_meta_spaces(const tkm_vocab *vocab, uint32_t stage) {
    return stage == TKM_STAGE_NORMALIZED_TOKENS && (vocab->flags & TKM_VOCAB_META_SPACES);
}

static uint32_t category_of(const tkm_vocab *vocab, uint32_t stage, uint32_t item) {
    uint32_t code = item & TKM_ITEM_VALUE;
    if ((item & TKM_ITEM_TOKEN) || code == TKM_STAGE_AT_START ||
        (code == ' ' && sees_meta_spaces(vocab, stage))) {
        return TKM_CATEGORY_OTHER;
    }
    return tkm_normalizer_value(vocab, TKM_NORM_CATEGORIES, code);
}

/* Writes a character as a piece would hold it, and returns the size. */
static uint32_t spell(const tkm_vocab *vocab, uint32_t stage, uint8_t *out, uint32_t item) {
    uint32_t code = item & TKM_ITEM_VALUE;
    return tkm_utf8_encode(out,
                           code == TKM_META_SPACE && sees_meta_spaces(vocab, stage) ? ' ' : code);
}

/* Whether untrusted text may spell this token: whitespace or one character, and not hidden. */
static bool is_harmless(const tkm_vocab *vocab, tkm_token token) {
    tkm_bytes piece = tkm_vocab_piece(vocab, token);
    size_t spaces = 0;
    while (spaces < piece.size && tkm_is_ascii_space(piece.data[spaces])) {
        spaces++;
    }
    return (spaces == piece.size || piece.size == tkm_utf8_length(piece.data[0])) &&
           !(tkm_vocab_attributes(vocab, token) & TKM_ATTR_HIDDEN);
}

/* The text from a stage's next character, spelled out in the encoder's `held` bytes. */
typedef struct {
    uint16_t size;
    uint16_t trusted; /* the bytes before the first untrusted character */
    bool final;       /* no later text could change a match */
} window;

TKM_OUTLINE void spell_window(const tkm_encoder *encoder, uint32_t stage, window *ahead) {
    const tkm_vocab *vocab = encoder->splitter.vocab;
    const tkm_char_queue *queue = tkm_queue_of(encoder);
    const uint32_t *item = tkm_queue_items(encoder) + queue->stages[stage].next;
    const uint32_t *end = tkm_queue_items(encoder) + tkm_queue_limit(queue, stage);
    uint32_t size = 0, trusted = 0, seen = 0;
    for (; item < end && !(*item & TKM_ITEM_TOKEN) && size < vocab->normalizer->longest_special;
         item++) {
        size += spell(vocab, stage, encoder->held + size, *item);
        seen |= *item;
        trusted = seen & TKM_ITEM_UNTRUSTED ? trusted : size;
    }
    *ahead = (window){(uint16_t)size, (uint16_t)trusted, item < end};
}

/* The longest of this stage's tokens that starts at its next character. */
static tkm_match find_token(const tkm_encoder *encoder, uint32_t stage) {
    const tkm_vocab *vocab = encoder->splitter.vocab;
    window ahead;
    spell_window(encoder, stage, &ahead);
    const uint32_t hidden = encoder->options & TKM_ENCODE_PARSE_SPECIAL ? 0 : TKM_ATTR_HIDDEN;
    for (;; ahead.final = true) {
        tkm_match match = tkm_order_longest(vocab, &vocab->specials,
                                            (tkm_bytes){encoder->held, ahead.size}, hidden);
        match.open = match.open && !ahead.final;
        bool is_normalized = (tkm_vocab_attributes(vocab, match.token) & TKM_ATTR_NORMALIZED) != 0;
        if (match.open || match.size == 0 ||
            (is_normalized == (stage == TKM_STAGE_NORMALIZED_TOKENS) &&
             (match.size <= ahead.trusted || is_harmless(vocab, match.token)))) {
            return match;
        }
        ahead.size = (uint16_t)(match.size - 1);
    }
}

static bool may_start_token(const tkm_vocab *vocab, uint32_t stage, uint32_t item) {
    uint8_t bytes[4];
    spell(vocab, stage, bytes, item);
    return tkm_vocab_is_lead(vocab, bytes[0]) &&
           (stage == TKM_STAGE_RAW_TOKENS || (vocab->flags & TKM_VOCAB_NORMALIZED_TOKENS));
}

/* Where the characters of a match end. */
static uint32_t end_of(const tkm_encoder *encoder, uint32_t start, tkm_match match) {
    for (size_t i = 0; i < match.size; i++) {
        start += !tkm_utf8_is_continuation(encoder->held[i]);
    }
    return start;
}

/* Puts a token in place of the characters up to `end`, and of any whitespace that it swallows. */
static void cut_out(tkm_encoder *encoder, uint32_t stage, tkm_token token, uint32_t end) {
    tkm_stage *self = &tkm_queue_of(encoder)->stages[stage];
    uint32_t attributes = tkm_vocab_attributes(encoder->splitter.vocab, token);
    uint32_t start = attributes & TKM_ATTR_LSTRIP ? self->done : self->next;
    uint32_t *items = tkm_queue_items(encoder);
    *self = (tkm_stage){start + 1, start + 1, items[end - 1] & TKM_ITEM_VALUE, 0,
                        (attributes & TKM_ATTR_RSTRIP) != 0};
    items[start] = TKM_ITEM_TOKEN | token;
    tkm_queue_erase(encoder, stage, start + 1, end - start - 1);
}

/* Takes a character as text. Whitespace is held for as long as a token may yet swallow it. */
static void read_text(tkm_encoder *encoder, uint32_t stage, uint32_t item) {
    const tkm_vocab *vocab = encoder->splitter.vocab;
    tkm_stage *self = &tkm_queue_of(encoder)->stages[stage];
    bool may_strip = self->stripping || (vocab->flags & TKM_VOCAB_LSTRIP_TOKENS);
    bool is_strippable = may_strip && category_of(vocab, stage, item) == TKM_CATEGORY_SPACE;
    self->previous = item & TKM_ITEM_VALUE;
    if (self->rejected > 0) {
        self->rejected--;
    }
    self->stripping = self->stripping && is_strippable;
    if (self->stripping) {
        tkm_queue_erase(encoder, stage, self->next, 1);
    } else if (is_strippable) {
        self->next++;
    } else {
        self->done = ++self->next;
    }
}

bool tkm_added_tokens_step(tkm_encoder *encoder, uint32_t stage) {
    const tkm_vocab *vocab = encoder->splitter.vocab;
    tkm_stage *self = &tkm_queue_of(encoder)->stages[stage];
    const uint32_t *items = tkm_queue_items(encoder);
    const uint32_t item = items[self->next];
    if (item & TKM_ITEM_TOKEN) {
        *self = (tkm_stage){self->next + 1, self->next + 1, TKM_STAGE_AT_START, 0, false};
        return true;
    }
    if (self->rejected == 0 && may_start_token(vocab, stage, item)) {
        const tkm_match match = find_token(encoder, stage);
        const uint32_t end = end_of(encoder, self->next, match);
        bool single_word = (tkm_vocab_attributes(vocab, match.token) & TKM_ATTR_SINGLE_WORD) != 0;
        if (match.open || (single_word && end == tkm_queue_limit(tkm_queue_of(encoder), stage))) {
            return false;
        }
        if (single_word && (category_of(vocab, stage, self->previous) == TKM_CATEGORY_WORD ||
                            category_of(vocab, stage, items[end]) == TKM_CATEGORY_WORD)) {
            self->rejected = (uint16_t)(end - self->next);
        } else if (match.size > 0) {
            cut_out(encoder, stage, match.token, end);
            return true;
        }
    }
    read_text(encoder, stage, item);
    return true;
}
