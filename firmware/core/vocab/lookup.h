/* Reads the tables of an opened vocabulary. tkm_vocab_open() has checked every index in them. */
#ifndef TKM_LOOKUP_H
#define TKM_LOOKUP_H

#include "../base/base.h"
#include "tokmote/vocab.h"

/* How text is cut, and what merging starts from. */
enum {
    TKM_KIND_BYTE_BPE, /* patterns cut the text; merging starts from bytes */
    TKM_KIND_SPM,      /* merging starts from characters; broken UTF-8 is kept */
    TKM_KIND_CHAR_BPE, /* the same, but broken UTF-8 becomes U+FFFD */
    TKM_KIND_COUNT
};

/* The vocabulary's flags. */
#define TKM_VOCAB_ADD_BOS     0x1u
#define TKM_VOCAB_ADD_EOS     0x2u
#define TKM_VOCAB_ADD_SPACE   0x4u  /* before each stretch of text, when encoding */
#define TKM_VOCAB_STRIP_SPACE 0x8u  /* from the first token, when decoding */
#define TKM_VOCAB_ONE_SPACE   0x10u /* add none to a stretch that starts with one */
#define TKM_VOCAB_FIRST_SPACE 0x20u /* add none after a special token */
#define TKM_VOCAB_LEFTMOST    0x40u /* the first special token wins, not the longest */

/* These came with version 2 of the image. All but the first are for the normalizer. */
#define TKM_VOCAB_STRIP_TEXT        0x0080u /* STRIP_SPACE is for the first token that is written */
#define TKM_VOCAB_META_SPACES       0x0100u /* normalized text has U+2581 for each space */
#define TKM_VOCAB_DUMMY_PREFIX      0x0200u /* ADD_SPACE is part of normalizing */
#define TKM_VOCAB_TRIM_SPACES       0x0400u /* drop leading, trailing and repeated spaces */
#define TKM_VOCAB_NFC               0x0800u
#define TKM_VOCAB_LSTRIP_TOKENS     0x1000u /* some token has TKM_ATTR_LSTRIP */
#define TKM_VOCAB_NORMALIZED_TOKENS 0x2000u /* some token has TKM_ATTR_NORMALIZED */
#define TKM_VOCAB_KNOWN_FLAGS       0x3FFFu

TKM_STATIC_ASSERT(TKM_VOCAB_KNOWN_FLAGS <= UINT16_MAX, the_flags_fit_their_field);

/* Tokens that are text only when the caller asks. */
#define TKM_ATTR_HIDDEN (TKM_ATTR_CONTROL | TKM_ATTR_UNKNOWN)

#define TKM_SPANS_PER_BASE 32u
#define TKM_ATTRIBUTE_BITS 12u
#define TKM_CLASS_BITS     8u

/* A slot of the hash index: a token id, a flag, and the low bits of the piece's hash. */
#define TKM_SLOT_HASH_BITS 6u
#define TKM_SLOT_MERGEABLE (1u << TKM_SLOT_HASH_BITS)
#define TKM_SLOT_ID_SHIFT  (TKM_SLOT_HASH_BITS + 1)
#define TKM_NO_SLOT        0xFFFFFFFFu

/* A view of the packed table that starts at `words`. */
TKM_INLINE tkm_packed_ tkm_packed_of(const uint32_t *words) {
    return (tkm_packed_){words + 2, words[0], words[1]};
}

/* Item `index` of a table whose items are packed at `bits` bits each. */
TKM_INLINE uint32_t tkm_packed_at(const tkm_packed_ *table, uint32_t index) {
    uint32_t bit = index * table->bits;
    const uint32_t *word = table->words + bit / 32;
    /* Two shifts, because one of 32 is undefined. The table ends with a spare word. */
    uint32_t value = word[0] >> (bit % 32) | word[1] << 1 << (31 - bit % 32);
    return value & ((1u << table->bits) - 1);
}

/* Where span `index` starts, which is where the one before it ends. */
TKM_INLINE uint32_t tkm_span_start(const tkm_spans_ *spans, uint32_t index) {
    return spans->bases[index / TKM_SPANS_PER_BASE] + tkm_half_at(spans->deltas, index);
}

/* Whether some special token starts with `byte`. An image may list only the ASCII ones. */
TKM_INLINE bool tkm_vocab_is_lead(const tkm_vocab *vocab, uint8_t byte) {
    return byte <= vocab->last_lead && vocab->special_leads[byte] != 0;
}

/* Whether some token holds these bytes side by side. The bitmap of pairs is indexed by the bytes
 * themselves or, in an image with `join_classes`, by their classes, which are stored before it. */
TKM_INLINE bool tkm_vocab_joins(const tkm_vocab *vocab, uint8_t left, uint8_t right) {
    const uint32_t count = vocab->join_classes;
    if (count == 0) {
        return tkm_bit(vocab->joins, left * 256u + right);
    }
    const uint8_t *classes = (const uint8_t *)vocab->joins;
    return tkm_bit(vocab->joins + 256 / 4, classes[left] * count + classes[right]);
}

/* The value of the range that holds `key`, in a table of (first key << bits | value). No value may
 * have all of its bits set. */
uint32_t tkm_range_value(const tkm_words_ *ranges, uint32_t bits, uint32_t key);

/* The lowest end-of-generation id from `first` up, or TKM_NO_TOKEN. */
tkm_token tkm_vocab_next_end(const tkm_vocab *vocab, tkm_token first);

/* The index slot of the token that spells `text`, which is not empty, or TKM_NO_SLOT. */
uint32_t tkm_vocab_find(const tkm_vocab *vocab, const uint8_t *text, size_t size);

/* `order` lists ids by piece. From index `from`, skips the pieces that are `prefix` itself or
 * continue it with a byte below `byte`, and returns the next index. */
uint32_t tkm_order_seek(const tkm_vocab *vocab, const tkm_packed_ *order, uint32_t from,
                        tkm_bytes prefix, uint32_t byte);

typedef struct {
    tkm_token token;
    size_t size; /* 0 if nothing matches */
    bool open;   /* the text ran out while a longer piece still matched */
} tkm_match;

/* The longest piece in `order` that starts `text` and has none of the `excluded` attributes. */
tkm_match tkm_order_longest(const tkm_vocab *vocab, const tkm_packed_ *order, tkm_bytes text,
                            uint32_t excluded);

#endif
