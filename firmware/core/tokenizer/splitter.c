#include "splitter.h"

#include "../base/utf8.h"
#include "pretokenize.h"
#include "specials.h"

static const uint8_t REPLACEMENT[3] = {0xEF, 0xBF, 0xBD}; /* U+FFFD */
static const uint8_t META_SPACE[3] = {0xE2, 0x96, 0x81};  /* U+2581 */

void tkm_splitter_init(tkm_splitter_ *splitter, const tkm_vocab *vocab, uint32_t *work,
                       uint32_t capacity) {
    *splitter = (tkm_splitter_){
        .vocab = vocab, .cells = work, .text = (uint8_t *)(work + capacity), .capacity = capacity};
    work[0] = 0;
}

/* SentencePiece writes a space as U+2581, but its images have real spaces. */
void tkm_splitter_append(tkm_splitter_ *splitter, const uint8_t *bytes, uint32_t count) {
    const uint32_t *joins = splitter->vocab->joins;
    uint32_t size = splitter->size;
    if (joins != NULL && count == sizeof META_SPACE && memcmp(bytes, META_SPACE, count) == 0) {
        bytes = (const uint8_t *)" ";
        count = 1;
    }
    if (splitter->wants_space) {
        splitter->wants_space = false;
        if (bytes[0] != ' ' || !(splitter->vocab->flags & TKM_VOCAB_ONE_SPACE)) {
            splitter->text[size++] = ' ';
            splitter->cells[size] = 0;
        }
    }
    for (uint32_t i = 0; i < count; i++) {
        splitter->text[size++] = bytes[i];
        splitter->cells[size] = 0;
    }
    splitter->size = size;
}

/* Ends a character that was cut short: SentencePiece keeps its bytes, and BPE replaces each. */
static void abandon_partial(tkm_splitter_ *splitter) {
    if (splitter->vocab->kind != TKM_KIND_SPM) {
        for (uint32_t i = 0; i < splitter->partial_size; i++) {
            tkm_splitter_append(splitter, REPLACEMENT, sizeof REPLACEMENT);
        }
    } else if (splitter->partial_size > 0) {
        tkm_splitter_append(splitter, splitter->partial, splitter->partial_size);
    }
    splitter->partial_size = 0;
}

static void gather(tkm_splitter_ *splitter, uint8_t byte) {
    splitter->partial[splitter->partial_size++] = byte;
    if (splitter->partial_size == tkm_utf8_length(splitter->partial[0])) {
        tkm_splitter_append(splitter, splitter->partial, splitter->partial_size);
        splitter->partial_size = 0;
    }
}

/* SentencePiece escapes spaces first and then trusts each lead byte, whatever follows it. */
static void push_trusting(tkm_splitter_ *splitter, uint8_t byte) {
    if (byte != ' ') {
        gather(splitter, byte);
        return;
    }
    for (size_t i = 0; i < sizeof META_SPACE; i++) {
        gather(splitter, META_SPACE[i]);
    }
}

/* BPE turns each offending byte into U+FFFD, but lets encoded surrogates pass. */
static void push_repairing(tkm_splitter_ *splitter, uint8_t byte) {
    if (splitter->partial_size > 0) {
        if (tkm_utf8_is_continuation(byte) &&
            (splitter->partial_size > 1 || tkm_utf8_starts_in_range(splitter->partial[0], byte))) {
            gather(splitter, byte);
            return;
        }
        abandon_partial(splitter);
    }
    if (byte < 0x80) {
        tkm_splitter_append(splitter, &byte, 1);
    } else if (tkm_utf8_is_multibyte_lead(byte)) {
        gather(splitter, byte);
    } else {
        tkm_splitter_append(splitter, REPLACEMENT, sizeof REPLACEMENT);
    }
}

void tkm_splitter_push(tkm_splitter_ *splitter, uint8_t byte) {
    if (splitter->vocab->kind == TKM_KIND_SPM) {
        push_trusting(splitter, byte);
    } else {
        push_repairing(splitter, byte);
    }
}

size_t tkm_splitter_push_plain(tkm_splitter_ *splitter, const uint8_t *text, size_t size) {
    uint32_t start = splitter->size;
    if (splitter->partial_size > 0 || splitter->wants_space) {
        return 0;
    }
    const uint32_t *leads = splitter->vocab->special_leads;
    uint8_t *copy = splitter->text + start;
    uint32_t *cells = splitter->cells + start + 1;
    size_t most = tkm_min(size - 1, splitter->capacity - TKM_SPLITTER_PUSH_ROOM - start);
    size_t count = 0;
    for (; count < most; count++) {
        uint8_t byte = text[count];
        if (byte >= 0x80 ||
            (leads[byte] != 0 && tkm_special_may_start(leads, byte, text[count + 1]))) {
            break;
        }
        copy[count] = byte;
        cells[count] = 0;
    }
    splitter->size += (uint32_t)count;
    return count;
}

void tkm_splitter_close(tkm_splitter_ *splitter) {
    abandon_partial(splitter);
    splitter->cells[splitter->size] = TKM_CELL_CUT;
    uint32_t spacing = splitter->vocab->flags &
                       (TKM_VOCAB_ADD_SPACE | TKM_VOCAB_FIRST_SPACE | TKM_VOCAB_DUMMY_PREFIX);
    splitter->wants_space = spacing == TKM_VOCAB_ADD_SPACE;
}

/* Drops the runs that were handed out. */
static void compact(tkm_splitter_ *splitter) {
    uint32_t head = splitter->head;
    if (head == 0) {
        return;
    }
    splitter->size -= head;
    memmove(splitter->text, splitter->text + head, splitter->size);
    memmove(splitter->cells, splitter->cells + head, (splitter->size + 1) * sizeof(uint32_t));
    for (uint32_t i = 0; i < splitter->vocab->patterns.starts.count; i++) {
        splitter->cursors[i].settled -= head;
        splitter->cursors[i].position -= head;
    }
    splitter->searched -= head;
    splitter->settled -= head;
    splitter->head = 0;
}

/* The end of a token that matches the text from `first` or later and spans position `at`. It is
 * `at` if there is none, and SIZE_MAX if more text could still make one. */
static size_t span_over(const tkm_splitter_ *splitter, uint32_t first, uint32_t at) {
    const tkm_vocab *vocab = splitter->vocab;
    for (uint32_t start = at; start-- > first && at - start < vocab->longest_piece;) {
        tkm_bytes rest = {splitter->text + start, splitter->size - start};
        tkm_match match = tkm_order_longest(vocab, &vocab->sorted, rest, 0);
        if (match.open || start + match.size > at) {
            return match.open ? SIZE_MAX : start + match.size;
        }
    }
    return at;
}

/* The slow, exact search for cuts, for when the quick ones have found none in a full buffer.
 * A position is safe if no token that matches the text there spans it. */
static void mark_unspanned(tkm_splitter_ *splitter) {
    const bool has_patterns = splitter->vocab->joins == NULL;
    const uint32_t mark = has_patterns ? TKM_CELL_FRAGMENT : TKM_CELL_CUT;
    uint32_t last_cut = 0;
    size_t reach = 0;
    for (uint32_t at = 0; at < splitter->settled;
         at += has_patterns ? 1 : tkm_utf8_length(splitter->text[at])) {
        reach = reach > at ? reach : span_over(splitter, last_cut, at);
        if (reach == at) {
            splitter->cells[at] = mark;
            last_cut = at;
        }
    }
    splitter->searched = 0;
}

/* For a vocabulary with no pre-tokenizer. It is safe to cut between two bytes that no token holds
 * side by side. */
static uint32_t mark_unjoined(tkm_splitter_ *splitter) {
    const tkm_vocab *vocab = splitter->vocab;
    const uint8_t *text = splitter->text;
    uint32_t *cells = splitter->cells;
    uint32_t size = splitter->size;
    for (uint32_t at = splitter->settled; at < size; at += tkm_utf8_length(text[at])) {
        if (at > 0 && !tkm_vocab_joins(vocab, text[at - 1], text[at])) {
            cells[at] = TKM_CELL_CUT;
        }
    }
    return size;
}

/* Moves `searched` to the next cut among those that are marked and final, if there is one. */
static bool find_cut(tkm_splitter_ *splitter) {
    const uint32_t *cells = splitter->cells;
    uint32_t settled = splitter->settled;
    uint32_t at = splitter->searched > splitter->head ? splitter->searched : splitter->head + 1;
    for (; at <= settled; at++) {
        if (cells[at] != 0) {
            splitter->searched = at;
            return true;
        }
    }
    /* The last cell is searched again, because later text can still put a cut there. */
    splitter->searched = settled;
    return false;
}

/* Marks cuts in the text pushed since last time. If there is none, makes room for more text. */
static bool find_new_cut(tkm_splitter_ *splitter) {
    bool has_patterns = splitter->vocab->joins == NULL;
    splitter->settled = has_patterns ? tkm_pretokenize(splitter) : mark_unjoined(splitter);
    if (find_cut(splitter)) {
        return true;
    }
    compact(splitter);
    if (tkm_splitter_has_room(splitter)) {
        return false;
    }
    mark_unspanned(splitter);
    return find_cut(splitter);
}

bool tkm_splitter_take(tkm_splitter_ *splitter, uint32_t *start, uint32_t *end) {
    if (!find_cut(splitter) && !find_new_cut(splitter)) {
        return false;
    }
    *start = splitter->head;
    *end = splitter->head = splitter->searched;
    return true;
}
