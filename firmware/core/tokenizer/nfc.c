#include "nfc.h"

/* Hangul syllables are numbered by their leading consonant, vowel and trailing consonant, so they
 * compose with no table. Trailing consonant 0 is none. They never need to be decomposed. */
#define SYLLABLE_BASE 0xAC00u
#define LEAD_BASE     0x1100u
#define VOWEL_BASE    0x1161u
#define TRAIL_BASE    0x11A7u
#define LEAD_COUNT    19u
#define VOWEL_COUNT   21u
#define TRAIL_COUNT   28u

#define MAX_DECOMPOSITION_DEPTH 3u

TKM_STATIC_ASSERT(MAX_DECOMPOSITION_DEPTH <= TKM_QUEUE_GROWTH, decomposition_fits);

/* The columns of a decomposition. */
enum {
    WHOLE,
    FIRST,
    SECOND
};

static uint32_t combining_of(const tkm_vocab *vocab, uint32_t item) {
    uint32_t code = item & TKM_ITEM_VALUE;
    return code < 0x80 ? 0 : tkm_normalizer_value(vocab, TKM_NORM_COMBINING, code);
}

static uint32_t class_of(uint32_t item) {
    return item >> TKM_ITEM_CLASS_SHIFT;
}

static tkm_packed_ packed_table(const tkm_vocab *vocab, uint32_t table) {
    return tkm_packed_of(tkm_normalizer_table(vocab, table).words);
}

static uint32_t column(const tkm_packed_ *rows, uint32_t row, uint32_t which) {
    return tkm_packed_at(rows, row * TKM_DECOMPOSITION_WIDTH + which);
}

/* The last row of the decompositions that is not for a character above `code`, or else row 0. */
static uint32_t row_of(const tkm_packed_ *rows, uint32_t code) {
    uint32_t low = 0;
    for (uint32_t high = rows->count / TKM_DECOMPOSITION_WIDTH; high - low > 1;) {
        uint32_t middle = (low + high) / 2;
        if (column(rows, middle, WHOLE) <= code) {
            low = middle;
        } else {
            high = middle;
        }
    }
    return low;
}

/* Replaces the item at `at` with its full decomposition, and returns the first character's
 * TKM_COMBINING_ bits. In Unicode, only the first part of a decomposition decomposes further. */
static uint32_t decompose(tkm_encoder *encoder, uint32_t at) {
    const tkm_vocab *vocab = encoder->splitter.vocab;
    uint32_t item = tkm_queue_items(encoder)[at];
    const uint32_t bits = (item & TKM_ITEM_UNTRUSTED) | TKM_ITEM_DECOMPOSED;
    uint32_t combining = combining_of(vocab, item);
    for (uint32_t left = item & TKM_ITEM_DECOMPOSED ? 0 : MAX_DECOMPOSITION_DEPTH;
         left > 0 && (combining & TKM_COMBINING_DECOMPOSES); left--) {
        const tkm_packed_ rows = packed_table(vocab, TKM_NORM_DECOMPOSITIONS);
        uint32_t row = row_of(&rows, item & TKM_ITEM_VALUE);
        uint32_t second = column(&rows, row, SECOND);
        if (second != 0) {
            tkm_queue_insert(encoder, TKM_STAGE_NORMALIZE, at + 1, second | bits);
        }
        item = column(&rows, row, FIRST) | bits;
        tkm_queue_items(encoder)[at] = item;
        combining = combining_of(vocab, item);
    }
    return combining;
}

static uint32_t hangul_composite(uint32_t first, uint32_t second) {
    uint32_t lead = first - LEAD_BASE, vowel = second - VOWEL_BASE;
    if (lead < LEAD_COUNT && vowel < VOWEL_COUNT) {
        return SYLLABLE_BASE + (lead * VOWEL_COUNT + vowel) * TRAIL_COUNT;
    }
    uint32_t syllable = first - SYLLABLE_BASE, trail = second - TRAIL_BASE;
    bool takes_trail =
        syllable < LEAD_COUNT * VOWEL_COUNT * TRAIL_COUNT && syllable % TRAIL_COUNT == 0;
    return takes_trail && trail > 0 && trail < TRAIL_COUNT ? first + trail : 0;
}

/* The character that two compose to, or 0. */
static uint32_t composite(const tkm_vocab *vocab, uint32_t first, uint32_t second) {
    const tkm_packed_ rows = packed_table(vocab, TKM_NORM_DECOMPOSITIONS);
    const tkm_packed_ order = packed_table(vocab, TKM_NORM_COMPOSITIONS);
    for (uint32_t low = 0, high = order.count; low < high;) {
        uint32_t middle = (low + high) / 2;
        uint32_t row = tkm_packed_at(&order, middle);
        bool same_first = column(&rows, row, FIRST) == first;
        uint32_t found = column(&rows, row, same_first ? SECOND : FIRST);
        if (same_first && found == second) {
            return column(&rows, row, WHOLE);
        }
        if (found < (same_first ? second : first)) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return hangul_composite(first, second);
}

/* Each character composes with the last one of class 0, unless one between them blocks it by having
 * as high a class. The result is untrusted if either part is. */
void tkm_nfc_flush(tkm_encoder *encoder) {
    tkm_stage *self = &tkm_queue_of(encoder)->stages[TKM_STAGE_NORMALIZE];
    uint32_t *items = tkm_queue_items(encoder);
    uint32_t *starter = NULL;
    uint32_t end = self->done;
    for (uint32_t i = self->done; i < self->next; i++) {
        uint32_t item = items[i], whole = 0;
        if (starter != NULL &&
            (starter == &items[end - 1] || class_of(items[end - 1]) < class_of(item))) {
            whole = composite(encoder->splitter.vocab, *starter & TKM_ITEM_VALUE,
                              item & TKM_ITEM_VALUE);
        }
        if (whole != 0) {
            *starter = whole | ((*starter | item) & TKM_ITEM_UNTRUSTED);
        } else {
            starter = class_of(item) == 0 ? &items[end] : starter;
            items[end++] = item;
        }
    }
    if (end < self->next) {
        tkm_queue_erase(encoder, TKM_STAGE_NORMALIZE, end, self->next - end);
    }
    self->done = self->next = end;
}

void tkm_nfc_step(tkm_encoder *encoder) {
    tkm_stage *self = &tkm_queue_of(encoder)->stages[TKM_STAGE_NORMALIZE];
    if (tkm_queue_items(encoder)[self->next] & TKM_ITEM_TOKEN) {
        tkm_nfc_flush(encoder);
        self->done = ++self->next;
        return;
    }
    const uint32_t combining = decompose(encoder, self->next);
    if (!(combining & TKM_COMBINING_ATTACHES)) {
        tkm_nfc_flush(encoder);
    }
    /* An insertion sort puts the marks in order of their classes. */
    const uint32_t mark_class = combining & TKM_COMBINING_CLASS;
    uint32_t *items = tkm_queue_items(encoder);
    uint32_t at = self->next++;
    const uint32_t item = items[at] | mark_class << TKM_ITEM_CLASS_SHIFT;
    for (; mark_class > 0 && at > self->done && class_of(items[at - 1]) > mark_class; at--) {
        items[at] = items[at - 1];
    }
    items[at] = item;
    self->previous = item & TKM_ITEM_VALUE;
}
