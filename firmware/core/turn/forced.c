/* Turns the text that a grammar forces into the tokens that the model would write for it.
 *
 * It works in rounds. Each reads a stretch of forced bytes, and encodes it after the last few
 * tokens, since those may be part of the same word. It holds back the tokens that could come out
 * differently once more text follows, and gives the rest to the matcher, which proves that each is
 * allowed. The matcher is put back at the end.
 *
 * Text that follows can change the stretch's tokens in three ways: a token starts in the stretch
 * and ends after it, the pre-tokenizer cuts trailing whitespace by what comes next, or a last word
 * that is a token of its own grows longer. Each such continuation is encoded, and only the tokens
 * common to all are kept. */
#include "../base/utf8.h"
#include "../grammar/lookahead.h"
#include "../grammar/matcher.h"
#include "recent.h"

/* The most bytes of earlier tokens that a stretch starts with. */
#define MAX_CONTEXT 32u

/* The most continuations that a round encodes. Any others are assumed to change the tokens. */
#define MAX_CONTINUATIONS 128u

#define SPECIAL_ATTRIBUTES (TKM_ATTR_HIDDEN | TKM_ATTR_USER_DEFINED)

/* The first `count` tokens of a stretch, which spell its first `size` bytes. */
typedef struct {
    size_t count, size;
} prefix;

typedef struct {
    const tkm_vocab *vocab;
    tkm_matcher *matcher;
    tkm_token recent[TKM_RECENT_TOKENS_];

    /* The stretch: `context` bytes that are already accepted, and then forced ones. */
    uint8_t *text;
    size_t context, size;
    tkm_token *tokens;
    prefix settled; /* what no continuation can change, because a safe cut follows it */
    prefix kept;    /* what no continuation has changed so far */
    size_t continuations;

    void *encoder_work;
    size_t encoder_work_size;

    /* The result: of the `found` ids, those from `first` up to `end` are written to `ids`. */
    tkm_token *ids;
    size_t first, end, found, found_size;
} search;

static tkm_bytes text_from(const search *forced, size_t at) {
    return (tkm_bytes){forced->text + at, forced->size - at};
}

static bool starts_with(tkm_bytes text, tkm_bytes start) {
    return text.size >= start.size && memcmp(text.data, start.data, start.size) == 0;
}

static bool is_special(const search *forced, tkm_token token) {
    return (tkm_vocab_attributes(forced->vocab, token) & SPECIAL_ATTRIBUTES) != 0;
}

static bool is_single_word(const search *forced, tkm_token token) {
    return (tkm_vocab_attributes(forced->vocab, token) & TKM_ATTR_SINGLE_WORD) != 0;
}

/* Starts the stretch with the text of the recent tokens, back to any special one. */
static void read_context(search *forced) {
    size_t start = MAX_CONTEXT;
    for (size_t i = 0; i < TKM_RECENT_TOKENS_; i++) {
        tkm_bytes piece = tkm_vocab_piece(forced->vocab, forced->recent[i]);
        if (piece.size == 0 || is_special(forced, forced->recent[i])) {
            break;
        }
        size_t size = tkm_min(piece.size, start);
        start -= size;
        memcpy(forced->text + start, piece.data + piece.size - size, size);
    }
    while (start < MAX_CONTEXT && tkm_utf8_is_continuation(forced->text[start])) {
        start++;
    }
    forced->context = MAX_CONTEXT - start;
    memmove(forced->text, forced->text + start, forced->context);
}

static void start_encoder(const search *forced, tkm_encoder *encoder) {
    tkm_encoder_init(encoder, forced->vocab, TKM_ENCODE_PARSE_SPECIAL | TKM_ENCODE_CONTINUE,
                     forced->encoder_work, forced->encoder_work_size);
}

/* Extends `kept` over the stretch's first `count` tokens, for as long as they spell its text, which
 * the encoder may have normalized. It stops after a special token, as SentencePiece would put a
 * space there, and keeps no first token that a letter before the stretch would undo. */
static void keep_spelling(search *forced, size_t count) {
    for (prefix *kept = &forced->kept; kept->count < count; kept->count++) {
        tkm_bytes piece = tkm_vocab_piece(forced->vocab, forced->tokens[kept->count]);
        bool stops = kept->count > 0 ? is_special(forced, forced->tokens[kept->count - 1])
                                     : is_single_word(forced, forced->tokens[0]);
        if (stops || !starts_with(text_from(forced, kept->size), piece)) {
            break;
        }
        kept->size += piece.size;
    }
}

/* Encodes the stretch as if nothing followed it. */
static void encode_alone(search *forced) {
    tkm_encoder encoder;
    tkm_progress fed, finished;
    start_encoder(forced, &encoder);
    tkm_encoder_feed(&encoder, forced->tokens, TKM_FORCED_RUN, forced->text, forced->size, &fed);
    tkm_encoder_finish(&encoder, forced->tokens + fed.written, TKM_FORCED_RUN - fed.written,
                       &finished);
    forced->kept = (prefix){0, 0};
    keep_spelling(forced, fed.written);
    forced->settled = forced->kept;
    keep_spelling(forced, fed.written + finished.written);
}

/* Holds back every token that ends after byte `size`, and every one after the first `count`. */
static void hold_back(search *forced, size_t size, size_t count) {
    prefix *kept = &forced->kept;
    while (kept->size > size || kept->count > count) {
        kept->size -= tkm_vocab_piece(forced->vocab, forced->tokens[--kept->count]).size;
    }
}

/* Encodes the unsettled end of the stretch with `continuation` after it, and holds back the tokens
 * that come out differently. */
static void try_continuation(search *forced, tkm_bytes continuation) {
    tkm_encoder encoder;
    start_encoder(forced, &encoder);
    tkm_bytes parts[] = {text_from(forced, forced->settled.size), continuation};
    size_t same = forced->settled.count;
    for (size_t part = 0; same < forced->kept.count && part <= 2;) {
        tkm_token token = TKM_NO_TOKEN;
        tkm_progress done;
        tkm_status status = TKM_OK;
        if (part < 2) {
            tkm_bytes *text = &parts[part];
            status = tkm_encoder_feed(&encoder, &token, 1, text->data, text->size, &done);
            *text = (tkm_bytes){text->data + done.read, text->size - done.read};
        } else {
            status = tkm_encoder_finish(&encoder, &token, 1, &done);
        }
        if (status > TKM_OUTPUT_FULL || (done.written > 0 && token != forced->tokens[same])) {
            break;
        }
        same += done.written;
        part += status == TKM_OK;
    }
    hold_back(forced, forced->size, same);
    forced->continuations++;
}

static bool is_in_doubt(const search *forced) {
    return forced->kept.count > forced->settled.count && forced->kept.size > forced->context;
}

/* Tries each allowed token that would start at byte `at` of the stretch and end after it. */
static void try_tokens_from(search *forced, size_t at) {
    const tkm_vocab *vocab = forced->vocab;
    const tkm_packed_ *order = &vocab->sorted;
    const tkm_bytes start = text_from(forced, at);
    uint32_t index = 0;
    for (size_t i = 0; i <= start.size; i++) {
        uint32_t byte = i < start.size ? start.data[i] : 0;
        index = tkm_order_seek(vocab, order, index, (tkm_bytes){start.data, i}, byte);
    }
    /* Once a token is held back from `at`, another that starts there can change nothing more. */
    while (index < order->count && is_in_doubt(forced) && forced->kept.size != at) {
        tkm_bytes piece = tkm_vocab_piece(vocab, tkm_packed_at(order, index++));
        if (!starts_with(piece, start)) {
            break;
        }
        tkm_bytes rest = {piece.data + start.size, piece.size - start.size};
        uint32_t next_byte = 0;
        size_t allowed = tkm_lookahead_span(forced->matcher, rest, &next_byte);
        if (allowed < rest.size) {
            piece.size = start.size + allowed;
            index = tkm_order_seek(vocab, order, index, piece, next_byte);
        } else if (forced->continuations >= MAX_CONTINUATIONS) {
            hold_back(forced, at, forced->kept.count);
            break;
        } else if (tkm_utf8_is_unfinished(rest.data, rest.size)) {
            hold_back(forced, at, forced->kept.count); /* the encoder takes only whole characters */
        } else {
            try_continuation(forced, rest);
        }
    }
}

/* After whitespace, tries each allowed next byte up to the first that is not whitespace. */
static void try_next_bytes(search *forced) {
    uint8_t next = forced->text[forced->size - 1];
    for (uint32_t byte = 0; next <= ' ' && is_in_doubt(forced);) {
        byte = tkm_lookahead_next_byte(forced->matcher, &next, 0, byte);
        if (byte == TKM_NO_BYTE) {
            break;
        }
        try_continuation(forced, (tkm_bytes){&next, 1});
    }
}

/* A token that is matched only as a whole word is undone if a letter follows it. */
static void try_longer_word(search *forced) {
    const prefix *kept = &forced->kept;
    if (kept->size == forced->size && is_single_word(forced, forced->tokens[kept->count - 1])) {
        try_continuation(forced, (tkm_bytes){(const uint8_t *)"a", 1});
    }
}

/* Reads a stretch, and decides which of its tokens to keep. It advances the matcher over all. */
static void read_stretch(search *forced) {
    read_context(forced);
    forced->size =
        tkm_lookahead_follow(forced->matcher, forced->text, forced->context, TKM_FORCED_RUN);
    forced->kept = (prefix){0, 0};
    if (forced->size == forced->context) {
        return;
    }
    encode_alone(forced);
    if (forced->context > 0 && forced->kept.size <= forced->context) {
        /* The context is not text that the encoder spells back, so go on without it. */
        forced->size -= forced->context;
        memmove(forced->text, forced->text + forced->context, forced->size);
        forced->context = 0;
        encode_alone(forced);
    }
    forced->continuations = 0;
    try_longer_word(forced);
    size_t at = forced->settled.size > forced->context ? forced->settled.size : forced->context;
    for (; at < forced->size && is_in_doubt(forced); at++) {
        try_tokens_from(forced, at);
    }
    try_next_bytes(forced);
}

/* Adds a token to the result, unless the result is full or the grammar refuses it. */
static bool add(search *forced, tkm_token token) {
    if (forced->found == forced->end ||
        (tkm_vocab_attributes(forced->vocab, token) & TKM_ATTR_END) ||
        tkm_matcher_accept(forced->matcher, token) != TKM_OK) {
        return false;
    }
    if (forced->found >= forced->first) {
        forced->ids[forced->found - forced->first] = token;
    }
    forced->found++;
    forced->found_size += tkm_vocab_piece(forced->vocab, token).size;
    tkm_recent_push(forced->recent, token);
    return true;
}

/* The same for a token that stands for forced bytes. Whether those are a control token that the
 * grammar does not know as a marker is left to the model, because a decoder would drop it. */
static bool add_text_token(search *forced, tkm_token token) {
    const tkm_grammar *grammar = forced->matcher->grammar;
    bool is_dropped = (tkm_vocab_attributes(forced->vocab, token) & TKM_ATTR_HIDDEN) &&
                      !tkm_contains(grammar->markers, grammar->marker_count, token);
    return !is_dropped && add(forced, token);
}

/* Spells the rest of a token whose start is already accepted, with the longest pieces first. */
static bool add_remainder(search *forced, tkm_bytes rest) {
    while (rest.size > 0) {
        size_t size = rest.size;
        uint32_t slot = tkm_vocab_find(forced->vocab, rest.data, size);
        while (slot == TKM_NO_SLOT && size > 1) {
            slot = tkm_vocab_find(forced->vocab, rest.data, --size);
        }
        tkm_token token = slot != TKM_NO_SLOT ? slot >> TKM_SLOT_ID_SHIFT
                                              : forced->vocab->byte_tokens[rest.data[0]];
        if (!add_text_token(forced, token)) {
            return false;
        }
        rest = (tkm_bytes){rest.data + size, rest.size - size};
    }
    return true;
}

/* Adds the kept tokens that follow the context. It stops after one that the grammar names, which
 * may lead somewhere else than its spelling does. */
static void add_kept(search *forced) {
    size_t end = 0;
    for (size_t i = 0; i < forced->kept.count; i++) {
        tkm_token token = forced->tokens[i];
        size_t start = end;
        end += tkm_vocab_piece(forced->vocab, token).size;
        if (end <= forced->context) {
            continue;
        }
        tkm_bytes rest = {forced->text + forced->context, end - forced->context};
        bool added =
            start < forced->context ? add_remainder(forced, rest) : add_text_token(forced, token);
        if (!added || tkm_matcher_names(forced->matcher, forced->recent[0])) {
            break;
        }
    }
}

/* Runs rounds until one finds nothing. It fails unless `spare` has room for a snapshot. */
static tkm_status run_rounds(search *forced, uint8_t *spare, size_t spare_size) {
    for (size_t before = SIZE_MAX; before != forced->found && forced->found < forced->end;) {
        before = forced->found;
        if (tkm_snapshot_size(forced->matcher) > spare_size) {
            return TKM_ERR_SPACE;
        }
        tkm_token sole = tkm_lookahead_sole_token(forced->matcher);
        if (sole != TKM_NO_TOKEN) {
            add(forced, sole);
            continue;
        }
        tkm_snapshot_save(forced->matcher, spare);
        read_stretch(forced);
        tkm_snapshot_restore(forced->matcher, spare);
        add_kept(forced);
    }
    return TKM_OK;
}

/* The most ids that can still be forced in this turn. */
static size_t most_ids(const tkm_turn *turn) {
    uint32_t limit = turn->options.max_tokens;
    return tkm_min(TKM_MAX_FORCED, limit != 0 ? limit - turn->tokens : SIZE_MAX);
}

size_t tkm_turn_forced_work_size(const tkm_turn *turn) {
    const tkm_matcher *matcher = turn->matcher;
    if (matcher == NULL) {
        return 0;
    }
    return TKM_FORCED_WORK_SIZE(
        tkm_encoder_work_size(turn->vocab, TKM_FORCED_RUN),
        TKM_MATCHER_WORK_SIZE(matcher->nesting, matcher->alternatives, matcher->grammar->lookback));
}

tkm_status tkm_turn_forced(tkm_turn *turn, tkm_token *ids, size_t capacity, size_t first,
                           size_t *count, void *work, size_t work_size) {
    *count = 0;
    const size_t most = most_ids(turn);
    if (turn->matcher == NULL || first >= most) {
        return TKM_OK;
    }
    if (!tkm_is_aligned(work)) {
        return TKM_ERR_ARGUMENT;
    }
    const size_t encoder_size = tkm_encoder_work_size(turn->vocab, TKM_FORCED_RUN);
    const size_t snapshot_size = tkm_snapshot_size(turn->matcher);
    const size_t used = TKM_FORCED_RUN * (sizeof *ids + 1) + encoder_size + snapshot_size;
    if (work == NULL || work_size < used) {
        return TKM_ERR_SPACE;
    }
    search forced = {
        .vocab = turn->vocab,
        .matcher = turn->matcher,
        .tokens = work,
        .encoder_work = (tkm_token *)work + TKM_FORCED_RUN,
        .encoder_work_size = encoder_size,
        .first = first,
        .end = first + tkm_min(capacity, most - first),
    };
    forced.ids = ids;
    forced.text = (uint8_t *)forced.encoder_work + encoder_size;
    memcpy(forced.recent, turn->recent, sizeof forced.recent);
    uint8_t *snapshot = forced.text + TKM_FORCED_RUN;
    tkm_snapshot_save(turn->matcher, snapshot);
    tkm_status status = run_rounds(&forced, snapshot + snapshot_size, work_size - used);
    tkm_snapshot_restore(turn->matcher, snapshot);
    if (status != TKM_OK) {
        return status;
    }
    if (forced.found_size > turn->forced_size) {
        turn->forced_size = (uint32_t)forced.found_size;
    }
    *count = forced.found > first ? forced.found - first : 0;
    return forced.found == forced.end && forced.end < most ? TKM_OUTPUT_FULL : TKM_OK;
}
