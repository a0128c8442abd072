/* The NORM section, which only a vocabulary that needs the encoder's normalizer has. */
#ifndef TKM_NORMALIZER_TABLES_H
#define TKM_NORMALIZER_TABLES_H

#include "../base/image.h"
#include "lookup.h"

/* 0 leaves the normalizer out, as an export does if its vocabulary has no use for one. */
#ifndef TOKMOTE_NORMALIZER
#define TOKMOTE_NORMALIZER 1
#endif

/* The section's tables, in order. */
enum {
    TKM_NORM_UNKNOWN_TEXT,   /* what the unknown token decodes to */
    TKM_NORM_CATEGORIES,     /* ranges of code points: a TKM_CATEGORY_ */
    TKM_NORM_COMBINING,      /* ranges of code points: the TKM_COMBINING_ bits */
    TKM_NORM_DECOMPOSITIONS, /* packed rows (character, first, second or 0), by character */
    TKM_NORM_COMPOSITIONS,   /* packed: the numbers of the rows that compose, by (first, second) */
    TKM_NORM_TABLE_COUNT
};

enum {
    TKM_CATEGORY_OTHER,
    TKM_CATEGORY_SPACE,
    TKM_CATEGORY_WORD,
    TKM_CATEGORY_COUNT
};

#define TKM_COMBINING_CLASS      0x3Fu /* the rank of its canonical combining class */
#define TKM_COMBINING_ATTACHES   0x40u /* it can reorder or compose with what is before it */
#define TKM_COMBINING_DECOMPOSES 0x80u

#define TKM_DECOMPOSITION_WIDTH 3u

/* The bytes of the special window that are set aside for the normalizer's own state. */
#define TKM_NORMALIZER_STATE_SIZE 72u

typedef struct tkm_normalizer_head_ {
    uint32_t longest_special; /* in bytes */
    tkm_token unknown;        /* stands for text that has no token; or TKM_NO_TOKEN */
    struct {
        uint32_t offset, size; /* in words from the start of the section; in bytes */
    } tables[TKM_NORM_TABLE_COUNT];
} tkm_normalizer_head;

TKM_INLINE bool tkm_has_normalizer(const tkm_vocab *vocab) {
    return TOKMOTE_NORMALIZER && vocab->normalizer != NULL;
}

/* The bytes of the special window in which text is spelled out to be matched: the longest special
 * token, and the rest of a character that starts inside it. */
static inline uint32_t tkm_spelling_size(const tkm_normalizer_head *head) {
    return head->longest_special + 3;
}

static inline tkm_section tkm_normalizer_table(const tkm_vocab *vocab, uint32_t table) {
    const tkm_normalizer_head *head = vocab->normalizer;
    return (tkm_section){(const uint32_t *)head + head->tables[table].offset,
                         head->tables[table].size};
}

/* The value of a code point in one of the tables of ranges. */
static inline uint32_t tkm_normalizer_value(const tkm_vocab *vocab, uint32_t table, uint32_t code) {
    tkm_section section = tkm_normalizer_table(vocab, table);
    return tkm_range_value(&(tkm_words_){section.words, section.size / 4}, TKM_CLASS_BITS, code);
}

#endif
