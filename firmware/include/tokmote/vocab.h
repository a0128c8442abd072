/* A vocabulary image (.tkv, made by `tokmote pack`), read in place. */
#ifndef TOKMOTE_VOCAB_H
#define TOKMOTE_VOCAB_H

#include "tokmote/types.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Token attributes. All but the last have llama.cpp's values. */
#define TKM_ATTR_UNKNOWN      0x001u
#define TKM_ATTR_UNUSED       0x002u
#define TKM_ATTR_NORMAL       0x004u
#define TKM_ATTR_CONTROL      0x008u
#define TKM_ATTR_USER_DEFINED 0x010u
#define TKM_ATTR_BYTE         0x020u
#define TKM_ATTR_NORMALIZED   0x040u /* is matched in the text after normalization */
#define TKM_ATTR_LSTRIP       0x080u /* swallows the whitespace before it */
#define TKM_ATTR_RSTRIP       0x100u /* swallows the whitespace that follows it */
#define TKM_ATTR_SINGLE_WORD  0x200u /* is not matched inside a word */
#define TKM_ATTR_END          0x400u /* ends generation */

typedef struct tkm_bytes {
    const uint8_t *data;
    size_t size;
} tkm_bytes;

#define TKM_MAX_PATTERNS_ 8

/* Views of the image's tables, which docs/formats.md describes. */
typedef struct {
    const uint32_t *words;
    uint32_t count;
} tkm_words_;

typedef struct {
    const uint32_t *words;
    uint32_t count, bits;
} tkm_packed_;

typedef struct {
    const uint32_t *bases, *deltas;
    uint32_t count;
} tkm_spans_;

typedef struct {
    const uint8_t *ascii_classes;
    tkm_words_ class_ranges, starts;
    const uint32_t *moves;
    uint32_t class_count;
} tkm_patterns_;

typedef struct tkm_vocab {
    uint32_t size;     /* number of tokens */
    uint32_t checksum; /* identifies the image */
    tkm_token bos;     /* or TKM_NO_TOKEN */
    tkm_token eos;     /* or TKM_NO_TOKEN */

    /* private */
    uint16_t kind, flags, longest_piece;
    uint8_t join_classes, last_lead;
    uint32_t special_window;
    const uint8_t *text;
    tkm_spans_ pieces; /* none in a compact image */
    union {
        struct {
            tkm_bytes pilots;
            tkm_packed_ slots;
        } hash;
        struct {
            tkm_words_ roles;
            tkm_packed_ places;
        } compact;
    } index;
    tkm_packed_ ranks, sorted, specials;
    tkm_words_ attributes, defaults;
    const uint32_t *byte_tokens, *special_leads, *joins;
    tkm_patterns_ patterns;
    const struct tkm_normalizer_head_ *normalizer;
} tkm_vocab;

/* Checks the whole image once, in time proportional to its size. `image` must outlive `vocab`.
 * `size` may exceed the image's own, so that a whole flash region can be passed. */
tkm_status tkm_vocab_open(tkm_vocab *vocab, const void *image, size_t size);

/* The same in constant time, for an image that is as `tokmote pack` wrote it, such as one that is
 * linked into the program. It refuses an image that is cut short, newer or of another kind, but
 * checks neither the checksum nor the tables, so a damaged image is undefined behaviour. */
tkm_status tkm_vocab_open_trusted(tkm_vocab *vocab, const void *image, size_t size);

/* The bytes that `token` stands for, which need not be whole characters. A control token gives
 * its spelling. Empty for an unused token or an id outside the vocabulary. */
tkm_bytes tkm_vocab_piece(const tkm_vocab *vocab, tkm_token token);

/* The token's TKM_ATTR_ bits; 0 for an id outside the vocabulary. */
uint32_t tkm_vocab_attributes(const tkm_vocab *vocab, tkm_token token);

#ifdef __cplusplus
}
#endif
#endif
